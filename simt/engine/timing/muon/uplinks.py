"""From the L0 caches to their cluster's L1, which takes one piece of a line in a cycle, and back."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.muon.caches import NONE, LinePiece, Uplink
from simt.engine.timing.memory.links import next_downwards
from simt.engine.timing.muon.cache import accept, can_accept, has_reply, take_reply
from simt.engine.timing.muon.miss_entries import offer_taken, offered_line, take_answer

_LINK_BITS = 8  # of a request's tag; above them is its place in the link's ring, or its miss entry


@inlined
def _piece(link: Uplink, count: int) -> LinePiece:
    return link.ring[count & link.mask]


@inlined
def _split_offer(machine: Machine, cluster: Cluster, uplink: int, now: int) -> None:
    link, below = cluster.muon.uplinks[uplink], cluster.muon.cache
    cache = link.cache
    machine.wake_at[cluster.cores[uplink >> 1].index] = machine.next_cycle = now + 1
    first_line = offered_line(cache) << cache.line_shift >> below.line_shift
    for number in range(link.pieces):
        piece = _piece(link, link.pushed + number)
        piece.line = first_line + number
        piece.entry = cache.offer
        piece.is_write = cache.offers_write
        piece.is_last = number == link.pieces - 1
        piece.has_reply = False
    link.pushed += link.pieces
    if not cache.offers_write:
        cache.entries.table[cache.offer].pieces_left = link.pieces
    offer_taken(cache)


@inlined
def _wants_l1(machine: Machine, cluster: Cluster, number: int, now: int) -> bool:
    link = cluster.muon.uplinks[number]
    queued = link.pushed - link.sent
    if link.depth == 0:
        return queued != 0 or link.cache.offer != NONE
    if link.cache.offer != NONE and queued < link.depth:
        _split_offer(machine, cluster, number, now)
    return queued != 0


@inlined
def pass_requests(machine: Machine, cluster: Cluster, now: int) -> None:
    """After the caches' own turns in this cycle."""
    own, wanting = cluster.muon, 0
    for number in set_bits(own.asking):
        link = own.uplinks[number]
        wanting |= _wants_l1(machine, cluster, number, now) << number
        own.asking ^= (link.pushed == link.sent and link.cache.offer == NONE) << number
    if wanting != 0 and can_accept(own.cache, now):
        own.last_uplink = number = next_downwards(wanting, own.last_uplink)
        link = own.uplinks[number]
        if link.pushed == link.sent:
            _split_offer(machine, cluster, number, now)
        piece = _piece(link, link.sent)
        name = link.sent & link.mask if link.depth == 0 else piece.entry
        accept(own.cache, piece.line, piece.is_write, name << _LINK_BITS | number)
        link.sent += 1


@inlined
def pass_replies(machine: Machine, cluster: Cluster, now: int) -> None:
    """Before the caches' own turns in this cycle."""
    own = cluster.muon
    if has_reply(own.cache, now):
        tag = take_reply(own.cache, now).tag
        number, name = tag & ((1 << _LINK_BITS) - 1), tag >> _LINK_BITS
        link = own.uplinks[number]
        if link.depth == 0:
            link.ring[name].has_reply = True
            own.returning |= _piece(link, link.returned).has_reply << number
        else:
            entry = link.cache.entries.table[name]
            entry.pieces_left -= 1
            if entry.pieces_left == 0:
                take_answer(link.cache, name, True, now)
                machine.wake_at[cluster.cores[number >> 1].index] = now
    for number in set_bits(own.returning):
        link = own.uplinks[number]
        piece = _piece(link, link.returned)
        if piece.is_last:
            machine.wake_at[cluster.cores[number >> 1].index] = now
        if not piece.is_last or take_answer(link.cache, piece.entry, not piece.is_write, now):
            piece.has_reply = False
            link.returned += 1
            own.returning ^= (not _piece(link, link.returned).has_reply) << number
