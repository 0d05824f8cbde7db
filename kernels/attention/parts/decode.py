"""Attention for one query of each head, which decode_attention and paged_decode share.

A key is used once, so K and V go from global memory straight to registers, with a warp's lanes along a row.
The keys are dealt out to `splits` groups of warps. Each keeps a softmax of its own, and these are merged.
"""

from math import inf

from hosts.decode import KEYS_AT_ONCE, strips_of

from parts.softmax import merge_weights
from simt.lang import (
    cdiv,
    debug_tile,
    from_function,
    i32,
    lane_id,
    num_lanes,
    num_warps,
    online_softmax,
    row_sum,
    shared,
    stage,
    unrolled,
    warp_id,
)


def decode(q, k, v, length, row_of, splits, tile_k, newest=None):
    """The output for the scaled queries `q`, a tile of heads x head_dim, which share their keys.

    Key j of `length` is row `row_of(j)` of `k` and `v`. `newest` is one more key and value, as two vectors.
    """
    heads, head_dim = q.shape
    states = splits * heads  # split p's softmax for head h is row p * heads + h
    strips, columns = strips_of(head_dim, num_lanes())
    width = strips * columns * num_lanes()  # rows are padded, so that only loads of K and V need a guard
    q_tile, acc = shared((heads, width), layout="row"), shared((states, width), layout="row")
    s, rows = shared((states, tile_k // splits)), shared(tile_k, i32)
    part_max, part_sum = shared(states), shared(states)

    with stage("load_q"):
        if width > head_dim:
            q_tile[:] = 0.0
        q_tile[:, :head_dim] = q
        acc[:], part_max[:], part_sum[:] = 0.0, -inf, 0.0
    if newest:
        with stage("new_key"):  # it opens the first split's softmax, so nothing reads what is appended
            part_max[:heads], part_sum[:heads] = dot_rows(q_tile, newest[0]), 1.0
            acc[:heads, :head_dim] = newest[1]

    for start in range(0, length, tile_k):
        count = min(length - start, tile_k)
        with stage("find_keys"):  # the last key fills the tile: what lies after it may be anything
            rows[:] = from_function(lambda j: row_of(min(start + j, length - 1)), tile_k)
        with stage("qk"):
            scores(q_tile, k, rows, count, s)
        debug_tile("s", s)
        with stage("softmax"):
            factor = online_softmax(s, part_max, part_sum)
        debug_tile("row_max", part_max)
        debug_tile("p", s)
        debug_tile("row_sum", part_sum)
        with stage("pv"):
            add_values(acc, factor, s, v, rows, count, heads)
        debug_tile("o_after_pv", acc[:, :head_dim])

    out = shared(q.shape)
    with stage("merge"):
        weights, _, _ = merge_weights(by_head(part_max, heads), by_head(part_sum, heads))
        parts = [acc[first : first + heads, :head_dim] for first in unrolled(0, states, heads)]
        out[:] = sum(weights[:, p, None] * part for p, part in enumerate(parts))
    debug_tile("weights", weights)
    return out


def by_head(states, heads):
    return from_function(lambda h, p: states[p * heads + h], (heads, len(states) // heads))


def dot_rows(q_tile, key):
    """Each row of `q_tile` times a vector, which reads as 0 where the rows are longer."""
    products = shared(q_tile.shape)
    products[:] = q_tile * key[: q_tile.shape[1]]
    return row_sum(products)


def column(first, head_dim, width):
    """The column that this lane reads of those from `first`. Past a row's end, it reads the last again."""
    return min(first + lane_id(), head_dim - 1) if width > head_dim else first + lane_id()


def scores(q_tile, k, rows, count, s):
    """Key j of the tile goes to split j % splits, so that a short tile is shared out evenly too."""
    (heads, width), lanes = q_tile.shape, num_lanes()
    splits, steps = len(s) // heads, 2 - width // lanes % 2
    by_lane = shared((len(rows), heads, lanes), layout="row")
    for first in range(warp_id() * KEYS_AT_ONCE, count, num_warps() * KEYS_AT_ONCE):
        keys = [k[row] for row in [rows[first + j] for j in unrolled(KEYS_AT_ONCE)]]
        dots = [[0.0] * heads for _ in keys]
        for d in range(0, width, steps * lanes):
            for at in [d + step * lanes for step in unrolled(steps)]:
                elements = [key[column(at, k.shape[1], width)] for key in keys]
                for h in unrolled(heads):
                    query = q_tile[h, at + lane_id()]
                    for j in unrolled(KEYS_AT_ONCE):
                        dots[j][h] += query * elements[j]
        for j in unrolled(KEYS_AT_ONCE):
            for h in unrolled(heads):
                by_lane[first + j, h, lane_id()] = dots[j][h]

    def score(state, step):
        j, h = step * splits + state // heads, state % heads
        if j >= count:
            return -inf
        # Each lane starts at a word of its own, or all would meet in one bank.
        return sum(by_lane[j, h, (state + lane) % lanes] for lane in unrolled(lanes))

    s[:] = from_function(score, s.shape)


def add_values(acc, factor, p, v, rows, count, heads):
    """acc = factor * acc + p @ v, for each split's own keys. A warp takes a split and a strip of columns."""
    (strips, each), splits = strips_of(v.shape[1], num_lanes()), len(acc) // heads
    steps = 2 - p.shape[1] % 2
    for share in range(warp_id(), splits * strips, num_warps()):
        split, strip = share // strips, share % strips
        firsts = [(strip + c * strips) * num_lanes() for c in unrolled(each)]
        columns = [column(d, v.shape[1], acc.shape[1]) for d in firsts]
        states = [split * heads + h for h in unrolled(heads)]
        sums = [[factor[state] * acc[state, d + lane_id()] for d in firsts] for state in states]
        for first in range(0, cdiv(count, splits), steps):
            for step in [first + ahead for ahead in unrolled(steps)]:
                row = rows[step * splits + split]
                elements = [v[row, d] for d in columns]
                for h, state in enumerate(states):
                    weight = p[state, step]
                    sums[h] = [total + weight * x for total, x in zip(sums[h], elements, strict=True)]
        for state, totals in zip(states, sums, strict=True):
            for d, total in zip(firsts, totals, strict=True):
                acc[state, d + lane_id()] = total
