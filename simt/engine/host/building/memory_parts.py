"""Builds the timing state of the lane ports, the L1 caches and shared memory from the config."""

import ctypes

from simt.engine.native.layout import U32, Arena, Array, from_element
from simt.engine.state.caches import Bank, Cache, Port, Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.lanes import ACCESS_COUNT, LaneAccess
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.shared_banks import MAX_SHARED_ROWS, RowRequest, Unaligned
from simt.target.config import Config

_LONG_AGO = -100
_COALESCER_CYCLES = 2  # a stage each way


def log2(number: int) -> int:
    """Rounded up."""
    return (number - 1).bit_length()


def count_sets(config: Config, cache: str, banks: int) -> int:
    return int(
        config[f"{cache}.size_kib"]
        * 1024
        // (config[f"{cache}.line_bytes"] * config[f"{cache}.ways"] * banks)
    )


def build_memory_parts(arena: Arena, machine: Machine, config: Config) -> None:
    _set_values(machine, config)
    for index in range(machine.core_count):
        _build_core(arena, machine, machine.cores[index], config)
    for index in range(machine.cluster_count):
        machine.clusters[index].banks.rows = arena.array(RowRequest, MAX_SHARED_ROWS)


def _set_values(machine: Machine, config: Config) -> None:
    machine.gmem.cycles = config["l1d.response_cycles"] - _COALESCER_CYCLES * machine.has_coalescer
    machine.gmem.merge_cycles = config["coalescer.merge_cycles"]
    machine.gmem.responses = config["l1d.response_queue"]
    machine.smem.cycles = config["smem.latency_cycles"]
    machine.smem.responses = config["smem.response_queue"]
    machine.smem.device_cycles = config["smem.device_cycles"]
    machine.smem.is_crossbar = config["smem.scope"] == "core"
    machine.smem.is_round_robin = config["smem.arbiter"] == "round-robin"
    machine.smem.unaligned = Unaligned[config["smem.unaligned"].upper().replace("-", "_")]
    machine.smem.bank_shift = log2(config["smem.size_kib"] * 1024 // config["smem.banks"])
    machine.smem.row_words = config["smem.row_words"]
    machine.smem.aligned_lanes = min(machine.smem.row_words, 1 << log2(config["lanes"]))


def build_port(arena: Arena, port: Port, owner_wake_at: Array[int], answers_in_flight: int) -> None:
    port.wake_at = NEVER
    port.owner_wake_at = owner_wake_at
    port.response_mask = (1 << log2(answers_in_flight)) - 1
    port.responses = arena.array(Transfer, port.response_mask + 1)


def _build_cache(arena: Arena, machine: Machine, core: Core, cache: Cache, name: str, config: Config) -> None:
    banks = config["l1d.banks"] if name == "l1d" else 1
    sets = count_sets(config, name, banks)
    cache.line_shift = log2(config[f"{name}.line_bytes"])
    cache.bank_mask = banks - 1
    cache.set_shift = 0 if config["l1d.sets_overlap_banks"] else log2(banks)
    cache.set_mask = sets - 1
    cache.ways = config[f"{name}.ways"]
    cache.miss_entries = config[f"{name}.miss_entries"]
    cache.tags = arena.array(U32, sets * banks * cache.ways + VECTOR_LANES)
    cache.banks = arena.array(Bank, banks)
    for index in range(banks):
        cache.banks[index].accepted_at = cache.banks[index].accepted_before = _LONG_AGO
        cache.banks[index].written_at = cache.banks[index].hazard_at = _LONG_AGO
    port = cache.port
    build_port(arena, port, from_element(machine.wake_at, core.index), banks * cache.miss_entries)
    port.depth = config[f"{name}.port_queue"]
    port.extra_cycles = config[f"{name}.port_cycles"] + config["bus.arbiter_cycles"] * (
        machine.core_count > 1
    )


def _build_core(arena: Arena, machine: Machine, core: Core, config: Config) -> None:
    ports = core.ports
    ports.accesses = arena.array(LaneAccess, ACCESS_COUNT)
    ports.core = core.index
    ports.coalescer.free_entries = ctypes.c_int64((1 << config["coalescer.merged_loads"]) - 1).value
    ports.coalescer.answer_pointer = 1
    ports.free_count = ACCESS_COUNT
    for number in range(ACCESS_COUNT):
        ports.free[number] = ACCESS_COUNT - 1 - number
    _build_cache(arena, machine, core, core.instruction_cache, "l1i", config)
    _build_cache(arena, machine, core, ports.cache, "l1d", config)
