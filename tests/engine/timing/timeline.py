"""Runs a program and gives back each instruction's pipeline times."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from simt.engine.host.observer import Observer
from simt.engine.native.layout import as_numpy
from simt.engine.session import Session
from simt.engine.state.books import LogEntry
from simt.engine.state.codes import HostCall, PipeStage
from simt.launch.options import RunOptions
from simt.program import program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_text


class Times(NamedTuple):
    pc: int
    schedule: int
    decode: int
    issue: int
    unit: int
    commit: int


class MuonTimes(NamedTuple):
    """An instruction has only those of the stages that it passes."""

    schedule: int
    decode: int
    admit: int | None = None
    collect: int | None = None
    pick: int | None = None
    issue: int | None = None
    send: int | None = None
    reply: int | None = None
    commit: int | None = None


class EventRecorder(Observer):
    def __init__(self, parts):
        self.batches = []
        self._log = log = parts.machine.log
        log.capacity = 1 << 16
        log.events = parts.arena.array(LogEntry, log.capacity)

    def servers(self):
        return {HostCall.DRAIN_EVENTS: self.finish}

    def finish(self, *_):
        self.batches.append(as_numpy(self._log.events, LogEntry, self._log.count).copy())


def run_logged(config, program, times=Times):
    """The outcome, and each (core, warp)'s instructions in order, as `times` of their stages."""
    machine = Session(config, program, RunOptions(max_cycles=1_000_000))
    batches = machine.attach(EventRecorder).batches
    outcome = machine.finish()
    assert outcome.status == "ok", outcome.message
    instructions = defaultdict(dict)
    for event in np.concatenate(batches):
        entry = instructions[int(event["core"]), int(event["warp"]), int(event["serial"])]
        entry[PipeStage(event["stage"]).name.lower()] = int(event["cycle"])
        if event["stage"] == PipeStage.ISSUE and "pc" in times._fields:
            entry["pc"] = int(event["pc"])
    warps = defaultdict(list)
    for (core, warp, _), entry in sorted(instructions.items()):
        warps[core, warp].append(times(**entry))
    return outcome, warps


def time_body(body, config="vortex", setup="", **settings):
    """The times of one full warp's second pass through `body`, once caches are warm. s0 is the lane."""
    config = load_config(config, {"cores": 1} | settings)
    source = f"""
    .globl _start, body, body_end
    _start: li t0, -1; .insn r 0x0b, 0, 0, x0, t0, x0
        csrr s0, 0xcc0; li s1, 2
        {setup}
    again: .rept 40; j 1f; 1:; .endr
    body: {body}
    body_end: csrr t0, 0xcc0  # waits for the body, so that nothing later contends with it
        addi s1, s1, -1; bnez s1, again
        .insn r 0x0b, 0, 0, x0, x0, x0
    """
    program = program_from_elf(compile_text(source, ".S", target_for(config)), "body")
    start, end = program.resolve("body"), program.resolve("body_end")
    inside = [times for times in run_logged(config, program)[1][0, 0] if start <= times.pc < end]
    return inside[len(inside) // 2 :]
