"""What the watch for Muon's defects remembers."""

from simt.engine.native.layout import U32, Array, Fixed, Struct
from simt.engine.state.defects import Sighting

OVERLAP_PLACES = 1024


class HeldWord(Struct):
    value: U32  # as the L0 has it, if its line is outdated
    below: U32  # as the L1 has it
    dirtying: U32  # if this is not its dirty line's, the L1 has what memory has, and `own_bits` is void
    own_bits: U32  # those that its own core has stored, in the era `own_era`
    own_era: U32
    store: Sighting  # the last, by any core, that changed it


class HeldLine(Struct):
    """A line in a core's L0 data cache."""

    tag: int  # line + 1, or 0
    is_dirty: bool
    is_outdated: bool  # otherwise it equals memory
    was_skipped: bool  # by the core's last flush
    dirtying: U32  # counts the times that this place has become dirty
    polls: int  # the hits of the load that fetched it
    fetch: Sighting
    last_store: Sighting
    words: Array[HeldWord]


class MuonCoreWatch(Struct):
    lines: Array[HeldLine]
    next_way: int
    waiting: int  # the warps at barriers
    flusher: Sighting  # its last `fence`, or the end of its last warp
    code_flusher: Sighting
    awaited_line: int  # one with a flag that another core has polled and seen, plus 1, until it is flushed
    awaited_store: Sighting
    awaiting_poll: Sighting
    latest_float: Sighting  # the last to enter the FPU's fp32 side
    latest_narrows: bool
    last_piece: Sighting  # the last to leave it
    gathering: int  # the instruction of that piece plus 1, if it has more to come
    is_spoiled: bool  # that one has been counted
    first_reads: Array[Sighting]  # for each warp and register, where its unwritten lanes were first read


class Overlap(Struct):
    """How often two instructions have met in the FPU."""

    count: int
    topic: int
    earlier: Sighting
    later: Sighting


class MuonWatch(Struct):
    holds_lines: bool
    line_shift: Fixed
    set_mask: Fixed
    ways: Fixed
    widening_lanes: int
    era: U32  # counts the fences and barriers of the whole machine
    late_accesses: int  # that a barrier has overtaken, and memory has yet to take
    cores: Array[MuonCoreWatch]
    overlaps: Array[Overlap]  # by a hash of the two places
