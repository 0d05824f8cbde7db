"""Timing state of the shared-memory banks."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Struct
from simt.engine.state.memory import MAX_LANES

MAX_SHARED_BANKS = 32
MAX_SHARED_ROWS = 16 * MAX_LANES + 64  # every lane of every core, and the whole-row ports


class SharedTiming(Struct):
    """The config's values for shared memory."""

    cycles: int  # from a grant to the lane port
    responses: int  # that can be on that way, for each lane
    device_cycles: int  # the same for the rest of the window
    is_crossbar: bool
    is_round_robin: bool
    unaligned: int
    bank_shift: int
    row_words: int
    aligned_lanes: int


class Unaligned(IntEnum):
    """What lanes without a direct wire share in one cycle."""

    ONE_WORD = 0
    ONE_CORE = auto()
    CROSSBAR = auto()


class RowRequest(Struct):
    """A member's request for some words of one row of a bank, in one cycle."""

    member: int  # its place in the arbiter's order
    port: int  # twice the bank, plus one for a write
    words: int
    granted: int
    core: int  # for a core's lanes, its index in the cluster; else -1
    access: int
    lanes: int
    lane_shift: int  # from a word's bit to its lane's, as a rotation to the right


class SharedBanks(Struct):
    """The arbiters in front of a cluster's shared memory."""

    requesting: int  # cores
    holding: int  # cores that leave some read's data waiting
    row_count: int
    has_part_rows: bool  # some core wants other than one whole row
    row_ports: Annotated[Array[U8], 32]  # by core, the port of that row
    rows: Array[RowRequest]
    ports_wanted: int  # by `rows`
    ports_busy: int
    last_unaligned: Annotated[Array[int], 2]  # read, write
    last_device: int
    device_free_at: int
    busy: Annotated[Array[U32], 2 * MAX_SHARED_BANKS]  # sub-banks, by port
    last_members: Annotated[Array[U8], 2 * MAX_SHARED_BANKS]
    picks: Annotated[Array[U32], 2 * MAX_SHARED_BANKS]  # the row whose turn it is, and above that its rank
    unaligned: Annotated[Array[U32], 64]  # lanes, by twice the core, plus one for writes
    devices: Annotated[Array[U32], 32]  # lanes, by core
    using_devices: int  # cores
    words_read: int
    words_written: int
    conflicts: int  # cycles for which a lane's request was turned down
