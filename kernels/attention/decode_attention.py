"""One step of generation over a contiguous cache. The attention itself is in _decode.py."""

from typing import Literal

import numpy as np
from hosts.caches import check_distinct, random_lengths, require
from hosts.decode import decode_reference, prepare_decode
from hosts.freedom import within_fp32
from parts.decode import decode

from simt import SimtError
from simt.attention import check_cache, check_range
from simt.lang import In, InOut, Out, blocks, kernel, stage


def some_lengths(rng, batch, max_seqlen):
    return random_lengths(rng, batch, max_seqlen - 1)


def shuffled_rows(rng, batch, rows):
    return rng.permutation(rows)[:batch] if batch <= rows else None


def some_token(rng, batch, kv_heads, head_dim):
    return rng.standard_normal((batch, 1, kv_heads, head_dim))


def prepare(seqlen_kv, cache_batch_idx, k_new, v_new, batch, rows, max_seqlen, **others):
    require(seqlen_kv=seqlen_kv)
    if (k_new is None) != (v_new is None):
        raise SimtError("only one of k_new and v_new is given", cure="give both, or neither")
    check_cache(seqlen_kv, max_seqlen, int(k_new is not None))
    if cache_batch_idx is not None:
        check_range("cache_batch_idx", cache_batch_idx, 0, rows - 1, f"the cache has {rows} rows")
        if k_new is not None and len(set(cache_batch_idx)) < batch:
            # One sequence's new token could land among the keys that another is reading.
            check_distinct("cache_batch_idx", cache_batch_idx[:, None])
    elif batch > rows:
        cause = f"k_cache has {rows} rows for a batch of {batch}"
        raise SimtError(cause, cure="give each sequence a row, or share rows with cache_batch_idx")
    return prepare_decode(capacity=max_seqlen, **others)


def reference(q, k_cache, v_cache, seqlen_kv, cache_batch_idx, k_new, v_new, **others):
    rows = np.arange(len(q)) if cache_batch_idx is None else cache_batch_idx
    if appends := k_new is not None:
        k_cache[rows, seqlen_kv], v_cache[rows, seqlen_kv] = k_new[:, 0], v_new[:, 0]
    ends = zip(rows, seqlen_kv + appends, strict=True)
    sequences = [(k_cache[row, :end], v_cache[row, :end]) for row, end in ends]
    return {**decode_reference(q, sequences, appends, **others), "k_cache": k_cache, "v_cache": v_cache}


def macs(seqlen_kv, k_new, heads, head_dim):
    return 2 * heads * head_dim * int((seqlen_kv + (k_new is not None)).sum())


@kernel(prepare=prepare, reference=within_fp32(reference), macs=macs, tolerance=1e-4)
def decode_attention(
    q: In("dtype[batch, 1, heads, head_dim]"),
    o: Out("dtype[batch, 1, heads, head_dim]"),
    k_cache: InOut("dtype[rows or batch, max_seqlen, kv_heads, head_dim]"),
    v_cache: InOut("dtype[rows or batch, max_seqlen, kv_heads, head_dim]"),
    seqlen_kv: In("i32[batch]", optional=True, default=some_lengths),
    cache_batch_idx: In("i32[batch]", optional=True, default=shuffled_rows),
    k_new: In("dtype[batch, 1, kv_heads, head_dim]", optional=True, default=some_token),
    v_new: In("dtype[batch, 1, kv_heads, head_dim]", optional=True, default=some_token),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 4,
    rows: int | None = None,
    max_seqlen: int = 256,
    heads: int = 8,
    kv_heads: int = 2,
    head_dim: int = 128,
    scale: float | None = None,
    tile_heads: int | None = None,
    splits: int | None = None,
    tile_k: int | None = None,
):
    """Attention for one new token of each sequence, over a KV cache that it is appended to."""
    k, v = k_cache.reshape(-1, head_dim), v_cache.reshape(-1, head_dim)
    for b, tile in blocks(batch, heads // tile_heads):
        h, group = tile * tile_heads, heads // kv_heads
        kv_head, length = h // group, seqlen_kv[b]
        row = b if cache_batch_idx is None else cache_batch_idx[b]
        newest = None if k_new is None else (k_new[b, 0, kv_head], v_new[b, 0, kv_head])

        def row_of(key):
            return (row * max_seqlen + key) * kv_heads + kv_head

        out = decode(q[b, 0, h : h + tile_heads] * scale, k, v, length, row_of, splits, tile_k, newest)
        with stage("store_o"):
            o[b, 0, h : h + tile_heads] = out
        if newest and h % group == 0:
            with stage("append"):
                k_cache[row, length, kv_head], v_cache[row, length, kv_head] = newest
