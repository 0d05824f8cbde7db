"""Exact IEEE 754 arithmetic on one lane, in any rounding mode.

Each operation is done in binary64, which is wide enough for one more rounding to give the exact result.
A result comes back as its bits, with its exception flags from bit `FLAGS_SHIFT` up.
"""

from enum import IntEnum

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import double_bits, double_value, highest_bit, single_value, square_root
from simt.engine.state.codes import WORD_MASK


class Mode(IntEnum):
    NEAREST_EVEN = 0
    TOWARD_ZERO = 1
    DOWN = 2
    UP = 3
    NEAREST_AWAY = 4
    DYNAMIC = 7


STATIC_MODES = frozenset(Mode) - {Mode.DYNAMIC}
INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = (1 << bit for bit in range(5))
FLAGS_SHIFT = 32

SIGN = 0x80000000
MAGNITUDE = 0x7FFFFFFF
INFINITY = 0x7F800000
CANONICAL_NAN = 0x7FC00000
SINGLE_FRACTION = 23  # bits; the narrower formats with the same exponent differ only in this

_INVALID_RESULT = CANONICAL_NAN | INVALID << FLAGS_SHIFT
BF16_FRACTION = 7
DOUBLE_FRACTION = 52
_MIN_EXPONENT = -126


@inlined
def is_nan(bits: int) -> bool:
    return bits & MAGNITUDE > INFINITY


@inlined
def is_signalling(bits: int) -> bool:
    return INFINITY < bits & MAGNITUDE < CANONICAL_NAN


@inlined
def _nan_from(a: int, b: int, c: int) -> int:
    """The result of an operation that gave NaN: quiet NaN operands pass through without a flag."""
    signals = is_signalling(a) or is_signalling(b) or is_signalling(c)
    return CANONICAL_NAN if (is_nan(a) or is_nan(b) or is_nan(c)) and not signals else _INVALID_RESULT


@outlined
def _shift_rounding(significand: int, shift: int, is_negative: bool, mode: int) -> int:
    """`significand / 2**shift`, rounded, times two; plus one if that lost anything."""
    shift = min(shift, 62)
    kept = significand >> shift
    lost = significand - (kept << shift)
    if lost == 0:
        return kept << 1
    half = 1 << (shift - 1)
    if mode == Mode.NEAREST_EVEN:
        kept += lost + (kept & 1) > half
    elif mode == Mode.NEAREST_AWAY:
        kept += lost >= half
    elif mode != Mode.TOWARD_ZERO:
        kept += is_negative == (mode == Mode.DOWN)
    return kept << 1 | 1


@inlined
def _exponent(bits: int) -> int:
    return (bits >> DOUBLE_FRACTION & 0x7FF) - 1023


@inlined
def significand_of(bits: int) -> int:
    return bits & ((1 << DOUBLE_FRACTION) - 1) | 1 << DOUBLE_FRACTION


@outlined
def narrow(value: float, mode: int, fraction: int) -> int:
    """Round a number to binary32's range and `fraction` bits, left where binary32 has them."""
    bits = double_bits(value)
    is_negative = bits < 0
    sign = SIGN if is_negative else 0
    exponent = _exponent(bits)
    if value == 0.0:
        return sign
    if exponent == 1024:
        return sign | INFINITY
    shift = DOUBLE_FRACTION - fraction
    denormalising = max(0, _MIN_EXPONENT - exponent)
    rounded = _shift_rounding(significand_of(bits), shift + denormalising, is_negative, mode)
    flags = INEXACT * (rounded & 1)
    if flags != 0 and denormalising > 0:
        # RISC-V judges tininess after rounding, as if the exponent had no lower limit.
        unbounded = _shift_rounding(significand_of(bits), shift, is_negative, mode) >> 1
        if exponent + highest_bit(unbounded) - fraction < _MIN_EXPONENT:
            flags |= UNDERFLOW
    # The hidden bit, and any carry out of the fraction, add to the exponent field.
    unit = SINGLE_FRACTION - fraction
    magnitude = ((exponent + denormalising - _MIN_EXPONENT) << SINGLE_FRACTION) + (rounded >> 1 << unit)
    if magnitude >= INFINITY:
        flags = OVERFLOW | INEXACT
        saturates = mode == Mode.TOWARD_ZERO or mode == (Mode.UP if is_negative else Mode.DOWN)
        magnitude = INFINITY - (1 << unit) if saturates else INFINITY
    return sign | magnitude | flags << FLAGS_SHIFT


@inlined
def _add_to_odd(x: float, y: float, mode: int) -> float:
    """The sum, moved to its odd neighbour if inexact: that keeps all that a later rounding needs to know."""
    total = x + y
    if total == 0.0:
        return -(-x - y) if mode == Mode.DOWN else total
    y_part = total - x
    error = (x - (total - y_part)) + (y - y_part)
    bits = double_bits(total)
    if bits & 1 == 0 and (error > 0.0 or error < 0.0):
        bits += 1 if (error > 0.0) == (total > 0.0) else -1
    return double_value(bits)


@outlined
def fused(a: int, b: int, c: int, mode: int, fraction: int) -> int:
    """a * b + c, rounded once."""
    product = single_value(a) * single_value(b)
    total = _add_to_odd(product, single_value(c), mode)
    if product != product and not (is_nan(a) or is_nan(b)):
        return _INVALID_RESULT  # infinity times zero, even beside a quiet NaN
    return _nan_from(a, b, c) if total != total else narrow(total, mode, fraction)


@inlined
def multiply(a: int, b: int, mode: int, fraction: int) -> int:
    product = single_value(a) * single_value(b)
    return _nan_from(a, b, 0) if product != product else narrow(product, mode, fraction)


@inlined
def divide(a: int, b: int, mode: int, fraction: int) -> int:
    quotient = single_value(a) / single_value(b)
    if quotient != quotient:
        return _nan_from(a, b, 0)
    by_zero = b & MAGNITUDE == 0 and a & MAGNITUDE != INFINITY
    return narrow(quotient, mode, fraction) | (DIVIDE_BY_ZERO << FLAGS_SHIFT if by_zero else 0)


@inlined
def root(a: int, mode: int, fraction: int) -> int:
    value = square_root(single_value(a))
    return _nan_from(a, 0, 0) if value != value else narrow(value, mode, fraction)


@outlined
def to_integer(a: int, mode: int, lowest: int, highest: int) -> int:
    """Round to an integer, which saturates at the given limits."""
    if a & MAGNITUDE == 0:
        return 0
    is_negative = a >= SIGN and not is_nan(a)
    bits = double_bits(single_value(a))
    if _exponent(bits) < 32:
        rounded = _shift_rounding(significand_of(bits), DOUBLE_FRACTION - _exponent(bits), is_negative, mode)
        value = -(rounded >> 1) if is_negative else rounded >> 1
        if lowest <= value <= highest:
            return value & WORD_MASK | INEXACT * (rounded & 1) << FLAGS_SHIFT
    return (lowest if is_negative else highest) & WORD_MASK | INVALID << FLAGS_SHIFT
