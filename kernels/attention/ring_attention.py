"""Attention with K and V in shards, one for each cluster. The attention itself is in _prefill.py."""

from typing import Literal

import numpy as np
from hosts.freedom import within_fp32
from hosts.halves import tolerance, uses_halves
from hosts.reference import (
    attention_macs,
    check_sizes,
    less_shared,
    masked_scores,
    prepare_attention,
    softmax_average,
    tile_stages,
)
from parts.prefill import attend, store_rows
from parts.softmax import merge_parts, merged_parts, rows_at_once

from simt import SimtError
from simt.lang import In, Out, arange, blocks, cdiv, grid_barrier, kernel, stage, unrolled

MOST_SHARDS = 32


def prepare(config, batch, seqlen, seqlen_k, heads, kv_heads, head_dim, scale, shards, **others):
    check_sizes(shards=shards)
    shards = shards or max(config["clusters"], 2)
    if shards > MOST_SHARDS:
        raise SimtError(f"shards cannot be {shards}", cure=f"give up to {MOST_SHARDS}")
    sizes = (seqlen, cdiv(seqlen_k, shards), heads, kv_heads, head_dim)
    tiles = prepare_attention(less_shared(config, 6), *sizes, scale, others["tile_q"], others["tile_k"])
    tile_rows = rows_at_once(config, batch * seqlen * heads, shards, others["tile_rows"], most_kib=4)
    half_products = uses_halves(config, tiles["scale"], others)
    return {**tiles, "shards": shards, "tile_rows": tile_rows, "half_products": half_products}


def reference(q, k, v, causal, scale, shards, tile_q, tile_k, tile_rows, dump_block, **_):
    """o and stats come from all the keys at once, and owe nothing to the parts."""
    (batch, seqlen, heads, _), (_, seqlen_k, kv_heads, _) = q.shape, k.shape
    share = cdiv(seqlen_k, shards)
    spans = [slice(shard * share, (shard + 1) * share) for shard in range(shards)] + [slice(0, seqlen_k)]

    def operands(b, h, tile, span):
        tokens, kv_head = tile * tile_q + np.arange(tile_q), h // (heads // kv_heads)
        queries = scale * np.where(tokens[:, None] < seqlen, q[b, np.minimum(tokens, seqlen - 1), h], 0)
        last_seen = tokens + seqlen_k - seqlen - span.start if causal else None
        return queries, k[b, span, kv_head], v[b, span, kv_head], last_seen

    o, stats = np.empty((shards + 1, *q.shape)), np.empty((shards + 1, *q.shape[:3], 2))
    for b, h, tile, part in np.ndindex(batch, heads, cdiv(seqlen, tile_q), shards + 1):
        queries, keys, values, last_seen = operands(b, h, tile, spans[part])
        s = masked_scores(queries, keys, last_seen)[: seqlen - tile * tile_q]
        here, top = (part, b, slice(tile * tile_q, (tile + 1) * tile_q), h), s.max(axis=1, initial=-np.inf)
        o[here], lse = softmax_average(s, values)
        stats[here] = np.stack([top, np.where(top == -np.inf, 0, np.exp(lse - top))], axis=1)

    grid = (batch, heads, cdiv(seqlen, tile_q), shards)
    *block, shard = np.unravel_index(dump_block % np.prod(grid), grid)
    stages = tile_stages(*operands(*block, spans[shard]), tile_k) if dump_block < np.prod(grid) else {}
    stages |= merged_parts(o[:-1], stats[:-1], tile_rows, dump_block)
    return {**stages, "o_parts": o[:-1], "stats_parts": stats[:-1], "o": o[-1], "stats": stats[-1]}


@kernel(prepare=prepare, reference=within_fp32(reference), macs=attention_macs, tolerance=tolerance)
def ring_attention(
    q: In("dtype[batch, seqlen, heads, head_dim]"),
    k: In("dtype[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    v: In("dtype[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    o_parts: Out("f32[shards, batch, seqlen, heads, head_dim]"),
    stats_parts: Out("f32[shards, batch, seqlen, heads, 2]"),
    o: Out("dtype[batch, seqlen, heads, head_dim]"),
    stats: Out("f32[batch, seqlen, heads, 2]"),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 1,
    seqlen: int = 256,
    seqlen_k: int | None = None,
    heads: int = 1,
    kv_heads: int | None = None,
    head_dim: int = 64,
    causal: bool = False,
    scale: float | None = None,
    half_products: bool | None = None,
    shards: int | None = None,
    tile_q: int | None = None,
    tile_k: int | None = None,
    tile_rows: int | None = None,
):
    """Attention with K and V sharded over the clusters, and the parts merged on the device."""
    share = cdiv(seqlen_k, shards)
    k_rows, v_rows = k.reshape(-1, head_dim), v.reshape(-1, head_dim)

    # Blocks go to the clusters in turn, so with as many shards as clusters each reads only its own shard.
    for b, h, tile, shard in blocks(batch, heads, cdiv(seqlen, tile_q), shards):
        first, first_key = tile * tile_q, shard * share
        shift = (
            first + seqlen_k - seqlen - first_key
        )  # a causal query i sees the shard's keys up to i + shift
        keys = min(share, seqlen_k - first_key, shift + tile_q if causal else share)
        last_seen = shift + arange(tile_q) if causal else None

        def row_of(key):
            return (b * seqlen_k + first_key + key) * kv_heads + h // (heads // kv_heads)

        queries = q[b, first : first + tile_q, h] * scale
        acc, row_max, row_sum = attend(
            queries, k_rows, v_rows, keys, row_of, last_seen, tile_k, half_products
        )
        with stage("store_part"):
            store_rows(acc, row_sum, lambda i: o_parts[shard, b, first + i, h], lambda i: first + i < seqlen)
            stats_parts[shard, b, first : first + tile_q, h, 0] = row_max
            stats_parts[shard, b, first : first + tile_q, h, 1] = row_sum

    with stage("wait_for_parts"):
        grid_barrier()

    rows = batch * seqlen * heads
    outputs, statistics = o_parts.reshape(shards, rows, -1), stats_parts.reshape(shards, rows, 2)
    parts = [(outputs[shard], statistics[shard]) for shard in unrolled(shards)]
    merge_parts(parts, o.reshape(rows, -1), stats.reshape(rows, 2), tile_rows)
