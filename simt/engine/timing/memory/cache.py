"""Vortex's banked, write-through L1 cache, for instructions and for data.

A bank is a two-stage pipeline with a two-entry response queue. In each cycle it takes the replay of a
filled miss, else a fill, else a new request.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, next_in_turn, set_bits
from simt.engine.state.caches import ACK_QUEUE, BANK_QUEUE, Bank, Cache, LineRequest, Transfer
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.ports import call_system_bus, has_room, next_response, next_response_at, send
from simt.engine.timing.memory.searching import find_word

BANK_CYCLES = 3  # from taking a request to offering its response, or its request to memory
_RESPONSE_QUEUE = 2
_RING = BANK_QUEUE - 1


@inlined
def _set_tags(cache: Cache, line: int) -> int:
    return (
        (line >> cache.set_shift & cache.set_mask) * (cache.bank_mask + 1) + (line & cache.bank_mask)
    ) * cache.ways


@inlined
def holds(cache: Cache, line: int) -> bool:
    return find_word(cache.tags + _set_tags(cache, line), cache.ways, line + 1) != cache.ways


@inlined
def oldest_response(bank: Bank) -> LineRequest:
    return bank.responses[bank.responses_out & _RING]


@outlined
def _hold(bank: Bank, first_response: int, now: int) -> None:
    """All that is in the bank's pipeline stays where it is for a cycle."""
    bank.stalls += 1
    for position in range(first_response, bank.responses_in):
        bank.responses[position & _RING].cycle += 1
    bank.replay_at += bank.replay_at > now
    bank.accepted_at += bank.accepted_at >= now - 2
    bank.accepted_before += bank.accepted_before >= now - 2


@inlined
def stall_banks(cache: Cache, now: int) -> int:
    """Hold, and return, the banks whose last stage cannot pass on its response.

    Either the response queue is full, or the line is still being written.
    """
    stalled = 0
    for index in set_bits(cache.responding):
        bank = cache.banks[index]
        blocked = bank.responses_out + _RESPONSE_QUEUE
        if blocked < bank.responses_in and bank.responses[blocked & _RING].cycle <= now + 1:
            stalled |= 1 << index
            _hold(bank, blocked, now)
        elif bank.hazard_at == now:
            stalled |= 1 << index
            _hold(bank, bank.responses_out + (oldest_response(bank).cycle <= now), now)
    return stalled


@inlined
def can_accept(cache: Cache, bank: Bank, now: int) -> bool:
    # Every request holds a miss entry while it is in the pipeline, even one that hits.
    entries = bank.miss_count + (bank.accepted_at >= now - 2) + (bank.accepted_before >= now - 2)
    is_backed_up = bank.transfers_in - bank.transfers_out >= 2
    is_backed_up &= bank.transfers[(bank.transfers_out + 1) & _RING].cycle <= now
    return not (is_backed_up | (entries >= cache.miss_entries) | (bank.acks_in - bank.acks_out == ACK_QUEUE))


@inlined
def _respond(cache: Cache, line: int, access: int, lanes: int, now: int) -> None:
    bank = cache.banks[line & cache.bank_mask]
    response = bank.responses[bank.responses_in & _RING]
    bank.responses_in += 1
    response.cycle = now + BANK_CYCLES
    response.access = access
    response.lanes = lanes
    cache.responding |= 1 << (line & cache.bank_mask)


@inlined
def find_miss(bank: Bank, line: int) -> int:
    for index in range(bank.miss_count):
        if bank.misses[index].line == line:
            return index
    return -1


@outlined
def _pass_on(
    machine: Machine, cache: Cache, line: int, access: int, lanes: int, is_write: bool, is_partial: bool
) -> bool:
    """Deal with a write, or a read that missed. True if it must wait for a fill."""
    bank = cache.banks[line & cache.bank_mask]
    now = machine.cycle
    is_coming = find_miss(bank, line) >= 0
    if is_write or not is_coming:
        transfer = bank.transfers[bank.transfers_in & _RING]
        bank.transfers_in += 1
        transfer.cycle = now + BANK_CYCLES
        transfer.address = line << cache.line_shift
        transfer.size = 1 << cache.line_shift
        transfer.is_write = is_write
        transfer.is_partial = is_partial
        cache.requesting |= 1 << (line & cache.bank_mask)
        if machine.has_l2:
            call_system_bus(machine, cache.port, transfer.cycle)
    if is_write and not is_coming:
        return False
    miss = bank.misses[bank.miss_count]
    bank.miss_count += 1
    cache.waiting_misses += 1
    cache.read_misses += not is_write
    miss.line = line
    miss.access = access
    miss.lanes = lanes
    miss.is_write = is_write
    return True


@inlined
def accept(
    machine: Machine,
    cache: Cache,
    line: int,
    access: int,
    lanes: int,
    is_write: bool,
    is_partial: bool,
    now: int,
) -> bool:
    """Give a request to a bank that can accept it. True if it must wait for a fill."""
    bank = cache.banks[line & cache.bank_mask]
    cache.writes += is_write
    cache.reads += not is_write
    if is_write:
        bank.written_at = now
        bank.written_line = line
    if not is_write and holds(cache, line):
        _respond(cache, line, access, lanes, now)
        if bank.written_at == now - 1 and bank.written_line == line:
            bank.hazard_at = now + BANK_CYCLES - 1
    elif _pass_on(machine, cache, line, access, lanes, is_write, is_partial):
        return True
    bank.accepted_before = bank.accepted_at
    bank.accepted_at = now
    return False


@inlined
def acknowledge(cache: Cache, line: int, access: int, lanes: int, now: int) -> None:
    """Behind a coalescer, a bank answers a store itself, long before the L2 has it."""
    bank = cache.banks[line & cache.bank_mask]
    ack = bank.acks[bank.acks_in & (ACK_QUEUE - 1)]
    bank.acks_in += 1
    ack.cycle = now + 1
    ack.access = access
    ack.lanes = lanes
    cache.acknowledging |= 1 << (line & cache.bank_mask)


@inlined
def oldest_ack(bank: Bank) -> LineRequest:
    return bank.acks[bank.acks_out & (ACK_QUEUE - 1)]


@inlined
def pop_ack(cache: Cache, index: int) -> None:
    bank = cache.banks[index]
    bank.acks_out += 1
    if bank.acks_out == bank.acks_in:
        bank.acks_out = bank.acks_in = 0
        cache.acknowledging &= ~(1 << index)


@inlined
def oldest_transfer(bank: Bank) -> Transfer:
    return bank.transfers[bank.transfers_out & _RING]


@inlined
def pop_transfer(cache: Cache, index: int) -> None:
    bank = cache.banks[index]
    bank.transfers_out += 1
    if bank.transfers_out == bank.transfers_in:
        bank.transfers_out = bank.transfers_in = 0
        cache.requesting &= ~(1 << index)


@inlined
def pop_response(cache: Cache, index: int) -> None:
    bank = cache.banks[index]
    bank.responses_out += 1
    if bank.responses_out == bank.responses_in:
        bank.responses_out = bank.responses_in = 0
        cache.responding &= ~(1 << index)


@outlined
def _replay(cache: Cache, index: int, now: int) -> None:
    bank = cache.banks[index]
    place = find_miss(bank, bank.replay_line)
    miss = bank.misses[place]
    if not miss.is_write:
        _respond(cache, miss.line, miss.access, miss.lanes, now)
    bank.miss_count -= 1
    cache.waiting_misses -= 1
    for later in range(place, bank.miss_count):
        bank.misses[later] = bank.misses[later + 1]
    if find_miss(bank, bank.replay_line) < 0:
        cache.replaying &= ~(1 << index)


@inlined
def fill_and_replay(cache: Cache, stalled: int, now: int) -> int:
    """Returns the banks that this leaves no room for a new request."""
    cache.deaf = taken = cache.replaying | stalled
    cache.deaf_at = now
    for index in set_bits(cache.replaying & ~stalled):
        if now >= cache.banks[index].replay_at:
            _replay(cache, index, now)
    if next_response_at(cache.port) <= now:
        line = next_response(cache.port).address >> cache.line_shift
        index = line & cache.bank_mask
        bank = cache.banks[index]
        if taken >> index & 1 == 0:
            cache.port.delivered += 1
            way = (now - bank.stalls) % cache.ways  # the victim moves on in every cycle but a stall
            cache.tags[_set_tags(cache, line) + way] = line + 1
            bank.replay_line = line
            bank.replay_at = now + 2  # the data is written first
            cache.replaying |= 1 << index
            taken |= 1 << index
    return taken


@outlined
def request_memory(machine: Machine, cache: Cache, now: int) -> None:
    """Move one bank's request to the cache's port on Vortex's way to memory."""
    port = cache.port
    is_idle = (port.sent_at < now - 1) & (port.granted_at < now - 1)  # then the arbiter forgets its turn
    banks = choose(has_room(port), cache.requesting, 0)
    while banks != 0:
        index = next_in_turn(banks, choose(is_idle, 0, cache.request_pointer))
        transfer = oldest_transfer(cache.banks[index])
        if transfer.cycle <= now:
            port.sent_at = now
            cache.request_pointer = index + 1
            request = send(machine, port)
            request.address = transfer.address
            request.size = transfer.size
            request.is_write = transfer.is_write
            pop_transfer(cache, index)
            return
        banks ^= 1 << index


@inlined
def must_request(machine: Machine, cache: Cache) -> bool:
    """Whether it has a use for `request_memory`. The system bus comes for requests itself."""
    return cache.requesting != 0 and not machine.has_l2


@inlined
def next_cache_event(machine: Machine, cache: Cache, now: int) -> int:
    """When the cache next has work of its own. The bus wakes it when it makes room."""
    if cache.responding | cache.acknowledging | cache.replaying != 0:
        return now + 1
    if must_request(machine, cache) and has_room(cache.port):
        return now + 1
    return max(now + 1, next_response_at(cache.port))
