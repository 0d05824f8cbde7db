"""Every program measured on the RTL."""

import csv
import gzip
from pathlib import Path

import pytest

import simt
from benchmarks import figures
from benchmarks.accuracy import MUON, SUITES, VIRGO, VIRGO_KERNELS, VORTEX, mean_error, measure, of_kind
from simt.program import load_program
from simt.target.config import load_config
from tests.engine.timing.timeline import MuonTimes, run_logged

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


def test_muon_s_cycles():
    results = measure(SHARED, MUON)
    held_out = [result for result in results if result.is_held_out]
    assert (len(results), len(held_out)) == (217, 49)
    assert mean_error(results) <= 2
    assert max(result.error for result in of_kind(results, "app") if not result.is_held_out) <= 3
    assert mean_error(held_out) <= 3
    assert max(result.error for result in of_kind(held_out, "app")) <= 5


def test_a_muon_run_s_cycles_are_the_rtl_s_from_reset_until_it_is_idle():
    for result in of_kind(measure(SHARED, MUON), "app")[:4]:
        run = simt.run(SHARED / MUON.folder / result.row["elf"], config=MUON.config)
        assert run.cycles == pytest.approx(int(result.row["total_cycles"]), rel=0.002)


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


@pytest.mark.parametrize(
    "trace", sorted((SHARED / MUON.folder / "traces").glob("*.w?.csv.gz")), ids=lambda path: path.name
)
def test_every_instruction_of_muon_has_the_rtl_s_times(trace):
    config = load_config(MUON.config)
    elf = SHARED / MUON.folder / "elf" / trace.name.replace(".csv.gz", ".elf")
    _, warps = run_logged(config, load_program(elf), MuonTimes)
    with gzip.open(trace, "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["unit"] != "drop"]
    assert len(rows) == sum(map(len, warps.values()))
    for row in rows:
        row["schedule"] = row["fetch"]
        times = warps[int(row["core"]), int(row["warp"])].pop(0)._asdict()
        expected = {stage: int(row[stage]) for stage in MuonTimes._fields if row[stage]}
        assert {stage: times[stage] for stage in expected} == expected, row
