"""Flash attention for a tile of queries, wherever its keys lie. batch_prefill and ring_attention share it."""

from math import inf

from parts.softmax import blend, reciprocal
from simt.lang import (
    arange,
    debug_tile,
    f16,
    f32,
    from_function,
    i32,
    num_warps,
    online_softmax,
    shared,
    stage,
    warp_id,
    where,
)


def attend(q, k, v, keys, row_of, last_seen, tile_k, half_products):
    """For each of the scaled queries `q`: its output before division by its sum, its maximum, and that sum.

    Key j of `keys` is row `row_of(j)` of `k` and `v`. If `last_seen` is a vector, query i sees no key after
    `last_seen[i]`.
    """
    operand = f16 if half_products else f32
    q_tile, acc = shared(q.shape, operand), shared(q.shape)
    k_tile, v_tile = shared((tile_k, k.shape[1]), operand), shared((tile_k, v.shape[1]), operand)
    s, rows = shared((len(q), tile_k)), shared(tile_k, i32)
    p = shared(s.shape, f16) if half_products else s
    row_max, row_sum = shared(len(q)), shared(len(q))

    with stage("load_q"):
        q_tile[:] = q
        acc[:], row_max[:], row_sum[:] = 0.0, -inf, 0.0
    for start in range(0, keys, tile_k):
        with stage("load_kv"):  # the last key fills the tile: what lies after it may be anything
            rows[:] = from_function(lambda j: row_of(min(start + j, keys - 1)), tile_k)
            k_tile[:] = from_function(lambda j, d: k[rows[j], d], k_tile.shape)
            v_tile[:] = from_function(lambda j, d: v[rows[j], d], v_tile.shape)
        with stage("qk"):
            key = start + arange(tile_k)
            visible = key < keys
            if last_seen is not None:
                visible &= key <= last_seen[:, None]
            s[:] = where(visible, q_tile @ k_tile.T, -inf)
        debug_tile("s", s)
        with stage("softmax"):
            factor = online_softmax(s, row_max, row_sum)
        debug_tile("row_max", row_max)
        debug_tile("p", s)
        debug_tile("row_sum", row_sum)
        with stage("pv"):
            if half_products:
                p[:] = s
            acc[:] = acc * factor[:, None] + p @ v_tile
        debug_tile("o_after_pv", acc)
    return acc, row_max, row_sum


def store_rows(acc, row_sum, row_of, is_wanted):
    """Divide each wanted row i by its sum, into `row_of(i)`. A warp takes a row, so it stores whole lines."""
    for i in range(warp_id(), len(acc), num_warps()):
        if is_wanted(i):
            blend([(reciprocal(row_sum[i]), acc[i])], row_of(i))
