"""RV32IMF arithmetic by its definition, in rationals. Operands are bits; a result is (bits, flags)."""

import operator
from fractions import Fraction
from functools import cache
from math import inf, isqrt

MODES = ("rne", "rtz", "rdn", "rup", "rmm")
INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = 1, 2, 4, 8, 16
SIGN, INFINITY, NAN, ONE, WORD = 0x8000_0000, 0x7F80_0000, 0x7FC0_0000, 0x3F80_0000, 0xFFFF_FFFF


def signed(bits):
    return bits - 2 * (bits & SIGN)


def is_nan(bits):
    return bits & ~SIGN > INFINITY


def is_infinite(bits):
    return bits & ~SIGN == INFINITY


def is_zero(bits):
    return bits & ~SIGN == 0


def _signals(*operands):
    return INVALID * any(is_nan(bits) and not bits & 0x40_0000 for bits in operands)


@cache
def _two_to(exponent):
    return Fraction(2) ** exponent


@cache
def value(bits):
    exponent, fraction = bits >> 23 & 0xFF, bits & 0x7F_FFFF
    size = inf if exponent == 0xFF else (fraction + (exponent > 0) * 2**23) * _two_to(max(exponent, 1) - 150)
    return -size if bits & SIGN else size


def _whole(number, exponent, mode):
    """`number / 2**exponent` rounded to an integer, and whether that changed it."""
    divisor = number.denominator << max(exponent, 0)
    below, rest = divmod(number.numerator << max(-exponent, 0), divisor)
    if rest == 0:
        return below, False
    is_tie, is_past_half = 2 * rest == divisor, 2 * rest > divisor
    goes_up = {
        "rne": below % 2 if is_tie else is_past_half,
        "rmm": below >= 0 if is_tie else is_past_half,
        "rtz": below < 0,
        "rdn": False,
        "rup": True,
    }
    return below + goes_up[mode], True


def rounded(number, mode, zero=0, fraction=23):
    """With a shorter `fraction`, the result's bits are still where binary32 has them."""
    if number == 0:
        return zero, 0
    sign = SIGN * (number < 0)
    exponent = _exponent(number)
    unit = 2 ** (23 - fraction)
    unbounded_exponent = exponent + (abs(_whole(number, exponent - fraction, mode)[0]) * unit == 2**24)
    if unbounded_exponent > 127:
        stays_finite = mode in ("rtz", "rup" if sign else "rdn")
        return sign | INFINITY - stays_finite * unit, OVERFLOW | INEXACT
    exponent = max(exponent, -126)
    steps, is_inexact = _whole(number, exponent - fraction, mode)
    flags = is_inexact * (INEXACT | UNDERFLOW * (unbounded_exponent < -126))
    return sign | (exponent + 126) * 2**23 + abs(steps) * unit, flags


def _fused(a, b, c, mode):
    if (is_infinite(a) and is_zero(b)) or (is_zero(a) and is_infinite(b)):
        return NAN, INVALID
    if is_nan(a) or is_nan(b) or is_nan(c):
        return NAN, _signals(a, b, c)
    sign = (a ^ b) & SIGN
    if is_infinite(a) or is_infinite(b):
        return (NAN, INVALID) if is_infinite(c) and c & SIGN != sign else (sign | INFINITY, 0)
    if is_infinite(c):
        return c, 0
    zero = sign if sign == c & SIGN else SIGN * (mode == "rdn")
    return rounded(value(a) * value(b) + value(c), mode, zero)


def _divide(a, b, mode):
    sign = (a ^ b) & SIGN
    if is_nan(a) or is_nan(b):
        return NAN, _signals(a, b)
    if (is_infinite(a) and is_infinite(b)) or (is_zero(a) and is_zero(b)):
        return NAN, INVALID
    if is_infinite(a) or is_zero(b):
        return sign | INFINITY, 0 if is_infinite(a) else DIVIDE_BY_ZERO
    return (sign, 0) if is_infinite(b) else rounded(value(a) / value(b), mode, sign)


def _root(a, mode):
    if is_nan(a):
        return NAN, _signals(a)
    if is_zero(a) or a == INFINITY:
        return a, 0
    if a & SIGN:
        return NAN, INVALID
    scaled = int(value(a) * 2**300)
    root = isqrt(scaled)
    # An inexact root is put halfway to the next integer: no rounding boundary lies between the two.
    return rounded(Fraction(2 * root + (root * root != scaled), 2**151), mode)


def _exponent(number):
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    return exponent - (abs(number) < _two_to(exponent))


def fpnew(name, *operands, mode, fraction=23, mistakes_modes=True):
    """A divide or a root as FPnew's unit does it, in integers. The flags are IEEE's."""
    ieee, flags = ROUNDING[name][1](*operands, mode)
    if is_nan(ieee) or any(is_zero(bits) or is_infinite(bits) for bits in operands):
        return ieee, flags
    places, seen = (26, 52) if fraction == 23 else (11, 22)
    sizes = [abs(value(bits)) for bits in operands]
    if len(sizes) == 2:
        step = _two_to(_exponent(sizes[0]) - _exponent(sizes[1]) - places)
        size = sizes[0] / sizes[1] // step * step
    else:
        step = _two_to(_exponent(sizes[0]) // 2 - places)
        size = isqrt(sizes[0] // step**2) * step
    sign = ieee & SIGN
    if size >= 2**128:
        return sign | INFINITY, flags
    size -= size % _two_to(-126 - seen)
    taken = {"rdn": "rup", "rup": "rdn", "rmm": "rtz"}.get(mode, mode) if mistakes_modes else mode
    return rounded(-size if sign else size, taken, sign, fraction=fraction)[0], flags


def _to_integer(a, mode, lowest, highest):
    if is_nan(a) or is_infinite(a):
        return (lowest if a == SIGN | INFINITY else highest) & WORD, INVALID
    whole, is_inexact = _whole(value(a), 0, mode)
    clamped = min(max(whole, lowest), highest)
    return clamped & WORD, INVALID if clamped != whole else INEXACT * is_inexact


def _extreme(choose):
    def extreme(a, b):
        numbers = [bits for bits in (a, b) if not is_nan(bits)]
        return choose(numbers, key=lambda bits: (value(bits), bits < SIGN), default=NAN), _signals(a, b)

    return extreme


def _comparison(holds):
    def compare(a, b):
        if is_nan(a) or is_nan(b):
            return 0, _signals(a, b) if holds is operator.eq else INVALID
        return int(holds(value(a), value(b))), 0

    return compare


def _classify(a):
    if is_nan(a):
        return 1 << (8 if _signals(a) else 9), 0
    size = 0 if is_zero(a) else 3 if is_infinite(a) else 1 if abs(value(a)) < _two_to(-126) else 2
    return 1 << (3 - size if a & SIGN else 4 + size), 0


def _quotient(a, b):
    return int(Fraction(a, b)) if b else -1


def _remainder(a, b):
    return a - b * _quotient(a, b)


# Each instruction's register files (the destination first), and its definition.
ROUNDING = {
    "fadd.s": ("fff", lambda a, b, mode: _fused(a, ONE, b, mode)),
    "fsub.s": ("fff", lambda a, b, mode: _fused(a, ONE, b ^ SIGN, mode)),
    "fmul.s": ("fff", lambda a, b, mode: _fused(a, b, (a ^ b) & SIGN, mode)),
    "fdiv.s": ("fff", _divide),
    "fsqrt.s": ("ff", _root),
    "fmadd.s": ("ffff", _fused),
    "fmsub.s": ("ffff", lambda a, b, c, mode: _fused(a, b, c ^ SIGN, mode)),
    "fnmsub.s": ("ffff", lambda a, b, c, mode: _fused(a ^ SIGN, b, c, mode)),
    "fnmadd.s": ("ffff", lambda a, b, c, mode: _fused(a ^ SIGN, b, c ^ SIGN, mode)),
    "fcvt.w.s": ("xf", lambda a, mode: _to_integer(a, mode, -(2**31), 2**31 - 1)),
    "fcvt.wu.s": ("xf", lambda a, mode: _to_integer(a, mode, 0, 2**32 - 1)),
    "fcvt.s.w": ("fx", lambda a, mode: rounded(Fraction(signed(a)), mode)),
    "fcvt.s.wu": ("fx", lambda a, mode: rounded(Fraction(a), mode)),
}
UNROUNDED = {
    "fsgnj.s": ("fff", lambda a, b: (a & ~SIGN | b & SIGN, 0)),
    "fsgnjn.s": ("fff", lambda a, b: (a & ~SIGN | ~b & SIGN, 0)),
    "fsgnjx.s": ("fff", lambda a, b: (a ^ b & SIGN, 0)),
    "fmin.s": ("fff", _extreme(min)),
    "fmax.s": ("fff", _extreme(max)),
    "feq.s": ("xff", _comparison(operator.eq)),
    "flt.s": ("xff", _comparison(operator.lt)),
    "fle.s": ("xff", _comparison(operator.le)),
    "fclass.s": ("xf", _classify),
    "fmv.x.w": ("xf", lambda a: (a, 0)),
    "fmv.w.x": ("fx", lambda a: (a, 0)),
}
# These give a Python integer, of which the low 32 bits count.
INTEGER = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "sll": lambda a, b: a << b % 32,
    "srl": lambda a, b: a >> b % 32,
    "sra": lambda a, b: signed(a) >> b % 32,
    "slt": lambda a, b: signed(a) < signed(b),
    "sltu": operator.lt,
    "mul": operator.mul,
    "mulh": lambda a, b: signed(a) * signed(b) >> 32,
    "mulhsu": lambda a, b: signed(a) * b >> 32,
    "mulhu": lambda a, b: a * b >> 32,
    "div": lambda a, b: _quotient(signed(a), signed(b)),
    "divu": _quotient,
    "rem": lambda a, b: _remainder(signed(a), signed(b)),
    "remu": _remainder,
}
BRANCHES = {
    "beq": operator.eq,
    "bne": operator.ne,
    "blt": lambda a, b: signed(a) < signed(b),
    "bge": lambda a, b: signed(a) >= signed(b),
    "bltu": operator.lt,
    "bgeu": operator.ge,
}
