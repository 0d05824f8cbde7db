"""The host side of the decode kernels: their tile sizes, and an fp64 reference."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from parts.softmax import merged_stats

from hosts.reference import Matrix, check_sizes, heads_at_once, online_stages, settled_scale, softmax_average
from simt import SimtError
from simt.lang import cdiv

# A thread keeps the sums of 4 heads by 4 keys or columns, which is half of its float registers.
_MOST_HEADS = KEYS_AT_ONCE = _MOST_COLUMNS = 4
_MOST_SPLITS = 16


def strips_of(head_dim: int, lanes: int) -> tuple[int, int]:
    """How many warps share a row of V, and how many of its columns each lane takes."""
    strips = cdiv(head_dim, _MOST_COLUMNS * lanes)
    return strips, cdiv(head_dim, strips * lanes)


def prepare_decode(
    config: Mapping[str, Any],
    capacity: int,
    heads: int,
    kv_heads: int,
    head_dim: int,
    scale: float | None,
    tile_heads: int | None,
    splits: int | None,
    tile_k: int | None,
    **_: Any,
) -> dict[str, Any]:
    """Settle the scale and the tile sizes, for sequences of up to `capacity` keys."""
    scale = settled_scale(heads, kv_heads, head_dim, scale)
    check_sizes(tile_heads=tile_heads, splits=splits, tile_k=tile_k)
    tile_heads = heads_at_once(heads // kv_heads, tile_heads, _MOST_HEADS)
    lanes = config["lanes"]
    warps = config["warps"] * (config["cores"] if config["smem.scope"] == "cluster" else 1)
    (strips, columns), words = strips_of(head_dim, lanes), 256 * config["smem.size_kib"]
    part_words = tile_heads * strips * columns * lanes
    if splits is None:
        most = max(min(warps // strips, words // 3 // part_words, _MOST_SPLITS), 1)
        splits = math.gcd(1 << (most.bit_length() - 1), tile_k or 0)
    step = math.lcm(splits, KEYS_AT_ONCE)
    if tile_k is None:
        spare = words - (splits + 3) * (part_words + 16 * tile_heads) - 32 * lanes
        fits = spare // (tile_heads * (lanes + 1) + 1)
        tile_k = step * max(min(cdiv(capacity, step), min(fits, 2 * KEYS_AT_ONCE * warps) // step), 1)
    if tile_k % step:
        raise SimtError(f"tile_k cannot be {tile_k} with {splits} splits", cure=f"give a multiple of {step}")
    return {"scale": scale, "tile_heads": tile_heads, "splits": splits, "tile_k": tile_k}


def decode_reference(
    q: Matrix,
    sequences: Sequence[tuple[Matrix, Matrix]],
    has_newest: bool,
    scale: float,
    tile_heads: int,
    splits: int,
    tile_k: int,
    dump_block: int,
    **_: Any,
) -> dict[str, Any]:
    """o by the plain formula, and the stages of the block that is dumped. Each sequence is its K and V."""
    batch, _one, heads, _dim = q.shape
    group = heads // sequences[0][0].shape[1]
    o = np.empty(q.shape)
    for b, (k, v) in enumerate(sequences):
        for h in range(0, heads, group):
            s = scale * q[b, 0, h : h + group] @ k[:, h // group].T
            o[b, 0, h : h + group] = softmax_average(s, v[:, h // group])[0]

    b, h = divmod(dump_block * tile_heads % (batch * heads), heads)
    k, v = (each[:, h // group] for each in sequences[b])
    s = scale * q[b, 0, h : h + tile_heads] @ k.T
    return {**_split_stages(s, v, has_newest, splits, tile_k), "o": o}


def _split_stages(s: Matrix, v: Matrix, has_newest: bool, splits: int, tile_k: int) -> dict[str, Any]:
    """Each split's online softmax. An extra tile before the rest holds the newest key, or nothing."""
    length = len(v) - has_newest
    keys = np.full(tile_k * (1 + cdiv(length, tile_k)), len(v))
    keys[0], keys[tile_k : tile_k + length] = length, np.arange(length)
    s, v = np.pad(s, ((0, 0), (0, 1)), constant_values=-np.inf)[:, keys], np.pad(v, ((0, 1), (0, 0)))[keys]
    parts = [online_stages(s[:, p::splits], v[p::splits], tile_k // splits) for p in range(splits)]
    stages = {
        name: [np.concatenate(trip) for trip in zip(*(part[name] for part in parts), strict=True)][1:]
        for name in ("s", "row_max", "p", "row_sum", "o_after_pv")
    }
    maxima, sums = (np.stack([part[name][-1] for part in parts], axis=1) for name in ("row_max", "row_sum"))
    return {**stages, "weights": merged_stats(maxima, sums)[0]}
