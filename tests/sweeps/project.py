"""A small kernel that can be told to end in each way."""

import simt

FILES = {
    "scale.cpp": """
#include <simt.h>
#include "factor.h"

int x[32], y[32], bias;
volatile int mode, rounds;

void scale(int task, void *) { y[task] = x[task] * FACTOR + bias; }

int main() {
  if (mode == 1) __builtin_trap();
  while (mode == 2) {}
  for (int i = 0; i < rounds; i++) {}
  vx_spawn_tasks_cluster(32, scale, nullptr);
}
""",
    "include/factor.h": "#define FACTOR 3\n",
    "sweep_reference.py": "def scaled(x):\n    return 3 * x + 5\n",
    "scale.py": """
import os
import signal

import numpy as np
import simt
from sweep_reference import scaled


@simt.host_side(inputs={"x": "i32[32]"})
def scale(host, x, *, rounds: int = 1, end: str = "well"):
    if end == "refuse":
        raise simt.SimtError("=HYPERLINK(1)")
    if end == "crash" or (end == "crash_once" and not os.path.exists("crashed")):
        open("crashed", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    host.program("scale.cpp")
    host.load("x", x)
    host.load("rounds", np.int32([rounds]))
    host.load("mode", np.int32([{"fault": 1, "spin": 2}.get(end, 0)]))
    host.tile("y", "y", expected=scaled(x) + (end == "wrong"))
""",
    "base.toml": "cores = 1\n",
    "small.toml": 'extends = "base.toml"\nwarps = 2\n',
}
OPTIONS = {
    "config": "small.toml",
    "inputs": {"x": "x.npy"},
    "loads": {"bias": "bias.npy"},
    "include_dirs": ["include"],
}
FLAGS = ["scale.py", "--config", "small.toml", "--input", "x=x.npy", "--load", "bias=bias.npy", "-Iinclude"]


def sweep(**options):
    return simt.sweep("scale.py", **{**OPTIONS, "workers": 1, **options})


def cycles_alone(**options):
    run = simt.run("scale.py", **{**OPTIONS, **options})
    run.assert_ok()
    return run.cycles


def column(result, name):
    return [row[name] for row in result.rows]
