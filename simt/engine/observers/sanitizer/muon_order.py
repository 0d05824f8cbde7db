"""What orders Muon's accesses, where neither a barrier nor the use of a value waits for anything.

A load that has been answered has also followed its warp's earlier accesses to its space. That is known once
its result reaches an instruction that holds the warp, or is overwritten, as the station admits in order.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.observers.sanitizer.ordering import prepare_to_learn, warp_actor
from simt.engine.observers.sanitizer.visits import (
    actor_index,
    aim_visit,
    begin_visit,
    clock_entry,
    lane_of,
    report_pair,
    serial_of,
)
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp, Pattern
from simt.engine.state.sanitizer import Actor, Awaited, Clock, Record, Sanitizer, Topic
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, Kind, Op


@inlined
def _include(target: Awaited, source: Awaited) -> None:
    target.in_shared = max(target.in_shared, source.in_shared)
    target.in_global = max(target.in_global, source.in_global)


@inlined
def _learn_answered(sanitizer: Sanitizer, actor: Actor, in_shared: int, in_global: int) -> None:
    drained = clock_entry(sanitizer, Clock.DRAINED, actor.index)
    if in_shared > actor.clocks[actor.index] or in_global > actor.clocks[drained]:
        prepare_to_learn(sanitizer, actor)
        actor.clocks[actor.index] = max(actor.clocks[actor.index], in_shared)
        actor.clocks[drained] = max(actor.clocks[drained], in_global)
        if 0 < actor.swept_at <= in_global:
            left = sanitizer.global_completion + actor.index
            actor.clocks[left] = max(actor.clocks[left], actor.sweep_from)


@outlined
def follow_operands(machine: Machine, actor: Actor, micro_op: MicroOp) -> None:
    """Before an instruction."""
    sanitizer = machine.sanitizer
    operands, result = actor.operands, actor.awaited[micro_op.rd]
    operands.in_shared = operands.in_global = 0
    _include(operands, actor.awaited[micro_op.rs1])
    _include(operands, actor.awaited[micro_op.rs2])
    _include(operands, actor.awaited[micro_op.rs3])
    _learn_answered(sanitizer, actor, result.in_shared, result.in_global)
    if (micro_op.op == Op.BAR or micro_op.op == Op.WSPAWN) and not machine.defects.has.barrier_overtakes:
        _learn_answered(sanitizer, actor, sanitizer.serial, sanitizer.serial)
    elif micro_op.kind in HOLDING_KINDS and micro_op.kind != Kind.JOIN:
        _learn_answered(sanitizer, actor, operands.in_shared, operands.in_global)
    elif micro_op.kind == Kind.FENCE:
        _learn_answered(sanitizer, actor, 0, actor.feeds_shared)
    elif micro_op.variant == Variant.SHARED_SPACE:
        actor.feeds_shared = max(actor.feeds_shared, operands.in_global)
    if micro_op.rd != 0:
        actor.awaited[micro_op.rd] = operands


@inlined
def _has_bank_conflict(machine: Machine, footprint: Footprint) -> bool:
    mask = machine.muon.sub_bank_mask
    if footprint.pattern == Pattern.CONSECUTIVE and machine.lanes <= mask + 1:
        return False
    banks = differing = 0
    for lane in set_bits(footprint.lanes):
        banks |= 1 << (footprint.addresses[lane] >> 2 & mask)
        differing |= footprint.addresses[lane] ^ footprint.addresses[lowest_bit(footprint.lanes)]
    return differing != 0 and count_bits(banks) != count_bits(footprint.lanes)


@inlined
def _is_known(sanitizer: Sanitizer, actor: Actor, clock: int, record: Record) -> bool:
    owner = actor_index(record.stamp)
    return (
        owner == actor.index or serial_of(record.stamp) <= actor.clocks[clock_entry(sanitizer, clock, owner)]
    )


@inlined
def _follow_sweep(machine: Machine, actor: Actor, footprint: Footprint, serial: int) -> None:
    """Loads of a line for each set of a direct-mapped L0 push the warp's earlier stores out of it."""
    watch = machine.muon_defects
    for lane in set_bits(footprint.lanes):
        line = footprint.addresses[lane] >> watch.line_shift
        if not actor.sweep_end - actor.swept_lines <= line <= actor.sweep_end or actor.swept_lines == 0:
            actor.sweep_from, actor.sweep_end = serial, line
            actor.swept_lines = actor.swept_at = 0
        if line == actor.sweep_end:
            actor.sweep_end += 1
            actor.swept_lines += 1
    if actor.swept_lines > watch.set_mask and watch.ways == 1:
        actor.swept_lines, actor.swept_at = 0, serial


@outlined
def end_access(machine: Machine, actor: Actor, micro_op: MicroOp, footprint: Footprint) -> None:
    """The visit's lanes have all been checked."""
    sanitizer = machine.sanitizer
    record, serial = sanitizer.visit.record, serial_of(sanitizer.visit.record.stamp)
    result = actor.awaited[micro_op.rd]
    if micro_op.variant == Variant.SHARED_SPACE:
        result.in_shared = serial * (micro_op.rd != 0)
        if _has_bank_conflict(machine, footprint):
            actor.conflict_at = serial
        return
    result.in_global = serial * (micro_op.rd != 0)
    actor.last_global = record
    if micro_op.kind == Kind.LOAD:
        _follow_sweep(machine, actor, footprint, serial)
    else:
        actor.swept_lines = 0
    last_fence = sanitizer.cores[actor.core].last_fence
    if machine.defects.has.access_during_fence and not _is_known(sanitizer, actor, Clock.ISSUED, last_fence):
        report_pair(machine, Topic.ACCESS_DURING_FENCE, last_fence)


@outlined
def check_lane_order(machine: Machine, earlier: Record) -> None:
    """The visit conflicts with an access to shared memory. Lanes drift apart behind any bank conflict."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    actor = visit.actor
    is_other_lane = (
        actor_index(earlier.stamp) == actor.index and lane_of(earlier.stamp ^ visit.record.stamp) != 0
    )
    if not (is_other_lane and machine.defects.has.lane_order):
        return
    answered = max(visit.clocks[actor.index], actor.operands.in_shared)
    if not answered < serial_of(earlier.stamp) < serial_of(visit.record.stamp):
        return
    cluster = machine.clusters[machine.cores[actor.core].cluster]
    first = warp_actor(machine, cluster.cores[0], 0).index
    for index in range(first, first + machine.cores_per_cluster * machine.warp_count):
        if sanitizer.actors[index].conflict_at > (answered if index == actor.index else visit.clocks[index]):
            report_pair(machine, Topic.LANE_OVERTAKES, earlier)
            return


@outlined
def check_fence(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int) -> None:
    """A fence waits for what is known to be in the LSU. Anything else of its core can meet its walk."""
    sanitizer, has = machine.sanitizer, machine.defects.has
    watch = sanitizer.cores[core.index]
    begin_visit(machine, actor, pc, 0)
    aim_visit(sanitizer, lowest_bit(warp.mask) & 31, 0, 0)
    if micro_op.variant == Variant.PLAIN and has.fetch_during_fence_i:
        sanitizer.other = sanitizer.visit.record
        for index in set_bits(core.active & ~core.parked & ~(1 << warp.index)):
            begin_visit(machine, warp_actor(machine, core, index), core.warps[index].pc, 0)
            report_pair(machine, Topic.FETCH_DURING_FENCE, sanitizer.other)
    elif micro_op.variant == Variant.FLUSHING:
        if has.two_fences and not _is_known(sanitizer, actor, Clock.ISSUED, watch.last_fence):
            report_pair(machine, Topic.TWO_FENCES, watch.last_fence)
        watch.last_fence = sanitizer.visit.record
        for index in range(machine.warp_count * has.access_during_fence):
            access = warp_actor(machine, core, index).last_global
            if not _is_known(sanitizer, actor, Clock.QUEUED, access):
                sanitizer.visit.record = access
                report_pair(machine, Topic.ACCESS_DURING_FENCE, watch.last_fence)


@outlined
def check_exit(machine: Machine, core: Core, actor: Actor, pc: int) -> None:
    """The core's last warp has ended. Some warp must have known each store to have been answered."""
    sanitizer = machine.sanitizer
    begin_visit(machine, actor, pc, 0)
    for index in range(machine.warp_count * machine.defects.has.store_at_exit):
        writer = warp_actor(machine, core, index)
        answered = 0
        for witness in range(machine.warp_count):
            clocks = warp_actor(machine, core, witness).clocks
            answered = max(answered, clocks[clock_entry(sanitizer, Clock.DRAINED, writer.index)])
            answered = max(answered, clocks[sanitizer.global_completion + writer.index])
        if serial_of(writer.last_change.stamp) > answered:
            report_pair(machine, Topic.ACCESS_AT_EXIT, writer.last_change)
