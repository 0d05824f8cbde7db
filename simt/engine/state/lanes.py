"""Timing state of a core's lane ports, through which its loads and stores reach memory."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Bytes, Struct
from simt.engine.state.caches import Cache
from simt.engine.state.memory import MAX_LANES, Footprint
from simt.engine.state.profile import Site

ACCESS_COUNT = 256  # an access is named by one byte
LANE_QUEUE_LEVELS = 48
RETURN_SLOTS = 64


class LaneAccess(Struct):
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


class LanePorts(Struct):
    has_moved: bool  # in this cycle, so that something else may in the next
    offered: int  # lanes whose request shared memory can take in this cycle
    merged_loads: int
    free_count: int
    returning: int  # occupied slots of `return_lanes`
    head_banks: Bytes  # `LaneAccess.banks` of the request at the head of each lane
    global_owed: Bytes  # responses on their way to each lane
    shared_owed: Bytes
    cache: Cache
    accesses: Array[LaneAccess]
    requests: LaneQueues
    responses: LaneQueues
    return_lanes: Annotated[Array[U32], RETURN_SLOTS]  # by cycle
    return_accesses: Annotated[Array[Bytes], RETURN_SLOTS]
    free: Annotated[Array[U8], ACCESS_COUNT]


class GlobalTiming(Struct):
    """The config's values for the way from the lane ports to the L1 and back."""

    merged_limit: int
    cycles: int  # from a bank's response to the lane port
    merged_cycles: int  # the same for a merged request
    responses: int  # that can be on that way, for each lane
