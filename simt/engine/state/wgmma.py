"""State of a core's Hopper-style tensor unit, and the shape of its instruction."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Struct
from simt.engine.state.memory import MAX_WARPS
from simt.engine.state.vortex import Ticket

ROW_WORDS = 8
ROW_BYTES = 4 * ROW_WORDS
OPERAND_ROWS = 32
OPERAND_BYTES = OPERAND_ROWS * ROW_BYTES
STEPS = 128  # each adds eight values of k to one register
MAX_PENDING = 15
PENDING_RING = 16
QUEUE_DEPTH = 2


class WarpProducts(Struct):
    """A warp's wgmmas, counted as they pass each point."""

    issued: int
    accepted: int
    finished: int
    offsets: Annotated[Array[U32], 2 * PENDING_RING]  # of A and of B in shared memory


class OperandPort(Struct):
    """Reads A or B. It counts rows on from one instruction to the next."""

    offset: int  # of the operand
    rows_read: int
    missing_words: int  # of the row that has been asked for; 0 if there is none
    request: int  # its place among the arbiter's rows
    arrives_at: Annotated[Array[int], OPERAND_ROWS]
    values: Annotated[Array[U32], OPERAND_ROWS * 2 * ROW_WORDS]  # as binary32


class QueuedProduct(Struct):
    warp: int
    ticket: Ticket


class WgmmaUnit(Struct):
    queued: int
    dequeued: int
    accepted: int
    accepts_at: int
    steps: int
    started_at: int  # the first step of the current instruction
    finished: int
    finishes_at: int  # when the last step of instruction number `finished` is written back
    stalled: int  # warps already known to wait for the register port
    queue: Annotated[Array[QueuedProduct], QUEUE_DEPTH]
    owners: Annotated[Array[U8], PENDING_RING]  # the warp of each accepted instruction
    a: OperandPort
    b: OperandPort
    warps: Annotated[Array[WarpProducts], MAX_WARPS]
