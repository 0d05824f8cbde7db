"""flash_attention_backward, and its reference against finite differences."""

import numpy as np
import pytest

import simt
from simt.launch.finding import find_kernel
from tests.lang.kernels import run_strictly


def operands(seqlen, seqlen_k, heads, kv_heads, head_dim, batch=1):
    random = np.random.default_rng(0)
    sizes = {
        "q": (seqlen, heads),
        "k": (seqlen_k, kv_heads),
        "v": (seqlen_k, kv_heads),
        "do": (seqlen, heads),
    }
    return {name: random.standard_normal((batch, *size, head_dim)) for name, size in sizes.items()}


def forward(q, k, v, causal, scale):
    k, v = (np.repeat(each, q.shape[2] // k.shape[2], axis=2) for each in (k, v))
    weights = np.exp(scale * np.einsum("bihd,bjhd->bhij", q, k))
    weights = np.tril(weights, k.shape[1] - q.shape[1]) if causal else weights
    total = weights.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.einsum("bhij,bjhd->bihd", weights / np.maximum(total, 1e-300), v), np.log(total[..., 0])


@pytest.mark.parametrize(("seqlen", "seqlen_k", "causal"), [(3, 5, False), (3, 5, True), (5, 3, True)])
def test_the_reference_matches_finite_differences(seqlen, seqlen_k, causal):
    given, step = operands(seqlen, seqlen_k, 4, 2, 3, batch=2), 1e-6
    do, options = given.pop("do"), {"causal": causal, "scale": 0.7}
    o, lse = forward(**given, **options)
    reference = find_kernel("flash_attention_backward")._host.reference
    with np.errstate(all="ignore"):
        results = reference(**given, o=o, lse=lse, do=do, **options, tile_q=2, tile_k=2, dump_block=0)
    for name, x in given.items():
        nudges = step * np.eye(x.size).reshape(-1, *x.shape)
        up, down = (
            np.array([(forward(**given | {name: x + each}, **options)[0] * do).sum() for each in side])
            for side in (nudges, -nudges)
        )
        np.testing.assert_allclose(results[f"d{name}"].values.ravel(), (up - down) / (2 * step), atol=1e-7)


@pytest.mark.parametrize(
    ("sizes", "params"),
    [
        ((19, 27, 4, 2, 16), {"causal": True, "tile_q": 8, "tile_k": 16, "dump_block": 3}),
        ((21, 9, 2, 1, 5), {"causal": True, "tile_q": 8, "tile_k": 4, "dump_block": 4}),
        ((3, 1, 1, 1, 8), {"scale": -30.0}),
    ],
)
def test_it_follows_the_forward_kernel(sizes, params):
    given = operands(*sizes)
    options = {"params": params, "settings": {"clusters": 2}, "functional": True}
    tiles = simt.run("flash_attention", inputs={name: given[name] for name in "qkv"}, **options).tiles
    run = run_strictly(
        "flash_attention_backward", inputs=given | {"o": tiles["o"], "lse": tiles["lse"]}, **options
    )
    assert {"dq", "dk", "dv"} < run.tiles.keys()
