"""The queues of the TileLink buses, and their arbiters' rule.

In each cycle a link is filled before it is emptied, so that its room is that of the cycle's start.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, highest_bit
from simt.engine.state.buses import Link
from simt.engine.state.caches import Transfer


@inlined
def next_downwards(wanting: int, last: int) -> int:
    """TileLink's round robin: the highest below the last winner, or else the highest of all."""
    below = wanting & ((1 << last) - 1)
    return highest_bit(choose(below != 0, below, wanting))


@inlined
def can_push(link: Link, now: int) -> bool:
    return (link.beats < link.depth) & (link.free_at <= now)


@inlined
def push(link: Link, transfer: Transfer, beats: int, cycles: int, now: int) -> Transfer:
    """Returns the link's copy, which can leave after `cycles`."""
    link.ring[link.pushed & link.mask] = transfer
    copy = link.ring[link.pushed & link.mask]
    copy.cycle = now + cycles
    link.pushed += 1
    link.beats += beats
    link.free_at = now + beats
    return copy


@inlined
def head(link: Link) -> Transfer:
    return link.ring[link.popped & link.mask]


@inlined
def is_due(link: Link, now: int) -> bool:
    return (link.beats != 0) & (head(link).cycle <= now)


@inlined
def pop(link: Link, beats: int) -> None:
    link.popped += 1
    link.beats -= beats


@inlined
def request_beats(request: Transfer, beat_shift: int) -> int:
    """Only a write carries data."""
    return 1 + choose(request.is_write, (request.size - 1) >> beat_shift, 0)
