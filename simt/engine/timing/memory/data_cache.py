"""Global accesses from the lane ports, through the coalescer if there is one, to the L1 and back."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.native.vectors import (
    add_to_bytes,
    byte_at,
    bytes_below,
    bytes_equal,
    equal,
    load,
    select,
    splat,
    store_low_bytes,
)
from simt.engine.observers.profile import note_cache_read
from simt.engine.state.caches import Cache
from simt.engine.state.lanes import LaneAccess, LanePorts
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.timing.memory.cache import (
    accept,
    can_accept,
    fill_and_replay,
    oldest_response,
    pop_response,
    request_memory,
    stall_banks,
)
from simt.engine.timing.memory.lanes import lanes_of, pop_requests, retire_lanes, send_back


@inlined
def find_banks(machine: Machine, cache: Cache, access: LaneAccess) -> None:
    footprint = access.footprint
    for first in range(0, machine.lanes, VECTOR_LANES):
        banks = load(footprint.addresses + first) >> cache.line_shift & cache.bank_mask
        store_low_bytes(access.banks + first, select(footprint.shared_lanes >> first, splat(-1), banks))


@inlined
def _lanes_on_line(machine: Machine, access: LaneAccess, line: int, line_shift: int) -> int:
    lanes = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        lanes |= equal(load(access.footprint.addresses + first) >> line_shift, splat(line)) << first
    return lanes


@inlined
def _oldest_lanes(ports: LanePorts, offered: int) -> int:
    """The lanes of the oldest access on offer: the coalescer takes one instruction at a time."""
    oldest = byte_at(ports.requests.accesses[0], lowest_bit(offered))
    for lane in set_bits(offered & ~lanes_of(ports.requests, oldest, offered)):
        other = byte_at(ports.requests.accesses[0], lane)
        if ports.accesses[other].order < ports.accesses[oldest].order:
            oldest = other
    return lanes_of(ports.requests, oldest, offered)


@inlined
def _request(machine: Machine, ports: LanePorts, offered: int, taken: int, now: int) -> None:
    """Each bank that is not `taken` serves the lowest lane that wants it."""
    cache = ports.cache
    can_merge = ports.merged_loads < machine.gmem.merged_limit
    if machine.has_coalescer:
        offered = _oldest_lanes(ports, offered)
    served = 0
    while offered != 0:
        lane = lowest_bit(offered)
        bank = byte_at(ports.head_banks, lane)
        wanting = offered & bytes_equal(ports.head_banks, bank)
        offered ^= wanting
        if taken >> bank & 1 != 0 or not can_accept(cache, cache.banks[bank], now):
            continue
        number = byte_at(ports.requests.accesses[0], lane)
        access = ports.accesses[number]
        line = access.footprint.addresses[lane] >> cache.line_shift
        lanes = 1 << lane
        if machine.has_coalescer:
            lanes = wanting & _lanes_on_line(machine, access, line, cache.line_shift)
        is_merged = lanes != 1 << lane
        if is_merged and not can_merge:
            continue
        can_merge &= not is_merged
        served |= lanes
        has_missed = accept(cache, line, number, lanes, access.is_write, now)
        if access.is_write:
            retire_lanes(ports, number, lanes)
        else:
            ports.merged_loads += is_merged
            if machine.is_profiled:
                note_cache_read(access, has_missed)
    if served != 0:
        pop_requests(ports, served)
        ports.has_moved = True


@inlined
def _respond(machine: Machine, ports: LanePorts, room: int, now: int) -> None:
    """Each lane with room takes the response of the lowest bank that has one for it."""
    cache = ports.cache
    for bank in set_bits(cache.responding):
        response = oldest_response(cache.banks[bank])
        lanes = response.lanes
        if response.cycle <= now and lanes & ~room == 0:
            room &= ~lanes
            is_merged = count_bits(lanes) > 1
            ports.merged_loads -= is_merged
            ports.global_owed = add_to_bytes(ports.global_owed, lanes, 1)
            send_back(
                ports,
                response.access,
                lanes,
                now + (machine.gmem.merged_cycles if is_merged else machine.gmem.cycles),
            )
            pop_response(cache, bank)


@inlined
def tick_data_cache(machine: Machine, ports: LanePorts, offered: int, now: int) -> None:
    cache = ports.cache
    taken = stall_banks(cache, now)
    if cache.waiting_misses != 0:
        taken = fill_and_replay(cache, taken, now)
    if offered != 0:
        _request(machine, ports, offered, taken, now)
    if cache.responding != 0:
        _respond(machine, ports, bytes_below(ports.global_owed, machine.gmem.responses), now)
    if cache.requesting != 0:
        sent = cache.port.sent
        request_memory(machine.bus, cache, now)
        ports.has_moved |= cache.port.sent != sent
    ports.has_moved |= taken != 0
