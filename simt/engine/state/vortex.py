"""Timing state of Vortex's pipeline. Warps are named by bits of masks."""

from typing import Annotated

from simt.engine.native.layout import I32, U8, U16, U32, Array, LineStruct, Struct
from simt.engine.state.lanes import ACCESS_COUNT
from simt.engine.state.memory import MAX_WARPS, REGISTER_NAMES, MicroOp
from simt.target.isa.ops import KIND_COUNT, UNIT_COUNT

WHEEL_SLOTS = 64  # how far ahead, in cycles, a core can plan
WHEEL_MASK = WHEEL_SLOTS - 1
OPERAND_RING = 8
MULTIPLY_RING = 64
FETCH_RING = 8
DIVISION_RING = 32
STORE_RESULTS = 2
HISTORY_RING = 64


class Slot(Struct):
    """The warps for which something happens in one cycle."""

    schedulable: U32
    issuable: U32
    committing: U32
    arriving: Annotated[Array[U32], UNIT_COUNT]


class VortexTiming(Struct):
    """The config's timing values, as the pipeline uses them."""

    buffer_depth: int
    buffer_mask: int
    fetch_starts_at: int
    prefetches: bool  # on the host: it pays only once the cores' state outgrows its cache
    has_tensor_unit: bool
    has_wgmma: bool
    alu_blocks: int
    alu_groups: int
    stages: Annotated[Array[int], KIND_COUNT]
    # For each kind, then again for bf16: the cycles by which a warp outlasts its first lanes' way in.
    extra_passes: Annotated[Array[U8], 2 * KIND_COUNT]
    fpu_slots: int
    divide_interval: int
    barrier_cycles: int
    lsu_queue: int
    lsu_loads: int
    lane_buffer: int
    fence_waits_for_stores: bool
    has_phantom_fences: bool
    empty_slot: Slot


class Fetched(Struct):
    """An entry of a warp's instruction buffer."""

    decoded_at: int
    micro_op: MicroOp


class Ticket(Struct):
    """An issued micro-op on its way to its unit."""

    cycle: int  # when it issued; once past the operand queue, when it left that
    serial: U32
    unit: U8
    kind: U8
    rd: U8
    detail: U8  # LSU: the access. Tensor: the step. FPU: 1 for bf16


class Results(Struct):
    """What the units offer one warp's commit stage in one cycle."""

    units: U16
    finishing: U8  # the units whose result is the last part of its instruction
    rd: Annotated[Array[U8], UNIT_COUNT]


class VortexWarp(LineStruct):
    """Kept small, with its large arrays elsewhere: a core's warps should share few of the host's pages."""

    index: U8
    is_held: bool  # the last instruction fetched decides the next PC
    is_missing: bool
    blocker: U8  # of the registers that the next instruction waits for, the one whose cause is blamed
    step: U8  # within an instruction of several micro-ops
    accumulators: U8  # the first of those registers, within an HMMA
    buffer_origin: U8  # the low bits of `fetched` when the buffer was last empty
    commit_pointer: U8
    fetch_pc: U32
    last_line: I32  # of its last hit in the instruction cache, until a line is replaced
    buffer: Array[Fetched]
    fetched: int
    issued: int
    queued: int
    dispatched: int
    in_flight: int
    dispatched_at: int
    committed_at: int
    arbitrated_at: int
    buffer_free_at: Annotated[Array[int], UNIT_COUNT]
    operands: Annotated[Array[Ticket], OPERAND_RING]
    buffered: Annotated[Array[Ticket], UNIT_COUNT]
    serials: Array[U32]  # of `results`, for each unit; kept only for the event log
    results: Annotated[Array[Results], WHEEL_SLOTS]
    # The scoreboard: 0 if the register is free, else a `Cause` in the byte above the register's own number.
    awaited: Annotated[Array[U16], REGISTER_NAMES]


class Product(Struct):
    cycle: int
    serial: U32
    warp: U8
    rd: U8


class Multiplier(Struct):
    started: int
    finished: int
    products: Annotated[Array[Product], MULTIPLY_RING]


class Alu(Struct):
    waiting: int
    pointer: int
    multiplying: int  # blocks
    multipliers: Array[Multiplier]


class Division(Struct):
    warp: int
    ticket: Ticket


class Fpu(Struct):
    waiting: int
    pointer: int
    free_at: int
    divider_free_at: int
    outputs: int  # bit n: a result leaves n cycles after `outputs_from`
    outputs_from: int
    divisions_in: int
    divisions_out: int
    divisions: Annotated[Array[Division], DIVISION_RING]  # that wait for the divider


class Sfu(Struct):
    waiting: int
    pointer: int
    pointer_at: int
    packets_left: int
    packets_sent: int
    next_packet_at: int
    warp: int  # whose packet is in the execute stage, or -1
    is_first: bool
    is_last: bool
    ticket: Ticket


class TensorUnit(Struct):
    waiting: int
    unfinished: int  # instructions in the wgmma unit
    reading_at: int  # the last cycle in which that unit read an accumulator
    pointer: int
    free_at: int


class FetchRequest(Struct):
    cycle: int
    pc: U32
    warp: U8


class StoreResult(Struct):
    warp: U8
    serial: U32


class QueuedOperation(Struct):
    """One of warp 0's micro-ops, as the output of its operand queue shows it."""

    arrives_at: int
    leaves_at: int
    looks_like_fence: bool


class Lsu(Struct):
    waiting: int  # warps
    pointer: int
    pointer_at: int  # from this cycle on it has stepped in each, as some warp has been waiting
    current: int  # the access in the execute stage, or -1
    idle_since: int  # of that stage
    echo_at: int  # when that stage, if idle, shows warp 0's last fence again; 0 for never
    holds_write: bool  # these two describe `current`
    holds_fence: bool
    is_fencing: bool
    is_storing: bool  # a store was unanswered at a lane port when the cycle began
    queued: int
    dequeued: int
    unsent: int  # lanes of the queue's head; 0 if it is empty
    loads: int
    drained_at: int
    last_look_alike: int  # the last position in `history` at which a look-alike of a fence can show
    collected_at: int
    store_count: int
    store_results: Annotated[Array[StoreResult], STORE_RESULTS]
    queue: Annotated[Array[U8], ACCESS_COUNT]
    history: Annotated[Array[QueuedOperation], HISTORY_RING]


class VortexCore(Struct):
    planned: int  # occupied slots of the wheel
    schedulable: int
    pointer: int
    scheduled_at: int
    tensor_or_sfu: int  # not 0 while either has work
    overfull_warp: int  # picked by the scheduler with no room in its buffer, or -1
    issuable: int
    blocked: int  # by the scoreboard
    backed_up: int  # by the operand queue
    alu: Alu
    fpu: Fpu
    sfu: Sfu
    tensor: TensorUnit
    requested: int
    accepted: int
    requests: Annotated[Array[FetchRequest], FETCH_RING]
    wheel: Annotated[Array[Slot], WHEEL_SLOTS]
    lsu: Lsu
    warps: Annotated[Array[VortexWarp], MAX_WARPS]
