"""Every program measured on the RTL."""

import csv
import gzip
from pathlib import Path

import pytest

from benchmarks import figures
from benchmarks.accuracy import SUITES, VIRGO, VIRGO_KERNELS, VORTEX, mean_error, measure, of_kind
from simt.program import load_program
from simt.target.config import load_config
from tests.engine.timing.timeline import run_logged

SHARED = Path(__file__).resolve().parents[3] / "shared"
TIMING = SHARED / VORTEX.folder
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize("suite", SUITES, ids=lambda suite: f"{suite.folder} {suite.column}")
def test_every_run_has_the_rtl_s_values(suite):
    assert [result.name for result in measure(SHARED, suite) if not result.is_right] == []


def test_vortex_s_cycles():
    results = measure(SHARED, VORTEX)
    assert len(results) == 203
    assert mean_error(results) <= 0.5
    assert mean_error(of_kind(results, "app")) <= 1.5


def test_virgo_s_cycles():
    results, kernels = measure(SHARED, VIRGO), measure(SHARED, VIRGO_KERNELS)
    assert (len(results), len(kernels)) == (237, 8)
    assert mean_error(results) <= 1.5
    for kind in ("micro", "tensor", "gemmini", "app"):
        assert mean_error(of_kind(results, kind)) <= 2.5, kind
    assert mean_error([result for result in results if result.is_held_out]) <= 3
    assert mean_error(kernels) <= 2


def test_the_manual_has_today_s_errors():
    for page in figures.PAGES:
        text = page.read_text(encoding="utf-8")
        assert figures.refreshed(text, figures.against_rtl(SHARED)) == text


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


@pytest.mark.parametrize(
    "name",
    [
        "fence_gmem.c1.w8",
        "fence_smem.c4.w8",
        "fetch_dram.c1.w1",
        "gmem_dram_dep.c1.w1",
        "gmem_dram_stride64.c1.w8",
        "gmem_l2_one_bank.c1.w1",
        "gmem_store_cold.c1.w8",
        "load_dram_4.c4.w2",
        "matmul_to_shared_4.c4.w8",
        "store_4.c4.w8",
    ],
)
def test_every_instruction_of_virgo_s_cluster_has_the_rtl_s_times(name):
    folder = SHARED / VIRGO.folder
    _, warps = run_logged(load_config(VIRGO.config), load_program(folder / "elf" / f"{name}.elf"))
    with gzip.open(folder / "traces" / f"{name}.pipeline.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        times = warps[int(row["core"]), int(row["warp"])].pop(0)
        if row["schedule"] == "-1":  # a core's first instruction, before mcycle starts
            row["schedule"] = times.schedule
        assert times == (int(row["pc"], 16), *(int(row[stage]) for stage in times._fields[1:]))
