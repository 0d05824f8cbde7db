"""Adding tokens to a paged cache, with rotary embedding of neighbouring pairs."""

from math import gcd, inf
from typing import Literal

import numpy as np
from hosts.caches import check_distinct, check_table, random_lengths, random_table

from simt import SimtError
from simt.attention import check_range
from simt.lang import (
    In,
    InOut,
    blocks,
    cdiv,
    debug_tile,
    f32,
    from_function,
    kernel,
    num_threads,
    stage,
    thread_id,
    unrolled,
)


def some_lengths(rng, batch, max_pages, page_size, seqlen_new):
    return random_lengths(rng, batch, (max_pages or 0) * page_size - seqlen_new)


def some_queries(rng, batch, seqlen_new, heads, head_dim):
    return rng.standard_normal((batch, seqlen_new, max(heads, 0), head_dim))


def angles(position, rotary_dim, rotary_base):
    if not 0 < rotary_base < inf:
        raise SimtError(f"rotary_base cannot be {rotary_base}", cure="give a positive, finite number")
    return position[..., None] * rotary_base ** (-np.arange(0, rotary_dim, 2) / max(rotary_dim, 1))


def positions_of(seqlen_kv, seqlen_new):
    return seqlen_kv[:, None] + np.arange(seqlen_new)


def slots_of(block_table, position, page_size):
    return np.take_along_axis(block_table, position // page_size, 1) * page_size + position % page_size


def prepare(block_table, seqlen_kv, rotary_cos, rotary_sin, pages, page_size, seqlen_new, head_dim, **others):
    check_table(block_table, seqlen_kv, pages, page_size, seqlen_new)
    position = positions_of(seqlen_kv, seqlen_new)
    check_distinct("block_table", slots_of(block_table, position, page_size))
    if head_dim % 2:
        raise SimtError(f"head_dim cannot be {head_dim}: elements are stored in pairs", cure="make it even")
    if (rotary_cos is None) != (rotary_sin is None):
        raise SimtError("only one of rotary_cos and rotary_sin is given", cure="give both, or neither")
    widest, rotary_dim = head_dim if rotary_cos is None else 2 * rotary_cos.shape[1], others["rotary_dim"]
    rotary_dim = widest if rotary_dim is None else rotary_dim
    if rotary_dim % 2 or not 0 <= rotary_dim <= min(widest, head_dim):
        cure = f"give an even number from 0 to {min(widest, head_dim)}"
        raise SimtError(f"rotary_dim cannot be {rotary_dim}", cure=cure)
    if rotary_cos is not None:
        why = f"rotary_cos has {len(rotary_cos)} positions, with {seqlen_new} to append"
        check_range("seqlen_kv", seqlen_kv, 0, len(rotary_cos) - seqlen_new, why)
    elif rotary_dim:
        table = angles(np.arange(position.max() + 1), rotary_dim, others["rotary_base"])
        return {"rotary_dim": rotary_dim, "rotary_cos": np.cos(table), "rotary_sin": np.sin(table)}
    return {"rotary_dim": rotary_dim}


def reference(q, k_new, v_new, k_cache, v_cache, block_table, seqlen_kv, rotary_dim, page_size, **others):
    position = positions_of(seqlen_kv, k_new.shape[1])
    if others["rotary_cos"] is None:
        turns = np.exp(1j * angles(position, rotary_dim, others["rotary_base"]))
    else:
        turns = (others["rotary_cos"] + 1j * others["rotary_sin"])[position, : rotary_dim // 2]

    def rotated(x):
        x.view(complex)[..., : rotary_dim // 2] *= turns[:, :, None]
        return x

    slots = slots_of(block_table, position, page_size)
    k_cache[np.divmod(slots, page_size)], v_cache[np.divmod(slots, page_size)] = rotated(k_new), v_new
    results = {"position": position, "slot": slots, "k_cache": k_cache, "v_cache": v_cache}
    return results if q is None else {**results, "q": rotated(q)}


@kernel(prepare=prepare, reference=reference, tolerance=1e-4)
def append_kv(
    k_new: In("dtype[batch, seqlen_new, kv_heads, head_dim]"),
    v_new: In("dtype[batch, seqlen_new, kv_heads, head_dim]"),
    k_cache: InOut("dtype[pages, page_size, kv_heads, head_dim]"),
    v_cache: InOut("dtype[pages, page_size, kv_heads, head_dim]"),
    block_table: In("i32[batch, max_pages]", optional=True, default=random_table),
    seqlen_kv: In("i32[batch]", optional=True, default=some_lengths),
    q: InOut("dtype[batch, seqlen_new, heads, head_dim]", optional=True, default=some_queries),
    rotary_cos: In("f32[positions, rotary_pairs]", optional=True),
    rotary_sin: In("f32[positions, rotary_pairs]", optional=True),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 4,
    seqlen_new: int = 4,
    pages: int = 64,
    page_size: int = 16,
    max_pages: int | None = None,
    heads: int = 8,
    kv_heads: int = 2,
    head_dim: int = 128,
    rotary_dim: int | None = None,
    rotary_base: float = 10000.0,
    positions: int | None = None,
    rotary_pairs: int | None = None,
):
    """Append keys and values to a KV cache in pages, and give keys and queries their rotary embedding."""

    def position_of(b, t):
        return seqlen_kv[b] + t

    def slot_of(b, t):
        position = position_of(b, t)
        return block_table[b, position // page_size] * page_size + position % page_size

    debug_tile("position", from_function(position_of, (batch, seqlen_new)))
    debug_tile("slot", from_function(slot_of, (batch, seqlen_new)))
    k_slots, v_slots = k_cache.reshape(-1, kv_heads, head_dim), v_cache.reshape(-1, kv_heads, head_dim)
    pairs = head_dim // 2
    shares = batch * seqlen_new * pairs  # a thread takes one pair of columns of one token, in every head

    for block in blocks(cdiv(shares, num_threads())):
        share = block * num_threads() + thread_id()
        if share < shares:
            b, t, pair = share // pairs // seqlen_new, share // pairs % seqlen_new, share % pairs
            with stage("find_slot"):
                slot, turn = slot_of(b, t), None
                if rotary_dim:
                    at = position_of(b, t), min(pair, rotary_dim // 2 - 1)
                    turn = (rotary_cos[at], rotary_sin[at], pair < rotary_dim // 2)
            with stage("store_kv"):
                move_pair(k_new[b, t], k_slots[slot], 2 * pair, turn)
                move_pair(v_new[b, t], v_slots[slot], 2 * pair, None)
            if q is not None and rotary_dim:
                with stage("rotate_q"):
                    move_pair(q[b, t], q[b, t], 2 * pair, turn)


def move_pair(source, target, d, turn):
    """Copy columns d and d + 1 of each head, turned by a cosine and a sine if its third item says so."""
    at_once = gcd(len(source), 4 if source.dtype == f32 else 2)  # heads whose loads overlap
    for first in range(0, len(source), at_once):
        pairs = [(source[first + h, d], source[first + h, d + 1]) for h in unrolled(at_once)]
        if turn:
            cos, sin, is_turned = turn
            if is_turned:
                pairs = [(x * cos - y * sin, x * sin + y * cos) for x, y in pairs]
        for h, pair in enumerate(pairs):
            target[first + h, d : d + 2] = pair
