"""What the watch for the hardware's defects remembers. Memory always has the intended values."""

from typing import Annotated

from simt.engine.native.layout import U8, U16, U32, Array, Fixed, Struct

COPIES = 32  # fills of its set that a line is taken to outlive: with four ways, it does once in 10,000 times
QUEUED_STORES = 64  # more than a bank can have on their way to the L2
QUEUED_FILTER = 4096
MISSED_STORES = 64
KNOWN_ANSWERS = 1024
NO_UNIT = 0xFF


class Present(Struct):
    """Which defects the machine has, by their names in the config."""

    stale_line: bool
    lost_bytes: bool
    fence_then_bar: bool
    store_in_flight: bool
    store_behind_miss: bool
    product_before_loads: bool
    false_sharing: bool
    barrier_overtakes: bool
    lane_order: bool
    unwritten_register: bool
    fence_skips_lines: bool
    access_during_fence: bool
    fetch_during_fence_i: bool
    store_at_exit: bool
    two_fences: bool
    widening: bool
    divider_rounding: bool
    exp_overflow: bool
    convert_overlap: bool
    mixed_halves: bool


class Sighting(Struct):
    """One access. A Gemmini unit's has the place of its command, and its controller for a lane."""

    cycle: int
    pc: U32
    core: U16
    warp: U8
    lane: U8
    unit: U8
    is_write: bool


class CopyWord(Struct):
    """A word as an L1 has it, and the store because of which that may not be what memory has."""

    value: U32
    topic: U32  # 0 if there is no such store
    store: Sighting


class CopySet(Struct):
    """The last lines that one set of an L1 has fetched. The masks have a bit for each place in the ring."""

    lines: Annotated[Array[U32], COPIES]  # line + 1, or 0
    next_place: U32
    recent: U32  # so new that another load is taken to hit
    outdated: U32  # with words of their own; the others equal memory
    lingering: U32  # past their time, but the timed cache still had them
    hits: int  # since the last fill


class QueuedStore(Struct):
    """One request, between a bank of the L1 and the L2. The masks are those of `byte_mask`."""

    line: int
    stored: int
    changed: int
    was_late: bool  # a barrier was released while it was still in the LSU
    store: Sighting


class StoreQueue(Struct):
    entered: int
    left: int
    stores: Annotated[Array[QueuedStore], QUEUED_STORES]


class CoreDefects(Struct):
    sets: Array[CopySet]
    loads: Array[Sighting]  # that fetched each copy
    words: Array[CopyWord]
    queues: Array[StoreQueue]  # by bank
    handed_over_at: int  # its last fence or barrier


class KnownAnswer(Struct):
    places: int
    topic: U32
    value: U32


class DefectWatch(Struct):
    has: Present
    keeps_copies: bool
    follows_stores: bool  # on their way to the L2
    line_shift: Fixed
    set_shift: Fixed  # with the next two, which bits of a line choose its bank and its set there
    set_mask: Fixed
    bank_mask: Fixed
    ways: Fixed
    copy_filter: Array[U16]  # how many copies all cores have, by a hash of the line
    filter_shift: Fixed
    queued_filter: Array[U16]  # the same for queued stores
    cores: Array[CoreDefects]
    missed: Array[QueuedStore]  # a ring of the stores that reads by the DMA have overtaken
    missed_count: int
    missed_until: int  # the cycle after which none can matter
    answers: Array[KnownAnswer]
    # The report that is being made.
    fetch: Sighting
    earlier: Sighting
    later: Sighting
    address: int
    request: QueuedStore  # scratch, for a store that is still in an LSU
