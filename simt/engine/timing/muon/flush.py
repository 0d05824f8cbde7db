"""A write-back cache's flush unit, which walks its lines, drops each and writes back the dirty ones."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.muon.caches import NONE, WALK, WriteBackCache
from simt.engine.timing.muon.miss_entries import start_write_back

_MOST_WRITE_BACKS = 4


@inlined
def start_flush(cache: WriteBackCache) -> None:
    """After the cache's own turn in this cycle."""
    cache.flush.is_wanted = cache.flush.is_open = cache.flush.is_active = cache.is_awake = True


@inlined
def _drop_held(cache: WriteBackCache, can_write_tag: bool, can_write_back: bool) -> bool:
    """True if that takes the tags' port."""
    flush = cache.flush
    place = flush.held
    if cache.tags[place] == 0:
        flush.held = NONE
        return False
    is_dirty = cache.dirty[place]
    if not can_write_tag or (is_dirty and not (can_write_back and flush.write_backs < _MOST_WRITE_BACKS)):
        return False
    if is_dirty:
        start_write_back(cache, WALK, cache.tags[place] - 1)
        flush.write_backs += 1
    cache.tags[place] = 0
    cache.dirty[place] = False
    flush.held = NONE
    return True


@outlined
def step_flush(
    cache: WriteBackCache, is_quiet: bool, can_write_tag: bool, can_write_back: bool, can_read: bool, now: int
) -> bool:
    """True if it writes a tag. The walk reads a line ahead, which takes the place of one that must wait."""
    flush = cache.flush
    is_over = not (flush.is_wanted or flush.is_walking) and flush.write_backs == 0 and flush.done_at <= now
    if flush.is_open and is_over and (flush.skips_lines or flush.held & flush.read == NONE):
        flush.is_open = False
        flush.done_at = now
    writes_tag = flush.held != NONE and _drop_held(cache, can_write_tag, can_write_back)
    has_room = flush.held == NONE
    if flush.read != NONE and (has_room or flush.skips_lines):
        flush.skipped += not has_room and cache.dirty[flush.held]
        flush.held, flush.read = flush.read, NONE
    if flush.is_walking and has_room and can_read and not writes_tag:
        flush.read = flush.next
        flush.next += 1
        flush.is_walking = flush.next != (cache.set_mask + 1) * cache.ways
    elif flush.is_wanted and is_quiet and not flush.is_walking:
        flush.is_wanted = False
        flush.is_walking = True
        flush.next = 0
    flush.is_active = flush.is_open or flush.held & flush.read != NONE
    return writes_tag
