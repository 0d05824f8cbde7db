"""RV32I and RV32M arithmetic."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import set_bits, signed_word
from simt.engine.native.vectors import (
    less_unsigned,
    multiply_high,
    select,
    shift_right_signed,
    splat,
    where_less,
)
from simt.engine.semantics.basics import read_lane, read_vector, write_lane, write_vector
from simt.engine.state.machine import Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.ops import Op

_QUOTIENTS = frozenset({Op.DIV, Op.DIVU})


@inlined
def ones_where(mask: int) -> Words:
    return select(mask, splat(1), splat(0))


@inlined
def _if_negative(sign: Words, value: Words) -> Words:
    return shift_right_signed(sign, splat(31)) & value


@inlined
def integer_result(op: int, a: Words, b: Words, pc: int) -> Words:
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.LUI:
        return b
    if op == Op.AUIPC:
        return b + pc
    if op == Op.SLL:
        return a << (b & 31)
    if op == Op.SRL:
        return a >> (b & 31)
    if op == Op.SRA:
        return shift_right_signed(a, b & 31)
    if op == Op.SLT:
        return where_less(a, b, splat(1), splat(0))
    if op == Op.SLTU:
        return ones_where(less_unsigned(a, b))
    if op == Op.XOR:
        return a ^ b
    if op == Op.OR:
        return a | b
    if op == Op.AND:
        return a & b
    if op == Op.MUL:
        return a * b
    # A negative factor read as unsigned is 2^32 too large, which adds the other factor to the upper half.
    if op == Op.MULH:
        return multiply_high(a, b) - _if_negative(a, b) - _if_negative(b, a)
    if op == Op.MULHSU:
        return multiply_high(a, b) - _if_negative(a, b)
    return multiply_high(a, b)


@inlined
def execute_integer(machine: Machine, warp: Warp, micro_op: MicroOp) -> None:
    for first in range(0, machine.lanes, VECTOR_LANES):
        a = read_vector(machine, warp, micro_op.rs1, first)
        # An unused register field names x0 and an unused immediate is 0, so their sum is the operand.
        b = read_vector(machine, warp, micro_op.rs2, first) + micro_op.imm
        write_vector(machine, warp, micro_op.rd, first, integer_result(micro_op.op, a, b, warp.pc))


@inlined
def _quotient(a: int, b: int) -> int:
    """Rounds toward zero and never traps. The one overflow, INT_MIN / -1, wraps when it is stored."""
    if b == 0:
        return -1
    magnitude = abs(a) // abs(b)
    return magnitude if (a < 0) == (b < 0) else -magnitude


@outlined
def execute_divide(machine: Machine, warp: Warp, micro_op: MicroOp) -> None:
    op = micro_op.op
    for lane in set_bits(warp.mask):
        a = read_lane(machine, warp, micro_op.rs1, lane)
        b = read_lane(machine, warp, micro_op.rs2, lane)
        if op == Op.DIV or op == Op.REM:
            a = signed_word(a)
            b = signed_word(b)
        quotient = _quotient(a, b)
        write_lane(machine, warp, micro_op.rd, lane, quotient if op in _QUOTIENTS else a - quotient * b)
