"""Numbers that exist only at run time, as C++ expressions, and arithmetic on them.

An integer is a constant plus a sum of scaled atoms, each with known bounds and bits. That lets a slice know
its length, an address part into a base and a constant, and a bounds check vanish when it cannot fail.
Whatever folds to a constant is a plain Python number again.
"""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from simt.support.errors import SimtError

INT_MIN, INT_MAX, ALL_BITS = -(1 << 31), (1 << 31) - 1, (1 << 32) - 1

Kind: TypeAlias = Literal["bool", "i32", "f32"]
Value: TypeAlias = "Scalar | int | float"
KINDS: tuple[Kind, ...] = ("bool", "i32", "f32")  # each converts to those after it


class Spread(IntEnum):
    """The smallest set of threads within which a value is the same."""

    BLOCK = 0
    WARP = 1
    LANE = 2


@dataclass(frozen=True)
class Atom:
    text: str  # binds as tightly as a name does
    spread: Spread
    low: int = INT_MIN
    high: int = INT_MAX
    bits: int = ALL_BITS  # those that may be set


class Operators:
    """Python's operators, all through `_apply`."""

    __array_ufunc__ = None  # or a NumPy number on the left would make an array of objects

    def _apply(self, name: str, *operands: Any) -> Any:
        raise NotImplementedError

    def __add__(self, other: Any) -> Any:
        return self._apply("add", self, other)

    def __radd__(self, other: Any) -> Any:
        return self._apply("add", other, self)

    def __sub__(self, other: Any) -> Any:
        return self._apply("sub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._apply("sub", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._apply("mul", self, other)

    def __rmul__(self, other: Any) -> Any:
        return self._apply("mul", other, self)

    def __floordiv__(self, other: Any) -> Any:
        return self._apply("floordiv", self, other)

    def __mod__(self, other: Any) -> Any:
        return self._apply("mod", self, other)

    def __and__(self, other: Any) -> Any:
        return self._apply("and_", self, other)


@dataclass(frozen=True, eq=False)
class Scalar(Operators):
    kind: Kind
    terms: tuple[tuple[Atom, int], ...]
    constant: int = 0

    def _apply(self, name: str, *operands: Any) -> Any:
        return apply(name, *operands) if all(map(is_number, operands)) else NotImplemented

    def __bool__(self) -> NoReturn:
        self.__index__()

    def __index__(self) -> NoReturn:
        cure = "use a constant, a parameter or an array's shape; `for i in unrolled(n)` makes i a constant"
        raise SimtError("this value is known only at run time, but is needed when compiling", cure=cure)


def is_number(value: object) -> bool:
    return isinstance(value, Scalar | int | float | np.integer | np.floating | np.bool_)


def kind_of(value: Value) -> Kind:
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, bool | np.bool_):
        return "bool"
    return "i32" if isinstance(value, int | np.integer) else "f32"


def common_kind(*values: Value) -> Kind:
    return max(map(kind_of, values), key=KINDS.index)


def c_type(kind: Kind) -> str:
    return "float" if kind == "f32" else "int"


def spread_of(*values: Value) -> Spread:
    spreads = (atom.spread for value in values if isinstance(value, Scalar) for atom, _ in value.terms)
    return max(spreads, default=Spread.BLOCK)


def bounds(value: Value) -> tuple[int, int]:
    if not isinstance(value, Scalar):
        return int(value), int(value)
    ends = [sorted((atom.low * scale, atom.high * scale)) for atom, scale in value.terms]
    low, high = (value.constant + sum(side) for side in zip(*ends, strict=True))
    return (low, high) if low >= INT_MIN and high <= INT_MAX else (INT_MIN, INT_MAX)


def _parts(value: Scalar) -> list[Value]:
    return [*(Scalar("i32", (term,)) for term in value.terms), value.constant]


def _disjoint(parts: Iterable[Value]) -> bool:
    """Whether no two have a bit in common, so that their sum never carries."""
    masks = [bits_of(part) for part in parts]
    return all(a & b == 0 for i, a in enumerate(masks) for b in masks[:i])


def bits_of(value: Value) -> int:
    if not isinstance(value, Scalar):
        return int(value) & ALL_BITS
    if len(value.terms) == 1 and not value.constant:
        atom, scale = value.terms[0]
        if scale > 0 and scale.bit_count() == 1:
            return atom.bits * scale & ALL_BITS
    elif _disjoint(_parts(value)):
        return sum(map(bits_of, _parts(value)))
    step = math.gcd(value.constant, *((atom.bits & -atom.bits) * scale for atom, scale in value.terms))
    return _bits_within(*bounds(value)) & -(step & -step)


def _bits_within(low: int, high: int) -> int:
    return ALL_BITS if low < 0 else (1 << high.bit_length()) - 1


def integer(text: str, spread: Spread, low: int = INT_MIN, high: int = INT_MAX, bits: int = ALL_BITS) -> Any:
    if low < INT_MIN or high > INT_MAX:
        low, high = INT_MIN, INT_MAX
    if (bits := bits & _bits_within(low, high)) <= INT_MAX:
        low, high = max(low, 0), min(high, bits)
    if bits:
        high -= high % (bits & -bits)
    return low if low >= high else Scalar("i32", ((Atom(text, spread, low, high, bits), 1),))


def scalar(text: str, kind: Kind, spread: Spread) -> Scalar:
    atom = Atom(text, spread, 0, 1, 1) if kind == "bool" else Atom(text, spread)
    return Scalar(kind, ((atom, 1),))


def renamed(value: Value, text: str) -> Any:
    """What is known of `value`, under another spelling."""
    if kind_of(value) != "i32":
        return scalar(text, kind_of(value), spread_of(value))
    return integer(text, spread_of(value), *bounds(value), bits_of(value))


def code(value: Value, kind: Kind | None = None) -> str:
    """C++ for `value`, converted to `kind`, that can stand beside any operator."""
    if kind is not None:
        value = convert(value, kind)
    if not isinstance(value, Scalar):
        return _float_literal(float(value)) if kind_of(value) == "f32" else _integer_literal(int(value))
    pieces = [atom.text if scale == 1 else f"{atom.text} * {code(scale)}" for atom, scale in value.terms]
    if value.constant:
        pieces.append(code(value.constant))
    return pieces[0] if len(pieces) == 1 == value.terms[0][1] else f"({' + '.join(pieces)})"


def bare(value: Value, kind: Kind | None = None) -> str:
    """As `code`, for where no operator is near."""
    text = code(value, kind)
    return text[1:-1] if text.startswith("(") and text.endswith(")") else text


def _integer_literal(value: int) -> str:
    if not INT_MIN <= value <= ALL_BITS:
        raise SimtError(f"{value} does not fit in 32 bits", cure="use a smaller integer, or a float")
    value = _wrapped(value)
    return "(-2147483647 - 1)" if value == INT_MIN else f"({value})" if value < 0 else str(value)


def _float_literal(value: float) -> str:
    with np.errstate(over="ignore"):
        single = np.float32(abs(value))
    text = {"nan": '__builtin_nanf("")', "inf": "__builtin_inff()"}.get(str(single), f"{single!s}f")
    return f"(-{text})" if math.copysign(1, value) < 0 else text


def _wrapped(value: int) -> int:
    return (value - INT_MIN & ALL_BITS) + INT_MIN


def call(function: str, kind: Kind, *arguments: Value) -> Scalar:
    return scalar(f"{function}({', '.join(map(bare, arguments))})", kind, spread_of(*arguments))


def convert(value: Value, kind: Kind) -> Any:
    if not isinstance(value, Scalar):
        return {"bool": bool, "i32": int, "f32": float}[kind](value)
    if value.kind == kind:
        return value
    if kind == "bool":
        return apply("ne", value, 0)
    return (
        Scalar(kind, value.terms)
        if (value.kind, kind) == ("bool", "i32")
        else call(c_type(kind), kind, value)
    )


def linear(*scaled: tuple[Value, int]) -> Any:
    """The sum of each value times its scale."""
    scales: dict[Atom, int] = {}
    constant = 0
    for value, factor in scaled:
        if isinstance(value, Scalar):
            for atom, scale in value.terms:
                scales[atom] = _wrapped(scales.get(atom, 0) + scale * factor)
        else:
            _integer_literal(int(value))
        constant += (value.constant if isinstance(value, Scalar) else int(value)) * factor
    terms = tuple((atom, scale) for atom, scale in scales.items() if scale)
    return Scalar("i32", terms, _wrapped(constant)) if terms else _wrapped(constant)


def select(condition: Value, a: Value, b: Value) -> Any:
    kind = common_kind(a, b)
    condition, a, b = convert(condition, "bool"), convert(a, kind), convert(b, kind)
    if not isinstance(condition, Scalar):
        return a if condition else b
    chosen = call("simt::select", kind, condition, a, b)
    if kind != "i32":
        return chosen
    ends = (*bounds(a), *bounds(b))
    return integer(code(chosen), spread_of(chosen), min(ends), max(ends), bits_of(a) | bits_of(b))


def _infix(a: Value, symbol: str, b: Value, kind: Kind) -> str:
    return f"({code(a, kind)} {symbol} {code(b, kind)})"


def _combined(a: Value, symbol: str, b: Value, *known: int) -> Any:
    result = integer(_infix(a, symbol, b, "i32"), spread_of(a, b), *known)
    low, high = bounds(result)
    if spread_of(result) == Spread.LANE and high - low == 1:
        return renamed(result, f"simt::opaque{code(result)}")
    return result


def _is_power_of_two(value: Value) -> bool:
    return not isinstance(value, Scalar) and value > 0 and int(value).bit_count() == 1


def _multiply(a: Any, b: Any) -> Any:
    if not isinstance(a, Scalar) or not isinstance(b, Scalar):
        return linear((a, int(b)) if isinstance(a, Scalar) else (b, int(a)))
    ends = [x * y for x in bounds(a) for y in bounds(b)]
    return _combined(a, "*", b, min(ends), max(ends))


def _and(a: Any, b: Any) -> Any:
    if not isinstance(a, Scalar):
        a, b = b, a
    if not isinstance(b, Scalar):
        if bits_of(a) & ~b == 0:
            return a
        if len(a.terms) + bool(a.constant) > 1 and _disjoint(_parts(a)):
            return linear(*((apply("and_", part, b), 1) for part in _parts(a)))
    return _combined(a, "&", b, INT_MIN, INT_MAX, bits_of(a) & bits_of(b))


def _floor_divide(a: Any, b: Any) -> Any:
    low, high = bounds(a)
    if not isinstance(b, Scalar):
        if b == 0:
            raise ZeroDivisionError("integer division by zero")
        if b > 0 and low > INT_MIN and all(scale % b == 0 for _, scale in a.terms):
            return Scalar("i32", tuple((atom, scale // b) for atom, scale in a.terms), a.constant // b)
        if _is_power_of_two(b):
            return a if b == 1 else _combined(a, ">>", int(b).bit_length() - 1, low // b, high // b)
    (least, most), spread = bounds(b), spread_of(a, b)
    if low >= 0 and least > 0:
        # Told that the quotient is small, clang would compare and branch instead of dividing.
        text = f"int(unsigned(simt::opaque({bare(a)})) / {code(b)})"
        return integer(text, spread, low // most, high // least)
    return call("simt::floor_divide", "i32", a, b)


def _modulo(a: Any, b: Any) -> Any:
    if _is_power_of_two(b):
        return _and(a, b - 1)
    rest = a - _floor_divide(a, b) * b
    least, most = bounds(b)
    return (
        integer(code(rest), spread_of(rest), 0, most - 1) if least > 0 and isinstance(rest, Scalar) else rest
    )


def _shift_left(a: Any, b: Any) -> Any:
    if not isinstance(b, Scalar):
        return linear((a, 1 << min(b, 32)))
    if bounds(b)[1] < 32:
        return _combined(a, "<<", b)
    return select(apply("lt", b, 32), _combined(a, "<<", _and(b, 31)), 0)  # the hardware's count wraps


def _shift_right(a: Any, b: Any) -> Any:
    if not isinstance(b, Scalar):
        return _floor_divide(a, 1 << min(b, 31))
    return _combined(a, ">>", b if bounds(b)[1] < 32 else apply("min", b, 31))


def _extreme(name: str, pick: Callable[[int, int], int]) -> Callable[[Value, Value], Any]:
    def choose(a: Value, b: Value) -> Any:
        low, high = map(pick, bounds(a), bounds(b))
        text = code(call(f"simt_{name}", "i32", a, b))
        return integer(text, spread_of(a, b), low, high, bits_of(a) | bits_of(b))

    return choose


def _compare(name: str, a: Value, b: Value) -> Any:
    kind: Kind = "f32" if common_kind(a, b) == "f32" else "i32"
    if kind == "i32":
        (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
        outcomes = {getattr(operator, name)(x, y) for x, y in ((a_low, b_high), (a_high, b_low))}
        if len(outcomes) == 1 and (name not in ("eq", "ne") or a_high < b_low or b_high < a_low):
            return outcomes.pop()
    text, spread = _infix(a, _COMPARISONS[name], b, kind), spread_of(a, b)
    return scalar(f"simt::opaque{text}" if spread == Spread.LANE else text, "bool", spread)


def _power(base: Value, exponent: Value) -> Any:
    if isinstance(exponent, int) and 0 <= exponent <= 8:
        return math.prod([base] * exponent)
    return call("simt_powf", "f32", convert(base, "f32"), convert(exponent, "f32"))


_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FLOAT_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
_FLOAT_FUNCTIONS = {"min": "__builtin_fminf", "max": "__builtin_fmaxf", "abs": "__builtin_fabsf"}
_LOGIC_SYMBOLS = {"and_": "&", "or_": "|", "xor": "^"}
_INTEGER_RULES: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: linear((a, 1), (b, 1)),
    "sub": lambda a, b: linear((a, 1), (b, -1)),
    "neg": lambda a: linear((a, -1)),
    "invert": lambda a: linear((a, -1), (-1, 1)),
    "abs": lambda a: apply("max", a, linear((a, -1))),
    "mul": _multiply,
    "floordiv": _floor_divide,
    "mod": _modulo,
    "and_": _and,
    "or_": lambda a, b: _combined(a, "|", b, INT_MIN, INT_MAX, bits_of(a) | bits_of(b)),
    "xor": lambda a, b: _combined(a, "^", b, INT_MIN, INT_MAX, bits_of(a) | bits_of(b)),
    "lshift": _shift_left,
    "rshift": _shift_right,
    "min": _extreme("min", min),
    "max": _extreme("max", max),
}


def apply(name: str, *operands: Any) -> Any:
    """The operator that has this name in Python's `operator` module, or `min` or `max`."""
    kind, spread = common_kind(*operands), spread_of(*operands)
    operands = tuple(convert(each, kind_of(each)) for each in operands)
    if not any(isinstance(each, Scalar) for each in operands):
        if (name, kind) == ("invert", "bool"):
            return not operands[0]
        return ({"min": min, "max": max}.get(name) or getattr(operator, name))(*operands)
    if name == "pos":
        return operands[0]
    if name == "pow":
        return _power(*operands)
    if name in _COMPARISONS:
        return _compare(name, *operands)
    if kind == "bool" and name == "invert":
        return apply("xor", operands[0], True)
    if kind == "bool" and name in _LOGIC_SYMBOLS:
        a, b = sorted(operands, key=lambda each: isinstance(each, Scalar))
        if isinstance(a, bool) and (name, a) != ("xor", True):
            return a if a == (name == "or_") and name != "xor" else b
        return scalar(_infix(b, _LOGIC_SYMBOLS[name], a, "i32"), "bool", spread)
    if kind != "f32" and name in _INTEGER_RULES:
        return _INTEGER_RULES[name](*(convert(each, "i32") for each in operands))
    if name in _FLOAT_SYMBOLS:
        return scalar(_infix(operands[0], _FLOAT_SYMBOLS[name], operands[1], "f32"), "f32", spread)
    if name in _FLOAT_FUNCTIONS:
        return call(_FLOAT_FUNCTIONS[name], "f32", *(convert(each, "f32") for each in operands))
    if name == "neg":
        return scalar(f"(-{code(operands[0])})", "f32", spread)
    cause = f"'{name.rstrip('_')}' does not apply to {' and '.join(map(kind_of, operands))}"
    raise SimtError(cause, cure="`@` takes tiles; `//`, `%`, shifts and bit operators take integers: i32(x)")
