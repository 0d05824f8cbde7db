"""Indexing and slicing: which elements of a tile make up another."""

from collections.abc import Callable
from dataclasses import dataclass

from simt.lang.frontend.numbers import RunTime, is_number, value_of
from simt.lang.ir.arithmetic import apply, both, held_as
from simt.lang.ir.integers import floor_divide
from simt.lang.ir.statements import Spot
from simt.lang.ir.values import Index, Operator, Scalar, Value, bounds, kind_of
from simt.support.errors import SimtError


class Shaped:
    """A size may be known only at run time, until the tile is used."""

    shape: tuple[Value, ...]


@dataclass(frozen=True)
class Selection:
    """A new shape, the old axis of each new one, and a map to the old element."""

    shape: tuple[Value, ...]
    axes: tuple[int | None, ...]
    locate: Callable[[Index], Spot]

    @classmethod
    def whole(cls, shape: tuple[Value, ...]) -> "Selection":
        return cls(shape, tuple(range(len(shape))), lambda index: Spot(index, True))

    def within(self, outer: "Selection") -> "Selection":
        def locate(index: Index) -> Spot:
            near = self.locate(index)
            far = outer.locate(near.index)
            return Spot(far.index, both(near.inside, far.inside))

        return Selection(
            self.shape, tuple(None if axis is None else outer.axes[axis] for axis in self.axes), locate
        )


def transposed(shape: tuple[Value, ...]) -> Selection:
    return Selection(shape[::-1], tuple(reversed(range(len(shape)))), lambda index: Spot(index[::-1], True))


def stretched(own: tuple[int, ...], shape: tuple[int, ...]) -> Selection:
    """By NumPy's rule for broadcasting."""
    extra = len(shape) - len(own)
    if extra < 0 or any(size not in (1, wanted) for size, wanted in zip(own, shape[extra:], strict=True)):
        cure = "make the shapes agree; v[:, None] spreads a vector along rows, and .T transposes"
        raise SimtError(f"a tile of {shape_text(own)} does not fit one of {shape_text(shape)}", cure=cure)

    def locate(index: Index) -> Spot:
        return Spot(tuple(at if size > 1 else 0 for at, size in zip(index[extra:], own, strict=True)), True)

    return Selection(
        shape, (*[None] * extra, *(axis if size > 1 else None for axis, size in enumerate(own))), locate
    )


def select_from(shape: tuple[Value, ...], key: object) -> Selection:
    keys = list(key) if isinstance(key, tuple) else [key]
    missing = len(shape) - sum(each is not None and each is not ... for each in keys)
    if missing < 0:
        raise SimtError(
            f"too many indices for the shape {shape_text(shape)}", cure=f"give up to {len(shape)}"
        )
    gap = next((i for i, each in enumerate(keys) if each is ...), len(keys))
    keys[gap : gap + 1] = [slice(None)] * missing
    sizes: list[Value] = []
    axes: list[int | None] = []
    starts: list[Value] = []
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
            starts.append(_index(each, shape[len(starts)]))

    def locate(index: Index) -> Spot:
        old: list[Value] = list(starts)
        inside: Value = True
        for axis, at, size in zip(axes, index, sizes, strict=True):
            if axis is not None:
                old[axis] = starts[axis] + at * steps[axis]
                if (starts[axis], steps[axis], size) != (0, 1, shape[axis]):
                    within = both(
                        apply(Operator.GE, old[axis], 0), apply(Operator.LT, old[axis], shape[axis])
                    )
                    inside = both(inside, within)
        return Spot(tuple(old), inside)

    return Selection(tuple(sizes), tuple(axes), locate)


def _integer(key: object) -> Value:
    if not is_number(key) or kind_of(value_of(key)) == "f32":
        cure = "use an integer, a slice or a tile of integers"
        raise SimtError(f"{describe(key)} cannot be an index", cure=cure)
    return held_as(value_of(key), "i32")


def _index(key: object, extent: Value) -> Value:
    """Only a constant counts from the end."""
    at = _integer(key)
    if isinstance(key, RunTime) or isinstance(at, Scalar):
        if bounds(at)[1] < 0:
            cause = "this run-time index is negative, and only a constant one counts from the end"
            raise SimtError(cause, cure="add the axis's size to it")
        return at
    if isinstance(extent, int) and not -extent <= at < extent:
        raise SimtError(f"index {at} is outside an axis of size {extent}", cure=f"use 0 to {extent - 1}")
    return extent + at if at < 0 else at


def _bound(key: object, extent: Value) -> Value:
    at = _integer(key)
    counts_from_end = not isinstance(key, RunTime) and isinstance(at, int) and at < 0
    return (
        apply(Operator.MAX, extent + at, 0)
        if counts_from_end and isinstance(extent, int)
        else at + extent * counts_from_end
    )


def _sliced(key: slice, extent: Value) -> tuple[Value, Value, int]:
    step = 1 if key.step is None else value_of(key.step) if is_number(key.step) else None
    if not isinstance(step, int) or step < 1:
        raise SimtError(
            "a slice's step must be a positive constant", cure="use from_function() for other orders"
        )
    start = 0 if key.start is None else _bound(key.start, extent)
    stop = extent if key.stop is None else _bound(key.stop, extent)
    size = floor_divide(stop - start + (step - 1), step)
    if isinstance(size, int) and size < 1:
        raise SimtError("this slice is empty", cure="give it a stop that lies after its start")
    return start, size, step


def fixed_shape(tile: Shaped) -> tuple[int, ...]:
    sizes = tuple(size for size in tile.shape if isinstance(size, int))
    if len(sizes) < len(tile.shape):
        cure = "set `start = ...`, then slice x[start : start + SIZE]; past the end, it reads as 0"
        raise SimtError("a tile's shape must be known when compiling", cure=cure)
    return sizes


def shape_text(shape: tuple[Value, ...]) -> str:
    return " x ".join("?" if isinstance(size, Scalar) else str(size) for size in shape)


def describe(value: object) -> str:
    if isinstance(value, Shaped):
        return f"a tile of {shape_text(value.shape)}"
    return f"a run-time {kind_of(value_of(value))}" if isinstance(value, RunTime) else repr(value)[:60]
