"""The results of FPnew's divide and square root unit, which forgets the remainder.

Rounding normal numbers to nearest was measured on the RTL. The rest follows the unit's source.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import double_bits, double_value, single_value, square_root
from simt.engine.semantics.rounding import (
    DOUBLE_FRACTION,
    FLAGS_SHIFT,
    INFINITY,
    MAGNITUDE,
    SIGN,
    SINGLE_FRACTION,
    Mode,
    narrow,
    significand_of,
)
from simt.engine.state.codes import WORD_MASK

_SINGLE_PLACES, _BF16_PLACES = 26, 11  # that it works out, before it normalises
_SINGLE_SEEN, _BF16_SEEN = 2.0 ** (-126 - 52), 2.0 ** (-126 - 22)  # its rounding takes less for zero
_OVERFLOW = 2.0**128


@inlined
def mode_taken(mode: int) -> int:
    """The unit numbers up and down the other way round, and cuts off in the mode that it lacks."""
    if mode == Mode.DOWN or mode == Mode.UP:
        return Mode.DOWN + Mode.UP - mode
    return Mode.TOWARD_ZERO.value if mode == Mode.NEAREST_AWAY else mode


@inlined
def _is_ordinary(bits: int) -> bool:
    return 0 < bits & MAGNITUDE < INFINITY


@inlined
def _result(value: float, is_below_one: bool, mode: int, fraction: int, ieee: int) -> int:
    """binary64 is wide enough that its own rounding never reaches the places that are kept."""
    is_single = fraction == SINGLE_FRACTION
    dropped = DOUBLE_FRACTION - (_SINGLE_PLACES if is_single else _BF16_PLACES) + is_below_one
    cut = double_value(double_bits(value) >> dropped << dropped)
    flags_and_sign = ieee >> FLAGS_SHIFT << FLAGS_SHIFT | ieee & SIGN
    if abs(cut) >= _OVERFLOW:  # in every mode
        return flags_and_sign | INFINITY
    if abs(cut) < (_SINGLE_SEEN if is_single else _BF16_SEEN):
        return flags_and_sign
    return flags_and_sign | narrow(cut, mode, fraction) & WORD_MASK


@outlined
def fpnew_quotient(a: int, b: int, mode: int, fraction: int, ieee: int) -> int:
    """`ieee` is the right result, whose flags it keeps."""
    if not (_is_ordinary(a) and _is_ordinary(b)):
        return ieee
    dividend, divisor = single_value(a), single_value(b)
    is_below_one = significand_of(double_bits(dividend)) < significand_of(double_bits(divisor))
    return _result(dividend / divisor, is_below_one, mode, fraction, ieee)


@outlined
def fpnew_root(a: int, mode: int, fraction: int, ieee: int) -> int:
    if not 0 < a < INFINITY:
        return ieee
    return _result(square_root(single_value(a)), False, mode, fraction, ieee)
