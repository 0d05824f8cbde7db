"""simt sweep"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.options import repeated, run_options
from simt.cli.progress import Bar
from simt.cli.terminal import complain, console, plain, say, say_table
from simt.support.errors import SimtError
from simt.sweeps.api import STORING_OPTIONS
from simt.sweeps.plot import main_measure
from simt.sweeps.rows import count_text, has_failed, is_label, is_stage, point_text, spelt

_ROWS_SHOWN = 40
_STAGES_SHOWN = 6
_REASONS_SHOWN = 5


def _lists(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """NAME=A,B as a list of values, which a repeated name adds to."""
    lists: dict[str, list[str]] = {}
    flag = option.opts[0]
    for text in texts:
        name, equals, rest = text.partition("=")
        if flag == "-D" and not equals:
            rest = "1"
        values = [value.strip().replace("\\,", ",") for value in re.split(r"(?<!\\),", rest)]
        if not name or not all(values):
            raise SimtError(f"cannot read '{text}'", flag, f"write {flag} {option.metavar}")
        lists.setdefault(name.strip(), []).extend(values)
    return lists


def _configs(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    names = [name for text in texts for name in ([text] if Path(text).is_file() else text.split(","))]
    return [name.strip() for name in names] or ["radiance"]


_AXES = [
    repeated(["--config"], metavar="NAME|FILE,...", callback=_configs, help="The machines [radiance]."),
    repeated(["--set", "settings"], metavar="KEY=A,B,...", callback=_lists, help="Values of a config key."),
    repeated(["-p", "params"], metavar="NAME=A,B,...", callback=_lists, help="Values of a kernel parameter."),
    repeated(["-D", "defines"], metavar="NAME[=A,B,...]", callback=_lists, help="Values of a macro."),
]
_OTHERS = run_options(without=[*(axis.name for axis in _AXES), *STORING_OPTIONS])


@click.command("sweep", params=[*_AXES, *_OTHERS])
@click.argument("kernel")
@click.option("--out", metavar="FILE", help="The .csv or .json table [traces/KERNEL-sweep.csv].")
@click.option("--plot", metavar="FILE", help="The .png, .svg or .pdf plot [the table's name, as .png].")
@click.option("-j", "--workers", type=int, metavar="N", help="Local processes [one for each core].")
@click.option("--scheduler", metavar="ADDRESS", help="Simulate on this Dask cluster.")
def sweep_command(kernel: str, out: str | None, plot: str | None, **options: Any) -> None:
    """Run a kernel over a grid of machines and parameters.

    Every combination of the values given becomes a row of one table. The same command resumes a sweep that
    was stopped. Exit status 1 means that some point failed.
    """
    table = Path(out or Path("traces", f"{Path(kernel).stem}-sweep.csv"))
    plot = plot or str(table.parent / f"{table.stem}.png")
    with _display() as on_progress:
        result = simt.sweep(kernel, out=table, plot=plot, on_progress=on_progress, **options)
    _say_rows(result)
    say(plain(result.verdict, "bold"))
    failed, total = sum(has_failed(row) for row in result.rows), len(result.rows)
    reused = f" ({result.reused:,} already in the table)" if result.reused else ""
    say(
        plain("failed: ", "bold red") if failed else plain("ok: ", "bold green"),
        f"{failed or total:,} of {total:,} points{reused}; see {table} and {plot}",
    )
    raise SystemExit(1 if failed else 0)


def _say_rows(result: simt.Sweep) -> None:
    axes, measure = result.axes or ["config"], main_measure(result.rows)
    counts = {measure: measure} | _longest_stages(result)
    lines = [
        [*(spelt(row[a]) for a in axes), row["status"], *(count_text(row, name) for name in counts.values())]
        for row in result.rows[:_ROWS_SHOWN]
    ]
    say_table([[plain(name, "bold") for name in (*axes, "status", *counts)], *lines], right=True)
    if len(result.rows) > _ROWS_SHOWN:
        say(f"  and {len(result.rows) - _ROWS_SHOWN:,} more")
    for reason, count in Counter(filter(None, (row.get("sampling.reason") for row in result.rows))).items():
        say(f"  {count:,} of {len(result.rows):,} points were timed whole: {reason}")
    say()
    failed = [row for row in result.rows if has_failed(row)]
    for row in failed[:_REASONS_SHOWN]:
        complain(f"{row['status']} ({point_text(row, axes)})", row["reason"] or "")
    if len(failed) > _REASONS_SHOWN:
        complain("failed", f"{len(failed) - _REASONS_SHOWN:,} more reasons are in the table")


def _longest_stages(result: simt.Sweep) -> dict[str, str]:
    """The columns of elapsed cycles that the terminal has room for, by heading."""
    columns = [name for name in result.rows[0] if is_stage(name) and name.endswith(".elapsed")]
    longest = sorted(columns, key=lambda name: -max(row[name] or 0 for row in result.rows))[:_STAGES_SHOWN]
    return {f"in {name.partition('.')[2].rpartition('.')[0]}": name for name in columns if name in longest}


@contextmanager
def _display() -> Iterator[Any]:
    """A bar on a terminal, and a line for each point in a log."""
    from rich.progress import MofNCompleteColumn

    errors, failed = console(stderr=True), 0
    bar = Bar(30, MofNCompleteColumn(), "points{task.description}")

    def on_progress(done: int, total: int, row: Mapping[str, Any] | None) -> None:
        nonlocal failed
        failed += row is not None and has_failed(row)
        if errors.is_terminal:
            bar.show(f", {failed} failed" if failed else "", done, total)
        elif row:
            point = point_text(row, [name for name in row if is_label(name) and name != "kernel"])
            errors.print(plain(f"[{done}/{total}] {point}: {row['status']}"))

    try:
        yield on_progress
    except KeyboardInterrupt:
        errors.print("The finished points are in the table. The same command resumes the sweep.")
        raise
    finally:
        bar.clear()
