"""The step that attention kernels share."""

import math

from simt.lang.frontend.builder import primitive
from simt.lang.frontend.numbers import Number
from simt.lang.frontend.selections import fixed_shape
from simt.lang.frontend.tiles import Tile, View, each_element
from simt.lang.ir.values import Operator
from simt.lang.operations.rows import row_max, row_sum
from simt.lang.operations.tiles import exp2, maximum, shared

_LOG2_E = math.log2(math.e)
_LOWEST = -3e38


@primitive
def online_softmax(scores: View, running_max: View, running_sum: View) -> View:
    """Take one more tile of scores into each row's softmax, and return the factor for what was summed so far.

    `scores` becomes exp(scores - the new maximum), and the two vectors, which start at -inf and 0, are
    updated. A masked score is -inf. A row that has seen no other keeps a maximum of -inf and a sum of 0.
    """
    factor = shared(fixed_shape(running_max))
    new_max = maximum(running_max, row_max(scores))
    factor[:] = _exp_below(running_max, new_max)
    running_max[:] = new_max
    scores[:] = _exp_below(scores, running_max[:, None])
    running_sum[:] = each_element(
        Operator.ADD, each_element(Operator.MUL, factor, running_sum), row_sum(scores)
    )
    return factor


def _exp_below(x: Tile, top: Tile | Number) -> Tile | Number:
    # With a finite floor under the maximum, -inf is never taken from -inf.
    below = each_element(Operator.SUB, x, maximum(top, _LOWEST))
    return exp2(each_element(Operator.MUL, below, _LOG2_E), fast=True)
