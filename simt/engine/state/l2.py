"""Timing state of the L2, in the parts of SiFive's inclusive cache."""

from enum import IntEnum

from simt.engine.native.layout import U8, U16, U32, Array, Struct
from simt.engine.state.caches import Transfer

NONE = -1


class Step(IntEnum):
    """What an entry has yet to do, as bits."""

    EVICT = 1
    FETCH = 2
    ANSWER = 4
    ACKNOWLEDGE = 8  # the fill
    WRITE_DIRECTORY = 16


class L2Wait(IntEnum):
    """What an entry has yet to get, as bits."""

    EVICTED = 1
    FIRST_BEAT = 2
    OWN_BEAT = 4  # from which its answer can be made
    LAST_BEAT = 8
    RECEIPT = 16  # for its answer, from a cache that the L2 includes


class Entry(Struct):
    """An MSHR. It serves one set, and has a queue of further requests for that set."""

    steps: int
    awaited: int
    slot: int  # its line's place in `tags`
    victim: int  # a dirty line to write back, or `NONE`
    recalled_at: int
    first: int  # of its queue, in `waiting`; or `NONE`
    last: int
    request: Transfer


class Waiting(Struct):
    next: int
    request: Transfer


class Reply(Struct):
    """From memory: a beat of a line, a grant with no data, or the acknowledgement of an eviction."""

    cycle: int
    entry: U16
    brings: U8  # `Awaited` bits
    beat: U8
    beats: U8


class Replies(Struct):
    pushed: int
    popped: int
    free_at: int  # for its next line
    mask: int
    ring: Array[Reply]


class Beat(Struct):
    """One stage of the pipeline that makes the answers."""

    is_full: bool
    has_answer: bool  # still to be sent
    transfer: Transfer


class SourceD(Struct):
    beats_left: int  # of the request in the first stage
    has_read: bool
    read: Beat
    wait: Beat
    answer: Beat
    write: Beat


class L2(Struct):
    wake_at: int
    ways: int
    line_shift: int
    beat_shift: int
    outer_shift: int  # the same towards memory
    outer_beats: int  # of a line
    array_mask: int
    includes_l1: bool
    set_mask: int
    tags: Array[U32]  # line + 1, or 0; with a vector to spare
    dirty: Array[bool]
    owners: Array[U16]  # for each set, its entry + 1, or 0
    victims: int  # the shift register that picks them
    is_writing_directory: bool
    reader: int  # the entry that last read the directory, for a cycle; or `NONE`
    entry_count: int
    entries_used: int
    entries: Array[Entry]
    pointer: int
    ready_count: int  # entries with a possible step
    # These two have a word for each entry, and a vector to spare.
    possible: Array[U32]  # the steps that wait for nothing but their turn
    is_used: Array[U32]
    free_waiting: int  # the head of a list, or `NONE`
    waiting: Array[Waiting]
    put_beats: int  # of writes' data
    put_limit: int
    source_d: SourceD
    output: Beat  # an answer that could not pass straight through to the bus
    evicting: int  # the entry whose dirty victim is being read
    evicted_address: int
    evicted_beats: int  # left to read
    open_grants: int  # fills that their entries have not acknowledged
    acknowledged_at: int
    cork_replied_at: int
    cork_replied_before: int
    channels: Array[Replies]
    replying: int  # channels
    last_channel: int
    is_in_line: bool  # that channel has more beats to send
    from_cork: Replies  # what the bridge to memory answers by itself
    sink: Replies
    dropped: int  # the line that it last chose to evict
    accesses: int
    misses: int
