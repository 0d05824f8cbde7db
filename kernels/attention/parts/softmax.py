"""Merging softmaxes that were each taken over part of the keys: on the device, and in NumPy."""

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np
from hosts.reference import Matrix, check_sizes

from simt.lang import (
    blocks,
    cdiv,
    debug_tile,
    f32,
    lane_id,
    num_lanes,
    num_warps,
    online_softmax,
    row_sum,
    shared,
    stage,
    unrolled,
    warp_id,
    where,
)

_WORDS_AT_ONCE = {1: 8, 2: 2}  # by the elements in a word; converting more pairs at once would spill


def merge_weights(maxima, sums):
    """From each part's maximum and sum, as rows x parts, give its weight and each row's maximum and sum.

    A weight is for the part's output before division by its sum. A part whose sum is 0 has weight 0.
    """
    weights, top, total = shared(sums.shape), shared(len(sums)), shared(len(sums))
    weights[:] = where(sums == 0, -inf, maxima)
    top[:], total[:] = -inf, 0.0
    online_softmax(weights, top, total)  # the parts' maxima are scores like any others
    total[:] = row_sum(weights * sums)
    weights[:] = weights * reciprocal(total)[:, None]
    return weights, top, total


def reciprocal(total):
    """1 / total, or 0 for a row that saw no keys."""
    return where(total == 0, 0.0, 1 / total)


def merge_parts(parts, o, stats, tile_rows):
    """Merge into `o` and `stats`. A part is a like pair: rows of output, and each one's maximum and sum."""
    shape = (tile_rows, len(parts))
    maxima, sums = shared(shape, layout="column"), shared(shape, layout="column")
    for tile in blocks(cdiv(len(o), tile_rows)):
        first = tile * tile_rows
        end = first + tile_rows
        with stage("weigh"):
            for p, (_, its) in enumerate(parts):
                maxima[:, p], sums[:, p] = its[first:end, 0], its[first:end, 1]
            weights, top, total = merge_weights(maxima, sums)
            weights[:] = weights * sums  # each part is already divided by its own sum
        debug_tile("weights", weights)
        with stage("blend"):
            for i in range(warp_id(), min(tile_rows, len(o) - first), num_warps()):
                blend([(weights[i, p], part[first + i]) for p, (part, _) in enumerate(parts)], o[first + i])
            stats[first:end, 0], stats[first:end, 1] = top, total


def blend(parts, o):
    """One warp makes the vector `o` the sum of the parts, each a weight and a vector."""
    run = 2 if o.dtype != f32 and len(o) % 2 == 0 else 1  # a lane's elements fill a word
    stride = run * num_lanes()
    span = stride * min(cdiv(len(o), stride), _WORDS_AT_ONCE[run])
    for first in range(0, len(o), span):
        starts = [first + step + run * lane_id() for step in unrolled(0, span, stride)]
        if len(o) % span:  # lanes past the end repeat the last one's work
            starts = [min(start, len(o) - run) for start in starts]
        totals = [[0.0] * run for _ in starts]
        for weight, part in parts:
            if weight != 0:  # the output of a part that saw no keys may be anything, even NaN
                for n, start in enumerate(starts):
                    totals[n] = [totals[n][e] + weight * part[start + e] for e in unrolled(run)]
        for start, word in zip(starts, totals, strict=True):
            o[start : start + run] = word


def rows_at_once(
    config: Mapping[str, Any], rows: int, parts: int, chosen: int | None, most_kib: int = 12
) -> int:
    """A tile of rows for `merge_parts`: one that leaves no cluster idle and, if it can, no ragged end."""
    check_sizes(tile_rows=chosen)
    most = max(min(256 * most_kib // (3 * parts + 6), cdiv(rows, config["clusters"])), 1)
    even = [size for size in range(most, most // 2, -1) if rows % size == 0]
    return chosen or max(even, key=lambda size: size % 8 == 0, default=most - most % 8 or most)


def merged_parts(o: Matrix, stats: Matrix, tile_rows: int, dump_block: int) -> dict[str, Matrix]:
    """`merge_parts` in NumPy, with the parts along the first axis."""
    maxima, sums = np.moveaxis(stats, (-1, 0), (0, -1))
    weights, top, total = merged_stats(maxima, sums)
    weights = weights * sums
    shares = np.moveaxis(weights, -1, 0)[..., None]
    results = {
        "o": np.where(shares == 0, 0, shares * o).sum(axis=0),
        "stats": np.stack([top, total], axis=-1),
    }
    tile = weights.reshape(-1, len(o))[dump_block * tile_rows :][:tile_rows]
    return results | ({"weights": np.pad(tile, ((0, tile_rows - len(tile)), (0, 0)))} if len(tile) else {})


def merged_stats(maxima: Matrix, sums: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """`merge_weights` in NumPy, with the parts along the last axis."""
    maxima = np.where(sums == 0, -np.inf, maxima)
    top = maxima.max(axis=-1, keepdims=True)
    weights = np.exp(maxima - np.where(top == -np.inf, 0, top))
    total = (weights * sums).sum(axis=-1, keepdims=True)
    return weights / np.where(total == 0, 1, total), top[..., 0], total[..., 0]
