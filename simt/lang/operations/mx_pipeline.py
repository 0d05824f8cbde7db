"""An fp8 product on MX-Gemmini in steps, during which the threads go on."""

import math
import operator

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.selections import describe, fixed_shape, shape_text
from simt.lang.frontend.threadwise import ravelled, reshaped
from simt.lang.frontend.tiles import Expression, Tile, View, check_same_in_all_threads
from simt.lang.ir.buffers import DTYPES
from simt.lang.ir.integers import floor_divide
from simt.lang.ir.statements import MxLoad, MxScales, MxStart, MxStore, Window
from simt.lang.operations.asynchronous import send
from simt.lang.operations.microscaled import (
    GROUP,
    byte_tile,
    check_sizes,
    dma_stride,
    require_mx_unit,
    result_window,
    whether_it_adds,
)
from simt.support.errors import SimtError

_SIDES = ("a", "b")
_BUFFERS = 2  # of scales, on each side
_RUN = 16  # scales are copied in rows of this many, as threads would need a division to find theirs in others
_PREFETCHED_ROWS = 16  # those of one command


def _in_runs(tile: Tile) -> Tile:
    rows, columns = fixed_shape(tile)
    count = rows * columns // _RUN
    if isinstance(tile, View) and dma_stride(tile) == columns and not math.prod(tile.buffer.shape) % _RUN:
        start = floor_divide(ravelled(tile.selection.locate((0, 0)).index, tile.buffer.shape), _RUN)
        runs = View(tile.buffer).reshape(-1, _RUN)
        return Expression((count, _RUN), "u8", lambda at: runs.at((start + at[0], at[1])), (runs,))
    return reshaped(tile, (count, _RUN))


class HeldOperand:
    """A shared tile of codes, and one of the unit's buffers of scales."""

    def __init__(self, side: int, lines: int, depth: int) -> None:
        out = builder()
        name, shape = out.target or "operand", (depth, lines) if side else (lines, depth)
        self.side, self.lines, self.depth = side, lines, depth
        self.buffer = out.progress.mx_sides.count(side)
        out.progress.mx_sides.append(side)
        self.codes = View(out.allocate(name, shape, DTYPES["u8"], "blocked"))
        self._scales = View(
            out.allocate(f"{name} scales", (depth // GROUP * lines // _RUN, _RUN), DTYPES["u8"])
        )

    @primitive
    def load(self, codes: object = None, *, scales: object) -> None:
        """Send the scales, and start to fetch the codes. Without `codes`, those that are there stay."""
        require_mx_unit("an operand's load")
        place = builder().place
        if codes is not None:
            source = byte_tile("codes", codes, fixed_shape(self.codes))
            if isinstance(source, View) and (stride := dma_stride(source)):
                send(MxLoad(source.window, self.codes.window, stride, place=place))
            else:
                self.codes[...] = source
        self._scales[...] = _in_runs(byte_tile("scales", scales, (self.depth // GROUP, self.lines)))
        send(MxScales(self._scales.window, self.side, self.buffer, place=place))


@primitive
def mx_operand(side: str, shape: tuple[int, int]) -> HeldOperand:
    """Room for the left operand of fp8 products, if `side` is "a", or for the right one, if it is "b"."""
    require_mx_unit("mx_operand")
    if side not in _SIDES or not isinstance(shape, tuple | list) or len(shape) != 2:
        cure = 'write mx_operand("a", (m, k)) or mx_operand("b", (k, n))'
        raise SimtError(f"there is no operand {side!r} of shape {shape}", cure=cure)
    number = _SIDES.index(side)
    if builder().progress.mx_sides.count(number) == _BUFFERS:
        cause = f"the MX unit holds the scales of only {_BUFFERS} operands on side {side!r}"
        raise SimtError(cause, cure="load one of those again")
    lines, depth = map(operator.index, shape[:: -1 if number else 1])
    m, n = (64, lines) if number else (lines, 64)  # with the least n, or a usual m
    check_sizes("fp8", m, n, depth)
    return HeldOperand(number, lines, depth)


@primitive
def async_mx_matmul(a: object, b: object, *, accumulate: object = False, prefetch: object = None) -> None:
    """Start a product into the accumulator. With `accumulate`, it is added to the last one.

    Meanwhile the DMA brings `prefetch` into the L2, unless it passes its array's edge.
    """
    require_mx_unit("async_mx_matmul")
    if not (isinstance(a, HeldOperand) and isinstance(b, HeldOperand) and (a.side, b.side) == (0, 1)):
        cure = 'give an mx_operand("a", ...), then an mx_operand("b", ...)'
        raise SimtError("async_mx_matmul needs a left and a right operand", cure=cure)
    if a.depth != b.depth:
        shapes = " and ".join(shape_text(each.codes.shape) for each in (a, b))
        raise SimtError(f"operands of {shapes} make no product", cure="give m x k and k x n")
    check_sizes("fp8", a.lines, b.lines, a.depth)
    codes, scales = (a.codes.window, b.codes.window), (a._scales.window, b._scales.window)
    adds, wanted = whether_it_adds(accumulate), None if prefetch is None else _global_rows(prefetch)
    send(MxStart(codes, scales, (a.buffer, b.buffer), adds, wanted, place=builder().place))


def _global_rows(tile: object) -> Window:
    if isinstance(tile, View) and not tile.buffer.is_shared and len(shape := fixed_shape(tile)) == 2:
        axes, corner = tile.selection.axes, tile.selection.locate((0, 0))
        if axes[0] is not None and axes[1] == len(tile.buffer.shape) - 1 and shape[0] <= _PREFETCHED_ROWS:
            check_same_in_all_threads(*corner.index, corner.inside)
            return tile.window
    cure = f"give a slice of a global array, of up to {_PREFETCHED_ROWS} rows"
    raise SimtError(f"the DMA cannot prefetch {describe(tile)}", cure=cure)


@primitive
def async_mx_store(to: object) -> None:
    """Start to copy the last product to a shared `bf16` tile of its shape."""
    require_mx_unit("async_mx_store")
    if not isinstance(to, View) or len(shape := fixed_shape(to)) != 2:
        raise SimtError(f"the MX unit cannot store to {describe(to)}", cure="give a shared((m, n), bf16)")
    send(MxStore(result_window(to, (shape[0], shape[1])), place=builder().place))
