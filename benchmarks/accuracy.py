"""Compares simt's cycles with the RTL's.

FOLDER holds the sets of measured programs (timing/, timing-virgo/, timing-muon/), or is one of them.
"""

import csv
import hashlib
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click

import simt

Row = Mapping[str, str]
KINDS = {
    "speed": "Long runs",
    "micro": "Microbenchmarks",
    "tensor": "Tensor core",
    "gemmini": "Gemmini",
    "app": "Applications",
}


class Result(NamedTuple):
    name: str
    row: Row
    is_right: bool  # in its values and its instruction count
    rtl: int
    simt: int
    is_held_out: bool = False  # a fifth of the rows, which no one may look at while changing the model

    @property
    def error(self) -> float:
        return 100 * abs(self.simt / self.rtl - 1)


class Suite(NamedTuple):
    """The runs of one table that have a figure in `column`."""

    config: str
    folder: str
    run: "Callable[[Suite, Path, Row], Result]"
    column: str = "region_cycles"
    title: str = ""  # a suite with a title is one line of the table; any other has a line for each kind
    settings: tuple[tuple[str, int], ...] = ()
    holds_out_by: str = ""  # the columns whose hash picks the held-out rows, as a format
    table: str = "rtl.csv"
    checkout: Path | None = None  # where the programs are, if they are someone else's


def _run_region(suite: Suite, folder: Path, row: Row) -> Result:
    """A program that times its own region, and leaves the cycles and a checksum."""
    run = simt.run(
        folder / row["elf"],
        config=suite.config,
        settings={key: row[key] for key in ("cores",) if key in row} | dict(suite.settings),
        dumps={"result": f"{row.get('result_address', '0x90000000')}:u32:2"},
    )
    cycles, checksum = map(int, run.tiles["result"])
    is_right = run.status == "ok" and checksum == int(row["checksum"], 16)
    is_right &= row["warp_instrs"] in ("", str(run.warp_instructions))  # empty where a program polls
    name = f"{row['program']}, {row['cores']} x {row['warps']} warps" if "cores" in row else row["program"]
    is_held_out = bool(suite.holds_out_by) and zlib.crc32(suite.holds_out_by.format(**row).encode()) % 5 == 0
    return Result(name, row, is_right, int(row[suite.column]), cycles, is_held_out)


def _run_kernel(suite: Suite, folder: Path, row: Row) -> Result:
    dumps = {"output": f"{row['output_address']}:u32:{row['output_words']}"}
    run = simt.run(folder / row["elf"], config=suite.config, dumps=dumps)
    digest = hashlib.sha256(run.tiles["output"].tobytes()).hexdigest()
    is_right = run.status == "ok" and digest == row["output_sha256"]
    return Result(row["program"], row, is_right, int(row[suite.column]), run.cycles or 0)


def _run_public(suite: Suite, folder: Path, row: Row) -> Result:
    """A program that checks its own results."""
    run = simt.run(folder / row["program"], config=suite.config)
    is_right = run.status == "ok" and run.warp_instructions == int(row["warp_instrs"])
    return Result(row["program"], row, is_right, int(row[suite.column]), run.cycles or 0)


def public_suite(checkout: Path) -> Suite:
    title = "Radiance's compiler, whole runs"
    return Suite(
        MUON.config, MUON.folder, _run_public, "total_cycles", title, table="public.csv", checkout=checkout
    )


VORTEX = Suite("vortex", "timing", _run_region)
VIRGO = Suite("virgo-flash-ideal", "timing-virgo", _run_region, holds_out_by="{program}")
VIRGO_KERNELS = Suite(VIRGO.config, "timing-virgo/kernels", _run_kernel, "total_cycles", "Whole kernels")
MUON = Suite("muon-ideal", "timing-muon", _run_region, holds_out_by="{program}.w{warps}")
SUITES = (
    VIRGO,
    VIRGO_KERNELS,
    MUON,
    VORTEX,
    VORTEX._replace(
        column="region_cycles_lat101",
        title="With memory a cycle slower",
        settings=(("dram.latency_cycles", 101),),
    ),
    VORTEX._replace(
        column="region_cycles_fpnew",
        title="With FPnew's latencies",
        settings=(("fpu.divide_stages", 26), ("fpu.sqrt_stages", 26), ("fpu.divide_interval_cycles", 10)),
    ),
)


@cache
def measure(root: Path, suite: Suite) -> list[Result]:
    folder = root / suite.folder
    rows = csv.DictReader((folder / suite.table).read_text().splitlines())
    return [suite.run(suite, suite.checkout or folder, row) for row in rows if row[suite.column]]


def of_kind(results: Sequence[Result], kind: str) -> list[Result]:
    return [result for result in results if result.row["kind"] == kind]


def mean_error(results: Sequence[Result]) -> float:
    return mean(result.error for result in results)


def simx_error(results: Sequence[Result]) -> float:
    return mean(100 * abs(int(result.row["simx_region_cycles"]) / result.rtl - 1) for result in results)


def _table_row(suite: Suite, title: str, results: Sequence[Result]) -> str:
    held_out = [result for result in results if result.is_held_out]
    working = [result for result in results if result not in held_out]
    worst = max(results, key=lambda result: result.error)
    cells = [
        f"`{suite.config}`",
        title,
        str(len(results)),
        str(sum(result.simt == result.rtl for result in results)),
        f"{mean_error(results):.2f} %",
        *(f"{mean_error(part):.2f} % ({len(part)})" if held_out else "" for part in (working, held_out)),
        f"{worst.error:.1f} % ({worst.name})" if worst.error else "",
    ]
    return f"| {' | '.join(cells)} |"


def table(root: Path, suites: Sequence[Suite] = SUITES) -> Iterator[str]:
    yield "| Machine | Programs | Runs | Exact | Mean error | Working runs | Held out | Worst |"
    yield "|---|---|--:|--:|--:|--:|--:|---|"
    for suite in suites:
        results = measure(root, suite)
        yield _table_row(suite, suite.title or "**All small programs**", results)
        if not suite.title:
            for kind in dict.fromkeys(result.row["kind"] for result in results):
                yield _table_row(suite, KINDS.get(kind, kind), of_kind(results, kind))


def plot(root: Path, suites: Sequence[Suite], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", yscale="log", xlabel="Cycles on the RTL", ylabel="Simulated cycles")
    if VORTEX in suites:
        points = [(run.rtl, int(run.row["simx_region_cycles"])) for run in measure(root, VORTEX)]
        axes.scatter(*zip(*points, strict=True), s=12, marker="x", color="darkgray", label="SimX, vortex")
    for config in dict.fromkeys(suite.config for suite in suites):
        own = [suite for suite in suites if suite.config == config and not suite.settings]
        points = [(run.rtl, run.simt) for suite in own for run in measure(root, suite)]
        axes.scatter(*zip(*points, strict=True), s=12, label=f"simt, {config}")
    axes.axline((1000, 1000), (2000, 2000), color="black", linewidth=0.6)
    axes.legend()
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--plot", "plot_path", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--cyclotron",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A checkout of hansungk/cyclotron 356fa57, for the programs of timing-muon/public.csv.",
)
def main(folder: Path, plot_path: Path | None, cyclotron: Path | None) -> None:
    root = folder.parent if (folder / "rtl.csv").is_file() else folder
    present = [suite for suite in SUITES if (root / suite.folder / "rtl.csv").is_file()]
    suites = [suite for suite in present if (root / suite.folder).is_relative_to(folder)]
    if not suites:
        raise click.ClickException(f"{folder} has none of the measured sets; give a folder such as ../shared")
    if cyclotron:
        programs = cyclotron / "test" / "isa-tests"
        if MUON not in suites or not programs.is_dir():
            raise click.ClickException(
                f"--cyclotron needs {MUON.folder} in FOLDER, and the folder {programs}"
            )
        suites.insert(suites.index(MUON) + 1, public_suite(programs))
    print(*table(root, suites), sep="\n")
    if plot_path:
        plot(root, suites, plot_path)
    if wrong := [result.name for suite in suites for result in measure(root, suite) if not result.is_right]:
        raise click.ClickException(f"other values or instruction counts than the RTL's: {'; '.join(wrong)}")
    print("\nEvery run has the RTL's values and instruction count.")


if __name__ == "__main__":
    main()
