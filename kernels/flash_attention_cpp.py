"""The host side of flash_attention_cpp.cpp, with an fp64 reference for each of its stages."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import simt

Matrix = NDArray[np.floating]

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


def scores(q: Matrix, k: Matrix) -> Matrix:
    return q.astype(np.float64) @ k.astype(np.float64).T / np.sqrt(TILE)


def attention(q: Matrix, k: Matrix, v: Matrix) -> Matrix:
    s = scores(q, k)
    p = np.exp(s - s.max(axis=1, keepdims=True))
    return np.asarray(p @ v / p.sum(axis=1, keepdims=True))


def online_softmax(q: Matrix, k: Matrix, v: Matrix) -> Iterator[dict[str, Matrix]]:
    """The stages of one query tile, for each key tile in turn."""
    row_max, row_sum, o = np.full(TILE, -np.inf), np.zeros(TILE), np.zeros((TILE, TILE))
    for start in range(0, len(k), TILE):
        s = scores(q, k[start : start + TILE])
        old_max, row_max = row_max, np.maximum(row_max, s.max(axis=1))
        factor = np.exp(old_max - row_max)
        p = np.exp(s - row_max[:, None])
        row_sum = factor * row_sum + p.sum(axis=1)
        rescaled = factor[:, None] * o
        o = rescaled + p @ v[start : start + TILE]
        yield dict(zip(STAGES, (s, row_max, p, row_sum, rescaled, o), strict=True))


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
    query_tiles = np.split(q, seqlen // TILE)
    if not 0 <= dump_tile < len(query_tiles):
        cure = f"give 0 to {len(query_tiles) - 1}"
        raise simt.SimtError(f"dump_tile={dump_tile} is not one of the query tiles", cure=cure)

    host.program("flash_attention_cpp.cpp", defines={"DUMPS": dumps})
    host.load(ARGS, np.array([seqlen, dump_tile, Q, K, V, OUT], np.uint32))
    for address, operand in ((Q, q), (K, k), (V, v)):
        host.load(address, operand)
    host.useful_macs(2 * seqlen * seqlen * TILE)

    if dumps:
        first, *later = online_softmax(query_tiles[dump_tile], k, v)
        for slot, (suffix, stages) in enumerate(zip(("first", "last"), [first, *later[-1:]], strict=False)):
            for name, values in stages.items():
                # P is out of 1, however small a far larger logit elsewhere makes this tile of it.
                relative, atol = (0.0, TOLERANCE) if name == "p" else (TOLERANCE, 0.0)
                address = STAGES[name] + slot * SLOT
                host.tile(f"{name}_{suffix}", address, expected=values, tolerance=relative, atol=atol)
    expected = np.concatenate([attention(tile, k, v) for tile in query_tiles])
    host.tile("o", OUT, expected=expected, tolerance=TOLERANCE)
