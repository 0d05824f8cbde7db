"""The Virgo style against Tables 3 and 4 of the paper. The memory's timing was fitted at 256 only."""

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main


@pytest.mark.parametrize(("n", "published", "points"), [(256, 66.1, 0.5), (512, 77.9, 3)])
def test_utilisation_is_the_papers(n, published, points):
    run = simt.run("gemm", config="virgo-hopper", params={"n": n, "style": "virgo"}, strict=True)
    assert run.ok
    assert 100 * n**3 / (256 * run.marked_cycles) == pytest.approx(published, abs=points)
    assert run.counters["smem"]["bytes_read"] / 2**20 == pytest.approx(2.25 * (n / 256) ** 3, rel=0.005)


def test_the_summary_shows_the_units_work(tmp_path):
    arguments = ["run", "gemm", "--config=virgo-hopper", "-pstyle=virgo", f"--out={tmp_path / 'run'}"]
    summary = " ".join(CliRunner().invoke(main, arguments).output.split())
    assert "Gemmini MACs 16,777,216, 66." in summary
    assert "Gemmini DMA 768 KiB read, 128 KiB written" in summary
    assert "Gemmini smem 2,304 KiB read, 768 KiB written" in summary
    assert "The cores do little but wait for Gemmini" in summary
