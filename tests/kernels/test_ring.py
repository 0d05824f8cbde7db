import numpy as np
import pytest

from tests.kernels.attention import TYPES, assert_close, attention, clean_run, normal


@pytest.mark.parametrize(("dtype", "head_dim"), [("f32", 70), ("f16", 7), ("bf16", 42), ("f16", 1)])
def test_merging_two_parts_gives_attention_over_all_the_keys(dtype, head_dim):
    q, k, v = normal(1, "f32", (5, 3, head_dim), (9, 3, head_dim), (9, 3, head_dim))
    spans = [(4, 9), (0, 9), (9, 9), (0, 0), (1, 2)]  # where each sequence's keys are cut, and where they end
    inputs = {}
    for name, cut in (("1", lambda a, _: slice(a)), ("2", slice)):
        parts = [attention(40 * q, k[cut(*span)], v[cut(*span)]) for span in spans]
        o, stats = map(np.array, zip(*parts, strict=True))
        o[stats[..., 1] == 0] = np.nan
        inputs |= {f"o{name}": o.astype(TYPES[dtype]), f"stats{name}": stats}
    inputs["stats1"][1, ..., 0] = 1e30  # with a sum of 0, the maximum means nothing either
    run = clean_run("ring_merge", inputs, params={"tile_rows": 16, "dump_block": 4})

    o, stats = map(np.array, zip(*(attention(40 * q, k[:end], v[:end]) for _, end in spans), strict=True))
    assert_close(run.tiles["o"], o, dtype)
    for column in range(2):
        assert_close(run.tiles["stats"][..., column], stats[..., column], "f32")


@pytest.mark.parametrize(
    ("dtype", "keys", "causal", "options"),
    [
        ("f32", 41, False, {"params": {"tile_k": 8}}),
        ("f16", 41, True, {"settings": {"clusters": 3}}),
        ("bf16", 1, True, {"config": "virgo-flash", "settings": {"clusters": 2}, "params": {"shards": 3}}),
        ("f32", 30, False, {"settings": {"clusters": 2}, "functional": True}),
    ],
)
def test_ring_attention_equals_unsharded_attention(dtype, keys, causal, options):
    q, k, v = normal(2, dtype, (2, 21, 2, 8), (2, keys, 1, 8), (2, keys, 1, 8))
    options = options | {"params": options.get("params", {}) | {"causal": causal}}
    run = clean_run("ring_attention", {"q": q, "k": k, "v": v}, **options)
    for b in range(2):
        o, stats = attention(q[b], k[b], v[b], causal=causal)
        assert_close(run.tiles["o"][b], o, dtype)
        assert_close(run.tiles["stats"][b], stats, "f32")


def test_clusters_share_the_work():
    params = {"seqlen": 32, "seqlen_k": 512, "head_dim": 16, "dumps": False}
    one, two = (clean_run("ring_attention", params=params, settings={"clusters": count}) for count in (1, 2))
    assert two.cycles < 0.7 * one.cycles
    np.testing.assert_array_equal(two.tiles["o"], one.tiles["o"])
