"""Row reductions and broadcasts, written for whole tiles."""

import numpy as np

from simt.lang import In, Out, blocks, cdiv, exp, kernel, row_max, row_sum, shared


def reference(x):
    p = np.exp(x - x.max(axis=1, keepdims=True))
    return p / p.sum(axis=1, keepdims=True)


def fit_rows(config, columns, tile_rows):
    """Unless it is given, as many rows at a time as half of shared memory holds."""
    most = config["smem.size_kib"] * 1024 // 2 // (4 * columns)
    return {"tile_rows": min(max(most, 1), 32) if tile_rows is None else tile_rows}


@kernel(prepare=fit_rows, reference=reference)
def softmax(
    x: In("f32[rows, columns]"),
    y: Out("f32[rows, columns]"),
    *,
    rows: int = 64,
    columns: int = 64,
    tile_rows: int | None = None,
):
    """The softmax of each row of x."""
    tile = shared((tile_rows, columns))
    for block in blocks(cdiv(rows, tile_rows)):
        mine = slice(block * tile_rows, (block + 1) * tile_rows)
        tile[:] = x[mine]
        tile[:] = exp(tile - row_max(tile)[:, None])
        y[mine] = tile / row_sum(tile)[:, None]
