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


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("rms_norm", {"rows": 19, "columns": 70}),
        ("rope", {"tokens": 35, "head_dim": 6}),
        ("gelu_product", {"rows": 31, "columns": 37}),
    ],
)
def test_the_layers_on_ragged_sizes(name, params):
    run_strictly(name, params=params, settings={"clusters": 2}, functional=True)


def test_rope_turns_each_pair_by_its_positions_angle():
    x, positions = np.random.default_rng(0).standard_normal((3, 2, 8)), np.array([900, 0, 7])
    run = run_strictly("rope", inputs={"x": x, "positions": positions}, params={"max_position": 1000})
    turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * positions[:, None, None] / 10.0 ** np.arange(4))
    run.assert_tile("y", np.concatenate([turned.real, turned.imag], axis=2).astype(np.float32))
