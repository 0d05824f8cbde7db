"""Operations on integers of which at least one is known only at run time, and what is known of results."""

from collections.abc import Callable

from simt.lang.ir.folding import fold_integers, in_python
from simt.lang.ir.values import (
    ALL_BITS,
    INT_MAX,
    INT_MIN,
    Operator,
    Scalar,
    Spread,
    Value,
    are_disjoint,
    bits_of,
    bounds,
    linear,
    node,
    settled,
)


def _integer(
    operator: Operator, *operands: Value, within: tuple[int, int] = (INT_MIN, INT_MAX), bits: int = ALL_BITS
) -> Value:
    return settled(node(operator, "i32", *operands, within=within, bits=bits))


def assumed(value: Value, low: int, high: int, bits: int = ALL_BITS, spread: Spread | None = None) -> Value:
    """`value`, where it is known to lie within these bounds."""
    if not isinstance(value, Scalar):
        return value
    within = max(low, value.bounds[0]), min(high, value.bounds[1])
    if (within, bits & value.bits, spread or value.spread) == (value.bounds, value.bits, value.spread):
        return value
    return settled(node(Operator.ASSUMED, "i32", value, within=within, bits=bits & value.bits, spread=spread))


def compare(operator: Operator, a: Value, b: Value) -> Value:
    for bit in (1, 2, 4) if operator is Operator.LT else ():
        # A bit below all of b's decides nothing. Without it, a thread's neighbouring elements have one check.
        is_set = isinstance(a, Scalar) and a.constant & bit and not bits_of(a - bit) & bit
        if is_set and not bits_of(b) & (2 * bit - 1):
            a -= bit
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    outcomes = {bool(in_python(operator)(x, y)) for x, y in ((a_low, b_high), (a_high, b_low))}
    is_apart = a_high < b_low or b_high < a_low or (a_low, b_low) == (a_high, b_high)
    if len(outcomes) == 1 and (operator not in (Operator.EQ, Operator.NE) or is_apart):
        return outcomes.pop()
    return node(operator, "bool", a, b)


def choose(condition: Value, a: Value, b: Value) -> Value:
    if not isinstance(condition, Scalar):
        return a if condition else b
    ends = (*bounds(a), *bounds(b))
    return _integer(
        Operator.SELECT, condition, a, b, within=(min(ends), max(ends)), bits=bits_of(a) | bits_of(b)
    )


def _is_power_of_two(value: Value) -> bool:
    return isinstance(value, int) and value > 0 and value.bit_count() == 1


def _multiply(a: Value, b: Value) -> Value:
    if not isinstance(a, Scalar) or not isinstance(b, Scalar):
        return linear((a, int(b)) if isinstance(a, Scalar) else (b, int(a)))
    ends = [x * y for x in a.bounds for y in b.bounds]
    return _integer(Operator.MUL, a, b, within=(min(ends), max(ends)))


def bit_and(a: Value, b: Value) -> Value:
    if not isinstance(a, Scalar):
        a, b = b, a
    if not isinstance(a, Scalar):
        return int(a) & int(b)
    if isinstance(b, int):
        if a.bits & ~b == 0:
            return a
        if len(a.terms) + bool(a.constant) > 1 and are_disjoint(a.parts):
            return linear(*((bit_and(part, b), 1) for part in a.parts))
    return _integer(Operator.AND_, a, b, bits=a.bits & bits_of(b))


def floor_divide(a: Value, b: Value) -> Value:
    (low, high), (least, most) = bounds(a), bounds(b)
    if isinstance(b, int):
        if not isinstance(a, Scalar) or b == 0:
            return fold_integers(Operator.FLOORDIV, low, b)
        if b == 1 or (b > 0 and low > INT_MIN and all(scale % b == 0 for _, scale in a.terms)):
            return Scalar("i32", tuple((atom, scale // b) for atom, scale in a.terms), a.constant // b)
        if _is_power_of_two(b):
            if len(a.terms) + bool(a.constant) > 1 and are_disjoint(
                a.parts
            ):  # those that are all below it add nothing
                kept = [(part, 1) for part in a.parts if bits_of(part) >= b]
                if len(kept) < len(a.terms) + bool(a.constant):
                    return floor_divide(linear(*kept), b)
            return _integer(Operator.RSHIFT, a, b.bit_length() - 1, within=(low // b, high // b))
    if low >= 0 and least > 0:
        return _integer(Operator.FLOORDIV, a, b, within=(low // most, high // least))
    return choose(compare(Operator.EQ, b, 0), 0, _integer(Operator.FLOORDIV, a, b))


def modulo(a: Value, b: Value) -> Value:
    if _is_power_of_two(b):
        return bit_and(a, b - 1)
    rest, (least, most) = a - _multiply(floor_divide(a, b), b), bounds(b)
    return assumed(rest, 0, most - 1) if least > 0 else choose(compare(Operator.EQ, b, 0), 0, rest)


def _is_in_word(count: Value) -> Value:
    """The hardware's count wraps round, and NumPy's does not."""
    low, high = bounds(count)
    return True if low >= 0 and high < 32 else compare(Operator.EQ, bit_and(count, -32), 0)


def _shift_left(a: Value, b: Value) -> Value:
    if isinstance(b, int):
        return linear((a, fold_integers(Operator.LSHIFT, 1, b)))
    return choose(_is_in_word(b), _integer(Operator.LSHIFT, a, bit_and(b, 31)), 0)


def _shift_right(a: Value, b: Value) -> Value:
    count = choose(_is_in_word(b), bit_and(b, 31), 31)
    return floor_divide(a, 1 << count) if isinstance(count, int) else _integer(Operator.RSHIFT, a, count)


def _extreme(operator: Operator, pick: Callable[[int, int], int]) -> Callable[[Value, Value], Value]:
    def extreme(a: Value, b: Value) -> Value:
        low, high = map(pick, bounds(a), bounds(b))
        return _integer(operator, a, b, within=(low, high), bits=bits_of(a) | bits_of(b))

    return extreme


RULES: dict[Operator, Callable[..., Value]] = {
    Operator.ADD: lambda a, b: linear((a, 1), (b, 1)),
    Operator.SUB: lambda a, b: linear((a, 1), (b, -1)),
    Operator.NEG: lambda a: linear((a, -1)),
    Operator.INVERT: lambda a: linear((a, -1), (-1, 1)),
    Operator.ABS: lambda a: _extreme(Operator.MAX, max)(a, linear((a, -1))),
    Operator.MUL: _multiply,
    Operator.FLOORDIV: floor_divide,
    Operator.MOD: modulo,
    Operator.UNSIGNED_DIV: lambda a, b: _integer(Operator.UNSIGNED_DIV, a, b),
    Operator.AND_: bit_and,
    Operator.OR_: lambda a, b: _integer(Operator.OR_, a, b, bits=bits_of(a) | bits_of(b)),
    Operator.XOR: lambda a, b: _integer(Operator.XOR, a, b, bits=bits_of(a) | bits_of(b)),
    Operator.LSHIFT: _shift_left,
    Operator.RSHIFT: _shift_right,
    Operator.MIN: _extreme(Operator.MIN, min),
    Operator.MAX: _extreme(Operator.MAX, max),
}
