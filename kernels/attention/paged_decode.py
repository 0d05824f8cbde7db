"""One step of generation over a paged cache. The attention itself is in _decode.py."""

from typing import Literal

from hosts.caches import check_table, gathered, random_lengths, random_table
from hosts.decode import decode_reference, prepare_decode
from hosts.freedom import within_fp32
from parts.decode import decode

from simt.lang import In, Out, blocks, kernel, stage


def some_lengths(rng, batch, max_pages, page_size):
    return random_lengths(rng, batch, (max_pages or 0) * page_size)


def prepare(block_table, seqlen_kv, pages, page_size, **others):
    check_table(block_table, seqlen_kv, pages, page_size)
    return prepare_decode(capacity=block_table.shape[1] * page_size, **others)


def reference(q, k_cache, v_cache, block_table, seqlen_kv, **others):
    sequences = [
        (gathered(k_cache, indices, length), gathered(v_cache, indices, length))
        for indices, length in zip(block_table, seqlen_kv, strict=True)
    ]
    return decode_reference(q, sequences, has_newest=False, **others)


def macs(seqlen_kv, heads, head_dim):
    return 2 * heads * head_dim * int(seqlen_kv.sum())


@kernel(prepare=prepare, reference=within_fp32(reference), macs=macs, tolerance=1e-4)
def paged_decode(
    q: In("dtype[batch, 1, heads, head_dim]"),
    k_cache: In("dtype[pages, page_size, kv_heads, head_dim]"),
    v_cache: In("dtype[pages, page_size, kv_heads, head_dim]"),
    block_table: In("i32[batch, max_pages]", optional=True, default=random_table),
    seqlen_kv: In("i32[batch]", optional=True, default=some_lengths),
    o: Out("dtype[batch, 1, heads, head_dim]"),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 4,
    pages: int = 64,
    page_size: int = 16,
    max_pages: int | None = None,
    heads: int = 8,
    kv_heads: int = 2,
    head_dim: int = 128,
    scale: float | None = None,
    tile_heads: int | None = None,
    splits: int | None = None,
    tile_k: int | None = None,
):
    """Attention for one token of each sequence, over a KV cache in pages."""
    k, v = k_cache.reshape(-1, head_dim), v_cache.reshape(-1, head_dim)
    for b, tile in blocks(batch, heads // tile_heads):
        h = tile * tile_heads

        def row_of(key):
            token = block_table[b, key // page_size] * page_size + key % page_size
            return token * kv_heads + h // (heads // kv_heads)

        out = decode(q[b, 0, h : h + tile_heads] * scale, k, v, seqlen_kv[b], row_of, splits, tile_k)
        with stage("store_o"):
            o[b, 0, h : h + tile_heads] = out
