"""The system bus and what lies behind it: the clusters' caches and L2, where there are any, and DRAM."""

from simt.engine.execution.jitter import response_delay
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.caches import L2, PORT_QUEUE, Bus, Dram, L2Line, Port, Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Machine


@inlined
def has_room(port: Port) -> bool:
    return port.sent - port.granted < port.depth


@inlined
def _join_turns(bus: Bus, port: Port) -> None:
    bus.turns[bus.joined & bus.turn_mask] = port
    bus.joined += 1


@inlined
def send(bus: Bus, port: Port) -> Transfer:
    """Queue a request at a port with room, for the caller to fill in. Writes may get no answer."""
    if not port.has_turn:
        port.has_turn = True
        _join_turns(bus, port)
    port.sent += 1
    return port.requests[(port.sent - 1) & (PORT_QUEUE - 1)]


@inlined
def next_response(port: Port) -> Transfer:
    return port.responses[port.delivered & port.response_mask]


@inlined
def next_response_at(port: Port) -> int:
    return NEVER if port.delivered == port.answered else next_response(port).cycle


@inlined
def _wake_owner(machine: Machine, port: Port, cycle: int) -> None:
    port.wake_at = min(port.wake_at, cycle)
    port.owner_wake_at[0] = min(port.owner_wake_at[0], cycle)
    machine.next_cycle = min(machine.next_cycle, cycle)


@inlined
def _answer(port: Port, request: Transfer, cycle: int) -> None:
    """File a response among those on their way: a hit in L2 overtakes earlier misses."""
    place = port.answered
    while place > port.delivered and port.responses[(place - 1) & port.response_mask].cycle > cycle:
        port.responses[place & port.response_mask] = port.responses[(place - 1) & port.response_mask]
        place -= 1
    port.responses[place & port.response_mask] = request
    port.responses[place & port.response_mask].cycle = cycle
    port.answered += 1


@inlined
def _use_channel(dram: Dram, line: int, cycle: int) -> int:
    """Move one line over its channel, no sooner than `cycle`. Returns when that starts."""
    channel = line % dram.channels
    start = max(cycle, dram.free_at[channel])
    dram.free_at[channel] = start + dram.line_cycles
    return start


@inlined
def _through_l2(bus: Bus, request: Transfer, now: int) -> int:
    """When L2, which writes back and allocates on any miss, has the request's line."""
    l2 = bus.l2
    line = request.address >> l2.line_shift
    ways = l2.lines + (line & l2.set_mask) * l2.ways
    looked_up_at = now + l2.hit_cycles
    l2.accesses += 1
    for way in range(l2.ways):
        if ways[way].tag == line + 1:
            ways[way].is_dirty |= request.is_write
            return max(looked_up_at, ways[way].filled_at)
    # The hardware picks its victim with a shift register; any fixed pseudo-random sequence does as well.
    l2.victim = (l2.victim * 1103515245 + 12345) & 0x7FFFFFFF
    victim = ways[(l2.victim >> 16) % l2.ways]
    if victim.is_dirty:
        bus.dram.writes += 1
        _use_channel(bus.dram, victim.tag - 1, looked_up_at)
    bus.dram.reads += 1
    victim.tag = line + 1
    victim.is_dirty = request.is_write
    victim.filled_at = _use_channel(bus.dram, line, looked_up_at) + bus.dram.latency
    l2.miss_done_at[l2.misses % l2.miss_entries] = victim.filled_at
    l2.misses += 1
    bus.free_at = max(bus.free_at, l2.miss_done_at[l2.misses % l2.miss_entries])
    return victim.filled_at


@inlined
def _through_memory(bus: Bus, request: Transfer, now: int) -> int:
    if bus.l2.ways != 0:
        return _through_l2(bus, request, now)
    bus.dram.writes += request.is_write
    bus.dram.reads += not request.is_write
    start = _use_channel(bus.dram, request.address >> bus.l2.line_shift, now)
    bus.free_at = max(bus.free_at, start)  # nothing queues in front of memory
    return start + bus.dram.latency


@inlined
def _find_line(cache: L2, line: int) -> L2Line:
    """The way that holds a line, or else the one that has been filled the longest."""
    ways = cache.lines + (line & cache.set_mask) * cache.ways
    oldest = 0
    for way in range(cache.ways):
        if ways[way].tag == line + 1:
            return ways[way]
        if ways[way].filled_at < ways[oldest].filled_at:
            oldest = way
    return ways[oldest]


@outlined
def _read_cluster_cache(bus: Bus, cache: L2, request: Transfer, now: int) -> int:
    """When the cache that a cluster's cores share has all of a request's lines. Writes pass it by."""
    address = request.address
    done_at = looked_up_at = now + cache.hit_cycles
    for line in range(address >> cache.line_shift, ((address + request.size - 1) >> cache.line_shift) + 1):
        way = _find_line(cache, line)
        cache.accesses += 1
        if way.tag != line + 1:
            cache.misses += 1
            request.address = line << cache.line_shift
            way.tag = line + 1
            way.filled_at = _through_memory(bus, request, looked_up_at)
        done_at = max(done_at, way.filled_at)
    request.address = address
    return done_at


@inlined
def _next_port(bus: Bus) -> Port:
    """The port that was served last stays at the head of the ring until now, then goes behind all others."""
    port = bus.turns[bus.served & bus.turn_mask]
    if bus.head_was_served:
        bus.served += 1
        port.has_turn = port.sent != port.granted
        if port.has_turn:
            _join_turns(bus, port)
    bus.head_was_served = bus.served != bus.joined
    return bus.turns[bus.served & bus.turn_mask] if bus.head_was_served else port


@outlined
def grant_bus(machine: Machine, now: int) -> None:
    """Serve one request of the port whose turn it is."""
    bus = machine.bus
    port = _next_port(bus)
    if port.sent == port.granted:
        return
    if not has_room(port):
        _wake_owner(machine, port, now + 1)
    request = port.requests[port.granted & (PORT_QUEUE - 1)]
    port.granted += 1
    port.granted_at = now
    more_beats = (request.size - 1) >> bus.beat_shift
    bus.free_at = now + 1 + more_beats
    if port.cluster_cache != 0 and not request.is_write:
        done_at = _read_cluster_cache(bus, bus.cluster_caches[port.cluster_cache - 1], request, now)
    else:
        done_at = _through_memory(bus, request, now)
    if machine.jitter.is_on:
        done_at += response_delay(machine)
    if port.answers_writes or not request.is_write:
        _answer(port, request, done_at + more_beats + port.extra_cycles)
        _wake_owner(machine, port, next_response_at(port) if next_response_at(port) > now else now + 1)
