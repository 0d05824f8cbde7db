"""The host side of `flash_attention_mx`: quantisation, and its two references."""

import math
from collections import defaultdict

import ml_dtypes
import numpy as np

from simt import Expected, SimtError
from simt.lang import cdiv

from .unit import DTYPES, FP8, product, values

TILE_Q, TILE_K = 64, 128
LOWEST = -(2.0**100)  # the maximum of no scores
_GAIN = 1.03  # the array cuts each product to 4 bits, which takes 3 % off it on average
FOUR = 72  # as an fp8 code
EXCESS = 0.057  # the mean of log2(1 + f) - f, by which a code that is made without exp is too large


def quantised(x):
    """Codes, and a scale for every 32 rows. Values stay below 4, so 16 products cannot overflow the array."""
    groups = x.reshape(*x.shape[:-2], -1, 32, x.shape[-1])
    powers = (np.frexp(abs(groups).max(-2))[1] - 2).clip(-127, 127)
    codes = np.ldexp(groups, -powers[..., None, :]).clip(-3.75, 3.75).astype(DTYPES[FP8]).view(np.uint8)
    return codes.reshape(x.shape), (powers + 127).astype(np.uint8)


def _tiles(x, rows, multiple=64, least=64):
    """As [batch, head, tile, row, column], padded with zeros."""
    width = max(cdiv(x.shape[3], multiple) * multiple, least)
    x = np.pad(x.astype(np.float64), ((0, 0), (0, -x.shape[1] % rows), (0, 0), (0, width - x.shape[3])))
    return x.reshape(len(x), -1, rows, *x.shape[2:]).transpose(0, 3, 1, 2, 4)


def _operands(q, k, v, scale):
    """The unit makes K Q^T and V^T P^T, so Q and V are transposed."""
    q_codes, q_scale = quantised(_tiles(q, TILE_Q).swapaxes(-1, -2) * (_GAIN * scale * math.log2(math.e)))
    k_codes, k_scale = quantised(_tiles(k, TILE_K).swapaxes(-1, -2))
    ones = np.ones((*v.shape[:-1], 1))  # as a further column, which makes the unit sum the rows of P
    v_codes, v_scale = quantised(
        _tiles(np.concatenate([_GAIN * v.astype(np.float64), ones], -1), TILE_K, 16, 32)
    )
    codes = {"q_codes": q_codes, "k_codes": k_codes.swapaxes(-1, -2), "v_codes": v_codes.swapaxes(-1, -2)}
    arrays = codes | {"q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale}
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def prepare(q, k, v, heads, kv_heads, head_dim, scale, **others):
    if heads % kv_heads:
        cause = f"{heads} query heads cannot share {kv_heads} key and value heads equally"
        raise SimtError(cause, cure="make heads a multiple of kv_heads")
    if head_dim > 128:
        raise SimtError(f"flash_attention_mx cannot take head_dim={head_dim}", cure="give at most 128")
    scale = head_dim**-0.5 if scale is None else scale
    for name, given in (("q", q), ("k", k), ("v", v), ("scale", scale)):
        if not np.isfinite(given).all():
            raise SimtError(
                f"{name} has an infinity or a NaN, which the unit lacks", cure="give finite numbers"
            )
    operands = _operands(q, k, v, scale)
    for name in operands:
        if others[name] is not None:
            raise SimtError(f"{name} is made by the host side", cure="give only q, k and v")
    return {"scale": scale, "q": None, "k": None, "v": None, **operands}


def _visible(queries, keys, seqlen, seqlen_k, causal):
    return (keys < seqlen_k) & ((keys <= queries[:, None] + seqlen_k - seqlen) | (not causal))


def macs(batch, seqlen, seqlen_k, heads, head_dim, causal):
    seen = np.maximum(np.arange(seqlen) + 1 + seqlen_k - seqlen, 0).sum() if causal else seqlen * seqlen_k
    return 2 * batch * heads * int(seen) * head_dim


def tolerance(against):
    return 1e-5 if against == "unit" else 0.5


def _power_of_two(power):
    return np.where(power > -127, np.exp2(power.astype(np.float64)), 0)


def _bf16(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def _on_the_unit(operands, place, kv_place, visible, head_dim):
    """A block's o, lse and stages. `visible` has a mask for each trip."""
    q, q_scale = values(operands["q_codes"][place].T, FP8), operands["q_scale"][place]
    k, k_scale, v, v_scale = (
        operands[name][kv_place] for name in ("k_codes", "k_scale", "v_codes", "v_scale")
    )
    top, acc = np.full(TILE_Q, LOWEST, np.float32), np.zeros((TILE_Q, v.shape[1]))
    stages = defaultdict(list)
    for step, mask in enumerate(visible):
        s = np.where(mask, product(q, values(k[step].T, FP8), q_scale, k_scale[step]), -np.inf).astype(
            np.float32
        )
        tops = np.rint(np.maximum(s.reshape(TILE_Q, -1, 32).max(-1), np.float32(LOWEST)) + 0.5)
        old_top, top = top, np.maximum(top, tops.max(-1))
        factor, powers = _power_of_two(old_top - top), tops - top[:, None] - 2
        p = np.maximum(np.rint(_bf16(s - tops.repeat(32, 1)) * 8) + FOUR, 0).astype(np.uint8)
        p_scale = np.maximum(powers.T + 127, 0).astype(np.uint8)
        pv = product(values(p, FP8), values(v[step].T, FP8), p_scale, v_scale[step])
        acc = acc * factor[:, None] + pv
        total = acc[:, head_dim]
        for name, tile in {"s": s, "p": p, "p_scale": p_scale, "pv": pv[:, :head_dim]}.items():
            stages[name].append(Expected(tile, is_exact=True))
        for name, tile in {"row_max": top, "row_sum": total, "o_after_pv": acc[:, :head_dim]}.items():
            stages[name].append(tile)
    return (
        acc / np.where(total == 0, 1, total)[:, None],
        (top + np.log2(total) - EXCESS) * math.log(2),
        stages,
    )


def _in_float64(q, k, v, visible):
    s = np.where(visible, q @ k.T, -np.inf)
    top = s.max(-1, keepdims=True, initial=LOWEST)
    p = np.exp(s - top)
    total = p.sum(-1, keepdims=True)
    return p @ v / np.where(total == 0, 1, total), (top + np.log(total))[:, 0], {}


def reference(q, k, v, causal, scale, against, dump_block):
    (batch, seqlen, heads, head_dim), (_, seqlen_k, kv_heads, _) = q.shape, k.shape
    operands, o, lse = _operands(q, k, v, scale), np.empty(q.shape), np.empty((batch, heads, seqlen))
    expected = {"o": o, "lse": lse}
    for block, (b, h, tile) in enumerate(np.ndindex(batch, heads, cdiv(seqlen, TILE_Q))):
        first, kv_head = tile * TILE_Q, h // (heads // kv_heads)
        rows, count = slice(first, first + TILE_Q), min(TILE_Q, seqlen - first)
        seen = min(seqlen_k, max(first + TILE_Q + seqlen_k - seqlen, 1)) if causal else seqlen_k
        keys = np.arange(cdiv(seen, TILE_K) * TILE_K)
        visible = _visible(first + np.arange(TILE_Q), keys, seqlen, seqlen_k, causal)
        if against == "unit":
            masks = [visible[:, start : start + TILE_K] for start in keys[::TILE_K]]
            output, sums, stages = _on_the_unit(operands, (b, h, tile), (b, kv_head), masks, head_dim)
        else:
            tiles = scale * q[b, rows, h], k[b, :seen, kv_head], v[b, :seen, kv_head]
            output, sums, stages = _in_float64(*tiles, visible[:count, :seen])
        o[b, rows, h], lse[b, h, rows] = output[:count, :head_dim], sums[:count]
        if block == dump_block:
            expected |= stages
    if against == "float64":  # a bf16 tile has a tolerance of its own
        expected["o"] = Expected(o, atol=tolerance(against) * abs(o).max())
    return expected
