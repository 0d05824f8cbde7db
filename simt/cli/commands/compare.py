"""simt compare"""

import click

import simt
from simt.cli.terminal import plain, say, say_table
from simt.results.diff.tables import diff_tables

_SOURCE_LINES_FOR_EACH = 3  # of --top
_STYLES = {"+": "green", "-": "red"}


@click.command("compare")
@click.argument("a", metavar="A")
@click.argument("b", metavar="B")
@click.option(
    "--top", type=click.IntRange(0), default=10, metavar="N", help="Changes to show; 0 is all [10]."
)
def compare_command(a: str, b: str, top: int) -> None:
    """Show what changed from the run in folder A to that in B.

    It exits with 0 whatever differs. To pass or fail a run, use `simt check`.
    """
    diff = simt.compare(a, b)
    say_table(
        [
            (plain("A", "bold"), a, diff.a.kernel, diff.a.status),
            (plain("B", "bold"), b, diff.b.kernel, diff.b.status),
        ]
    )
    if edits := diff.source_diff.splitlines():
        say()
        shown = edits[: _SOURCE_LINES_FOR_EACH * top or None]
        for line in shown:
            say("  ", plain(line, _STYLES.get(line[:1], "dim")))
        _say_left_out(len(edits) - len(shown))
    for table in diff_tables(diff, top):
        say()
        say_table([[plain(cell, "bold") for cell in table.heading], *table.rows], right=table.figures)
        _say_left_out(table.left_out)
    say()
    for note in diff.notes:
        say(plain("note: ", "yellow"), note)
    say(str(diff))


def _say_left_out(count: int) -> None:
    if count:
        say(f"  and {count:,} more; --top 0 shows all")
