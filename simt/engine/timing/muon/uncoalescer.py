"""From the L0 data cache back to the LSU. A lane whose queue is full holds up the replies of all."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import Bytes
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import byte_at, bytes_equal
from simt.engine.observers.defects.muon.overtaking import note_taken
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Core, Machine
from simt.engine.state.muon.lsu import MergedRequest, MuonCoalescer
from simt.engine.state.muon.pipeline import MuonCore
from simt.engine.timing.muon.cache import has_reply, next_reply, take_reply
from simt.engine.timing.muon.lanes import pop_lanes, push_lanes


@inlined
def has_replies(pipeline: MuonCore) -> bool:
    unit = pipeline.lsu.coalescer
    inside = unit.answered.lanes | unit.parted.lanes | unit.replies.one
    return inside | pipeline.data.replied - pipeline.data.replies_taken != 0


@inlined
def _queue(unit: MuonCoalescer, lanes: int, accesses: Bytes) -> None:
    later = lanes & unit.replies.two
    push_lanes(unit.replies, lanes ^ later, accesses)
    if later != 0:
        push_lanes(unit.later_replies, later, accesses)


@inlined
def _pass_on(pipeline: MuonCore, lanes: int) -> None:
    unit = pipeline.lsu.coalescer
    push_lanes(pipeline.lsu.global_replies, lanes, unit.replies.first)
    pop_lanes(unit.replies, lanes)
    later = lanes & unit.later_replies.one
    if later != 0:
        push_lanes(unit.replies, later, unit.later_replies.first)
        pop_lanes(unit.later_replies, later)


@inlined
def _leave_cache(machine: Machine, core: Core, served: MergedRequest, now: int) -> None:
    pipeline = core.muon
    request = take_reply(pipeline.data, now)
    left = served.lanes
    while left != 0:
        number = byte_at(served.accesses, lowest_bit(left))
        note_taken(machine, core, number, left & bytes_equal(served.accesses, number))
        left &= ~bytes_equal(served.accesses, number)
        instruction = pipeline.instructions[pipeline.lsu.accesses[number].instruction]
        if request.was_refused:
            instruction.waits.result_cause = Cause.REFUSED_REQUEST
        if machine.is_profiled and not request.is_write:
            instruction.site[0].cache_reads += 1
            instruction.site[0].cache_misses += request.has_missed


@inlined
def uncoalesce(machine: Machine, core: Core, full_at_lsu: int, now: int) -> None:
    """After the LSU has taken its replies. A lone reply enters its lane's queue before a merged one."""
    pipeline = core.muon
    unit = pipeline.lsu.coalescer
    full, nearly_full = unit.later_replies.two, unit.later_replies.one
    pipeline.lsu.due_at = now + 1
    if unit.replies.one & ~full_at_lsu != 0:
        _pass_on(pipeline, unit.replies.one & ~full_at_lsu)
    served = unit.inside[next_reply(pipeline.data)]
    lanes = served.lanes if has_reply(pipeline.data, now) else 0
    is_merged = lanes & (lanes - 1) != 0
    if not is_merged and lanes & ~full != 0:
        _queue(unit, lanes, served.accesses)
        _leave_cache(machine, core, served, now)
        full |= lanes & nearly_full
    if unit.parted.lanes != 0:
        _queue(unit, unit.parted.lanes & ~full, unit.parted.accesses)
        unit.parted.lanes &= full
    if unit.parted.lanes == 0 and unit.answered.lanes != 0:
        unit.parted = unit.answered
        unit.answered.lanes = 0
    if is_merged and unit.answered.lanes == 0:
        unit.answered = served
        _leave_cache(machine, core, served, now)
