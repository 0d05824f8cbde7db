"""What the sanitizer remembers: who knows of which accesses, and who last touched each word."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U32, Array, Ref, Struct
from simt.engine.state.memory import MAX_LANES, Footprint
from simt.engine.state.mx import FIRST_TABLE_SET, TABLE_SET_BYTES, TABLE_SETS

# A stamp packs an access into one integer. From the lowest bit: the bytes of the word that it touched,
# five marks, its lane, its actor, and a serial number that counts the accesses of the whole machine.
BYTES_MASK = 0xF
WRITE_MARK = 1 << 4
TWIN_MARK = 1 << 5  # an unordered store wrote the same value
FLAG_MARK = 1 << 6  # a polling load has seen this store
RUNTIME_MARK = 1 << 7  # made before `main` or after it, by a runtime that is known to race there
SILENT_MARK = 1 << 8  # a store that changed nothing, and so need not be seen
LANE_SHIFT = 9
ACTOR_SHIFT = 14
SERIAL_SHIFT = 27
ACTOR_MASK = (1 << (SERIAL_SHIFT - ACTOR_SHIFT)) - 1

BLOCK_BITS = 8
BLOCK_WORDS = 1 << (BLOCK_BITS - 2)
RECORD_BYTES = 16
SHARED_ROWS = 128
HISTORY = 4
MAX_REGISTERS = 256
ANSWER_BITS = 13
NO_CORE = -1
SENDER_BITS = 10  # the low bits of a Gemmini command's serial number say which warp of the cluster sent it
VIEWS = 64
KNOWN_LOOPS = 32
MX_BUFFERS = FIRST_TABLE_SET + TABLE_SETS

# A turn has the number of grid barriers passed, above the count of its block at its place: 0 outside any.
PHASE_SHIFT = 32
TURN_MASK = (1 << PHASE_SHIFT) - 1


class Clock(IntEnum):
    """An actor has these vector clocks. Each gives, for every actor, the serial number up to which..."""

    COMPLETED = 0  # ...its accesses have been answered
    QUEUED = (
        auto()
    )  # ...its accesses are in its core's LSU, which keeps their order; or Gemmini has its commands
    ISSUED = auto()  # ...it had come: enough for the loads whose values it had used
    GLOBAL = auto()  # ...its global accesses have been answered, on a core with a fence for shared ones alone
    DRAINED = auto()  # ...a fence after its accesses is known to have ended, and not only to have begun
    # On Muon, `GLOBAL` is for stores that have left the L0, and `DRAINED` for accesses that it has answered.
    LANDED = auto()  # ...its global stores are known to be in the L2


CLOCK_COUNT = len(Clock)


class Topic(IntEnum):
    """What the sanitizer, or the watch for defects, tells or asks the host."""

    MORE_MEMORY = 0
    IS_POLL = auto()  # the answer is a `Poll`
    RACE = auto()
    BLOCK_RACE = auto()
    ACCUMULATOR_RACE = auto()
    REGISTER_RACE = auto()
    RUNTIME_RACE = auto()
    UNINITIALIZED = auto()
    STALE_READ = auto()
    STALE_POLL = auto()
    BESIDE_ARRAY = auto()
    INSIDE_ARRAY = auto()
    OUTSIDE_ARRAY = auto()
    STACK_OVERFLOW = auto()
    BARRIER_TWICE = auto()
    BARRIER_IN_BRANCH = auto()
    LOST_BYTES = auto()
    LANE_CONFLICT = auto()
    LANE_ORDER = auto()
    HALF_WARP_SPLIT = auto()
    LOAD_TO_ZERO = auto()
    REPEATED_COMMAND = auto()
    WGMMA_ACCUMULATORS = auto()
    FENCE_THEN_BAR = auto()
    STORE_IN_FLIGHT = auto()
    STORE_BEHIND_MISS = auto()
    PRODUCT_BEFORE_LOADS = auto()
    # Muon's alone.
    UNFLUSHED_STORE = auto()
    UNFLUSHED_FLAG = auto()
    UNFLUSHED_OUTPUT = auto()
    FALSE_SHARING = auto()
    SKIPPED_LINE = auto()
    SKIPPED_OUTPUT = auto()
    BARRIER_OVERTAKES = auto()
    LANE_OVERTAKES = auto()
    ACCESS_DURING_FENCE = auto()
    FETCH_DURING_FENCE = auto()
    TWO_FENCES = auto()
    ACCESS_AT_EXIT = auto()
    UNWRITTEN_REGISTER = auto()
    WIDENING = auto()
    DIVIDER_ROUNDING = auto()
    EXP_OVERFLOW = auto()
    CONVERT_OVERLAP = auto()
    MIXED_HALVES = auto()
    MX_SCALE_WRITERS = auto()
    MX_WINDOW_WRITERS = auto()
    MX_BUFFER_IN_USE = auto()
    MX_LATE_BUFFER = auto()
    MX_LATE_TABLE = auto()


class Poll(IntEnum):
    NONE = 0
    BARE = auto()
    WITH_LOADS = auto()  # the loop's other loads may push the flag out of the L1


class Zone(IntEnum):
    FREE = 0
    VARIABLE = auto()  # a sized symbol: a pointer made from its address must stay inside
    MARGIN = auto()  # beside an array, and part of none
    INPUT_MARGIN = auto()  # the same, but the program may keep data of its own here


MARGINS = frozenset({Zone.MARGIN, Zone.INPUT_MARGIN})


class ZoneRange(Struct):
    start: int
    end: int
    zone: int


class Record(Struct):
    stamp: int  # 0 if there was no access
    pc: U32
    cycle: U32  # the low bits


class TurnRecord(Struct):
    record: Record
    turn: int


class BlockEdge(IntEnum):
    ENTER = 0
    LEAVE = auto()
    GRID_BARRIER = auto()


class BlockMark(Struct):
    """A label of a loop that deals `blocks` out to `places`, each of which has `cores`."""

    address: int
    edge: int
    blocks: int
    places: int
    cores: int


class Block(Struct):
    """The shadow of 64 words. A row has a `Record` for each word, and is an address, or 0 until needed."""

    writes: int  # the row of whole-word stores
    byte_writes: int  # four records for each word, of narrower stores
    turns: int  # two `TurnRecord`s for each word: a write, then a read
    readers: Annotated[Array[int], BLOCK_WORDS]  # the rows with a read since the last store, modulo 64
    reads: Annotated[Array[int], SHARED_ROWS]  # a block of global memory ends after three


class LateLoad(Struct):
    """A load whose value its warp had not used when it reached a barrier."""

    serial: int
    barrier_serial: int


class LoopCount(Struct):
    """A read of the number of Gemmini's running loops, until the instruction that uses it."""

    register: int  # 0 if there is none
    unit: int
    value: int


class Awaited(Struct):
    """The serial numbers of the latest loads on which a value depends."""

    in_shared: int
    in_global: int


class Actor(Struct):
    """A warp, or a unit that reaches memory by itself."""

    index: int
    core: int  # whose LSU and L1 it uses
    row: int  # of its reads of shared memory
    is_gemmini: bool  # if so, its stamps have a controller for a lane
    clocks: Array[int]
    lessons: int  # how often its clocks have changed
    loop_count: LoopCount
    turn: int
    blocks_done: int  # in this loop over blocks
    history: Array[int]  # its clocks before their last few changes
    history_count: int
    history_until: Annotated[Array[int], HISTORY]
    stored_at: int
    published_at: int
    global_at: int
    late_at: int
    arrived_at: int  # at its last barrier
    has_open_fence: bool  # one that it has heard of, and that may not have ended
    has_own_fence: bool  # that is so for one of its own
    fenced_at: int
    burst: int  # its requests to write global memory that the L2 may not have taken yet, stacks aside
    burst_from: int
    backlog_from: int  # these two bound the stores that can have backed up in the L1
    backlog_until: int
    jammed_at: int  # its last store among many that share sets of the L2
    pause: int  # its instructions since its last access or barrier
    written_banks: int  # of the L1, with no miss since
    written_at: int
    landed_at: int
    flushing: int  # the warps of its core whose stores its loads from `flush_from` on have followed
    flush_from: int
    flush_until: int
    stacked_lanes: int  # those whose stack is where the runtimes put it
    overflowed_lanes: int
    region: Ref[ZoneRange]  # the last one looked up
    loading: Annotated[Array[int], MAX_REGISTERS]  # the serial number of a load whose value is unused
    anchors: Annotated[Array[int], MAX_REGISTERS]
    is_walking: Annotated[Array[bool], MAX_REGISTERS]  # used as a pointer since it was written
    late: Annotated[Array[LateLoad], MAX_REGISTERS]
    first_arrivals: Annotated[Array[Record], MAX_LANES]  # at a barrier, on the first side of each split
    # The rest are for Muon.
    conflict_at: int  # its last access with a bank conflict
    sweep_from: int  # the first of its latest global loads that have read one line after another
    sweep_end: int  # the line that would carry them on
    swept_lines: int
    swept_at: int  # the load with which they had read as many lines as the L0 holds
    feeds_shared: int  # the latest global load on which one of its shared accesses depends
    last_global: Record
    last_change: Record  # of global memory
    operands: Awaited  # of its current instruction
    awaited: Array[Awaited]  # for each register


class LineCopy(Struct):
    """A load that may have brought a line into an L1."""

    load: Record
    unordered_words: int  # those that it may have fetched before another core's store
    exposed_words: int  # those that its own core may have stored while it was under way
    exposed_store: Record  # the last of these
    has_rival: bool  # another fetch of its bank may have been under way beside it


class CommandOrder(Struct):
    """Where a Gemmini command stands."""

    serial: int
    view_number: int  # of its sender's clocks
    open_loop: int  # the serial number of a loop that may run beside it
    overwriting_loop: int  # the same for an MX loop's store, which only adding products hold back
    turn: int  # its sender's
    is_window: bool  # it is no command, but stands for a store to the requantizer's window


class GemminiWatch(Struct):
    actor: Ref[Actor]
    views: Array[int]  # a ring of the clocks under which commands were sent
    view_count: int
    last_sender: int
    last_lessons: int
    open_loop: int  # the serial number of the last loop, unless a command that waits for it has followed
    is_overwriting: bool  # whether the MX unit's last loop replaces the accumulator's sums
    loop_count: int
    loops: Annotated[Array[int], KNOWN_LOOPS]
    register_store: Record  # the last one
    accumulator: Array[Record]  # the last write and the last read of each row
    # The rest are the last accesses to parts of the MX unit.
    scale_store: Record
    window_store: Record
    table_stores: Annotated[Array[Record], TABLE_SETS * TABLE_SET_BYTES // 4]
    buffer_writes: Annotated[Array[Record], MX_BUFFERS]
    buffer_reads: Annotated[Array[Record], MX_BUFFERS]


class CoreWatch(Struct):
    actors: Array[Actor]
    gemminis: Array[GemminiWatch]
    shared_blocks: Array[int]
    waiting: int  # the warps at barriers
    runtime_mark: int
    lines: Array[U32]  # for each set of the L1, a ring of line numbers plus 1
    copies: Array[LineCopy]
    fills: Array[int]
    exposed_copies: int
    last_fetches: Array[int]  # for each bank, the place of its newest copy plus 1
    write_requests: int
    requests_at_barrier: int
    l2_lines: Array[int]  # for each set of the L2, that count above the last line that it wrote
    last_fence: Record  # that flushed its cache
    set_conflicts: int  # since the last barrier


class Visit(Struct):
    """The access that is being checked."""

    actor: Ref[Actor]
    clocks: Array[int]
    completion: int  # where the clock starts that says what is complete in its address space
    record: Record
    address: int
    turn: int
    is_guarded: bool  # these two are of Gemmini's visits
    open_loop: int


class Answer(Struct):
    places: int
    topic: U32
    value: U32


class Sanitizer(Struct):
    serial: int
    actor_count: int
    reach: int  # how many actors one can have heard of: its cluster's, until a flag has passed between two
    clock_count: int  # those in use
    global_completion: int  # the `completion` of a visit to global memory
    follows_handovers: bool  # the last two clocks are in use
    settled: int  # where the clock starts up to which no access to shared memory needs a closer look
    checks_staleness: bool
    is_out_of_order: bool
    written_line: int  # of the store that is being checked, the last one
    awaits_loads: bool  # a product waits for another loop's loads
    l2_set_mask: int
    register_count: int
    stack_top: int
    stack_bottom: int
    block_mark_count: int
    block_marks: Array[BlockMark]
    actors: Array[Actor]
    cores: Array[CoreWatch]
    global_tables: Array[int]  # for each page, the address of a table of blocks
    free: int
    free_end: int
    regions: Array[ZoneRange]  # they cover the address space, in order
    region_count: int
    main_pc: int
    exit_pc: int
    line_shift: int
    set_mask: int
    ways: int
    ring_size: int
    splits_before: int
    active_before: int
    visit: Visit
    other: Record  # the earlier access of a report
    caching_load: Record  # of a stale read
    footprint: Footprint
    answers: Annotated[Array[Answer], 1 << ANSWER_BITS]
