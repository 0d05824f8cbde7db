"""The ampere and hopper styles of `gemm`: the cores multiply one buffer while the DMA fills the other."""

from typing import Literal

import simt
from simt.lang import In, Out, async_copy, async_wait, barrier, f16, from_function, kernel, shared, stage

TILE_M, TILE_N, TILE_K = 128, 64, 128
ROW = 256  # elements; the DMA moves a tile with rows of this length in one command
A_ROWS, B_ROWS = TILE_M * TILE_K // ROW, TILE_N * TILE_K // ROW
# How many rows of A, or columns of B, the tensor cores read together, and in what runs of k.
BLOCKS = {"ampere": (8, 2), "hopper": (16, 8)}


def pack(matrix, tile_lines, lines, run):
    """A, or B transposed, as [tile, step] pieces that are in the tensor cores' order."""
    tiles, steps = len(matrix) // tile_lines, len(matrix) // TILE_K
    parts = matrix.reshape(tiles, tile_lines // lines, lines, steps, TILE_K // run, run)
    return parts.transpose(0, 3, 1, 4, 2, 5).reshape(tiles, steps, -1, ROW)


def prepare(a, b, n, style, config):
    if config["tensor.input"] != "fp16" or config["gemmini.element"] != "fp16":
        cause = "gemm_python needs fp16 tensor cores and an fp16 Gemmini unit"
        raise simt.SimtError(cause, cure="use --config virgo-fp16 or --config virgo-hopper")
    if n % TILE_M:
        raise simt.SimtError(f"gemm_python cannot take n={n}", cure=f"give a multiple of {TILE_M}")
    own = "hopper" if config["tensor.style"] == "wgmma" else "ampere"
    if style not in ("auto", own):
        raise simt.SimtError(f"this machine's tensor cores need the {own} style", cure="leave the style out")
    return {"a": pack(a, TILE_M, *BLOCKS[own]), "b": pack(b.T, TILE_N, *BLOCKS[own]), "style": own}


def a_buffer(pieces, side):
    """One bank cannot feed all the tensor cores, so A lies across two, and the B that it meets in a third."""
    first = B_ROWS + side * A_ROWS
    return pieces[first : first + A_ROWS]


def b_buffer(pieces, side):
    first = (1 - side) * (B_ROWS + 2 * A_ROWS)
    return pieces[first : first + B_ROWS]


def unpacked(piece, count, lines, run):
    """The `count` x TILE_K matrix that `pack` made this piece of."""
    steps = ROW // lines  # in a row of the piece

    def element(line, k):
        row = line // lines * (TILE_K // steps) + k // steps
        return piece[row, (k & (steps - run)) * lines + line % lines * run + k % run]

    return from_function(element, (count, TILE_K))


@kernel(prepare=prepare, reference=lambda a, b: a @ b, macs=lambda n: n**3)
def gemm_python(
    a: In("f16[n, n]"),
    b: In("f16[n, n]"),
    c: Out("f32[n, n]"),
    *,
    n: int = 256,
    style: Literal["auto", "ampere", "hopper"] = "auto",
):
    """An fp16 matrix product in Python, tuned for virgo-fp16 and virgo-hopper."""
    pieces, total = shared((2 * (A_ROWS + B_ROWS), ROW), f16), shared((TILE_M, TILE_N))
    steps, across = n // TILE_K, n // TILE_N
    tiles = n // TILE_M * across

    def fetch(trip, side):
        tile, step = trip // steps, trip % steps
        async_copy(a[tile // across, step], to=a_buffer(pieces, side))
        async_copy(b[tile % across, step], to=b_buffer(pieces, side))

    def advance(trip, side):
        with stage("fetch"):
            async_wait()
            if trip + 1 < tiles * steps:
                fetch(min(trip + 1, tiles * steps - 1), 1 - side)
        with stage("multiply"):
            left = unpacked(a_buffer(pieces, side), TILE_M, *BLOCKS[style])
            total[:] += left @ unpacked(b_buffer(pieces, side), TILE_N, *BLOCKS[style]).T

    fetch(0, 0)
    for tile in range(tiles):
        total[:] = 0.0
        for step in range(steps):
            trip = tile * steps + step
            if trip % 2:  # with the side a constant, so are the addresses
                advance(trip, 1)
            else:
                advance(trip, 0)
        with stage("store_c"):
            row, column = tile // across * TILE_M, tile % across * TILE_N
            c[row : row + TILE_M, column : column + TILE_N] = total
            barrier()  # or every step's barrier would have to wait for such stores
