"""Prints the MAC utilisation of the four GEMM designs beside the figures of the Virgo paper."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click

import simt

PEAK_MACS = 256
SIZES = (256, 512, 1024)
# Each style's machine, and its utilisation in Table 3 of Kim et al., ASPLOS 2025 (arXiv 2408.12073v2).
DESIGNS = {
    "volta": ("virgo-fp16", (25.6, 30.3, 30.3)),
    "ampere": ("virgo-fp16", (37.5, 45.6, 52.3)),
    "hopper": ("virgo-hopper", (60.5, 72.8, 77.0)),
    "virgo": ("virgo-hopper", (66.1, 77.9, 86.5)),
}
# The same paper's reads of shared memory at 256, in MiB.
READS = {"volta": 6, "ampere": 6, "hopper": 4, "virgo": 2.25}
TILED = ((256, 64), (128, 64), (128, 32), (200, 64), (130, 64))  # sizes and tiles of tiled_gemm
PREBUILT = {"nodma": "volta", "dma": "ampere"}


def measure(style: str, kernel: str | Path, **options: Any) -> simt.Run:
    run = simt.run(kernel, config=DESIGNS[style][0], **options)
    if not run.ok:
        raise click.ClickException(f"{kernel}, {style} style: {run.message or run.findings}")
    return run


@cache
def built_in(style: str, size: int) -> simt.Run:
    return measure(style, "gemm", params={"n": size, "style": style}, strict=True)


def utilisation(run: simt.Run, size: int) -> float:
    return round(100 * size**3 / PEAK_MACS / (run.marked_cycles or run.cycles), 1)


def published(style: str, size: int) -> float:
    return DESIGNS[style][1][SIZES.index(size)]


def mib_read(run: simt.Run) -> str:
    return f"{run.counters['smem']['bytes_read'] / 2**20:.2f} MiB"


def largest_gap(style: str) -> float:
    return max(abs(utilisation(built_in(style, size), size) - published(style, size)) for size in SIZES)


def paper_table(sizes: Sequence[int], with_reads: bool = False) -> Iterator[str]:
    titles = [*map(str, sizes), *(["Shared memory read"] if with_reads else [])]
    yield f"| Style | {' | '.join(titles)} |\n|---|" + "--:|" * len(titles)
    for style in DESIGNS:
        cells = [f"{utilisation(built_in(style, n), n)} % ({published(style, n)})" for n in sizes]
        if with_reads:
            cells.append(f"{mib_read(built_in(style, SIZES[0]))} ({READS[style]})")
        yield f"| `{style}` | {' | '.join(cells)} |"


def print_header(first: str, cycles: str) -> None:
    print(f"\n| {first} | n | {cycles} | Utilisation | Paper | Shared memory read | Engine time |")
    print("|---|--:|--:|--:|--:|--:|--:|")


def print_row(title: str, style: str, size: int, run: simt.Run) -> None:
    cells = (
        *(title, size, f"{run.marked_cycles or run.cycles:,}", f"{utilisation(run, size)} %"),
        f"{published(style, size)} %" if size in SIZES else "",
        *(mib_read(run), f"{run.engine_seconds:.1f} s"),
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def python_table() -> Iterator[str]:
    """Useful MACs over all of a run's cycles."""
    yield "| Kernel | Size | Tile | `virgo-fp16` | `virgo-hopper` |\n|---|--:|---|--:|--:|"
    cases: list[tuple[str, int, str, dict[str, Any]]] = [("gemm_python", 512, "128 x 64 x 128", {})]
    cases += [
        ("tiled_gemm", n, str(tile), {"m": n, "k": n, "tile": tile, "dtype": "f16"}) for n, tile in TILED
    ]
    for kernel, size, tile, params in cases:
        runs = (measure(style, kernel, params={"n": size, **params}) for style in ("ampere", "hopper"))
        rates = " | ".join(f"{size**3 / run.cycles:.1f}" for run in runs if run.cycles)
        yield f"| `{kernel}` | {size} | {tile} | {rates} |"


@click.command(help=__doc__)
@click.option("-n", "--size", "sizes", type=int, multiple=True, default=SIZES, show_default=True)
@click.option("--style", "styles", type=click.Choice(list(DESIGNS)), multiple=True, default=list(DESIGNS))
@click.option(
    "--prebuilt",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Also run the sgemm_tcore ELFs in this folder. They have no markers, so all their cycles count.",
)
def main(sizes: tuple[int, ...], styles: tuple[str, ...], prebuilt: Path | None) -> None:
    binaries = [
        (variant, style, size, file)
        for variant, style in PREBUILT.items()
        for size in sizes
        for file in (prebuilt.glob(f"*.m{size}n{size}k{size}.*.{variant}.elf") if prebuilt else ())
    ]
    if prebuilt and not binaries:
        raise click.ClickException(f"{prebuilt} has no sgemm_tcore ELF of those sizes")
    try:
        print_header("Style", "Marked cycles")
        for style in styles:
            for size in sizes:
                print_row(style, style, size, built_in(style, size))
        if binaries:
            print_header("Prebuilt", "Cycles")
        for variant, style, size, file in binaries:
            print_row(variant, style, size, measure(style, file, settings={"gemmini.cisc_generation": 2}))
    except simt.SimtError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
