"""The host side of batch_prefill: a random ragged batch, its checks, and an fp64 reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hosts.caches import Integers, gathered, require
from hosts.halves import uses_halves
from hosts.reference import (
    Matrix,
    attention_macs,
    check_sizes,
    heads_at_once,
    less_shared,
    masked_scores,
    prepare_attention,
    settled_scale,
    softmax_average,
    tile_stages,
)
from simt import SimtError
from simt.attention import check_range
from simt.lang import cdiv

_MOST_HEADS = 8
_ROWS_OF_OVERHEAD = 48  # loading a tile of keys costs about as much as that many more queries
_QUERIES_AT_ONCE = 256


def _random_offsets(rng: np.random.RandomState, batch: int, total: int) -> Integers:
    ends = np.cumsum(1 + rng.permutation(max(batch, 1)) + rng.uniform(size=max(batch, 1)))
    return np.append(0, np.round(ends / ends[-1] * total))


def some_qo_indptr(rng: np.random.RandomState, batch: int, total_q: int) -> Integers:
    return _random_offsets(rng, batch, total_q)


def some_kv_indptr(rng: np.random.RandomState, batch: int, pages: int, listed_pages: int | None) -> Integers:
    return _random_offsets(rng, batch, listed_pages or pages)


def some_page_indices(rng: np.random.RandomState, pages: int) -> Integers:
    return rng.permutation(pages)


def some_last_page_lens(rng: np.random.RandomState, batch: int, page_size: int) -> Integers:
    return rng.randint(1, page_size + 1, max(batch, 0))


def _check_offsets(name: str, offsets: Integers, batch: int, end: int, why: str) -> None:
    if len(offsets) != batch + 1:
        cause = f"{name} has {len(offsets)} elements, but kv_last_page_lens makes the batch {batch}"
        raise SimtError(cause, cure="give where each sequence starts, and then where the last one ends")
    check_range(name, offsets, 0, end, why)
    for b in np.flatnonzero(np.diff(offsets) < 0)[:1]:
        cause = f"{name}[{b + 1}] is {offsets[b + 1]}, which is less than the {offsets[b]} before it"
        raise SimtError(cause, cure="give offsets that never fall")


def _kv_lengths(kv_indptr: Integers, kv_last_page_lens: Integers, page_size: int) -> Integers:
    return np.maximum((np.diff(kv_indptr) - 1) * page_size + kv_last_page_lens, 0)


def prepare(
    config: Mapping[str, Any],
    qo_indptr: Integers,
    kv_indptr: Integers,
    kv_page_indices: Integers,
    kv_last_page_lens: Integers,
    batch: int,
    total_q: int,
    pages: int,
    page_size: int,
    heads: int,
    kv_heads: int,
    head_dim: int,
    scale: float | None,
    tile_heads: int | None,
    tile_q: int | None,
    tile_k: int | None,
    max_seqlen_q: int | None,
    **others: Any,
) -> dict[str, Any]:
    require(qo_indptr=qo_indptr, kv_indptr=kv_indptr)
    require(kv_page_indices=kv_page_indices, kv_last_page_lens=kv_last_page_lens)
    _check_offsets("qo_indptr", qo_indptr, batch, total_q, f"q has {total_q} tokens")
    if qo_indptr[0] or qo_indptr[-1] != total_q:
        cause = f"qo_indptr runs from {qo_indptr[0]} to {qo_indptr[-1]}, but q has {total_q} tokens"
        raise SimtError(cause, cure=f"make it run from 0 to {total_q}")
    listed = np.arange(len(kv_page_indices))
    _check_offsets("kv_indptr", kv_indptr, batch, len(listed), f"kv_page_indices lists {len(listed)} pages")
    used = (kv_indptr[0] <= listed) & (listed < kv_indptr[-1])
    check_range("kv_page_indices", kv_page_indices, 0, pages - 1, f"the cache has {pages} pages", used)
    check_range("kv_last_page_lens", kv_last_page_lens, 0, page_size, f"a page holds {page_size} tokens")
    longest = int(np.diff(qo_indptr).max())
    if max_seqlen_q is not None and not longest <= max_seqlen_q <= total_q:
        cause = (
            f"max_seqlen_q cannot be {max_seqlen_q}: the longest sequence has {longest} queries of {total_q}"
        )
        raise SimtError(cause, cure="leave it out")

    scale = settled_scale(heads, kv_heads, head_dim, scale)
    check_sizes(tile_heads=tile_heads, tile_q=tile_q)
    tile_heads = heads_at_once(heads // kv_heads, tile_heads, _MOST_HEADS)
    queries, keys = np.diff(qo_indptr), _kv_lengths(kv_indptr, kv_last_page_lens, page_size)

    def tiles_for(rows: int | None) -> dict[str, Any]:
        sizes = (tile_heads << (longest - 1).bit_length(), max(int(keys.max()), 1), 1, 1, head_dim)
        return prepare_attention(less_shared(config, 2), *sizes, scale, rows, tile_k)

    def cost(size: int) -> int:
        return int((-(-queries // size) * (keys + 1)).sum()) * (size * tile_heads + _ROWS_OF_OVERHEAD)

    if tile_q is None:
        most = max(tiles_for(None)["tile_q"] // tile_heads, 1)
        sizes = [size for size in (64, 32, 16, 8, 4, 2, 1) if size <= most]
        tile_q = min((size for size in sizes if size * tile_heads % 8 == 0), key=cost, default=sizes[0])
    tiles = tiles_for(tile_q * tile_heads) | {"half_products": uses_halves(config, scale, others)}
    return {**tiles, "tile_heads": tile_heads, "tile_q": tile_q, "max_seqlen_q": max_seqlen_q or longest}


def macs(
    qo_indptr: Integers,
    kv_indptr: Integers,
    kv_last_page_lens: Integers,
    page_size: int,
    heads: int,
    head_dim: int,
    causal: bool,
) -> int:
    lengths = zip(np.diff(qo_indptr), _kv_lengths(kv_indptr, kv_last_page_lens, page_size), strict=True)
    return sum(
        attention_macs(1, int(queries), int(keys), heads, head_dim, causal) for queries, keys in lengths
    )


def reference(
    q: Matrix,
    k_cache: Matrix,
    v_cache: Matrix,
    qo_indptr: Integers,
    kv_indptr: Integers,
    kv_page_indices: Integers,
    kv_last_page_lens: Integers,
    causal: bool,
    scale: float,
    tile_heads: int,
    tile_q: int,
    tile_k: int,
    max_seqlen_q: int,
    dump_block: int,
    **_: Any,
) -> dict[str, Any]:
    """o and lse by the plain formula, and the stages of the block that is dumped."""
    heads, group = q.shape[1], q.shape[1] // k_cache.shape[2]
    lengths = _kv_lengths(kv_indptr, kv_last_page_lens, k_cache.shape[1])

    def keys_of(b: int, h: int) -> list[Matrix]:
        indices = kv_page_indices[kv_indptr[b] :]
        return [gathered(cache[:, :, h // group], indices, lengths[b]) for cache in (k_cache, v_cache)]

    def last_seen(b: int, tokens: Integers) -> Integers | None:
        return tokens - qo_indptr[b + 1] + lengths[b] if causal else None

    o, lse = np.empty(q.shape), np.empty(q.shape[:2])
    for b, h in np.ndindex(len(lengths), heads):
        k, v = keys_of(b, h)
        for first in range(qo_indptr[b], qo_indptr[b + 1], _QUERIES_AT_ONCE):
            tokens = np.arange(first, min(first + _QUERIES_AT_ONCE, qo_indptr[b + 1]))
            s = masked_scores(scale * q[tokens, h], k, last_seen(b, tokens))
            o[tokens, h], lse[tokens, h] = softmax_average(s, v)

    grid = (len(lengths), cdiv(max_seqlen_q, tile_q), heads // tile_heads)
    b, tile, head_tile = np.unravel_index(dump_block % np.prod(grid), grid)
    head, token = np.divmod(np.arange(tile_heads * tile_q), tile_q)
    head, token = head + head_tile * tile_heads, token + qo_indptr[b] + tile * tile_q
    if token[0] >= qo_indptr[b + 1]:
        return {"o": o, "lse": lse}
    queries = scale * q[np.minimum(token, qo_indptr[b + 1] - 1), head]
    return {**tile_stages(queries, *keys_of(b, head[0]), last_seen(b, token), tile_k), "o": o, "lse": lse}
