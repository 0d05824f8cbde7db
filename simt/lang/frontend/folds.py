"""Matrix products and the reductions of rows."""

import math

from simt.lang.frontend.builder import builder
from simt.lang.frontend.selections import describe, fixed_shape, shape_text
from simt.lang.frontend.tiles import Tile, View, folded, stored
from simt.lang.ir.arithmetic import convert
from simt.lang.ir.statements import MatrixProduct, Reduction, step_index
from simt.lang.ir.values import RANGES, Index, Operator, Value, common_kind, kind_of, typed
from simt.support.errors import SimtError

_SHORT_ROW = 64  # one thread reduces a row of up to this many elements


def as_tile(value: object, what: str) -> Tile:
    if not isinstance(value, Tile):
        raise SimtError(f"{what} needs a tile, not {describe(value)}", cure="give an array or a slice of one")
    return value


def as_matrix(value: object, what: str) -> Tile:
    tile = as_tile(value, what)
    if len(fixed_shape(tile)) != 2:
        cure = "index it down to two axes, or add one with v[None, :]"
        raise SimtError(f"{what} needs two axes, but this is {describe(tile)}", cure=cure)
    return stored(tile) if tile.fold else tile


def matmul(left: object, right: object) -> Tile:
    a, b = as_matrix(left, "`@`"), as_matrix(right, "`@`")
    (rows, depth), (height, columns) = fixed_shape(a), fixed_shape(b)
    if depth != height:
        cause = f"a tile of {shape_text(a.shape)} cannot multiply one of {shape_text(b.shape)}"
        raise SimtError(cause, cure="the left one's columns must match the right one's rows; .T transposes")
    kind = common_kind(0, *(typed(convert(0, each.kind)) for each in (a, b)))
    start, k = convert(0, kind), step_index(depth)

    def product(index: Index) -> MatrixProduct:
        formula = builder().formula
        return MatrixProduct(
            depth, start, formula(lambda: a.at((index[0], k))), formula(lambda: b.at((k, index[1])))
        )

    return folded((rows, columns), kind_of(start), product, (a, b))


def neutral(operator: Operator, tile: Tile) -> Value:
    """What a reduction starts from. As in NumPy, a sum of bytes is wider than they are."""
    if operator is Operator.ADD:
        return convert(0, tile.kind if tile.kind in ("f32", "u32") else "i32")
    kind = "i32" if tile.kind == "bool" else tile.kind
    return typed((RANGES[kind] if kind != "f32" else (-math.inf, math.inf))[operator is Operator.MIN], kind)


def reduce_rows(value: object, name: str, operator: Operator) -> View:
    """Threads share a long row: each reduces a part, and a second operation the parts' results."""
    tile = as_matrix(value, name)
    (rows, columns), start = fixed_shape(tile), typed(neutral(operator, tile))
    most = min(builder().threads // rows, math.isqrt(columns)) if columns > _SHORT_ROW else 1
    parts = max(count for count in range(1, max(most, 1) + 1) if columns % count == 0)
    length = columns // parts

    def reduction(index: Index) -> Reduction:
        column = step_index(length) + (index[0] * length if parts > 1 else 0)
        return Reduction(length, operator, start, builder().formula(lambda: tile.at((index[-1], column))))

    result = stored(folded((parts, rows) if parts > 1 else (rows,), kind_of(start), reduction, (tile,)), name)
    return reduce_rows(result.T, name, operator) if parts > 1 else result
