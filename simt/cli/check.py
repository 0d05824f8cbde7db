"""simt check"""

import click

import simt
from simt.cli._debug_view import say_culprit
from simt.cli._options import repeated
from simt.cli._summary import distinct_tiles
from simt.cli._terminal import complain, say, say_table, verdict


@click.command("check")
@click.argument("folder", metavar="DIR")
@click.option("--against", required=True, metavar="DIR", help="A run, or a folder of NAME.npy or NAME.bin.")
@repeated("--tile", "tiles", metavar="NAME", help="Compare only this tile.")
@click.option("--tolerance", type=float, help="Allowed error, relative to the tile's largest magnitude.")
@click.option("--atol", type=float, help="Allowed absolute error, added to the above.")
def command(
    folder: str, against: str, tiles: tuple[str, ...], tolerance: float | None, atol: float | None
) -> None:
    """Compare a run's tiles with a reference."""
    run = simt.open_run(folder)
    comparison = simt.check(run, against, tiles=tiles, tolerance=tolerance, atol=atol)
    say_table((verdict(bool(check)), name, check.message) for name, check in comparison.checks.items())
    compared = {run._tiles[name].alias_of or name for name in comparison.checks if name in run._tiles}
    if not tiles and (others := [t.name for _, t in distinct_tiles(run) if t.name not in compared]):
        say(f"  not in the reference: {', '.join(others)}")
    say()
    if run.status not in ("ok", "mismatch"):
        complain("note", f"this run ended with status '{run.status}'", "yellow")
    say(str(comparison))
    say_culprit(run, comparison.first_failure)
    raise SystemExit(0 if comparison else 1)
