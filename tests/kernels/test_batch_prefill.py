import numpy as np
import pytest

import simt
from tests.kernels.attention import assert_close, attention, clean_run, in_pages, normal

QUERIES, KEYS = [19, 1, 0, 2, 5, 3], [37, 1, 4, 0, 2, 32]


@pytest.mark.parametrize(
    ("dtype", "heads", "head_dim", "page_size", "config", "params"),
    [
        ("f32", 4, 16, 16, "radiance", {"causal": True, "tile_q": 8, "tile_k": 16, "dump_block": 3}),
        ("f16", 6, 8, 16, "virgo-flash", {}),
        ("f16", 2, 5, 3, "radiance", {"causal": True}),
    ],
)
def test_each_sequence_attends_to_its_own_pages(dtype, heads, head_dim, page_size, config, params):
    sequences = [normal(length, dtype, *[(length, 2, head_dim)] * 2) for length in KEYS]
    k_cache, v_cache, table = in_pages(sequences, page_size)
    (q,), offsets = normal(1, dtype, (sum(QUERIES), heads, head_dim)), np.cumsum([0, *QUERIES])
    inputs = {
        "q": q,
        "k_cache": k_cache,
        "v_cache": v_cache,
        "qo_indptr": offsets,
        "kv_indptr": np.cumsum([0, *(table >= 0).sum(axis=1)]),
        "kv_page_indices": table[table >= 0],
        "kv_last_page_lens": [length and (length - 1) % page_size + 1 for length in KEYS],
    }
    run = clean_run("batch_prefill", inputs, config=config, params=params)

    pairs = zip(np.split(q, offsets[1:-1]), sequences, strict=True)
    results = [attention(queries, k, v, causal=params.get("causal", False)) for queries, (k, v) in pairs]
    o, stats = (np.concatenate(each) for each in zip(*results, strict=True))
    assert_close(run.tiles["o"], o, dtype)
    with np.errstate(divide="ignore"):
        assert_close(run.tiles["lse"], stats[..., 0] + np.log(stats[..., 1]), "f32")
    assert "o_after_pv_last" in run.checks


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kv_page_indices": [0, 1, 3]}, r"kv_page_indices\[2\] is 3, but the cache has 3 pages"),
        ({"kv_last_page_lens": [5, 1]}, r"kv_last_page_lens\[0\] is 5, but a page holds 4"),
        ({"kv_indptr": [0, 1, 4]}, r"kv_indptr\[2\] is 4, but kv_page_indices lists 3"),
        ({"kv_indptr": [0, 2, 1]}, r"kv_indptr\[2\] is 1, which is less"),
        ({"qo_indptr": [0, 2, 7]}, r"qo_indptr\[2\] is 7, but q has 6"),
        ({"qo_indptr": [0, 2, 5]}, "qo_indptr runs from 0 to 5"),
        ({"kv_last_page_lens": [1]}, "qo_indptr has 3 elements"),
        ({"kv_indptr": None}, "'kv_indptr' is missing"),
    ],
)
def test_what_would_leave_the_cache_is_refused_by_name(changes, message):
    inputs = {"q": np.zeros((6, 1, 8)), "k_cache": np.zeros((3, 4, 1, 8)), "v_cache": np.zeros((3, 4, 1, 8))}
    inputs |= {"qo_indptr": [0, 2, 6], "kv_indptr": [0, 1, 3]}
    inputs |= {"kv_page_indices": [0, 1, 2], "kv_last_page_lens": [4, 1]}
    with pytest.raises(simt.SimtError, match=message):
        simt.run("batch_prefill", inputs=inputs | changes)
