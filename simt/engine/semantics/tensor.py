"""The tensor cores' arithmetic, and the Volta-style instruction, HMMA."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.halves import half_to_float, round_to_half
from simt.engine.native.layout import Words
from simt.engine.native.vectors import float_add, float_multiply, lane_numbers, permute, select, splat
from simt.engine.semantics.basics import NO_LANE, read_vector, stop, write_vector
from simt.engine.semantics.floating import nan_lanes
from simt.engine.semantics.rounding import CANONICAL_NAN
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
def canonical(value: Words) -> Words:
    return select(nan_lanes(value), splat(CANONICAL_NAN), value)


@inlined
def _rounded(machine: Machine, value: Words) -> Words:
    """binary32 has over twice binary16's bits, so rounding to each in turn is the same as rounding once."""
    return round_to_half(value) if machine.tensor_rounds_to_fp16 else value


@inlined
def add_rounded(machine: Machine, left: Words, right: Words) -> Words:
    """An adder of the dot-product tree."""
    return _rounded(machine, float_add(left, right))


@inlined
def multiply_halves(machine: Machine, left: Words, right: Words) -> Words:
    """The sum of the two products of words that each hold two fp16 values."""
    low = float_multiply(half_to_float(left), half_to_float(right))
    high = float_multiply(half_to_float(left >> 16), half_to_float(right >> 16))
    return add_rounded(machine, _rounded(machine, low), _rounded(machine, high))


@inlined
def _multiply(machine: Machine, left: Words, right: Words) -> Words:
    return multiply_halves(machine, left, right) if machine.tensor_is_fp16 else float_multiply(left, right)


@inlined
def _accumulate(machine: Machine, warp: Warp, total: Words, first: int, index: int) -> Words:
    """Add to eight lanes of accumulator `index` the products of their rows of A and columns of B."""
    lane = lane_numbers()
    row_lanes = (lane & 5) + (index & 2)
    if machine.lanes == VECTOR_LANES:
        column_first = 0
        column_lanes = (lane & 2) + (index & 5)
    else:
        column_first = (first & 8) + 4 * (index & 4)
        column_lanes = (lane & 6) + (index & 1)
    for k in range(0, FRAGMENT_REGISTERS, 2):
        even = _multiply(
            machine,
            permute(read_vector(machine, warp, A_REGISTERS + k, first), row_lanes),
            permute(read_vector(machine, warp, B_REGISTERS + k, column_first), column_lanes),
        )
        odd = _multiply(
            machine,
            permute(read_vector(machine, warp, A_REGISTERS + k + 1, first), row_lanes),
            permute(read_vector(machine, warp, B_REGISTERS + k + 1, column_first), column_lanes),
        )
        total = float_add(total, add_rounded(machine, even, odd))
    return canonical(total)


@outlined
def execute_hmma(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    if machine.lanes != 8 and machine.lanes != 32:
        stop(machine, core, warp, Stop.TENSOR_LANES, 0, NO_LANE)
        return
    for first in range(0, machine.lanes, VECTOR_LANES):
        for index in range(FRAGMENT_REGISTERS):
            register = accumulator_register(micro_op, index)
            total = _accumulate(machine, warp, read_vector(machine, warp, register, first), first, index)
            write_vector(machine, warp, register, first, total)
    depth = 2 * FRAGMENT_REGISTERS if machine.tensor_is_fp16 else FRAGMENT_REGISTERS
    machine.tensor_macs += machine.lanes * FRAGMENT_REGISTERS * depth
