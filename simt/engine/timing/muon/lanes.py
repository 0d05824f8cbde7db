"""Each lane has buffers of its own on the way to memory and back, so the lanes of an access drift apart."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import Bytes
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import byte_at, bytes_equal, select_bytes, splat_byte
from simt.engine.state.codes import NEVER
from simt.engine.state.memory import MAX_LANES
from simt.engine.state.muon.lsu import REPLY_RING, CoreLanes, LaneBuffers, LaneReplies, LaneReply


@inlined
def push_lanes(buffers: LaneBuffers, lanes: int, values: Bytes) -> None:
    buffers.first = select_bytes(lanes & ~buffers.one, values, buffers.first)
    buffers.second = select_bytes(lanes & buffers.one, values, buffers.second)
    buffers.two |= lanes & buffers.one
    buffers.one |= lanes


@inlined
def pop_lanes(buffers: LaneBuffers, lanes: int) -> None:
    buffers.first = select_bytes(lanes, buffers.second, buffers.first)
    buffers.one &= ~lanes | buffers.two
    buffers.two &= ~lanes


@inlined
def like_lowest(buffers: LaneBuffers, lanes: int) -> int:
    """Those of the lanes whose head is the same as the lowest one's."""
    return lanes & bytes_equal(buffers.first, lowest_head(buffers, lanes))


@inlined
def lowest_head(buffers: LaneBuffers, lanes: int) -> int:
    return byte_at(buffers.first, lowest_bit(lanes))


@inlined
def push_for_core(buffers: CoreLanes, lanes: int, accesses: Bytes, core: int) -> None:
    push_lanes(buffers.accesses, lanes, accesses)
    push_lanes(buffers.cores, lanes, splat_byte(core))


@inlined
def pop_for_cores(buffers: CoreLanes, lanes: int) -> None:
    pop_lanes(buffers.accesses, lanes)
    pop_lanes(buffers.cores, lanes)


@inlined
def _reply(replies: LaneReplies, count: int) -> LaneReply:
    return replies.ring[count & (REPLY_RING - 1)]


@inlined
def has_room(replies: LaneReplies) -> bool:
    """For a reply to every lane."""
    return replies.pushed - replies.popped <= REPLY_RING - MAX_LANES


@inlined
def send_reply(replies: LaneReplies, access: int, lanes: int, due: int) -> None:
    """It goes before any that was sent earlier for the same cycle."""
    count = replies.pushed
    while count > replies.popped and _reply(replies, count - 1).due >= due:
        replies.ring[count & (REPLY_RING - 1)] = _reply(replies, count - 1)
        count -= 1
    replies.pushed += 1
    reply = _reply(replies, count)
    reply.due = due
    reply.access = access
    reply.lanes = lanes


@inlined
def next_reply_at(replies: LaneReplies) -> int:
    return NEVER if replies.pushed == replies.popped else _reply(replies, replies.popped).due


@inlined
def leading_access(replies: LaneReplies, now: int) -> int:
    """That of the reply which waits at the lowest lane."""
    first = _reply(replies, replies.popped)
    access, lowest = first.access, lowest_bit(first.lanes)
    for count in range(replies.popped + 1, replies.pushed):
        reply = _reply(replies, count)
        if reply.due > now:
            break
        if reply.lanes != 0 and lowest_bit(reply.lanes) < lowest:
            access, lowest = reply.access, lowest_bit(reply.lanes)
    return access


@inlined
def take_replies(replies: LaneReplies, access: int, now: int) -> int:
    """Returns the lanes whose oldest reply is for this access."""
    taken = seen = 0
    for count in range(replies.popped, replies.pushed):
        reply = _reply(replies, count)
        if reply.due > now:
            break
        lanes = reply.lanes
        if reply.access == access:
            taken |= lanes & ~seen
            reply.lanes &= seen
        seen |= lanes
    while replies.popped != replies.pushed and _reply(replies, replies.popped).lanes == 0:
        replies.popped += 1
    return taken
