"""Builds the timing model's state from the config."""

from simt.engine.native.layout import U32, Arena, Array, Ref, from_element
from simt.engine.state.caches import L2, Bank, Bus, Cache, L2Line, Port, Transfer
from simt.engine.state.codes import KIND_COUNT, NEVER, Cause, Kind
from simt.engine.state.lsu import ACCESS_COUNT, MAX_SHARED_ROWS, Access, RowRequest, Unaligned
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.pipeline import Fetched, Multiplier, Timing
from simt.target.config import Config

_LONG_AGO = -100
_CORES_IN_HOST_CACHE = 8
_STAGE_KEYS = {
    Kind.MULTIPLY: "alu.multiply_stages",
    Kind.FLOAT_SIMPLE: "fpu.simple_stages",
    Kind.FLOAT_ARITHMETIC: "fpu.arithmetic_stages",
    Kind.FLOAT_CONVERT: "fpu.convert_stages",
    Kind.FLOAT_EXP: "fpu.exp_stages",
    Kind.FLOAT_DIVIDE: "fpu.divide_stages",
    Kind.FLOAT_ROOT: "fpu.sqrt_stages",
    Kind.HMMA: "tensor.stages",
}
# The lanes that a unit takes in a cycle, and how many times as many of bf16.
_WIDTH_KEYS = {
    Kind.FLOAT_SIMPLE: ("fpu.lanes", 2),
    Kind.FLOAT_ARITHMETIC: ("fpu.lanes", 2),
    Kind.FLOAT_CONVERT: ("fpu.lanes", 1),
    Kind.FLOAT_EXP: ("fpu.exp_lanes", 1),
    Kind.FLOAT_DIVIDE: ("fpu.divide_lanes", 2),
    Kind.FLOAT_ROOT: ("fpu.divide_lanes", 2),
}


def _log2(number: int) -> int:
    """Rounded up."""
    return (number - 1).bit_length()


def _sets(config: Config, cache: str, banks: int) -> int:
    return int(
        config[f"{cache}.size_kib"]
        * 1024
        // (config[f"{cache}.line_bytes"] * config[f"{cache}.ways"] * banks)
    )


def build_timing(arena: Arena, machine: Machine, config: Config) -> None:
    _set_values(machine.timing, config)
    _build_bus(arena, machine.bus, config, ports=4 * machine.core_count + 4 * machine.cluster_count)
    machine.wake_at = arena.array(int, machine.core_count + VECTOR_LANES)
    for index in range(VECTOR_LANES):  # the clock reads whole vectors
        machine.wake_at[machine.core_count + index] = NEVER
    for index in range(machine.core_count):
        _build_core(arena, machine, machine.cores[index], config)
    for index in range(machine.cluster_count):
        machine.clusters[index].banks.rows = arena.array(RowRequest, MAX_SHARED_ROWS)


def _set_values(timing: Timing, config: Config) -> None:
    timing.buffer_depth = config["fetch.buffer"]
    timing.buffer_mask = (1 << _log2(timing.buffer_depth)) - 1
    timing.fetch_starts_at = _sets(config, "l1i", 1) + 1  # the cache clears one set a cycle after reset
    timing.prefetches = config["clusters"] * config["cores"] > _CORES_IN_HOST_CACHE
    timing.has_tensor_unit = config["tensor.style"] != "none"
    timing.has_wgmma = config["tensor.style"] == "wgmma"
    timing.alu_blocks = config["alu.blocks"]
    timing.alu_groups = -(-config["warps"] // timing.alu_blocks)
    for kind, key in _STAGE_KEYS.items():
        timing.stages[kind] = config[key]
    for kind, (key, bf16_factor) in _WIDTH_KEYS.items():
        timing.extra_passes[kind] = (config["lanes"] - 1) // config[key]
        timing.extra_passes[KIND_COUNT + kind] = (config["lanes"] - 1) // (config[key] * bf16_factor)
    timing.fpu_slots = config["fpu.slots"]
    timing.divide_interval = config["fpu.divide_interval_cycles"]
    timing.barrier_cycles = config["barrier.release_cycles"]
    timing.lsu_queue = config["lsu.queue"]
    timing.lsu_loads = config["lsu.loads"]
    timing.lane_buffer = config["lsu.lane_buffer"]
    timing.fence_waits_for_stores = config["lsu.fence_waits_for_stores"]
    timing.has_phantom_fences = config["lsu.phantom_fences"]
    timing.merged_limit = config["coalescer.merged_loads"]
    timing.global_cycles = config["l1d.response_cycles"]
    timing.merged_cycles = timing.global_cycles + config["coalescer.merge_cycles"]
    timing.global_responses = config["l1d.response_queue"]
    timing.shared_cycles = config["smem.latency_cycles"]
    timing.shared_responses = config["smem.response_queue"]
    timing.device_cycles = config["smem.device_cycles"]
    timing.shared_is_crossbar = config["smem.scope"] == "core"
    timing.shared_round_robin = config["smem.arbiter"] == "round-robin"
    timing.unaligned = Unaligned[config["smem.unaligned"].upper().replace("-", "_")]
    timing.bank_shift = _log2(config["smem.size_kib"] * 1024 // config["smem.banks"])
    timing.row_words = config["smem.row_words"]
    timing.aligned_lanes = min(timing.row_words, 1 << _log2(config["lanes"]))


def _build_tags(arena: Arena, cache: L2, name: str, config: Config) -> None:
    cache.ways = config[f"{name}.ways"]
    cache.line_shift = _log2(config[f"{name}.line_bytes"])
    cache.set_mask = _sets(config, name, 1) - 1
    cache.hit_cycles = config[f"{name}.hit_cycles"]
    cache.lines = arena.array(L2Line, (cache.set_mask + 1) * cache.ways)


def _build_bus(arena: Arena, bus: Bus, config: Config, ports: int) -> None:
    bus.beat_shift = _log2(config["bus.width_bytes"])
    bus.turn_mask = (1 << _log2(ports)) - 1
    bus.turns = arena.array(Ref[Port], bus.turn_mask + 1)
    bus.dram.latency = config["dram.latency_cycles"]
    bus.dram.line_cycles = config["dram.line_cycles"] * (config["dram.model"] != "unlimited")
    bus.l2.line_shift = _log2(config["l2.line_bytes"])  # it interleaves the channels, with or without an L2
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
    port.response_mask = (1 << _log2(reads_in_flight)) - 1
    port.responses = arena.array(Transfer, port.response_mask + 1)


def _build_cache(arena: Arena, machine: Machine, core: Core, cache: Cache, name: str, config: Config) -> None:
    banks = config["l1d.banks"] if name == "l1d" else 1
    sets = _sets(config, name, banks)
    cache.line_shift = _log2(config[f"{name}.line_bytes"])
    cache.bank_mask = banks - 1
    cache.set_shift = 0 if config["l1d.sets_overlap_banks"] else _log2(banks)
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
    pipeline = core.pipeline
    pipeline.wheel[0].schedulable = 1
    pipeline.overfull_warp = pipeline.sfu.warp = -1
    pipeline.sfu.pointer = machine.warp_count - 1  # its phase against mcycle, as measured
    pipeline.alu.multipliers = arena.array(Multiplier, machine.timing.alu_blocks)
    _build_cache(arena, machine, core, pipeline.cache, "l1i", config)
    lsu = core.lsu
    lsu.current = -1
    lsu.accesses = arena.array(Access, ACCESS_COUNT)
    lsu.free_count = ACCESS_COUNT
    for number in range(ACCESS_COUNT):
        lsu.free[number] = ACCESS_COUNT - 1 - number
    _build_cache(arena, machine, core, lsu.cache, "l1d", config)
    for index in range(machine.warp_count):
        own = core.warps[index].pipeline
        own.buffer = arena.array(Fetched, machine.timing.buffer_mask + 1)
        own.is_held = True
        own.last_line = -1
        own.cause = Cause.INACTIVE
