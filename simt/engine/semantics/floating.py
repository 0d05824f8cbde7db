"""RV32F. Host vectors do the common case; lanes that might raise a new flag are redone exactly."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import seldom, set_bits, signed_word
from simt.engine.native.vectors import (
    equal,
    float_add,
    float_divide,
    float_from_int,
    float_fused,
    float_multiply,
    float_root,
    float_to_int,
    float_to_integral,
    less,
    less_unsigned,
    select,
    shift_right_signed,
    splat,
    where_less,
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
from simt.engine.semantics.divider import fpnew_quotient, fpnew_root, mode_taken
from simt.engine.semantics.integer import ones_where
from simt.engine.semantics.rounding import (
    CANONICAL_NAN,
    FLAGS_SHIFT,
    INEXACT,
    INFINITY,
    INVALID,
    MAGNITUDE,
    SIGN,
    SINGLE_FRACTION,
    STATIC_MODES,
    Mode,
)
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.ops import Op

_ONE = 0x3F800000
_TWO_TO_31 = 0x4F000000
_SMALLEST_NORMAL = 0x00800000
_ABOVE_UNDERFLOW = 0x01000000
SUMS = frozenset({Op.FADD, Op.FSUB})
FUSED = frozenset({Op.FMADD, Op.FMSUB, Op.FNMSUB, Op.FNMADD})
FROM_INTEGER = frozenset({Op.FCVT_FROM_W, Op.FCVT_FROM_WU})
_DIVIDING = frozenset({Op.FDIV, Op.FSQRT})
_HOST_MODES = frozenset({Mode.NEAREST_EVEN, Mode.TOWARD_ZERO})  # in which the host converts to an integer


@inlined
def nan_lanes(value: Words) -> int:
    return less(splat(INFINITY), value & MAGNITUDE)


@inlined
def canonical(value: Words) -> Words:
    return where_less(splat(INFINITY), value & MAGNITUDE, splat(CANONICAL_NAN), value)


@inlined
def zero_lanes(value: Words) -> int:
    return equal(value & MAGNITUDE, splat(0))


@inlined
def product_sign(op: int) -> int:
    return SIGN if op == Op.FNMSUB or op == Op.FNMADD else 0


@inlined
def addend_sign(op: int) -> int:
    return SIGN if op == Op.FSUB or op == Op.FMSUB or op == Op.FNMADD else 0


@outlined
def exact_result(machine: Machine, op: int, a: int, b: int, c: int, mode: int, fraction: int) -> int:
    """One lane's result and flags, for any instruction that rounds."""
    if op == Op.FADD or op == Op.FSUB:
        return rounding.fused(a, _ONE, b ^ addend_sign(op), mode, fraction)
    if op == Op.FMUL:
        return rounding.multiply(a, b, mode, fraction)
    taken = mode if machine.is_muon else mode_taken(mode)  # on Muon, that is a finding instead
    if op == Op.FDIV:
        ieee = rounding.divide(a, b, mode, fraction)
        return fpnew_quotient(a, b, taken, fraction, ieee) if machine.has_fpnew_divider else ieee
    if op == Op.FSQRT:
        ieee = rounding.root(a, mode, fraction)
        return fpnew_root(a, taken, fraction, ieee) if machine.has_fpnew_divider else ieee
    if op == Op.FCVT_W:
        return rounding.to_integer(a, mode, -SIGN, MAGNITUDE)
    if op == Op.FCVT_WU:
        return rounding.to_integer(a, mode, 0, WORD_MASK)
    if op == Op.FCVT_FROM_W:
        return rounding.narrow(float(signed_word(a)), mode, fraction)
    if op == Op.FCVT_FROM_WU:
        return rounding.narrow(float(a), mode, fraction)
    return rounding.fused(a ^ product_sign(op), b, c ^ addend_sign(op), mode, fraction)


@outlined
def _round_exactly(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, lanes: int, mode: int
) -> None:
    if mode not in STATIC_MODES:
        stop(machine, core, warp, Stop.BAD_ROUNDING_MODE, mode, NO_LANE)
        return
    for lane in set_bits(lanes):
        a = read_lane(machine, warp, micro_op.rs1, lane)
        b = read_lane(machine, warp, micro_op.rs2, lane)
        c = read_lane(machine, warp, micro_op.rs3, lane)
        result = exact_result(machine, micro_op.op, a, b, c, mode, SINGLE_FRACTION)
        write_lane(machine, warp, micro_op.rd, lane, result)
        warp.fflags |= result >> FLAGS_SHIFT


@inlined
def rounding_mode(warp: Warp, micro_op: MicroOp) -> int:
    return warp.frm if micro_op.rm == Mode.DYNAMIC else micro_op.rm


@inlined
def _finish(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, first: int, result: Words, settled: int
) -> None:
    """Write the `settled` lanes of a vector result, and compute the other active ones exactly."""
    doubtful = warp.mask >> first & ~settled & VECTOR_MASK
    if seldom(doubtful != 0):
        _round_exactly(machine, core, warp, micro_op, doubtful << first, rounding_mode(warp, micro_op))
        result = select(doubtful, read_vector(machine, warp, micro_op.rd, first), result)
    write_vector(machine, warp, micro_op.rd, first, result)


@inlined
def rounds_as_host(machine: Machine, warp: Warp, micro_op: MicroOp) -> bool:
    if micro_op.op in _DIVIDING and machine.has_fpnew_divider:
        return False
    return rounding_mode(warp, micro_op) == Mode.NEAREST_EVEN


@inlined
def nearest_even(op: int, a: Words, b: Words, c: Words) -> Words:
    if op in SUMS:
        return float_add(a, b ^ addend_sign(op))
    if op == Op.FMUL:
        return float_multiply(a, b)
    if op in FUSED:
        return float_fused(a ^ product_sign(op), b, c ^ addend_sign(op))
    return float_divide(a, b) if op == Op.FDIV else float_root(a)


@inlined
def settled_lanes(warp: Warp, op: int, a: Words, b: Words, result: Words) -> int:
    """Those in which the host's result is right, and raises no new flag."""
    settled = 0
    # A result well inside the normal range can only be inexact, and that flag is nearly always set.
    if not seldom(warp.fflags & INEXACT == 0):
        above = (result & MAGNITUDE) - _ABOVE_UNDERFLOW
        settled = less_unsigned(above, splat(INFINITY - _ABOVE_UNDERFLOW))
    if seldom(settled != VECTOR_MASK):
        cannot_underflow = VECTOR_MASK if op in SUMS else zero_lanes(a) | zero_lanes(b)
        settled |= zero_lanes(result) & cannot_underflow
    return settled


@inlined
def round_vector(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, first: int) -> None:
    op = micro_op.op
    a = read_vector(machine, warp, micro_op.rs1, first)
    b = read_vector(machine, warp, micro_op.rs2, first)
    result = nearest_even(op, a, b, read_vector(machine, warp, micro_op.rs3, first))
    settled = settled_lanes(warp, op, a, b, result) if rounds_as_host(machine, warp, micro_op) else 0
    _finish(machine, core, warp, micro_op, first, result, settled)


@inlined
def execute_arithmetic(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    for first in range(0, machine.lanes, VECTOR_LANES):
        round_vector(machine, core, warp, micro_op, first)


@outlined
def execute_convert(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    op = micro_op.op
    mode = rounding_mode(warp, micro_op)
    for first in range(0, machine.lanes, VECTOR_LANES):
        a = read_vector(machine, warp, micro_op.rs1, first)
        if op in FROM_INTEGER:
            settled = VECTOR_MASK if mode == Mode.NEAREST_EVEN else 0
            result = float_from_int(a)
        else:
            settled = less(a & MAGNITUDE, splat(_TWO_TO_31)) if mode in _HOST_MODES else 0
            in_range = select(settled, a, splat(0))
            result = float_to_int(float_to_integral(in_range) if mode == Mode.NEAREST_EVEN else in_range)
        if op == Op.FCVT_WU or op == Op.FCVT_FROM_WU:
            settled &= ~less(a, splat(0))
        _finish(machine, core, warp, micro_op, first, result, settled if warp.fflags & INEXACT != 0 else 0)


@inlined
def _ordered(value: Words) -> Words:
    """Integers in the order of the floats, with -0 below +0."""
    return value ^ (shift_right_signed(value, splat(31)) >> 1)


@inlined
def _signalling_lanes(value: Words) -> int:
    return nan_lanes(value) & less(value & MAGNITUDE, splat(CANONICAL_NAN))


@outlined
def _classify(value: Words) -> Words:
    magnitude = value & MAGNITUDE
    size = select(less(magnitude, splat(_SMALLEST_NORMAL)), splat(1), splat(2))
    size = select(zero_lanes(value), splat(0), select(equal(magnitude, splat(INFINITY)), splat(3), size))
    bit = select(less(value, splat(0)), splat(3) - size, size + 4)
    return splat(1) << select(nan_lanes(value), select(_signalling_lanes(value), splat(8), splat(9)), bit)


@inlined
def _compare(warp: Warp, op: int, a: Words, b: Words, active: int) -> Words:
    a_nan = nan_lanes(a)
    b_nan = nan_lanes(b)
    unordered = a_nan | b_nan
    if unordered & active != 0:
        signalling = (
            unordered if op == Op.FLT or op == Op.FLE else _signalling_lanes(a) | _signalling_lanes(b)
        )
        if signalling & active != 0:
            warp.fflags |= INVALID
    if unordered == 0 and op == Op.FMIN:
        return where_less(_ordered(a), _ordered(b), a, b)
    if unordered == 0 and op == Op.FMAX:
        return where_less(_ordered(a), _ordered(b), b, a)
    below = less(_ordered(a), _ordered(b))
    if op == Op.FMIN or op == Op.FMAX:
        chosen = select(((below if op == Op.FMIN else ~below) | b_nan) & ~a_nan, a, b)
        return select(a_nan & b_nan, splat(CANONICAL_NAN), chosen)
    same = equal(a, b) | zero_lanes(a | b)
    if op == Op.FEQ:
        return ones_where(same & ~unordered)
    return ones_where((below & ~same if op == Op.FLT else below | same) & ~unordered)


@inlined
def unrounded_result(warp: Warp, op: int, a: Words, b: Words, active: int) -> Words:
    """Moves, signs, comparisons and classes."""
    if op == Op.FMV:
        return a
    if op == Op.FSGNJ:
        return a & MAGNITUDE | b & SIGN
    if op == Op.FSGNJN:
        return a & MAGNITUDE | (b ^ SIGN) & SIGN
    if op == Op.FSGNJX:
        return a ^ b & SIGN
    return _classify(a) if op == Op.FCLASS else _compare(warp, op, a, b, active)


@inlined
def execute_unrounded(machine: Machine, warp: Warp, micro_op: MicroOp) -> None:
    for first in range(0, machine.lanes, VECTOR_LANES):
        a = read_vector(machine, warp, micro_op.rs1, first)
        b = read_vector(machine, warp, micro_op.rs2, first)
        result = unrounded_result(warp, micro_op.op, a, b, warp.mask >> first)
        write_vector(machine, warp, micro_op.rd, first, result)
