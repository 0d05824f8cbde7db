"""simt run"""

from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.debug_view import say_registers, say_warps
from simt.cli.options import last_wins, run_options
from simt.cli.progress import run_display
from simt.cli.summary import say_counts, say_ending, say_tiles
from simt.cli.terminal import plain, say


@click.command("run", params=run_options())
@click.argument("kernel")
@click.option("--out", metavar="DIR", help="The run folder [traces/KERNEL].")
@click.option("--trace", is_flag=True, help="Write a timeline for Perfetto, and a list of instructions.")
@click.option(
    "--trace-filter",
    multiple=True,
    metavar="KEY=VALUE",
    callback=last_wins,
    help="Trace, and list only these: cycles=1000:2000, core=0, warp=0,1, stage=NAME or limit=1e6.",
)
@click.option("--gdb", type=int, metavar="PORT", help="Wait for GDB on 127.0.0.1:PORT; 0 picks a port.")
def run_command(kernel: str, out: str | None, **options: Any) -> None:
    """Run a kernel, check its tiles and store the run.

    KERNEL is a built-in name (see 'simt list'), or a .py, .c, .cpp, .S, ELF, Intel .hex or raw .bin file.
    """
    folder = Path(out) if out else Path("traces", Path(kernel).stem)
    options["trace"] = options.pop("trace_filter") or options["trace"]
    with run_display(timed=not options["functional"], sampled=options["sample"]) as (on_progress, on_output):
        run = simt.run(kernel, out=folder, on_progress=on_progress, on_output=on_output, **options)
    if run.console:
        say()
    say_counts(run)
    say_tiles(run)
    say_ending(run)
    if culprit := run.culprit(run.own_failure):
        say(culprit)
    if run.stopped and run.warps:
        say_warps(run)
        say()
        say_registers(run, run.warps[0])
        say()
    passed = f"{simt.Comparison(run.checks)}; " if run.checks else ""
    say(*((plain("ok: ", "bold green"), passed) if run.ok else ()), f"the run is in {folder}")
    raise SystemExit(run.exit_status)
