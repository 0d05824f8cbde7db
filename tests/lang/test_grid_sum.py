"""A sum across blocks."""

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly, write_kernel

SUMS = """
@kernel(reference=lambda x: (x.sum(0), (x > 0).sum(), x / np.square(x).sum()))
def case(
    x: In("f32[n, 2, 3]"), total: Out("f32[2, 3]"), count: Out("i32[1]"), y: Out("f32[n, 2, 3]"),
    *, n: int = 1,
):
    def squares(block):
        return row_sum(row_sum(x[block] * x[block])[None, :])

    norm = shared(1)
    grid_sum(lambda block: x[block], n, to=total)
    grid_sum(lambda block, i, j: x[block, i, j] > 0, (n, 2, 3), to=count)
    grid_sum(squares, n, to=norm)
    for block in blocks(n):
        y[block] = x[block] / norm
"""


@pytest.mark.parametrize("blocks", [1, 13])
def test_it_is_right_and_the_same_on_any_count_of_clusters(tmp_path, blocks):
    file = write_kernel(tmp_path, SUMS)
    one, three = (run_strictly(file, params={"n": blocks}, settings={"clusters": count}) for count in (1, 3))
    assert list(one.tiles) == ["total", "count", "y"]
    np.testing.assert_array_equal(one.tiles["total"], three.tiles["total"])


def test_a_loop_would_read_stale_terms(tmp_path):
    text = (
        '@kernel\ndef case(y: Out("f32[1]")):\n    for _ in range(2):\n        grid_sum(lambda i: i, 4, to=y)'
    )
    with pytest.raises(simt.SimtError, match="inside a loop"):
        simt.run(write_kernel(tmp_path, text))
