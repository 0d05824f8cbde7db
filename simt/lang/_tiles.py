"""Tiles: views of arrays, and expressions over them that are computed when they are assigned."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from simt.lang._memory import Buffer, DType, Index, allocate_shared, f32, i32
from simt.lang._scalar import (
    Kind,
    Operators,
    Scalar,
    Spread,
    Value,
    apply,
    bits_of,
    bounds,
    code,
    is_number,
    kind_of,
    scalar,
    spread_of,
)
from simt.lang._writer import BY_THREAD, Access, writer
from simt.support.errors import SimtError

_LONG_EXPRESSION = 120  # characters; longer ones get a variable, so that reuse cannot double them


class Tile(Operators):
    """Something with a shape, whose element `at` an index can be computed by any thread."""

    shape: tuple[Any, ...]
    kind: Kind
    fold: "Fold | None" = None  # the loop that must run before `at`
    views: tuple["View", ...] = ()  # those whose element [i, j] goes into element [i, j]

    def at(self, index: Index) -> Any:
        raise NotImplementedError

    def versions(self) -> dict[str, int]:
        """The arrays that it reads, and how often each had been written when it was made."""
        raise NotImplementedError

    def _rearranged(self, selection: "Selection") -> "Tile":
        raise NotImplementedError

    def _apply(self, name: str, *operands: Any) -> Any:
        return elementwise(lambda *values: apply(name, *values), *operands)

    @property
    def T(self) -> "Tile":
        axes = tuple(reversed(range(len(self.shape))))
        return self._rearranged(Selection(self.shape[::-1], axes, lambda index: (index[::-1], True)))

    def reshape(self, *sizes: int) -> "Tile":
        raise SimtError("only a whole array in global memory can be reshaped", cure="reshape, then slice")

    def __getitem__(self, key: Any) -> Any:
        selection = select_from(self.shape, key)
        chosen = self._rearranged(selection)
        return chosen if selection.shape else chosen.at(())

    def __setitem__(self, key: Any, value: Any) -> None:
        cure = "to keep an expression's value, write `t = shared(shape)`, then `t[:] = ...`"
        raise SimtError("an expression has no memory to assign to", cure=cure)

    def __len__(self) -> int:
        return range(self.shape[0]).stop

    def __iter__(self) -> Iterator[Any]:
        raise SimtError(
            "a tile cannot be iterated over or unpacked", cure="index it: `for i in range(len(t))`"
        )

    def __bool__(self) -> NoReturn:
        raise SimtError(
            "a tile is neither true nor false", cure="use where(mask, a, b), and & and | on masks"
        )


@dataclass(frozen=True)
class Selection:
    """A new shape, the old axis of each new one, and a map to the old index and whether that exists."""

    shape: tuple[Any, ...]
    axes: tuple[int | None, ...]
    locate: Callable[[Index], tuple[Index, Value]]


def select_from(shape: tuple[Any, ...], key: Any) -> Selection:
    keys = list(key) if isinstance(key, tuple) else [key]
    missing = len(shape) - sum(each is not None and each is not ... for each in keys)
    if missing < 0:
        raise SimtError(
            f"too many indices for the shape {shape_text(shape)}", cure=f"give up to {len(shape)}"
        )
    gap = next((i for i, each in enumerate(keys) if each is ...), len(keys))
    keys[gap : gap + 1] = [slice(None)] * missing
    sizes: list[Any] = []
    axes: list[int | None] = []
    starts: list[Any] = []
    steps: dict[int, int] = {}
    for each in keys:
        if each is None:
            sizes.append(1)
            axes.append(None)
        elif isinstance(each, slice):
            start, size, steps[len(starts)] = _sliced(each, shape[len(starts)])
            sizes.append(size)
            axes.append(len(starts))
            starts.append(start)
        else:
            starts.append(_position(each, shape[len(starts)], is_index=True))

    def locate(index: Index) -> tuple[Index, Value]:
        old, inside = list(starts), True
        for axis, at, size in zip(axes, index, sizes, strict=True):
            if axis is not None:
                old[axis] = starts[axis] + at * steps[axis]
                if code(starts[axis]) != "0" or steps[axis] != 1 or code(size) != code(shape[axis]):
                    within = apply("and_", apply("ge", old[axis], 0), apply("lt", old[axis], shape[axis]))
                    inside = apply("and_", inside, within)
        return tuple(old), inside

    return Selection(tuple(sizes), tuple(axes), locate)


def _position(value: Any, extent: Any, *, is_index: bool = False) -> Any:
    if not is_number(value) or kind_of(value) == "f32":
        cure = "use an integer or a slice; from_function() gathers elements by computed indices"
        raise SimtError(f"{describe(value)} cannot be an index", cure=cure)
    if isinstance(value, Scalar):
        if is_index and bounds(value)[1] < 0:
            cause = "this run-time index is negative, and only a constant one counts from the end"
            raise SimtError(cause, cure="add the axis's size to it")
        return value + 0
    if is_index and isinstance(extent, int) and not -extent <= value < extent:
        raise SimtError(f"index {value} is outside an axis of size {extent}", cure=f"use 0 to {extent - 1}")
    return extent + int(value) if value < 0 else int(value)


def _sliced(key: slice, extent: Any) -> tuple[Any, Any, int]:
    step = 1 if key.step is None else key.step
    if not isinstance(step, int) or step < 1:
        raise SimtError(
            "a slice's step must be a positive constant", cure="use from_function() for other orders"
        )
    start = 0 if key.start is None else _position(key.start, extent)
    stop = extent if key.stop is None else _position(key.stop, extent)
    size = (stop - start + (step - 1)) // step
    if isinstance(size, int) and size < 1:
        raise SimtError("this slice is empty", cure="give it a stop that lies after its start")
    return start, size, step


class View(Tile):
    """Part of an array. Past the array's edge it reads as 0, and ignores what is written."""

    def __init__(self, buffer: Buffer, selection: Selection | None = None) -> None:
        whole = Selection(buffer.shape, tuple(range(len(buffer.shape))), lambda index: (index, True))
        self._is_whole, selection = selection is None, selection or whole
        self.buffer, self.shape, self.axes = buffer, selection.shape, selection.axes
        self.locate = selection.locate
        self.kind, self.views = buffer.dtype.kind, (self,)

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    def versions(self) -> dict[str, int]:
        return {self.buffer.variable: writer().state.versions.get(self.buffer.variable, 0)}

    def reshape(self, *sizes: int) -> Tile:
        """The same elements under another shape. One size may be -1, for what the others leave."""
        if not self._is_whole or self.buffer.is_shared:
            return super().reshape(*sizes)
        sizes, count = tuple(map(operator.index, sizes)), math.prod(self.shape)
        shape = tuple(count // max(-math.prod(sizes), 1) if size == -1 else size for size in sizes)
        if min(shape, default=0) < 1 or math.prod(shape) != count or sizes.count(-1) > 1:
            cause = f"an array of {shape_text(self.shape)} cannot be reshaped to {sizes}"
            raise SimtError(cause, cure=f"give sizes whose product is {count}; one may be -1")
        return View(replace(self.buffer, shape=shape))

    def _rearranged(self, selection: Selection) -> "View":
        def locate(index: Index) -> tuple[Index, Value]:
            mine, inside = selection.locate(index)
            root, still_inside = self.locate(mine)
            return root, apply("and_", inside, still_inside)

        axes = tuple(None if axis is None else self.axes[axis] for axis in selection.axes)
        return View(self.buffer, Selection(selection.shape, axes, locate))

    def at(self, index: Index) -> Any:
        root, inside = self.locate(index)
        self.note(root, writes=False)
        return self.buffer.load(root, inside)

    def put(self, index: Index, value: Value) -> None:
        root, inside = self.locate(index)
        self.note(root, writes=True)
        self.buffer.store(root, inside, value)

    def note(self, root: Index, *, writes: bool) -> None:
        out = writer()
        if self.buffer.is_input:
            return
        if out.operation is None:
            out.order([Access(self.buffer.variable, writes, BY_THREAD)])
        else:
            out.operation.note(self.buffer, root, writes)

    def __setitem__(self, key: Any, value: Any) -> None:
        from simt.lang._assign import assign

        target = self._rearranged(select_from(self.shape, key))
        if target.shape and not isinstance(value, list | tuple):
            assign(target, value)
        elif writer().operation is not None:
            raise SimtError("an element's function cannot store anything", cure="return the value instead")
        elif target.shape:
            target._put_each(value)
        elif not is_number(value):
            raise SimtError(f"one element cannot take {describe(value)}", cure="assign to a slice instead")
        else:
            target.put((), value)

    def _put_each(self, values: Sequence[Any]) -> None:
        """One thread's own store of several numbers, of which 16-bit neighbours go as one word."""
        if fixed_shape(self) != (len(values),) or not all(map(is_number, values)):
            cause = f"{describe(self)} cannot take this list of {len(values)}"
            raise SimtError(cause, cure="give a slice of one axis a number for each element")
        for at in range(0, len(values), 2):
            pair = values[at : at + 2]
            if len(pair) == 2 and self.is_one_word((at,), (at + 1,)):
                self.put_pair((at,), (at + 1,), *pair)
            else:
                for step, value in enumerate(pair):
                    self.put((at + step,), value)

    def is_one_word(self, low: Index, high: Index) -> bool:
        """Whether two elements are sure to be the halves of one word, and both inside or both outside."""
        (first, inside), (second, second_inside) = self.locate(low), self.locate(high)
        offset = self.buffer.offset(first)
        is_aligned = self.dtype.size == 2 and not bits_of(offset) & 1 and not self.buffer.is_input
        return (
            is_aligned
            and code(self.buffer.offset(second) - offset) == "1"
            and code(inside) == code(second_inside)
        )

    def put_pair(self, low: Index, high: Index, first: Value, second: Value) -> None:
        (root, inside), buffer = self.locate(low), self.buffer
        self.note(root, writes=True)
        self.note(self.locate(high)[0], writes=True)
        word = " | ".join(code(buffer.dtype.encode(half)) for half in (first, second))
        with writer().only_if(inside):
            writer().emit(f"*(simt::Pair *)&{buffer.element(buffer.offset(root))} = {word} << 16;")

    def wish_lanes_along(self, axis: int) -> None:
        """Ask for the layout in which neighbours along `axis` are neighbours in memory."""
        if self.axes[axis] is not None:
            self.wish("column" if self.axes[axis] == len(self.buffer.shape) - 2 else "row")

    def wish(self, layout: str) -> None:
        if self.buffer.is_shared:
            writer().wishes.setdefault(self.buffer.number, []).append(layout)


class Expression(Tile):
    def __init__(
        self,
        shape: tuple[int, ...],
        kind: Kind,
        element: Callable[[Index], Value],
        operands: tuple[Tile, ...],
    ) -> None:
        self.shape, self.kind, self._element = shape, kind, element
        self._versions: dict[str, int] = {}
        for operand in operands:
            check_fresh(operand)
            self._versions |= operand.versions()

    @property
    def dtype(self) -> DType:
        return f32 if self.kind == "f32" else i32

    def versions(self) -> dict[str, int]:
        return self._versions

    def at(self, index: Index) -> Any:
        out = writer()
        if out.operation is None:
            check_fresh(self)
            return self._element(index)
        key = (self, *map(code, index))
        if key not in out.operation.known:
            value = self._element(index)
            out.operation.known[key] = (
                out.let(value, "part") if len(code(value)) > _LONG_EXPRESSION else value
            )
        return out.operation.known[key]

    def _rearranged(self, selection: Selection) -> Tile:
        if self.fold:
            return stored(self)._rearranged(selection)

        def element(index: Index) -> Value:
            mine, inside = selection.locate(index)
            if inside is not True:
                cause = "this slice may pass the edge of an expression"
                raise SimtError(cause, cure="slice the arrays that the expression is made of")
            return self.at(mine)  # type: ignore[no-any-return]

        return Expression(selection.shape, self.kind, element, (self,))


@dataclass(frozen=True, eq=False)
class Fold:
    """For each element, `step(total, index, k)` over `length` values of k: a product or a reduction."""

    length: int
    start: Value
    step: Callable[[Value, Index, Value], Value]
    factors: tuple[Tile, Tile] | None = None  # if it is their matrix product

    def tile(self, shape: tuple[int, ...], operands: tuple[Tile, ...]) -> Expression:
        result = Expression(shape, kind_of(self.start), lambda index: writer().operation.total, operands)
        result.fold = self
        return result


def check_fresh(tile: Tile) -> None:
    """An expression is computed when it is used, so what it reads must not have changed since."""
    for variable, version in tile.versions().items():
        if writer().state.versions.get(variable, 0) != version:
            raise SimtError(
                f"this uses a tile expression that was made before '{variable.rpartition('_')[0]}' changed",
                cure="keep its value in a tile of its own: `t = shared(shape)`, then `t[:] = ...`",
            )


def fixed_shape(tile: Tile) -> tuple[int, ...]:
    if any(isinstance(size, Scalar) for size in tile.shape):
        cure = "slice it as x[start : start + SIZE]; past the end, it reads as 0 and ignores writes"
        raise SimtError("a tile's shape must be known when compiling", cure=cure)
    return tile.shape


def broadcast(tile: Tile, shape: tuple[int, ...]) -> Tile:
    """`tile` stretched to `shape`, by NumPy's rule."""
    if (own := fixed_shape(tile)) == shape:
        return tile
    extra = len(shape) - len(own)
    if extra < 0 or any(size not in (1, wanted) for size, wanted in zip(own, shape[extra:], strict=True)):
        cure = "make the shapes agree; v[:, None] spreads a vector along rows, and .T transposes"
        raise SimtError(f"a tile of {shape_text(own)} does not fit one of {shape_text(shape)}", cure=cure)

    def locate(index: Index) -> tuple[Index, Value]:
        return tuple(at if size > 1 else 0 for at, size in zip(index[extra:], own, strict=True)), True

    axes = (*[None] * extra, *(axis if size > 1 else None for axis, size in enumerate(own)))
    return tile._rearranged(Selection(shape, axes, locate))


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` of numbers, or of each element if any operand is a tile."""
    for each in operands:
        if not isinstance(each, Tile) and not is_number(each):
            raise SimtError(f"{describe(each)} is neither a number nor a tile", cure="give one of those")
    shapes = [fixed_shape(each) for each in operands if isinstance(each, Tile)]
    if not shapes:
        return function(*operands)
    rank = max(map(len, shapes))
    shape = tuple(map(max, zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True)))
    fold, parts = None, []
    for each in operands:
        if isinstance(each, Tile):
            each = broadcast(each, shape)
            if each.fold and fold not in (None, each.fold):
                each = stored(each)
            fold = fold or each.fold
        else:
            check_same_in_all_threads(each)
        parts.append(each)
    tiles = tuple(each for each in parts if isinstance(each, Tile))
    kind = kind_of(function(*(scalar("x", p.kind, Spread.LANE) if isinstance(p, Tile) else p for p in parts)))
    result = Expression(
        shape,
        kind,
        lambda index: function(*(p.at(index) if isinstance(p, Tile) else p for p in parts)),
        tiles,
    )
    result.fold, result.views = fold, tuple(dict.fromkeys(view for tile in tiles for view in tile.views))
    return result


def check_same_in_all_threads(*values: Value) -> None:
    if spread_of(*values) != Spread.BLOCK:
        cause = "a tile belongs to all threads, but this uses a value that differs between them"
        raise SimtError(cause, cure="index single elements with it, or build the tile from arange()")


def stored(tile: Tile, name: str = "") -> View:
    """`tile`, computed now into shared memory of its own."""
    result = View(allocate_shared(name, fixed_shape(tile), f32 if tile.kind == "f32" else i32, None))
    result[...] = tile
    return result


def shape_text(shape: tuple[Any, ...]) -> str:
    return " x ".join("?" if isinstance(size, Scalar) else str(size) for size in shape)


def describe(value: object) -> str:
    if isinstance(value, Tile):
        return f"a tile of {shape_text(value.shape)}"
    return f"a run-time {value.kind}" if isinstance(value, Scalar) else repr(value)[:60]
