import numpy as np
import pytest

import simt


def test_every_stage_is_the_units_and_the_output_is_within_a_tenth_of_float64():
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((rows, 128), np.float32) for rows in (64, 256, 256))
    inputs = {name: array[None, :, None] for name, array in zip("qkv", (q, k, v), strict=True)}
    run = simt.run("flash_attention_mx", config="muon", inputs=inputs, functional=True, sanitize=True)
    run.assert_ok()
    p = np.exp(q.astype(np.float64) @ k.T / 128**0.5)
    o = p @ v / p.sum(axis=1, keepdims=True)
    assert np.linalg.norm(run.tiles["o"][0, :, 0].astype(float) - o) < 0.1 * np.linalg.norm(o)
    np.testing.assert_allclose(run.tiles["lse"][0, 0], np.log(p.sum(axis=1)), atol=0.1)


def test_causal_grouped_heads_of_ragged_lengths_are_true_attention():
    random = np.random.default_rng(1)
    q = random.standard_normal((1, 200, 2, 40), np.float32)
    k, v = random.standard_normal((2, 1, 130, 1, 40), np.float32)
    inputs, params = {"q": q, "k": k, "v": v}, {"causal": True, "dumps": False}
    run = simt.run("flash_attention_mx", config="muon", inputs=inputs, params=params, functional=True)
    run.assert_ok()
    p = np.tril(np.exp(q[0, 70:].swapaxes(0, 1) @ k[0, :, 0].T / 40**0.5))
    o, got = p @ v[0, :, 0] / p.sum(axis=-1, keepdims=True), run.tiles["o"][0].astype(float)
    assert np.linalg.norm(got[70:].swapaxes(0, 1) - o) < 0.1 * np.linalg.norm(o)
    assert not got[:70].any() and np.isneginf(run.tiles["lse"][0, :, :70]).all()


def test_a_short_run_takes_fewer_cycles_a_tile_than_radiances_correct_kernel_does_when_warm():
    params = {"seqlen": 256, "head_dim": 128, "dumps": False, "against": "float64"}
    run = simt.run("flash_attention_mx", config="muon", params=params, max_cycles=4 * 54_200)
    run.assert_ok()


def test_a_head_that_does_not_fit_is_refused():
    with pytest.raises(simt.SimtError, match="head_dim=192"):
        simt.run("flash_attention_mx", config="muon", params={"head_dim": 192})
