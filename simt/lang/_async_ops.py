"""The public operations that the Gemmini unit carries out while the threads go on."""

from collections.abc import Callable
from typing import Any

from simt.lang._control import RUNNING, branch
from simt.lang._expressions import Evaluator, truth
from simt.lang._memory import Index
from simt.lang._scalar import Scalar, Spread, Value, apply, bare, bits_of, code, integer, is_number
from simt.lang._tiles import View, check_same_in_all_threads, describe, fixed_shape, shape_text
from simt.lang._unit import required_unit, sending
from simt.lang._writer import writer
from simt.support.errors import SimtError
from simt.target.gemmini import GemminiSpec

_KEPT_STRIDES = 2  # the load states that a loop can use


def async_wait() -> None:
    """Wait until every asynchronous operation has ended. It is a barrier too."""
    required_unit("async_wait")
    writer().require_together("async_wait")
    with sending():
        writer().emit("simt::async::wait();")
    writer().barrier()


def async_copy(source: Any, *, to: Any) -> None:
    """Start `to[:] = source` on the DMA, from global to shared memory or back."""
    unit, out = required_unit("async_copy"), writer()
    out.require_together("async_copy")
    source, to = _matrix(source, "async_copy"), _matrix(to, "async_copy")
    _check_copy(unit, source, to)
    loads = to.buffer.is_shared
    if _is_transposed(to if loads else source):
        source, to = source.T, to.T
    far, near = (source, to) if loads else (to, source)
    _check_shared_side(unit, near, "async_copy")
    stride = _row_stride(unit, far)

    def by_dma() -> None:
        is_whole = _is_inside(far, (far.shape[0] - 1, 0))
        if loads:
            _either(is_whole, lambda: None, lambda: _clear(near))
        with sending((source.buffer.variable,), (to.buffer.variable,)):
            out.emit(_transfer(unit, far, near, stride, _rows_inside(far, is_whole), loads=loads))

    def by_threads() -> None:
        if not loads:
            async_wait()
        to[...] = source

    # The DMA moves whole rows, from the first on.
    has_first_row = apply("and_", _is_inside(far, (0, 0)), _is_inside(far, (0, far.shape[1] - 1)))
    _either(has_first_row, by_dma, by_threads)


def async_matmul(a: Any, b: Any, *, to: Any = None, accumulate: Any = False, scale: Any = 1.0) -> None:
    """Start `a @ b` on the systolic array, into its accumulator and from there into `to`, if that is given.

    With `accumulate`, it is added to what the last product left in the accumulator. `scale` multiplies only
    what goes to `to`.
    """
    unit, out = required_unit("async_matmul"), writer()
    out.require_together("async_matmul")
    a, b = _matrix(a, "async_matmul"), _matrix(b, "async_matmul")
    results = [] if to is None else [_matrix(to, "async_matmul")]
    if not is_number(accumulate) or not is_number(scale):
        raise SimtError("accumulate and scale must be numbers", cure="give one value for the whole product")
    check_same_in_all_threads(accumulate, scale)
    if unit.element.dtype != "f32" and code(scale, "f32") != code(1.0):
        raise SimtError("an fp16 unit cannot scale its results", cure="scale an operand, or the stored tile")
    _check_product(unit, a, b, results)
    if results and _is_transposed(to):
        a, b, results = b.T, a.T, [to.T]
        if accumulate is not False:
            cause = "a product that accumulates cannot go to a transposed tile"
            raise SimtError(
                cause, cure="write each product of the sum as b.T @ a.T, and store to the tile itself"
            )
    if _is_transposed(a) and _is_transposed(b):
        cause = "the array can transpose one operand of a product, but this needs both"
        raise SimtError(cause, cure="keep an operand, or the result, the other way round")
    for tile in (a, b, *results):
        _ask_for_blocks(unit, tile)
    if any(tile.buffer.layout != "blocked" for tile in (a, b, *results)):
        return  # until the next pass has laid them out
    for tile in (a, b, *results):
        _check_shared_side(unit, tile.T if _is_transposed(tile) else tile, "async_matmul")
    transposes = _is_transposed(a) + 2 * _is_transposed(b)
    form = f"{a.shape[0]}, {b.shape[1]}, {a.shape[1]}, {transposes}, {len(results)}"
    tiles = f"{_address(a)}, {_address(b)}, {_address(to) if results else 'nullptr'}"
    options = f"{bare(truth(accumulate), 'i32')}, {bare(scale, 'f32')}"
    with sending((a.buffer.variable, b.buffer.variable), tuple(tile.buffer.variable for tile in results)):
        out.emit(f"simt::async::matmul<{form}>({tiles}, {options});")


def _matrix(value: Any, what: str) -> Any:
    if not isinstance(value, View) or len(fixed_shape(value)) != 2 or None in value.axes:
        cure = "give two axes of an array or a shared tile; assign an expression to a shared tile first"
        raise SimtError(f"{what} cannot take {describe(value)}, as it is no matrix in memory", cure=cure)
    check_same_in_all_threads(*_origin(value), _is_inside(value, (0, 0)))
    return value


def _origin(view: View) -> Index:
    return view.locate((0, 0))[0]


def _is_inside(view: View, index: Index) -> Value:
    return view.locate(index)[1]


def _address(view: View) -> str:
    return f"&{view.buffer.element(view.buffer.offset(_origin(view)))}"


def _is_transposed(view: View) -> bool:
    return view.axes[0] == len(view.buffer.shape) - 1


def _either(condition: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
    if isinstance(condition, Scalar):
        branch(Evaluator({RUNNING: True}, dict), condition, then, otherwise)
    else:
        (then if condition else otherwise)()


def _check_copy(unit: GemminiSpec, source: View, to: View) -> None:
    cure = "use a tile assignment: `to[:] = source`"
    if source.buffer.is_shared == to.buffer.is_shared:
        raise SimtError("async_copy goes from global to shared memory, or back", cure=cure)
    if to.buffer.is_input:
        raise SimtError(f"'{to.buffer.name}' is an input, so it cannot be written", cure="declare it InOut")
    if (source.shape, source.dtype) != (to.shape, to.dtype):
        kinds = " to ".join(f"{tile.dtype} {shape_text(tile.shape)}" for tile in (source, to))
        raise SimtError(f"the DMA cannot convert {kinds}", cure=f"make the two agree, or {cure}")
    element = unit.element.dtype
    if to.dtype.name != element and (element, to.dtype.size) != ("f32", 2):
        cause = f"this DMA multiplies what it moves by 1.0 in {element}, which would change {to.dtype} data"
        raise SimtError(cause, cure=cure)


def _check_product(unit: GemminiSpec, a: View, b: View, results: list[View]) -> None:
    shape = (a.shape[0], b.shape[1])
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
        if any(size % unit.dim for size in (*tile.shape, *tile.buffer.shape[-2:])):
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
    ends = [view.locate((view.shape[0] - 1, view.shape[1] - 1))[0] for view in (one, other)]
    pairs = zip((*_origin(one), *_origin(other)), (*ends[1], *ends[0]), strict=True)
    return all(apply("le", start - end, 0) is True for start, end in pairs)


def _ask_for_blocks(unit: GemminiSpec, tile: View) -> None:
    buffer = tile.buffer
    if buffer.layout != "blocked" and writer().layouts.get(buffer.number) == "blocked":
        cause = f"the array needs '{buffer.name}' in blocks of {unit.dim} x {unit.dim}"
        raise SimtError(cause, cure="declare it with no pad, and with layout='blocked' or no layout")
    tile.wish("blocked")


def _check_shared_side(unit: GemminiSpec, tile: View, what: str) -> None:
    buffer, (rows, columns) = tile.buffer, tile.shape
    if buffer.layout not in ("row", "blocked"):
        cause = f"the DMA moves whole rows, so it cannot keep '{buffer.name}' in the {buffer.layout} layout"
        raise SimtError(cause, cure="declare it with layout='row' or layout='blocked'")
    tile.wish("dma")
    if any(count * buffer.dtype.size % unit.row_bytes for count in (columns, buffer.pad)):
        cause = (
            f"the unit moves {unit.row_bytes} bytes at a time, which do not make up a row of '{buffer.name}'"
        )
        raise SimtError(
            cause, cure=f"make its width and pad multiples of {unit.row_bytes // buffer.dtype.size}"
        )
    first, (last, is_inside) = _origin(tile), tile.locate((rows - 1, columns - 1))
    spans = [code(end - start) for start, end in zip(first, last, strict=True)]
    is_run = spans[-2:] == [str(rows - 1), str(buffer.shape[-1] - 1)] and set(spans[:-2]) <= {"0"}
    step = unit.dim if buffer.layout == "blocked" else 1
    if (
        not is_run
        or is_inside is not True
        or _is_inside(tile, (0, 0)) is not True
        or bits_of(first[-2]) % step
    ):
        start = f", from a multiple of {step}" if step > 1 else ""
        cause = (
            f"{what} needs whole rows of '{buffer.name}' that follow each other{start}, and surely lie in it"
        )
        raise SimtError(cause, cure="give each buffer a place on a first axis, as in tiles[stage]")


def _row_stride(unit: GemminiSpec, far: View) -> int:
    """In bytes."""
    size = far.dtype.size
    start, right, below = (far.buffer.offset(far.locate(index)[0]) for index in ((0, 0), (0, 1), (1, 0)))
    if code(right - start) != "1":
        cause = f"the DMA cannot transpose or gather: a row must be neighbours in '{far.buffer.name}'"
        raise SimtError(cause, cure="copy it as it lies, and use .T on the shared tile")
    stride = int(below - start)
    if (bits_of(start) | stride) * size % unit.element.size:
        cause = f"the DMA moves whole words, but a row of '{far.buffer.name}' may start inside one"
        raise SimtError(cause, cure="give the array an even last size, and start at an even column")
    return stride * size


def _clear(tile: View) -> None:
    tile[...] = 0.0
    writer().barrier()


def _rows_inside(far: View, is_whole: Value) -> str:
    """How many rows come before the array's edge, by bisection. The first one does."""
    out, rows = writer(), far.shape[0]
    if is_whole is True or rows == 1:
        return str(rows)
    count = out.name("rows")
    is_inside = _is_inside(far, (integer(f"({count} + step - 1)", Spread.BLOCK, 0, rows), 0))
    out.emit(f"int {count} = {code(is_whole)} ? {rows} : 1;")
    with out.nested(f"for (int step = {1 << rows.bit_length()}; step && {count} < {rows}; step /= 2) {{"):
        out.emit(f"if ({count} + step < {rows} && {code(is_inside)}) {count} += step;")
    return count


def _transfer(unit: GemminiSpec, far: View, near: View, stride: int, rows: str, *, loads: bool) -> str:
    """The call that moves the rows: one loop if a loop can do it, and single commands if not."""
    size, is_blocked = near.dtype.size, near.buffer.layout == "blocked"
    pieces, pitch = ((near.shape[1] + pad) * size // unit.row_bytes for pad in (0, near.buffer.pad))
    there, here = _address(far), _address(near)
    if loads and is_blocked and (state := _load_state(stride)) is not None:
        arguments = f"{there}, {stride // unit.element.size}, {here}, {rows}, {pieces}"
        return f"simt::async::load_blocks<{state}>({arguments});"
    # A plain row of DIM pieces lies as a block does, so such a tile is a matrix one block wide.
    is_block_a_row = pieces == pitch == unit.dim and stride % unit.row_bytes == 0 and not is_blocked
    if loads and is_block_a_row and (state := _load_state(unit.row_bytes)) is not None:
        arguments = f"{there}, {stride // unit.row_bytes}, {here}, {rows} * {unit.dim}, 1"
        return f"simt::async::load_blocks<{state}>({arguments});"
    arguments = f"{there}, {stride}, {here}, {rows}, {pieces}"
    if is_blocked:
        return f"simt::async::move_blocks<{int(loads)}>({arguments});"
    return f"simt::async::move_rows<{int(loads)}>({arguments}, {pitch});"


def _load_state(stride: int) -> int | None:
    strides = writer().load_strides
    if stride not in strides and len(strides) < _KEPT_STRIDES:
        strides.append(stride)
    return strides.index(stride) if stride in strides else None
