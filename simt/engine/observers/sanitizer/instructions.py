"""What each instruction means to the sanitizer."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.observers.sanitizer.accesses import check_load, check_store
from simt.engine.observers.sanitizer.blocks import follow_blocks
from simt.engine.observers.sanitizer.bounds import STACK_POINTER, follow_anchor, follow_stack_pointer
from simt.engine.observers.sanitizer.gemmini_waits import follow_loop_count, read_register, read_status
from simt.engine.observers.sanitizer.handover import (
    PAUSE_INSTRUCTIONS,
    end_fences,
    outlast_backlogs,
    serve_burst,
)
from simt.engine.observers.sanitizer.muon_order import check_exit, check_fence, follow_operands
from simt.engine.observers.sanitizer.ordering import (
    arrive,
    end_warp,
    fence,
    release,
    see_ended_warps,
    spawn,
    warp_actor,
)
from simt.engine.observers.sanitizer.stale import forget_lines
from simt.engine.observers.sanitizer.visits import aim_visit, begin_visit, report, report_pair
from simt.engine.observers.sanitizer.wgmma import check_wgmma, wait_for_wgmma
from simt.engine.semantics.memory import is_gemmini_register
from simt.engine.semantics.tensor import A_REGISTERS, B_REGISTERS, accumulator_register
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.sanitizer import RUNTIME_MARK, Actor, Topic
from simt.target.isa.choices import CsrRole, SplitRule
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import CONTROL_KINDS, SFU_KINDS, ExecUnit, Kind, Op

_RARE_KINDS = SFU_KINDS | {Kind.FENCE, Kind.HMMA, Kind.WGMMA, Kind.WGMMA_WAIT}


@inlined
def _visit_instruction(machine: Machine, actor: Actor, pc: int, lanes: int) -> None:
    begin_visit(machine, actor, pc, 0)
    aim_visit(machine.sanitizer, lowest_bit(lanes) & 31, 0, 0)


@inlined
def _see_fences_end(machine: Machine, actor: Actor) -> None:
    actor.has_open_fence = actor.has_own_fence = False
    end_fences(machine, actor.core, actor.clocks, actor.clocks)


@inlined
def _use_operands(machine: Machine, actor: Actor, micro_op: MicroOp) -> None:
    """The scoreboard has waited for these registers: their loads are complete, as is any fence before one."""
    loading = actor.loading
    first, second, third, result = micro_op.rs1, micro_op.rs2, micro_op.rs3, micro_op.rd
    if actor.has_open_fence:
        loading[0] = 0
        newest = max(max(loading[first], loading[second]), max(loading[third], loading[result]))
        if newest > actor.fenced_at:
            _see_fences_end(machine, actor)
    loading[first] = loading[second] = loading[third] = loading[result] = 0


@outlined
def _reach_barrier(machine: Machine, core: Core, warp: Warp, actor: Actor) -> None:
    _visit_instruction(machine, actor, warp.pc, warp.mask)
    if warp.divergence_count > 0:
        report(machine, Topic.BARRIER_IN_BRANCH, warp.divergences[warp.divergence_count - 1].branch_pc)
    for depth in range(warp.split_count):
        if warp.splits[depth].other_mask != 0:
            actor.first_arrivals[depth] = machine.sanitizer.visit.record
        elif actor.first_arrivals[depth].stamp != 0:
            report_pair(machine, Topic.BARRIER_TWICE, actor.first_arrivals[depth])
    arrive(machine, core, warp.index)


@outlined
def _check_split(machine: Machine, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int) -> None:
    entry = warp.splits[warp.split_count - 1]
    actor.first_arrivals[warp.split_count - 1].stamp = 0
    low_lanes = entry.mask & ((1 << machine.sfu_lanes) - 1)
    is_used = micro_op.rd != 0 and machine.rules.split == SplitRule.TOKEN
    if is_used and (warp.mask == low_lanes or entry.other_mask == low_lanes):
        _visit_instruction(machine, actor, pc, low_lanes)
        report(machine, Topic.HALF_WARP_SPLIT, 0)


@outlined
def _access_csr(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int) -> None:
    """A CSR access waits for all that its warp has in flight."""
    if actor.has_own_fence:
        _see_fences_end(machine, actor)
    for register in range(machine.sanitizer.register_count):
        actor.loading[register] = 0
    if machine.rules.csr_roles[micro_op.csr] == CsrRole.WARP_MASK:
        see_ended_warps(machine, core, actor)
    elif machine.rules.csr_roles[micro_op.csr] == CsrRole.GEMMINI:
        read_status(machine, core, warp, actor, micro_op)
        part = lowest_bit(warp.mask) // machine.sfu_lanes
        if micro_op.op == Op.CSRRW and warp.mask >> (part + 1) * machine.sfu_lanes != 0:
            _visit_instruction(machine, actor, pc, warp.mask)
            report(machine, Topic.REPEATED_COMMAND, 0)


@outlined
def _after_rare(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int) -> None:
    sanitizer = machine.sanitizer
    op = micro_op.op
    if op == Op.FENCE:
        if machine.is_muon:
            check_fence(machine, core, warp, actor, micro_op, pc)
        fence(machine, core, actor, micro_op.variant == Variant.FLUSHING)
        if micro_op.variant == Variant.FLUSHING:
            forget_lines(sanitizer, sanitizer.cores[core.index])
        actor.fenced_at = sanitizer.serial
        actor.has_open_fence = actor.has_own_fence = True
    elif op == Op.HMMA:
        for index in range(8):
            actor.loading[A_REGISTERS + index] = actor.loading[B_REGISTERS + index] = 0
            actor.loading[accumulator_register(micro_op, index)] = 0
    elif micro_op.kind == Kind.WGMMA:
        check_wgmma(machine, core, warp, actor, micro_op, pc)
    elif micro_op.kind == Kind.WGMMA_WAIT:
        wait_for_wgmma(machine, actor)
    elif micro_op.kind == Kind.CSR:
        _access_csr(machine, core, warp, actor, micro_op, pc)
    elif op == Op.WSPAWN:
        spawn(machine, core, actor, core.active & ~sanitizer.active_before)
    elif op == Op.SPLIT and warp.split_count > sanitizer.splits_before:
        _check_split(machine, warp, actor, micro_op, pc)
    elif op == Op.BAR and core.parked >> warp.index & 1 == 0:
        release(machine, core, actor)
    elif warp.mask == 0:
        end_warp(sanitizer, actor)
        if machine.is_muon and core.active == 0:
            check_exit(machine, core, actor, pc)


@inlined
def sanitize_before(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    sanitizer = machine.sanitizer
    actor = warp_actor(machine, core, warp.index)
    if machine.is_muon:
        follow_operands(machine, actor, micro_op)
    else:
        _use_operands(machine, actor, micro_op)
    actor.pause = 0 if micro_op.unit == ExecUnit.LSU or micro_op.op == Op.BAR else actor.pause + 1
    if actor.burst != 0:
        serve_burst(sanitizer, actor)
    if actor.pause == PAUSE_INSTRUCTIONS and sanitizer.follows_handovers:
        _see_fences_end(machine, actor)
        outlast_backlogs(machine, actor)
    if sanitizer.block_mark_count != 0:
        follow_blocks(sanitizer, actor, warp.pc)
    if actor.loop_count.register != 0:
        follow_loop_count(machine, warp, actor, micro_op)
    if warp.pc == sanitizer.main_pc or warp.pc == sanitizer.exit_pc:
        sanitizer.cores[core.index].runtime_mark = 0 if warp.pc == sanitizer.main_pc else RUNTIME_MARK
    if micro_op.kind == Kind.STORE:
        check_store(machine, core, warp, actor, micro_op)
    elif micro_op.kind in CONTROL_KINDS:
        sanitizer.splits_before = warp.split_count
        sanitizer.active_before = core.active
        if micro_op.op == Op.BAR:
            _reach_barrier(machine, core, warp, actor)


@inlined
def sanitize_after(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, pc: int, footprint: Footprint
) -> None:
    if machine.stop.reason != Stop.RUNNING:
        return
    actor = warp_actor(machine, core, warp.index)
    kind = micro_op.kind
    if kind == Kind.LOAD and is_gemmini_register(machine, footprint.addresses[lowest_bit(warp.mask) & 31]):
        read_register(machine, core, warp, actor, micro_op, footprint)
    elif kind == Kind.LOAD:
        check_load(machine, core, warp, actor, micro_op, pc, footprint)
    elif kind in _RARE_KINDS:
        _after_rare(machine, core, warp, actor, micro_op, pc)
    follow_anchor(machine, warp, actor, micro_op, footprint)
    if micro_op.rd == STACK_POINTER:
        follow_stack_pointer(machine, core, warp, actor)
