"""The coalescer's way out: from the lane ports, through a queue of two, to the L1's banks.

Lanes that arrive in one cycle and want one line in one direction leave as a merged request, one such in a
cycle. Every other lane has a port of its own. Each bank takes these ports in turn.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.native.vectors import (
    add_to_bytes,
    byte_at,
    bytes_below,
    equal,
    load,
    select,
    splat,
    store,
)
from simt.engine.observers.defects.queued import queue_store
from simt.engine.observers.profile import note_cache_read
from simt.engine.state.coalescer import INPUT_QUEUE, Coalescer, LaneArrival
from simt.engine.state.lanes import LanePorts
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES, Pattern
from simt.engine.timing.memory.cache import accept, acknowledge, can_accept
from simt.engine.timing.memory.lanes import first_access, lanes_of, pop_requests
from simt.engine.timing.memory.links import next_downwards

MERGED_PORT = 0  # the lanes' ports follow
_LANE_IDS = 32  # requests that a lane can have in flight


@inlined
def _partners(machine: Machine, arrival: LaneArrival, lane: int) -> int:
    """The lanes, whether or not they are still there, that want this lane's line in its direction."""
    lanes = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        lanes |= equal(load(arrival.lines + first), splat(arrival.lines[lane])) << first
    return lanes & (arrival.writes if arrival.writes >> lane & 1 != 0 else ~arrival.writes)


@inlined
def take_lanes(machine: Machine, ports: LanePorts, lanes: int) -> None:
    """Queue the requests at the head of these lane ports, if there is room."""
    coalescer = ports.coalescer
    lanes &= bytes_below(coalescer.unanswered, _LANE_IDS)
    if lanes == 0 or coalescer.arrived - coalescer.departed == INPUT_QUEUE:
        return
    arrival = coalescer.arrivals[coalescer.arrived & (INPUT_QUEUE - 1)]
    coalescer.arrived += 1
    arrival.accesses = ports.requests.accesses[0]
    arrival.writes = arrival.mergeable = 0
    rest = lanes
    while rest != 0:
        number = first_access(ports.requests, rest)
        access, own = ports.accesses[number], lanes_of(ports.requests, number, rest)
        rest ^= own
        arrival.writes |= own * access.is_write
        for first in range(0, machine.lanes, VECTOR_LANES):
            lines = load(access.footprint.addresses + first) >> ports.cache.line_shift
            store(arrival.lines + first, select(own >> first, lines, load(arrival.lines + first)))
    rest = lanes
    while rest & (rest - 1) != 0:
        partners = rest & _partners(machine, arrival, lowest_bit(rest))
        rest ^= partners
        arrival.mergeable |= partners * (partners & (partners - 1) != 0)
    arrival.lone = lanes ^ arrival.mergeable
    coalescer.unanswered = add_to_bytes(coalescer.unanswered, lanes, 1)
    coalescer.unanswered_writes += count_bits(arrival.writes)
    pop_requests(machine, ports, lanes)
    ports.has_moved = True


@inlined
def _fills_line(ports: LanePorts, arrival: LaneArrival, lanes: int) -> bool:
    """Whether these lanes' stores leave out no byte of their line."""
    line_words = 1 << (ports.cache.line_shift - 2)
    if count_bits(lanes) < line_words:
        return False
    words = 0
    for lane in set_bits(lanes):
        access = ports.accesses[byte_at(arrival.accesses, lane)]
        if access.footprint.pattern == Pattern.CONSECUTIVE and lanes == access.footprint.lanes:
            return True
        words |= access.is_word << (access.footprint.addresses[lane] >> 2 & (line_words - 1))
    return count_bits(words) == line_words


@inlined
def _enter_bank(
    machine: Machine, ports: LanePorts, arrival: LaneArrival, lanes: int, tag: int, now: int
) -> None:
    lane = lowest_bit(lanes)
    line, is_write = arrival.lines[lane], arrival.writes >> lane & 1 != 0
    is_partial = is_write and not _fills_line(ports, arrival, lanes)
    has_missed = accept(machine, ports.cache, line, tag, lanes, is_write, is_partial, now)
    if is_write:
        acknowledge(ports.cache, line, tag, lanes, now)
        if machine.defects.follows_stores:
            place = queue_store(machine, ports, arrival, lanes, line)
            if has_missed:
                bank = ports.cache.banks[line & ports.cache.bank_mask]
                bank.misses[bank.miss_count - 1].queued_store = place
    elif machine.is_profiled:
        note_cache_read(ports.accesses[byte_at(arrival.accesses, lane)], has_missed)
    ports.has_moved = True


@inlined
def _take_entry(coalescer: Coalescer, arrival: LaneArrival) -> int:
    entry = lowest_bit(coalescer.free_entries)
    coalescer.free_entries ^= 1 << entry
    coalescer.in_flight[entry] = arrival.accesses
    return entry


@inlined
def send_requests(machine: Machine, ports: LanePorts, taken_banks: int, now: int) -> None:
    """The older arrival stays until all of its requests have gone, so one stalled bank holds up all."""
    coalescer, cache = ports.coalescer, ports.cache
    arrival = coalescer.arrivals[coalescer.departed & (INPUT_QUEUE - 1)]
    banks = 0
    if arrival.mergeable != 0 and coalescer.free_entries != 0:
        index = arrival.lines[lowest_bit(arrival.mergeable)] & cache.bank_mask
        coalescer.wanted[index] = 1 << MERGED_PORT
        banks = 1 << index
    lone = arrival.lone
    while lone != 0:
        index, lanes = arrival.lines[lowest_bit(lone)] & cache.bank_mask, 0
        for first in range(0, machine.lanes, VECTOR_LANES):
            lanes |= equal(load(arrival.lines + first) & cache.bank_mask, splat(index)) << first
        coalescer.wanted[index] |= (lanes & lone) << 1
        banks |= 1 << index
        lone &= ~lanes
    for index in set_bits(banks):
        bank, wanting = cache.banks[index], coalescer.wanted[index]
        coalescer.wanted[index] = 0
        if taken_banks >> index & 1 != 0 or not can_accept(cache, bank, now):
            cache.awaits_bus = True
            continue
        bank.last_port = port = next_downwards(wanting, bank.last_port)
        if port == MERGED_PORT:
            lanes = arrival.mergeable & _partners(machine, arrival, lowest_bit(arrival.mergeable))
            arrival.mergeable ^= lanes
            tag = _take_entry(coalescer, arrival)
        else:
            lanes = 1 << (port - 1)
            arrival.lone ^= lanes
            tag = byte_at(arrival.accesses, port - 1)
        _enter_bank(machine, ports, arrival, lanes, tag, now)
    coalescer.departed += arrival.lone | arrival.mergeable == 0
