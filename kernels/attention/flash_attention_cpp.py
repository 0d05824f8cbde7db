"""The host side of flash_attention_cpp.cpp, with an fp64 reference for each of its stages."""

from typing import Any

import numpy as np
from hosts.freedom import within_fp32
from hosts.reference import Matrix, online_stages, softmax_average

import simt

TILE = 64
ARGS, Q, K, V, OUT = 0x9FFF0000, 0xA0000000, 0xA1000000, 0xA2000000, 0xC0000000
SLOT = 16 << 20  # the size of an operand's region, and of a dump's
MAX_SEQLEN = SLOT // (4 * TILE)
TOLERANCE = 1e-4

# In the order that the kernel computes them. The last key tile's stages lie one slot higher.
STAGES = {
    "s": 0xD6000000,
    "row_max": 0xE0000000,
    "p": 0xD0000000,
    "row_sum": 0xE2000000,
    "o_before_pv": 0xD2000000,
    "o_after_pv": 0xD4000000,
}


@within_fp32
def reference(q: Matrix, k: Matrix, v: Matrix, scale: float, dump_tile: int) -> dict[str, Any]:
    """o by the plain formula, and the stages of one query tile for each key tile in turn."""
    queries = np.split(scale * q.astype(np.float64), len(q) // TILE)
    o = np.concatenate([softmax_average(tile @ k.T, v)[0] for tile in queries])
    return {**online_stages(queries[dump_tile] @ k.T, v, TILE), "o": o}


@simt.host_side(inputs={"q": "f32[seqlen, 64]", "k": "f32[seqlen, 64]", "v": "f32[seqlen, 64]"})
def flash_attention_cpp(
    host: simt.Host,
    q: Matrix,
    k: Matrix,
    v: Matrix,
    *,
    seqlen: int = 128,
    dumps: bool = True,
    dump_tile: int = 0,
) -> None:
    """Flash attention in C++, with both products on the tensor cores."""
    if (host.setting("tensor.style"), host.setting("tensor.input")) != ("hmma", "fp32"):
        cure = "use --config radiance or --config virgo-flash"
        raise simt.SimtError("this kernel needs fp32 HMMA tensor cores, and the machine has none", cure=cure)
    if seqlen % TILE or seqlen > MAX_SEQLEN:
        cure = f"give a multiple of {TILE}, up to {MAX_SEQLEN}"
        raise simt.SimtError(f"this kernel cannot take seqlen={seqlen}", cure=cure)
    query_tiles = seqlen // TILE
    if not 0 <= dump_tile < query_tiles:
        cure = f"give 0 to {query_tiles - 1}"
        raise simt.SimtError(f"dump_tile={dump_tile} is not one of the query tiles", cure=cure)

    host.program("flash_attention_cpp.cpp", defines={"DUMPS": dumps}, reconverge="manual")
    host.load(ARGS, np.array([seqlen, dump_tile, Q, K, V, OUT], np.uint32))
    for address, operand in ((Q, q), (K, k), (V, v)):
        host.load(address, operand)
    host.useful_macs(2 * seqlen * seqlen * TILE)

    with np.errstate(all="ignore"):
        expected = reference(q=q, k=k, v=v, scale=TILE**-0.5, dump_tile=dump_tile)
    for slot, suffix in enumerate(("first", "last")[: query_tiles if dumps else 0]):
        for name, address in STAGES.items():
            stage = expected[name][-slot]
            # P is out of 1, however small a far larger logit elsewhere makes this tile of it.
            relative, atol = (0.0, TOLERANCE) if name == "p" else (TOLERANCE, 0.0)
            where, atol = address + slot * SLOT, atol + stage.atol
            host.tile(f"{name}_{suffix}", where, expected=stage.values, tolerance=relative, atol=atol)
    host.tile("o", OUT, expected=expected["o"].values, tolerance=TOLERANCE, atol=expected["o"].atol)
