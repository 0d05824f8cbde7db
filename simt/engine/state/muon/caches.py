"""The non-blocking write-back cache that is L0 and L1, and the links between them. They hold no data."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Fixed, Part, Struct

NONE = -1
CACHE_RING = 64  # holds all of a cache's requests
PROBE_CYCLES = 6  # one at a time
WALK = 63  # in place of a miss entry: a write-back of the flush unit


class CacheRequest(Struct):
    line: int
    tag: int  # for whoever asked
    next: int  # in its miss entry's queue
    due: int  # when its reply can leave
    is_write: bool
    is_retry: bool
    has_missed: bool
    was_refused: bool


class Passage(IntEnum):
    """What a stage of the lookup holds."""

    IDLE = 0  # only an address, which still decides whether the cache stays blocked
    REQUEST = auto()
    REPLAY = auto()  # from a miss entry
    BEHIND_REFUSAL = auto()


class Lookup(Struct):
    line: U32
    place: int  # in `tags`, or `NONE`
    passage: U8
    request: U8
    victim_way: U8
    is_write: bool
    is_hit: bool  # which a write to a clean line is not


class MissEntry(Struct):
    line: int
    victim: int
    place: int
    first: int  # of its queue, or `NONE`
    last: int
    pieces_left: int
    is_write: bool


class MissEntries(Struct):
    """The entries in each state, as masks, in the order in which one goes through them."""

    busy: int
    evicting: int
    evicted: int
    acknowledged: int  # of those
    clearing: int
    asking: int
    waiting: int
    filled: int  # of those, in this cycle
    tagging: int
    settling: int
    draining: int
    all: int
    table: Array[MissEntry]


class WriteBack(Struct):
    entry: int  # `NONE` when the unit is idle
    line: int
    offer_at: int  # in the past while the line has yet to be read


class Flush(Struct):
    is_active: bool
    is_wanted: bool
    is_walking: bool
    is_open: bool  # whoever wanted it has yet to be told
    skips_lines: bool
    next: int
    read: int  # the place that was read a cycle ago, or `NONE`
    held: int  # the one that is being dealt with
    write_backs: int
    done_at: int
    skipped: int  # dirty lines


class WriteBackCache(Struct):
    is_awake: bool
    is_open: bool  # to a new request, in this cycle
    is_blocked: bool  # by a miss that no entry could take
    is_retrying: bool
    is_clocked: bool  # the first stage was loaded a cycle ago
    short_hits: U8  # on their way past the stages; bit n is answered in n cycles
    first: Lookup
    second: Lookup
    starts_at: Fixed
    line_shift: Fixed
    set_mask: Fixed
    ways: Fixed
    tags: Array[U32]  # line + 1, or 0
    dirty: Array[bool]
    victims: int  # the shift register that picks them
    stored_at: int
    fill_blocked_at: int
    offer: int  # the entry that wants the level below in this cycle, or `NONE`
    offers_write: bool
    requests: Array[CacheRequest]
    free: int  # of those, as a mask
    all: Fixed
    freed: int  # in the cycle `freed_at`
    freed_at: int
    reply_cycles: Fixed
    replied: int
    replies_taken: int
    refused: int
    retried: int
    entries: MissEntries
    write_back: WriteBack
    flush: Flush
    probes: int  # from the L2, which have yet to read the tags
    probe_at: int
    reads: int
    read_misses: int
    writes: int
    replies: Annotated[Array[U8], CACHE_RING]
    retries: Annotated[Array[U8], CACHE_RING]


class LinePiece(Struct):
    """As much of an L0's line as the L1 takes at a time."""

    line: int  # the L1's
    entry: U8
    is_write: bool
    is_last: bool
    has_reply: bool


class Uplink(Struct):
    """From an L0 to the L1. An instruction cache's has a queue; a data cache's keeps replies in order."""

    cache: Part[WriteBackCache]
    depth: int  # of that queue, in pieces; 0 for none
    pieces: int  # of a line
    pushed: int
    sent: int
    returned: int
    mask: int
    ring: Array[LinePiece]
