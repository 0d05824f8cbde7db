"""The tensor cores' arithmetic, and the Volta-style instruction, HMMA."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.halves import half_to_float, round_to_half
from simt.engine.native.layout import U32, Array, Words
from simt.engine.native.vectors import (
    float_add,
    float_multiply,
    lane_numbers,
    load,
    load_fours,
    permute,
)
from simt.engine.semantics.basics import NO_LANE, read_vector, stop, write_vector
from simt.engine.semantics.floating import canonical
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.micro_op import Variant

FRAGMENT_REGISTERS = 8
FLOAT_REGISTERS = 32  # f0
A_REGISTERS = FLOAT_REGISTERS
B_REGISTERS = A_REGISTERS + FRAGMENT_REGISTERS
ACCUMULATORS = B_REGISTERS + FRAGMENT_REGISTERS


@inlined
def accumulator_register(micro_op: MicroOp, index: int) -> int:
    return ACCUMULATORS + FRAGMENT_REGISTERS * (micro_op.variant == Variant.OTHER_ACCUMULATORS) + index


@inlined
def add_rounded(to_fp16: bool, left: Words, right: Words) -> Words:
    """binary32 has over twice binary16's bits, so rounding to each in turn is the same as rounding once."""
    total = float_add(left, right)
    return round_to_half(total) if to_fp16 else total


@inlined
def multiply_rounded(to_fp16: bool, left: Words, right: Words) -> Words:
    product = float_multiply(left, right)
    return round_to_half(product) if to_fp16 else product


@inlined
def _product(to_fp16: bool, a: Words, b: Words, index: int) -> Words:
    lane = lane_numbers()
    return multiply_rounded(
        to_fp16, permute(a, (lane & 5) + (index & 2)), permute(b, (lane & 6) + (index & 1))
    )


@inlined
def _word_product(is_fp16: bool, to_fp16: bool, a: Words, b: Words, index: int) -> Words:
    """For accumulator `index`. A word with two fp16 values gives the sum of two products."""
    if not is_fp16:
        return _product(False, a, b, index)
    low = _product(to_fp16, half_to_float(a), half_to_float(b), index)
    high = _product(to_fp16, half_to_float(a >> 16), half_to_float(b >> 16), index)
    return add_rounded(to_fp16, low, high)


@inlined
def _add_pair(
    is_fp16: bool, to_fp16: bool, total: Words, a: Array[U32], b: Array[U32], lanes: int, index: int
) -> Words:
    """Add the products of two registers of A and two of B. With 8 lanes, all take their columns from four."""
    upper = 0 if lanes == VECTOR_LANES else 4
    even = _word_product(is_fp16, to_fp16, load(a), load_fours(b, b + upper), index)
    odd = _word_product(is_fp16, to_fp16, load(a + lanes), load_fours(b + lanes, b + (lanes + upper)), index)
    return float_add(total, add_rounded(to_fp16, even, odd))


@inlined
def _accumulate(machine: Machine, warp: Warp, micro_op: MicroOp, is_fp16: bool, to_fp16: bool) -> None:
    """Four accumulators at a time, as they share their operands."""
    lanes = machine.lanes
    for first in range(0, lanes, VECTOR_LANES):
        for index in range(0, FRAGMENT_REGISTERS, 4):
            register = accumulator_register(micro_op, index)
            a = warp.registers + (A_REGISTERS * lanes + first)
            b = warp.registers + (B_REGISTERS * lanes + (index if lanes == 8 else (first & 8) + 4 * index))
            sum0 = read_vector(machine, warp, register, first)
            sum1 = read_vector(machine, warp, register + 1, first)
            sum2 = read_vector(machine, warp, register + 2, first)
            sum3 = read_vector(machine, warp, register + 3, first)
            for _ in range(FRAGMENT_REGISTERS // 2):
                sum0 = _add_pair(is_fp16, to_fp16, sum0, a, b, lanes, 0)
                sum1 = _add_pair(is_fp16, to_fp16, sum1, a, b, lanes, 1)
                sum2 = _add_pair(is_fp16, to_fp16, sum2, a, b, lanes, 2)
                sum3 = _add_pair(is_fp16, to_fp16, sum3, a, b, lanes, 3)
                a, b = a + 2 * lanes, b + 2 * lanes
            write_vector(machine, warp, register, first, canonical(sum0))
            write_vector(machine, warp, register + 1, first, canonical(sum1))
            write_vector(machine, warp, register + 2, first, canonical(sum2))
            write_vector(machine, warp, register + 3, first, canonical(sum3))


@outlined
def execute_hmma(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    if machine.lanes != 8 and machine.lanes != 32:
        stop(machine, core, warp, Stop.TENSOR_LANES, 0, NO_LANE)
        return
    if machine.tensor_rounds_to_fp16:
        _accumulate(machine, warp, micro_op, True, True)
    elif machine.tensor_is_fp16:
        _accumulate(machine, warp, micro_op, True, False)
    else:
        _accumulate(machine, warp, micro_op, False, False)
    depth = 2 * FRAGMENT_REGISTERS if machine.tensor_is_fp16 else FRAGMENT_REGISTERS
    machine.tensor_macs += machine.lanes * FRAGMENT_REGISTERS * depth
