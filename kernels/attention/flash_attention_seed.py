"""The arithmetic of the early Radiance flash-attention kernel, which is not true attention.

Its scores come ready-made, its maximum starts above zero, its exponential is a quadratic, it divides O by the
rescaling factor, it rescales the row sum by this tile's maximum, and it never normalises or stores O.
"""

import numpy as np

from simt import SimtError
from simt.lang import In, debug_tile, kernel, maximum, row_max, row_sum, shared

TILE = 64
SMALLEST = float(np.finfo(np.float32).tiny)


def quadratic_exp(x):
    return 1 + x + x * x / 2


def reference(s, v):
    top, total, o = np.full(TILE, SMALLEST), np.zeros(TILE), np.zeros((TILE, TILE))
    trips = []
    for start in range(0, len(v), TILE):
        scores = s[:, start : start + TILE]
        old_top, tile_top = top, scores.max(axis=1, initial=SMALLEST)
        top = np.maximum(old_top, tile_top)
        p = quadratic_exp(scores - top[:, None])
        total = quadratic_exp(old_top - tile_top) * total + p.sum(axis=1)
        rescaled = o / quadratic_exp(old_top - top)[:, None]
        o = rescaled + p @ v[start : start + TILE]
        trips.append({"row_max": top, "p": p, "row_sum": total, "o_before_pv": rescaled, "o_after_pv": o})
    return {name: [trip[name] for trip in trips] for name in trips[0]}


def whole_tiles(seqlen):
    if seqlen % TILE:
        raise SimtError(f"this kernel cannot take seqlen={seqlen}", cure=f"give a multiple of {TILE}")


@kernel(prepare=whole_tiles, reference=reference, tolerance=1e-5)
def flash_attention_seed(s: In("f32[64, seqlen]"), v: In("f32[seqlen, 64]"), *, seqlen: int = 128):
    """The early Radiance kernel's own arithmetic, which is not true attention, and its ten dumps."""
    p, v_tile, o = shared((TILE, TILE)), shared((TILE, TILE)), shared((TILE, TILE))
    top, old_top, total = shared(TILE), shared(TILE), shared(TILE)
    o[:], top[:], total[:] = 0.0, SMALLEST, 0.0
    for start in range(0, seqlen, TILE):
        p[:] = s[:, start : start + TILE]
        v_tile[:] = v[start : start + TILE]
        tile_top = maximum(row_max(p), SMALLEST)
        old_top[:] = top
        top[:] = maximum(old_top, tile_top)
        debug_tile("row_max", top)
        p[:] = quadratic_exp(p - top[:, None])
        debug_tile("p", p)
        total[:] = quadratic_exp(old_top - tile_top) * total + row_sum(p)
        debug_tile("row_sum", total)
        o /= quadratic_exp(old_top - top)[:, None]
        debug_tile("o_before_pv", o)
        o += p @ v_tile
        debug_tile("o_after_pv", o)
