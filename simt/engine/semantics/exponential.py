"""Muon's exponential: fixed-point arithmetic, and a line between two entries of a table of powers of two."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array
from simt.engine.native.scalars import double_value, single_value
from simt.engine.semantics.rounding import INFINITY, MAGNITUDE, SIGN, is_nan, is_signalling, narrow
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.machine import POWER_PLACES, POWER_STEP_BITS

_PLACES = 12
_WEIGHT_BITS = _PLACES - POWER_STEP_BITS
_LOG2_E = 5909  # to `_PLACES` places
_WRAP = 256 << _PLACES  # the input has room for numbers from -256 up
_ALL_SHIFTED_OUT = 2.0**16
_LARGEST = 88.5
_MOST_DOUBLINGS = 255  # more overflow the exponent, which then reads as far below zero
_FOR_SIGNALLING, _FOR_QUIET = 0x7FFF0000, 0x7FBF0000


@inlined
def _fixed_point(value: float) -> int:
    if abs(value) >= _ALL_SHIFTED_OUT:
        return 0
    return ((int(value * (1 << _PLACES)) + _WRAP) & (2 * _WRAP - 1)) - _WRAP


@inlined
def wraps_round(a: int) -> bool:
    return a & MAGNITUDE < INFINITY and single_value(a) < -(_WRAP >> _PLACES)


@outlined
def exponential(powers: Array[U32], a: int, mode: int, fraction: int) -> int:
    """About e to the power a. The unit raises no flags."""
    if is_nan(a):
        return a & SIGN | (_FOR_SIGNALLING if is_signalling(a) else _FOR_QUIET)
    if single_value(a) > _LARGEST:
        return INFINITY
    if a & MAGNITUDE == INFINITY:
        return 0
    power = _fixed_point(single_value(a)) * _LOG2_E >> _PLACES
    doublings = power >> _PLACES
    if doublings > _MOST_DOUBLINGS:
        return 0
    step = power >> _WEIGHT_BITS & ((1 << POWER_STEP_BITS) - 1)
    rise = (powers[step + 1] - powers[step]) * (power & ((1 << _WEIGHT_BITS) - 1)) >> _WEIGHT_BITS
    scale = double_value((doublings - POWER_PLACES + 1023) << 52)
    return narrow((powers[step] + rise) * scale, mode, fraction) & WORD_MASK
