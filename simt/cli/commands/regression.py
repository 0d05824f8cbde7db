"""simt golden, simt jitter and simt conformance: the commands that hold many runs still."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.options import run_options
from simt.cli.terminal import complain, console, first_few, plain, say, say_table, verdict

_SEEDS_SHOWN = 8


@click.command("golden")
@click.argument("names", nargs=-1, metavar="[CASE]...")
@click.option("--dir", "folder", default="traces/golden", metavar="DIR", help="Where cases.toml is.")
@click.option("--check", is_flag=True, help="Store nothing, and fail if tiles or cycles differ.")
def golden_command(names: tuple[str, ...], folder: str, check: bool) -> None:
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


@click.command("jitter", params=run_options(without=["jitter", "sample", "stop_at"]))
@click.argument("kernel")
@click.option("--runs", default=16, metavar="N", help="Try the jitter seeds 1 to N [16].")
def jitter_command(kernel: str, runs: int, **options: Any) -> None:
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


@click.command("conformance")
@click.argument("folder")
@click.option("--functional", is_flag=True, help="Run with no timing.")
def conformance_command(folder: str, functional: bool) -> None:
    """Run the public test programs in or below FOLDER.

    These are the rv32ui-p, rv32um-p and rv32uf-p programs of riscv-tests, as Intel hex,
    the four prebuilt sgemm_tcore ELFs of Virgo, the Muon programs of Cyclotron,
    and the sources of radiance-kernels.
    """
    from simt.regression.conformance import verdicts  # it brings ml_dtypes, which is slow to load

    counts: dict[str, Counter[str]] = {}
    for suite, test, status, reason in verdicts(Path(folder), functional):
        counts.setdefault(suite, Counter())[status] += 1
        label = plain("skip", "yellow") if status == "skip" else verdict(status == "pass")
        say("  ", label, f"  {test}", f": {reason}" if reason else "")
    say()
    for suite, count in counts.items():
        say(f"{suite}: {count['pass']} passed, {count['fail']} failed, {count['skip']} skipped")
    raise SystemExit(1 if any(count["fail"] for count in counts.values()) else 0)
