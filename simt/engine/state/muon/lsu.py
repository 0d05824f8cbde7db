"""The load-store unit, and the lanes' ways from it to the two memories."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Bytes, Struct
from simt.engine.state.memory import MAX_LANES

MAX_ACCESSES = 256  # a lane names one by a byte
MAX_QUEUE = 64
BANK_RING = 128
MERGED_QUEUE = 2
RESULT_STAGES = 3


class QueueKind(IntEnum):
    """A warp's four queues, in their order of priority. Bit 0 is set for stores, and bit 1 for global."""

    SHARED_LOADS = 0
    SHARED_STORES = auto()
    GLOBAL_LOADS = auto()
    GLOBAL_STORES = auto()


QUEUE_KINDS = len(QueueKind)
STORING, GLOBAL = 1, 2


class QueuedAccess(Struct):
    instruction: int
    warp: int
    kind: int
    slot: int  # in its queue
    others_before: int  # how many accesses the space's other queue had taken by then
    lanes: int  # that have yet to be answered
    unserved: int  # the lanes that memory has yet to take
    late_at: int  # when a barrier overtook it, or 0


class AccessQueue(Struct):
    taken: int
    passed: int  # accesses that no longer hold back later ones
    passed_at: int
    ended: int
    # One bit for each slot.
    unsent: int  # with their operands
    ordered: int
    answered: int
    over: int
    ended_at: int
    behind_store_until: int  # when a load that had waited for a store was last sent
    slots: Annotated[Array[U8], MAX_QUEUE]


class LaneBuffers(Struct):
    """Two places for each lane, which hold the numbers of accesses."""

    first: Bytes
    second: Bytes
    one: int  # the lanes that hold at least one
    two: int


class CoreLanes(Struct):
    """Lane buffers that a cluster's cores share."""

    accesses: LaneBuffers
    cores: LaneBuffers


class MergedRequest(Struct):
    key: int  # the line, and below it a bit for a write
    lanes: int
    accesses: Bytes


class MuonCoalescer(Struct):
    port: LaneBuffers
    heads: LaneBuffers
    keys: Annotated[Array[U32], MAX_LANES]  # of the heads
    has_keys: bool
    merging: int  # the heads that can be merged next
    last_lane: int
    last_was_lone: bool
    pushed: int
    popped: int
    merged: Annotated[Array[MergedRequest], MERGED_QUEUE]
    inside: Array[MergedRequest]  # for each of the cache's requests
    # A merged reply passes two registers, and then each lane has a queue of four.
    answered: MergedRequest
    parted: MergedRequest
    replies: LaneBuffers
    later_replies: LaneBuffers


class MuonLsu(Struct):
    due_at: int  # it sleeps apart from the core's stages, and wakes those only for what they can see
    queues: Array[AccessQueue]  # for each warp, one of each kind
    candidates: Annotated[Array[int], QUEUE_KINDS]  # warps that may have something to send
    answered: Annotated[Array[int], QUEUE_KINDS]  # warps with a load to write back
    has_candidates: bool
    answered_count: int
    open: int  # accesses
    open_shared: int
    empty_at: int
    shared_empty_at: int
    address_slots: int  # that are free
    store_slots: int
    result_slots: int
    sending: int  # an access, or `NONE`
    completed: int  # the access whose last reply came a cycle ago
    results: Annotated[Array[int], RESULT_STAGES]  # instructions; the last is offered for commit
    shared_port: LaneBuffers
    shared_full_at: int
    coalescer: MuonCoalescer
    global_replies: LaneBuffers
    shared_replies: LaneBuffers
    shared_arrivals: LaneBuffers  # in this cycle
    free_count: int
    free: Annotated[Array[U8], MAX_ACCESSES]
    accesses: Annotated[Array[QueuedAccess], MAX_ACCESSES]


class BankReply(Struct):
    """What some sub-banks took of one access in one cycle."""

    due: int
    lanes: int
    banks: int
    core: U8
    access: U8
    is_store: bool
    is_broadcast: bool
    lane_banks: Bytes


class SubBanks(Struct):
    """A cluster's shared memory."""

    requesting: int  # cores
    last_core: int
    requests: CoreLanes
    returning: CoreLanes
    replied: int
    returned: int
    held_reads: int  # sub-banks whose data waits, and which take no read
    wrote_last: int  # sub-banks whose last reply was to a store
    last_banks: Bytes  # from which each lane took a reply
    replies: Annotated[Array[BankReply], BANK_RING]
    offers: Annotated[Array[U32], MAX_LANES]  # for each lane, the sub-banks with a reply for it
    lane_banks: Annotated[Array[U8], MAX_LANES]
    last_lanes: Annotated[Array[U32], MAX_LANES]  # for each sub-bank
    wanting: Annotated[Array[U32], MAX_LANES]
    words_read: int
    words_written: int
    conflicts: int
