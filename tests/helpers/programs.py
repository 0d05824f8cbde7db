"""Runs small assembly and C programs straight on the engine."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from simt.engine.host.observer import Outcome
from simt.engine.session import Session
from simt.launch.options import RunOptions
from simt.program import Program, program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_text

CODE = 0x8000_0000
INPUT = 0xA000_0000
OUTPUT = 0xC000_0000
SHARED = 0xFF00_0000
_SLOT_BYTES = 0x1_0000

both_modes = pytest.mark.parametrize("timed", [False, True], ids=["functional", "timed"])

# The macros change t5 and t6.
_PRELUDE = f"""
#include <simt/encoding.h>
#define INPUT {INPUT}
#define OUTPUT {OUTPUT}
#define SHARED {SHARED}
.macro lanes mask
    li t6, \\mask
    tmc t6
.endm
.macro spawn count, label
    li t5, \\count
    la t6, \\label
    wspawn t5, t6
.endm
.macro barrier id, count
    li t5, \\id
    li t6, \\count
    bar t5, t6
.endm
.macro record register, slot=0
    csrr t5, mhartid
    slli t5, t5, 2
    li t6, OUTPUT + \\slot * {_SLOT_BYTES}
    add t5, t5, t6
    sw \\register, 0(t5)
.endm
.text
.globl _start
_start:
"""


@dataclass
class Result:
    program: Program
    machine: Session
    outcome: Outcome
    harts: int

    def words(self, address, count):
        return self.machine.memory.read(address, 4 * count).view(np.uint32)

    def recorded(self, slot=0):
        """What each hart stored with `record REGISTER, SLOT`, or None."""
        address = OUTPUT + slot * _SLOT_BYTES
        written = self.machine.memory.written(address, 4 * self.harts)[::4]
        words = self.words(address, self.harts).tolist()
        return [word if is_written else None for word, is_written in zip(words, written, strict=True)]


@cache
def build(text, suffix):
    """The program is built for `radiance`, whatever it runs on: it must take the shape from CSRs."""
    return program_from_elf(compile_text(text, suffix, target_for(load_config("radiance"))), "test" + suffix)


def assemble(body):
    """`body` follows `_start`, with no start-up code, and is followed by `tmc zero`."""
    return build(f"{_PRELUDE}{body}\ntmc zero\n", ".S")


@cache
def _config(name, settings):
    return load_config(name, dict(settings))


def load(
    program, *, config="radiance", settings=None, loads=None, timed=False, strict=False, limit=5_000_000
):
    """A machine that is ready to run. It has one core unless `settings` says otherwise."""
    resolved = _config(config, tuple({"cores": 1, **(settings or {})}.items()))
    machine = Session(resolved, program, RunOptions(functional=not timed, strict=strict, max_cycles=limit))
    for address, data in (loads or {}).items():
        machine.memory.write(address, data.tobytes() if isinstance(data, np.ndarray) else data)
    return machine, resolved


def run_program(program, *, status="ok", **options):
    """Run to the end, which must have this status (any, if None). The options are those of `load`."""
    machine, config = load(program, **options)
    outcome = machine.finish()
    assert status in (None, outcome.status), f"{outcome.status}: {outcome.message}"
    harts = config["clusters"] * config["cores"] * config["warps"] * config["lanes"]
    return Result(program, machine, outcome, harts)


def run_assembly(body, **options):
    return run_program(assemble(body), **options)


def run_c(text, **options):
    return run_program(build("#include <simt.h>\n" + text, ".c"), **options)
