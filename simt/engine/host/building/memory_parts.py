"""Builds the timing state of caches, buses and shared memory from the config."""

from simt.engine.native.layout import U32, Arena, Array, Ref, from_element
from simt.engine.state.caches import L2, Bank, Bus, Cache, L2Line, Port, Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.lanes import ACCESS_COUNT, LaneAccess
from simt.engine.state.machine import Core, Machine
from simt.engine.state.shared_banks import MAX_SHARED_ROWS, RowRequest, Unaligned
from simt.target.config import Config

_LONG_AGO = -100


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
    _build_bus(arena, machine.bus, config, ports=4 * machine.core_count + 4 * machine.cluster_count)
    for index in range(machine.core_count):
        _build_core(arena, machine, machine.cores[index], config)
    for index in range(machine.cluster_count):
        machine.clusters[index].banks.rows = arena.array(RowRequest, MAX_SHARED_ROWS)


def _set_values(machine: Machine, config: Config) -> None:
    machine.gmem.merged_limit = config["coalescer.merged_loads"]
    machine.gmem.cycles = config["l1d.response_cycles"]
    machine.gmem.merged_cycles = machine.gmem.cycles + config["coalescer.merge_cycles"]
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


def _build_tags(arena: Arena, cache: L2, name: str, config: Config) -> None:
    cache.ways = config[f"{name}.ways"]
    cache.line_shift = log2(config[f"{name}.line_bytes"])
    cache.set_mask = count_sets(config, name, 1) - 1
    cache.hit_cycles = config[f"{name}.hit_cycles"]
    cache.lines = arena.array(L2Line, (cache.set_mask + 1) * cache.ways)


def _build_bus(arena: Arena, bus: Bus, config: Config, ports: int) -> None:
    bus.beat_shift = log2(config["bus.width_bytes"])
    bus.turn_mask = (1 << log2(ports)) - 1
    bus.turns = arena.array(Ref[Port], bus.turn_mask + 1)
    bus.dram.latency = config["dram.latency_cycles"]
    bus.dram.line_cycles = config["dram.line_cycles"] * (config["dram.model"] != "unlimited")
    bus.l2.line_shift = log2(config["l2.line_bytes"])  # it interleaves the channels, with or without an L2
    bus.dram.channels = config["dram.channels"]
    bus.dram.free_at = arena.array(int, bus.dram.channels)
    if config["cluster_cache.size_kib"]:
        bus.cluster_caches = arena.array(L2, config["clusters"])
        for index in range(config["clusters"]):
            _build_tags(arena, bus.cluster_caches[index], "cluster_cache", config)
    if config["l2.size_kib"]:
        l2 = bus.l2
        _build_tags(arena, l2, "l2", config)
        l2.miss_entries = config["l2.miss_entries"]
        l2.miss_done_at = arena.array(int, l2.miss_entries)


def build_port(arena: Arena, port: Port, owner_wake_at: Array[int], depth: int, reads_in_flight: int) -> None:
    port.wake_at = NEVER
    port.owner_wake_at = owner_wake_at
    port.depth = depth
    port.response_mask = (1 << log2(reads_in_flight)) - 1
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
    cache.tags = arena.array(U32, sets * banks * cache.ways)
    cache.banks = arena.array(Bank, banks)
    for index in range(banks):
        cache.banks[index].accepted_at = cache.banks[index].accepted_before = _LONG_AGO
    wake_at = from_element(machine.wake_at, core.index)
    build_port(arena, cache.port, wake_at, config[f"{name}.port_queue"], banks * cache.miss_entries)
    cache.port.cluster_cache = core.cluster + 1 if config["cluster_cache.size_kib"] else 0
    cache.port.extra_cycles = config[f"{name}.port_cycles"] + config["bus.arbiter_cycles"] * (
        machine.core_count > 1
    )


def _build_core(arena: Arena, machine: Machine, core: Core, config: Config) -> None:
    ports = core.ports
    ports.accesses = arena.array(LaneAccess, ACCESS_COUNT)
    ports.free_count = ACCESS_COUNT
    for number in range(ACCESS_COUNT):
        ports.free[number] = ACCESS_COUNT - 1 - number
    _build_cache(arena, machine, core, core.instruction_cache, "l1i", config)
    _build_cache(arena, machine, core, ports.cache, "l1d", config)
