"""simt jitter"""

from typing import Any

import click

import simt
from simt.cli.options import run_options
from simt.cli.terminal import complain, console, first_few, plain, say, say_table

_SEEDS_SHOWN = 8


@click.command("jitter")
@click.argument("kernel")
@run_options(without=["jitter", "stop_at"])
@click.option("--runs", default=16, metavar="N", help="Try the jitter seeds 1 to N [16].")
def command(kernel: str, runs: int, **options: Any) -> None:
    """Run a kernel under many jitter seeds, and report which tiles change."""
    with console(stderr=True).status("running without jitter") as status:

        def show_next(run: simt.Run) -> None:
            status.update(f"running seed {min((run.options['jitter'] or 0) + 1, runs)} of {runs}")

        stability = simt.jitter(kernel, runs=runs, on_run=show_next, **options)
    baseline = stability.baseline
    names = dict.fromkeys([*baseline.own_tiles, *stability.changes])
    say_table(
        (plain("CHANGES", "bold red"), name, _list_seeds(list(stability.changes[name])))
        if name in stability.changes
        else (plain("stable", "green"), name, "")
        for name in names
    )
    if not names:
        say("  no tiles: store to 0xd0000000-0xefffffff, or give --dump")
    say()
    for seed, ending in list(stability.endings.items())[:_SEEDS_SHOWN]:
        complain(f"seed {seed}", f"ended with {ending}")
    say(str(stability))
    if stability.failing_seeds:
        first = next(iter(stability.changes.values()), stability.endings)
        say(f"to repeat that run, give 'simt run' the same options and --jitter {next(iter(first))}")
    raise SystemExit(1 if stability.failing_seeds else baseline.exit_status)


def _list_seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {first_few(seeds, _SEEDS_SHOWN, ', ')}"
