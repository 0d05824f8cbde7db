import numpy as np
import pytest

import simt
from simt.attention import plan, scaled_dot_product_attention
from tests.kernels.attention import attention, normal


def operands(queries, keys, head_dim=64):
    return normal(5, "f32", (1, queries, 1, head_dim), *[(1, keys, 1, head_dim)] * 2)


def attend(q, k, v, **options):
    o = scaled_dot_product_attention(*(each.swapaxes(1, 2) for each in (q, k, v)), functional=True, **options)
    return o.swapaxes(1, 2)[0]


def with_huge_logits(queries, keys):
    q, k, v = operands(queries, keys)
    q[..., 0], k[..., 0] = 500, -1600
    return q, k, v


@pytest.mark.parametrize(("queries", "kernel"), [(16, "flash_attention"), (16, "batch_prefill"), (1, None)])
def test_huge_logits_give_what_fp32_can(queries, kernel):
    q, k, v = with_huge_logits(queries, 16)
    # A logit of 1e5 is rounded to 2^-7, 64 times over.
    np.testing.assert_allclose(attend(q, k, v, kernel=kernel), attention(q[0], k[0], v[0])[0], atol=0.05)


@pytest.mark.parametrize("kernel", ["flash_attention", "flash_attention_cpp", "ring_attention"])
def test_with_huge_logits_the_stages_pass_and_a_wrong_output_still_fails(kernel):
    arrays = (each[0, :, 0] if kernel.endswith("cpp") else each for each in with_huge_logits(64, 64))
    run = simt.run(kernel, inputs=dict(zip("qkv", arrays, strict=True)), functional=True)
    run.assert_ok()
    assert run.checks["o"].allowed < 0.25 * np.abs(run.tiles["o"]).max()


@pytest.mark.parametrize("kernel", ["flash_attention", "ring_attention"])
def test_a_kernel_may_let_a_hidden_nan_through_but_no_more(kernel):
    q, k, v = operands(24, 24, 8)
    v[0, 20, 0, 1] = np.nan
    params = {"causal": True, "tile_q": 8, "tile_k": 8}
    run = simt.run(kernel, inputs={"q": q, "k": k, "v": v}, params=params, functional=True)
    run.assert_ok()
    expected, right = run.tile_records["o"].expected[0], attention(q[0], k[0], v[0], causal=True)[0]
    np.testing.assert_allclose(expected[:16], right[:16])
    assert np.isnan(expected[20:, 0, 1]).all()


@pytest.mark.parametrize("cache", [{}, {"seqlen_kv": [24]}], ids=["dense", "cache"])
def test_the_dispatcher_keeps_a_nan_from_the_queries_before_it(cache):
    q, k, v = operands(24, 24, 8)
    v[0, 16:, 0, 1] = np.nan
    expected = attention(q[0], k[0], v[0], causal=True)[0]
    np.testing.assert_allclose(attend(q, k, v, is_causal=True, **cache), expected, atol=1e-5)


def test_pytorchs_arguments_keep_their_meaning():
    q, k, v = normal(0, "f32", (1, 4, 8, 8), *[(1, 2, 8, 8)] * 2)
    o = scaled_dot_product_attention(q, k, v, None, 0.0, True, enable_gqa=True, functional=True)
    expected = attention(*(each[0].swapaxes(0, 1) for each in (q, k, v)), causal=True)[0]
    np.testing.assert_allclose(o[0].swapaxes(0, 1), expected, atol=1e-5)
    for name, value in {"attn_mask": np.eye(8), "dropout_p": 0.1, "enable_gqa": False}.items():
        with pytest.raises(simt.SimtError, match=name):
            plan(q, k, v, **{name: value})
    with pytest.raises(simt.SimtError, match=r"(?s)no option 'causal'.*is_causal"):
        scaled_dot_product_attention(q, k, v, causal=True)
