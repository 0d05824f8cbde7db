"""simt conformance"""

from collections import Counter
from pathlib import Path

import click

from simt.cli.terminal import plain, say, verdict
from simt.regression.conformance import verdicts


@click.command("conformance")
@click.argument("folder")
@click.option("--functional", is_flag=True, help="Run with no timing.")
def command(folder: str, functional: bool) -> None:
    """Run the public test programs in or below FOLDER.

    These are the rv32ui-p, rv32um-p and rv32uf-p programs of riscv-tests, as Intel hex,
    the four prebuilt sgemm_tcore ELFs of Virgo, and the Muon programs of Cyclotron.
    """
    counts: dict[str, Counter[str]] = {}
    for suite, test, status, reason in verdicts(Path(folder), functional):
        counts.setdefault(suite, Counter())[status] += 1
        label = plain("skip", "yellow") if status == "skip" else verdict(status == "pass")
        say("  ", label, f"  {test}", f": {reason}" if reason else "")
    say()
    for suite, count in counts.items():
        say(f"{suite}: {count['pass']} passed, {count['fail']} failed, {count['skip']} skipped")
    raise SystemExit(1 if any(count["fail"] for count in counts.values()) else 0)
