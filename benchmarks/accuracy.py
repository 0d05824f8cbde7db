"""Compares simt's cycles with the RTL's. FOLDER holds the measured programs in elf/ and their rtl.csv."""

import csv
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import click

import simt

CHAOTIC = 0.03  # a run that one more cycle of memory latency moves by more than this
FPNEW = (("fpu.divide_stages", 26), ("fpu.sqrt_stages", 26), ("fpu.divide_interval_cycles", 10))


class Result(NamedTuple):
    name: str
    kind: str
    is_chaotic: bool
    is_right: bool  # in its checksum and instruction count
    rtl: int
    simt: int
    simx: int

    @property
    def error(self) -> float:
        return 100 * abs(self.simt / self.rtl - 1)


@cache
def measure(folder: Path, column: str = "region_cycles", *settings: tuple[str, int]) -> list[Result]:
    results = []
    for row in csv.DictReader((folder / "rtl.csv").read_text().splitlines()):
        if not row[column]:
            continue
        run = simt.run(
            folder / row["elf"],
            config="vortex",
            settings={"cores": row["cores"], **dict(settings)},
            dumps={"result": "0x90000000:u32:2"},
        )
        cycles, checksum = map(int, run.tiles["result"])
        slower = int(row["region_cycles_lat101"] or row["region_cycles"])
        results.append(
            Result(
                name=f"{row['program']}, {row['cores']} x {row['warps']} warps",
                kind=row["kind"],
                is_chaotic=abs(slower / int(row["region_cycles"]) - 1) > CHAOTIC,
                is_right=run.ok
                and (checksum, run.warp_instructions) == (int(row["checksum"], 16), int(row["warp_instrs"])),
                rtl=int(row[column]),
                simt=cycles,
                simx=int(row["simx_region_cycles"]),
            )
        )
    return results


def mean_error(results: Sequence[Result]) -> float:
    return mean(result.error for result in results)


def simx_error(results: Sequence[Result]) -> float:
    return mean(100 * abs(result.simx / result.rtl - 1) for result in results)


def table_row(title: str, results: Sequence[Result]) -> str:
    worst = max(results, key=lambda result: result.error)
    exact = sum(result.simt == result.rtl for result in results)
    return (
        f"| {title} | {len(results)} | {exact} | {mean_error(results):.2f} % "
        f"| {median(result.error for result in results):.2f} % | {worst.error:.1f} % ({worst.name}) |"
    )


def table(folder: Path) -> Iterator[str]:
    results = measure(folder)
    applications = [result for result in results if result.kind == "app"]
    yield "| Set | Runs | Exact | Mean error | Median | Worst |\n|---|--:|--:|--:|--:|---|"
    yield table_row("All", results)
    yield table_row("Microbenchmarks", [result for result in results if result.kind == "micro"])
    yield table_row("Applications", applications)
    yield table_row("Applications, not chaotic", [run for run in applications if not run.is_chaotic])
    slower = measure(folder, "region_cycles_lat101", ("dram.latency_cycles", 101))
    yield table_row("With memory a cycle slower", slower)
    yield table_row("With the FPnew FPU", measure(folder, "region_cycles_fpnew", *FPNEW))


def plot(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    rtl = [result.rtl for result in results]
    axes.loglog([min(rtl), max(rtl)], [min(rtl), max(rtl)], color="black", linewidth=0.6)
    axes.scatter(rtl, [result.simx for result in results], s=12, marker="x", color="darkgray", label="SimX")
    axes.scatter(rtl, [result.simt for result in results], s=12, label="simt")
    axes.set(xlabel="Cycles on the RTL", ylabel="Simulated cycles")
    axes.legend()
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--plot", "plot_path", type=click.Path(dir_okay=False, path_type=Path))
def main(folder: Path, plot_path: Path | None) -> None:
    results = measure(folder)
    print(*table(folder), sep="\n")
    print(
        f"\n{sum(result.is_right for result in results)} runs have the right checksum and instruction count."
    )
    if plot_path:
        plot(results, plot_path)


if __name__ == "__main__":
    main()
