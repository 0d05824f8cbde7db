"""simt check"""

from typing import Any

import click

import simt
from simt.cli.options import repeated
from simt.cli.terminal import say, say_table, verdict


@click.command("check")
@click.argument("folder", metavar="DIR")
@click.option("--against", required=True, metavar="DIR", help="A run, or a folder of NAME.npy or NAME.bin.")
@repeated("--tile", "tiles", metavar="NAME", help="Compare only this tile.")
@click.option("--tolerance", type=float, help="Allowed error, relative to the tile's scale; 0: equal bits.")
@click.option("--atol", type=float, help="Allowed absolute error, added to the above.")
@click.option("--cycles", type=float, metavar="PERCENT", help="Also fail if the cycles differ by more.")
def command(folder: str, against: str, **options: Any) -> None:
    """Compare a run's tiles with a reference."""
    comparison = simt.check(folder, against, **options)
    say_table((verdict(bool(check)), name, check.message) for name, check in comparison.checks.items())
    if comparison.unchecked:
        say(f"  not in the reference: {', '.join(comparison.unchecked)}")
    say()
    say(str(comparison))
    raise SystemExit(0 if comparison else 1)
