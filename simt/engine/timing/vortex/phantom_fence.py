"""Fences that no program asked for.

The RTL's LSU tests its execute stage for a fence without testing that the stage is valid. While it is empty,
the stage shows whatever is at the output of warp 0's operand queue, for any unit; and while that queue is
empty, its output is the entry of four micro-ops ago. If that operation's code looks like a fence's (and, or,
xor, sll and the fused multiply-adds do), the next access of any warp waits until all loads have returned.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose
from simt.engine.state.codes import NEVER
from simt.engine.state.vortex import HISTORY_RING, Lsu
from simt.target.isa.ops import Op

_QUEUE_ENTRIES = 4
_STAGE_DISTANCE = 2  # cycles from the queue's output to the execute stage
_RING = HISTORY_RING - 1
_LOOK_ALIKES = frozenset({Op.AND, Op.OR, Op.XOR, Op.SLL, Op.FENCE, Op.FMADD, Op.FMSUB, Op.FNMSUB, Op.FNMADD})


@inlined
def note_queued(lsu: Lsu, position: int, op: int, cycle: int) -> None:
    """Warp 0's micro-op number `position` can be at the queue's output from `cycle` on."""
    entry = lsu.history[position & _RING]
    entry.looks_like_fence = op in _LOOK_ALIKES
    lsu.last_look_alike = choose(op in _LOOK_ALIKES, position + _QUEUE_ENTRIES, lsu.last_look_alike)
    entry.arrives_at = cycle
    entry.leaves_at = NEVER


@inlined
def note_dispatched(lsu: Lsu, position: int, cycle: int) -> None:
    lsu.history[position & _RING].leaves_at = cycle


@inlined
def saw_fence(lsu: Lsu, queued: int, now: int) -> bool:
    """Whether the execute stage has shown a look-alike since it was last valid."""
    if 0 < lsu.echo_at <= now:
        return True
    first = lsu.idle_since - _STAGE_DISTANCE
    last = now - _STAGE_DISTANCE
    if lsu.last_look_alike < queued and lsu.history[lsu.last_look_alike & _RING].leaves_at < first:
        return False
    for position in range(queued, max(0, queued - HISTORY_RING + _QUEUE_ENTRIES), -1):
        # The queue's output is this micro-op's place from `start` on: first stale, then the micro-op itself.
        start = max(first, lsu.history[(position - 1) & _RING].leaves_at + 1)
        entry = lsu.history[position & _RING]
        arrives_at = entry.arrives_at if position < queued else NEVER
        if start <= last:
            if start < arrives_at and lsu.history[(position - _QUEUE_ENTRIES) & _RING].looks_like_fence:
                return True
            if arrives_at <= last and entry.looks_like_fence:
                return True
        if start == first:
            break
    return False
