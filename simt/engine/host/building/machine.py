"""Builds a machine's state, as it is at reset, from its config."""

from simt.engine.host.building.buses import build_buses
from simt.engine.host.building.gemmini import build_gemminis
from simt.engine.host.building.memory_parts import build_memory_parts
from simt.engine.host.building.muon import build_muon
from simt.engine.host.building.rules import build_rules
from simt.engine.host.building.vortex import build_vortex
from simt.engine.native.layout import U8, U32, Arena, from_element
from simt.engine.state.codes import NEVER, Cause
from simt.engine.state.machine import NOT_DIVERGED, Cluster, Core, Divergence, Machine, Split, Warp
from simt.engine.state.memory import MAX_LANES, REGISTER_NAMES, VECTOR_LANES
from simt.target.config import Config
from simt.target.isa import Op
from simt.target.isa.choices import MAX_SPLITS
from simt.target.isa.micro_op import Variant
from simt.target.target import target_for


def build_machine(arena: Arena, config: Config, entry: int) -> Machine:
    """All of the state but memory."""
    target = target_for(config)
    machine = arena.new(Machine)
    machine.lanes = config["lanes"]
    machine.all_lanes = (1 << machine.lanes) - 1
    machine.stride = -(-machine.lanes // VECTOR_LANES) * VECTOR_LANES
    machine.sfu_lanes = config["sfu.lanes"]
    machine.warp_count = config["warps"]
    machine.cores_per_cluster = config["cores"]
    machine.cluster_count = config["clusters"]
    machine.core_count = machine.cluster_count * machine.cores_per_cluster
    machine.instruction_bytes = target.isa.instruction_bytes
    machine.barrier_mask = config["barrier.ids"] - 1
    machine.barrier_spans_cluster = config["barrier.scope"] == "cluster"
    machine.count_mask = (1 << (machine.warp_count - 1).bit_length()) - 1
    machine.has_coalescer = config["coalescer.merged_loads"] > 0
    machine.has_fpnew_divider = config["fpu.divider"] == "fpnew"
    machine.shared_bytes = target.shared_bytes
    machine.window_bytes = target.window_bytes
    machine.mapped_bytes = target.mapped_bytes
    machine.tensor_is_fp16 = config["tensor.input"] == "fp16"
    machine.tensor_rounds_to_fp16 = machine.tensor_is_fp16 and config["tensor.fp16_rounding"] == "fp16"
    machine.begin_marked_at = NEVER
    machine.end_marked_at = machine.exit_pc = -1
    join = machine.implied_join
    join.op, join.variant, join.unit, join.kind = Op.JOIN, Variant.IMPLIED, Op.JOIN.unit, Op.JOIN.kind
    machine.cores = arena.array(Core, machine.core_count)
    machine.clusters = arena.array(Cluster, machine.cluster_count)
    for index in range(machine.core_count):
        _build_core(arena, machine, index, entry, target.isa.register_count)
    build_rules(arena, machine, target.rules)
    machine.wake_at = arena.array(int, machine.core_count + VECTOR_LANES)
    for index in range(VECTOR_LANES):  # the clock reads whole vectors
        machine.wake_at[machine.core_count + index] = NEVER
    build_gemminis(arena, machine, config, target.gemmini)
    if config["isa"] == "muon":
        build_muon(arena, machine, config)
    else:
        build_memory_parts(arena, machine, config)
        build_vortex(arena, machine, config)
        build_buses(arena, machine, config)
    return machine


def _build_core(arena: Arena, machine: Machine, index: int, entry: int, registers: int) -> None:
    core = machine.cores[index]
    core.index = index
    core.cluster, core.index_in_cluster = divmod(index, machine.cores_per_cluster)
    if core.index_in_cluster == 0:
        machine.clusters[core.cluster].cores = from_element(machine.cores, index)
    core.warps = arena.array(Warp, machine.warp_count)
    for number in range(machine.warp_count):
        warp = core.warps[number]
        warp.index = number
        warp.registers = arena.array(U32, registers * machine.stride)
        warp.meet_depth = NOT_DIVERGED
        warp.books.cause = Cause.INACTIVE
    for warp in (core.warps[number] for number in range(machine.warp_count)):
        warp.splits, warp.divergences = arena.array(Split, MAX_SPLITS), arena.array(Divergence, MAX_LANES)
        warp.has_register = arena.array(U8, REGISTER_NAMES)
    core.active = 1
    core.warps[0].pc = entry
