"""The L2's entries (MSHRs) and its directory: what a request needs done, and which of that is possible."""

from simt.engine.native.compiler import inlined
from simt.engine.state.l2 import L2, NONE, Entry, L2Wait, Step
from simt.engine.timing.memory.searching import find_word

_VICTIM_BITS = 10
_FILL = L2Wait.FIRST_BEAT | L2Wait.OWN_BEAT | L2Wait.LAST_BEAT
_ENDS_WAITING = L2Wait.EVICTED | L2Wait.LAST_BEAT | L2Wait.RECEIPT


@inlined
def set_of(l2: L2, address: int) -> int:
    return address >> l2.line_shift & l2.set_mask


@inlined
def takes_last_step(entry: Entry) -> bool:
    return entry.awaited & _ENDS_WAITING == 0


@inlined
def _possible_steps(entry: Entry) -> int:
    if entry.steps & Step.EVICT != 0:
        return Step.EVICT | Step.WRITE_DIRECTORY
    possible = Step.FETCH | Step.ANSWER * (entry.awaited & L2Wait.OWN_BEAT == 0)
    possible |= Step.ACKNOWLEDGE * (entry.awaited & L2Wait.FIRST_BEAT == 0)
    return entry.steps & (possible | Step.WRITE_DIRECTORY * takes_last_step(entry))


@inlined
def review(l2: L2, number: int) -> None:
    """From the next cycle on, the entry asks for its turn if it can do anything."""
    possible = _possible_steps(l2.entries[number])
    l2.ready_count += (l2.possible[number] == 0) & (possible != 0)
    l2.possible[number] = possible


@inlined
def _lends(l2: L2, entry: Entry) -> bool:
    return l2.includes_l1 and not entry.request.is_write and entry.request.bank == 0  # not to the DMA


@inlined
def take_receipt(l2: L2, address: int) -> None:
    number = l2.owners[set_of(l2, address)] - 1
    l2.entries[number].awaited ^= L2Wait.RECEIPT
    review(l2, number)


@inlined
def plan_hit(l2: L2, entry: Entry) -> None:
    """The first write to a clean line also writes the directory, as does lending a line to an L1."""
    is_first_write = entry.request.is_write and not l2.dirty[entry.slot]
    entry.awaited = L2Wait.RECEIPT * _lends(l2, entry)
    entry.steps = Step.ANSWER | Step.WRITE_DIRECTORY * (is_first_write or _lends(l2, entry))
    l2.dirty[entry.slot] |= is_first_write


@inlined
def _plan_miss(l2: L2, entry: Entry, line: int) -> None:
    """The victim is random, even if the set has an empty way."""
    way = (l2.victims & ((1 << _VICTIM_BITS) - 1)) * l2.ways >> _VICTIM_BITS
    entry.slot = slot = (line & l2.set_mask) * l2.ways + way
    evicts = l2.tags[slot] != 0
    entry.steps = Step.EVICT * evicts | Step.FETCH | Step.ANSWER | Step.ACKNOWLEDGE | Step.WRITE_DIRECTORY
    entry.awaited = L2Wait.EVICTED * evicts | _FILL | L2Wait.RECEIPT * _lends(l2, entry)
    entry.victim = l2.tags[slot] - 1 if l2.dirty[slot] else NONE
    l2.dropped = l2.tags[slot] - 1
    l2.tags[slot] = line + 1
    l2.dirty[slot] = entry.request.is_write
    l2.misses += 1


@inlined
def read_directory(l2: L2, entry: Entry) -> None:
    """The tags change at once, which no one can tell, as the entry has the set to itself."""
    bits = l2.victims
    l2.victims = (bits << 1 | (bits >> 15 ^ bits >> 13 ^ bits >> 12 ^ bits >> 10) & 1) & 0xFFFF
    line = entry.request.address >> l2.line_shift
    first = (line & l2.set_mask) * l2.ways
    way = find_word(l2.tags + first, l2.ways, line + 1)
    if way != l2.ways:
        entry.slot = first + way
        plan_hit(l2, entry)
        return
    is_write_back = l2.includes_l1 and entry.request.is_write and entry.request.bank == 0
    if is_write_back:  # a write-back that crossed its line's eviction joins that
        entry.slot, entry.awaited, entry.steps = first, 0, Step.ANSWER
    else:
        _plan_miss(l2, entry, line)
