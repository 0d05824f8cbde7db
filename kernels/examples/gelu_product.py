"""An element-wise function, in a helper that serves any tile or number."""

import math

import numpy as np

from simt.lang import In, Out, blocks, cdiv, erf, kernel


def gelu(x):
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


@kernel(reference=lambda gate, up: 0.5 * gate * np.vectorize(math.erfc)(-gate / math.sqrt(2)) * up)
def gelu_product(
    gate: In("f32[rows, columns]"),
    up: In("f32[rows, columns]"),
    y: Out("f32[rows, columns]"),
    *,
    rows: int = 64,
    columns: int = 128,
    tile: int = 1024,
):
    """GELU(gate) times up, element by element, as in a gated feed-forward layer."""
    for block in blocks(cdiv(rows * columns, tile)):
        mine = slice(block * tile, (block + 1) * tile)
        y.reshape(-1)[mine] = gelu(gate.reshape(-1)[mine]) * up.reshape(-1)[mine]
