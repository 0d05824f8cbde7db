"""simt golden"""

from pathlib import Path

import click

from simt._errors import SimtError, suggest
from simt._golden import golden_cases, update_golden
from simt.cli._summary import say_ending
from simt.cli._terminal import say


@click.command("golden")
@click.argument("names", nargs=-1, metavar="[CASE]...")
@click.option("--dir", "folder", default="traces/golden", metavar="DIR", help="Where cases.toml is.")
def command(names: tuple[str, ...], folder: str) -> None:
    """Update the golden runs of the regression tests.

    A run that fails its kernel's own checks is not stored.
    """
    cases = golden_cases(Path(folder))
    for name in names:
        if name not in cases:
            raise SimtError(f"there is no golden case '{name}'", folder, suggest(name, cases))
    for name in names or cases:
        run = update_golden(cases[name], Path(folder, name))
        if not run.ok:
            say_ending(run)
            say(f"{name}: left as it was")
            raise SystemExit(run.exit_status)
        say(f"{name}: updated, {run.cycles:,} cycles")
