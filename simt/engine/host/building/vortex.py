"""Builds the state of Vortex's pipeline from the config."""

from simt.engine.host.building.memory_parts import count_sets, log2
from simt.engine.native.layout import U32, Arena
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import WHEEL_SLOTS, Fetched, Multiplier, VortexCore, VortexTiming
from simt.target.config import Config
from simt.target.isa.ops import KIND_COUNT, UNIT_COUNT, Kind

_CORES_IN_HOST_CACHE = 8
_LATE_RESET_CYCLES = 12  # by which a cluster's cores, and so `mcycle`, start after their caches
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


def build_vortex(arena: Arena, machine: Machine, config: Config) -> None:
    _set_values(machine.vortex, config)
    for index in range(machine.core_count):
        _build_core(arena, machine, machine.cores[index])


def _set_values(timing: VortexTiming, config: Config) -> None:
    timing.buffer_depth = config["fetch.buffer"]
    timing.buffer_mask = (1 << log2(timing.buffer_depth)) - 1
    timing.fetch_starts_at = count_sets(config, "l1i", 1) + 1  # the cache clears one set a cycle after reset
    if config["l2.size_kib"]:
        timing.fetch_starts_at -= _LATE_RESET_CYCLES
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


def _build_core(arena: Arena, machine: Machine, core: Core) -> None:
    core.vortex = pipeline = arena.new(VortexCore)
    pipeline.wheel[0].schedulable = 1
    pipeline.overfull_warp = pipeline.sfu.warp = pipeline.lsu.current = -1
    pipeline.sfu.pointer = machine.warp_count - 1  # its phase against mcycle, as measured
    pipeline.alu.multipliers = arena.array(Multiplier, machine.vortex.alu_blocks)
    for index in range(machine.warp_count):
        own = pipeline.warps[index]
        own.index = index
        own.buffer = arena.array(Fetched, machine.vortex.buffer_mask + 1)
        own.is_held = True
        own.last_line = -1
    for index in range(machine.warp_count):
        pipeline.warps[index].serials = arena.array(U32, UNIT_COUNT * WHEEL_SLOTS)
