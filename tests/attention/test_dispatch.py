import re

import numpy as np
import pytest

import simt
from simt.attention import plan, register, registry, scaled_dot_product_attention
from simt.lang import In, Out, kernel
from tests.kernels.attention import assert_close, attention, in_pages, normal, rotated

SMALL = normal(0, "f32", (1, 2, 8, 8), (1, 1, 8, 8), (1, 1, 8, 8))


def as_pytorch_defines_it(q, k, v, is_causal):
    k, v = (each.astype(np.float64).repeat(q.shape[1] // k.shape[1], axis=1) for each in (k, v))
    p = np.exp(q.astype(np.float64) @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]))
    p = np.tril(p) if is_causal else p
    return p / p.sum(axis=3, keepdims=True) @ v


@pytest.mark.parametrize(
    ("dtype", "queries", "keys", "is_causal", "clusters", "kernels"),
    [
        ("f32", 9, 12, True, 1, ["flash_attention"]),
        ("f32", 12, 9, True, 1, ["flash_attention"] * 2),
        ("f16", 9, 12, False, 1, ["batch_prefill"]),
        ("bf16", 1, 12, False, 1, ["decode_attention"]),
        ("f32", 8, 1024, False, 4, ["ring_attention"]),
        ("f32", 8, 512, False, 4, ["flash_attention"]),
    ],
)
def test_one_call_picks_a_kernel_and_runs_it(dtype, queries, keys, is_causal, clusters, kernels):
    q, k, v = normal(1, dtype, (1, 2, queries, 8), (1, 1, keys, 8), (1, 1, keys, 8))
    runs, settings = [], {"clusters": clusters}
    o = scaled_dot_product_attention(q, k, v, is_causal=is_causal, settings=settings, on_run=runs.append)
    assert_close(o, as_pytorch_defines_it(q, k, v, is_causal), dtype)
    assert [run.kernel for run in runs if run.cycles] == kernels


@pytest.mark.parametrize(("new", "name"), [(1, "paged_decode"), (2, "batch_prefill")])
def test_new_tokens_are_turned_appended_in_place_and_attended_to(new, name):
    sequences = [normal(length, "f32", *[(length + new, 1, 8)] * 2) for length in (0, 7)]
    k_cache, v_cache, table = in_pages([(rotated(k, 0, 8), v) for k, v in sequences], 4)
    full = [cache.astype(np.float32).swapaxes(1, 2) for cache in (k_cache, v_cache)]
    key, value = (cache.copy() for cache in full)
    for b, length in enumerate((0, 7)):
        for t in range(length, length + new):
            key[table[b, t // 4], :, t % 4] = value[table[b, t // 4], :, t % 4] = np.nan
    (q,) = normal(2, "f32", (2, 2, new, 8))
    key_new, value_new = (np.array([each[i][-new:] for each in sequences]).swapaxes(1, 2) for i in range(2))

    cache = {"seqlen_kv": [0, 7], "block_table": table, "key_new": key_new, "value_new": value_new}
    chosen = plan(q, key, value, is_causal=True, rotary_dim=8, **cache)
    assert [stage.kernel for stage in chosen.stages] == ["append_kv", name]
    o = chosen.run(strict=True, sanitize=True)
    for b, (k, v) in enumerate(sequences):
        expected, _ = attention(
            rotated(q[b].swapaxes(0, 1), len(k) - new, 8), rotated(k, 0, 8), v, causal=True
        )
        assert_close(o[b].swapaxes(0, 1), expected, "f32")
    assert_close(key, full[0], "f32")
    np.testing.assert_array_equal(value, full[1])


def test_a_plan_has_the_tile_sizes_of_its_run_and_a_reason_for_each_other_kernel():
    chosen, runs = plan(*SMALL), []
    chosen.run(on_run=runs.append)
    assert chosen.stages[0].tiles == {name: runs[0].params[name] for name in ("tile_q", "tile_k")}
    assert {*chosen.turned_down, "flash_attention"} == {each.name for each in registry.CANDIDATES}
    assert chosen.turned_down["decode_attention"] == "takes one query of each sequence, not 8"
    assert chosen.turned_down["batch_prefill"] == "flash_attention is preferred"


@pytest.mark.parametrize(
    ("dtype", "name"), [("f32", "flash_attention_gemmini"), ("bf16", "prefill_specialised")]
)
def test_a_machine_with_room_for_them_gets_the_gemmini_kernels(dtype, name):
    operands = normal(4, dtype, (1, 2, 9, 16), (1, 1, 11, 16), (1, 1, 11, 16))
    chosen = plan(*operands, config="virgo-flash")
    assert chosen.stages[0].kernel == name
    assert_close(chosen.run(), as_pytorch_defines_it(*operands, False), dtype)
    assert "fp32 Gemmini" in plan(*operands, config="virgo-fp16", kernel=name).turned_down[name]


def test_a_problem_that_nothing_takes_gives_every_reason():
    chosen = plan(*[np.zeros((1, 1, 8, 1024))] * 3)
    assert not chosen
    assert re.match(r"shared memory needs .* a block has 64 KiB", chosen.turned_down["flash_attention"])
    with pytest.raises(simt.SimtError, match=r"(?s)no kernel takes.*not paged_decode: takes a paged cache"):
        chosen.run()


def test_a_registered_kernel_comes_first_for_what_it_supports():
    @kernel
    def mine(
        q: In("f32[1, 2, 1, 4]"),
        k: In("f32[1, 1, 1, 4]"),
        v: In("f32[1, 1, 1, 4]"),
        o: Out("f32[1, 2, 1, 4]"),
        *,
        causal: bool = False,
        scale: float | None = None,
    ):
        o[0, :, 0] = v[0, 0, 0]

    saved = list(registry.CANDIDATES)
    try:
        register(mine, head_dims=[4], causal=False, machine={"smem.size_kib": 256})
        q, k, v = normal(3, "f32", (1, 1, 2, 4), (1, 1, 1, 4), (1, 1, 1, 4))
        chosen = plan(q, k, v, config="virgo-flash")
        assert chosen.stages[0].kernel == "mine"
        assert_close(chosen.run(), as_pytorch_defines_it(q, k, v, False), "f32")
        assert plan(*SMALL, is_causal=True, kernel="mine").turned_down == {
            "mine": "takes a head_dim of 4, not 8; has no causal mask; "
            "needs a machine with smem.size_kib=256, not 64"
        }
        with pytest.raises(simt.SimtError, match="vector_add has no 'causal'"):
            register("vector_add")
        with pytest.raises(simt.SimtError, match="did you mean 'f16'"):
            register(mine, dtypes=["fp16"])
    finally:
        registry.CANDIDATES[:] = saved


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": np.zeros((8, 8))}, "query is 8x8"),
        ({"value": np.zeros((1, 1, 7, 8))}, "do not agree"),
        ({"key": SMALL[1].astype(np.float16)}, "key is f16, but query is f32"),
        ({"seqlen_kv": [9]}, r"seqlen_kv\[0\] is 9, but the cache holds 8"),
        ({"seqlen_kv": [1, 2]}, "seqlen_kv is 2"),
        ({"seqlen_kv": [9], "block_table": [[0, 1]]}, r"block_table\[0, 1\] is 1, but the cache has 1 pages"),
        ({"block_table": [[0]]}, "needs seqlen_kv"),
        ({"seqlen_kv": [1], "key_new": SMALL[1], "value_new": SMALL[2]}, "with 8 to append"),
        ({"rotary_dim": 8}, "needs key_new and value_new"),
        ({"kernel": "flash"}, "no attention kernel 'flash'"),
    ],
)
def test_an_unusable_problem_is_refused(changes, message):
    with pytest.raises(simt.SimtError, match=message):
        plan(**dict(zip(("query", "key", "value"), SMALL, strict=True)) | changes)
