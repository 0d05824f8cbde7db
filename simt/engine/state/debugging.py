"""What probes, stops, a debugger and jitter keep while a run goes on."""

from enum import IntEnum, auto

from simt.engine.native.layout import Array, Struct

MAX_CREDIT = 1 << 18


class Edge(IntEnum):
    """What a warp does at a mark."""

    LABEL = 0
    OPENS = auto()
    CLOSES = auto()


class Visits(Struct):
    """One warp's history at one point."""

    passes: int
    is_open: bool


class WatchedPoint(Struct):
    edge: int  # which of its marks count as a pass
    first: int  # the host is told of each warp's passes from this one
    end: int  # and up to this one
    visits: Array[Visits]  # by the warp's number in the machine


class WatchMark(Struct):
    address: int
    edge: int
    point: int


class Trail(Struct):
    """The instruction that a warp executed last."""

    pc: int
    was_implied_join: bool


class Watch(Struct):
    mark_count: int  # 0 when nothing is watched
    sieve: int  # bit n: some mark's word number is n modulo 64
    marks: Array[WatchMark]
    points: Array[WatchedPoint]
    trails: Array[Trail]


class Halt(IntEnum):
    """When a debugger is told of a warp."""

    BEFORE = 0  # its instruction
    AFTER = auto()
    MOVED = auto()  # a matrix unit has moved data at the warp's command


class Access(IntEnum):
    READ = 1
    WRITE = 2
    EITHER = 3


class WatchedSpan(Struct):
    start: int
    end: int
    access: int
    lanes: int  # those that have met it since the host last looked


class Breaks(Struct):
    is_on: bool
    stops_any: bool  # whichever instruction comes next
    stepping: int  # the number of a warp whose every instruction is reported, or -1
    pc_count: int
    pcs: Array[int]
    span_count: int
    spans: Array[WatchedSpan]
    command_pc: int  # of the move that is being reported


class Sleeper(Struct):
    nap: int  # cycles that the warp has yet to sit out
    has_run: bool  # since it was spawned


class Jitter(Struct):
    is_on: bool
    random: int
    start_pc: int  # a core is left alone until it gets here
    cores_to_start: int
    has_started: Array[bool]  # by core
    longest_bits: int  # a nap is shorter than two to this power
    credit: int  # cycles of long naps that may still be handed out
    sleepers: Array[Sleeper]  # by the warp's number in the machine
