"""Arrays in global and shared memory: element types, layouts, and the value of one element."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from simt.lang.ir.arithmetic import apply, held_as
from simt.lang.ir.integers import bit_and
from simt.lang.ir.places import Place
from simt.lang.ir.values import (
    RANGES,
    RELABELLED,
    Atom,
    Index,
    NumberKind,
    Operator,
    Scalar,
    Value,
    bits_of,
    linear,
    node,
    plain,
    typed,
)

WIDENED = "as f32"  # the name of a 16-bit number that the kernel has converted
LAYOUTS = ("row", "column", "swizzled", "accumulator", "blocked", "operand_row", "operand_column")


@dataclass(frozen=True)
class DType:
    name: str
    size: int
    kind: NumberKind  # in registers

    def encode(self, value: Value) -> Value:
        """What is stored for `value`."""
        value = held_as(value, self.kind)
        if self.kind in RELABELLED:
            return plain(value)
        atom = value.atom if isinstance(value, Scalar) else None
        if atom and (atom.operator, atom.detail) == (Operator.DECODE, self.name):
            return atom.operands[0]  # a copy needs no conversion
        return node(Operator.ENCODE, "i32", value, detail=self.name) if self.size == 2 else value

    def decode(self, stored: Value) -> Value:
        if self.kind != "f32":
            return typed(stored, self.kind)
        return node(Operator.DECODE, "f32", stored, detail=self.name) if self.size == 2 else stored

    def __repr__(self) -> str:
        return self.name


F32, I32, BOOL = DType("f32", 4, "f32"), DType("i32", 4, "i32"), DType("bool", 4, "bool")
_WHOLE = (F32, I32, DType("u32", 4, "u32"), DType("i8", 1, "i8"), DType("u8", 1, "u8"))
DTYPES = {each.name: each for each in (*_WHOLE, DType("f16", 2, "f32"), DType("bf16", 2, "f32"))}
DTYPE_OF_KIND = {each.kind: each for each in (*_WHOLE, BOOL)}


class BufferRole(Enum):
    INPUT = auto()  # in global memory, and never written
    OUTPUT = auto()
    DUMP = auto()
    TILE = auto()  # in shared memory
    EXCHANGE = auto()  # the same, but each warp orders its own uses
    REGISTERS = auto()  # each thread holds its own elements


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    dtype: DType
    shape: tuple[int, ...]
    role: BufferRole
    place: Place
    address: int = 0  # a shared one has none until it is placed
    layout: str | None = "row"  # None leaves it to its uses
    pad: int = 0  # unused elements after each row, or each column
    original: "Buffer | None" = None  # if this is one under another shape
    is_finite: bool = False  # a 16-bit input that is known to hold no infinity and no NaN

    @property
    def storage(self) -> "Buffer":
        return self.original or self

    @property
    def is_shared(self) -> bool:
        return self.role in (BufferRole.TILE, BufferRole.EXCHANGE)


class Geometry(NamedTuple):
    """What layouts need to know of the machine."""

    lanes: int
    unit_rows: int  # of Gemmini's array; 0 if there is none
    unit_row_bytes: int
    has_wgmma: bool = False

    @property
    def operand_block(self) -> tuple[int, int]:
        """The operand layouts keep this many lines together, in runs of this many steps of the product."""
        return (16, 8) if self.has_wgmma else (min(self.lanes, 16), 2)


@dataclass(frozen=True)
class Placement:
    """Where an array lies. Its layout orders the last two axes; any others are outermost, in their order."""

    buffer: Buffer
    address: int
    layout: str
    geometry: Geometry

    @property
    def minor_axis(self) -> int:
        """The axis along which elements are neighbours in memory."""
        return len(self.buffer.shape) - (2 if self.layout in ("column", "operand_column") else 1)

    @property
    def step_axis(self) -> int | None:
        """In an operand layout, which of the last two axes a product sums over."""
        return {"operand_column": 0, "operand_row": 1}.get(self.layout)

    @property
    def size(self) -> int:
        buffer = self.buffer
        minor = buffer.shape[self.minor_axis]
        return math.prod(buffer.shape) // minor * (minor + buffer.pad) * buffer.dtype.size

    @property
    def _block_shape(self) -> tuple[int, int]:
        """Of the blocked layout: as many scratchpad rows as Gemmini's array has rows."""
        return self.geometry.unit_rows, self.geometry.unit_row_bytes // self.buffer.dtype.size

    @property
    def is_possible(self) -> bool:
        shape, size, pad = self.buffer.shape, self.buffer.dtype.size, self.buffer.pad
        if self.layout == "row" or len(shape) < 2:
            return self.layout == "row"
        if self.layout == "blocked":
            height, width = self._block_shape
            return not (shape[-2] % height or shape[-1] % width or pad)
        if self.step_axis is not None:
            lines, run = self.geometry.operand_block
            steps, across = shape[-2:][self.step_axis], shape[-2:][1 - self.step_axis]
            return not (across % lines or steps % run or pad) and size == 2
        if self.layout == "accumulator":
            return not (shape[-1] % 8 or shape[-2] % 8 or pad) and size == 4
        return self.layout == "column" or shape[-1] * size % 4 == 0

    @property
    def is_plain(self) -> bool:
        return self.layout == "row" and not self.buffer.pad

    def byte_order(self) -> list[int]:
        """Where each byte of its elements lies, row by row."""
        size, indices = self.buffer.dtype.size, itertools.product(*map(range, self.buffer.shape))
        return [start * size + byte for start in map(int, map(self.offset, indices)) for byte in range(size)]

    def offset(self, index: Index) -> Value:
        """Where an element lies, in elements from the start."""
        sizes, at = list(self.buffer.shape), list(index)
        if self.minor_axis != len(sizes) - 1:
            sizes[-2:], at[-2:] = sizes[:-3:-1], at[:-3:-1]
        if self.step_axis is not None:
            (line, k), (lines, run) = at[-2:], self.geometry.operand_block
            within = _fields((k, -run, lines), (line, lines - 1, run), (k, run - 1, 1))
            at[-2:] = bit_and(line, -lines), within
        elif self.layout == "accumulator" and self.geometry.has_wgmma:
            i, j = at[-2:]
            at[-2:] = bit_and(i, ~1), _fields((j, 3, 1), (i, 1, 4), (j, ~3, 2))
        elif self.layout == "swizzled":
            # Words trade places within each run of 8 (or fewer), in another way in each of 8 rows.
            per_word = 4 // self.buffer.dtype.size
            words = math.gcd(sizes[-1] // per_word, self.geometry.lanes, 32)
            at[-1] = apply(Operator.XOR, at[-1], bit_and(at[-2], words - 1) * per_word)
        elif self.layout == "accumulator":
            # 8 x 8 blocks, in which the words that a lane's tensor core holds are in its own sub-bank.
            i, j = at[-2:]
            at[-2:] = bit_and(i, ~7), _fields((i, 5, 1), (j, 2, 1), (i, 2, 4), (j, 1, 16), (j, ~3, 8))
        elif self.layout == "blocked":
            (i, j), (height, width) = at[-2:], self._block_shape
            within = _fields((i, height - 1, width), (j, -width, height), (j, width - 1, 1))
            at[-2:] = bit_and(i, -height), within
        sizes[-1] += self.buffer.pad
        return linear(*((each, math.prod(sizes[axis + 1 :])) for axis, each in enumerate(at)))


def _fields(*fields: tuple[Value, int, int]) -> Value:
    """The sum of some bits of each value, times a scale."""
    return linear(*((bit_and(value, bits), scale) for value, bits, scale in fields))


class Source(NamedTuple):
    """What a load reads. Memory stays as it is during a tile operation, so its loads have no `moment`."""

    buffer: Buffer
    moment: object | None


def load(source: Source, index: Index, inside: Value) -> Value:
    """What is stored at the index, or 0 where it is not `inside`."""
    dtype = source.buffer.dtype
    kind: NumberKind = "i32" if dtype.size == 2 or dtype.kind in RELABELLED else dtype.kind
    if inside is False:
        return held_as(0, kind)
    within = RANGES[dtype.kind if dtype.size == 1 else "i32"]
    return node(
        Operator.LOAD, kind, *index, inside, detail=source, within=within, is_of_element=source.moment is None
    )


def pair(low: Value, high: Value, placed: Callable[[Buffer], Placement]) -> Scalar | None:
    """One load for those of two 16-bit elements, if they are sure to share a word."""
    first, second = (each.atom if isinstance(each, Scalar) else None for each in (low, high))
    if (
        first
        and second
        and first.operator is second.operator is Operator.LOAD
        and first.detail == second.detail
    ):
        where = placed(source_of(first).buffer)
        start, following = (where.offset(atom.operands[:-1]) for atom in (first, second))
        if following - start == 1 and not bits_of(start) & 1 and first.operands[-1] == second.operands[-1]:
            is_own = first.is_of_element
            return node(Operator.LOAD_PAIR, "i32", *first.operands, detail=first.detail, is_of_element=is_own)
    return None


def packed(low: Value, high: Value, placed: Callable[[Buffer], Placement]) -> Value:
    """Two 16-bit values as a word."""
    word = pair(low, high, placed)
    return apply(Operator.OR_, low, apply(Operator.LSHIFT, high, 16)) if word is None else word


def source_of(atom: Atom) -> Source:
    assert isinstance(atom.detail, Source)
    return atom.detail
