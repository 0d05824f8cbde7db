"""Arithmetic in i8, u8 and u32. A value of these types is an i32 with the same bits, under another kind."""

from simt.lang.ir import integers
from simt.lang.ir.folding import fold_integers
from simt.lang.ir.values import (
    ALL_BITS,
    INT_MAX,
    INT_MIN,
    RANGES,
    NumberKind,
    Operator,
    Scalar,
    Value,
    bounds,
    common_kind,
    fits,
    is_typed,
    kind_of,
    plain,
    typed,
)
from simt.support.errors import SimtError

_SHIFTS = (Operator.LSHIFT, Operator.RSHIFT)
_ORDERED = (Operator.FLOORDIV, Operator.MOD, Operator.MIN, Operator.MAX)  # they ask which is larger


def _on_words(operator: Operator, *operands: Value) -> Value:
    if any(isinstance(each, Scalar) for each in operands):
        return integers.RULES[operator](*operands)
    return fold_integers(operator, *map(int, operands))


def wrap(value: Value, kind: NumberKind) -> Value:
    """The integer's low bits, as a `kind`."""
    bits, (low, high) = plain(value), RANGES[kind]
    if kind in ("i8", "u8") and not fits(bits, kind):
        bits = integers.bit_and(_on_words(Operator.SUB, bits, low), high - low) + low
    return typed(bits, kind)


def _is_negative(value: Value) -> Value:
    if kind_of(value) == "u32":
        return False
    return integers.compare(Operator.LT, plain(value), 0) if isinstance(value, Scalar) else value < 0


def compare(operator: Operator, a: Value, b: Value) -> Value:
    """By value, whatever the two types are."""
    if "u32" not in (kind_of(a), kind_of(b)) and all(fits(each, "i32") for each in (a, b)):
        return integers.compare(operator, plain(a), plain(b))
    if any(isinstance(each, int) and not INT_MIN <= each <= ALL_BITS for each in (a, b)):
        return integers.compare(operator, *(0 if isinstance(each, Scalar) else each for each in (a, b)))
    result = integers.compare(operator, _flipped(a), _flipped(b))
    for signed, signs in ((a, (-1, 0)), (b, (0, -1))):
        if (is_negative := _is_negative(signed)) is not False:
            chosen = integers.choose(is_negative, int(integers.compare(operator, *signs)), plain(result))
            result = integers.compare(Operator.NE, chosen, 0)
    return result


def _flipped(value: Value) -> Value:
    """Unsigned words are in the order that they have as signed ones with the top bit flipped."""
    return _on_words(Operator.XOR, plain(value), INT_MIN)


def _shift_in_zeros(a: Value, count: Value) -> Value:
    kept = _on_words(Operator.RSHIFT, INT_MAX, _on_words(Operator.SUB, count, 1))
    mask = integers.choose(integers.compare(Operator.EQ, count, 0), -1, kept)
    return _on_words(Operator.AND_, _on_words(Operator.RSHIFT, a, count), mask)


def _on_unsigned(operator: Operator, a: Value, b: Value = 0) -> Value:
    if operator is Operator.ABS:
        return a
    if operator is Operator.RSHIFT:
        return _shift_in_zeros(a, b)
    if operator in (Operator.MIN, Operator.MAX):
        return _flipped(_on_words(operator, _flipped(a), _flipped(b)))
    if isinstance(b, int) and b > 0 and b.bit_count() == 1:
        return (
            integers.bit_and(a, b - 1) if operator is Operator.MOD else _shift_in_zeros(a, b.bit_length() - 1)
        )
    result = _on_words(Operator.UNSIGNED_DIV, a, b)
    if operator is Operator.MOD:
        result = _on_words(Operator.SUB, a, _on_words(Operator.MUL, result, b))
    return integers.choose(integers.compare(Operator.EQ, b, 0), 0, result)


def _result_kind(operator: Operator, *operands: Value) -> NumberKind:
    """NumPy's, but that no type is wider than 32 bits."""
    kind = common_kind(*filter(is_typed, operands))
    for each in operands:
        if not is_typed(each) and not fits(each, kind) and (kind != "u32" or isinstance(each, int)):
            what = "this run-time integer may" if isinstance(each, Scalar) else f"{each} does"
            cure = f"widen the other operand with i32(x), or wrap this one with {kind}(n)"
            raise SimtError(f"{what} not fit {kind}, the other operand's type", cure=cure)
    signed = [each for each in operands if is_typed(each) and kind_of(each) in ("i8", "i32")]
    if kind == "u32" and signed and operator in _SHIFTS and signed[0] is operands[0]:
        return "i32"
    if kind == "u32" and operator in _ORDERED and any(bounds(each)[0] < 0 for each in signed):
        cause = f"'{operator.label}' of a u32 and a signed integer needs 64 bits"
        raise SimtError(cause, cure="give them one type, with u32(x) or i32(x)")
    return kind


def apply(operator: Operator, *operands: Value) -> Value:
    kind = _result_kind(operator, *operands)
    needs_sign = kind == "u32" and operator in (*_ORDERED, Operator.RSHIFT, Operator.ABS)
    return wrap((_on_unsigned if needs_sign else _on_words)(operator, *map(plain, operands)), kind)
