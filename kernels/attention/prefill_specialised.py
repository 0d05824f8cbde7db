"""Attention by specialised warps. Its host side, with the fp64 reference, is in hosts/specialised.py."""

from math import inf
from typing import Literal

from hosts.freedom import within_fp32
from hosts.reference import attention_macs
from hosts.specialised import CONSUMERS, prepare, reference

from simt.lang import (
    In,
    Out,
    arange,
    async_copy,
    async_wait,
    bf16,
    blocks,
    cdiv,
    debug_tile,
    event,
    kernel,
    log,
    minimum,
    num_warps,
    online_softmax,
    shared,
    stage,
    warp_group,
    where,
)

# Lanes write K along its rows and read it down its columns. In plain rows, those reads meet in one sub-bank.
K_LAYOUTS = {
    "padded": {"layout": "row", "pad": 1},
    "swizzled": {"layout": "swizzled"},
    "column": {"layout": "column"},
    "row": {"layout": "row"},
}


class Ring:
    """fp32 buffers that the producer fills in turn. Events count the tiles, through the whole run.

    With no overlap, a consumer frees a buffer only when it wants the next tile, and so waits for each load.
    """

    def __init__(self, buffers, shape, producer, consumers, overlap, **layout):
        self.arrived, self.slots = shared(shape, bf16), shared((buffers, *shape), **layout)
        self.full, self.empty, self.lead = event(producer), event(*consumers), buffers if overlap else 0

    def fill(self, number, source):
        if not self.lead:
            self.wait_empty(number)
        with stage("dma"):
            async_copy(source, to=self.arrived)
            async_wait()
        if self.lead:
            self.wait_empty(number)
        with stage("widen"):  # once, and not for each of the products' many reads
            self.slots[number % len(self.slots)] = self.arrived
            self.full.signal(number + 1)

    def wait_empty(self, number):
        with stage("wait_empty"):
            self.empty.wait(number + 1 - self.lead)

    def take(self, number):
        with stage("wait_full"):
            if not self.lead:
                self.empty.signal(number + 1)
            self.full.wait(number + 1)
        return self.slots[number % len(self.slots)]

    def free(self, number):
        if self.lead:
            self.empty.signal(number + 1)

    def skip_to(self, number):
        self.empty.signal(number)


@kernel(prepare=prepare, reference=within_fp32(reference), macs=attention_macs, tolerance=1e-4)
def prefill_specialised(
    q: In("bf16[batch, seqlen, heads, head_dim]"),
    k: In("bf16[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    v: In("bf16[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    o: Out("bf16[batch, seqlen, heads, head_dim]"),
    lse: Out("f32[batch, heads, seqlen]"),
    *,
    batch: int = 1,
    seqlen: int = 192,
    seqlen_k: int | None = None,
    heads: int = 2,
    kv_heads: int | None = None,
    head_dim: int = 128,
    causal: bool = True,
    scale: float | None = None,
    tile_q: int | None = None,
    tile_k: int | None = None,
    buffers: int = 1,
    overlap: bool = True,
    layout: Literal["padded", "swizzled", "column", "row"] = "column",
    consumer_warps: int | None = None,
):
    """Causal bf16 attention in which one warp group loads and widens Q, K and V while two others compute."""
    spare = num_warps() - CONSUMERS * consumer_warps
    producer = warp_group(0, spare)
    consumers = [warp_group(spare + i * consumer_warps, consumer_warps) for i in range(CONSUMERS)]
    q_rings = [Ring(1, (tile_q, head_dim), producer, [consumer], overlap) for consumer in consumers]
    k_ring = Ring(buffers, (tile_k, head_dim), producer, consumers, overlap, **K_LAYOUTS[layout])
    v_ring = Ring(buffers, (tile_k, head_dim), producer, consumers, overlap)
    block_q = CONSUMERS * tile_q
    grid = blocks(batch, heads, cdiv(seqlen, block_q))

    def keys_seen(query):
        return minimum(query + 1 + seqlen_k - seqlen, seqlen_k) if causal else seqlen_k

    def trips_for(first, count):
        """The tiles of keys that these queries see. Those after them are wholly masked, and are skipped."""
        return cdiv(max(keys_seen(first + count - 1), 0), tile_k) if first < seqlen else 0

    with producer:
        blocks_done, tiles_done = 0, 0
        for b, h, tile in grid:
            for role, q_ring in enumerate(q_rings):
                first = tile * block_q + role * tile_q
                q_ring.fill(blocks_done, q[b, first : first + tile_q, h])
            kv_head, trips = h // (heads // kv_heads), trips_for(tile * block_q, block_q)
            for trip in range(trips):
                k_ring.fill(tiles_done + trip, k[b, trip * tile_k : (trip + 1) * tile_k, kv_head])
                v_ring.fill(tiles_done + trip, v[b, trip * tile_k : (trip + 1) * tile_k, kv_head])
            blocks_done, tiles_done = blocks_done + 1, tiles_done + trips

    def consume(role, dump):
        acc = shared((tile_q, head_dim))
        s, row_max, row_sum = shared((tile_q, tile_k)), shared(tile_q), shared(tile_q)

        blocks_done, tiles_done = 0, 0
        for b, h, tile in grid:
            first = tile * block_q + role * tile_q
            acc[:], row_max[:], row_sum[:] = 0.0, -inf, 0.0
            q_tile, trips = q_rings[role].take(blocks_done), trips_for(first, tile_q)

            for trip in range(trips):
                k_tile = k_ring.take(tiles_done + trip)
                with stage("qk"):
                    scores, start = q_tile @ k_tile.T * scale, trip * tile_k
                    if start + tile_k <= keys_seen(first):  # even the first query sees it all
                        s[:] = scores
                    else:
                        visible = start + arange(tile_k) < keys_seen(first + arange(tile_q)[:, None])
                        s[:] = where(visible, scores, -inf)
                    k_ring.free(tiles_done + trip)
                    if trip == trips - 1:  # the next block's queries can load during the rest of this trip
                        q_rings[role].free(blocks_done)
                dump("s", s)
                with stage("softmax"):
                    factor = online_softmax(s, row_max, row_sum)  # S becomes P
                dump("row_max", row_max)
                dump("p", s)
                dump("row_sum", row_sum)
                rescaled = acc * factor[:, None]
                dump("o_before_pv", rescaled)
                v_tile = v_ring.take(tiles_done + trip)
                with stage("pv"):
                    acc[:] = rescaled + s @ v_tile
                    v_ring.free(tiles_done + trip)
                dump("o_after_pv", acc)

            q_rings[role].free(blocks_done)
            blocks_done, tiles_done = blocks_done + 1, tiles_done + trips_for(tile * block_q, block_q)
            k_ring.skip_to(tiles_done)
            v_ring.skip_to(tiles_done)
            with stage("store_o"):
                row_max[:] = row_max + log(row_sum)
                row_sum[:] = where(row_sum == 0, 0.0, 1 / row_sum)
                o[b, first : first + tile_q, h] = acc * row_sum[:, None]
                lse[b, h, first : first + tile_q] = row_max

    for role, consumer in enumerate(consumers):
        with consumer:
            consume(role, dump=debug_tile if role == 0 else lambda name, tile: None)
