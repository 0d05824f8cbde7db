"""Every program measured on the RTL."""

import csv
import gzip
from pathlib import Path

import pytest

from benchmarks import figures
from benchmarks.accuracy import mean_error, measure
from simt.program import load_program
from simt.target.config import load_config
from tests.engine.timing.timeline import run_logged

TIMING = Path(__file__).resolve().parents[3] / "shared" / "timing"
pytestmark = pytest.mark.skipif(not TIMING.is_dir(), reason="needs ../shared")


def test_results_are_right_and_cycles_close():
    results = measure(TIMING)
    assert len(results) == 203
    assert [result for result in results if not result.is_right] == []
    assert mean_error(results) <= 0.5
    assert mean_error([result for result in results if result.kind == "app"]) <= 1.5
    for page in figures.PAGES:
        text = page.read_text(encoding="utf-8")
        assert figures.refreshed(text, figures.against_rtl(TIMING)) == text


@pytest.mark.parametrize(
    "name",
    [
        "barrier.w8",
        "csr_read.w4",
        "fdiv_dep.w8",
        "gmem_miss_stream.w2",
        "mix_int_fp.w8",
        "split_divergent.w4",
    ],
)
def test_every_instruction_has_the_rtl_s_times(name):
    _, warps = run_logged(load_config("vortex"), load_program(TIMING / "elf" / f"{name}.elf"))
    with gzip.open(TIMING / "traces" / f"{name}.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    rows[0]["schedule"] = 0  # the RTL schedules its first instruction a cycle before mcycle starts
    for row in rows:
        times = warps[0, int(row["warp"])].pop(0)
        assert times == (int(row["pc"], 16), *(int(row[stage]) for stage in times._fields[1:]))
