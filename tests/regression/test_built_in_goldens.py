from pathlib import Path

import pytest

import simt
from simt.regression.cases import read_cases

GOLDEN = Path(__file__).parents[2] / "traces" / "golden"
CASES = read_cases(GOLDEN)


@pytest.mark.parametrize("name", CASES)
def test_a_built_in_kernel_repeats_its_golden_run_under_every_ceiling(name, simt_golden):
    run = simt.run(**CASES[name].arguments)
    simt_golden(run, folder=GOLDEN / name)
    assert 0 < run.profile.roofline.bound.share <= 1


def test_every_built_in_kernel_has_a_case():
    assert {case.arguments["kernel"] for case in CASES.values()} == set(simt.catalog()["kernels"])
