"""Flash attention with both products on Gemmini's array, while the cores do the softmax of another tile.

For a block of queries with n tiles of keys, the driver makes n + 1 trips. Trip j starts Q K^T of tile j, and
then P V of tile j - 1. The products of the t-th trip of all are numbered 2t + 1 and 2t + 2. One starts only
when all before it have ended, so the driver then signals the number before its own.
"""

from math import inf

from hosts.freedom import within_fp32
from hosts.gemmini import prepare_gemmini_attention
from hosts.reference import attention_macs, attention_reference

from simt.lang import (
    In,
    Out,
    arange,
    async_copy,
    async_matmul,
    async_wait,
    blocks,
    cdiv,
    debug_tile,
    event,
    kernel,
    log,
    num_warps,
    online_softmax,
    shared,
    stage,
    warp_group,
    where,
)


@kernel(
    prepare=prepare_gemmini_attention,
    reference=within_fp32(attention_reference),
    macs=attention_macs,
    tolerance=1e-4,
)
def flash_attention_gemmini(
    q: In("f32[batch, seqlen, heads, head_dim]"),
    k: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    v: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    o: Out("f32[batch, seqlen, heads, head_dim]"),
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
    tile_q: int | None = None,
    tile_k: int | None = None,
    driver_warps: int | None = None,
):
    """Flash attention with both products on the systolic array. It is made for --config virgo-flash."""
    # Results are kept transposed, so that each lane has a query of its own. At the usual sizes a bank holds
    # two tiles, and in this order the cores seldom read the banks that the array is reading.
    k_tile, v_tile = shared((tile_k, head_dim)), shared((tile_k, head_dim))
    pv, s_tiles = shared((head_dim, tile_q)).T, shared((2, tile_k, tile_q))
    acc, q_tile = shared((head_dim, tile_q), layout="blocked").T, shared((tile_q, head_dim))
    row_max, row_sum = shared(tile_q), shared(tile_q)

    driver, workers = warp_group(0, driver_warps), warp_group(driver_warps, num_warps() - driver_warps)
    products_done, softmaxes_done = event(driver), event(workers)
    grid = blocks(batch, heads, cdiv(seqlen, tile_q))

    def key_tiles(first):
        seen = max(0, min(seqlen_k, first + tile_q + seqlen_k - seqlen)) if causal else seqlen_k
        return cdiv(seen, tile_k)

    with driver, stage("drive"):
        trip = 0
        for b, h, tile in grid:
            first, kv_head = tile * tile_q, h // (heads // kv_heads)
            steps = key_tiles(first)
            async_copy(q[b, first : first + tile_q, h], to=q_tile)
            for j in range(steps + 1):
                start = j * tile_k
                if j < steps:
                    async_copy(k[b, start : start + tile_k, kv_head], to=k_tile)
                    async_matmul(q_tile, k_tile.T, to=s_tiles[j % 2].T, scale=scale)
                else:
                    async_wait()
                products_done.signal(2 * trip)
                if j > 0:
                    async_copy(v[b, start - tile_k : start, kv_head], to=v_tile)
                    softmaxes_done.wait(trip)
                    async_matmul(s_tiles[(j - 1) % 2].T, v_tile, to=pv)
                else:
                    async_wait()
                products_done.signal(2 * trip + 1)
                trip += 1
        async_wait()
        products_done.signal(2 * trip)

    with workers:
        trip = 0
        for b, h, tile in grid:
            first = tile * tile_q
            steps, shift = key_tiles(first), first + seqlen_k - seqlen  # query i sees keys up to i + shift
            acc[:], row_max[:], row_sum[:] = 0.0, -inf, 0.0
            for j in range(steps):
                s, start = s_tiles[j % 2].T, j * tile_k
                with stage("wait_qk"):
                    products_done.wait(2 * trip + 1)
                if start + tile_k > (min(seqlen_k, shift + 1) if causal else seqlen_k):
                    with stage("mask"):
                        key = start + arange(tile_k)
                        visible = key < seqlen_k
                        if causal:
                            visible &= key <= shift + arange(tile_q)[:, None]
                        s[:] = where(visible, s, -inf)
                debug_tile("s", s)
                with stage("softmax"):
                    factor = online_softmax(s, row_max, row_sum)  # S becomes P
                debug_tile("row_max", row_max)
                debug_tile("p", s)
                debug_tile("row_sum", row_sum)
                if j == 0:
                    debug_tile("o_before_pv", acc)
                else:
                    with stage("wait_pv"):
                        products_done.wait(2 * trip + 2)
                    debug_tile("o_after_pv", acc + pv, trip=(j - 1, steps))
                    with stage("rescale"):
                        acc[:] = (acc + pv) * factor[:, None]
                    debug_tile("o_before_pv", acc)
                trip += 1
                softmaxes_done.signal(trip)

            if steps > 0:
                with stage("wait_pv"):
                    products_done.wait(2 * trip + 2)
                acc += pv
                debug_tile("o_after_pv", acc, trip=(steps - 1, steps))
            trip += 1
            with stage("store_o"):
                o[b, first : first + tile_q, h] = acc * where(row_sum == 0, 0.0, 1 / row_sum)[:, None]
                lse[b, h, first : first + tile_q] = row_max + log(row_sum)
