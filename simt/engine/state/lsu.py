"""Timing state of a core's load/store unit and of the shared-memory banks."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Bytes, Struct
from simt.engine.state.caches import Cache
from simt.engine.state.memory import MAX_LANES, Footprint
from simt.engine.state.profile import Site

ACCESS_COUNT = 256  # an access is named by one byte
LANE_QUEUE_LEVELS = 48
RETURN_SLOTS = 64
STORE_RESULTS = 2
HISTORY_RING = 64
MAX_SHARED_BANKS = 32
MAX_SHARED_ROWS = 16 * MAX_LANES + 64  # every lane of every core, and the whole-row ports


class Access(Struct):
    """A load, store or fence, from its issue until its last lane is served."""

    pending: U32  # lanes
    aligned: U32  # lanes with direct wires to their shared-memory sub-banks
    order: int  # in which it entered the request queue
    site: Array[Site]  # in the profile
    serial: U32
    warp: U8
    rd: U8
    is_write: bool
    is_fence: bool
    banks: Annotated[Array[U8], MAX_LANES]  # of the L1; negative for a lane in the shared window
    footprint: Footprint
    wiring: Annotated[Array[U8], MAX_LANES]  # sub-bank less lane: equal for lanes that reach one row together


class LaneQueues(Struct):
    """A short queue of accesses for each lane, stored level by level so that all lanes move at once."""

    filled: Annotated[Array[U32], LANE_QUEUE_LEVELS]  # the lanes with an entry at this level
    accesses: Annotated[Array[Bytes], LANE_QUEUE_LEVELS]


class StoreResult(Struct):
    warp: U8
    serial: U32


class QueuedOperation(Struct):
    """One of warp 0's micro-ops, as the output of its operand queue shows it."""

    arrives_at: int
    leaves_at: int
    looks_like_fence: bool


class Lsu(Struct):
    ticked_at: int
    waiting: int  # warps
    pointer: int
    current: int  # the access in the execute stage, or -1
    idle_since: int  # of that stage
    is_fencing: bool
    has_moved: bool
    queued: int
    dequeued: int
    unsent: int  # lanes of the queue's head
    offered: int  # lanes whose request shared memory can take in this cycle
    loads: int
    drained_at: int
    collected_at: int
    merged_loads: int
    store_count: int
    free_count: int
    returning: int  # occupied slots of `return_lanes`
    head_banks: Bytes  # `Access.banks` of the request at the head of each lane
    global_owed: Bytes  # responses on their way to each lane
    shared_owed: Bytes
    cache: Cache
    store_results: Annotated[Array[StoreResult], STORE_RESULTS]
    accesses: Array[Access]
    requests: LaneQueues
    responses: LaneQueues
    return_lanes: Annotated[Array[U32], RETURN_SLOTS]  # by cycle
    return_accesses: Annotated[Array[Bytes], RETURN_SLOTS]
    queue: Annotated[Array[U8], ACCESS_COUNT]
    free: Annotated[Array[U8], ACCESS_COUNT]
    history: Annotated[Array[QueuedOperation], HISTORY_RING]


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
    lane_shift: int  # from a word's bit to its lane's


class SharedBanks(Struct):
    """The arbiters in front of a cluster's shared memory."""

    requesting: int  # cores
    row_count: int
    rows: Array[RowRequest]
    ports_used: int
    unaligned_pointers: Annotated[Array[int], 2]  # read, write
    busy: Annotated[Array[U32], 2 * MAX_SHARED_BANKS]  # sub-banks, by port
    pointers: Annotated[Array[U8], 2 * MAX_SHARED_BANKS]
    picks: Annotated[Array[U8], 2 * MAX_SHARED_BANKS]
    unaligned: Annotated[Array[U32], 64]  # lanes, by twice the core, plus one for writes
    words_read: int
    words_written: int
    conflicts: int  # cycles for which a lane's request was turned down
