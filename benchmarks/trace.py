"""Shows that a trace takes no more memory for a run of 10 million cycles than for a short one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

# Every warp passes two stages and a barrier, for ever.
KERNEL = """
#include <simt/encoding.h>
.globl _start
_start: li t0, 8; la t1, 1f; wspawn t0, t1
1:  li t0, -1; tmc t0; li s0, 8
2:  divide_start_0: .rept 8; fdiv.s f0, f0, f0; .endr
    divide_end_1: meet_start_2: bar zero, s0
    meet_end_3: j 2b
"""
TIMEOUT = 3  # the exit status at the cycle limit


def measure(folder: Path, title: str, cycles: float, *options: str) -> None:
    out = folder / "run"
    command = [sys.executable, "-m", "simt", "run", str(folder / "loop.S"), f"--out={out}"]
    started = time.perf_counter()
    process = subprocess.Popen(
        [*command, f"--max-cycles={cycles}", *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != TIMEOUT:
        raise click.ClickException(f"{title}: the run did not reach its cycle limit")
    if title:
        seconds, run = time.perf_counter() - started, json.loads((out / "run.json").read_text())
        written = sum(file.stat().st_size for file in out.glob("trace.*")) >> 20
        cells = (
            title,
            f"{run['cycles']:,}",
            f"{written:,} MB",
            f"{seconds:.1f} s",
            f"{usage.ru_maxrss >> 10} MB",
        )
        print("|", " | ".join(cells), "|", flush=True)


@click.command(help=__doc__)
def main() -> None:
    print("| Trace | Cycles | Written | Time | Peak memory |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "loop.S").write_text(KERNEL)
        measure(folder, "", 1)  # fills the caches
        measure(folder, "None", 1e7)
        measure(folder, "`--trace`", 1e7, "--trace")
        for cycles in (1e5, 1e7):
            measure(folder, "Every instruction", cycles, "--trace-filter=limit=1e12")


if __name__ == "__main__":
    main()
