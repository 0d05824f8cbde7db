"""Muon's pipeline, from fetch to commit, and what a cluster's cores have in common."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U16, Array, Fixed, Struct
from simt.engine.state.buses import Link
from simt.engine.state.memory import REGISTER_NAMES, Footprint, MicroOp
from simt.engine.state.muon.caches import Uplink, WriteBackCache
from simt.engine.state.muon.lsu import MuonLsu, SubBanks
from simt.engine.state.profile import Site
from simt.target.isa.ops import KIND_COUNT

MAX_ROWS = 64
PIECE_RING = 32
FORMATS = 2  # bf16, then fp32
GROUPS = 3  # of the FPU's operations: arithmetic, those that only compare or copy, and conversions
FENCES = 32  # added to a warp's number, in the SFU's turn


class Pipe(IntEnum):
    """The units, in the order in which they take turns to commit."""

    ALU = 0
    FPU = auto()
    DIVIDER = auto()
    MULTIPLIER = auto()
    EXPONENTIAL = auto()
    LSU = auto()
    SFU = auto()


class CoreEvent(IntEnum):
    """What mhpmcounter3 and the next count: cycles with an instruction in each of these places."""

    DECODED = 0
    DISPATCHED = auto()  # in the station
    ELIGIBLE = auto()  # in the issue register
    ISSUED = auto()


class WarpEvent(IntEnum):
    """The stalls that follow them, for each of the first warps."""

    WRITE_AFTER_WRITE = 0
    WRITE_AFTER_READ = auto()
    SCOREBOARD = auto()
    STATION_FULL = auto()  # never: a full station also fails the scoreboard's update, which hides it
    BUSY = auto()
    BUSY_LSU = auto()


COUNTED_WARPS = 4
CORE_EVENT_COUNT = len(CoreEvent)
EVENT_COUNT = CORE_EVENT_COUNT + COUNTED_WARPS * len(WarpEvent)


class Waits(Struct):
    """When each thing that held an instruction up came to an end, and what it was."""

    miss_ended_at: int
    decoded_at: int
    hazard_ended_at: int
    admitted_at: int
    ready_at: int
    fetch_cause: U8
    hazard_cause: U8
    admission_cause: U8
    operand_cause: U8
    result_cause: U8  # for those that wait for this one


class InFlight(Struct):
    """An instruction, from decode to commit."""

    micro_op: MicroOp
    warp: U8
    pipe: U8
    awaited: U8  # registers
    has_sources: bool
    holds_warp: bool
    detail: int  # a load's or store's access; a multiply's cycles; the pieces that the divider passes over
    mask: int
    serial: int
    pc: int
    site: Array[Site]
    waits: Waits
    footprint: Footprint


class Fetch(Struct):
    cycle: int
    replied_at: int
    warp: int


class Scoreboard(Struct):
    is_written: Annotated[Array[bool], REGISTER_NAMES]
    readers: Annotated[Array[U8], REGISTER_NAMES]
    waiting_rows: Annotated[Array[int], REGISTER_NAMES]
    written_at: Annotated[Array[int], REGISTER_NAMES]


class MuonWarp(Struct):
    fetch_pc: int
    fetching: int
    dropping: int  # of those
    on_way: int  # fetches and buffered instructions that count against the buffer
    decoded: int
    renamed: int
    buffered: int
    admitted: int
    issued: int
    held_cycles: int  # as much of `Hold.long_cycles` as its books have dealt with
    buffer: Array[U16]
    head: int  # of the buffer
    head_target: int  # the register that it writes
    held_by: int  # a barrier or a fence
    released_at: int
    naps_until: int
    scoreboard: Scoreboard


class Frontend(Struct):
    # One bit for each warp.
    running: int  # active, and not stalled
    full: int
    pointer: int
    ticked_at: int
    renaming: int  # the warp that was decoded a cycle ago, or `NONE`
    fetched: int
    answered: int
    decoded_at: int
    miss_ended_at: int
    fetches: Array[Fetch]


class Hold(Struct):
    """The latest time for which a busy unit kept an instruction in the issue register."""

    since: int
    until: int
    cause: int
    # The same for the multiplier and the float units alone, whose holds can be long.
    long_cycles: int  # of all so far
    long_cause: int
    long_site: Array[Site]


class IssueStation(Struct):
    # One bit for each warp.
    heads: int  # with an instruction at the head of their buffer
    unplaced: int  # whose head needs a place in the LSU
    blocked: int  # whose head has a hazard
    admit_pointer: int
    # One bit for each row.
    free: int
    ready: int  # to read their operands
    collected: int
    pick_pointer: int
    operand_slots: int  # that are free
    full_at: int
    full_since: int  # if it is full
    issuing: int  # the instruction in the issue register, or `NONE`
    hold: Hold
    rows: Annotated[Array[U16], MAX_ROWS]


class Piece(Struct):
    """As many lanes as a unit takes at a time."""

    leaves_at: int
    instruction: U16
    format: U8
    is_last: bool


class Slice(Struct):
    """A pipeline, for one group of operations."""

    pushed: int
    popped: int
    ring: Annotated[Array[Piece], PIECE_RING]


class LaneUnit(Struct):
    """A float unit. Each format has an entry register and a result register, around the slices."""

    entering: Annotated[Array[int], FORMATS]  # the latest instruction, even once all its pieces are in
    pieces_left: Annotated[Array[int], FORMATS]
    pieces: Annotated[Array[int], FORMATS]  # of an instruction
    results: Annotated[Array[int], FORMATS]
    last_format: int
    accepts_at: int
    free_at: int
    filled: int  # slices
    favoured_group: int
    favoured_formats: Annotated[Array[U8], GROUPS]
    slices: Annotated[Array[Slice], GROUPS * FORMATS]


class MuonSfu(Struct):
    current: int
    finished: int  # barriers and fences that can commit
    pointer: int
    # One bit for each warp.
    reporting: int
    releasing: int
    fencing_shared: int
    fencing_data: int
    fencing_code: int
    flushing_data: int
    flushing_code: int
    waiting: int  # to be released, or at a fence
    report_pointer: int


class MuonCore(Struct):
    due_at: int  # when its stages next have work, as far as this cycle has found
    last_busy_at: int
    offering: int  # a `Pipe` with a result
    working: int  # one that must be looked at in each cycle
    commit_pointer: int
    alu: int
    multiplying: int
    multiplied_at: int
    instructions: Array[InFlight]
    free_count: int
    free: Array[U16]
    front: Frontend
    station: IssueStation
    sfu: MuonSfu
    code: WriteBackCache
    data: WriteBackCache
    fpu: LaneUnit
    divider: LaneUnit
    exponential: LaneUnit
    lsu: MuonLsu
    events: Annotated[Array[int], EVENT_COUNT]


class MuonCluster(Struct):
    reporting: int  # cores with a warp that has reached a barrier
    report_pointer: int
    uplinks: Array[Uplink]  # for each core, its instruction cache's and then its data cache's
    asking: int
    returning: int
    last_uplink: int
    probed_at: int
    requests: Link  # to the L2
    answers: Link
    receipts: Link
    lent: int  # the L1's entries that have been filled, and owe a receipt
    banks: SubBanks
    cache: WriteBackCache


class MuonTiming(Struct):
    counts_events: bool  # for the counter CSRs
    all_rows: Fixed
    on_way_limit: Fixed
    buffer_mask: Fixed
    fetch_mask: Fixed
    most_readers: Fixed
    multiply_cycles: Fixed
    divide_lanes: Fixed
    barrier_cycles: Fixed
    queue_depth: Fixed
    queue_mask: Fixed
    sub_bank_mask: Fixed
    shared_cycles: Fixed
    l2_starts_at: Fixed
    pipes: Annotated[Array[U8], KIND_COUNT]
    groups: Annotated[Array[U8], KIND_COUNT]
    stages: Annotated[Array[U8], KIND_COUNT]
