"""The LSU's way in and out: it sends one access in a cycle, and takes the replies of one."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import splat_byte
from simt.engine.semantics.memory import window_offset
from simt.engine.state.codes import NEVER, Cause, PipeStage
from simt.engine.state.machine import Core, Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.lsu import GLOBAL, STORING
from simt.engine.state.muon.pipeline import MuonCore, Pipe
from simt.engine.timing.gemmini.mx import takes_access
from simt.engine.timing.muon.access_queues import end_access, let_pass, next_to_send, queue_of, take_answered
from simt.engine.timing.muon.books import log_time
from simt.engine.timing.muon.coalescer import coalesce, has_requests
from simt.engine.timing.muon.in_flight import release
from simt.engine.timing.muon.lanes import like_lowest, lowest_head, pop_lanes, push_lanes
from simt.engine.timing.muon.uncoalescer import has_replies, uncoalesce


@inlined
def _send(machine: Machine, core: Core, has_global_room: bool, now: int) -> None:
    """It needs room in the buffers of all lanes, and until then blocks both spaces."""
    pipeline = core.muon
    lsu = pipeline.lsu
    access = lsu.accesses[lsu.sending]
    if access.kind & GLOBAL != 0:
        if not has_global_room:
            return
        push_lanes(lsu.coalescer.port, access.lanes, splat_byte(lsu.sending))
    else:
        lsu.due_at = now + 1
        if lsu.shared_port.two != 0 or lsu.shared_full_at == now:
            return
        footprint = pipeline.instructions[access.instruction].footprint
        offset = window_offset(footprint.addresses[lowest_bit(footprint.lanes) & 31])
        is_store = access.kind & STORING != 0
        is_for_unit = offset >= machine.shared_bytes
        if is_for_unit and not takes_access(
            machine, machine.clusters[core.cluster], offset, access.lanes, is_store
        ):
            return
        push_lanes(lsu.shared_port, access.lanes, splat_byte(lsu.sending))
        machine.clusters[core.cluster].muon.banks.requesting |= 1 << core.index_in_cluster
    log_time(machine, core, pipeline.instructions[access.instruction], PipeStage.SEND, now)
    lsu.sending = NONE
    lsu.due_at = now + 1


@inlined
def _choose(machine: Machine, pipeline: MuonCore, now: int) -> None:
    lsu = pipeline.lsu
    number = next_to_send(machine, pipeline, now)
    if number == NONE:
        return
    access = lsu.accesses[number]
    is_store = access.kind & STORING
    if is_store == 0 and lsu.result_slots == 0:
        return
    queue_of(lsu, access.warp, access.kind).unsent ^= 1 << access.slot
    waits = pipeline.instructions[access.instruction].waits
    if waits.result_cause == Cause.STORE_REPLY:
        waits.result_cause = Cause.GLOBAL_LOAD
        queue_of(lsu, access.warp, access.kind).behind_store_until = now
    lsu.sending = number
    lsu.address_slots += 1
    lsu.store_slots += is_store
    lsu.result_slots -= 1 - is_store
    if access.kind & GLOBAL == 0:
        let_pass(machine, lsu, number, now)
    lsu.due_at = pipeline.due_at = now + 1


@inlined
def _write_back(machine: Machine, pipeline: MuonCore, now: int) -> None:
    lsu = pipeline.lsu
    results = lsu.results
    if results[2] == NONE and results[1] != NONE:
        results[2], results[1] = results[1], NONE
        lsu.result_slots += 1
        pipeline.offering |= 1 << Pipe.LSU
    if results[1] == NONE:
        results[1], results[0] = results[0], NONE
    if results[0] == NONE and lsu.answered_count != 0:
        number = take_answered(lsu)
        results[0] = lsu.accesses[number].instruction
        end_access(machine, lsu, number, now)
    lsu.due_at = pipeline.due_at = now + 1


@inlined
def _complete(machine: Machine, pipeline: MuonCore, now: int) -> None:
    """A store never commits."""
    lsu = pipeline.lsu
    number, lsu.completed = lsu.completed, NONE
    access = lsu.accesses[number]
    if access.kind & GLOBAL != 0:
        let_pass(machine, lsu, number, now)
    if access.kind & STORING != 0:
        end_access(machine, lsu, number, now)
        release(pipeline, access.instruction)
    else:
        queue_of(lsu, access.warp, access.kind).answered |= 1 << access.slot
        lsu.answered[access.kind] |= 1 << access.warp
        lsu.answered_count += 1
    lsu.due_at = pipeline.due_at = now + 1


@inlined
def _take_replies(machine: Machine, core: Core, now: int) -> None:
    """Global memory's go before shared memory's."""
    pipeline = core.muon
    lsu = pipeline.lsu
    replies = lsu.global_replies if lsu.global_replies.one != 0 else lsu.shared_replies
    number, lanes = lowest_head(replies, replies.one), like_lowest(replies, replies.one)
    pop_lanes(replies, lanes)
    lsu.due_at = now + 1
    access = lsu.accesses[number]
    access.lanes ^= lanes
    if access.lanes == 0:
        lsu.completed = number
        log_time(machine, core, pipeline.instructions[access.instruction], PipeStage.REPLY, now)


@inlined
def is_lsu_due(pipeline: MuonCore, now: int) -> bool:
    """After the data cache's turn in this cycle."""
    lsu, data = pipeline.lsu, pipeline.data
    can_offer = (data.is_open | data.flush.is_open) & has_requests(lsu.coalescer)
    return (lsu.due_at <= now) | (data.replied != data.replies_taken) | can_offer


@outlined
def tick_lsu(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.muon
    lsu = pipeline.lsu
    unit, lsu.due_at = lsu.coalescer, NEVER
    has_global_room = unit.port.two == 0
    if has_requests(unit):
        coalesce(machine, core, now)
    if lsu.sending != NONE:
        _send(machine, core, has_global_room, now)
    if lsu.sending == NONE and lsu.has_candidates:
        _choose(machine, pipeline, now)
    if lsu.answered_count != 0 or lsu.results[0] & lsu.results[1] != NONE:
        _write_back(machine, pipeline, now)
    if lsu.completed != NONE:
        _complete(machine, pipeline, now)
    full, arrivals = lsu.global_replies.two, lsu.shared_arrivals
    if lsu.global_replies.one | lsu.shared_replies.one != 0:
        _take_replies(machine, core, now)
    if arrivals.one != 0:
        push_lanes(lsu.shared_replies, arrivals.one, arrivals.first)
        arrivals.one = 0
        lsu.due_at = now + 1
    if has_replies(pipeline):
        uncoalesce(machine, core, full, now)
