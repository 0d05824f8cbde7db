from pathlib import Path

import pytest

import simt
from simt.regression.cases import read_cases

GOLDEN = Path(__file__).parents[2] / "traces" / "golden"
CASES = read_cases(GOLDEN)


@pytest.mark.parametrize("name", CASES)
def test_a_built_in_kernel_repeats_its_golden_run(name, simt_golden):
    simt_golden(simt.run(**CASES[name].arguments), folder=GOLDEN / name)


def test_every_built_in_kernel_has_a_case():
    assert {case.arguments["kernel"] for case in CASES.values()} == set(simt.catalog()["kernels"])
