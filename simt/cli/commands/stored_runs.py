"""simt check, simt report and simt profile: the commands that judge a stored run."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.summary import largest_shares, say_counts
from simt.cli.terminal import plain, say, say_table, verdict
from simt.results.folder import REPORT, is_report
from simt.results.records.sampling import ABOUT
from simt.support.errors import SimtError

_TABLES = {"stage": "stages", "line": "lines", "instruction": "instructions"}
_shares = partial(largest_shares, most=3, least=0.05)


@click.command("check")
@click.argument("folder", metavar="DIR")
@click.option("--against", required=True, metavar="DIR", help="A run, or a folder of NAME.npy or NAME.bin.")
@click.option("--tile", "tiles", multiple=True, metavar="NAME", help="Compare only this tile.")
@click.option("--tolerance", type=float, help="Allowed error, relative to the tile's scale; 0: equal bits.")
@click.option("--atol", type=float, help="Allowed absolute error, added to the above.")
@click.option("--cycles", type=float, metavar="PERCENT", help="Also fail if the cycles differ by more.")
def check_command(folder: str, against: str, **options: Any) -> None:
    """Compare a run's tiles with a reference."""
    comparison = simt.check(folder, against, **options)
    say_table((verdict(bool(check)), name, check.message) for name, check in comparison.checks.items())
    if comparison.unchecked:
        say(f"  not in the reference: {', '.join(comparison.unchecked)}")
    say()
    say(str(comparison))
    raise SystemExit(0 if comparison else 1)


@click.command("report")
@click.argument("folder", metavar="DIR")
@click.option(
    "--against", metavar="DIR", help="Compare the tiles with this run, or these .npy and .bin files."
)
@click.option("-o", "out", metavar="FILE", help=f"The page to write [DIR/{REPORT}].")
def report_command(folder: str, against: str | None, out: str | None) -> None:
    """Write one HTML page on a run: verdict, tiles, timeline and profile."""
    page = Path(out or Path(folder, REPORT))
    if not out and os.path.lexists(page) and (page.is_symlink() or not is_report(page)):
        raise SimtError("simt did not write this file", str(page), "move it away, or name another with -o")
    simt.report(folder, against=against, out=page)
    say(f"wrote {page}")


@click.command("profile")
@click.argument("folder", metavar="DIR")
@click.option("--by", type=click.Choice(list(_TABLES)), multiple=True, help="The tables [stage and line].")
@click.option("--top", type=click.IntRange(0), default=10, metavar="N", help="Lines to show; 0 is all [10].")
def profile_command(folder: str, by: tuple[str, ...], top: int) -> None:
    """Show where a run's cycles went."""
    run = simt.open_run(folder)
    profile = run.profile
    say_counts(run)
    for table in by or ("stage", "line"):
        entries = getattr(profile, _TABLES[table])
        say()
        shown = entries if table == "stage" else entries[: top or None]
        _say_entries(table, shown, profile.total.cycles, profile.data_cache)
    if not by:
        say()
        _say_roofline(profile.roofline)


def _say_roofline(roofline: simt.Roofline) -> None:
    def figure(value: float | None, form: str, mark: str = ABOUT * roofline.is_estimate) -> str:
        return "-" if value is None else mark + format(value, form)

    def row(ceiling: simt.Ceiling, unit: str, intensity: str = "") -> tuple[str, ...]:
        rates = figure(ceiling.rate, ",.2f"), figure(ceiling.peak, ",.1f", ""), figure(ceiling.share, ".1%")
        return (ceiling.name, figure(ceiling.amount, ","), unit, *rates, intensity)

    heading = ("roofline", "count", "of", "a cycle", "ceiling", "share", "operations a byte")
    units = [row(unit, "operations") for unit in roofline.compute]
    memories = [row(each, "bytes", figure(roofline.intensity(each), ",.2f")) for each in roofline.memory]
    say_table([[plain(cell, "bold") for cell in heading], *units, *memories], right=(1, 3, 4, 5, 6))
    say(f"  {roofline}")


def _say_entries(title: str, entries: Sequence[simt.ProfileEntry], total: int, cache: str) -> None:
    figures = ("cycles", "share", "instructions", "lanes", "conflicts", f"{cache} misses", "spills")
    heading = (title, *figures, "main causes", "busiest units" if title == "stage" else "text")
    rows = [_entry_row(entry, total) for entry in entries]
    say_table([[plain(cell, "bold") for cell in heading], *rows], right=range(1, 1 + len(figures)))


def _entry_row(entry: simt.ProfileEntry, total: int) -> tuple[str, ...]:
    about = ABOUT * entry.is_estimate
    figures = (
        f"{entry.cycles:,}",
        f"{entry.cycles / total:.1%}",
        f"{entry.instructions:,}",
        f"{entry.active_lanes:.1f}",
        f"{entry.bank_conflicts:,}",
        f"{entry.cache_misses:,}",
        f"{entry.spills:,}",
    )
    return (
        _name(entry),
        *(about + figure for figure in figures),
        _shares(entry.causes, entry.cycles, mark=about),
        entry.text or _shares(entry.utilisation, 1, mark=about),
    )


def _name(entry: simt.ProfileEntry) -> str:
    if entry.elapsed is None:
        return entry.name
    *outer, inner = entry.name.split("/")
    return "  " * len(outer) + inner
