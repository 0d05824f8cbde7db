"""A write-back cache's miss entries, each of which serves one set, and the unit that writes lines back."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.state.muon.caches import NONE, WALK, Lookup, MissEntries, MissEntry, WriteBackCache

_READ_CYCLES = 2  # from reading a line to offering it


@inlined
def owner_of_set(cache: WriteBackCache, line: int) -> int:
    for number in set_bits(cache.entries.busy):
        if (cache.entries.table[number].line ^ line) & cache.set_mask == 0:
            return number
    return NONE


@inlined
def can_take(entries: MissEntries, owner: int, miss: Lookup) -> bool:
    """A request can join its line's entry until the fill comes; a write, only if the entry asks for one."""
    if owner == NONE:
        return entries.busy != entries.all
    entry = entries.table[owner]
    joinable = entries.evicting | entries.evicted | entries.clearing
    if entry.is_write or not miss.is_write:
        joinable |= entries.asking | entries.waiting & ~entries.filled
    return entry.line == miss.line and joinable >> owner & 1 != 0


@inlined
def _start(cache: WriteBackCache, miss: Lookup) -> MissEntry:
    entries = cache.entries
    number = lowest_bit(~entries.busy)
    entry = entries.table[number]
    entries.busy |= 1 << number
    entry.line = miss.line
    entry.is_write = miss.is_write
    entry.place = miss.place
    if miss.place != NONE:  # the first write to a clean line
        entries.tagging |= 1 << number
        return entry
    entry.place = (miss.line & cache.set_mask) * cache.ways + miss.victim_way
    if cache.dirty[entry.place]:
        entry.victim = cache.tags[entry.place] - 1
        entries.evicting |= 1 << number
    else:
        entries.clearing |= 1 << number
    return entry


@inlined
def take_miss(cache: WriteBackCache, owner: int, miss: Lookup) -> None:
    cache.requests[miss.request].next = NONE
    cache.requests[miss.request].has_missed = miss.place == NONE
    if owner == NONE:
        entry = _start(cache, miss)
        entry.first = miss.request
    else:
        entry = cache.entries.table[owner]
        entry.is_write |= miss.is_write
        cache.requests[entry.last].next = miss.request
    entry.last = miss.request
    bits = cache.victims
    cache.victims = (bits << 1 | (bits >> 15 ^ bits >> 13 ^ bits >> 12 ^ bits >> 10) & 1) & 0xFFFF


@inlined
def start_write_back(cache: WriteBackCache, entry: int, line: int) -> None:
    cache.write_back.entry = entry
    cache.write_back.line = line
    cache.write_back.offer_at = NONE


@inlined
def read_for_write_back(cache: WriteBackCache, now: int) -> None:
    """If its offer is not taken, it reads the line again."""
    cache.write_back.offer_at = now + _READ_CYCLES


@inlined
def _write_tag(cache: WriteBackCache, number: int) -> None:
    entries = cache.entries
    entry, bit = entries.table[number], 1 << number
    if entries.clearing & bit != 0:
        cache.tags[entry.place] = 0
        cache.dirty[entry.place] = False
        entries.clearing ^= bit
        entries.asking |= bit
    else:
        cache.tags[entry.place] = entry.line + 1
        cache.dirty[entry.place] = entry.is_write
        entries.tagging ^= bit
        entries.settling = bit


@inlined
def step_entries(cache: WriteBackCache, older: int) -> bool:
    """Move on the `older` entries, those that the cycle found busy. True if one of them writes a tag."""
    entries = cache.entries
    if entries.asking != 0:
        cache.offer = lowest_bit(entries.asking)
    for number in set_bits(entries.draining):
        if entries.table[number].first == NONE:
            entries.draining ^= 1 << number
            entries.busy ^= 1 << number
    entries.draining |= entries.settling
    entries.settling = 0
    writers = (entries.clearing | entries.tagging) & older
    if writers != 0:
        _write_tag(cache, lowest_bit(writers))
    evicting = entries.evicting & older
    if cache.write_back.entry == NONE and evicting | entries.acknowledged != 0:
        entries.clearing |= entries.acknowledged
        entries.evicted ^= entries.acknowledged
        entries.acknowledged = 0
        if evicting != 0:
            number = lowest_bit(evicting)
            start_write_back(cache, number, entries.table[number].victim)
            entries.evicting ^= 1 << number
            entries.evicted |= 1 << number
    entries.tagging |= entries.filled & entries.waiting
    entries.acknowledged |= entries.filled & entries.evicted
    entries.waiting &= ~entries.filled
    entries.filled = 0
    return writers != 0


@inlined
def are_moving(entries: MissEntries) -> bool:
    """The others wait for the level below, which wakes the cache."""
    return entries.busy & ~(entries.asking | entries.waiting | entries.evicted & ~entries.acknowledged) != 0


@inlined
def offered_line(cache: WriteBackCache) -> int:
    return cache.write_back.line if cache.offers_write else cache.entries.table[cache.offer].line


@inlined
def offer_taken(cache: WriteBackCache) -> None:
    if cache.offers_write:
        cache.write_back.entry = NONE
    else:
        cache.entries.asking ^= 1 << cache.offer
        cache.entries.waiting |= 1 << cache.offer
    cache.offer = NONE
    cache.is_awake = True


@inlined
def take_answer(cache: WriteBackCache, entry: int, is_fill: bool, now: int) -> bool:
    """Before the cache's own turn in this cycle. A fill yields to a store, and then keeps readers out."""
    cache.is_awake = True
    if is_fill and cache.stored_at == now - 1:
        cache.fill_blocked_at = now
        return False
    if entry == WALK:
        cache.flush.write_backs -= 1
        cache.flush.done_at = now + 1
    else:
        cache.entries.filled |= 1 << entry
    return True
