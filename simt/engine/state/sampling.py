"""What a sampled run keeps: tallies of its instructions, and the caches that it warms while it skips."""

from enum import IntEnum, auto

from simt.engine.native.layout import U8, U32, Array, Struct

CACHE_LEVELS = 3


class Switch(IntEnum):
    """What the engine's next call does instead of running."""

    NONE = 0
    DRAIN = auto()
    RESTART = auto()


class Notice(IntEnum):
    """Why skipping must stop to look at an instruction, as bits."""

    UNTIMED = 1
    LABELLED = 2
    END_MARKER = 4


class SkipHalt(IntEnum):
    """Why skipping has ended before its rounds."""

    NONE = 0
    UNTIMED = auto()
    RELEASE = auto()


class Tally(Struct):
    """One instruction's share of a stretch of the run."""

    executions: int
    cycles: int  # since the machine's previous work; only work has any


class WarmedCache(Struct):
    """The tags of a timed cache, whatever its kind. One of no ways stands for a level that is not there."""

    tags: Array[U32]
    dirty: Array[bool]
    is_write_back: bool
    ways: int
    line_shift: int
    bank_mask: int
    set_shift: int
    set_mask: int
    fills: int


class Sampler(Struct):
    is_on: bool
    is_skipping: bool
    switch: int
    code_shift: int  # these two make a PC an index of the tallies and notices
    code_mask: int
    notices: Array[U8]
    tallies: Array[Tally]
    next_tallies: Array[Tally]
    worked_at: int
    released_at: int  # a barrier
    longest_phase: int  # between two
    turn_from: int  # the tallies are exchanged at the first release from this cycle on,
    turn_by: int  # or else at the first work from this one
    turned_at: int
    clock_reads: int
    counters_read_at: int  # first since the host cleared it
    rounds: int  # of turns that are left to skip
    awaits_release: bool
    halt: int
    turns: Array[int]  # these two by the warp's number in the machine
    instructions: Array[int]
    caches: Array[WarmedCache]  # `CACHE_LEVELS` for each core, from its own to the L2
    piece_bytes: int  # the shortest line of any
    victims: int
