"""The host side of prefill_specialised: its checks, the sizes that fit a machine, and its reference."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hosts.reference import Matrix, attention_reference, check_sizes, settled_scale
from simt import SimtError
from simt.lang import cdiv

CONSUMERS = 2
# A consumer's queries and a trip's keys, the fastest first. 48 x 48 gives each of 12 warps three squares.
_TILE_SIZES = ((48, 48), (48, 32), (48, 16), (24, 32), (24, 16), (16, 16), (16, 8), (8, 8))
_ROW_VECTORS, _SPARE_BYTES = 8, 1024  # with room for pads, events and alignment


def settle_sizes(
    config: Mapping[str, Any],
    seqlen: int,
    seqlen_k: int,
    head_dim: int,
    tile_q: int | None = None,
    tile_k: int | None = None,
    buffers: int = 1,
    consumer_warps: int | None = None,
) -> dict[str, int]:
    """The tile sizes and the warps of a consumer, or the reason why this machine cannot run the kernel."""
    check_sizes(tile_q=tile_q, tile_k=tile_k, buffers=buffers, consumer_warps=consumer_warps)
    cure = "run with --config virgo-flash"
    if (
        not config["gemmini.units"]
        or config["gemmini.element"] != "fp32"
        or config["smem.scope"] != "cluster"
    ):
        raise SimtError(
            "this kernel needs the DMA of an fp32 Gemmini unit, which the machine lacks", cure=cure
        )
    if config["warps"] <= CONSUMERS:
        raise SimtError(f"three warp groups need 3 warps on each core, not {config['warps']}", cure=cure)
    if head_dim % (piece := 2 * config["gemmini.dim"]):
        cause = f"head_dim cannot be {head_dim}, as the DMA moves {piece} bf16 elements at a time"
        raise SimtError(cause, cure=f"give a multiple of {piece}")
    most_warps = (config["warps"] - 1) // CONSUMERS * config["cores"]
    if consumer_warps and (consumer_warps > most_warps or consumer_warps % config["cores"]):
        cure = f"give a multiple of {config['cores']}, up to {most_warps}"
        raise SimtError(f"consumer_warps cannot be {consumer_warps}", cure=cure)

    for most_queries, most_keys in _TILE_SIZES:
        rows = tile_q or min(most_queries, 8 * cdiv(seqlen, 8 * CONSUMERS))
        keys = tile_k or min(most_keys, 8 * cdiv(seqlen_k, 8))
        words = CONSUMERS * rows * (2 * head_dim + keys + _ROW_VECTORS) + buffers * keys * (2 * head_dim + 1)
        needed = 4 * words + 2 * (CONSUMERS * rows + 2 * keys) * head_dim + _SPARE_BYTES
        if needed <= 1024 * config["smem.size_kib"]:
            return {"tile_q": rows, "tile_k": keys, "consumer_warps": consumer_warps or most_warps}
    raise SimtError(
        f"tiles of {rows} queries and {keys} keys need {cdiv(needed, 1024)} KiB of shared memory, "
        f"but the machine has {config['smem.size_kib']} KiB",
        cure="use smaller tiles or fewer buffers, or a machine with a larger smem.size_kib",
    )


def prepare(
    config: Mapping[str, Any],
    q: NDArray[Any],
    k: NDArray[Any],
    v: NDArray[Any],
    scale: float | None,
    tile_q: int | None,
    tile_k: int | None,
    buffers: int,
    consumer_warps: int | None,
) -> dict[str, Any]:
    (_, seqlen, heads, head_dim), (_, seqlen_k, kv_heads, _) = q.shape, k.shape
    for name, values in (("q", q), ("k", k), ("v", v)):
        if len(odd := np.argwhere(~np.isfinite(values))):
            cause = f"{name}{odd[0].tolist()} is not finite, and the DMA could change the element beside it"
            raise SimtError(cause, cure="give finite inputs, or use flash_attention")
    sizes = settle_sizes(config, seqlen, seqlen_k, head_dim, tile_q, tile_k, buffers, consumer_warps)
    return {"scale": settled_scale(heads, kv_heads, head_dim, scale), **sizes}


def reference(
    q: Matrix, k: Matrix, v: Matrix, causal: bool, scale: float, tile_q: int, tile_k: int, dump_block: int
) -> dict[str, Any]:
    """o and lse, and the stages of the first consumer in the block that is dumped."""
    batch, seqlen, heads, _ = q.shape
    grid = (batch * heads, cdiv(seqlen, CONSUMERS * tile_q))
    head, tile = divmod(dump_block % math.prod(grid), grid[1])
    dumped = head * cdiv(seqlen, tile_q) + CONSUMERS * tile
    return attention_reference(q, k, v, causal, scale, tile_q, tile_k, dumped)
