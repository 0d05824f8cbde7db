"""The operators on numbers of any type. A result is the same whether or not its operands are constants.

A product that is added in the same expression is fused with the addition, as in C.
"""

from functools import partial, reduce
from typing import NoReturn

from simt.lang.ir import integer_types, integers
from simt.lang.ir.folding import (
    FLOAT_RULES,
    fold_floats,
    fold_integers,
    in_python,
    saturated,
    single,
)
from simt.lang.ir.values import (
    ALL_BITS,
    INT_MAX,
    INT_MIN,
    RELABELLED,
    NumberKind,
    Operator,
    Scalar,
    Value,
    common_kind,
    kind_of,
    node,
    plain,
    typed,
    word,
    wrapped,
)
from simt.support.errors import SimtError

COMPARISONS = frozenset({Operator.LT, Operator.LE, Operator.GT, Operator.GE, Operator.EQ, Operator.NE})
_LOGIC = frozenset({Operator.AND_, Operator.OR_, Operator.XOR})
# Those for which only the low 32 bits of the operands matter.
_MODULAR = _LOGIC | {Operator.ADD, Operator.SUB, Operator.MUL, Operator.NEG, Operator.INVERT}
_MODULAR |= {Operator.EQ, Operator.NE, Operator.LSHIFT}
_FLOAT_ONLY = frozenset({Operator.EXP, Operator.EXP2, Operator.FAST_EXP2, Operator.SIN, Operator.COS})
_FLOAT_ONLY |= {Operator.TANH, Operator.ERF}
_MOST_FACTORS = 8
_HIGHEST_POWER = 1024
_SQUARES = 5  # enough for every whole power that fp32 holds exactly


class Derived(float):
    """A constant product, which keeps its factors, as an addition may yet be fused with it."""

    on_device: Scalar

    def __new__(cls, value: float, on_device: Scalar) -> "Derived":
        derived = super().__new__(cls, value)
        derived.on_device = on_device
        return derived


def on_device(value: Value) -> Value:
    return value.on_device if isinstance(value, Derived) else value


def _factors(value: Value) -> tuple[Value, ...]:
    value = on_device(value)
    atom = value.atom if isinstance(value, Scalar) and value.kind == "f32" else None
    return atom.operands if atom and atom.operator is Operator.MUL else ()


def _is_constant(*values: Value) -> bool:
    return not any(isinstance(each, Scalar) for each in values)


def named(value: Value, name: str) -> Value:
    """`value` as a variable holds it. A constant term of a sum stays in sight."""
    if isinstance(value, Derived):
        return float(value)
    if not isinstance(value, Scalar):
        return value
    varying = Scalar(value.kind, value.terms)
    if varying.atom and varying.atom.depth == 0:
        return value
    if value.kind in RELABELLED:
        return typed(named(plain(value), name), value.kind)
    result = node(Operator.NAMED, value.kind, varying, detail=name, within=varying.bounds, bits=varying.bits)
    return result + value.constant if value.constant else result


def _truncated_unsigned(value: Value) -> Value:
    value, top = named(value, "whole"), float(-INT_MIN)
    high = apply(Operator.XOR, convert(apply(Operator.SUB, value, top), "i32"), INT_MIN)
    return select(apply(Operator.LT, value, top), convert(value, "i32"), high)


def _unsigned_as_float(value: Value) -> Value:
    """Both halves convert exactly, so only their sum is rounded."""
    high, low = (
        convert(plain(apply(each, value, 1 << 16)), "f32") for each in (Operator.FLOORDIV, Operator.MOD)
    )
    return apply(Operator.FMA, high, float(1 << 16), low)


def convert(value: Value, kind: NumberKind) -> Value:
    if kind in RELABELLED:
        if kind_of(value) == "f32":
            value = _truncated_unsigned(value) if kind == "u32" else convert(value, "i32")
        return value if kind_of(value) == kind else integer_types.wrap(value, kind)
    if kind_of(value) in RELABELLED:
        is_unsigned_word = (kind_of(value), kind) == ("u32", "f32")
        return _unsigned_as_float(value) if is_unsigned_word else convert(plain(value), kind)
    if not isinstance(value, Scalar):
        if kind == "f32":
            return value if isinstance(value, Derived) else single(value)
        if kind == "i32":
            return saturated(single(value)) if isinstance(value, float) else int(value)
        return single(value) != 0 if isinstance(value, float) else bool(value)
    if value.kind == kind:
        return value
    if kind == "bool":
        return apply(Operator.NE, value, 0)
    return (
        Scalar(kind, value.terms)
        if (value.kind, kind) == ("bool", "i32")
        else node(Operator.CONVERT, kind, value)
    )


def held_as(value: Value, kind: NumberKind) -> Value:
    """Converted, and as the device holds it."""
    value = on_device(convert(value, kind))
    return word(value) if isinstance(value, int) and kind == "i32" else value


def select(condition: Value, a: Value, b: Value) -> Value:
    kind, condition = common_kind(a, b), convert(condition, "bool")
    if kind in RELABELLED:
        return typed(select(condition, plain(a), plain(b)), kind)
    if not isinstance(condition, Scalar):
        chosen = convert(a if condition else b, kind)
        return (
            named(chosen, "chosen")
            if _factors(chosen)
            else held_as(chosen, kind)
            if kind == "i32"
            else chosen
        )
    a, b = held_as(a, kind), held_as(b, kind)
    return integers.choose(condition, a, b) if kind == "i32" else node(Operator.SELECT, kind, condition, a, b)


def both(*conditions: Value) -> Value:
    return reduce(partial(apply, Operator.AND_), (True, *conditions))


def _refuse(operator: Operator, *operands: Value) -> NoReturn:
    cause = f"'{operator.label}' does not apply to {' and '.join(map(kind_of, operands))}"
    raise SimtError(cause, cure="`@` takes tiles; `//`, `%`, shifts and bit operators take integers: i32(x)")


def _in_python(operator: Operator, *operands: Value) -> Value:
    """For constants, where the device has no such operation."""
    result = in_python(operator)(*operands)
    assert isinstance(result, int | float)
    return result


def keeps_integers(exponent: object) -> bool:
    return isinstance(exponent, int) and 0 <= exponent <= _MOST_FACTORS


def _power(base: Value, exponent: Value) -> Value:
    if kind_of(base) != "f32" and keeps_integers(exponent):
        one = convert(1, "i32" if kind_of(base) == "bool" else kind_of(base))
        return reduce(partial(apply, Operator.MUL), [base] * int(exponent) or [one])
    if isinstance(base, int) and isinstance(exponent, int) and 0 <= exponent <= _HIGHEST_POWER:
        return _in_python(Operator.POW, base, exponent)  # a way to write a large number
    base, exponent = named(convert(base, "f32"), "base"), named(convert(exponent, "f32"), "exponent")
    return _float_power(base, exponent)


def _float_power(base: Value, exponent: Value) -> Value:
    """The exponent's value picks the method, so knowing it when compiling only drops the unused ones."""
    count = named(apply(Operator.AND_, convert(exponent, "i32"), (1 << _SQUARES) - 1), "count")
    product: Value | None = None
    square = base
    for place in range(_SQUARES):
        if (is_factor := convert(apply(Operator.AND_, count, 1 << place), "bool")) is not False:
            factor = select(is_factor, square, 1.0)
            product = factor if product is None else named(apply(Operator.MUL, product, factor), "power")
        square = named(apply(Operator.MUL, square, square), "square")
    is_root, is_whole = apply(Operator.EQ, exponent, 0.5), apply(Operator.EQ, exponent, count)
    other = select(is_root, apply(Operator.SQRT, base), _on_floats(Operator.POW, base, exponent))
    return select(is_whole, 1.0 if product is None else product, other)


def _on_floats(operator: Operator, *operands: Value) -> Value:
    operands = tuple(convert(each, "f32") for each in operands)
    if operator in (Operator.ADD, Operator.SUB) and any(map(_factors, operands)):
        return _fused(operator, *operands)
    if operator not in FLOAT_RULES and operator not in _FLOAT_ONLY:
        return _in_python(operator, *operands) if _is_constant(*operands) else _refuse(operator, *operands)
    unfolded = node(operator, "f32", *map(on_device, operands))
    constants = [each for each in operands if isinstance(each, float)]
    if len(constants) < len(operands) or operator in _FLOAT_ONLY:
        return unfolded
    value = fold_floats(operator, *constants)
    return (
        Derived(value, node(operator, "f32", *map(float, constants))) if operator is Operator.MUL else value
    )


def _fused(operator: Operator, a: Value, b: Value) -> Value:
    def signed(value: Value) -> Value:
        return _on_floats(Operator.NEG, value) if operator is Operator.SUB else value

    if _factors(a):
        return _on_floats(Operator.FMA, *_factors(a), signed(b))
    return _on_floats(Operator.FMA, signed(_factors(b)[0]), _factors(b)[1], a)


def _on_truths(operator: Operator, a: Value, b: Value) -> Value:
    a, b = (a, b) if isinstance(a, Scalar) else (b, a)
    if not isinstance(a, Scalar):
        return _in_python(operator, a, b)
    if isinstance(b, bool) and (operator, b) != (Operator.XOR, True):
        return b if b == (operator is Operator.OR_) and operator is not Operator.XOR else a
    return node(operator, "bool", a, b)


def _on_integers(operator: Operator, *operands: Value) -> Value:
    if wide := [each for each in operands if isinstance(each, int) and not INT_MIN <= each <= INT_MAX]:
        are_words = operator in _MODULAR and all(INT_MIN <= each <= ALL_BITS for each in wide)
        if _is_constant(*operands) and not are_words:
            return _in_python(operator, *operands)
        if word(wide[0]) and not are_words:
            cause = f"{wide[0]} is no i32, so '{operator.label}' would take it as {wrapped(wide[0])}"
            raise SimtError(cause, cure="use a smaller integer, or a float")
    operands = tuple(held_as(each, "i32") for each in operands)
    if operator in COMPARISONS:
        return integers.compare(operator, *operands)
    if _is_constant(*operands):
        return fold_integers(operator, *map(int, operands))
    return integers.RULES[operator](*operands)


def apply(operator: Operator, *operands: Value) -> Value:
    kind = common_kind(*operands)
    if operator is Operator.POS:
        return operands[0]
    if operator is Operator.POW:
        return _power(*operands)
    if operator is Operator.TO_BITS:  # never folded: Python's floats do not keep a NaN's bits
        return node(operator, "i32", held_as(operands[0], "f32"))
    if operator is Operator.FROM_BITS:
        return node(operator, "f32", plain(operands[0]))
    if kind != "f32" and any(kind_of(each) in RELABELLED for each in operands):
        if operator in COMPARISONS:
            return integer_types.compare(operator, *operands)
        if operator in integers.RULES:
            return integer_types.apply(operator, *operands)
    if kind == "bool" and operator is Operator.INVERT:
        return _on_truths(Operator.XOR, operands[0], True)
    if kind == "bool" and operator in _LOGIC:
        return _on_truths(operator, *operands)
    if kind != "f32" and (operator in integers.RULES or operator in COMPARISONS):
        return _on_integers(operator, *operands)
    if operator not in COMPARISONS:
        return _on_floats(operator, *operands)
    operands = tuple(convert(each, "f32") for each in operands)
    return (
        _in_python(operator, *operands)
        if _is_constant(*operands)
        else node(operator, "bool", *map(on_device, operands))
    )
