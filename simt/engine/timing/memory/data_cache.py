"""Global accesses from the lane ports, through the coalescer if there is one, to the L1 and back."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.native.vectors import (
    add_to_bytes,
    bytes_below,
    bytes_equal,
    load,
    select,
    splat,
    store_low_bytes,
    stored_byte,
)
from simt.engine.observers.defects.queued import corrupt_store
from simt.engine.observers.profile import note_cache_read
from simt.engine.state.caches import Cache
from simt.engine.state.lanes import LaneAccess, LanePorts
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.timing.memory.cache import (
    accept,
    can_accept,
    fill_and_replay,
    find_miss,
    must_request,
    oldest_response,
    pop_response,
    request_memory,
    stall_banks,
)
from simt.engine.timing.memory.coalescer import send_requests, take_lanes
from simt.engine.timing.memory.lanes import pop_requests, retire_lanes, send_back
from simt.engine.timing.memory.ports import next_response, next_response_at
from simt.engine.timing.memory.uncoalescer import return_answers


@inlined
def find_banks(machine: Machine, cache: Cache, access: LaneAccess) -> None:
    footprint = access.footprint
    for first in range(0, machine.lanes, VECTOR_LANES):
        banks = load(footprint.addresses + first) >> cache.line_shift & cache.bank_mask
        store_low_bytes(access.banks + first, select(footprint.shared_lanes >> first, splat(-1), banks))


@inlined
def _request(machine: Machine, ports: LanePorts, offered: int, taken: int, now: int) -> None:
    """With no coalescer, each bank that is not `taken` serves the lowest lane that wants it."""
    cache = ports.cache
    served = 0
    while offered != 0:
        lane = lowest_bit(offered)
        bank = stored_byte(ports.request_banks, lane)
        offered &= ~bytes_equal(ports.request_banks[0], bank)
        if taken >> bank & 1 != 0 or not can_accept(cache, cache.banks[bank], now):
            cache.awaits_bus = True
            continue
        number = stored_byte(ports.requests.accesses, lane)
        access = ports.accesses[number]
        line = access.footprint.addresses[lane] >> cache.line_shift
        served |= 1 << lane
        has_missed = accept(machine, cache, line, number, 1 << lane, access.is_write, True, now)
        if access.is_write:
            retire_lanes(ports, number, 1 << lane)
        elif machine.is_profiled:
            note_cache_read(access, has_missed)
    if served != 0:
        pop_requests(machine, ports, served)
        ports.has_moved = True


@inlined
def _respond(machine: Machine, ports: LanePorts, now: int) -> None:
    """With no coalescer, each lane with room takes the response of the lowest bank that has one for it."""
    cache = ports.cache
    room = bytes_below(ports.global_owed, machine.gmem.responses)
    for bank in set_bits(cache.responding):
        response = oldest_response(cache.banks[bank])
        if response.cycle <= now and response.lanes & room != 0:
            room ^= response.lanes
            ports.global_owed = add_to_bytes(ports.global_owed, response.lanes, 1)
            send_back(ports, response.access, response.lanes, now + machine.gmem.cycles)
            pop_response(cache, bank)


@outlined
def _tick_coalescer(machine: Machine, ports: LanePorts, offered: int, taken: int, now: int) -> None:
    coalescer = ports.coalescer
    if coalescer.arrived != coalescer.departed:
        send_requests(machine, ports, taken, now)
    if offered != 0:
        take_lanes(machine, ports, offered)
    if ports.cache.responding | ports.cache.acknowledging | coalescer.split_in - coalescer.split_out != 0:
        return_answers(machine, ports, now)
        ports.has_moved = True


@inlined
def has_global_work(machine: Machine, ports: LanePorts) -> bool:
    """Whether anything is between the lane ports and the bus, but for answers that wait at the ports."""
    cache, coalescer = ports.cache, ports.coalescer
    in_coalescer = coalescer.arrived - coalescer.departed | coalescer.split_in - coalescer.split_out
    in_cache = cache.responding | cache.acknowledging | cache.waiting_misses
    return in_coalescer * machine.has_coalescer | in_cache != 0 or must_request(machine, cache)


@inlined
def _replay_beside_fill(machine: Machine, ports: LanePorts, stalled: int, now: int) -> None:
    """Tell the watch for defects if the bank that the waiting fill is for is about to replay a store."""
    cache = ports.cache
    index = next_response(cache.port).address >> cache.line_shift & cache.bank_mask
    bank = cache.banks[index]
    if (cache.replaying & ~stalled) >> index & 1 != 0 and now >= bank.replay_at:
        miss = bank.misses[find_miss(bank, bank.replay_line)]
        if miss.is_write and machine.defects.follows_stores:
            corrupt_store(machine, machine.cores[ports.core], miss)


@inlined
def tick_data_cache(machine: Machine, ports: LanePorts, offered: int, now: int) -> None:
    cache = ports.cache
    cache.awaits_bus = False
    taken = stall_banks(cache, now)
    if cache.waiting_misses | taken != 0:
        if cache.replaying & ~taken != 0 and next_response_at(cache.port) <= now:
            _replay_beside_fill(machine, ports, taken, now)
        taken = fill_and_replay(cache, taken, now)
    if machine.has_coalescer:
        _tick_coalescer(machine, ports, offered, taken, now)
    else:
        if offered != 0:
            _request(machine, ports, offered, taken, now)
        if cache.responding != 0:
            _respond(machine, ports, now)
    if must_request(machine, cache):
        sent = cache.port.sent
        request_memory(machine, cache, now)
        ports.has_moved |= cache.port.sent != sent
    ports.has_moved |= taken != 0
