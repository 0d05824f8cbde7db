"""The public operations on tiles. The element-wise ones take plain numbers too."""

import operator
from collections.abc import Callable, Sequence

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.folds import as_tile
from simt.lang.frontend.interpreter import frozen
from simt.lang.frontend.numbers import Number, at_run_time, is_number, value_of
from simt.lang.frontend.selections import describe, shape_text
from simt.lang.frontend.tiles import (
    ElementType,
    Expression,
    Tile,
    View,
    dtype_named,
    each_element,
    elementwise,
    f32,
)
from simt.lang.ir.arithmetic import apply, convert, held_as, named, select
from simt.lang.ir.buffers import DTYPE_OF_KIND, LAYOUTS, Placement
from simt.lang.ir.elements import reads_of
from simt.lang.ir.values import Index, Operator, Spread, Value, kind_of, node, typed
from simt.lang.operations.asynchronous import required_unit
from simt.support.errors import SimtError, suggest


def _sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    if not sizes or min(sizes) < 1:
        raise SimtError(f"{sizes} cannot be a shape", cure="give one or more sizes, each at least 1")
    return sizes


@primitive
def shared(
    shape: int | Sequence[int], dtype: ElementType | str = f32, *, layout: str | None = None, pad: int = 0
) -> View:
    """An unwritten tile in the block's shared memory. With no `layout`, it gets one to suit its uses."""
    out, sizes = builder(), _sizes(shape)
    if layout is not None and layout not in LAYOUTS:
        raise SimtError(f"there is no layout {layout!r}", cure=suggest(str(layout), LAYOUTS))
    if layout == "blocked":
        required_unit("the blocked layout")
    buffer = out.allocate(out.target, sizes, dtype_named(dtype), layout, operator.index(pad))
    if buffer.pad < 0 or not Placement(buffer, 0, layout or "row", out.block.geometry).is_possible:
        cause = f"a {dtype} tile of {shape_text(sizes)} cannot have layout={layout!r} and pad={pad}"
        cure = "all but 'row' need two axes; 'accumulator' needs multiples of 8, 32-bit elements and no pad"
        if layout == "blocked":
            cure = "give it no pad, and two axes that are whole blocks: gemmini.dim scratchpad rows each"
        raise SimtError(cause, cure=cure)
    return View(buffer)


@primitive
def copy(source: object, *, to: object) -> None:
    """The same as `to[:] = source`."""
    as_tile(to, "copy")[...] = source


@primitive
def arange(size: int) -> Tile:
    """The vector 0, 1, ..., size - 1."""
    return Expression(_sizes((size,)), "i32", lambda index: index[0])


@primitive
def from_function(function: Callable[..., object], shape: int | Sequence[int]) -> Tile:
    """The tile whose element [i, j] is `function(i, j)`, which may index arrays."""
    sizes, element = _sizes(shape), frozen(function)

    def at(index: Index) -> Value:
        if not is_number(result := element(*map(at_run_time, index))):
            raise SimtError(f"the function gives {describe(result)}", cure="make it return one number")
        return value_of(result)

    anywhere = (
        node(Operator.GIVEN, "i32", detail=axis, within=(0, size - 1), spread=Spread.LANE)
        for axis, size in enumerate(sizes)
    )
    trial = builder().formula(lambda: at(tuple(anywhere)))
    return Expression(sizes, kind_of(trial.value), at, [View(buffer) for buffer, _ in reads_of(trial)])


@primitive
def where(condition: object, if_true: object, if_false: object) -> Tile | Number:
    """One of two values, without a branch. Both are computed."""
    return elementwise(select, condition, if_true, if_false)


@primitive
def maximum(a: object, b: object) -> Tile | Number:
    """The larger of two values. A NaN loses to any number."""
    return each_element(Operator.MAX, a, b)


@primitive
def minimum(a: object, b: object) -> Tile | Number:
    """The smaller of two values. A NaN loses to any number."""
    return each_element(Operator.MIN, a, b)


@primitive
def exp(x: object) -> Tile | Number:
    """e to the power x, within 1.5 ulp."""
    return each_element(Operator.EXP, x)


@primitive
def exp2(x: object, *, fast: bool = False) -> Tile | Number:
    """2 to the power x, within 2.5 ulp. The `fast` one needs x <= 127, and is 0 below -126.5."""
    return each_element(Operator.FAST_EXP2 if fast else Operator.EXP2, x)


@primitive
def log(x: object) -> Tile | Number:
    """The natural logarithm, within 1.5 ulp."""
    return each_element(Operator.LOG, x)


@primitive
def sqrt(x: object) -> Tile | Number:
    """The square root, as the machine's divider gives it."""
    return each_element(Operator.SQRT, x)


@primitive
def rsqrt(x: object) -> Tile | Number:
    """1 / sqrt(x), within 2 ulp."""
    return each_element(Operator.RSQRT, x)


@primitive
def sin(x: object) -> Tile | Number:
    """The sine, within 2 ulp for |x| up to 1e5."""
    return each_element(Operator.SIN, x)


@primitive
def cos(x: object) -> Tile | Number:
    """The cosine, within 2 ulp for |x| up to 1e5."""
    return each_element(Operator.COS, x)


@primitive
def log2(x: object) -> Tile | Number:
    """The logarithm to base 2, within 2 ulp."""
    return each_element(Operator.LOG2, x)


@primitive
def tanh(x: object) -> Tile | Number:
    """The hyperbolic tangent, within 3.25 ulp."""
    return each_element(Operator.TANH, x)


@primitive
def erf(x: object) -> Tile | Number:
    """The error function, within 1.5 ulp."""
    return each_element(Operator.ERF, x)


def _sigmoid(x: Value) -> Value:
    x = convert(x, "f32")
    small = named(
        apply(Operator.EXP, apply(Operator.NEG, apply(Operator.ABS, x))), "small"
    )  # cannot overflow
    return apply(
        Operator.TRUEDIV, select(apply(Operator.LT, x, 0.0), small, 1.0), apply(Operator.ADD, small, 1.0)
    )


@primitive
def sigmoid(x: object) -> Tile | Number:
    """1 / (1 + exp(-x))."""
    return elementwise(_sigmoid, x)


@primitive
def floor(x: object) -> Tile | Number:
    """The largest whole number that is at most x, in the type of x."""
    return elementwise(lambda each: apply(Operator.FLOOR, each) if kind_of(each) == "f32" else each, x)


@primitive
def ceil(x: object) -> Tile | Number:
    """The smallest whole number that is at least x, in the type of x."""
    return elementwise(lambda each: apply(Operator.CEIL, each) if kind_of(each) == "f32" else each, x)


@primitive
def bitcast(x: object, dtype: ElementType | str) -> Tile | Number:
    """The same bits as another type of the same size."""
    wanted = dtype_named(dtype)

    def cast(value: Value) -> Value:
        kind = kind_of(value)
        if kind == "bool" or DTYPE_OF_KIND[kind].size != wanted.size:
            cure = "cast among f32, i32 and u32, or between i8 and u8; f16 and bf16 load as f32"
            raise SimtError(f"the bits of {kind} cannot be taken as {wanted}", cure=cure)
        if (kind == "f32") != (wanted.kind == "f32"):
            value = apply(Operator.TO_BITS if kind == "f32" else Operator.FROM_BITS, value)
        return typed(held_as(value, wanted.kind))

    return elementwise(cast, x)
