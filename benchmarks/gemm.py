"""Prints the MAC utilisation of the four GEMM designs beside the figures of the Virgo paper."""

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
PREBUILT = {"nodma": "volta", "dma": "ampere"}


def print_header(first: str, cycles: str) -> None:
    print(f"\n| {first} | n | {cycles} | Utilisation | Paper | Shared memory read | Engine time |")
    print("|---|--:|--:|--:|--:|--:|--:|")


def print_row(title: str, style: str, size: int, kernel: str | Path, **options: Any) -> None:
    config, published = DESIGNS[style]
    run = simt.run(kernel, config=config, **options)
    cycles = run.marked_cycles or run.cycles
    if not run.ok or cycles is None:
        raise click.ClickException(f"{title} at {size}: {run.message or run.findings}")
    paper = dict(zip(SIZES, published, strict=True)).get(size)
    cells = (
        *(title, size, f"{cycles:,}", f"{100 * size**3 / PEAK_MACS / cycles:.1f} %"),
        f"{paper} %" if paper else "",
        f"{run.counters['smem']['bytes_read'] / 2**20:.2f} MiB",
        f"{run.engine_seconds:.1f} s",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)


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
                print_row(style, style, size, "gemm", params={"n": size, "style": style}, strict=True)
        if binaries:
            print_header("Prebuilt", "Cycles")
        for variant, style, size, file in binaries:
            print_row(variant, style, size, file, settings={"gemmini.cisc_generation": 2})
    except simt.SimtError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
