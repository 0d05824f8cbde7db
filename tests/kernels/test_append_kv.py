import numpy as np
import pytest

import simt
from simt.lang import Device
from tests.kernels.attention import TYPES, assert_close, attention, clean_run, normal, rotated


@pytest.mark.parametrize(
    ("dtype", "rotary_dim", "has_tables"), [("f32", 6, True), ("f16", 10, False), ("f16", 0, False)]
)
def test_tokens_land_in_their_pages_and_nothing_else_changes(dtype, rotary_dim, has_tables):
    cache, new, table, lengths = (5, 4, 3, 10), (2, 3, 3, 10), [[4, -1, -1], [0, 3, 1]], [0, 7]
    k, v, k_new, v_new = normal(1, dtype, cache, cache, new, new)
    inputs = {"k_cache": k, "v_cache": v, "k_new": k_new, "v_new": v_new}
    inputs |= {"block_table": table, "seqlen_kv": lengths}
    if has_tables:
        angles = np.outer(np.arange(10), 50.0 ** (-np.arange(3) / 3))
        inputs |= {"rotary_cos": np.cos(angles), "rotary_sin": np.sin(angles)}
    run = clean_run("append_kv", inputs, params={} if has_tables else {"rotary_dim": rotary_dim})

    expected, places = k.astype(np.float64), ([4, 4, 4, 3, 1, 1], [0, 1, 2, 3, 0, 1])
    base = 50.0 if has_tables else 10000.0
    expected[places] = np.concatenate([rotated(k_new[b], lengths[b], rotary_dim, base) for b in range(2)])
    assert_close(run.tiles["k_cache"], expected, dtype)
    k[places], v[places] = run.tiles["k_cache"][places], v_new.reshape(6, 3, 10)
    assert (run.tiles["k_cache"].tobytes(), run.tiles["v_cache"].tobytes()) == (k.tobytes(), v.tobytes())


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_appending_then_decoding_step_by_step_is_full_attention(dtype):
    prompt, total, table = 15, 18, np.array([[3, 0], [1, 4]])  # the steps cross into a second page
    q, k, v = normal(2, dtype, (2, total, 4, 16), (2, total, 2, 16), (2, total, 2, 16))
    device, options = Device(), {"strict": True, "sanitize": True, "params": {"dumps": False}}
    cache = {name: device.array(np.full((5, 16, 2, 16), np.nan), dtype) for name in ("k_cache", "v_cache")}

    def append(start, end, **more):
        arrays = {"k_new": k[:, start:end], "v_new": v[:, start:end], "seqlen_kv": [start] * 2, **more}
        device.launch("append_kv", {**cache, "block_table": table, **arrays}, **options).assert_ok()

    append(0, prompt)
    steps = []
    for t in range(prompt, total):
        query = device.array(q[:, t : t + 1])
        append(t, t + 1, q=query)
        arrays = {**cache, "q": query, "block_table": table, "seqlen_kv": [t + 1] * 2}
        run = device.launch("paged_decode", arrays, **options)
        run.assert_ok()
        steps.append(run.tiles["o"])

    for b, got in enumerate(np.concatenate(steps, axis=1)):
        stored_q, stored_k = (rotated(x[b], 0, 16).astype(TYPES[dtype]) for x in (q, k))
        assert_close(got, attention(stored_q, stored_k, v[b], causal=True)[0][prompt:], dtype)


@pytest.mark.parametrize(
    ("changes", "params", "message"),
    [
        ({"seqlen_kv": [7, 0]}, {}, r"seqlen_kv\[0\] is 7, but the cache holds 8 .* 2 to append"),
        ({"seqlen_kv": [0, 3]}, {}, r"block_table\[1, 1\] is 9, but the cache has 3 pages"),
        ({"block_table": [[1, 0], [1, 0]]}, {}, "block_table sends new tokens of sequences 0 and 1"),
        ({"rotary_cos": np.ones((2, 4)), "rotary_sin": np.ones((2, 4))}, {}, "rotary_cos has 2 positions"),
        ({"rotary_cos": np.ones((8, 4))}, {}, "only one of rotary_cos and rotary_sin"),
        ({}, {"rotary_dim": 10}, "rotary_dim cannot be 10"),
        ({}, {"rotary_base": 0}, "rotary_base cannot be 0"),
    ],
)
def test_what_would_leave_the_cache_is_refused_by_name(changes, params, message):
    cache, new = np.zeros((3, 4, 1, 8)), np.zeros((2, 2, 1, 8))
    inputs = {"k_cache": cache, "v_cache": cache, "k_new": new, "v_new": new}
    inputs |= {"block_table": [[0, 1], [2, 9]], "seqlen_kv": [0, 1]}
    with pytest.raises(simt.SimtError, match=message):
        simt.run("append_kv", inputs=inputs | changes, params=params)
