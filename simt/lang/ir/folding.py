"""Arithmetic on constants, with the results that the device would give."""

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from fractions import Fraction
from functools import reduce

import numpy as np

from simt.lang.ir.values import ALL_BITS, INT_MAX, INT_MIN, Operator, wrapped

# Whether the machine's divider forgets the remainder, as FPnew's does.
DIVIDER_TRUNCATES: ContextVar[bool] = ContextVar("divider", default=False)
_PLACES = 26  # that it works out
# Logarithms and powers can make a shape, so they fold too, in the steps of the SDK's <simt/math.h>.
_LN2_HIGH = float(np.float32(0.693147182))
_LN2_LOW = float(np.float32(-1.90465430e-9))
_LOG2_E = float(np.float32(1.44269504))
_LOG_TERMS = (2 / 3, 2 / 5, 2 / 7, 2 / 9)
_EXP2_TERMS = (1.0, 0.693146978, 0.240222421, 0.0555073375, 0.00967151286, 0.00132647271)


def single(value: float) -> float:
    """Rounded to fp32."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def saturated(value: float) -> int:
    """Rounded toward zero. A NaN is the largest integer."""
    return INT_MAX if math.isnan(value) else int(max(INT_MIN, min(value, INT_MAX)))


def _is_truncated(*values: float) -> bool:
    return DIVIDER_TRUNCATES.get() and all(math.isfinite(each) and each != 0 for each in values)


def _divide(a: float, b: float) -> float:
    if not _is_truncated(a, b):
        return float(np.float64(a) / b)
    (top, top_power), (bottom, bottom_power) = math.frexp(a), math.frexp(b)
    return math.ldexp(int(Fraction(top) / Fraction(bottom) * 2**_PLACES), top_power - bottom_power - _PLACES)


def _root(x: float) -> float:
    if x < 0 or not _is_truncated(x):
        return float(np.sqrt(x))
    power = (math.frexp(x)[1] - 1) // 2
    return math.ldexp(math.isqrt(int(math.ldexp(x, 2 * (_PLACES - power)))), power - _PLACES)


def _fused(a: float, b: float, c: float) -> float:
    """The product is exact in a double. An inexact sum is made odd, so that rounding it again is right."""
    total = a * b + c
    if math.isfinite(total) and (lost := Fraction(a * b) + Fraction(c) - Fraction(total)):
        is_odd = np.float64(total).view(np.int64) & 1
        return total if is_odd else math.nextafter(total, math.copysign(math.inf, lost))
    return total


def _polynomial(terms: tuple[float, ...], x: float) -> float:
    return reduce(lambda total, term: single(_fused(x, total, term)), map(single, reversed(terms)))


def _logarithm(x: float, combine: Callable[[float, float], float]) -> float:
    """`combine` takes n and ln(m), where x is m * 2^n."""
    if not 0 < x < math.inf:
        return float(np.log(x))
    m, n = math.frexp(x)
    f, n = (m - 1, n) if m >= single(math.sqrt(0.5)) else (2 * m - 1, n - 1)
    s = single(_divide(f, single(2 + f)))
    z = single(s * s)
    return single(combine(n, single(_fused(-s, single(_fused(-z, _polynomial(_LOG_TERMS, z), f)), f))))


def _log2(x: float) -> float:
    return _logarithm(x, lambda n, reduced: _fused(reduced, _LOG2_E, n))


def _power(x: float, y: float) -> float:
    if not math.isfinite(scaled := single(y * _log2(abs(x)))):
        return float(np.power(x, y))
    whole = round(scaled := max(-152, min(scaled, 129)))
    return float(np.power(np.sign(x), y)) * math.ldexp(_polynomial(_EXP2_TERMS, scaled - whole), whole)


def _extreme(pick: Callable[..., float]) -> Callable[[float, float], float]:
    """A NaN loses, and -0 is less than 0."""
    return lambda a, b: pick(
        (x for x in (a, b) if not math.isnan(x)), key=lambda x: (x, math.copysign(1, x)), default=math.nan
    )


FLOAT_RULES: dict[Operator, Callable[..., float]] = {
    Operator.ADD: operator.add,
    Operator.SUB: operator.sub,
    Operator.MUL: operator.mul,
    Operator.TRUEDIV: _divide,
    Operator.NEG: operator.neg,
    Operator.ABS: abs,
    Operator.MIN: _extreme(min),
    Operator.MAX: _extreme(max),
    Operator.FMA: _fused,
    Operator.FLOOR: np.floor,
    Operator.CEIL: np.ceil,
    Operator.SQRT: _root,
    Operator.RSQRT: lambda x: _divide(1.0, single(_root(x))),
    Operator.LOG: lambda x: _logarithm(x, lambda n, r: _fused(n, _LN2_HIGH, single(_fused(n, _LN2_LOW, r)))),
    Operator.LOG2: _log2,
    Operator.POW: _power,
}
_INTEGER_RULES: dict[Operator, Callable[..., int]] = {
    Operator.FLOORDIV: lambda a, b: a // b if b else 0,
    Operator.MOD: lambda a, b: a % b if b else 0,
    Operator.UNSIGNED_DIV: lambda a, b: (a & ALL_BITS) // (b & ALL_BITS) if b else 0,
    Operator.LSHIFT: lambda a, b: a << b if 0 <= b < 32 else 0,
    Operator.RSHIFT: lambda a, b: a >> (b if 0 <= b < 32 else 31),
}


def in_python(name: Operator) -> Callable[..., object]:
    function: Callable[..., object] | None = {Operator.MIN: min, Operator.MAX: max}.get(name)
    return function or getattr(operator, name.name.lower())


def fold_floats(name: Operator, *operands: float) -> float:
    with np.errstate(all="ignore"):
        result = single(FLOAT_RULES[name](*map(single, operands)))
    # The device's NaN is positive, whatever the host's is.
    return math.nan if math.isnan(result) and name not in (Operator.NEG, Operator.ABS) else result


def fold_integers(name: Operator, *operands: int) -> int:
    result = (_INTEGER_RULES.get(name) or in_python(name))(*operands)
    assert isinstance(result, int)
    return wrapped(result)
