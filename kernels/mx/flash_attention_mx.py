"""Flash attention in fp8, with both products on Muon's MX-Gemmini while the cores do the softmax.

Three groups of warps make the same trips, each of 128 keys, and count them across blocks. The driver has the
unit make K Q^T of one trip and then V^T P^T of the one before. The softmax turns S into P. The collector adds
up O and stores it. S, P and O are kept transposed, so that each lane has queries of its own.

Scores are in powers of two and maxima are whole numbers, so every rescaling is exact.
"""

from math import inf, log
from typing import Literal

from hosts.attention import EXCESS, FOUR, LOWEST, TILE_K, TILE_Q, macs, prepare, reference, tolerance

from simt.lang import (
    In,
    Out,
    arange,
    async_mx_matmul,
    async_mx_store,
    async_wait,
    bf16,
    bitcast,
    blocks,
    cdiv,
    debug_tile,
    event,
    f32,
    from_function,
    i32,
    is_last_block,
    kernel,
    log2,
    maximum,
    mx_operand,
    num_threads,
    num_warps,
    shared,
    stage,
    thread_id,
    u8,
    unrolled,
    warp_group,
    where,
)

GROUPS = TILE_K // 32  # of keys that share a scale
PAIRS, QUADS = TILE_Q // 2, TILE_Q // 4  # of queries
RING = 4  # the softmax is at most three trips ahead of the collector
WHOLE = 1.5 * 2**23  # floats near it are the whole numbers
FROM_HOST = In("u8[1]", optional=True)  # `prepare` makes these of q, k and v


def narrowed(x):
    """A finite number as a bf16, in fewer instructions than `bf16` takes. A tie goes away from zero."""
    return bitcast(bitcast(x, i32) + 0x8000 & -0x10000, f32)


def scale_byte(power):
    """Of 2^power, for a whole power up to 0, in the low byte."""
    return bitcast(bf16(maximum(power, -127.0)) + (WHOLE + 127), i32)


def largest(numbers):
    half = len(numbers) // 2
    return bf16(maximum(largest(numbers[:half]), largest(numbers[half:]))) if half else numbers[0]


def find_tops(s, tops):
    """A thread takes one group's keys of two queries."""
    for item in range(thread_id(), GROUPS * PAIRS, num_threads()):
        group, query, peaks = item // PAIRS, item % PAIRS * 2, [LOWEST, LOWEST]
        for part in range(4):
            pairs = [s[32 * group + 8 * part + key, query : query + 2].tolist() for key in unrolled(8)]
            peaks = [largest([narrowed(peaks[i]), *(pair[i] for pair in pairs)]) for i in (0, 1)]
        tops[group, query : query + 2] = [narrowed(peak + 0.5 + WHOLE - WHOLE) for peak in peaks]


def encoded(power):
    """4 x 2^power in fp8. A code is close to eight times its value's logarithm, so it needs no exp.

    From 16 to 32, the low seven bits of a bf16 count eighths.
    """
    return bitcast(bf16(maximum(bf16(power + (16 + FOUR / 8)), 16.0)), i32) >> 16 & 0x7F


def encode(s, tops, p):
    """A thread takes 16 keys of four queries, whose codes fill words."""
    for item in range(thread_id(), TILE_K // 16 * QUADS, num_threads()):
        first, queries = item // QUADS * 16, slice(item % QUADS * 4, item % QUADS * 4 + 4)
        own_tops = tops[first // 32, queries].tolist()
        for part in range(8):
            keys = [first + 2 * part + key for key in unrolled(2)]
            for key, scores in zip(keys, [s[key, queries].tolist() for key in keys], strict=True):
                p[key, queries] = [encoded(bf16(scores[i] - own_tops[i])) for i in unrolled(4)]


def add_product(acc, factor, pv):
    """A thread keeps to two queries, whose products share words."""
    pair, share, shares = thread_id() % PAIRS, thread_id() // PAIRS, num_threads() // PAIRS
    factors = factor[2 * pair : 2 * pair + 2].tolist()
    for part in range(share, len(pv) // 4, shares):
        rows = [4 * part + row for row in unrolled(4)]
        terms = [pv[row, 2 * pair : 2 * pair + 2].tolist() for row in rows]
        sums = [
            [acc[i, row, pair] * factors[i] + terms[at][i] for i in (0, 1)] for at, row in enumerate(rows)
        ]
        for row, (even, odd) in zip(rows, sums, strict=True):
            acc[0, row, pair], acc[1, row, pair] = even, odd


@kernel(prepare=prepare, reference=reference, macs=macs, tolerance=tolerance)
def flash_attention_mx(
    q: In("f32[batch, seqlen, heads, head_dim]"),
    k: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    v: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    q_codes: FROM_HOST,
    k_codes: FROM_HOST,
    v_codes: FROM_HOST,
    q_scale: FROM_HOST,
    k_scale: FROM_HOST,
    v_scale: FROM_HOST,
    o: Out("bf16[batch, seqlen, heads, head_dim]"),
    lse: Out("f32[batch, heads, seqlen]"),
    *,
    batch: int = 1,
    seqlen: int = 128,
    seqlen_k: int | None = None,
    heads: int = 1,
    kv_heads: int | None = None,
    head_dim: int = 64,
    causal: bool = False,
    scale: float | None = None,
    against: Literal["unit", "float64"] = "unit",
):
    """Flash attention in fp8, on Muon's MX-Gemmini."""
    depth, width, key_tiles = k_codes.shape[-1], v_codes.shape[-2], cdiv(seqlen_k, TILE_K)
    # In this order, the operands of a product are in different banks.
    keys, values = mx_operand("a", (TILE_K, depth)), mx_operand("a", (width, TILE_K))
    s, pv = shared((TILE_K, TILE_Q), bf16, layout="row"), shared((width, TILE_Q), bf16, layout="row")
    queries, p = mx_operand("b", (depth, TILE_Q)), mx_operand("b", (TILE_K, TILE_Q))
    acc = shared((2, width, PAIRS), layout="row", pad=1)  # of the even queries, and of the odd
    tops, p_scale = shared((GROUPS, TILE_Q), bf16, layout="row"), shared((GROUPS, TILE_Q), u8)
    top, row_tops, factor = shared(TILE_Q), shared((RING, TILE_Q)), shared(TILE_Q)

    softmax, driver, collector = warp_group(0, 8), warp_group(8, 2), warp_group(10, num_warps() - 10)
    # Each counts the trips that have passed a step.
    scored, weighed, exponentiated = event(driver), event(softmax), event(softmax)
    multiplied, added = event(driver), event(collector)
    grid = blocks(batch, heads, cdiv(seqlen, TILE_Q))

    def last_seen(tile):
        """The last key of the tile's first query, if they are causal."""
        return tile * TILE_Q + seqlen_k - seqlen

    def trips_of(tile):
        return min(max(cdiv(last_seen(tile) + TILE_Q, TILE_K), 1), key_tiles) if causal else key_tiles

    def summed():
        """[query, column], with the row sums after the columns of O."""
        return from_function(lambda query, column: acc[query & 1, column, query >> 1], (TILE_Q, width))

    with driver, stage("drive"):
        all_k, all_v = k_codes.reshape(-1, TILE_K, depth), v_codes.reshape(-1, width, TILE_K)
        k_scales, v_scales = k_scale.reshape(-1, depth // 32, TILE_K), v_scale.reshape(-1, GROUPS, width)

        def fetch(operand, codes, scales, number):
            number = min(max(number, 0), len(codes) - 1)  # which shows that the DMA stays inside
            operand.load(codes[number], scales=scales[number])

        qks, pvs, stored, before = 0, 0, 0, 0
        for b, h, tile in grid:
            trips, first = trips_of(tile), (b * kv_heads + h // (heads // kv_heads)) * key_tiles
            for j in range(trips + 2 * is_last_block()):
                has_qk, has_pv = j < trips, pvs < qks
                # Stores are slow unless they hit in the L2, so four products each bring in 16 rows of O.
                row = tile * TILE_Q + 32 * j if j < 2 else seqlen
                if j == 0:
                    queries.load(q_codes[b, h, tile], scales=q_scale[b, h, tile])
                if has_qk:
                    fetch(keys, all_k, k_scales, first + j)
                if stored < pvs:
                    added.wait(stored)
                    async_mx_store(pv)
                    stored += 1
                async_mx_matmul(keys, queries, prefetch=o[b, row : row + 16, h]) if has_qk else async_wait()
                multiplied.signal(stored)
                if has_pv:
                    fetch(values, all_v, v_scales, before)
                    weighed.wait(qks)
                    p.load(scales=p_scale)
                    exponentiated.wait(qks)
                if has_qk:
                    async_mx_store(s)
                async_mx_matmul(values, p, prefetch=o[b, row + 16 : row + 32, h]) if has_pv else async_wait()
                qks, pvs, before = qks + has_qk, pvs + has_pv, first + j
                scored.signal(qks)

    with softmax:
        trip = 0
        for _, _, tile in grid:
            for j in range(trips_of(tile)):
                with stage("wait_qk"):
                    scored.wait(trip + 1)
                if (j + 1) * TILE_K > (min(seqlen_k, last_seen(tile) + 1) if causal else seqlen_k):
                    with stage("mask"):
                        key = j * TILE_K + arange(TILE_K)[:, None]
                        visible = key < seqlen_k
                        if causal:
                            visible &= key <= last_seen(tile) + arange(TILE_Q)
                        s[:] = where(visible, s, -inf)
                debug_tile("s", s.T)
                with stage("maxima"):
                    find_tops(s, tops)
                    if j == 0:
                        top[:] = LOWEST
                    top[:] = largest([narrowed(top), *(tops[group] for group in unrolled(GROUPS))])
                    row_tops[trip % RING] = top
                    p_scale[:] = scale_byte(narrowed(tops - top - 2))
                    weighed.signal(trip + 1)
                debug_tile("row_max", top)
                with stage("wait_pv"):
                    multiplied.wait(trip)
                with stage("softmax"):
                    encode(s, tops, p.codes)
                debug_tile("p", p.codes.T)
                debug_tile("p_scale", p_scale)
                trip += 1
                exponentiated.signal(trip)

    with collector:
        trip, old_top = 0, shared(TILE_Q)
        for b, h, tile in grid:
            acc[0], acc[1], old_top[:] = 0.0, 0.0, LOWEST
            for _ in range(trips_of(tile)):
                with stage("wait_pv"):
                    multiplied.wait(trip + 1)
                debug_tile("pv", pv[:head_dim].T)
                with stage("rescale"):
                    slot = trip % RING
                    factor[:] = bitcast(scale_byte(narrowed(old_top - row_tops[slot])) << 23, f32)
                    old_top[:] = row_tops[slot]
                    add_product(acc, factor, pv)
                debug_tile("row_sum", summed()[:, head_dim])
                debug_tile("o_after_pv", summed()[:, :head_dim])
                trip += 1
                added.signal(trip)

            with stage("store_o"):
                rows = slice(tile * TILE_Q, tile * TILE_Q + TILE_Q)
                total = summed()[:, head_dim]
                factor[:] = where(total == 0, 0.0, 1 / total)
                o[b, rows, h] = narrowed(summed()[:, :head_dim] * factor[:, None])
                lse[b, h, rows] = (old_top + log2(total) - EXCESS) * log(2)
