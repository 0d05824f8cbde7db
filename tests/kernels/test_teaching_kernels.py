"""The small Python kernels on awkward sizes. The goldens cover their defaults."""

import numpy as np
import pytest

from tests.lang.kernels import run_strictly

RNG = np.random.default_rng(0)


def test_vector_add_converts_float64_and_strided_arrays():
    a, b = RNG.standard_normal(1400)[::2], RNG.standard_normal(700)[::-1]
    run = run_strictly("vector_add", inputs={"a": a, "b": b}, settings={"clusters": 2})
    run.assert_tile("c", a + b)


@pytest.mark.parametrize("shape", [(45, 13), (3, 1000)])
def test_softmax(shape):
    x = np.float32(RNG.standard_normal(shape) * 100).astype(np.float64)
    expected = np.exp(x - np.logaddexp.reduce(x, axis=1, keepdims=True))
    run_strictly("softmax", inputs={"x": x}).assert_tile("y", expected)


@pytest.mark.parametrize("config", ["radiance", "virgo-fp16"])
def test_tiled_gemm_on_ragged_sizes(config):
    a, b = RNG.standard_normal((41, 50)), np.asfortranarray(RNG.standard_normal((50, 33)))
    run_strictly("tiled_gemm", inputs={"a": a, "b": b}, config=config).assert_tile("c", a @ b)
