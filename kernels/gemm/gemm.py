"""The host side of gemm.cpp: it checks the machine, packs the operands and gives the fp64 product."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

import simt

Matrix = NDArray[np.float16]
Style = Literal["auto", "volta", "ampere", "hopper", "virgo"]

TILE_M, TILE_N, TILE_K = 128, 64, 128
A, B, C = 0xA0000000, 0xA1000000, 0xC0000000
MAX_N = 2048
DMA_BLOCK = 16
SHARED_KIB = 128
# Products and their sums are rounded to fp16, or else the result is: each is off by up to 2 ** -11.
TOLERANCE = 2e-3

_HMMA = {"tensor.style": "hmma", "tensor.input": "fp16"}
_GEMMINI = {"gemmini.element": "fp16", "gemmini.dim": DMA_BLOCK, "smem.scope": "cluster"}
_BLOCK = {"lanes": 8, "barrier.scope": "cluster", "smem.scope": "cluster"}
# The machine that each style is written for, what it needs of another, and its warps in a cluster.
MACHINES: dict[Style, tuple[str, dict[str, object], int | None]] = {
    "volta": ("virgo-fp16", _HMMA | _BLOCK, 64),
    "ampere": ("virgo-fp16", _HMMA | _BLOCK | _GEMMINI, 64),
    "hopper": ("virgo-hopper", {"tensor.style": "wgmma"} | _BLOCK | _GEMMINI, 32),
    "virgo": ("virgo-hopper", _GEMMINI, None),
}


def default_style(host: simt.Host) -> Style:
    if host.setting("tensor.input") != "fp16" or host.setting("tensor.style") == "none":
        raise simt.SimtError(
            "gemm multiplies fp16 matrices, and this machine has no fp16 tensor cores",
            cure="use --config virgo-fp16 (styles volta, ampere) or --config virgo-hopper (hopper, virgo)",
        )
    return "hopper" if host.setting("tensor.style") == "wgmma" else "volta"


def check_machine(host: simt.Host, style: Style) -> None:
    config, settings, warps = MACHINES[style]

    def refuse(need: str, actual: object) -> simt.SimtError:
        cause = f"the {style} style needs {need}, and this machine has {actual}"
        return simt.SimtError(cause, cure=f"use --config {config}")

    for key, value in settings.items():
        if host.setting(key) != value:
            raise refuse(f"{key} = {value}", host.setting(key))
    if warps not in (None, actual := host.setting("cores") * host.setting("warps")):
        raise refuse(f"{warps} warps in a cluster", actual)
    if (size := host.setting("smem.size_kib")) % SHARED_KIB:
        raise refuse(f"a multiple of {SHARED_KIB} KiB of shared memory", f"{size} KiB")
    if style != "volta" and not host.setting("gemmini.units"):
        raise refuse("a Gemmini unit", "none")


def pack(rows: Matrix, style: Style, tile_rows: int, dma_width: int) -> Matrix:
    """A, or B transposed, as one piece for each tile, which is in the tensor cores' order once copied."""
    group, run = (16, 8) if style == "hopper" else (8, 2)
    shape = (-1, tile_rows // group, group, len(rows) // TILE_K, TILE_K // run, run)
    tiles = rows.reshape(shape).transpose(0, 3, 1, 4, 2, 5)
    if style == "volta":
        return tiles
    # The DMA cuts a matrix into blocks, so give it the matrix whose blocks these are.
    return tiles.reshape(-1, dma_width // DMA_BLOCK, DMA_BLOCK, DMA_BLOCK).transpose(0, 2, 1, 3)


@simt.host_side(inputs={"a": "f16[n, n]", "b": "f16[n, n]"})
def gemm(host: simt.Host, a: Matrix, b: Matrix, *, n: int = 256, style: Style = "auto") -> None:
    """An fp16 matrix product in one of four styles, on virgo-fp16 or virgo-hopper."""
    style = default_style(host) if style == "auto" else style
    host.choose("style", style)
    check_machine(host, style)
    if n % TILE_M or n > MAX_N:
        raise simt.SimtError(f"gemm cannot take n={n}", cure=f"give a multiple of {TILE_M}, up to {MAX_N}")

    addresses = {"A_ADDRESS": hex(A), "B_ADDRESS": hex(B), "C_ADDRESS": hex(C)}
    host.program(
        "gemm.cpp", defines={f"STYLE_{style.upper()}": 1, "SIZE": n, **addresses}, reconverge="manual"
    )
    host.load(A, a if style == "virgo" else pack(a, style, TILE_M, TILE_K))
    host.load(B, b if style == "virgo" else pack(b.T, style, TILE_N, TILE_N))
    host.useful_macs(n**3)
    product = a.astype(np.float64) @ b.astype(np.float64)
    host.tile("c", C, expected=product, dtype="f16" if style == "virgo" else "f32", tolerance=TOLERANCE)
