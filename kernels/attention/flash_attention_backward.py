"""The gradients of flash attention. Its host side, with the fp64 reference, is in hosts/backward.py.

The cores have no atomics, so each element of a gradient belongs to one block: a first loop takes tiles of
keys, for dK and dV, and a second takes tiles of queries, for dQ. Both work P and dS out afresh from `lse`.
"""

from math import inf

from hosts.backward import backward_macs, backward_reference, forward_lse, forward_o, prepare_backward

from simt.lang import In, Out, arange, blocks, cdiv, debug_tile, exp, kernel, row_sum, shared, stage, where


@kernel(prepare=prepare_backward, reference=backward_reference, macs=backward_macs, tolerance=1e-4)
def flash_attention_backward(
    q: In("f32[batch, seqlen, heads, head_dim]"),
    k: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    v: In("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    o: In("f32[batch, seqlen, heads, head_dim]", default=forward_o),
    lse: In("f32[batch, heads, seqlen]", default=forward_lse),
    do: In("f32[batch, seqlen, heads, head_dim]"),
    dq: Out("f32[batch, seqlen, heads, head_dim]"),
    dk: Out("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
    dv: Out("f32[batch, seqlen_k or seqlen, kv_heads or heads, head_dim]"),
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
    """Flash attention's backward pass: the gradients of Q, K and V, given that of O."""
    q_tile, do_tile = shared((tile_q, head_dim)), shared((tile_q, head_dim))
    k_tile, v_tile = shared((tile_k, head_dim)), shared((tile_k, head_dim))
    p, ds = shared((tile_q, tile_k)), shared((tile_q, tile_k))
    row_lse, delta = shared(tile_q), shared(tile_q)
    dv_acc, acc = shared((tile_k, head_dim)), shared((max(tile_q, tile_k), head_dim))
    dk_acc, dq_acc = acc[:tile_k], acc[:tile_q]  # the two loops use it in turn
    group, shift = heads // kv_heads, seqlen_k - seqlen  # a causal query i sees the keys up to i + shift

    def load_queries(b, h, first):
        with stage("load_q"):
            rows = slice(first, first + tile_q)
            q_tile[:], do_tile[:], row_lse[:] = q[b, rows, h] * scale, do[b, rows, h], lse[b, h, rows]
            delta[:] = row_sum(do_tile * o[b, rows, h])

    def load_keys(b, kv_head, start):
        with stage("load_kv"):
            k_tile[:] = k[b, start : start + tile_k, kv_head]
            v_tile[:] = v[b, start : start + tile_k, kv_head]

    def find_p_and_ds(first, start):
        query, key = first + arange(tile_q)[:, None], start + arange(tile_k)
        visible = (query < seqlen) & (key < seqlen_k)
        if causal:
            visible &= key <= query + shift
        with stage("p"):
            p[:] = where(visible, exp(q_tile @ k_tile.T - row_lse[:, None]), 0.0)
        with stage("ds"):
            ds[:] = p * (do_tile @ v_tile.T - delta[:, None])
        return visible

    for b, kv_head, tile in blocks(batch, kv_heads, cdiv(seqlen_k, tile_k)):
        start = tile * tile_k
        load_keys(b, kv_head, start)
        dk_acc[:], dv_acc[:] = 0.0, 0.0
        skipped = max(start - shift, 0) // tile_q if causal else 0  # tiles that see none of these keys
        for trip in range(skipped * group, cdiv(seqlen, tile_q) * group):
            first = trip // group * tile_q
            load_queries(b, kv_head * group + trip % group, first)
            visible = find_p_and_ds(first, start)
            debug_tile("delta", delta)
            debug_tile("s", where(visible, q_tile @ k_tile.T, -inf))
            debug_tile("p", p)
            debug_tile("dp", do_tile @ v_tile.T)
            debug_tile("ds", ds)
            with stage("dv"):
                dv_acc += p.T @ do_tile
            with stage("dk"):
                dk_acc += ds.T @ q_tile
            debug_tile("dv_sum", dv_acc)
            debug_tile("dk_sum", dk_acc)
        with stage("store"):
            dk[b, start : start + tile_k, kv_head] = dk_acc
            dv[b, start : start + tile_k, kv_head] = dv_acc

    for b, h, tile in blocks(batch, heads, cdiv(seqlen, tile_q)):
        first = tile * tile_q
        load_queries(b, h, first)
        dq_acc[:] = 0.0
        for start in range(0, min(seqlen_k, first + tile_q + shift) if causal else seqlen_k, tile_k):
            load_keys(b, h // group, start)
            find_p_and_ds(first, start)
            with stage("dq"):
                dq_acc += ds @ k_tile
            debug_tile("dq_sum", dq_acc * scale)
        with stage("store"):
            dq[b, first : first + tile_q, h] = dq_acc * scale
