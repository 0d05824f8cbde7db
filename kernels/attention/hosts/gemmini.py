"""What attention on the systolic array needs of a machine, and the tile sizes that fit it."""

from collections.abc import Mapping
from typing import Any

from hosts.reference import check_sizes, settled_scale
from simt import SimtError
from simt.lang import cdiv

_TILE_SIZES = (
    (64, 64),
    (32, 128),
    (32, 64),
    (32, 32),
    (16, 32),
    (16, 16),
    (8, 16),
    (8, 8),
)  # the fastest first
_ROW_VECTORS = 12
_EVENT_BYTES = 512


def prepare_gemmini_attention(
    config: Mapping[str, Any],
    seqlen: int,
    seqlen_k: int,
    heads: int,
    kv_heads: int,
    head_dim: int,
    scale: float | None,
    tile_q: int | None,
    tile_k: int | None,
    driver_warps: int | None,
) -> dict[str, Any]:
    """Refuse a machine or a problem that the array does not suit, and settle what was left open."""
    scale = settled_scale(heads, kv_heads, head_dim, scale)
    check_sizes(tile_q=tile_q, tile_k=tile_k)
    has_unit = config["gemmini.units"] > 0 and config["smem.scope"] == "cluster"
    if not has_unit or config["gemmini.element"] != "fp32" or config["warps"] < 2:
        cause = "flash_attention_gemmini needs an fp32 Gemmini unit, and two or more warps in a core"
        raise SimtError(cause, cure="run it with --config virgo-flash, or run flash_attention")
    dim = config["gemmini.dim"]
    for name, size in (("head_dim", head_dim), ("tile_q", tile_q), ("tile_k", tile_k)):
        if size is not None and size % dim:
            cause = f"{name} cannot be {size}, as the array works on blocks of {dim} x {dim}"
            raise SimtError(cause, cure=f"give a multiple of {dim}, or run flash_attention")
    for most_queries, most_keys in _TILE_SIZES:
        rows = tile_q or dim * cdiv(min(most_queries, seqlen), dim)
        keys = tile_k or dim * cdiv(min(most_keys, seqlen_k), dim)
        words = (3 * rows + 2 * keys) * head_dim + 2 * rows * keys + _ROW_VECTORS * rows
        fits = 4 * words + _EVENT_BYTES <= 1024 * config["smem.size_kib"]
        if fits and 4 * rows * max(keys, head_dim) <= 1024 * config["gemmini.accumulator_kib"]:
            break
    warps = config["cores"] if driver_warps is None else driver_warps
    return {"scale": scale, "tile_q": rows, "tile_k": keys, "driver_warps": warps}
