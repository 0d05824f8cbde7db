"""Numbers that exist only at run time. Each knows its operands, its type, and among which threads it varies.

An integer is a constant plus a sum of scaled atoms, each with known bounds and bits. That lets a slice know
its length, an address part into a base and a constant, and a bounds check vanish when it cannot fail.
Whatever folds to a constant is a plain Python number again.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Literal, NoReturn, TypeAlias
from weakref import WeakValueDictionary

from simt.support.errors import SimtError

INT_MIN, INT_MAX, ALL_BITS = -(1 << 31), (1 << 31) - 1, (1 << 32) - 1

NumberKind: TypeAlias = Literal["bool", "i8", "u8", "i32", "u32", "f32"]
KINDS: tuple[NumberKind, ...] = ("bool", "i8", "u8", "i32", "u32", "f32")  # by rank
RANGES: dict[NumberKind, tuple[int, int]] = {
    "bool": (0, 1),
    "i8": (-128, 127),
    "u8": (0, 255),
    "i32": (INT_MIN, INT_MAX),
    "u32": (0, ALL_BITS),
}
RELABELLED: tuple[NumberKind, ...] = ("i8", "u8", "u32")  # their terms and bounds are an i32's


class Spread(IntEnum):
    """The smallest set of threads within which a value is the same."""

    BLOCK = 0
    WARP = 1
    LANE = 2


class Operator(Enum):
    """The comments give an atom's `detail`. Those up to `POW` are called as in Python's `operator` module."""

    ADD = auto()
    SUB = auto()
    MUL = auto()
    TRUEDIV = auto()
    FLOORDIV = auto()
    MOD = auto()
    NEG = auto()
    POS = auto()
    ABS = auto()
    INVERT = auto()
    AND_ = auto()
    OR_ = auto()
    XOR = auto()
    LSHIFT = auto()
    RSHIFT = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    EQ = auto()
    NE = auto()
    MATMUL = auto()
    POW = auto()
    MIN = auto()
    MAX = auto()
    FMA = auto()
    SELECT = auto()
    CONVERT = auto()
    ENCODE = auto()  # the 16-bit type
    DECODE = auto()  # the same
    SQRT = auto()
    RSQRT = auto()
    EXP = auto()
    EXP2 = auto()
    FAST_EXP2 = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    LOG2 = auto()
    TANH = auto()
    ERF = auto()
    FLOOR = auto()
    CEIL = auto()
    UNSIGNED_DIV = auto()
    TO_BITS = auto()
    FROM_BITS = auto()
    VARIABLE = auto()  # its name
    GIVEN = auto()  # its name: the thread's ids, and the indices and total of a tile operation
    LOAD = auto()  # a `Source`; the operands are the index, and whether it is inside
    LOAD_PAIR = auto()  # the same, for a 16-bit element and the next as one word; made only when lowering
    NAMED = auto()  # the name; a float is rounded here, and a sum is kept together
    ASSUMED = auto()  # its operand, of which more is known than its parts show
    FRESH = auto()  # its operand, hidden from the compiler, which would keep and spill all that is made of it

    @property
    def label(self) -> str:
        return self.name.lower().rstrip("_")


LOADS = frozenset({Operator.LOAD, Operator.LOAD_PAIR})


@dataclass(frozen=True, eq=False)
class Atom:
    """One operation. Two that are alike are one object, unless they are variables."""

    operator: Operator
    kind: NumberKind
    operands: tuple["Value", ...]
    detail: Hashable
    spread: Spread
    low: int
    high: int
    bits: int  # those that may be set
    depth: int  # of the expression, down to what has a name
    is_of_element: bool  # it has a meaning only within one element of a tile operation


@dataclass(frozen=True)
class Scalar:
    """A float or a truth value is one term, of scale 1. The operators are for sums of integers."""

    kind: NumberKind
    terms: tuple[tuple[Atom, int], ...]
    constant: int = 0
    is_typed: bool = field(default=False, compare=False)

    @cached_property
    def spread(self) -> Spread:
        return max(atom.spread for atom, _ in self.terms)

    @cached_property
    def bounds(self) -> tuple[int, int]:
        low = high = self.constant
        for atom, scale in self.terms:
            low += (atom.low if scale > 0 else atom.high) * scale
            high += (atom.high if scale > 0 else atom.low) * scale
        return (low, high) if low >= INT_MIN and high <= INT_MAX else (INT_MIN, INT_MAX)

    @cached_property
    def bits(self) -> int:
        atom, scale = self.terms[0]
        if len(self.terms) > 1 or self.constant:
            if are_disjoint(self.parts):
                return sum(map(bits_of, self.parts))
        elif scale > 0 and scale.bit_count() == 1:
            return atom.bits * scale & ALL_BITS
        step = math.gcd(self.constant, *((atom.bits & -atom.bits) * scale for atom, scale in self.terms))
        return _bits_within(*self.bounds) & -(step & -step)

    @cached_property
    def parts(self) -> tuple["Value", ...]:
        return (*(Scalar("i32", (term,)) for term in self.terms), self.constant)

    @property
    def atom(self) -> Atom | None:
        """The one that it is, if it is no more than that."""
        is_single = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant
        return self.terms[0][0] if is_single else None

    def __add__(self, other: "Value") -> "Value":
        return linear((self, 1), (other, 1))

    def __radd__(self, other: "Value") -> "Value":
        return linear((other, 1), (self, 1))

    def __sub__(self, other: "Value") -> "Value":
        return linear((self, 1), (other, -1))

    def __rsub__(self, other: "Value") -> "Value":
        return linear((other, 1), (self, -1))

    def __mul__(self, scale: int) -> "Value":
        return linear((self, scale))

    def __bool__(self) -> NoReturn:
        self.__index__()

    def __index__(self) -> NoReturn:
        cure = "use a constant, a parameter or an array's shape; `for i in unrolled(n)` makes i a constant"
        raise SimtError("this value is known only at run time, but is needed when compiling", cure=cure)


class TypedInt(int):
    """A constant of a NumPy type."""

    kind: NumberKind = "i32"


Value: TypeAlias = Scalar | int | float
Index: TypeAlias = tuple[Value, ...]

_ATOMS: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()


def kind_of(value: Value) -> NumberKind:
    if isinstance(value, Scalar | TypedInt):
        return value.kind
    return "bool" if isinstance(value, bool) else "i32" if isinstance(value, int) else "f32"


def is_typed(value: Value) -> bool:
    """As in NumPy, an integer of Python's, such as a literal or a counter, takes the other operand's type."""
    if isinstance(value, Scalar):
        return value.is_typed or value.kind in RELABELLED
    return isinstance(value, TypedInt)


def typed(value: Value, kind: NumberKind | None = None) -> Value:
    """The same bits as a NumPy value of that kind, or of their own."""
    kind = kind or kind_of(value)
    if isinstance(value, Scalar):
        is_so = value.is_typed and value.kind == kind
        return value if is_so else Scalar(kind, value.terms, value.constant, is_typed=True)
    if kind in ("bool", "f32"):
        return value
    constant = TypedInt(int(value) & ALL_BITS if kind == "u32" else value)
    constant.kind = kind
    return constant


def plain(value: Value) -> Value:
    """An integer's low 32 bits, as an i32."""
    return Scalar("i32", value.terms, value.constant) if isinstance(value, Scalar) else wrapped(int(value))


def fits(value: Value, kind: NumberKind) -> bool:
    low, high = bounds(value)
    return RANGES[kind][0] <= low and high <= RANGES[kind][1]


def common_kind(*values: Value) -> NumberKind:
    """One that can hold any of them, if 32 bits can."""
    kinds = set(map(kind_of, values))
    if "u32" not in kinds and "f32" not in kinds and (narrow := kinds & {"i8", "u8"}):
        kind = narrow.pop()
        holds_all = all(
            kind_of(each) == kind if is_typed(each) and kind_of(each) != "bool" else fits(each, kind)
            for each in values
        )
        return kind if holds_all else "i32"
    return max(kinds, key=KINDS.index)


def atoms_of(values: Iterable[Value]) -> Iterator[Atom]:
    return (atom for value in values if isinstance(value, Scalar) for atom, _ in value.terms)


def spread_of(*values: Value) -> Spread:
    return max((value.spread for value in values if isinstance(value, Scalar)), default=Spread.BLOCK)


def depth_of(*values: Value) -> int:
    return max((atom.depth for atom in atoms_of(values)), default=0)


def bounds(value: Value) -> tuple[int, int]:
    return value.bounds if isinstance(value, Scalar) else (int(value), int(value))


def bits_of(value: Value) -> int:
    return value.bits if isinstance(value, Scalar) else int(value) & ALL_BITS


def are_disjoint(parts: Iterable[Value]) -> bool:
    """Whether no two have a bit in common, so that their sum never carries."""
    masks = [bits_of(part) for part in parts]
    return sum(mask.bit_count() for mask in masks) == sum(masks).bit_count()


def _bits_within(low: int, high: int) -> int:
    return ALL_BITS if low < 0 else (1 << high.bit_length()) - 1


def wrapped(value: int) -> int:
    return (value - INT_MIN & ALL_BITS) + INT_MIN


def word(value: int) -> int:
    """A constant as the device holds it. One from 2^31 up is a pattern of bits."""
    if not INT_MIN <= value <= ALL_BITS:
        raise SimtError(f"{value} does not fit in 32 bits", cure="use a smaller integer, or a float")
    return wrapped(value)


def linear(*scaled: tuple[Value, int]) -> Value:
    """The sum of each integer times its scale."""
    scales: dict[Atom, int] = {}
    constant = 0
    for value, factor in scaled:
        if isinstance(value, Scalar):
            for atom, scale in value.terms:
                scales[atom] = wrapped(scales.get(atom, 0) + scale * factor)
        constant += (value.constant if isinstance(value, Scalar) else word(int(value))) * factor
    terms = tuple((atom, scale) for atom, scale in scales.items() if scale)
    return Scalar("i32", terms, wrapped(constant)) if terms else wrapped(constant)


def scalar_of(atom: Atom) -> Scalar:
    return Scalar(atom.kind, ((atom, 1),))


def _narrowed(kind: NumberKind, low: int, high: int, bits: int) -> tuple[int, int, int]:
    if kind == "bool":
        return 0, 1, 1
    if kind in ("i8", "u8"):
        low, high = max(low, RANGES[kind][0]), min(high, RANGES[kind][1])
    if low < INT_MIN or high > INT_MAX:
        low, high = INT_MIN, INT_MAX
    if (bits := bits & _bits_within(low, high)) <= INT_MAX:
        low, high = max(low, 0), min(high, bits)
    return low, high - high % (bits & -bits) if bits else high, bits


def node(
    operator: Operator,
    kind: NumberKind,
    *operands: Value,
    detail: Hashable = None,
    within: tuple[int, int] = (INT_MIN, INT_MAX),
    bits: int = ALL_BITS,
    spread: Spread | None = None,
    is_of_element: bool = False,
) -> Scalar:
    """The operation as it stands, with nothing folded."""
    facts = (spread_of(*operands) if spread is None else spread, *_narrowed(kind, *within, bits))
    # By their text, 1 and 1.0 differ, as do 0.0 and -0.0.
    key = (
        operator,
        kind,
        detail,
        facts,
        *(each if isinstance(each, Scalar) else repr(each) for each in operands),
    )
    if (atom := _ATOMS.get(key)) is None:
        depth = 0 if operator is Operator.NAMED else depth_of(*operands) + 1
        is_of_element = is_of_element or any(each.is_of_element for each in atoms_of(operands))
        atom = _ATOMS[key] = Atom(operator, kind, operands, detail, *facts, depth, is_of_element)
    return scalar_of(atom)


def settled(value: Scalar) -> Value:
    """The constant, if its bounds leave an integer only one."""
    low, high = value.bounds
    return low if value.kind == "i32" and low >= high else value


def variable(name: str, kind: NumberKind, spread: Spread, *, is_of_element: bool = False) -> Scalar:
    """It is set only at the end of a branch's arm or a loop's trip, so whatever sees it sees one value."""
    facts = _narrowed(kind, INT_MIN, INT_MAX, ALL_BITS)
    return scalar_of(Atom(Operator.VARIABLE, kind, (), name, spread, *facts, 0, is_of_element))


def given(name: str, spread: Spread, first: int, count: int) -> Value:
    """One of the ids with which a thread starts."""
    return settled(node(Operator.GIVEN, "i32", detail=name, within=(first, first + count - 1), spread=spread))
