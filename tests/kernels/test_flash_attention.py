"""The Python attention kernel, against attention written out here in fp64."""

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly


def attention(q, k, v, causal, scale):
    q, k, v = (np.float64(np.float32(x)) for x in (q, k, v))
    k, v = (np.repeat(x, q.shape[2] // k.shape[2], axis=2) for x in (k, v))
    s = np.einsum("bqhd,bkhd->bhqk", q, k) * scale
    visible = np.tri(*s.shape[2:], s.shape[3] - s.shape[2], dtype=bool) | (not causal)
    lse = np.logaddexp.reduce(np.where(visible, s, -np.inf), axis=-1)
    p = np.exp(np.where(visible, s - lse[..., None], -np.inf))
    return np.einsum("bhqk,bkhd->bqhd", p, v), lse


def operands(batch, queries, keys, heads, kv_heads, size):
    rng = np.random.default_rng(queries)
    shapes = [(batch, queries, heads, size), *[(batch, keys, kv_heads, size)] * 2]
    return {name: rng.standard_normal(shape) for name, shape in zip("qkv", shapes, strict=True)}


@pytest.mark.parametrize(
    ("sizes", "params", "machine"),
    [
        ((2, 37, 75, 4, 2, 32), {"causal": True}, {"settings": {"clusters": 2}}),
        ((1, 100, 20, 1, 1, 64), {"causal": True, "dump_block": 1}, {}),  # 80 rows see no key
        ((1, 33, 70, 1, 1, 128), {"scale": 9.0}, {}),  # logits in the hundreds
        ((1, 1, 1, 1, 1, 64), {}, {"settings": {"cores": 2, "warps": 4}}),
        ((1, 20, 40, 1, 1, 32), {"causal": True}, {"settings": {"lanes": 16, "tensor.style": "none"}}),
        ((1, 32, 48, 1, 1, 32), {}, {"settings": {"lanes": 32, "smem.row_words": 32}}),
        ((1, 24, 24, 2, 1, 32), {}, {"config": "vortex", "settings": {"cores": 2, "barrier.scope": "core"}}),
    ],
)
def test_it_is_attention(sizes, params, machine):
    inputs = operands(*sizes)
    run = run_strictly("flash_attention", inputs=inputs, params=params, **machine)
    o, lse = attention(**inputs, causal=params.get("causal"), scale=params.get("scale", sizes[-1] ** -0.5))
    run.assert_tile("o", o, tolerance=1e-4)
    run.assert_tile("lse", lse, tolerance=1e-4)
    assert len(run.checks) == 14


def test_a_block_that_sees_no_key_gives_zeros_and_dumps_nothing():
    run = run_strictly("flash_attention", params={"seqlen": 80, "seqlen_k": 8, "causal": True})
    assert not run.tiles["o"][0, :72].any()
    assert list(run.tiles) == ["o", "lse"]


def test_a_nan_reaches_its_own_row_and_no_other():
    inputs = operands(1, 8, 8, 1, 1, 32)
    inputs["q"][0, 3, 0, 5] = np.nan
    o = simt.run("flash_attention", inputs=inputs, params={"dumps": False}).tiles["o"]
    assert np.isnan(o[0, :, 0]).all(axis=1).tolist() == [row == 3 for row in range(8)]


@pytest.mark.parametrize("seqlen", [128, 256])
def test_it_is_nearly_as_fast_as_the_cpp_kernel(seqlen):
    params = {"seqlen": seqlen, "dumps": False}
    python, cpp = (run_strictly(name, params=params) for name in ("flash_attention", "flash_attention_cpp"))
    assert python.cycles <= 1.15 * cpp.cycles


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"heads": 3, "kv_heads": 2}}, "cannot share"),
        ({"params": {"tile_k": 0}}, "tile_k cannot be 0"),
        ({"params": {"tile_q": 128}}, r"(?s)shared memory needs.*flash_attention.py:\d+:  s, acc"),
        ({"params": {"dump_block": 2}}, "give 0 to 1"),
        ({"params": {"dump_iterations": "0,1,2,3,last"}}, "overflows the window"),
        ({"inputs": {"q": np.ones((1, 8, 1, 32))}}, r"(?s)input 'k' is missing.*flash_attention.py"),
        ({"inputs": operands(1, 8, 8, 1, 1, 32) | {"v": np.ones((1, 9, 1, 32))}}, "input 'v' is 1x9x1x32"),
    ],
)
def test_an_impossible_problem_is_refused(options, message):
    with pytest.raises(simt.SimtError, match=message):
        simt.run("flash_attention", **options)


@pytest.mark.parametrize(
    ("kernel", "shape"), [("flash_attention", (1, 128, 1, 64)), ("flash_attention_cpp", (128, 64))]
)
def test_a_tile_of_p_that_underflows_is_no_mismatch(kernel, shape):
    q, k = np.ones((128, 64)), np.zeros((128, 64))
    k[0] = 25  # a logit of 200, beside which every later key's weight is below the least fp32
    run = simt.run(
        kernel,
        inputs={name: x.reshape(shape) for name, x in zip("qkv", (q, k, q), strict=True)},
        functional=True,
    )
    run.assert_ok()
    assert run.tiles["p_last"].max() < 1e-37
