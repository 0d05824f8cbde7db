"""Flash attention with both products on Muon's MX-Gemmini, in fp8.

Scores are in powers of two and maxima are whole numbers, so every rescaling is exact.
"""

from math import inf, log
from typing import Literal

from hosts.attention import FOUR, LOWEST, TILE_K, TILE_Q, macs, prepare, reference, tolerance

from simt.lang import (
    In,
    Out,
    arange,
    bf16,
    bitcast,
    blocks,
    cdiv,
    ceil,
    debug_tile,
    f32,
    from_function,
    i32,
    kernel,
    log2,
    maximum,
    mx_matmul,
    row_max,
    row_sum,
    shared,
    stage,
    u8,
    unrolled,
    where,
)

GROUPS = TILE_K // 32
FROM_HOST = In("u8[1]", optional=True)  # `prepare` makes these of q, k and v


def power_of_two(power):
    return bitcast(i32(maximum(power, -127.0) + 127.0) << 23, f32)


def decoded(codes):
    """Of fp8 codes with no sign."""
    is_small = codes < 8
    return bitcast((where(is_small, codes + 8, codes) << 20) + (120 << 23), f32) - where(
        is_small, 2.0**-6, 0.0
    )


def encoded(powers):
    """4 x 2^power in fp8. A code is close to eight times its value's logarithm, so it needs no exp."""
    rounded = bitcast(powers * 8 - 0.5 + (2.0**23 + FOUR), i32)  # a conversion would meet the FPU's defect
    return u8(maximum(rounded, 150 << 23))


def of_group(table):
    """[group, query] as [query, key]."""
    return from_function(lambda i, j: table[j >> 5, i], (TILE_Q, TILE_K))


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
    against: Literal["unit", "float64"] = "unit",
):
    """Flash attention in fp8, on Muon's MX-Gemmini."""
    width = v_codes.shape[-1]
    s, p = shared((TILE_Q, TILE_K), bf16), shared((TILE_Q, TILE_K), u8)
    pv, acc = shared((TILE_Q, width), bf16), shared((TILE_Q, width))
    tops, weights = shared((GROUPS, TILE_Q)), shared((GROUPS, TILE_Q))
    top, factor, total = shared(TILE_Q), shared(TILE_Q), shared(TILE_Q)

    for b, h, tile in blocks(batch, heads, cdiv(seqlen, TILE_Q)):
        first, kv_head = tile * TILE_Q, h // (heads // kv_heads)
        shift = first + seqlen_k - seqlen  # a causal query i of this tile sees the keys up to i + shift
        acc[:], top[:], total[:] = 0.0, LOWEST, 0.0

        for trip in range(cdiv(min(seqlen_k, shift + TILE_Q) if causal else seqlen_k, TILE_K)):
            step = min(trip, cdiv(seqlen_k, TILE_K) - 1)  # which shows that the DMA stays inside
            with stage("qk"):
                mx_matmul(
                    q_codes[b, h, tile],
                    k_codes[b, kv_head, step],
                    q_scale[b, h, tile],
                    k_scale[b, kv_head, step],
                    to=s,
                )
                if causal or seqlen_k % TILE_K:
                    key = step * TILE_K + arange(TILE_K)
                    visible = key < seqlen_k
                    if causal:
                        visible &= key <= shift + arange(TILE_Q)[:, None]
                    s[:] = where(visible, s, -inf)
            debug_tile("s", s)
            with stage("maxima"):
                new_top = top
                for g in unrolled(GROUPS):
                    tops[g] = ceil(maximum(row_max(s[:, 32 * g : 32 * g + 32]), LOWEST))
                for g in unrolled(GROUPS):
                    new_top = maximum(new_top, tops[g])
                factor[:] = power_of_two(top - new_top)
                top[:] = new_top
                weights[:] = power_of_two(tops - top - 2)
            debug_tile("row_max", top)
            with stage("softmax"):
                p[:] = encoded(s - of_group(tops))
                total[:] = total * factor + row_sum(decoded(i32(p)) * of_group(weights))
                p_scale = u8(bitcast(weights, i32) >> 23)
            debug_tile("p", p)
            debug_tile("p_scale", p_scale)
            debug_tile("row_sum", total)
            with stage("pv"):
                mx_matmul(p, v_codes[b, kv_head, step], p_scale, v_scale[b, kv_head, step], to=pv)
            debug_tile("pv", pv)
            with stage("rescale"):
                acc[:] = acc * factor[:, None] + pv
            debug_tile("o_after_pv", acc)

        with stage("store_o"):
            factor[:] = where(total == 0, 0.0, 1 / total)
            o[b, first : first + TILE_Q, h] = acc[:, :head_dim] * factor[:, None]
            lse[b, h, first : first + TILE_Q] = (top + log2(total)) * log(2)
