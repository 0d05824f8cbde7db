from pathlib import Path

import pytest

import simt
from simt._golden import golden_cases

GOLDEN = Path(__file__).parents[1] / "traces" / "golden"
CASES = golden_cases(GOLDEN)


@pytest.mark.parametrize("name", CASES)
def test_a_built_in_kernel_repeats_its_golden_run(name):
    run, golden = simt.run(**CASES[name]), simt.open_run(GOLDEN / name)
    run.assert_ok()
    cure = f"if the change is meant, run `simt golden {name}`"
    assert simt.check(run, golden, tolerance=0, atol=0), cure
    assert (run.warp_instructions, run.cycles) == (golden.warp_instructions, golden.cycles), cure


def test_every_built_in_kernel_has_a_case():
    assert {case["kernel"] for case in CASES.values()} == set(simt.catalog()["kernels"])
