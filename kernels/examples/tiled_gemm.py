"""A matrix product through shared tiles, on the tensor cores where the machine has them."""

from simt.lang import In, Out, blocks, cdiv, kernel, shared, stage


@kernel(
    prepare=lambda tile, dtype: {"tile": tile or (64 if dtype == "f16" else 32)},
    reference=lambda a, b: a @ b,
    macs=lambda m, n, k: m * n * k,
)
def tiled_gemm(
    a: In("dtype[m, k]"),
    b: In("dtype[k, n]"),
    c: Out("f32[m, n]"),
    *,
    m: int = 64,
    n: int = 64,
    k: int = 64,
    tile: int | None = None,
    dtype: str = "f32",
):
    """c = a b, of any sizes, one square tile of c at a time."""
    a_tile, b_tile = shared((tile, tile), dtype), shared((tile, tile), dtype)
    total = shared((tile, tile))
    for i, j in blocks(cdiv(m, tile), cdiv(n, tile)):
        rows, columns = slice(i * tile, (i + 1) * tile), slice(j * tile, (j + 1) * tile)
        total[:] = 0.0
        for start in range(0, k, tile):
            with stage("load"):
                a_tile[:] = a[rows, start : start + tile]  # past the edge, a slice reads as 0
                b_tile[:] = b[start : start + tile, columns]
            with stage("multiply"):
                total += a_tile @ b_tile
        c[rows, columns] = total
