"""Attention for sequences of any lengths, over a paged cache. The attention itself is in parts/prefill.py."""

from typing import Literal

from hosts.batch_prefill import (
    macs,
    prepare,
    reference,
    some_kv_indptr,
    some_last_page_lens,
    some_page_indices,
    some_qo_indptr,
)
from hosts.freedom import within_fp32
from hosts.halves import tolerance
from parts.prefill import attend, store_rows

from simt.lang import In, Out, arange, blocks, cdiv, from_function, kernel, log, num_threads, stage, thread_id


@kernel(prepare=prepare, reference=within_fp32(reference), macs=macs, tolerance=tolerance)
def batch_prefill(
    q: In("dtype[total_q, heads, head_dim]"),
    k_cache: In("dtype[pages, page_size, kv_heads, head_dim]"),
    v_cache: In("dtype[pages, page_size, kv_heads, head_dim]"),
    qo_indptr: In("i32[batch_plus_1]", optional=True, default=some_qo_indptr),
    kv_indptr: In("i32[batch_plus_1]", optional=True, default=some_kv_indptr),
    kv_page_indices: In("i32[listed_pages]", optional=True, default=some_page_indices),
    kv_last_page_lens: In("i32[batch]", optional=True, default=some_last_page_lens),
    o: Out("dtype[total_q, heads, head_dim]"),
    lse: Out("f32[total_q, heads]"),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 3,
    total_q: int = 96,
    pages: int = 24,
    page_size: int = 16,
    heads: int = 4,
    kv_heads: int = 2,
    head_dim: int = 64,
    causal: bool = False,
    scale: float | None = None,
    half_products: bool | None = None,
    tile_heads: int | None = None,
    tile_q: int | None = None,
    tile_k: int | None = None,
    max_seqlen_q: int | None = None,
    batch_plus_1: int | None = None,
    listed_pages: int | None = None,
):
    """Attention for a ragged batch of queries over a KV cache in pages, and each row's log-sum-exp."""
    k, v = k_cache.reshape(-1, head_dim), v_cache.reshape(-1, head_dim)
    # Heads that share their keys share a block: its rows are tile_q queries of one head, then of the next.
    shape = (tile_heads * tile_q, head_dim)

    for b, tile, head_tile in blocks(batch, cdiv(max_seqlen_q, tile_q), heads // tile_heads):
        first, end, h = qo_indptr[b] + tile * tile_q, qo_indptr[b + 1], head_tile * tile_heads
        if first >= end:
            continue
        first_page = kv_indptr[b]
        length = max((kv_indptr[b + 1] - first_page - 1) * page_size + kv_last_page_lens[b], 0)
        shift = length - (end - first)  # a causal query i of this tile sees the keys up to i + shift

        def row_of(key):
            token = kv_page_indices[first_page + key // page_size] * page_size + key % page_size
            return token * kv_heads + h // (heads // kv_heads)

        def place(i):
            return first + i % tile_q, h + i // tile_q

        queries = from_function(lambda i, d: q[min(place(i)[0], end - 1), place(i)[1], d], shape)
        keys = min(length, shift + tile_q) if causal else length
        last_seen = shift + arange(shape[0]) % tile_q if causal else None
        acc, row_max, row_sum = attend(queries * scale, k, v, keys, row_of, last_seen, tile_k, half_products)

        with stage("store_o"):
            store_rows(acc, row_sum, lambda i: o[place(i)], lambda i: place(i)[0] < end)
            for i in range(thread_id(), len(acc), num_threads()):
                if place(i)[0] < end:
                    lse[place(i)] = row_max[i] + log(row_sum[i])
