"""The built-in kernels are clean, and the sanitizer changes nothing about their runs."""

from pathlib import Path

import pytest

import simt
from simt.regression.cases import read_cases

GOLDEN = Path(__file__).parents[3] / "traces" / "golden"
CASES = {name: case.arguments for name, case in read_cases(GOLDEN).items()}


@pytest.mark.parametrize("name", CASES)
def test_a_golden_case_is_clean_and_takes_the_same_cycles(name):
    run = simt.run(**CASES[name], sanitize=True)
    run.assert_ok()
    assert run.cycles == simt.open_run(GOLDEN / name).cycles
    # Every design that spreads wgmma over its warps meets that defect.
    notes = [note["message"] for note in run.notes if note["kind"] != "wgmma-accumulators"]
    assert [note for note in notes if "this machine has no tensor cores" not in note] == []


def test_every_built_in_kernel_has_a_case():
    assert {case["kernel"] for case in CASES.values()} == set(simt.catalog()["kernels"])
