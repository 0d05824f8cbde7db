"""Programs whose cycles were measured on the RTL."""

import csv
from pathlib import Path

import pytest

import simt

MEASURED = Path(__file__).parents[3] / "benchmarks" / "measured"
ROWS = list(csv.DictReader((MEASURED / "rtl.csv").read_text().splitlines()))


def run_row(row, **options):
    return simt.run(
        MEASURED / f"{row['program']}.S",
        config="vortex",
        defines={"NW": row["warps"]},
        dumps={"result": "0x90000000:u32:2"},
        **{"settings": {"cores": row["cores"]}} | options,
    )


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["program"])
def test_cycles_are_the_rtl_s(row):
    run = run_row(row)
    assert run.ok
    assert list(run.tiles["result"]) == [int(row["region_cycles"]), int(row["checksum"], 16)]
    assert run.warp_instructions == int(row["warp_instrs"])


def test_phantom_fences_are_what_slows_vector_add():
    row = next(row for row in ROWS if row["program"] == "vecadd")
    repaired = run_row(row, settings={"lsu.phantom_fences": False})
    assert repaired.tiles["result"][0] < 0.8 * int(row["region_cycles"])


@pytest.mark.parametrize("options", [{}, {"max_cycles": 5000}], ids=["finished", "timed out"])
def test_each_warp_s_causes_sum_to_the_total(options):
    run = run_row({"program": "reduce", "warps": 4, "cores": 2}, **options)
    causes = run.counters["warp_cycles_by_warp"]
    for core in range(2):
        for warp in range(8):
            cycles = [cause[core][warp] for cause in causes.values()]
            assert min(cycles) >= 0
            assert sum(cycles) == run.cycles
        assert causes["inactive"][core][4:] == [run.cycles] * 4
    if run.ok:
        assert run.counters["warp_cycles"]["issue"] == run.warp_instructions


@pytest.mark.parametrize(
    ("program", "cause"),
    [("barrier", "barrier"), ("gmem_hit_dep", "global_load"), ("icache_cold", "instruction_miss")],
)
def test_the_main_cause_is_what_the_program_was_written_to_wait_for(program, cause):
    cycles = run_row({"program": program, "warps": 8, "cores": 1}).counters["warp_cycles"]
    assert max(cycles, key=cycles.get) == cause
