"""Each hazard of the MX unit is found, with its cause and cure, even where the run's timing hides it."""

from pathlib import Path

import numpy as np
import pytest

import simt

PROGRAM = Path(__file__).with_name("mx_hazards.cpp")
# In the order of the program's `Bug`: the kind of its findings, words of their cause, and of their cure.
BUGS = {
    "out of step": ("mx-out-of-step", "funct 26 has", "with the loop's bounds"),
    "wrong banks": ("mx-wrong-banks", "wrong half", "keep A in the lower half"),
    "overflow": ("mx-overflow", "out of range", "below 256"),
    "two writers": ("race", "two warps' writes of scales", "let one lane"),
    "late scales": ("race", "before the loop that reads them", "put mu_barrier"),
    "late tables": ("race", "before the loop that reads them", "put mu_barrier"),
    "wait not shared": ("race", "are overwritten", "the other scale buffer"),
    "tables in use": ("race", "are overwritten", "not busy"),
    "count alone": ("race", "by Gemmini 0 (store)", "wait for Gemmini 0"),
    "operand in use": ("race", "by Gemmini 0 (compute)", ""),
    "two feeders": ("race", "requantizer's window", "let one warp"),
    "window unfenced": ("race", "a write and a read of 0xff00c3fc", "fence.s"),
    "window over result": ("race", "0xff008000", "fence.s"),
    "scales not awaited": ("race", "0x30000000", "wait for Gemmini 0"),
    "split set": ("race", "write of a table before the last word", "let one warp"),
}
MODES = [("muon", True), ("muon", False), ("muon-tapeout", True), ("muon-tapeout", False)]


def findings(bug, config, functional):
    loads = {"0x20000000": np.uint32([bug])}
    options = {"config": config, "functional": functional, "settings": {"clusters": 1}}
    run = simt.run(PROGRAM, loads=loads, sanitize=True, max_cycles=10**6, **options)
    assert run.status == "ok", run.message
    return run.findings


@pytest.mark.parametrize(("config", "functional"), MODES)
def test_the_program_without_a_bug_is_clean(config, functional):
    assert not findings(0, config, functional)


@pytest.mark.parametrize(("config", "functional"), MODES)
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found_with_its_cause_and_cure(bug, config, functional):
    kind, cause, cure = BUGS[bug]
    found = findings(1 + list(BUGS).index(bug), config, functional)
    assert found
    for finding in found:
        message = finding["message"]
        assert finding["kind"] == kind and cause in message and cure in message, message
        assert f"{PROGRAM.name}:" in message and ".h:" not in message, message
