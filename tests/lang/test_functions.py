"""The elementary functions, and the operations along rows, against NumPy."""

import math

import numpy as np
import pytest

from tests.lang.kernels import run_strictly, write_kernel

FUNCTIONS = {
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "floor": np.floor,
    "ceil": np.ceil,
    "log2": np.log2,
}
POINTS = [0.0, -0.0, 0.3, -0.5, 1.0, -2.5, 8.0, 17.25, -80.0, 1e-40, 3e9, math.inf, -math.inf, math.nan]


def test_functions_give_one_result_for_tiles_and_constants(tmp_path):
    file = write_kernel(
        tmp_path,
        f"""
        from math import inf, nan

        @kernel
        def case(x: In("f32[14]"), y: Out("f32[2, 6, 14]")):
            for row, function in enumerate([{", ".join(FUNCTIONS)}]):
                y[0, row] = function(x)
                if thread_id() == 0:
                    y[1, row] = [function(each) for each in {POINTS}]
        """,
    )
    x = np.float32(POINTS)
    of_tile, of_constants = run_strictly(file, inputs={"x": x}, functional=True).tiles["y"]
    with np.errstate(all="ignore"):
        expected = np.array([function(x.astype(np.float64)) for function in FUNCTIONS.values()])
    np.testing.assert_allclose(of_tile, expected, rtol=4e-7, atol=2.0**-149)
    np.testing.assert_array_equal(of_tile, of_constants)
    assert (np.signbit(of_tile) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize(("dtype", "columns"), [("f32", 1), ("f32", 9), ("f32", 96), ("u32", 9), ("i8", 9)])
def test_rows_with_ties_and_nans(tmp_path, dtype, columns):
    wide = {"i8": "i32"}.get(dtype, dtype)
    file = write_kernel(
        tmp_path,
        f"""
        @kernel
        def case(
            x: In("{dtype}[6, {columns}]"), least: Out("{dtype}[6]"), column: Out("i32[6]"),
            sums: Out("{wide}[6, {columns}]"),
        ):
            least[:], column[:], sums[:] = row_min(x), row_argmax(x), row_cumsum(x)
        """,
    )
    x = np.random.default_rng(0).integers(-3, 3, (6, columns)) * 40
    x = x.astype({"f32": np.float32, "u32": np.uint32, "i8": np.int8}[dtype])
    if dtype == "f32":
        x /= 7
        x[0, columns // 2 :], x[1], x[2], x[3, -1], x[4] = np.nan, -np.inf, -0.0, np.inf, np.nan
        x[2, -1] = 0.0
    tiles = run_strictly(file, inputs={"x": x}, functional=True).tiles
    np.testing.assert_array_equal(tiles["least"], x.min(1))
    np.testing.assert_array_equal(tiles["column"], x.argmax(1))
    np.testing.assert_array_equal(tiles["sums"], x.cumsum(1, tiles["sums"].dtype))
