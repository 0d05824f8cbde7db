"""Matrix products and the reductions of rows."""

import math

from simt.lang.frontend.builder import builder
from simt.lang.frontend.selections import describe, fixed_shape, shape_text
from simt.lang.frontend.tiles import Tile, View, folded, stored
from simt.lang.ir.statements import MatrixProduct, Reduction, step_index
from simt.lang.ir.values import Index, Operator, kind_of
from simt.support.errors import SimtError

_SHORT_ROW = 64  # one thread reduces a row of up to this many elements


def as_tile(value: object, what: str) -> Tile:
    if not isinstance(value, Tile):
        raise SimtError(f"{what} needs a tile, not {describe(value)}", cure="give an array or a slice of one")
    return value


def _matrix(value: object, what: str) -> Tile:
    tile = as_tile(value, what)
    if len(fixed_shape(tile)) != 2:
        cure = "index it down to two axes, or add one with v[None, :]"
        raise SimtError(f"{what} needs two axes, but this is {describe(tile)}", cure=cure)
    return stored(tile) if tile.fold else tile


def matmul(left: object, right: object) -> Tile:
    a, b = _matrix(left, "`@`"), _matrix(right, "`@`")
    (rows, depth), (height, columns) = fixed_shape(a), fixed_shape(b)
    if depth != height:
        cause = f"a tile of {shape_text(a.shape)} cannot multiply one of {shape_text(b.shape)}"
        raise SimtError(cause, cure="the left one's columns must match the right one's rows; .T transposes")
    start, k = 0.0 if "f32" in (a.kind, b.kind) else 0, step_index(depth)

    def product(index: Index) -> MatrixProduct:
        formula = builder().formula
        return MatrixProduct(
            depth, start, formula(lambda: a.at((index[0], k))), formula(lambda: b.at((k, index[1])))
        )

    return folded((rows, columns), kind_of(start), product, (a, b))


def reduce_rows(value: object, name: str, operator: Operator, starts: tuple[float, int]) -> View:
    """Threads share a long row: each reduces a part, and a second operation the parts' results."""
    tile = _matrix(value, name)
    (rows, columns), start = fixed_shape(tile), starts[tile.kind != "f32"]
    most = min(builder().threads // rows, math.isqrt(columns)) if columns > _SHORT_ROW else 1
    parts = max(count for count in range(1, max(most, 1) + 1) if columns % count == 0)
    length = columns // parts

    def reduction(index: Index) -> Reduction:
        column = step_index(length) + (index[0] * length if parts > 1 else 0)
        return Reduction(length, operator, start, builder().formula(lambda: tile.at((index[-1], column))))

    result = stored(folded((parts, rows) if parts > 1 else (rows,), kind_of(start), reduction, (tile,)), name)
    return reduce_rows(result.T, name, operator, starts) if parts > 1 else result
