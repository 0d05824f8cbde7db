import numpy as np
import pytest

import simt
from tests.kernels.attention import assert_close, attention, clean_run, in_pages, normal

LENGTHS = [0, 1, 37, 16]


@pytest.mark.parametrize(
    ("dtype", "heads", "kv_heads", "head_dim", "appends", "options"),
    [
        ("f32", 4, 2, 32, True, {"params": {"tile_k": 16}}),
        ("f16", 8, 1, 24, True, {"config": "virgo-flash", "settings": {"clusters": 2}}),
        ("bf16", 3, 1, 7, True, {"params": {"scale": 3.0}}),
        ("f32", 1, 1, 44, False, {"config": "vortex", "settings": {"lanes": 4}}),
    ],
)
def test_decode_attention_is_attention_over_the_cache(dtype, heads, kv_heads, head_dim, appends, options):
    cache, token, rows = (6, 38, kv_heads, head_dim), (4, 1, kv_heads, head_dim), [5, 0, 3, 2]
    q, k, v, k_new, v_new = normal(1, dtype, (4, 1, heads, head_dim), cache, cache, token, token)
    for row, length in zip(rows, LENGTHS, strict=True):
        k[row, length:] = v[row, length:] = np.nan
    inputs = {"q": q, "k_cache": k, "v_cache": v, "seqlen_kv": LENGTHS, "cache_batch_idx": rows}
    run = clean_run(
        "decode_attention", inputs | ({"k_new": k_new, "v_new": v_new} if appends else {}), **options
    )

    if appends:
        k[rows, LENGTHS], v[rows, LENGTHS] = k_new[:, 0], v_new[:, 0]
    scale, ends = options.get("params", {}).get("scale"), np.add(LENGTHS, appends)
    expected = [attention(q[b], k[r, : ends[b]], v[r, : ends[b]], scale=scale)[0] for b, r in enumerate(rows)]
    assert_close(run.tiles["o"], np.array(expected), dtype)
    assert (run.tiles["k_cache"].tobytes(), run.tiles["v_cache"].tobytes()) == (k.tobytes(), v.tobytes())


def test_without_cache_batch_idx_each_sequence_has_its_own_row_which_may_be_full():
    q, k, v = normal(2, "f32", (2, 1, 2, 8), (2, 40, 2, 8), (2, 40, 2, 8))
    inputs = {"q": q, "k_cache": k, "v_cache": v, "seqlen_kv": [3, 40]}
    run = clean_run("decode_attention", inputs, params={"dump_block": 3, "tile_k": 16})
    assert_close(run.tiles["o"][1], attention(q[1], k[1], v[1])[0], "f32")
    assert {"s_first", "p_last", "o_after_pv_last", "weights"} <= run.checks.keys()


@pytest.mark.parametrize(
    ("dtype", "page_size", "config"), [("f32", 5, "radiance"), ("f16", 16, "virgo-flash")]
)
def test_paged_decode_follows_shuffled_pages(dtype, page_size, config):
    sequences = [normal(length, dtype, (length, 2, 16), (length, 2, 16)) for length in LENGTHS]
    k_cache, v_cache, table = in_pages(sequences, page_size)
    (q,) = normal(3, dtype, (4, 1, 4, 16))
    inputs = {"q": q, "k_cache": k_cache, "v_cache": v_cache, "block_table": table, "seqlen_kv": LENGTHS}
    run = clean_run("paged_decode", inputs, config=config, params={"tile_k": 32, "dump_block": 5})
    expected = [attention(q[b], k, v)[0] for b, (k, v) in enumerate(sequences)]
    assert_close(run.tiles["o"], np.array(expected), dtype)


Q, CACHE, TOKEN = np.zeros((2, 1, 2, 8)), np.zeros((3, 16, 2, 8)), np.zeros((2, 1, 2, 8))
NEW = {"k_new": TOKEN, "v_new": TOKEN}


@pytest.mark.parametrize(
    ("kernel", "changes", "message"),
    [
        ("decode_attention", {"seqlen_kv": [4, 17]}, r"seqlen_kv\[1\] is 17, but the cache holds 16"),
        ("decode_attention", {"seqlen_kv": [-1, 4]}, r"seqlen_kv\[0\] is -1"),
        ("decode_attention", {"seqlen_kv": [16, 4], **NEW}, r"seqlen_kv\[0\] is 16.*1 to append"),
        ("decode_attention", {"seqlen_kv": None}, "'seqlen_kv' is missing"),
        ("decode_attention", {"cache_batch_idx": [0, 3]}, r"cache_batch_idx\[1\] is 3.*3 rows"),
        ("decode_attention", {"cache_batch_idx": [1, 1], **NEW}, "cache_batch_idx sends .* 0 and 1"),
        ("decode_attention", {"k_new": TOKEN}, "only one of k_new and v_new"),
        ("decode_attention", {"k_cache": CACHE[:1], "v_cache": CACHE[:1]}, "1 rows for a batch of 2"),
        ("decode_attention", {"q": np.zeros((2, 1, 3, 8))}, "3 query heads cannot share 2"),
        ("paged_decode", {"block_table": [[0], [3]]}, r"block_table\[1, 0\] is 3, but the cache has 3 pages"),
        ("paged_decode", {"block_table": [[-1], [0]]}, r"block_table\[0, 0\] is -1"),
        ("paged_decode", {"block_table": [[0], [1]], "seqlen_kv": [17, 0]}, r"seqlen_kv\[0\] is 17"),
        ("paged_decode", {}, "'block_table' is missing"),
    ],
)
def test_what_would_leave_the_cache_is_refused_by_name(kernel, changes, message):
    with pytest.raises(simt.SimtError, match=message):
        simt.run(kernel, inputs={"q": Q, "k_cache": CACHE, "v_cache": CACHE, "seqlen_kv": [4, 4]} | changes)
