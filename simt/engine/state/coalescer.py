"""Timing state of a core's coalescer, and the queues by lane that it shares with the lane ports."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Bytes, Struct
from simt.engine.state.memory import MAX_LANES

LANE_QUEUE_LEVELS = 56
INPUT_QUEUE = 2
SPLIT_RING = 8
MAX_MERGED = 64


class LaneQueues(Struct):
    """A short queue of accesses for each lane, stored level by level so that all lanes move at once."""

    filled: Annotated[Array[U32], LANE_QUEUE_LEVELS]  # the lanes with an entry at this level
    accesses: Annotated[Array[Bytes], LANE_QUEUE_LEVELS]


class LaneArrival(Struct):
    """The lanes that came in one cycle. They can belong to different accesses."""

    lone: int  # these two: the lanes that have yet to leave
    mergeable: int
    writes: int
    accesses: Bytes
    lines: Annotated[Array[U32], MAX_LANES]


class MergedAnswer(Struct):
    """On its way through the uncoalescer, which splits it into lanes again."""

    cycle: int
    lanes: int
    accesses: Bytes


class Coalescer(Struct):
    arrived: int
    departed: int
    split_in: int
    split_out: int
    free_entries: int  # of `in_flight`
    unanswered_writes: int  # lanes
    answer_pointer: int
    unanswered: Bytes  # requests of each lane
    last_banks: Annotated[
        Array[U8], MAX_LANES + 1
    ]  # that the merged port, then each lane, took an answer from
    wanted: Annotated[Array[int], MAX_LANES + 1]  # scratch for the arbiters; 0 between cycles
    arrivals: Annotated[Array[LaneArrival], INPUT_QUEUE]
    splitting: Annotated[Array[MergedAnswer], SPLIT_RING]
    answers: LaneQueues
    in_flight: Annotated[Array[Bytes], MAX_MERGED]  # the accesses of each merged request's lanes
