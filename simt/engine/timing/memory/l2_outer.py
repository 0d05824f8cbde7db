"""The L2's side towards memory: fetches, evictions, and the replies to both.

The bridge to memory (the cache cork) answers by itself where no data need move.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.codes import NEVER
from simt.engine.state.l2 import L2, NONE, L2Wait, Replies, Reply
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.dram import access_dram, channel_of
from simt.engine.timing.memory.l2_data import array_of, uses_line
from simt.engine.timing.memory.l2_entries import review
from simt.engine.timing.memory.links import next_downwards

_FETCH_CYCLES = 1  # from an entry's step to the bridge
_EVICT_CYCLES = 3
_SINK_DEPTH = 2
_GRANT_IDS = 8
_EVICTION_QUEUES = 4  # places


@inlined
def _first(replies: Replies) -> Reply:
    return replies.ring[replies.popped & replies.mask]


@inlined
def _first_at(replies: Replies) -> int:
    return NEVER if replies.popped == replies.pushed else _first(replies).cycle


@inlined
def _expect(replies: Replies, entry: int, brings: int, beats: int, cycle: int) -> None:
    """File a reply by its cycle. One that has begun to arrive is older than any new one."""
    place = replies.pushed
    while place > replies.popped and replies.ring[(place - 1) & replies.mask].cycle > cycle:
        replies.ring[place & replies.mask] = replies.ring[(place - 1) & replies.mask]
        place -= 1
    replies.pushed += 1
    reply = replies.ring[place & replies.mask]
    reply.cycle = cycle
    reply.entry = entry
    reply.brings = brings
    reply.beat = 0
    reply.beats = beats


@inlined
def _ask_memory(machine: Machine, number: int, address: int, is_write: bool, cycle: int) -> None:
    l2, channel = machine.l2, channel_of(machine.dram, address)
    cycle = access_dram(machine.dram, address, is_write, cycle)
    if is_write:
        _expect(l2.channels[channel], number, L2Wait.EVICTED, 1, cycle)
    else:
        _expect(l2.channels[channel], number, L2Wait.FIRST_BEAT, l2.outer_beats, cycle)
    l2.replying |= 1 << channel


@inlined
def fetch_line(machine: Machine, number: int, now: int) -> None:
    """A write of a whole line needs nothing of memory."""
    l2 = machine.l2
    request = l2.entries[number].request
    if request.is_write and not request.is_partial and request.size == 1 << l2.line_shift:
        _expect(l2.from_cork, number, L2Wait.FIRST_BEAT, 1, now + _FETCH_CYCLES + 1)
    else:
        cycle = max(now, l2.entries[number].recalled_at) + _FETCH_CYCLES
        _ask_memory(machine, number, request.address, False, cycle)


@inlined
def can_evict(l2: L2, now: int) -> bool:
    """Not while a line is being read out, nor once clean ones have backed up from the bridge."""
    cork = l2.from_cork
    unseen = (l2.cork_replied_at >= now - 1) + (l2.cork_replied_before >= now - 1)  # room takes time to show
    backlog = cork.popped - unseen + _EVICTION_QUEUES - 1
    return l2.evicted_beats == 0 and (
        backlog >= cork.pushed or cork.ring[backlog & cork.mask].cycle > now + 1
    )


@inlined
def evict_line(machine: Machine, number: int, now: int) -> None:
    l2 = machine.l2
    victim = l2.entries[number].victim
    if victim == NONE:
        _expect(l2.from_cork, number, L2Wait.EVICTED, 1, now + _EVICT_CYCLES + 1)
    else:
        l2.evicted_address = victim << l2.line_shift
        l2.evicted_beats = l2.outer_beats
        l2.evicting = number


@inlined
def _pass_beat(l2: L2, replies: Replies, now: int) -> bool:
    """Into the L2's queue. False if that is full, or if a fill finds none of the bridge's ids free."""
    reply = _first(replies)
    is_fill = reply.brings == L2Wait.FIRST_BEAT and reply.beat == 0
    has_id = l2.open_grants + (l2.acknowledged_at == now - 1) < _GRANT_IDS
    if l2.sink.pushed - l2.sink.popped == _SINK_DEPTH or (is_fill and not has_id):
        return False
    l2.open_grants += is_fill
    l2.sink.ring[l2.sink.pushed & l2.sink.mask] = reply
    l2.sink.ring[l2.sink.pushed & l2.sink.mask].cycle = now + 1
    l2.sink.pushed += 1
    reply.beat += 1
    replies.popped += reply.beat == reply.beats
    return True


@inlined
def _channel_ready_at(replies: Replies) -> int:
    reply = _first(replies)
    return (
        max(reply.cycle, replies.free_at)
        if reply.brings == L2Wait.FIRST_BEAT and reply.beat == 0
        else reply.cycle
    )


@inlined
def pass_reply(machine: Machine, now: int) -> None:
    """The channels take turns, a whole line at a time, and go before the bridge's own replies."""
    l2 = machine.l2
    ready = 0
    for channel in set_bits(l2.replying):
        ready |= (_channel_ready_at(l2.channels[channel]) <= now) << channel
    if ready == 0:
        if _first_at(l2.from_cork) <= now and _pass_beat(l2, l2.from_cork, now):
            l2.cork_replied_before = l2.cork_replied_at
            l2.cork_replied_at = now
        return
    channel = l2.last_channel if l2.is_in_line else next_downwards(ready, l2.last_channel)
    replies = l2.channels[channel]
    reply = _first(replies)
    if _pass_beat(l2, replies, now):
        if reply.brings == L2Wait.FIRST_BEAT and not l2.is_in_line:
            replies.free_at = max(reply.cycle, replies.free_at) + machine.dram.line_cycles
        replies.free_at = max(replies.free_at, now + 1)
        l2.last_channel = channel
        l2.is_in_line = reply.beat != reply.beats
        l2.replying ^= (replies.popped == replies.pushed) << channel


@inlined
def _take_reply(l2: L2, reply: Reply) -> None:
    """Only a request for the start of the line can be answered before all of it is there."""
    entry = l2.entries[reply.entry]
    brings = reply.brings
    if brings == L2Wait.FIRST_BEAT:
        is_last = reply.beat == reply.beats - 1
        is_own = is_last or entry.request.address & ((1 << l2.line_shift) - 1) == 0
        brings |= L2Wait.LAST_BEAT * is_last | L2Wait.OWN_BEAT * is_own
    entry.awaited &= ~brings
    review(l2, reply.entry)
    l2.sink.popped += 1


@inlined
def _read_evicted(machine: Machine, now: int) -> int:
    """It waits for the answers that still use the line."""
    l2, address = machine.l2, machine.l2.evicted_address
    if l2.evicted_beats == l2.outer_beats and uses_line(l2, address):
        return 0
    l2.evicted_address += 1 << l2.outer_shift
    l2.evicted_beats -= 1
    if l2.evicted_beats == 0:
        _ask_memory(machine, l2.evicting, address, True, now + _EVICT_CYCLES)
    return array_of(l2, address)


@inlined
def move_lines(machine: Machine, now: int) -> int:
    """Read a beat of an evicted line, and write one of a fill. Returns the arrays that this takes."""
    l2 = machine.l2
    taken = _read_evicted(machine, now) if l2.evicted_beats != 0 else 0
    reply = _first(l2.sink)
    if _first_at(l2.sink) <= now:
        line = l2.entries[reply.entry].request.address >> l2.line_shift
        if reply.beat == 0 and uses_line(
            l2, line << l2.line_shift
        ):  # even an eviction's reply waits for that
            return taken
        array = array_of(l2, (line << l2.line_shift) + (reply.beat << l2.outer_shift))
        if taken & array == 0:
            _take_reply(l2, reply)
        taken |= array
    return taken


@inlined
def next_reply_at(l2: L2) -> int:
    cycle = min(_first_at(l2.sink), _first_at(l2.from_cork))
    for channel in set_bits(l2.replying):
        cycle = min(cycle, _channel_ready_at(l2.channels[channel]))
    return cycle
