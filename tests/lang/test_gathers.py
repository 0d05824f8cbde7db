"""Indexing by tiles, against NumPy's indexing by arrays."""

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly, write_kernel

KEYS = ["i", ":, i", "i, 2", "i, i", "i[:, None], i", "1, i[1:]", "..., i", "i, 1:4"]
X, PICKS = np.arange(30, dtype=np.float32).reshape(5, 6), np.int32([4, 0, 4, 2, 0, 4, 1])


def test_gathers_and_scatters_with_repeats(tmp_path):
    names = {"x": X, "i": PICKS}
    shapes = [list(eval(f"x[{key}]", names).shape) for key in KEYS]
    outputs = ", ".join(f'got{n}: Out("f32{shape}")' for n, shape in enumerate(shapes))
    steps = "".join(
        f"\n    got{n}[:] = x[{key}] + (2 * x)[{key}]"
        f"\n    t[:] = x; t[{key}] = x[{key}] + arange({shapes[n][-1]}); t[{key}] += 100; y[{n}] = t"
        for n, key in enumerate(KEYS)
    )
    arrays = f'x: In("f32[5, 6]"), i: In("i32[7]"), y: Out("f32[{len(KEYS)}, 5, 6]"), {outputs}'
    file = write_kernel(tmp_path, f"@kernel\ndef case({arrays}):\n    t = shared((5, 6)){steps}")
    tiles = run_strictly(file, inputs={"x": X, "i": PICKS}, functional=True).tiles
    for n, key in enumerate(KEYS):
        np.testing.assert_array_equal(tiles[f"got{n}"], eval(f"3 * x[{key}]", names), key)
        t = X.copy()
        exec(f"t[{key}] = x[{key}] + np.arange({shapes[n][-1]}); t[{key}] += 100", names | {"t": t, "np": np})
        np.testing.assert_array_equal(tiles["y"][n], t, key)


@pytest.mark.parametrize("dtype", ["f32", "u8", "f16"])
def test_an_index_outside_reads_zero_and_stores_nothing(tmp_path, dtype):
    file = write_kernel(
        tmp_path,
        f"""
        @kernel
        def case(x: In("{dtype}[5, 6]"), i: In("i32[6]"), got: Out("f32[6, 6]"), y: InOut("{dtype}[5, 6]")):
            got[:] = x[i]
            y[i] = x[0]
        """,
    )
    i = np.int32([-1, 3, 5, 2**31 - 1, -(2**31), 1])
    tiles = run_strictly(file, inputs={"x": X, "i": i, "y": X}).tiles
    np.testing.assert_array_equal(tiles["got"], np.pad(X, ((0, 1), (0, 0)))[[5, 3, 5, 5, 5, 1]])
    np.testing.assert_array_equal(tiles["y"], X[[0, 0, 2, 0, 4]])


def test_a_global_array_can_be_updated_twice(tmp_path):
    text = (
        '@kernel\ndef case(y: InOut("f32[30]"), i: In("i32[7]")):\n    y[5 * i] += 1\n    y[5 * i[::2]] *= 2'
    )
    y = X.ravel().copy()
    run = run_strictly(write_kernel(tmp_path, text), inputs={"y": y, "i": PICKS})
    y[5 * PICKS] += 1
    y[5 * PICKS[::2]] *= 2
    np.testing.assert_array_equal(run.tiles["y"], y)


def test_a_mask_is_no_index(tmp_path):
    file = write_kernel(tmp_path, '@kernel\ndef case(x: InOut("f32[4]")):\n    x[x > 0] = 0')
    with pytest.raises(simt.SimtError, match="a tile of bool cannot be an index"):
        simt.run(file)
