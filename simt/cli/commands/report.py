"""simt report"""

import os
from pathlib import Path

import click

import simt
from simt.cli.terminal import say
from simt.results.folder import REPORT, is_report
from simt.support.errors import SimtError


@click.command("report")
@click.argument("folder", metavar="DIR")
@click.option(
    "--against", metavar="DIR", help="Compare the tiles with this run, or these .npy and .bin files."
)
@click.option("-o", "out", metavar="FILE", help=f"The page to write [DIR/{REPORT}].")
def command(folder: str, against: str | None, out: str | None) -> None:
    """Write one HTML page on a run: verdict, tiles, timeline and profile."""
    page = Path(out or Path(folder, REPORT))
    if not out and os.path.lexists(page) and (page.is_symlink() or not is_report(page)):
        raise SimtError("simt did not write this file", str(page), "move it away, or name another with -o")
    simt.report(folder, against=against, out=page)
    say(f"wrote {page}")
