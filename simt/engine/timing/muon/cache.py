"""The non-blocking write-back cache that is L0 and L1: its lookup, and the retrying of what it refuses.

A request is taken in one cycle and looked up two later. Tags have one port, which goes to a write, then to
a miss entry's replays, to a probe, to a write-back, and only then to a retry or a new request.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, lowest_bit
from simt.engine.state.muon.caches import (
    CACHE_RING,
    NONE,
    PROBE_CYCLES,
    CacheRequest,
    Passage,
    WriteBackCache,
)
from simt.engine.timing.muon.flush import step_flush
from simt.engine.timing.muon.miss_entries import (
    are_moving,
    can_take,
    owner_of_set,
    read_for_write_back,
    step_entries,
    take_miss,
)

HIT_CYCLES = 2


@inlined
def place_of(cache: WriteBackCache, line: int) -> int:
    first = (line & cache.set_mask) * cache.ways
    found = choose(cache.tags[first] == line + 1, first, NONE)
    for place in range(first + 1, first + cache.ways):
        found = choose(cache.tags[place] == line + 1, place, found)
    return found


@inlined
def _enter(cache: WriteBackCache, number: int, passage: int) -> None:
    stage, line, is_write = cache.first, cache.requests[number].line, cache.requests[number].is_write
    stage.passage = passage
    stage.request = number
    stage.line = line
    stage.is_write = is_write
    stage.place = place = place_of(cache, line)
    stage.is_hit = place != NONE and (not is_write or cache.dirty[place])
    cache.is_clocked = True


@inlined
def can_accept(cache: WriteBackCache, now: int) -> bool:
    return cache.is_open and cache.free != choose(cache.freed_at == now, cache.freed, 0)


@inlined
def accept(cache: WriteBackCache, line: int, is_write: bool, tag: int) -> int:
    """After the cache's own turn in this cycle. Returns the request's number."""
    number = lowest_bit(cache.free)
    cache.free ^= 1 << number
    request = cache.requests[number]
    request.line = line
    request.tag = tag
    request.is_write = is_write
    request.is_retry = request.has_missed = request.was_refused = False
    _enter(cache, number, Passage.REQUEST)
    cache.is_awake = True
    return number


@inlined
def take_short_hit(cache: WriteBackCache, line: int) -> bool:
    """A read that hits in an empty cache is sure of its time, and disturbs no later one: it skips the stages.

    Only for a cache whose replies are taken at once. False if the read must go through `accept`.
    """
    if (cache.free != cache.all) | cache.is_awake or place_of(cache, line) == NONE:
        return False
    cache.short_hits |= 1 << HIT_CYCLES
    return True


@inlined
def step_short_hits(cache: WriteBackCache) -> None:
    cache.reads += cache.short_hits & 1
    cache.short_hits >>= 1


@inlined
def has_reply(cache: WriteBackCache, now: int) -> bool:
    return cache.replied != cache.replies_taken and cache.requests[next_reply(cache)].due <= now


@inlined
def next_reply(cache: WriteBackCache) -> int:
    return cache.replies[cache.replies_taken & (CACHE_RING - 1)]


@inlined
def take_reply(cache: WriteBackCache, now: int) -> CacheRequest:
    number = next_reply(cache)
    cache.replies_taken += 1
    cache.free |= 1 << number
    cache.freed = 1 << number
    cache.freed_at = now
    request = cache.requests[number]
    cache.writes += request.is_write
    cache.reads += not request.is_write
    cache.read_misses += request.has_missed and not request.is_write
    return request


@inlined
def _reply(cache: WriteBackCache, now: int) -> None:
    number = cache.second.request
    request = cache.requests[number]
    request.due = now + cache.reply_cycles
    cache.replies[cache.replied & (CACHE_RING - 1)] = number
    cache.replied += 1
    if request.is_write:
        cache.stored_at = now


@inlined
def _refuse(cache: WriteBackCache) -> None:
    number = cache.second.request
    if cache.requests[number].is_retry:
        cache.is_retrying = False
    else:
        cache.retries[cache.refused & (CACHE_RING - 1)] = number
        cache.refused += 1
        cache.requests[number].was_refused = cache.requests[number].is_retry = True


@inlined
def _look_up(cache: WriteBackCache, now: int) -> bool:
    """The second stage. True if it refuses its request, as it does a hit in a set with a busy entry."""
    stage = cache.second
    passage = stage.passage
    if passage == Passage.IDLE and not cache.is_blocked:
        return False
    owner = NONE if passage == Passage.REPLAY else owner_of_set(cache, stage.line)
    cache.is_blocked = not (
        stage.is_hit or passage == Passage.REPLAY or can_take(cache.entries, owner, stage)
    )
    if passage == Passage.IDLE:
        return False
    if passage == Passage.BEHIND_REFUSAL or cache.is_blocked or (stage.is_hit and owner != NONE):
        _refuse(cache)
        return True
    if stage.is_hit or passage == Passage.REPLAY:
        _reply(cache, now)
        if cache.requests[stage.request].is_retry:
            cache.retried += 1
            cache.is_retrying = False
    else:
        take_miss(cache, owner, stage)
    return False


@inlined
def _pass_first_stage(cache: WriteBackCache, victims: int) -> None:
    if cache.is_clocked:
        cache.second = cache.first
        cache.second.victim_way = victims & (cache.ways - 1)
    else:
        cache.second.passage = Passage.IDLE
    cache.first.passage = Passage.IDLE
    cache.is_clocked = False


@inlined
def _replay(cache: WriteBackCache, number: int) -> None:
    entry = cache.entries.table[number]
    _enter(cache, entry.first, Passage.REPLAY)
    entry.first = cache.requests[entry.first].next


@inlined
def _show_retry(cache: WriteBackCache, number: int, has_port: bool) -> None:
    """A retry that cannot go still passes through the stages, with the tags that were last read."""
    was_hit = cache.first.is_hit and cache.first.line == cache.requests[number].line
    _enter(cache, number, Passage.IDLE)
    if not has_port:
        cache.first.is_hit = was_hit


@outlined
def _tick_busy_cache(cache: WriteBackCache, now: int) -> None:
    entries, write_back = cache.entries, cache.write_back
    older, draining, victims, was_blocked = entries.busy, entries.draining, cache.victims, cache.is_blocked
    has_retries = cache.refused != cache.retried
    wants_retry = has_retries and not cache.is_retrying
    retry = cache.retries[cache.retried & (CACHE_RING - 1)]
    inside = cache.first.passage | cache.second.passage | cache.short_hits
    is_writing_back = write_back.entry != NONE
    wants_line = is_writing_back and write_back.offer_at < now
    is_flushing = cache.flush.is_open
    is_refused = _look_up(cache, now)
    _pass_first_stage(cache, victims)
    if is_refused and cache.second.passage == Passage.REQUEST:
        cache.second.passage = Passage.BEHIND_REFUSAL
    cache.offer = NONE
    cache.offers_write = is_writing_back and write_back.offer_at == now
    is_tagging = step_entries(cache, older)
    if cache.offers_write:
        cache.offer = write_back.entry
    if cache.flush.is_active:
        is_quiet = older | inside == 0 and not has_retries
        can_read = not (is_tagging or wants_line) and draining == 0
        is_tagging |= step_flush(cache, is_quiet, not is_tagging, write_back.entry == NONE, can_read, now)
    can_read = not is_tagging and cache.fill_blocked_at != now and now >= cache.starts_at
    is_probed = cache.probes != 0 and cache.probe_at <= now
    is_free = can_read and draining == 0 and not (wants_line or is_probed)
    if can_read and draining & -draining & entries.draining != 0:
        _replay(cache, lowest_bit(draining))
    elif can_read and draining == 0 and is_probed:
        cache.probes -= 1
        cache.probe_at = now + PROBE_CYCLES
    elif can_read and draining == 0 and wants_line:
        read_for_write_back(cache, now)
        cache.first.is_hit = cache.is_clocked = True
    elif wants_retry and is_free and not (was_blocked or is_refused):
        _enter(cache, retry, Passage.REQUEST)
        cache.is_retrying = True
    elif wants_retry:
        _show_retry(cache, retry, not is_tagging)
    is_undisturbed = is_free and not (is_refused or is_flushing)
    cache.is_open = is_undisturbed and not (has_retries or was_blocked)
    is_stuck = was_blocked and cache.is_blocked and wants_retry and cache.second.request == retry
    is_waiting = (
        cache.is_open or (has_retries and cache.is_retrying) or (is_stuck and not cache.second.is_hit)
    )
    cache.is_awake = (
        not (is_undisturbed and is_waiting)
        or cache.first.passage | cache.second.passage != Passage.IDLE
        or are_moving(entries)
        or write_back.entry != NONE
        or cache.flush.is_active
        or cache.probes != 0
    )


@inlined
def tick_cache(cache: WriteBackCache, now: int) -> None:
    """Most cycles have nothing but hits."""
    stage = cache.second
    is_plain = cache.is_open & (cache.entries.busy | cache.probes == 0) & (not cache.flush.is_active)
    if not (is_plain & (cache.write_back.entry == NONE) & (stage.is_hit | (stage.passage == Passage.IDLE))):
        _tick_busy_cache(cache, now)
        return
    if stage.passage != Passage.IDLE:
        _reply(cache, now)
    _pass_first_stage(cache, cache.victims)
    cache.is_awake = stage.passage != Passage.IDLE
