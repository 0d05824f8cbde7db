"""The public operations on tiles. The element-wise ones take plain numbers too."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from simt.lang._assign import Operation
from simt.lang._mapping import Strips
from simt.lang._memory import LAYOUTS, DType, allocate_shared, dtype_named, f32, suits
from simt.lang._scalar import (
    INT_MIN,
    Scalar,
    Spread,
    apply,
    call,
    convert,
    integer,
    is_number,
    kind_of,
    select,
)
from simt.lang._tiles import (
    Expression,
    Fold,
    Tile,
    View,
    describe,
    elementwise,
    fixed_shape,
    shape_text,
    stored,
)
from simt.lang._writer import writer
from simt.support.errors import SimtError, suggest

_SHORT_ROW = 64  # one thread reduces a row of up to this many elements


def _sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    if not sizes or min(sizes) < 1:
        raise SimtError(f"{sizes} cannot be a shape", cure="give one or more sizes, each at least 1")
    return sizes


def shared(
    shape: int | Sequence[int], dtype: DType | str = f32, *, layout: str | None = None, pad: int = 0
) -> Any:
    """An unwritten tile in the block's shared memory. With no `layout`, it gets one to suit its uses."""
    sizes, dtype = _sizes(shape), dtype_named(dtype)
    if layout is not None and layout not in LAYOUTS:
        raise SimtError(f"there is no layout {layout!r}", cure=suggest(str(layout), LAYOUTS))
    if operator.index(pad) < 0 or not suits(layout or "row", sizes, dtype, pad):
        cause = f"a {dtype} tile of {shape_text(sizes)} cannot have layout={layout!r} and pad={pad}"
        cure = "all but 'row' need two axes; 'accumulator' needs multiples of 8, 32-bit elements and no pad"
        if layout == "blocked":
            cure = "give it no pad, and two axes that are whole blocks: gemmini.dim scratchpad rows each"
        raise SimtError(cause, cure=cure)
    return View(allocate_shared(writer().target, sizes, dtype, layout, pad))


def copy(source: Any, *, to: Any) -> None:
    """The same as `to[:] = source`."""
    _tile(to, "copy")[...] = source


def arange(size: int) -> Any:
    """The vector 0, 1, ..., size - 1."""
    return Expression(_sizes((size,)), "i32", lambda index: index[0], ())


def from_function(function: Callable[..., Any], shape: int | Sequence[int]) -> Any:
    """The tile whose element [i, j] is `function(i, j)`, which may index arrays."""
    from simt.lang._interpreter import frozen

    out, sizes, element = writer(), _sizes(shape), frozen(function)
    trial = Operation(Strips(sizes, 0, 1, 1))
    with out.aside(), out.setting(operation=trial):
        sample = element(*(integer("w", Spread.LANE, 0, size - 1) for size in sizes))
    if not is_number(sample):
        raise SimtError(f"the function gives {describe(sample)}", cure="make it return one number")
    reads = tuple(View(buffer) for buffer, _, _ in trial.touched)
    return Expression(sizes, kind_of(sample), lambda index: element(*index), reads)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two values, without a branch. Both are computed."""
    return elementwise(select, condition, if_true, if_false)


def maximum(a: Any, b: Any) -> Any:
    """The larger of two values. A NaN loses to any number."""
    return elementwise(lambda x, y: apply("max", x, y), a, b)


def minimum(a: Any, b: Any) -> Any:
    """The smaller of two values. A NaN loses to any number."""
    return elementwise(lambda x, y: apply("min", x, y), a, b)


def _function(name: str, x: Any, on_host: Callable[[float], float] | None = None) -> Any:
    if on_host and is_number(x) and not isinstance(x, Scalar) and x > 0:
        return on_host(x)
    return elementwise(lambda value: call(name, "f32", convert(value, "f32")), x)


def exp(x: Any) -> Any:
    """e to the power x, within 1.5 ulp."""
    return _function("simt_expf", x)


def exp2(x: Any, *, fast: bool = False) -> Any:
    """2 to the power x, within 2.5 ulp. The `fast` one needs x <= 127, and is 0 below -126.5."""
    return _function("simt::fast_exp2" if fast else "simt_exp2f", x)


def log(x: Any) -> Any:
    """The natural logarithm, within 1.5 ulp."""
    return _function("simt_logf", x, math.log)


def sqrt(x: Any) -> Any:
    """The square root, correctly rounded."""
    return _function("__builtin_sqrtf", x, math.sqrt)


def rsqrt(x: Any) -> Any:
    """1 / sqrt(x), within 1.5 ulp."""
    return _function("simt_rsqrtf", x, lambda value: 1 / math.sqrt(value))


def sin(x: Any) -> Any:
    """The sine, within 2 ulp for |x| up to 1e5."""
    return _function("simt_sinf", x)


def cos(x: Any) -> Any:
    """The cosine, within 2 ulp for |x| up to 1e5."""
    return _function("simt_cosf", x)


def _tile(value: Any, what: str) -> Tile:
    if not isinstance(value, Tile):
        raise SimtError(f"{what} needs a tile, not {describe(value)}", cure="give an array or a slice of one")
    return value


def _matrix(value: Any, what: str) -> Tile:
    tile = _tile(value, what)
    if len(fixed_shape(tile)) != 2:
        cure = "index it down to two axes, or add one with v[None, :]"
        raise SimtError(f"{what} needs two axes, but this is {describe(tile)}", cure=cure)
    return stored(tile) if tile.fold else tile


def matmul(left: Any, right: Any) -> Tile:
    """`left @ right`."""
    a, b = _matrix(left, "`@`"), _matrix(right, "`@`")
    if a.shape[1] != b.shape[0]:
        cause = f"a tile of {shape_text(a.shape)} cannot multiply one of {shape_text(b.shape)}"
        raise SimtError(cause, cure="the left one's columns must match the right one's rows; .T transposes")
    is_float = "f32" in (a.kind, b.kind)
    fold = Fold(
        a.shape[1],
        0.0 if is_float else 0,
        lambda total, index, k: total + a.at((index[0], k)) * b.at((k, index[1])),
        (a, b) if is_float else None,
    )
    return fold.tile((a.shape[0], b.shape[1]), (a, b))


def _reduce_rows(value: Any, name: str, operation: str, starts: tuple[float, int]) -> View:
    tile = _matrix(value, name)
    (rows, columns), start = tile.shape, starts[tile.kind != "f32"]
    most = min(writer().threads // rows, math.isqrt(columns)) if columns > _SHORT_ROW else 1
    parts = max(count for count in range(1, max(most, 1) + 1) if columns % count == 0)
    length = columns // parts
    for view in tile.views:
        view.wish_lanes_along(0)

    def step(total: Any, index: Any, k: Any) -> Any:
        return apply(operation, total, tile.at((index[-1], k + (index[0] * length if parts > 1 else 0))))

    result = stored(Fold(length, start, step).tile((parts, rows) if parts > 1 else (rows,), (tile,)), name)
    return _reduce_rows(result.T, name, operation, starts) if parts > 1 else result


def row_max(tile: Any) -> Any:
    """The largest element of each row, as a new shared vector."""
    return _reduce_rows(tile, "row_max", "max", (-math.inf, INT_MIN))


def row_sum(tile: Any) -> Any:
    """The sum of each row, as a new shared vector."""
    return _reduce_rows(tile, "row_sum", "add", (0.0, 0))
