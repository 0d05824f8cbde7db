"""The Virgo style against Tables 3 and 4 of the paper."""

import re

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main


def test_utilisation_is_the_papers():
    """At 256 the kernels' own code weighs more, and this one is over 3 points faster than the authors'."""
    run = simt.run("gemm", config="virgo-hopper", params={"n": 512, "style": "virgo"}, strict=True)
    assert run.ok
    assert 100 * 512**3 / (256 * run.marked_cycles) == pytest.approx(77.9, abs=3)
    assert run.counters["smem"]["bytes_read"] / 2**20 == pytest.approx(8 * 2.25, rel=0.005)


def test_the_summary_shows_the_units_work(tmp_path):
    arguments = ["run", "gemm", "--config=virgo-hopper", "-pstyle=virgo", f"--out={tmp_path / 'run'}"]
    summary = " ".join(CliRunner().invoke(main, arguments).output.split())
    cycles = int(re.search(r"marked cycles ([\d,]+)", summary)[1].replace(",", ""))
    assert f"Gemmini MACs 16,777,216, {100 * 256**3 / (256 * cycles):.1f}" in summary
    assert "Gemmini DMA 768 KiB read, 128 KiB written" in summary
    assert "Gemmini smem 2,304 KiB read, 768 KiB written" in summary
    assert "The cores do little but wait for Gemmini" in summary
