"""Arrays in global and shared memory: element types, layouts, and the C++ of one access."""

import math
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from simt.lang._scalar import (
    Kind,
    Scalar,
    Value,
    apply,
    bare,
    c_type,
    call,
    code,
    convert,
    kind_of,
    linear,
    scalar,
    select,
    spread_of,
)
from simt.lang._source import Place
from simt.lang._unit import required_unit, unit_of
from simt.lang._writer import writer
from simt.support.errors import SimtError, suggest
from simt.target.addresses import SHARED_BASE

Index: TypeAlias = tuple[Any, ...]

LAYOUTS = ("row", "column", "swizzled", "accumulator", "blocked")
UNROLLED_NAME = "e"  # the variable of a tile operation's unrolled loops


@dataclass(frozen=True)
class DType:
    """An element type. As a function, it converts a number or a tile to that type."""

    name: str
    size: int
    kind: Kind  # in registers
    c_type: str

    def __call__(self, value: Any) -> Any:
        from simt.lang._tiles import elementwise

        return elementwise(lambda x: self.decode(self.encode(convert(x, self.kind))), value)

    def encode(self, value: Value) -> Any:
        value = convert(value, self.kind)
        if copied := re.fullmatch(rf"simt_{self.name}_to_float\((\w+)\)", code(value)):
            return scalar(copied[1], "i32", spread_of(value))  # a copy needs no conversion
        return call(f"simt_float_to_{self.name}", "i32", value) if self.size == 2 else value

    def decode(self, stored: Value) -> Any:
        return call(f"simt_{self.name}_to_float", "f32", stored) if self.size == 2 else stored

    def __repr__(self) -> str:
        return self.name


f32 = DType("f32", 4, "f32", "float")
i32 = DType("i32", 4, "i32", "int")
f16 = DType("f16", 2, "f32", "simt::Half")
bf16 = DType("bf16", 2, "f32", "simt::Half")
DTYPES = {each.name: each for each in (f32, i32, f16, bf16)}


def dtype_named(name: DType | str) -> DType:
    if isinstance(name, DType):
        return name
    if name not in DTYPES:
        raise SimtError(f"{name!r} is not an element type of kernels", cure=suggest(str(name), DTYPES))
    return DTYPES[name]


@dataclass(frozen=True, eq=False)
class Buffer:
    """An array. Its layout orders the last two axes; any others are outermost, in their order."""

    name: str  # in Python
    variable: str  # in C++
    dtype: DType
    shape: tuple[int, ...]
    address: int
    place: Place
    is_shared: bool = False
    is_input: bool = False
    layout: str = "row"
    pad: int = 0  # unused elements after each row, or each column
    number: int = -1  # among the shared tiles

    @property
    def minor_axis(self) -> int:
        """The axis along which elements are neighbours in memory."""
        return len(self.shape) - (2 if self.layout == "column" else 1)

    @property
    def size(self) -> int:
        minor = self.shape[self.minor_axis]
        return math.prod(self.shape) // minor * (minor + self.pad) * self.dtype.size

    def offset(self, index: Index) -> Any:
        """Where an element lies, in elements from the start."""
        sizes, at = list(self.shape), list(index)
        if self.layout == "column":
            sizes[-2:], at[-2:] = sizes[:-3:-1], at[:-3:-1]
        elif self.layout == "swizzled":
            # Words trade places within each run of 8 (or fewer), in another way in each of 8 rows.
            per_word = 4 // self.dtype.size
            words = math.gcd(sizes[-1] // per_word, writer().lanes, 32)
            at[-1] = apply("xor", at[-1], (at[-2] & words - 1) * per_word)
        elif self.layout == "accumulator":
            # 8 x 8 blocks, in which the words that a lane's tensor core holds are in its own sub-bank.
            i, j = at[-2:]
            at[-2:] = i & ~7, (i & 5) + (j & 2) + (i & 2) * 4 + (j & 1) * 16 + (j & 4) * 8 + (j & ~7) * 8
        elif self.layout == "blocked":
            (i, j), (height, width) = at[-2:], _block_shape(self.dtype)
            at[-2:] = i & -height, (i & height - 1) * width + (j & -width) * height + (j & width - 1)
        sizes[-1] += self.pad
        return linear(*((each, math.prod(sizes[axis + 1 :])) for axis, each in enumerate(at)))

    def element(self, offset: Value) -> str:
        """The element as an lvalue. What unrolling makes constant is kept apart, for the immediate field."""
        if not isinstance(offset, Scalar):
            return f"{self.variable}[{bare(offset)}]"
        base = Scalar("i32", tuple(term for term in offset.terms if not _is_unrolled(term[0].text)))
        rest = offset - base if base.terms else offset
        if not base.terms or code(rest) == "0":
            return f"{self.variable}[{bare(offset)}]"
        return f"({self.variable} + {code(base)})[{bare(rest)}]"

    def load(self, index: Index, inside: Value) -> Any:
        """The element, or 0 where it is not `inside`."""
        out, zero = writer(), convert(0, self.dtype.kind)
        if inside is False:
            return zero
        name, offset = out.name(self.name), self.offset(index)
        kind: Kind = "i32" if self.dtype.size == 2 else self.dtype.kind
        if inside is True or self.is_input:
            # Nothing writes an input, so a lane that is outside can read its first element, with no branch.
            offset = select(inside, offset, 0)
            stored = out.define(name, scalar(self.element(offset), kind, spread_of(offset)))
            return select(inside, self.dtype.decode(stored), zero)
        out.emit(f"{c_type(kind)} {name} = 0;")
        with out.only_if(inside):
            out.emit(f"{name} = {self.element(offset)};")
        return self.dtype.decode(scalar(name, kind, spread_of(offset, inside)))

    def store(self, index: Index, inside: Value, value: Value) -> None:
        if self.is_input:
            raise SimtError(f"'{self.name}' is an input, so it cannot be written", cure="declare it InOut")
        if (kind_of(value), self.dtype.kind) == ("f32", "i32"):
            cause = f"'{self.name}' holds i32, so it cannot take an f32 value"
            raise SimtError(cause, cure="convert the value with i32(...), which drops its fraction")
        if inside is False:
            return
        element, stored = self.element(self.offset(index)), bare(self.dtype.encode(value))
        with writer().only_if(inside):
            if self.dtype.size == 2 and not self.is_shared:
                writer().emit(f"simt::store_half(&{element}, {stored});")
            else:
                writer().emit(f"{element} = {stored};")


def _block_shape(dtype: DType) -> tuple[int, int]:
    """Of the blocked layout: as many scratchpad rows as Gemmini's array has rows."""
    unit = required_unit("the blocked layout")
    return unit.dim, unit.row_bytes // dtype.size


def _is_unrolled(text: str) -> bool:
    return "".join(filter(str.isalpha, text)) == UNROLLED_NAME and "_" not in text


def allocate_shared(
    name: str, shape: tuple[int, ...], dtype: DType, layout: str | None, pad: int = 0
) -> Buffer:
    """A new shared array. With no `layout`, it gets the one that its uses asked for in the first pass."""
    out = writer()
    earlier = out.state.shared
    unit = unit_of(out.config)
    number, row_bytes = len(earlier), max(4 * out.lanes, 32, unit.row_bytes if unit else 0)
    address = (
        -(-(earlier[-1].address + earlier[-1].size) // row_bytes) * row_bytes if earlier else SHARED_BASE
    )
    if unit and number in out.unit_tiles:  # it can address only whole rows of its scratchpad
        address += -address % unit.row_bytes
    if layout is None:
        layout = out.layouts.get(number, "row")
        layout = layout if suits(layout, shape, dtype, pad) else "row"
    name = name or "temporary"
    buffer = Buffer(
        name, out.name(name), dtype, shape, address, out.user_place, True, False, layout, pad, number
    )
    earlier.append(buffer)
    return buffer


def suits(layout: str, shape: tuple[int, ...], dtype: DType, pad: int) -> bool:
    if layout == "row" or len(shape) < 2:
        return layout == "row"
    if layout == "blocked":
        height, width = _block_shape(dtype)
        return not (shape[-2] % height or shape[-1] % width or pad)
    if layout == "accumulator":
        return not (shape[-1] % 8 or shape[-2] % 8 or pad) and dtype.size == 4
    return layout == "column" or shape[-1] * dtype.size % 4 == 0


def check_shared_fits(buffers: list[Buffer], limit_kib: int) -> None:
    ends = [buffer.address + buffer.size - SHARED_BASE for buffer in buffers]
    if over := [buffer for buffer, end in zip(buffers, ends, strict=True) if end > limit_kib * 1024]:
        largest = sorted(buffers, key=lambda buffer: -buffer.size)[:8]
        usage = ", ".join(f"{buffer.name} {buffer.size / 1024:g}" for buffer in largest)
        raise SimtError(
            f"shared memory needs {ends[-1] / 1024:g} KiB ({usage}), but a block has {limit_kib} KiB",
            str(over[0].place),
            "use smaller tiles, or a machine with a larger smem.size_kib",
        )
