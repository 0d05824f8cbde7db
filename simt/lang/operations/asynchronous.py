"""The public operations that the Gemmini unit carries out while the threads go on."""

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.control import Scope, branch
from simt.lang.frontend.numbers import is_number, value_of
from simt.lang.frontend.selections import describe, fixed_shape, shape_text, transposed
from simt.lang.frontend.tiles import View, check_same_in_all_threads
from simt.lang.ir.arithmetic import apply, both, convert, held_as, select
from simt.lang.ir.buffers import BufferRole
from simt.lang.ir.integers import assumed
from simt.lang.ir.statements import Assign, Declare, UnitCommand, UnitCopy, UnitProduct, While, Window
from simt.lang.ir.values import Index, Operator, Spread, Value
from simt.support.errors import SimtError
from simt.target.gemmini import GemminiSpec


def required_unit(what: str) -> GemminiSpec:
    if (unit := builder().block.unit) is None:
        cause = f"{what} needs a Gemmini unit, and this machine has none"
        raise SimtError(cause, cure="run with --config virgo-flash, or use tile assignments and `@`")
    return unit


def send(command: UnitCommand) -> None:
    """From the group's first thread."""
    out = builder()
    with out.only_if(apply(Operator.EQ, out.thread, 0)):
        out.add(command)
    for window, writes in command.windows():
        if writes:
            out.note_write(window.buffer)


@primitive
def async_wait() -> None:
    """Wait until every asynchronous operation has ended. It is a barrier too."""
    if not builder().block.core.has_mx_unit:
        required_unit("async_wait")
    builder().require_together("async_wait")
    send(UnitCommand(place=builder().place))
    builder().barrier()


@primitive
def async_copy(source: object, *, to: object) -> None:
    """Start `to[:] = source` on the DMA, from global to shared memory or back."""
    unit, out = required_unit("async_copy"), builder()
    out.require_together("async_copy")
    origin, target = _matrix(source, "async_copy"), _matrix(to, "async_copy")
    _check_copy(unit, origin, target)
    loads = target.buffer.is_shared
    if _is_transposed(target if loads else origin):
        origin, target = _turned(origin), _turned(target)
    far, near = (origin, target) if loads else (target, origin)
    rows, columns = fixed_shape(far)

    def by_dma() -> None:
        is_whole = _is_inside(far, (rows - 1, 0))
        if loads:
            branch(Scope(), is_whole, lambda: None, lambda: _clear(near))
        send(UnitCopy(far.window, near.window, _rows_inside(far, is_whole), loads, place=out.place))

    def by_threads() -> None:
        if not loads:
            async_wait()
        target[...] = origin

    if loads and far.dtype.name != unit.element.dtype and not far.buffer.is_finite:
        return by_threads()  # the DMA would take a pair of them for an fp32 NaN, and multiply it by 1.0
    # The DMA moves whole rows, from the first on.
    return branch(
        Scope(), both(_is_inside(far, (0, 0)), _is_inside(far, (0, columns - 1))), by_dma, by_threads
    )


@primitive
def async_matmul(
    a: object, b: object, *, to: object = None, accumulate: object = False, scale: object = 1.0
) -> None:
    """Start `a @ b` on the systolic array, into its accumulator and from there into `to`, if that is given.

    With `accumulate`, it is added to what the last product left in the accumulator. `scale` multiplies only
    what goes to `to`.
    """
    unit, out = required_unit("async_matmul"), builder()
    out.require_together("async_matmul")
    left, right = _matrix(a, "async_matmul"), _matrix(b, "async_matmul")
    results = [] if to is None else [_matrix(to, "async_matmul")]
    if not is_number(accumulate) or not is_number(scale):
        raise SimtError("accumulate and scale must be numbers", cure="give one value for the whole product")
    adds, factor = convert(value_of(accumulate), "bool"), held_as(value_of(scale), "f32")
    check_same_in_all_threads(adds, factor)
    if unit.element.dtype != "f32" and factor != 1.0:
        raise SimtError("an fp16 unit cannot scale its results", cure="scale an operand, or the stored tile")
    _check_product(unit, left, right, results)
    if results and _is_transposed(results[0]):
        left, right = _turned(right), _turned(left)
        if adds is not False:
            cause = "a product that accumulates cannot go to a transposed tile"
            raise SimtError(
                cause, cure="write each product of the sum as b.T @ a.T, and store to the tile itself"
            )
    transposes = _is_transposed(left), _is_transposed(right)
    if all(transposes):
        cause = "the array can transpose one operand of a product, but this needs both"
        raise SimtError(cause, cure="keep an operand, or the result, the other way round")
    result = _as_it_lies(results[0]) if results else None
    send(
        UnitProduct(_as_it_lies(left), _as_it_lies(right), result, transposes, adds, factor, place=out.place)
    )


def _matrix(value: object, what: str) -> View:
    if not isinstance(value, View) or len(fixed_shape(value)) != 2 or None in value.selection.axes:
        cure = "give two axes of an array or a shared tile; assign an expression to a shared tile first"
        raise SimtError(f"{what} cannot take {describe(value)}, as it is no matrix in memory", cure=cure)
    check_same_in_all_threads(*_origin(value), _is_inside(value, (0, 0)))
    return value


def _origin(view: View) -> Index:
    return view.selection.locate((0, 0)).index


def _is_inside(view: View, index: Index) -> Value:
    return view.selection.locate(index).inside


def _is_transposed(view: View) -> bool:
    return view.selection.axes[0] == len(view.buffer.shape) - 1


def _turned(view: View) -> View:
    return view.rearranged(transposed(view.shape))


def _as_it_lies(view: View) -> Window:
    return (_turned(view) if _is_transposed(view) else view).window


def _check_copy(unit: GemminiSpec, source: View, to: View) -> None:
    cure = "use a tile assignment: `to[:] = source`"
    if source.buffer.is_shared == to.buffer.is_shared:
        raise SimtError("async_copy goes from global to shared memory, or back", cure=cure)
    if to.buffer.role is BufferRole.INPUT:
        raise SimtError(f"'{to.buffer.name}' is an input, so it cannot be written", cure="declare it InOut")
    if (source.shape, source.dtype) != (to.shape, to.dtype):
        kinds = " to ".join(f"{tile.dtype} {shape_text(tile.shape)}" for tile in (source, to))
        raise SimtError(f"the DMA cannot convert {kinds}", cure=f"make the two agree, or {cure}")
    element = unit.element.dtype
    if to.dtype.name != element and (element, to.buffer.dtype.size) != ("f32", 2):
        cause = f"this DMA multiplies what it moves by 1.0 in {element}, which would change {to.dtype} data"
        raise SimtError(cause, cure=cure)


def _check_product(unit: GemminiSpec, a: View, b: View, results: list[View]) -> None:
    shape = (fixed_shape(a)[0], fixed_shape(b)[1])
    if a.shape[1] != b.shape[0] or any(tile.shape != shape for tile in results):
        shapes = ", ".join(shape_text(tile.shape) for tile in (a, b, *results))
        raise SimtError(
            f"tiles of {shapes} make no product", cure="give m x k, k x n and m x n; .T transposes"
        )
    for tile in (a, b, *results):
        name = tile.buffer.name
        if not tile.buffer.is_shared:
            raise SimtError(f"the array cannot reach '{name}'", cure="use a shared tile, and async_copy")
        if tile.dtype.name != unit.element.dtype:
            cause = f"this array multiplies {unit.element.dtype}, but '{name}' holds {tile.dtype}"
            raise SimtError(cause, cure=f"declare it {unit.element.dtype}, or use `@`")
        if any(size % unit.dim for size in (*fixed_shape(tile), *tile.buffer.shape[-2:])):
            cause = f"the array works on blocks of {unit.dim} x {unit.dim}, which do not make up '{name}'"
            raise SimtError(cause, cure=f"give it sizes that are multiples of {unit.dim}")
    if any(_surely_overlap(result, operand) for result in results for operand in (a, b)):
        cause = "the array would store its result over an operand that it has yet to read"
        raise SimtError(cause, cure="give the result a tile of its own")
    if shape[0] * shape[1] > unit.sums:
        cause = f"a product of {shape_text(shape)} does not fit the accumulator, which holds {unit.sums} sums"
        raise SimtError(cause, cure="use smaller tiles, or a machine with a larger gemmini.accumulator_kib")


def _surely_overlap(one: View, other: View) -> bool:
    if one.buffer is not other.buffer:
        return False
    ends = [view.selection.locate((view.shape[0] - 1, view.shape[1] - 1)).index for view in (one, other)]
    pairs = zip((*_origin(one), *_origin(other)), (*ends[1], *ends[0]), strict=True)
    return all(apply(Operator.LE, start - end, 0) is True for start, end in pairs)


def _clear(tile: View) -> None:
    tile[...] = 0.0
    builder().barrier()


def _rows_inside(far: View, is_whole: Value) -> Value:
    """How many rows come before the array's edge, by bisection. The first one does."""
    out, rows = builder(), fixed_shape(far)[0]
    if is_whole is True or rows == 1:
        return rows
    count, step = (out.variable(name, "i32", Spread.BLOCK) for name in ("rows", "step"))
    has_more = both(
        apply(Operator.LT, count + step, rows), _is_inside(far, (assumed(count + step - 1, 0, rows), 0))
    )
    trip = Assign(
        ((count, select(has_more, count + step, count)), (step, apply(Operator.RSHIFT, step, 1))),
        place=out.place,
    )
    out.add(Declare(count, select(is_whole, rows, 1), place=out.place))
    out.add(Declare(step, 1 << rows.bit_length(), place=out.place))
    is_open = both(apply(Operator.NE, step, 0), apply(Operator.LT, count, rows))
    out.add(While((), is_open, (trip,), Spread.BLOCK, place=out.place))
    return count
