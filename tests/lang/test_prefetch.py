"""Loops whose operands are loaded a trip ahead, and copies at an array's edge."""

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly, write_kernel

LOOP = """
@kernel
def case(a: In("f16[m, k]"), b: In("f16[k, n]"), c: Out("f32[m, n]"), *,
         m: int = 32, n: int = 32, k: int = 32):
    x, y, total = shared((32, 32), "f16"), shared((32, 32), "f16"), shared((32, 32))
    for i, j in blocks(cdiv(m, 32), cdiv(n, 32)):
        total[:] = 0.0
        for start in {starts}:
            x[:] = a[32 * i : 32 * i + 32, start : start + 32]
            y[:] = b[start : start + 32, 32 * j : 32 * j + 32]
            total += x @ y
        c[32 * i : 32 * i + 32, 32 * j : 32 * j + 32] = total
"""


@pytest.mark.parametrize(
    ("starts", "m", "n", "k"),
    [
        ("range(0, k, 32)", 40, 44, 72),  # the last trip, and all but one block, meet an edge
        ("range(k - 32, -1, -32)", 32, 32, 67),  # rows that start in the middle of a word
        ("range(0, 64 * i, 32)", 64, 32, 64),  # the first block makes no trip
    ],
)
def test_each_trip_multiplies_its_own_tiles(tmp_path, starts, m, n, k):
    rng = np.random.default_rng(k)
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    file = write_kernel(tmp_path, LOOP.format(starts=starts))
    run = run_strictly(file, config="virgo-hopper", inputs={"a": a, "b": b})
    expected = np.zeros((m, n), np.float32)
    for i, rows in enumerate(slice(top, top + 32) for top in range(0, m, 32)):
        for start in eval(starts, {"i": i, "k": k}):
            expected[rows] += a[rows, start : start + 32] @ b[start : start + 32]
    np.testing.assert_array_equal(run.tiles["c"], expected)


def test_small_tiles_reach_30_macs_a_cycle_with_wgmma():
    params = {"m": 128, "n": 128, "k": 128, "tile": 32, "dtype": "f16"}
    run = simt.run("tiled_gemm", config="virgo-hopper", params=params)
    run.assert_ok()
    assert run.useful_macs >= 30 * run.cycles
