"""Tiles: views of arrays, expressions over them, and the assignment at which an expression is computed."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.numbers import Number, at_run_time, computed, is_number, value_of
from simt.lang.frontend.selections import (
    Selection,
    Shaped,
    describe,
    fixed_shape,
    select_from,
    shape_text,
    stretched,
    transposed,
)
from simt.lang.ir.arithmetic import apply, convert, held_as
from simt.lang.ir.buffers import (
    DTYPE_OF_KIND,
    DTYPES,
    WIDENED,
    Buffer,
    BufferRole,
    DType,
    Placement,
    Source,
    load,
    pair,
)
from simt.lang.ir.elements import outer_values, reads_of
from simt.lang.ir.integers import bit_and
from simt.lang.ir.statements import (
    Formula,
    Let,
    MatrixProduct,
    Reduction,
    Store,
    TileAssign,
    Window,
    axis_indices,
    total_of,
)
from simt.lang.ir.values import (
    Index,
    NumberKind,
    Operator,
    Scalar,
    Spread,
    Value,
    bounds,
    kind_of,
    node,
    spread_of,
    typed,
    variable,
)
from simt.support.errors import SimtError, suggest

Fold = Callable[
    [Index], Reduction | MatrixProduct
]  # what must run, for an element, before the element is computed


def _widened(value: Value) -> Value:
    """An fp32 number, which a product does not take for the 16-bit one that it came from."""
    atom = value.atom if isinstance(value, Scalar) else None
    if atom and atom.kind == "f32" and atom.operator in (Operator.DECODE, Operator.NAMED):
        return node(Operator.NAMED, "f32", value, detail=WIDENED)
    return convert(value, "f32")


@dataclass(frozen=True)
class ElementType:
    """An element type. As a function, it converts a number or a tile to that type."""

    dtype: DType

    @primitive
    def __call__(self, value: object) -> "Tile | Number":
        dtype = self.dtype
        if dtype.kind != "f32":
            return elementwise(lambda x: typed(held_as(x, dtype.kind)), value)
        if dtype.size == 4:
            return elementwise(_widened, value)
        return elementwise(lambda x: dtype.decode(dtype.encode(x)), value)

    @property
    def name(self) -> str:
        return self.dtype.name

    def __repr__(self) -> str:
        return self.name


f32, i32, f16, bf16 = (ElementType(DTYPES[name]) for name in ("f32", "i32", "f16", "bf16"))
i8, u8, u32 = (ElementType(DTYPES[name]) for name in ("i8", "u8", "u32"))


def dtype_named(name: ElementType | str) -> DType:
    if isinstance(name, ElementType):
        return name.dtype
    if name not in DTYPES:
        raise SimtError(f"{name!r} is not an element type of kernels", cure=suggest(str(name), DTYPES))
    return DTYPES[name]


class Tile(Shaped):
    """Something with a shape, whose element `at` an index can be computed by any thread."""

    kind: NumberKind
    fold: Fold | None = None

    def at(self, index: Index) -> Value:
        raise NotImplementedError

    def versions(self) -> dict[Buffer, int]:
        """The arrays that it reads, and how often each had been written when it was made."""
        raise NotImplementedError

    def rearranged(self, selection: Selection) -> "Tile":
        raise NotImplementedError

    @property
    def T(self) -> "Tile":
        return self.rearranged(transposed(self.shape))

    @primitive
    def reshape(self, *sizes: int) -> "Tile":
        raise SimtError("only a whole array in global memory can be reshaped", cure="reshape, then slice")

    @primitive
    def tolist(self) -> list[Number]:
        """One thread's load of a vector's elements."""
        if len(fixed_shape(self)) != 1 or self.fold:
            raise SimtError(f"{describe(self)} cannot become a list", cure="take a slice of one axis")
        numbers: list[Number] = []
        while len(numbers) < len(self):
            numbers += self._from(len(numbers))
        return numbers

    def _from(self, at: int) -> list[Number]:
        """What one load gives of a vector, from this element on."""
        value = self.at((at,))
        return [at_run_time(value if self.kind == "f32" else typed(value))]

    def __getitem__(self, key: object) -> "Tile | Number":
        selection = select_from(self.shape, key)
        chosen = self.rearranged(selection)
        if selection.shape:
            return chosen
        out, value = builder(), chosen.at(())
        if out.elements is not None:  # so that a condition around it is a branch, and guards the load
            out.add(Let(value, place=out.place))
        return at_run_time(value if self.kind == "f32" else typed(value))

    def __setitem__(self, key: object, value: object) -> None:
        cure = "to keep an expression's value, write `t = shared(shape)`, then `t[:] = ...`"
        raise SimtError("an expression has no memory to assign to", cure=cure)

    def __len__(self) -> int:
        return operator.index(self.shape[0])  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[NoReturn]:
        raise SimtError(
            "a tile cannot be iterated over or unpacked", cure="index it: `for i in range(len(t))`"
        )

    def __bool__(self) -> NoReturn:
        raise SimtError(
            "a tile is neither true nor false", cure="use where(mask, a, b), and & and | on masks"
        )


class View(Tile):
    """Part of an array. Past the array's edge it reads as 0, and ignores what is written."""

    def __init__(self, buffer: Buffer, selection: Selection | None = None) -> None:
        self._is_whole = selection is None
        self.buffer, self.selection = buffer, selection or Selection.whole(buffer.shape)
        self.shape, self.kind = self.selection.shape, buffer.dtype.kind

    @property
    def dtype(self) -> ElementType:
        return ElementType(self.buffer.dtype)

    @property
    def window(self) -> Window:
        shape = fixed_shape(self)
        return Window(self.buffer, shape, self.selection.locate(axis_indices(shape)))

    def versions(self) -> dict[Buffer, int]:
        return {self.buffer.storage: builder().progress.versions.get(self.buffer.storage, 0)}

    @primitive
    def reshape(self, *sizes: int) -> Tile:
        """The same elements under another shape. One size may be -1, for what the others leave."""
        if not self._is_whole or self.buffer.is_shared:
            return super().reshape(*sizes)
        sizes, count = tuple(map(operator.index, sizes)), math.prod(self.buffer.shape)
        shape = tuple(count // max(-math.prod(sizes), 1) if size == -1 else size for size in sizes)
        if min(shape, default=0) < 1 or math.prod(shape) != count or sizes.count(-1) > 1:
            cause = f"an array of {shape_text(self.shape)} cannot be reshaped to {sizes}"
            raise SimtError(cause, cure=f"give sizes whose product is {count}; one may be -1")
        return View(replace(self.buffer, shape=shape, original=self.buffer.storage))

    def rearranged(self, selection: Selection) -> "View":
        return View(self.buffer, selection.within(self.selection))

    def at(self, index: Index) -> Value:
        out = builder()
        is_by_thread, spot = out.elements is None, self.selection.locate(index)
        value = load(Source(self.buffer, object() if is_by_thread else None), spot.index, spot.inside)
        if is_by_thread:
            out.add(Let(value, place=out.place))
        return self.buffer.dtype.decode(value)

    def _from(self, at: int) -> list[Number]:
        """Two 16-bit elements come as one word, if the tile's declared layout shows that they share it."""
        out, buffer = builder(), self.buffer
        has_pairs = buffer.is_shared and buffer.layout and buffer.dtype.size == 2
        if has_pairs and at + 1 < len(self) and out.elements is None:
            source, spots = Source(buffer, object()), [self.selection.locate((at + i,)) for i in (0, 1)]
            low, high = (load(source, spot.index, spot.inside) for spot in spots)
            placed = Placement(buffer, 0, str(buffer.layout), out.block.geometry)
            if (word := pair(low, high, lambda _: placed)) is not None:
                out.add(Let(word, place=out.place))
                halves = (bit_and(each, 0xFFFF) for each in (word, apply(Operator.RSHIFT, word, 16)))
                return [at_run_time(buffer.dtype.decode(half)) for half in halves]
        return super()._from(at)

    def encoded(self, value: Value) -> Value:
        buffer = self.buffer
        if buffer.role is BufferRole.INPUT:
            raise SimtError(f"'{buffer.name}' is an input, so it cannot be written", cure="declare it InOut")
        if kind_of(value) == "f32" and buffer.dtype.kind != "f32":
            cause = f"'{buffer.name}' holds {buffer.dtype}, so it cannot take an f32 value"
            raise SimtError(
                cause, cure=f"convert the value with {buffer.dtype}(...), which drops its fraction"
            )
        return buffer.dtype.encode(value)

    def __setitem__(self, key: object, value: object) -> None:
        target = self.rearranged(select_from(self.shape, key))
        if target.shape and not isinstance(value, list | tuple):
            assign(target, value)
        elif builder().elements is not None:
            raise SimtError("an element's function cannot store anything", cure="return the value instead")
        elif isinstance(value, list | tuple) and target.shape:
            target._put_each(value)
        elif not is_number(value):
            raise SimtError(f"one element cannot take {describe(value)}", cure="assign to a slice instead")
        else:
            target._put([((), value)])

    def _put_each(self, values: Sequence[Number]) -> None:
        if fixed_shape(self) != (len(values),) or not all(map(is_number, values)):
            cause = f"{describe(self)} cannot take this list of {len(values)}"
            raise SimtError(cause, cure="give a slice of one axis a number for each element")
        self._put(((at,), value) for at, value in enumerate(values))

    def _put(self, values: Iterable[tuple[Index, Number]]) -> None:
        out = builder()
        stored = tuple(
            (self.selection.locate(index), self.encoded(value_of(value))) for index, value in values
        )
        out.add(Store(self.buffer, stored, place=out.place))
        out.note_write(self.buffer)


class Expression(Tile):
    def __init__(
        self,
        shape: tuple[Value, ...],
        kind: NumberKind,
        element: Callable[[Index], Value],
        operands: Iterable[Tile] = (),
        fold: Fold | None = None,
    ) -> None:
        self.shape, self.kind, self.fold, self._element = shape, kind, fold, element
        self._versions: dict[Buffer, int] = {}
        self._memories: frozenset[object] = frozenset({object()})  # what NumPy would keep it in
        for operand in operands:
            check_fresh(operand)
            self._versions |= operand.versions()

    @property
    def dtype(self) -> ElementType:
        return i32 if self.kind == "bool" else ElementType(DTYPE_OF_KIND[self.kind])

    def versions(self) -> dict[Buffer, int]:
        return self._versions

    def share_with(self, *others: object) -> None:
        """In NumPy, it would be one of these, or a view of one."""
        for other in others:
            if isinstance(other, Expression | View):
                self._memories |= other._memories if isinstance(other, Expression) else {other.buffer}

    def retire(self) -> None:
        """NumPy's `+=` would change it under all its names, but here only one gets the result."""
        if any(isinstance(each, Buffer) for each in self._memories):
            cause = "this tile was chosen at run time, so it cannot be changed in place"
            raise SimtError(cause, cure="change each tile in its own side of an `if`")
        builder().replaced |= self._memories

    def refuse_replaced(self) -> None:
        if self._memories & builder().replaced:
            raise SimtError(
                "this tile expression was changed in place under another name, but it has no memory",
                cure="use the name that has the result, write `t = t + ...`, or keep it in a shared() tile",
            )

    def at(self, index: Index) -> Value:
        known = builder().elements
        if known is None:
            check_fresh(self)
            return self._element(index)
        if (self, index) not in known:
            known[self, index] = self._element(index)
        return known[self, index]

    def rearranged(self, selection: Selection) -> Tile:
        if self.fold:
            return stored(self).rearranged(selection)

        def element(index: Index) -> Value:
            spot = selection.locate(index)
            if spot.inside is not True:
                cause = "this slice may pass the edge of an expression"
                raise SimtError(cause, cure="slice the arrays that the expression is made of")
            return self.at(spot.index)

        view = Expression(selection.shape, self.kind, element, (self,))
        view.share_with(self)
        return view


def folded(shape: tuple[int, ...], kind: NumberKind, fold: Fold, operands: Iterable[Tile]) -> Expression:
    return Expression(shape, kind, lambda index: total_of(kind), operands, fold)


def check_fresh(tile: Tile) -> None:
    """An expression is computed when it is used, so what it reads must not have changed since."""
    for buffer, version in tile.versions().items():
        if builder().progress.versions.get(buffer, 0) != version:
            raise SimtError(
                f"this uses a tile expression that was made before '{buffer.name}' changed",
                cure="keep its value in a tile of its own: `t = shared(shape)`, then `t[:] = ...`",
            )


def check_same_in_all_threads(*values: Value) -> None:
    if spread_of(*values) != Spread.BLOCK:
        cause = "a tile belongs to all threads, but this uses a value that differs between them"
        raise SimtError(cause, cure="index single elements with it, or build the tile from arange()")


def _broadcast(tile: Tile, shape: tuple[int, ...]) -> Tile:
    own = fixed_shape(tile)
    return tile if own == shape else tile.rearranged(stretched(own, shape))


def as_shape(operand: Tile | Number, shape: tuple[int, ...]) -> Tile:
    if isinstance(operand, Tile):
        if isinstance(operand, View):
            check_same_in_all_threads(*operand.selection.locate((0,) * len(operand.shape)).index)
        return _broadcast(operand, shape)
    check_same_in_all_threads(value := value_of(operand))
    return Expression(shape, kind_of(value), lambda index: value)


def elementwise(function: Callable[..., Value], *operands: object) -> Tile | Number:
    """`function` of numbers, or of each element if any operand is a tile."""
    checked: list[Tile | Number] = []
    for each in operands:
        if not isinstance(each, Tile) and not is_number(each):
            raise SimtError(f"{describe(each)} is neither a number nor a tile", cure="give one of those")
        checked.append(each)
    shapes = [fixed_shape(each) for each in checked if isinstance(each, Tile)]
    if not shapes:
        return computed(function, *(each for each in checked if not isinstance(each, Tile)))
    rank = max(map(len, shapes))
    shape = tuple(map(max, zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True)))
    fold, parts = None, []
    for each in checked:
        part = as_shape(each, shape)
        parts.append(part := stored(part) if part.fold and fold not in (None, part.fold) else part)
        fold = fold or part.fold
    samples = (
        typed(variable("", each.kind, Spread.LANE)) if isinstance(each, Tile) else value_of(each)
        for each in checked
    )

    def element(index: Index) -> Value:
        pairs = zip((part.at(index) for part in parts), checked, strict=True)
        return value_of(computed(function, *(typed(x) if isinstance(of, Tile) else x for x, of in pairs)))

    return Expression(shape, kind_of(function(*samples)), element, parts, fold)


def each_element(name: Operator, *operands: object) -> Tile | Number:
    return elementwise(partial(apply, name), *operands)


def _may_overwrite(target: Window, buffer: Buffer, index: Index) -> bool:
    """Whether one thread may write an element that another has yet to read at this index."""
    if buffer.storage is not target.buffer.storage:
        return False
    if buffer.shape != target.buffer.shape:
        return True
    ranges = zip(map(bounds, target.spot.index), map(bounds, index), strict=True)
    return index != target.spot.index and not any(a[1] < b[0] or b[1] < a[0] for a, b in ranges)


def assign(target: View, value: object) -> None:
    out = builder()
    out.require_together("a tile operation")
    shape = fixed_shape(target)
    if len(shape) > 2:
        cause = f"a tile operation has one or two axes, not {shape_text(shape)}"
        raise SimtError(cause, cure="index the other axes, in a loop if need be")
    if not isinstance(value, Tile) and not is_number(value):
        raise SimtError(f"a tile cannot take {describe(value)}", cure="assign a tile or a number")
    check_same_in_all_threads(*target.selection.locate((0,) * len(shape)).index)
    source, index, window = as_shape(value, shape), axis_indices(shape), target.window
    check_fresh(source)
    element = out.formula(lambda: target.encoded(source.at(index)))
    operation = TileAssign(
        window, element, source.fold(index) if source.fold else None, out.group, place=out.place
    )
    check_same_in_all_threads(*outer_values(*operation.formulas(), Formula((), window.spot.inside)))
    if any(_may_overwrite(window, *read) for read in reads_of(*operation.formulas())):
        assign(target, stored(source))
    else:
        out.add(operation)
        out.note_write(target.buffer)


def stored(tile: Tile, name: str = "") -> View:
    """`tile`, computed now into shared memory of its own."""
    result = View(builder().allocate(name, fixed_shape(tile), DTYPE_OF_KIND[tile.kind], None))
    assign(result, tile)
    return result
