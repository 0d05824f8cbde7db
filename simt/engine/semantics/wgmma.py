"""The Hopper-style tensor instruction. A timed run hands it to `timing/wgmma.py`, which calls each step."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.halves import half_to_float
from simt.engine.native.layout import U32, Array, Words
from simt.engine.native.vectors import float_add, lane_numbers, load, load_fours, permute, select, store
from simt.engine.semantics.basics import NO_LANE, read_lane, stop
from simt.engine.semantics.floating import canonical
from simt.engine.semantics.memory import window_offset, word_index
from simt.engine.semantics.tensor import FLOAT_REGISTERS, add_rounded, multiply_rounded
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import PAGE_BITS, VECTOR_LANES, MicroOp
from simt.engine.state.wgmma import (
    OPERAND_BYTES,
    OPERAND_ROWS,
    PENDING_RING,
    ROW_BYTES,
    ROW_WORDS,
    STEPS,
    OperandPort,
)

_SECOND_ROW_LANES = 0b1100_1100
_STEP_MACS = 64


@inlined
def _buffered_row(port: OperandPort, row: int) -> Array[U32]:
    """A row holds eight values of k for two rows of A or two columns of B: the even ones, then the odd."""
    return port.values + (row & (OPERAND_ROWS - 1)) * 2 * ROW_WORDS


@inlined
def read_row(core: Core, port: OperandPort, row: int) -> None:
    offset = port.offset + (row & (OPERAND_ROWS - 1)) * ROW_BYTES
    words = load(core.window[offset >> PAGE_BITS].words + word_index(offset))
    words = permute(words, (lane_numbers() >> 1) + ((lane_numbers() & 1) << 2))  # the two lie side by side
    store(_buffered_row(port, row), half_to_float(words))
    store(_buffered_row(port, row) + ROW_WORDS, half_to_float(words >> 16))


@inlined
def _pair(values: Array[U32], word: int, second_lanes: Words) -> Words:
    """One value of k from both halves of a buffered row."""
    four = values + 2 * (word & 2)
    return permute(load_fours(four, four), (lane_numbers() & 4) + 2 * (word & 1) + second_lanes)


@inlined
def _product(to_fp16: bool, a: Array[U32], b: Array[U32], word: int) -> Words:
    lane = lane_numbers()
    left = select(_SECOND_ROW_LANES, _pair(a + 2 * ROW_WORDS, word, lane & 1), _pair(a, word, lane & 1))
    return multiply_rounded(to_fp16, left, _pair(b, word, lane >> 2))


@inlined
def _word_product(to_fp16: bool, a: Array[U32], b: Array[U32], word: int) -> Words:
    return add_rounded(
        to_fp16, _product(to_fp16, a, b, word), _product(to_fp16, a + ROW_WORDS, b + ROW_WORDS, word)
    )


@inlined
def _step(to_fp16: bool, core: Core, warp: Warp, step: int) -> None:
    a = _buffered_row(core.wgmma.a, (step >> 2 & 24) + (step & 6))
    b = _buffered_row(core.wgmma.b, (step >> 2 & 30) + (step & 1))
    low = add_rounded(to_fp16, _word_product(to_fp16, a, b, 0), _word_product(to_fp16, a, b, 1))
    high = add_rounded(to_fp16, _word_product(to_fp16, a, b, 2), _word_product(to_fp16, a, b, 3))
    accumulator = warp.registers + (FLOAT_REGISTERS + (step & 31)) * VECTOR_LANES
    store(accumulator, canonical(float_add(load(accumulator), add_rounded(to_fp16, low, high))))


@inlined
def compute_step(machine: Machine, core: Core, warp: Warp, step: int) -> None:
    """Steps pass over f0 to f31 once for each eight values of k. They ignore the thread mask."""
    if machine.tensor_rounds_to_fp16:
        _step(True, core, warp, step)
    else:
        _step(False, core, warp, step)
    machine.tensor_macs += _STEP_MACS


@inlined
def _operand_offset(machine: Machine, core: Core, warp: Warp, register: int) -> int:
    """Negative, with the run stopped, if the unit cannot read the operand."""
    address = read_lane(machine, warp, register, 0)
    offset = window_offset(address)
    if offset % ROW_BYTES != 0 or offset + OPERAND_BYTES > machine.shared_bytes:
        stop(machine, core, warp, Stop.WGMMA_OPERAND, address, 0)
        return -1
    return offset


@outlined
def execute_wgmma(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    if machine.lanes != VECTOR_LANES or warp.mask & 1 == 0:
        stop(machine, core, warp, Stop.WGMMA_LANES, warp.mask, NO_LANE)
        return
    a = _operand_offset(machine, core, warp, micro_op.rs1)
    b = _operand_offset(machine, core, warp, micro_op.rs2)
    if a < 0 or b < 0:
        return
    unit = core.wgmma
    if machine.is_functional:
        unit.a.offset = a
        unit.b.offset = b
        for row in range(OPERAND_ROWS):
            read_row(core, unit.a, row)
            read_row(core, unit.b, row)
        for step in range(STEPS):
            compute_step(machine, core, warp, step)
    else:
        products = unit.warps[warp.index]
        offsets = products.offsets + 2 * (products.issued & (PENDING_RING - 1))
        offsets[0] = a
        offsets[1] = b
        products.issued += 1
