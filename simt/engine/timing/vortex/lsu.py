"""The load/store unit: execute stage, request queue, and the collector of responses."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, next_in_turn, rotate_right, seldom
from simt.engine.native.vectors import bytes_below, prefetch_bytes, prefetch_words
from simt.engine.semantics.memory import access_bytes
from simt.engine.state.codes import NEVER, WORD_MASK
from simt.engine.state.lanes import ACCESS_COUNT, LaneAccess, LanePorts
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Pattern
from simt.engine.state.vortex import STORE_RESULTS, Lsu, Ticket
from simt.engine.timing.memory.cache import next_cache_event
from simt.engine.timing.memory.data_cache import find_banks, has_global_work, tick_data_cache
from simt.engine.timing.memory.lanes import (
    arrive,
    first_access,
    lanes_of,
    pass_acks,
    push_requests,
    retire_lanes,
    take_responses,
)
from simt.engine.timing.memory.shared_memory import offer_lanes, serve_crossbar, wire_lanes, with_room
from simt.engine.timing.memory.uncoalescer import choose_answers, take_answers
from simt.engine.timing.vortex.commit import PARTIAL, UNIT_TO_COMMIT, is_offering, offer_result
from simt.engine.timing.vortex.dispatch import vacate
from simt.engine.timing.vortex.phantom_fence import saw_fence
from simt.target.isa.ops import ExecUnit, Kind, Op

_RESULT_BACKLOG = 4  # results that fit between the collector and a warp's commit stage


@inlined
def next_access(ports: LanePorts) -> LaneAccess:
    """The record that `open_access` will use, so that the instruction can leave its footprint there."""
    return ports.accesses[ports.free[ports.free_count - 1]]


@inlined
def open_access(machine: Machine, ports: LanePorts, warp: Warp, ticket: Ticket, op: int) -> int:
    access = next_access(ports)
    ports.free_count -= 1
    footprint = access.footprint
    if seldom(ticket.kind == Kind.FENCE):  # it ends as a store to address 0
        footprint.pattern = Pattern.SINGLE
        footprint.lanes = 1
        footprint.shared_lanes = footprint.changed = footprint.addresses[0] = 0
    access.is_write = ticket.kind != Kind.LOAD
    access.is_word = op == Op.SW
    access.pending = access.unserved = footprint.lanes
    access.size = access_bytes(op)
    access.pc = warp.pc - machine.instruction_bytes
    access.issued_at = machine.cycle
    access.late_at = 0
    access.warp = warp.index
    access.site = warp.books.site
    access.rd = ticket.rd
    access.serial = ticket.serial
    find_banks(machine, ports.cache, access)
    if footprint.shared_lanes != 0 and not machine.smem.is_crossbar:
        wire_lanes(machine, access)
    return ports.free[ports.free_count]


@inlined
def _prefetch(machine: Machine, access: LaneAccess) -> None:
    if seldom(machine.vortex.prefetches):
        prefetch_bytes(access.banks)
        prefetch_words(access.footprint.addresses)
        prefetch_bytes(access.wiring)


@inlined
def _collect(machine: Machine, core: Core, from_coalescer: int, from_queues: int, now: int) -> None:
    """Take the lowest lane's response, with those of the same load that are on offer in other lanes."""
    lsu, ports = core.vortex.lsu, core.ports
    lowest = 1 << lowest_bit(from_coalescer | from_queues)
    number = first_access(
        ports.coalescer.answers if lowest & from_coalescer != 0 else ports.responses, lowest
    )
    access = ports.accesses[number]
    own = core.vortex.warps[access.warp]
    cycle = now + choose(lowest & from_coalescer != 0, machine.gmem.cycles, 0)
    if seldom(is_offering(own, ExecUnit.LSU, cycle + UNIT_TO_COMMIT + _RESULT_BACKLOG)):
        return
    lanes = lanes_of(ports.responses, number, from_queues)
    if lanes != 0:
        take_responses(ports, access, lanes)
    if from_coalescer != 0 and first_access(ports.coalescer.answers, from_coalescer) == number:
        take_answers(ports.coalescer, from_coalescer)
        lanes |= from_coalescer
    lsu.collected_at = now
    serial = PARTIAL
    if retire_lanes(ports, number, lanes):
        serial = access.serial
        lsu.loads -= 1
        lsu.drained_at = now + 2
    offer_result(machine, core, own, ExecUnit.LSU, access.rd, serial, cycle + UNIT_TO_COMMIT)


@inlined
def _take_answers(machine: Machine, core: Core, global_answers: int, now: int) -> None:
    """In each lane, global memory's answer goes before shared memory's."""
    ports = core.ports
    arrive(ports, now)
    from_queues = ports.responses.filled[0]
    if from_queues | ports.acks | global_answers == 0:
        return
    ports.has_moved = True
    if not machine.smem.is_crossbar and ports.acks != 0:
        from_queues = pass_acks(ports)
    from_coalescer = choose_answers(ports, global_answers) if global_answers != 0 else 0
    if from_coalescer | from_queues != 0:
        _collect(machine, core, from_coalescer, from_queues & ~from_coalescer, now)
    if ports.responses.filled[0] != 0 and not machine.smem.is_crossbar:
        machine.clusters[core.cluster].banks.holding |= 1 << core.index_in_cluster


@inlined
def _send(machine: Machine, lsu: Lsu, ports: LanePorts, lanes: int, now: int) -> None:
    """Move some lanes of the queue's head into their buffers."""
    push_requests(machine, ports, lsu.queue[lsu.dequeued & (ACCESS_COUNT - 1)], lanes)
    lsu.unsent ^= lanes
    ports.has_moved = True
    if lsu.unsent == 0:
        lsu.dequeued += 1
        head = ports.accesses[lsu.queue[lsu.dequeued & (ACCESS_COUNT - 1)]]
        lsu.unsent = choose(lsu.queued != lsu.dequeued, head.pending, 0)
        _prefetch(machine, ports.accesses[lsu.queue[(lsu.dequeued + 1) & (ACCESS_COUNT - 1)]])
        lsu.drained_at = max(lsu.drained_at, now + 1)


@inlined
def _has_open_stores(machine: Machine, ports: LanePorts) -> bool:
    """With no coalescer nothing acknowledges a global store, which is done once it leaves its lane."""
    unsent = choose(machine.has_coalescer, 0, ports.requests.filled[0])
    return ports.acks | ports.coalescer.unanswered_writes | unsent != 0


@inlined
def _is_busy(lsu: Lsu) -> bool:
    """A store that has left the queue but not its lane's buffer is not seen."""
    return (lsu.queued != lsu.dequeued) | (lsu.loads != 0) | lsu.is_storing


@inlined
def _fence_has_passed(lsu: Lsu, ports: LanePorts, now: int) -> bool:
    is_busy = _is_busy(lsu)
    if is_busy or now < lsu.drained_at:
        lsu.is_fencing = True
    elif lsu.is_fencing:
        lsu.is_fencing = False
    else:
        return True
    ports.has_moved |= not is_busy
    return False


@inlined
def _enqueue(machine: Machine, lsu: Lsu, ports: LanePorts, queue_is_full: bool, now: int) -> None:
    if seldom(lsu.holds_fence | lsu.is_fencing) and not _fence_has_passed(lsu, ports, now):
        return
    places = choose(lsu.holds_write, STORE_RESULTS - lsu.store_count, machine.vortex.lsu_loads - lsu.loads)
    if choose(queue_is_full, 0, places) == 0:
        return
    access = ports.accesses[lsu.current]
    if lsu.holds_write:
        lsu.store_results[lsu.store_count].warp = access.warp
        lsu.store_results[lsu.store_count].serial = access.serial
        lsu.store_count += 1
    else:
        lsu.loads += 1
    lsu.unsent = choose(lsu.queued == lsu.dequeued, access.pending, lsu.unsent)
    lsu.queue[lsu.queued & (ACCESS_COUNT - 1)] = lsu.current
    lsu.queued += 1
    lsu.current = -1
    lsu.echo_at *= lsu.echo_at > now
    lsu.idle_since = max(now + 1, lsu.idle_since)
    ports.has_moved = True


@inlined
def _commit_store(machine: Machine, core: Core, now: int) -> None:
    """A store commits on entering the queue, but a load's result goes first."""
    lsu, ports = core.vortex.lsu, core.ports
    ports.has_moved = True
    if lsu.collected_at != now - 1:
        result = lsu.store_results[0]
        own = core.vortex.warps[result.warp]
        offer_result(machine, core, own, ExecUnit.LSU, 0, result.serial, now + UNIT_TO_COMMIT - 1)
        lsu.store_results[0] = lsu.store_results[1]
        lsu.store_count -= 1


@inlined
def _take_warp(machine: Machine, core: Core, now: int) -> None:
    lsu, ports = core.vortex.lsu, core.ports
    pointer = (lsu.pointer + now - lsu.pointer_at) % machine.warp_count
    own = core.vortex.warps[next_in_turn(lsu.waiting, pointer)]
    lsu.pointer, lsu.pointer_at = pointer + 1, now + 1
    if machine.vortex.has_phantom_fences and (_is_busy(lsu) or now < lsu.drained_at):
        lsu.is_fencing = saw_fence(lsu, core.vortex.warps[0].queued, now)
    buffered = own.buffered[ExecUnit.LSU]
    lsu.current = buffered.detail
    lsu.holds_write, lsu.holds_fence = buffered.kind != Kind.LOAD, buffered.kind == Kind.FENCE
    lsu.echo_at = 0
    if seldom(own.index == 0):  # its buffer shows this access for one more cycle
        lsu.idle_since = now + 3
        lsu.echo_at = (now + 2) * lsu.holds_fence
    _prefetch(machine, ports.accesses[lsu.current])
    lsu.waiting &= ~(1 << own.index)
    ports.has_moved = True
    vacate(machine, core, own, ExecUnit.LSU, now)


@inlined
def _offer_requests(machine: Machine, core: Core, heads: int, now: int) -> None:
    ports = core.ports
    shared = heads & bytes_below(ports.request_banks[0], 0)
    if heads != shared or has_global_work(machine, ports):
        tick_data_cache(machine, ports, heads ^ shared, now)
    if shared != 0:
        ports.has_moved = True
        ports.offered = with_room(machine, ports, shared)
        banks = machine.clusters[core.cluster].banks
        if not machine.smem.is_crossbar:
            offer_lanes(machine, banks, ports, core.index_in_cluster)
        elif ports.offered != 0:
            serve_crossbar(machine, banks, ports)


@inlined
def _is_empty(machine: Machine, lsu: Lsu, ports: LanePorts) -> bool:
    held_lanes = ports.requests.filled[0] | ports.responses.filled[0] | ports.acks
    if machine.has_coalescer:
        held_lanes |= ~bytes_below(ports.coalescer.unanswered, 1) & WORD_MASK
    return (held_lanes == 0) & (lsu.queued == lsu.dequeued) & (lsu.store_count == 0) & (lsu.current < 0)


@inlined
def tick_lsu(machine: Machine, core: Core, arriving: int, now: int) -> None:
    """Stages run last to first, and each sees its neighbours as they were when the cycle began."""
    lsu, ports = core.vortex.lsu, core.ports
    timing = machine.vortex
    lsu.pointer_at = choose(lsu.waiting == 0, now, lsu.pointer_at)
    lsu.waiting |= arriving
    ports.has_moved = False
    lsu.is_storing = timing.fence_waits_for_stores & _has_open_stores(machine, ports)
    if seldom(not _is_busy(lsu)) and now >= lsu.drained_at:  # any phantom fence so far has ended
        lsu.idle_since = max(lsu.idle_since, now + 1)
        lsu.echo_at *= lsu.echo_at > now
    global_answers = choose(machine.has_coalescer, ports.coalescer.answers.filled[0], 0)
    room = ~ports.requests.filled[timing.lane_buffer - 1]
    queue_is_full = lsu.queued - lsu.dequeued == timing.lsu_queue
    _offer_requests(machine, core, ports.requests.filled[0], now)
    if lsu.unsent & room != 0:
        _send(machine, lsu, ports, lsu.unsent & room, now)
    if lsu.current >= 0:
        _enqueue(machine, lsu, ports, queue_is_full, now)
    if seldom(lsu.store_count != 0):
        _commit_store(machine, core, now)
    if lsu.current < 0 and lsu.waiting != 0:
        _take_warp(machine, core, now)
    _take_answers(machine, core, global_answers, now)
    wake_at = now + 1
    if not ports.has_moved or _is_empty(machine, lsu, ports):
        returns_at = now + lowest_bit(rotate_right(ports.returning, now)) if ports.returning != 0 else NEVER
        wake_at = min(returns_at, next_cache_event(machine, ports.cache, now))
    ports.cache.port.wake_at = wake_at
