"""The coalescer's way back: from the L1's banks, through a queue for each lane, to the lane ports."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, count_bits, lowest_bit, next_in_turn, set_bits
from simt.engine.native.vectors import add_to_bytes, select_bytes, splat_byte, stored_byte
from simt.engine.state.caches import Cache, LineRequest
from simt.engine.state.coalescer import SPLIT_RING, Coalescer
from simt.engine.state.lanes import LanePorts
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.cache import oldest_ack, oldest_response, pop_ack, pop_response
from simt.engine.timing.memory.coalescer import MERGED_PORT
from simt.engine.timing.memory.lanes import lanes_of, pop, push, retire_lanes
from simt.engine.timing.memory.links import next_downwards


@inlined
def _has_data(cache: Cache, index: int, now: int) -> bool:
    return (cache.responding >> index & 1 != 0) & (oldest_response(cache.banks[index]).cycle <= now)


@inlined
def _sort_offers(ports: LanePorts, now: int) -> int:
    """Returns the ports for which some bank has an answer. `wanted` has those banks."""
    cache = ports.cache
    wanted_ports = 0
    for index in set_bits(cache.responding | cache.acknowledging):
        bank, has_data = cache.banks[index], _has_data(cache, index, now)
        has_offer = has_data | (cache.acknowledging >> index & 1 != 0) & (oldest_ack(bank).cycle <= now)
        lanes = choose(has_data, oldest_response(bank).lanes, oldest_ack(bank).lanes)
        port = choose(count_bits(lanes) == 1, lowest_bit(lanes) + 1, MERGED_PORT)
        ports.coalescer.wanted[port] |= has_offer << index
        wanted_ports |= has_offer << port
    return wanted_ports


@inlined
def _take_offer(ports: LanePorts, port: int, now: int) -> LineRequest:
    """From the bank whose turn it is. The record lasts until that bank takes another request."""
    coalescer, cache = ports.coalescer, ports.cache
    coalescer.last_banks[port] = index = next_downwards(coalescer.wanted[port], coalescer.last_banks[port])
    if _has_data(cache, index, now):  # it goes before a store's acknowledgement
        offer = oldest_response(cache.banks[index])
        pop_response(cache, index)
    else:
        offer = oldest_ack(cache.banks[index])
        pop_ack(cache, index)
    return offer


@inlined
def _split(coalescer: Coalescer, room: int, now: int) -> None:
    answer = coalescer.splitting[coalescer.split_out & (SPLIT_RING - 1)]
    if coalescer.split_out != coalescer.split_in and answer.cycle <= now:
        push(coalescer.answers, answer.lanes & room, answer.accesses)
        answer.lanes &= ~room
        coalescer.split_out += answer.lanes == 0


@inlined
def _take_merged(machine: Machine, ports: LanePorts, now: int) -> None:
    coalescer = ports.coalescer
    offer = _take_offer(ports, MERGED_PORT, now)
    answer = coalescer.splitting[coalescer.split_in & (SPLIT_RING - 1)]
    coalescer.split_in += 1
    answer.cycle = now + machine.gmem.merge_cycles
    answer.lanes = offer.lanes
    answer.accesses = coalescer.in_flight[offer.access]
    coalescer.free_entries |= 1 << offer.access


@inlined
def return_answers(machine: Machine, ports: LanePorts, now: int) -> None:
    """A lane's own answer has the first claim on the room in its queue."""
    coalescer, timing = ports.coalescer, machine.gmem
    wanted_ports = _sort_offers(ports, now)
    full = coalescer.answers.filled[timing.responses - 1]
    lone = wanted_ports >> 1 & ~full
    if lone != 0:
        accesses = splat_byte(0)
        for lane in set_bits(lone):
            accesses = select_bytes(1 << lane, splat_byte(_take_offer(ports, lane + 1, now).access), accesses)
        push(coalescer.answers, lone, accesses)
    _split(coalescer, ~coalescer.answers.filled[timing.responses - 1], now)
    if wanted_ports & 1 != 0 and coalescer.split_in - coalescer.split_out < max(timing.merge_cycles, 1):
        _take_merged(machine, ports, now)
        if timing.merge_cycles == 0:
            _split(coalescer, ~coalescer.answers.filled[timing.responses - 1], now)
    for port in set_bits(wanted_ports):
        coalescer.wanted[port] = 0


@inlined
def take_answers(coalescer: Coalescer, lanes: int) -> None:
    pop(coalescer.answers, lanes)
    coalescer.unanswered = add_to_bytes(coalescer.unanswered, lanes, -1)


@inlined
def choose_answers(ports: LanePorts, waiting: int) -> int:
    """Of the `waiting` lanes, those of one access pass, and lanes take turns to choose it.

    Returns the lanes of a load. A store's are done with here.
    """
    coalescer = ports.coalescer
    lane = next_in_turn(waiting, coalescer.answer_pointer)
    coalescer.answer_pointer = lane + 1
    number = stored_byte(coalescer.answers.accesses, lane)
    lanes = lanes_of(coalescer.answers, number, waiting)
    if not ports.accesses[number].is_write:
        return lanes
    take_answers(coalescer, lanes)
    coalescer.unanswered_writes -= count_bits(lanes)
    retire_lanes(ports, number, lanes)
    return 0
