"""The host side that attention kernels share: their checks, their tile sizes and an fp64 reference."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt import SimtError
from simt.lang import cdiv

Matrix = NDArray[np.float64]

STAGES = ("s", "row_max", "p", "row_sum", "o_before_pv", "o_after_pv")
_TILE_SIZES = ((64, 64), (64, 32), (32, 32), (32, 16), (16, 16), (16, 8), (8, 8))  # the fastest first
_ROW_VECTORS = 5
QUERIES_AT_ONCE = 256  # so that the reference's memory does not grow with the square of the length


def settled_scale(heads: int, kv_heads: int, head_dim: int, scale: float | None) -> float:
    """Refuse what is not attention, and give the scale."""
    if heads % kv_heads:
        cause = f"{heads} query heads cannot share {kv_heads} key and value heads equally"
        raise SimtError(cause, cure="make heads a multiple of kv_heads")
    if scale is not None and not math.isfinite(scale):
        raise SimtError(f"scale cannot be {scale}", cure="give a finite number")
    return head_dim**-0.5 if scale is None else scale


def check_sizes(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and size < 1:
            raise SimtError(f"{name} cannot be {size}", cure="give 1 or more, or leave it out")


def heads_at_once(group: int, chosen: int | None, most: int) -> int:
    """How many of the `group` query heads that share their keys go into one block."""
    if chosen and group % chosen:
        cause = f"tile_heads cannot be {chosen}, as {group} query heads share each key and value head"
        raise SimtError(cause, cure=f"give a divisor of {group}")
    return chosen or max(count for count in range(1, most + 1) if group % count == 0)


def fitting_tiles(
    config: Mapping[str, Any],
    seqlen: int,
    seqlen_k: int,
    tile_q: int | None,
    tile_k: int | None,
    words: Callable[[int, int], int],
) -> dict[str, int]:
    """The fastest tiles whose `words` fit in shared memory, or the smallest. A size that was given stays."""
    check_sizes(tile_q=tile_q, tile_k=tile_k)
    for most_queries, most_keys in _TILE_SIZES:
        rows = tile_q or min(most_queries, 8 * cdiv(seqlen, 8))
        keys = tile_k or min(most_keys, 8 * cdiv(seqlen_k, 8))
        if 4 * words(rows, keys) <= 1024 * config["smem.size_kib"]:
            break
    return {"tile_q": rows, "tile_k": keys}


def prepare_attention(
    config: Mapping[str, Any],
    seqlen: int,
    seqlen_k: int,
    heads: int,
    kv_heads: int,
    head_dim: int,
    scale: float | None,
    tile_q: int | None,
    tile_k: int | None,
) -> dict[str, Any]:
    """Refuse what is not attention, and settle the scale and the tile sizes."""
    scale = settled_scale(heads, kv_heads, head_dim, scale)

    def words(rows: int, keys: int) -> int:
        return 2 * (rows + keys) * head_dim + rows * keys + _ROW_VECTORS * rows

    return {"scale": scale, **fitting_tiles(config, seqlen, seqlen_k, tile_q, tile_k, words)}


def less_shared(config: Mapping[str, Any], kib: int) -> dict[str, Any]:
    """The machine as the tiles see it, in a kernel that needs some shared memory for other things."""
    return {**config, "smem.size_kib": config["smem.size_kib"] - kib}


def attention_macs(batch: int, seqlen: int, seqlen_k: int, heads: int, head_dim: int, causal: bool) -> int:
    """Two products, over the pairs of a query and a key that it sees."""
    seen = np.maximum(np.arange(seqlen) + 1 + seqlen_k - seqlen, 0).sum() if causal else seqlen * seqlen_k
    return 2 * batch * heads * int(seen) * head_dim


def softmax_average(scores: Matrix, v: Matrix) -> tuple[Matrix, Matrix]:
    """softmax(scores) v and each row's log-sum-exp; zeros and -inf for a row with every score masked."""
    top = scores.max(axis=1, keepdims=True, initial=np.finfo(np.float64).min)
    p = np.exp(scores - top)
    total = p.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        return p @ v / np.where(total == 0, 1, total), (top + np.log(total))[:, 0]


def online_stages(scores: Matrix, v: Matrix, tile_k: int) -> dict[str, list[Matrix]]:
    """Each stage of the online softmax, for each tile of keys. The scores and v are whole tiles."""
    stages: dict[str, list[Matrix]] = {name: [] for name in STAGES}
    row_max, row_sum, o = (
        np.full(len(scores), -np.inf),
        np.zeros(len(scores)),
        np.zeros((len(scores), v.shape[1])),
    )
    for start in range(0, len(v), tile_k):
        s = scores[:, start : start + tile_k]
        old_max, row_max = row_max, np.maximum(row_max, s.max(axis=1))
        top = np.where(row_max == -np.inf, 0, row_max)
        factor, p = np.exp(old_max - top), np.exp(s - top[:, None])
        row_sum = factor * row_sum + p.sum(axis=1)
        rescaled = factor[:, None] * o
        o = rescaled + p @ v[start : start + tile_k]
        for name, values in zip(STAGES, (s, row_max, p, row_sum, rescaled, o), strict=True):
            stages[name].append(values)
    return stages


def masked_scores(q: Matrix, k: Matrix, last_seen: NDArray[Any] | None) -> Matrix:
    """q k^T, with -inf for the keys after each query's `last_seen`."""
    return (
        q @ k.T if last_seen is None else np.where(np.arange(len(k)) <= last_seen[:, None], q @ k.T, -np.inf)
    )


def tile_stages(
    q: Matrix, k: Matrix, v: Matrix, last_seen: NDArray[Any] | None, tile_k: int
) -> dict[str, list[Matrix]]:
    """The stages of one tile of scaled queries, over the tiles of keys that any of them sees."""
    seen = len(k) if last_seen is None else min(len(k), max(int(last_seen.max()) + 1, 0))
    s = np.pad(masked_scores(q, k[:seen], last_seen), ((0, 0), (0, -seen % tile_k)), constant_values=-np.inf)
    stages = online_stages(s, padded(v[:seen], s.shape[1]), tile_k)
    return {name: trips for name, trips in stages.items() if name != "o_before_pv"}


def padded(matrix: Matrix, rows: int) -> Matrix:
    return np.pad(matrix[:rows], ((0, max(rows - len(matrix), 0)), (0, 0)))


def attention_reference(
    q: Matrix, k: Matrix, v: Matrix, causal: bool, scale: float, tile_q: int, tile_k: int, dump_block: int
) -> dict[str, Any]:
    """o and lse by the plain formula, and the stages of the block that is dumped."""
    (batch, seqlen, heads, _), (_, seqlen_k, kv_heads, _) = q.shape, k.shape
    group = heads // kv_heads

    def scores(b: int, h: int, first: int, rows: int, keys: int) -> Matrix:
        s = scale * padded(q[b, first:, h], rows) @ padded(k[b, :, h // group], keys).T
        key, query = np.arange(keys), first + np.arange(rows)[:, None]
        return np.where((key < seqlen_k) & ((key <= query + seqlen_k - seqlen) | (not causal)), s, -np.inf)

    o, lse = np.empty(q.shape), np.empty((batch, heads, seqlen))
    for b, h, part in np.ndindex(batch, heads, cdiv(seqlen, QUERIES_AT_ONCE)):
        first = part * QUERIES_AT_ONCE
        end = min(first + QUERIES_AT_ONCE, seqlen)
        s = scores(b, h, first, end - first, seqlen_k)
        o[b, first:end, h], lse[b, h, first:end] = softmax_average(s, v[b, :, h // group])

    grid = (batch, heads, cdiv(seqlen, tile_q))
    b, h, tile = map(int, np.unravel_index(dump_block % math.prod(grid), grid))
    seen = min(seqlen_k, max((tile + 1) * tile_q + seqlen_k - seqlen, 0)) if causal else seqlen_k
    keys = cdiv(seen, tile_k) * tile_k
    stages = online_stages(
        scores(b, h, tile * tile_q, tile_q, keys), padded(v[b, :, h // group], keys), tile_k
    )
    return {**stages, "o": o, "lse": lse}
