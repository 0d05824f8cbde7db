"""simt import"""

from typing import Any

import click

import simt
from simt.cli.options import DUMP_OPTION
from simt.cli.summary import say_counts, say_ending, say_tiles
from simt.cli.terminal import say


@click.command("import", params=[DUMP_OPTION])
@click.argument("trace")
@click.option("--out", required=True, metavar="DIR", help="The run folder.")
@click.option("--program", metavar="ELF", help="The program that ran, for its symbols and source lines.")
@click.option("--config", metavar="NAME|FILE", help="The RTL's machine [virgo-flash or muon].")
def import_command(trace: str, out: str, **options: Any) -> None:
    """Turn the stores of an RTL trace into a run folder.

    TRACE is Virgo's text log or Radiance's SQLite trace, plain or gzipped.
    """
    run = simt.import_trace(trace, out=out, **options)
    say_counts(run)
    say_tiles(run)
    say_ending(run)
    say(f"the run is in {out}")
