"""Flash attention in Python. Its host side, with the fp64 reference, is in _attention.py."""

from math import inf

from hosts.freedom import within_fp32
from hosts.reference import attention_macs, attention_reference, prepare_attention

from simt.lang import (
    In,
    Out,
    arange,
    blocks,
    cdiv,
    debug_tile,
    kernel,
    log,
    online_softmax,
    shared,
    stage,
    where,
)


@kernel(
    prepare=prepare_attention, reference=within_fp32(attention_reference), macs=attention_macs, tolerance=1e-4
)
def flash_attention(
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
):
    """Flash attention in Python: softmax(scale Q K^T) V, and each row's log-sum-exp."""
    q_tile = shared((tile_q, head_dim))
    k_tile, v_tile = shared((tile_k, head_dim)), shared((tile_k, head_dim))
    s, acc = shared((tile_q, tile_k)), shared((tile_q, head_dim))
    row_max, row_sum = shared(tile_q), shared(tile_q)

    for b, h, tile in blocks(batch, heads, cdiv(seqlen, tile_q)):
        first, kv_head = tile * tile_q, h // (heads // kv_heads)
        shift = first + seqlen_k - seqlen  # a causal query i of this tile sees the keys up to i + shift
        with stage("load_q"):
            q_tile[:] = q[b, first : first + tile_q, h] * scale
            acc[:], row_max[:], row_sum[:] = 0.0, -inf, 0.0

        for start in range(0, min(seqlen_k, shift + tile_q) if causal else seqlen_k, tile_k):
            with stage("load_kv"):
                k_tile[:] = k[b, start : start + tile_k, kv_head]
                v_tile[:] = v[b, start : start + tile_k, kv_head]
            with stage("qk"):
                key = start + arange(tile_k)
                visible = key < seqlen_k
                if causal:
                    visible &= key <= shift + arange(tile_q)[:, None]
                s[:] = where(visible, q_tile @ k_tile.T, -inf)
            debug_tile("s", s)
            with stage("softmax"):
                factor = online_softmax(s, row_max, row_sum)  # S becomes P
            debug_tile("row_max", row_max)
            debug_tile("p", s)
            debug_tile("row_sum", row_sum)
            rescaled = acc * factor[:, None]
            debug_tile("o_before_pv", rescaled)
            with stage("pv"):
                acc[:] = rescaled + s @ v_tile
            debug_tile("o_after_pv", acc)

        with stage("store_o"):
            o[b, first : first + tile_q, h] = acc * where(row_sum == 0, 0.0, 1 / row_sum)[:, None]
            lse[b, h, first : first + tile_q] = row_max + log(row_sum)
