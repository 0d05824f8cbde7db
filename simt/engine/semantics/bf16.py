"""bf16 arithmetic. An operand is the low half of its register, and a result is sign-extended.

Moved to the upper half, a bf16 is the fp32 of the same value, so the fp32 code does the work.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import seldom, set_bits, signed_word
from simt.engine.native.vectors import (
    equal,
    float_add,
    float_multiply,
    less_unsigned,
    select,
    shift_right_signed,
    splat,
)
from simt.engine.semantics import rounding
from simt.engine.semantics.basics import (
    NO_LANE,
    VECTOR_MASK,
    read_lane,
    read_vector,
    stop,
    write_lane,
    write_vector,
)
from simt.engine.semantics.exponential import exponential, wraps_round
from simt.engine.semantics.floating import (
    FROM_INTEGER,
    FUSED,
    SUMS,
    addend_sign,
    exact_result,
    nan_lanes,
    nearest_even,
    product_sign,
    rounding_mode,
    rounds_as_host,
    unrounded_result,
    zero_lanes,
)
from simt.engine.semantics.rounding import (
    BF16_FRACTION,
    FLAGS_SHIFT,
    INEXACT,
    INFINITY,
    MAGNITUDE,
    SIGN,
    STATIC_MODES,
)
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.ops import Op, OpGroup

_SHIFT = 16
_LOW_HALF = 0xFFFF
_TIE = 0x8000
_ONE = 0x3F800000
_FAR_FROM_UNDERFLOW = 0x10000000  # even a product's last bit is then a normal fp32

_ROUNDED, _UNROUNDED = OpGroup.ROUNDED.ops, OpGroup.UNROUNDED.ops
_GIVE_AN_OPERAND = frozenset({Op.FSGNJ, Op.FSGNJN, Op.FSGNJX, Op.FMIN, Op.FMAX})  # but for its sign


@inlined
def _widened(machine: Machine, warp: Warp, register: int, lane: int) -> int:
    return read_lane(machine, warp, register, lane) << _SHIFT & WORD_MASK


@outlined
def _round_exactly(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, lanes: int) -> None:
    op = micro_op.op
    mode = rounding_mode(warp, micro_op)
    if mode not in STATIC_MODES:
        stop(machine, core, warp, Stop.BAD_ROUNDING_MODE, mode, NO_LANE)
        return
    takes_word = op in FROM_INTEGER or op == Op.FNARROW
    gives_word = op == Op.FCVT_W or op == Op.FCVT_WU or op == Op.FWIDEN
    for lane in set_bits(lanes):
        a = read_lane(machine, warp, micro_op.rs1, lane) << (0 if takes_word else _SHIFT) & WORD_MASK
        if op == Op.FEXP or op == Op.FNEXP:
            a ^= SIGN * (op == Op.FNEXP)
            is_mended = wraps_round(a) and not machine.defects.has.exp_overflow
            result = 0 if is_mended else exponential(machine.powers_of_two, a, mode, BF16_FRACTION)
        elif op == Op.FNARROW or op == Op.FWIDEN:
            result = rounding.multiply(a, _ONE, mode, BF16_FRACTION)
        else:
            b = _widened(machine, warp, micro_op.rs2, lane)
            c = _widened(machine, warp, micro_op.rs3, lane)
            result = exact_result(machine, op, a, b, c, mode, BF16_FRACTION)
        write_lane(machine, warp, micro_op.rd, lane, result if gives_word else signed_word(result) >> _SHIFT)
        warp.fflags |= result >> FLAGS_SHIFT


@inlined
def _sign_extended(value: Words) -> Words:
    return shift_right_signed(value, splat(_SHIFT))


@inlined
def _false_ties(op: int, a: Words, b: Words, c: Words, single: Words) -> int:
    """The lanes in which rounding a fused result to fp32 has put it halfway between two bf16s.

    No other operation needs this: fp32 has more than twice the digits, so rounding twice does no harm.
    """
    ties = equal(single & _LOW_HALF, splat(_TIE))
    if ties == 0 or op not in FUSED:
        return 0
    product = float_multiply(a ^ product_sign(op), b)
    addend = c ^ addend_sign(op)
    exact = equal(float_add(single, product ^ SIGN), addend) & equal(
        float_add(single, addend ^ SIGN), product
    )
    return ties & ~exact


@inlined
def widen_bf16(register: Words) -> Words:
    return register << _SHIFT


@inlined
def nearest_bf16(single: Words) -> Words:
    return _sign_extended(single + (_TIE - 1) + (single >> _SHIFT & 1))


@inlined
def settled_bf16_lanes(warp: Warp, op: int, a: Words, b: Words, c: Words, single: Words) -> int:
    """Those in which rounding the host's fp32 result is right, and raises no new flag."""
    settled = 0
    if not seldom(
        warp.fflags & INEXACT == 0
    ):  # then a result well inside the normal range raises no new flag
        above = (single & MAGNITUDE) - _FAR_FROM_UNDERFLOW
        settled = less_unsigned(above, splat(INFINITY - _TIE - _FAR_FROM_UNDERFLOW))
        settled &= ~_false_ties(op, a, b, c, single)
    if seldom(settled != VECTOR_MASK):
        cannot_underflow = VECTOR_MASK if op in SUMS or op == Op.FNARROW else zero_lanes(a) | zero_lanes(b)
        settled |= zero_lanes(single) & cannot_underflow
    return settled


@inlined
def round_bf16_vector(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, first: int) -> None:
    op = micro_op.op
    source = read_vector(machine, warp, micro_op.rs1, first)
    result = a = widen_bf16(source)
    settled = 0
    if op == Op.FWIDEN:
        settled = ~nan_lanes(a)
    elif (op in _ROUNDED or op == Op.FNARROW) and rounds_as_host(machine, warp, micro_op):
        b = widen_bf16(read_vector(machine, warp, micro_op.rs2, first))
        c = widen_bf16(read_vector(machine, warp, micro_op.rs3, first))
        single = source if op == Op.FNARROW else nearest_even(op, a, b, c)
        result = nearest_bf16(single)
        settled = settled_bf16_lanes(warp, op, a, b, c, single)
    doubtful = warp.mask >> first & ~settled & VECTOR_MASK
    if seldom(doubtful != 0):
        _round_exactly(machine, core, warp, micro_op, doubtful << first)
        result = select(doubtful, read_vector(machine, warp, micro_op.rd, first), result)
    write_vector(machine, warp, micro_op.rd, first, result)


@outlined
def execute_bf16(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    op = micro_op.op
    for first in range(0, machine.lanes, VECTOR_LANES):
        if op in _UNROUNDED:
            a = widen_bf16(read_vector(machine, warp, micro_op.rs1, first))
            b = widen_bf16(read_vector(machine, warp, micro_op.rs2, first))
            result = unrounded_result(warp, op, a, b, warp.mask >> first)
            write_vector(
                machine,
                warp,
                micro_op.rd,
                first,
                _sign_extended(result) if op in _GIVE_AN_OPERAND else result,
            )
        else:
            round_bf16_vector(machine, core, warp, micro_op, first)
