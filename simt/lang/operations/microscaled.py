"""The product of microscaled tiles, on Muon's MX-Gemmini."""

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.numbers import is_number, value_of
from simt.lang.frontend.selections import describe, fixed_shape, shape_text
from simt.lang.frontend.tiles import Tile, View, check_same_in_all_threads
from simt.lang.ir.arithmetic import convert
from simt.lang.ir.buffers import DTYPES, BufferRole, Placement
from simt.lang.ir.statements import MxOperand, MxProduct, Window
from simt.lang.ir.values import Value, bits_of
from simt.lang.operations.asynchronous import send
from simt.support.errors import SimtError, suggest

_FORMATS = ("fp8", "fp6", "fp4")  # in the order of the unit's codes
GROUP, _SUMS, _SCALES, _TABLES, _TABLE_BYTES = 32, 16384, 2048, 64, 12


@primitive
def mx_matmul(
    a: object,
    b: object,
    a_scale: object,
    b_scale: object,
    *,
    to: object = None,
    accumulate: object = False,
    format: str = "fp8",
    tables: object = None,
) -> None:
    """Multiply `u8` tiles of codes, with their scales, into the accumulator and from there into `to`.

    With `accumulate`, the product is added to what the last one left in the accumulator.
    """
    out = builder()
    require_mx_unit("mx_matmul")
    if format not in _FORMATS:
        raise SimtError(f"there is no format {format!r}", cure=suggest(str(format), _FORMATS))
    adds = whether_it_adds(accumulate)
    if not (isinstance(tables, tuple) and len(tables) == 2 if format == "fp6" else tables is None):
        raise SimtError(
            "fp6 needs tables, and no other format has any", cure="in fp6, give tables=(A's, B's)"
        )
    left, right, per_byte = byte_tile("a", a), byte_tile("b", b), 1 if format == "fp8" else 2
    (rows, depth), (_, columns) = fixed_shape(left), fixed_shape(right)
    byte_tile("b", b, (depth, columns))
    m, n = rows * per_byte, columns * per_byte
    check_sizes(format, m, n, depth)
    result = None if to is None else result_window(to, (m, n))
    a_table, b_table = tables if isinstance(tables, tuple) else (None, None)
    operands = (
        _operand("a", left, m, depth, a_scale, a_table),
        _operand("b", right, n, depth, b_scale, b_table),
    )
    send(MxProduct(*operands, result, _FORMATS.index(format), (m, n, depth), adds, place=out.place))


def require_mx_unit(what: str) -> None:
    if not builder().block.core.has_mx_unit:
        cause = f"{what} needs an MX-Gemmini unit, and this machine has none"
        raise SimtError(cause, cure="run with --config muon")
    builder().require_together(what)


def whether_it_adds(accumulate: object) -> Value:
    if not is_number(accumulate):
        raise SimtError("accumulate must be a number", cure="give one value for the whole product")
    check_same_in_all_threads(adds := convert(value_of(accumulate), "bool"))
    return adds


def byte_tile(name: str, tile: object, shape: tuple[int, ...] | None = None) -> Tile:
    if not isinstance(tile, Tile) or tile.kind != "u8" or len(fixed_shape(tile)) != 2:
        raise SimtError(f"the MX unit's {name} cannot be {describe(tile)}", cure="give a u8 tile of two axes")
    if shape and tile.shape != shape:
        cause = f"the MX unit's {name} is {shape_text(tile.shape)}, which does not suit the other tiles"
        raise SimtError(cause, cure=f"make it {shape_text(shape)}")
    return tile


def check_sizes(format: str, m: int, n: int, depth: int) -> None:
    edge = 16 if format == "fp8" else 64
    what = f"an {format} product of {m} x {n} x {depth}"
    if m % edge or n % 64 or depth % GROUP or min(m - 16, n, depth) < 1:
        cure = f"make m a multiple of {edge} above 16, n one of 64, and k one of {GROUP}"
        raise SimtError(f"the MX unit cannot make {what}", cure=cure)
    for needed, room, things in (
        (m * n, _SUMS, "sums"),
        (max(m, n) * depth // GROUP, _SCALES, "scales of an operand"),
        (max(m, n) // 2 * (format == "fp6"), _TABLES, "tables of an operand"),
    ):
        if needed > room:
            raise SimtError(
                f"{what} needs {needed} {things}, but the unit holds {room}", cure="use smaller tiles"
            )


def result_window(to: object, shape: tuple[int, int]) -> Window:
    if isinstance(to, View) and to.buffer.is_shared and to.dtype.name == "bf16":
        window = View(to.buffer).window
        if to.shape == shape and to.window == window:
            return window
    cure = f"give the whole of a `shared({shape}, bf16)`"
    raise SimtError(f"the MX unit cannot store to {describe(to)}", cure=cure)


def _operand(name: str, codes: Tile, lines: int, depth: int, scales: object, tables: object) -> MxOperand:
    """The DMA fetches the codes if it can. The threads put all else where the sender or the unit reads it."""
    near, stride = _room(f"mx {name}", codes, "blocked"), dma_stride(codes)
    if not stride:
        near[...] = codes
    wanted = {"scale": (scales, (depth // GROUP, lines))}
    if tables is not None:
        wanted["tables"] = tables, (lines // 2, _TABLE_BYTES)
    copies = []
    for part, (given, shape) in wanted.items():
        tile = byte_tile(f"{name}_{part}", given, shape)
        copies.append(_room(f"mx {name}_{part}", tile, "row"))
        copies[-1][...] = tile
    far = codes.window if stride and isinstance(codes, View) else None
    return MxOperand(far, stride, near.window, copies[0].window, None if tables is None else copies[1].window)


def _room(name: str, tile: Tile, layout: str) -> View:
    return View(builder().allocate(name, fixed_shape(tile), DTYPES["u8"], layout))


def dma_stride(tile: Tile) -> int:
    """Between its rows, if they are aligned runs that surely lie in an input. Otherwise 0."""
    if not isinstance(tile, View) or tile.buffer.role is not BufferRole.INPUT or None in tile.selection.axes:
        return 0
    geometry, (rows, columns) = builder().block.geometry, fixed_shape(tile)
    spots = [tile.selection.locate(at) for at in ((0, 0), (0, 1), (1, 0), (rows - 1, columns - 1))]
    start, right, below, _ = (Placement(tile.buffer, 0, "row", geometry).offset(spot.index) for spot in spots)
    stride = below - start
    if any(spot.inside is not True for spot in spots) or right - start != 1 or not isinstance(stride, int):
        return 0
    return 0 if stride < 0 or (bits_of(start) | stride) % geometry.unit_row_bytes else stride
