"""The public operations along the rows of a tile. Each is computed at once, into shared memory of its own."""

from functools import partial

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.control import LOOPING, Scope
from simt.lang.frontend.folds import as_matrix, as_tile, neutral, reduce_rows
from simt.lang.frontend.numbers import at_run_time
from simt.lang.frontend.ranges import Range, counted
from simt.lang.frontend.selections import fixed_shape
from simt.lang.frontend.threadwise import share_out
from simt.lang.frontend.tiles import Tile, View, assign, elementwise, stored
from simt.lang.ir.arithmetic import apply, named, select
from simt.lang.ir.buffers import DTYPE_OF_KIND
from simt.lang.ir.values import INT_MAX, INT_MIN, Operator, Value, kind_of
from simt.lang.operations.tiles import arange


@primitive
def row_max(tile: object) -> Tile:
    """The largest element of each row. A NaN loses to any number."""
    return reduce_rows(tile, "row_max", Operator.MAX)


@primitive
def row_sum(tile: object) -> Tile:
    """The sum of each row."""
    return reduce_rows(tile, "row_sum", Operator.ADD)


def _mirrored(bits: Value) -> Value:
    """Turns a float's bits into an integer of the same order, and back."""
    return apply(Operator.XOR, bits, apply(Operator.AND_, apply(Operator.RSHIFT, bits, 31), INT_MAX))


def _rank(x: Value) -> Value:
    return select(apply(Operator.EQ, x, x), _mirrored(apply(Operator.TO_BITS, x)), INT_MIN)


@primitive
def row_min(tile: object) -> Tile:
    """The smallest element of each row, or NaN if it has one."""
    matrix = as_matrix(tile, "row_min")
    if matrix.kind != "f32":
        return reduce_rows(matrix, "row_min", Operator.MIN)
    least = reduce_rows(elementwise(_rank, matrix), "ranks", Operator.MIN)
    values = elementwise(lambda rank: apply(Operator.FROM_BITS, _mirrored(rank)), least)
    return stored(as_tile(values, "row_min"), "row_min")


@primitive
def row_argmax(tile: object) -> Tile:
    """The column of each row's largest element: the first of equal ones, or the first NaN."""
    matrix = as_matrix(tile, "row_argmax")
    columns = fixed_shape(matrix)[1]

    def claim(x: Value, top: Value, column: Value) -> Value:
        if_largest = select(apply(Operator.EQ, x, top), column, columns)
        return select(apply(Operator.EQ, x, x), if_largest, column - columns)

    claims = elementwise(claim, matrix, row_max(matrix)[:, None], arange(columns))
    first = reduce_rows(claims, "row_argmax", Operator.MIN)
    first[:] = elementwise(lambda at: select(apply(Operator.LT, at, 0), at + columns, at), first)
    return first


def _accumulate(sums: View, row: Value) -> None:
    scope = Scope({LOOPING: True, "total": sums.at((row, 0))})

    def add(column: Value) -> None:
        scope.variables["total"] = total = named(
            apply(Operator.ADD, scope.variables["total"], sums.at((row, column))), "total"
        )
        sums[at_run_time(row), at_run_time(column)] = total

    if (columns := fixed_shape(sums)[1]) > 1:
        counted(scope, Range(1, columns), "column", add)


@primitive
def row_cumsum(tile: object) -> Tile:
    """Each element plus all before it in its row. They are added from left to right, as NumPy does."""
    matrix = as_matrix(tile, "row_cumsum")
    shape, dtype = fixed_shape(matrix), DTYPE_OF_KIND[kind_of(neutral(Operator.ADD, matrix))]
    sums = View(builder().allocate("row_cumsum", shape, dtype, "column"))
    assign(sums, matrix)
    share_out(shape[0], partial(_accumulate, sums))
    return sums
