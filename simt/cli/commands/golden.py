"""simt golden"""

from collections import Counter

import click

import simt
from simt.cli.terminal import complain, say


@click.command("golden")
@click.argument("names", nargs=-1, metavar="[CASE]...")
@click.option("--dir", "folder", default="traces/golden", metavar="DIR", help="Where cases.toml is.")
@click.option("--check", is_flag=True, help="Store nothing, and fail if tiles or cycles differ.")
def command(names: tuple[str, ...], folder: str, check: bool) -> None:
    """Store or check the golden runs that cases.toml lists.

    A run that fails its kernel's own checks is not stored.
    """
    goldens = simt.golden(folder, names, check=check, on_case=lambda change: say(str(change)))
    for name in goldens.unused:
        complain("note", f"the golden '{name}' has no case; delete its folder if the case is gone", "yellow")
    counts = Counter(change.status for change in goldens.cases.values())
    say()
    say(", ".join(f"{count} {status}" for status, count in counts.items()))
    failures = [change for change in goldens.cases.values() if not change]
    if any(change.status != "failed" for change in failures):
        say("If these runs are right, store them: the same command, without --check")
    if failures:
        raise SystemExit(1 if check else failures[0].run.exit_status)
