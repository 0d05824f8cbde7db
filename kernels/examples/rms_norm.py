"""A reduction of each row, and a vector that all rows share."""

import numpy as np

from simt.lang import In, Out, blocks, cdiv, kernel, row_sum, rsqrt


@kernel(
    reference=lambda x, weight, epsilon: x / np.sqrt((x * x).mean(axis=1, keepdims=True) + epsilon) * weight
)
def rms_norm(
    x: In("f32[rows, columns]"),
    weight: In("f32[columns]"),
    y: Out("f32[rows, columns]"),
    *,
    rows: int = 64,
    columns: int = 128,
    epsilon: float = 1e-6,
    tile_rows: int = 16,
):
    """RMSNorm: each row of x over its root mean square, times the weights."""
    for block in blocks(cdiv(rows, tile_rows)):
        mine = slice(block * tile_rows, (block + 1) * tile_rows)
        factor = row_sum(x[mine] * x[mine])
        factor[:] = rsqrt(factor / columns + epsilon)
        y[mine] = x[mine] * factor[:, None] * weight
