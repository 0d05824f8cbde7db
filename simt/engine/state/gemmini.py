"""A Gemmini matrix unit. Numbers inside it are binary32 bits, whatever type they are rounded to."""

from typing import Annotated

from simt.engine.native.layout import U32, Array, Ref, Struct
from simt.engine.state.caches import Port
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, LOOP_STAGE_COUNT
from simt.engine.state.mx import Mx, MxSettings
from simt.engine.state.sanitizer import CommandOrder

MAX_DIM = 32
REQUEST_BYTES = 64  # the most that the DMA asks for at a time
REGISTER_BITS = 8  # of an offset in a unit's window
NO_WORD = -1
NO_ROW = -1
CISC_COMMANDS = 3  # that one word can stand for
LOAD_STATES = 3
LOOP_SLOTS = 2

COMMAND_QUEUE = 6
CISC_QUEUE = 4
INBOX_RING = 1024
QUEUE_RING = 8
STATION_RING = 32
RESULT_RING = 256
ARRIVAL_RING = 32
WRITE_RING = 8
MAX_REQUESTS = 64


class Command(Struct):
    funct: int
    rs1: int
    rs2: int
    # Who sent it. What a CISC word or a loop generates inherits these.
    core: int
    warp: int
    pc: int
    word: int  # the CISC word that it comes from, or NO_WORD
    order: CommandOrder
    matrix: int  # of a loop's load or store: the address of the whole matrix; of a product: the bounds
    block_edge: int  # of an MX loop, by the format sent before it
    ready_at: int  # when it can leave the queue that holds it
    is_from_loop: bool
    ends_word: bool
    has_waited: bool


class Complaint(Struct):
    """The first case of a `Problem`."""

    count: int
    cycle: int
    unit: int
    role: int
    first: int
    last: int
    command: Command


class GemminiOperand(Struct):
    """Part of the scratchpad or the accumulator. Rows and columns are those stored, before any transpose."""

    space: int
    row: int
    end: int  # one past the last row touched
    rows: int
    columns: int
    step: int
    block_step: int  # from one DIM of columns to the next
    adds: bool
    is_raw: bool
    is_transposed: bool


class GemminiOp(Struct):
    """A checked command, with the configuration that was in force when it came."""

    command: Command
    action: int
    controller: int
    source: GemminiOperand  # of a store; a compute's A; a preload's B
    bias: GemminiOperand
    target: GemminiOperand
    address: int  # in global memory
    stride: int
    size: int  # of an element there
    scale: int
    is_scaled: bool
    has_relu: bool
    mx: MxSettings
    first_group: int  # of C, in an MX store
    # In the reservation station.
    is_finished: bool
    guards_sources: bool
    started_at: int
    writes_left: int
    is_awaited: bool  # by a command of another controller
    waits_for: Annotated[Array[int], CONTROLLER_COUNT]  # how many of each controller's must have finished


class LoadState(Struct):
    is_set: bool
    is_shrunk: bool
    block_step: int
    stride: int
    scale: int


class Settings(Struct):
    loads: Annotated[Array[LoadState], LOAD_STATES]
    store_stride: int
    store_scale: int
    has_relu: bool
    execute_is_set: bool
    transposes_a: bool
    transposes_b: bool
    has_preload: bool
    a_step: int
    c_step: int
    result: GemminiOperand  # as the last preload named it


class Walk(Struct):
    """A loop stage's way through a matrix of blocks. The compute stage uses only the two counts."""

    count: int
    generated: int
    funct: int
    height: int
    width: int
    missing_rows: int
    missing_columns: int
    group: int  # blocks in a command
    goes_by_rows: bool
    local: int
    address: int
    stride: int
    size: int


class LoopSlot(Struct):
    command: Command
    padding: int
    bounds: int
    addresses: Annotated[Array[int], 4]  # of A, B, D and C
    strides: Annotated[Array[int], 4]
    functs_taken: int  # a bit for each that has ever written this slot
    a_start: int
    b_end: int
    # Where the compute stage finds its matrices.
    a_row: int
    b_row: int
    c_row: int
    generated_at: int  # its latest command
    walks: Annotated[Array[Walk], LOOP_STAGE_COUNT]


class CommandQueue(Struct):
    entered: int
    left: int
    mask: int
    commands: Array[Command]


class Station(Struct):
    """One controller's share of the reservation station."""

    entered: int
    issued: int
    started: int  # by the controller
    retired: int  # all before this one have finished
    unfinished: int
    loop_commands: int  # generated and unfinished
    operations: Array[GemminiOp]


class RowPort(Struct):
    """An access to one scratchpad row, which a bank may grant a few words at a time."""

    is_open: bool
    missing: int  # words
    rows_done: int
    request: int  # this cycle's index in the banks' requests
    first_word: int
    first_sub_bank: int


class ResultRow(Struct):
    due_at: int
    operation: Ref[GemminiOp]
    y: int
    values: Annotated[Array[U32], MAX_DIM]


class Passes(Struct):
    """The execute controller."""

    computes: bool
    preloads: bool
    compute: Ref[GemminiOp]
    preload: Ref[GemminiOp]
    started_at: int
    length: int
    step: int
    is_transposing: bool  # the weights have yet to leave the transposer
    has_second_entry: bool  # the next compute holds its preload's entry in the station too
    is_second_from_loop: bool
    produced: int
    delivered: int
    delivered_at: int
    added_at: int
    results: Array[ResultRow]


class Places(Struct):
    """Places that are taken one by one, and come free some cycles after they are returned."""

    count: int
    taken: int
    returned: int
    free_at: Annotated[Array[int], MAX_REQUESTS]


class Read(Struct):
    """A request of the stream reader."""

    operation: Ref[GemminiOp]
    y: int
    address: int  # these two bound the bytes that are wanted and not yet passed on
    end: int
    received_to: int


class Arrival(Struct):
    """What one request has for one block of a row."""

    operation: Ref[GemminiOp]
    y: int
    block: int
    ends_part: bool
    ready_at: int


class Loader(Struct):
    is_requesting: bool
    operation: Ref[GemminiOp]
    y: int
    address: int  # these two bound what is left to ask for of the row
    end: int
    used_reads: int
    arrived: int
    written: int
    commands: Places
    requests: Places
    reads: Annotated[Array[Read], MAX_REQUESTS]
    arrivals: Annotated[Array[Arrival], ARRIVAL_RING]


class StoredPart(Struct):
    ready_at: int
    row: int  # of the scratchpad, or NO_ROW
    address: int  # these two bound a row in global memory, if this is its last part
    end: int


class Storer(Struct):
    is_active: bool
    has_read: bool  # the accumulator, in the last cycle
    is_holding: bool
    is_draining: bool  # an acknowledgement is on its way to a writer
    operation: Ref[GemminiOp]
    y: int
    block: int
    read: int  # these two count `parts`
    taken: int
    made: int  # and these `writes`
    sent: int
    last_beat_at: int
    drained_at: int
    held: StoredPart
    requests: Places
    parts: Annotated[Array[StoredPart], WRITE_RING]
    writes: Annotated[Array[StoredPart], WRITE_RING]


class Traffic(Struct):
    commands: int
    macs: int
    dma_bytes_read: int
    dma_bytes_written: int
    smem_bytes_read: int
    smem_bytes_written: int
    mesh_cycles: int
    mesh_stall_cycles: int


class Gemmini(Struct):
    index: int  # in its cluster
    cluster: int
    is_mx: bool
    mx: Ref[Mx]
    dim: int
    stride: int  # words from one row of a block, or of the accumulator, to the next
    element_bytes: int
    accumulator_bytes: int
    has_half_sums: bool
    row_bytes: int
    scratchpad_rows: int
    accumulator_rows: int
    nowhere_bits: int  # a local address with all of these set names nothing
    request_blocks: int
    scale_cycles: int  # of the multipliers that loads and stores pass
    generation: int
    tile_i: int
    tile_j: int
    tile_k: int
    arguments: Annotated[Array[U32], 4]  # the halves of rs1 and rs2
    settings: Settings
    accumulator: Array[U32]
    weights: Array[U32]
    idle_weights: Array[U32]
    expanded_format: int  # 1 + that in which the MX unit has read these weights, or 0
    inputs: Array[U32]
    biases: Array[U32]
    row: Annotated[Array[U32], MAX_DIM]  # the elements on their way
    loops: Annotated[Array[LoopSlot], LOOP_SLOTS]
    loops_started: int
    loops_retired: int
    running_loops: int
    c_half: int
    d_half: int
    sent: Annotated[Array[Command], CISC_COMMANDS]  # by the instruction that is executing
    operation: GemminiOp  # of a functional run
    traffic: Traffic
    # Timing.
    port: Port
    inbox: CommandQueue  # sent by a core, in program order, and not yet taken
    waiting_words: int
    busy_at: int  # the latest cycle in which it is known to have been busy
    queue: CommandQueue
    unrolled: CommandQueue  # between the loop unit and the reservation station
    stations: Annotated[Array[Station], CONTROLLER_COUNT]
    passes: Passes
    loader: Loader
    storer: Storer
    requesting: int  # row ports
    banks_read: int  # in this cycle
    row_ports: Annotated[Array[RowPort], 6]


class Gemminis(Struct):
    """A cluster's units."""

    wake_at: Annotated[Array[int], 1]
    ticked_at: int
    requesting: int  # units
    units: Array[Gemmini]
