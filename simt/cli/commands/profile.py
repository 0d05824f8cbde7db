"""simt profile"""

from collections.abc import Sequence
from functools import partial

import click

import simt
from simt.cli.summary import largest_shares, say_counts
from simt.cli.terminal import plain, say, say_table

_TABLES = {"stage": "stages", "line": "lines", "instruction": "instructions"}
_shares = partial(largest_shares, most=3, least=0.05)


@click.command("profile")
@click.argument("folder", metavar="DIR")
@click.option("--by", type=click.Choice(list(_TABLES)), multiple=True, help="The tables [stage and line].")
@click.option("--top", type=click.IntRange(0), default=10, metavar="N", help="Lines to show; 0 is all [10].")
def command(folder: str, by: tuple[str, ...], top: int) -> None:
    """Show where a run's cycles went."""
    run = simt.open_run(folder)
    profile = run.profile
    say_counts(run)
    for table in by or ("stage", "line"):
        entries = getattr(profile, _TABLES[table])
        say()
        _say_entries(table, entries if table == "stage" else entries[: top or None], profile.total.cycles)


def _say_entries(title: str, entries: Sequence[simt.ProfileEntry], total: int) -> None:
    figures = ("cycles", "share", "instructions", "lanes", "conflicts", "L1 misses")
    heading = (title, *figures, "main causes", "busiest units" if title == "stage" else "text")
    rows = [
        (
            _name(entry),
            f"{entry.cycles:,}",
            f"{entry.cycles / total:.1%}",
            f"{entry.instructions:,}",
            f"{entry.active_lanes:.1f}",
            f"{entry.bank_conflicts:,}",
            f"{entry.cache_misses:,}",
            _shares(entry.causes, entry.cycles),
            entry.text or _shares(entry.utilisation, 1),
        )
        for entry in entries
    ]
    say_table([[plain(cell, "bold") for cell in heading], *rows], right=range(1, 1 + len(figures)))


def _name(entry: simt.ProfileEntry) -> str:
    if entry.elapsed is None:
        return entry.name
    *outer, inner = entry.name.split("/")
    return "  " * len(outer) + inner
