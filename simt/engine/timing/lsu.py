"""The load/store unit: execute stage, request queue, and the collector of responses."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, next_in_turn, rotate_right
from simt.engine.native.vectors import add_to_bytes, bytes_below, prefetch_bytes, prefetch_words
from simt.engine.state.codes import NEVER, Kind, Unit
from simt.engine.state.lsu import ACCESS_COUNT, RETURN_SLOTS, STORE_RESULTS, Access, Lsu
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Pattern
from simt.engine.state.pipeline import Ticket
from simt.engine.timing.cache import next_cache_event
from simt.engine.timing.commit import PARTIAL, UNIT_TO_COMMIT, is_offering, offer_result
from simt.engine.timing.data_cache import find_banks, tick_data_cache
from simt.engine.timing.dispatch import vacate
from simt.engine.timing.lanes import first_access, lanes_of, pop, push, push_requests, retire_lanes
from simt.engine.timing.phantom_fence import saw_fence
from simt.engine.timing.shared_memory import serve_crossbar, wire_lanes, with_room
from simt.engine.timing.wheel import advance_pointer, step_pointer

_RESULT_BACKLOG = 4  # results that fit between the collector and a warp's commit stage


@inlined
def next_access(lsu: Lsu) -> Access:
    """The record that `open_access` will use, so that the instruction can leave its footprint there."""
    return lsu.accesses[lsu.free[lsu.free_count - 1]]


@inlined
def open_access(machine: Machine, lsu: Lsu, warp: Warp, ticket: Ticket) -> int:
    access = next_access(lsu)
    lsu.free_count -= 1
    footprint = access.footprint
    access.is_fence = ticket.kind == Kind.FENCE
    if access.is_fence:  # it ends as a store to address 0
        footprint.pattern = Pattern.SINGLE
        footprint.lanes = 1
        footprint.shared_lanes = footprint.addresses[0] = 0
    access.is_write = ticket.kind != Kind.LOAD
    access.pending = footprint.lanes
    access.warp = warp.index
    access.site = warp.pipeline.site
    access.rd = ticket.rd
    access.serial = ticket.serial
    find_banks(machine, lsu.cache, access)
    if footprint.shared_lanes != 0 and not machine.timing.shared_is_crossbar:
        wire_lanes(machine, access)
    return lsu.free[lsu.free_count]


@inlined
def _prefetch(machine: Machine, access: Access) -> None:
    if machine.timing.prefetches:
        prefetch_bytes(access.banks)
        prefetch_words(access.footprint.addresses)
        prefetch_bytes(access.wiring)


@inlined
def _collect(machine: Machine, core: Core, now: int) -> None:
    """Take the lowest lane's response, with those of the same load that are at the head of other lanes."""
    lsu = core.lsu
    number = first_access(lsu.responses, lsu.responses.filled[0])
    access = lsu.accesses[number]
    warp = core.warps[access.warp]
    if is_offering(warp, Unit.LSU, now + UNIT_TO_COMMIT + _RESULT_BACKLOG):
        return
    lanes = lanes_of(lsu.responses, number, lsu.responses.filled[0])
    pop(lsu.responses, lanes)
    lsu.shared_owed = add_to_bytes(lsu.shared_owed, lanes & access.footprint.shared_lanes, -1)
    lsu.global_owed = add_to_bytes(lsu.global_owed, lanes & ~access.footprint.shared_lanes, -1)
    lsu.collected_at = now
    serial = PARTIAL
    if retire_lanes(lsu, number, lanes):
        serial = access.serial
        lsu.loads -= 1
        lsu.drained_at = now + 2
    offer_result(machine, core, warp, Unit.LSU, access.rd, serial, now + UNIT_TO_COMMIT)


@inlined
def _send(machine: Machine, lsu: Lsu, room: int, now: int) -> None:
    """Move the lanes of the queue's head into the lane buffers that have room."""
    number = lsu.queue[lsu.dequeued & (ACCESS_COUNT - 1)]
    if lsu.unsent == 0:
        lsu.unsent = lsu.accesses[number].footprint.lanes
    lanes = lsu.unsent & room
    if lanes != 0:
        push_requests(lsu, number, lanes)
        lsu.unsent ^= lanes
        lsu.has_moved = True
        if lsu.unsent == 0:
            lsu.dequeued += 1
            _prefetch(machine, lsu.accesses[lsu.queue[(lsu.dequeued + 1) & (ACCESS_COUNT - 1)]])
            lsu.drained_at = max(lsu.drained_at, now + 1)


@inlined
def _is_busy(machine: Machine, lsu: Lsu) -> bool:
    waits_for_store = machine.timing.fence_waits_for_stores and lsu.requests.filled[0] != 0
    return lsu.queued != lsu.dequeued or lsu.loads != 0 or waits_for_store


@inlined
def _fence_has_passed(machine: Machine, lsu: Lsu, now: int) -> bool:
    is_busy = _is_busy(machine, lsu)
    if is_busy or now < lsu.drained_at:
        lsu.is_fencing = True
    elif lsu.is_fencing:
        lsu.is_fencing = False
    else:
        return True
    lsu.has_moved |= not is_busy
    return False


@inlined
def _enqueue(machine: Machine, lsu: Lsu, queue_is_full: bool, now: int) -> None:
    access = lsu.accesses[lsu.current]
    if ((access.is_fence or lsu.is_fencing) and not _fence_has_passed(machine, lsu, now)) or queue_is_full:
        return
    if access.is_write:
        if lsu.store_count == STORE_RESULTS:
            return
        lsu.store_results[lsu.store_count].warp = access.warp
        lsu.store_results[lsu.store_count].serial = access.serial
        lsu.store_count += 1
    elif lsu.loads == machine.timing.lsu_loads:
        return
    else:
        lsu.loads += 1
    access.order = lsu.queued
    lsu.queue[lsu.queued & (ACCESS_COUNT - 1)] = lsu.current
    lsu.queued += 1
    lsu.current = -1
    lsu.idle_since = max(now + 1, lsu.idle_since)
    lsu.has_moved = True


@inlined
def _commit_store(machine: Machine, core: Core, now: int) -> None:
    """A store commits on entering the queue, but a load's result goes first."""
    lsu = core.lsu
    lsu.has_moved = True
    if lsu.collected_at != now - 1:
        result = lsu.store_results[0]
        offer_result(
            machine, core, core.warps[result.warp], Unit.LSU, 0, result.serial, now + UNIT_TO_COMMIT - 1
        )
        lsu.store_results[0] = lsu.store_results[1]
        lsu.store_count -= 1


@inlined
def _take_warp(machine: Machine, core: Core, now: int) -> None:
    lsu = core.lsu
    warp = core.warps[next_in_turn(lsu.waiting, lsu.pointer)]
    lsu.pointer = step_pointer(lsu.pointer, machine.warp_count)
    if lsu.current < 0:
        if machine.timing.has_phantom_fences and (_is_busy(machine, lsu) or now < lsu.drained_at):
            lsu.is_fencing = saw_fence(lsu, core.warps[0].pipeline.queued, now)
        if warp.index == 0:  # its buffer shows this access for one more cycle
            lsu.idle_since = now + 3
        lsu.current = warp.pipeline.buffered[Unit.LSU].detail
        _prefetch(machine, lsu.accesses[lsu.current])
        lsu.waiting &= ~(1 << warp.index)
        lsu.has_moved = True
        vacate(machine, core, warp, Unit.LSU, now)


@inlined
def _offer_requests(machine: Machine, core: Core, heads: int, now: int) -> None:
    lsu = core.lsu
    cache = lsu.cache
    shared = heads & bytes_below(lsu.head_banks, 0)
    if heads != shared or cache.responding | cache.requesting | cache.waiting_misses != 0:
        tick_data_cache(machine, lsu, heads ^ shared, now)
    if shared != 0:
        lsu.has_moved = True
        lsu.offered = with_room(machine, lsu, shared)
        banks = machine.clusters[core.cluster].banks
        if not machine.timing.shared_is_crossbar:
            banks.requesting |= 1 << core.index_in_cluster
        elif lsu.offered != 0:
            serve_crossbar(machine, banks, lsu)


@inlined
def tick_lsu(machine: Machine, core: Core, arriving: int, now: int) -> None:
    """Stages run last to first, and each sees its neighbours as they were when the cycle began."""
    lsu = core.lsu
    timing = machine.timing
    slept = choose(lsu.waiting != 0, now - lsu.ticked_at - 1, 0)
    if slept != 0:
        lsu.pointer = advance_pointer(lsu.pointer, slept, machine.warp_count)
    lsu.ticked_at = now
    lsu.waiting |= arriving
    lsu.has_moved = False
    room = ~lsu.requests.filled[timing.lane_buffer - 1]
    queue_is_full = lsu.queued - lsu.dequeued == timing.lsu_queue
    _offer_requests(machine, core, lsu.requests.filled[0], now)
    if lsu.queued != lsu.dequeued:
        _send(machine, lsu, room, now)
    if lsu.current >= 0:
        _enqueue(machine, lsu, queue_is_full, now)
    if lsu.store_count != 0:
        _commit_store(machine, core, now)
    if lsu.waiting != 0:
        _take_warp(machine, core, now)
    slot = now & (RETURN_SLOTS - 1)
    if lsu.returning >> slot & 1 != 0:
        push(lsu.responses, lsu.return_lanes[slot], lsu.return_accesses[slot])
        lsu.return_lanes[slot] = 0
        lsu.returning ^= 1 << slot
    if lsu.responses.filled[0] != 0:
        _collect(machine, core, now)
        lsu.has_moved = True
    wake_at = now + 1
    holding = lsu.requests.filled[0] | lsu.responses.filled[0] | lsu.queued - lsu.dequeued | lsu.store_count
    if not lsu.has_moved or holding | lsu.current + 1 == 0:
        returns_at = now + lowest_bit(rotate_right(lsu.returning, now)) if lsu.returning != 0 else NEVER
        wake_at = min(returns_at, next_cache_event(lsu.cache, now))
    lsu.cache.port.wake_at = wake_at
