"""Timing state of a core's lane ports, through which its loads and stores reach memory."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Bytes, Struct
from simt.engine.state.caches import Cache
from simt.engine.state.coalescer import Coalescer, LaneQueues
from simt.engine.state.memory import MAX_LANES, Footprint
from simt.engine.state.profile import Site

ACCESS_COUNT = 256  # an access is named by one byte
RETURN_SLOTS = 64
MAX_LANE_BUFFER = 8
NO_PORT = 0xFF


class LaneAccess(Struct):
    """A load, store or fence, from its issue until its last lane is served."""

    pending: U32  # lanes
    aligned: U32  # lanes with direct wires to their shared-memory sub-banks
    devices: U32  # lanes in the rest of the window
    site: Array[Site]  # in the profile
    serial: U32
    unserved: U32  # lanes that have yet to reach shared memory or, for a store, the L1
    issued_at: int
    late_at: int  # when a barrier first let its warp go on without it, or 0
    pc: U32
    size: U8  # of a lane's access
    warp: U8
    rd: U8
    is_write: bool
    is_word: bool
    row_port: U8  # of shared memory, if it wants a whole row there; else `NO_PORT`
    banks: Annotated[Array[U8], MAX_LANES]  # of the L1; negative for a lane in the shared window
    footprint: Footprint
    wiring: Annotated[Array[U8], MAX_LANES]  # sub-bank less lane: equal for lanes that reach one row together


class LanePorts(Struct):
    core: int  # in the machine
    has_moved: bool  # in this cycle, so that something else may in the next
    offered: int  # lanes whose request shared memory can take in this cycle
    acks: int  # lanes to which shared memory has a store's acknowledgement to give
    more_acks: int  # and a second one
    had_ack: int  # lanes whose last answer from there was one
    free_count: int
    returning: int  # occupied slots of `return_lanes`
    global_owed: Bytes  # responses on their way to each lane
    shared_owed: Bytes
    cache: Cache
    accesses: Array[LaneAccess]
    request_banks: Annotated[Array[Bytes], MAX_LANE_BUFFER]  # `LaneAccess.banks` of each of `requests`
    requests: LaneQueues
    responses: LaneQueues
    return_lanes: Annotated[Array[U32], RETURN_SLOTS]  # by cycle
    return_accesses: Annotated[Array[Bytes], RETURN_SLOTS]
    free: Annotated[Array[U8], ACCESS_COUNT]
    coalescer: Coalescer


class GlobalTiming(Struct):
    """The config's values for the way from the lane ports to the L1 and back."""

    cycles: (
        int  # from a bank's response to the lane port; behind a coalescer, those that it does not account for
    )
    merge_cycles: int  # more for a merged request
    responses: int  # that can be on that way, for each lane
