"""The Python kernel with the seed's arithmetic, against the seed's own case."""

from pathlib import Path

import pytest

import simt

CASE = Path(__file__).resolve().parents[3] / "shared" / "seeds" / "virgo_flash" / "case128"


@pytest.mark.skipif(not CASE.is_dir(), reason="needs ../shared")
def test_it_reproduces_all_ten_dumps():
    run = simt.run("flash_attention_seed", inputs={"s": CASE / "s.npy", "v": CASE / "v.npy"}, strict=True)
    run.assert_ok()
    comparison = simt.check(run, CASE / "expected", tolerance=1e-5)
    assert comparison and len(comparison.checks) == 10
