import csv

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.sweeps.formats import table_bytes
from simt.sweeps.rows import JITTER, failure, sealed, stage_column

KERNEL = """#include <simt/encoding.h>
.globl _start
_start:
    li s0, TRIPS
work_start_0:
    addi s0, s0, -1
    bnez s0, work_start_0
work_end_1:
#if TRIPS == 1
    ebreak
#elif TRIPS == 9
extra_start_2:
    nop
extra_end_3:
#endif
    tmc zero
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.S").write_text(KERNEL)
    return "k.S"


def passed(cycles, status="ok"):
    return {"status": status, "cycles": cycles, "warp_instructions": 1}


def reopened(file, results, **labels):
    rows = [sealed({"kernel": "k", "config": "c", "n": n, **labels}, each) for n, each in enumerate(results)]
    file.write_bytes(table_bytes(file, rows, [], [[]] * len(rows)))
    return simt.open_sweep(file)


def test_stages_are_columns_and_the_fastest_point_that_passed_is_named(kernel):
    result = CliRunner().invoke(main, ["sweep", kernel, "-DTRIPS=9,1,4", "-j1", "--out", "t.csv"])
    sweep = simt.open_sweep("t.csv")
    alone = simt.run(kernel, defines={"TRIPS": 4})
    work = alone.profile.stages[0]
    assert sweep.axes == ["TRIPS"] and sweep.best is sweep.rows[2]
    assert (sweep.best["stages.work.cycles"], sweep.best["stages.work.elapsed"]) == (
        work.cycles,
        work.elapsed,
    )
    assert [row["stages.extra.cycles"] is None for row in sweep.rows] == [False, True, True]
    assert f"best: TRIPS=4, with {alone.cycles:,} cycles" in result.output and "in work" in result.output
    again = simt.sweep(kernel, defines={"TRIPS": [9, 1, 4]}, workers=1, out="t.csv")
    assert again.reused == 3 and again.rows == sweep.rows


def test_a_jittered_table_says_so(kernel):
    sweep = simt.sweep(kernel, defines={"TRIPS": 4}, jitter=0, workers=1, out="t.json")
    assert sweep.ok and sweep.rows[0]["options.jitter"] == 0
    assert sweep.best is None and "jittered" in simt.open_sweep("t.json").verdict


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_which_point_is_best(tmp_path, name):
    bad = [failure("finding", "a race"), failure("mismatch", "wrong"), passed(1, "stopped")]
    assert reopened(tmp_path / name, [*bad, passed(9), passed(7), passed(7)]).best["n"] == 4
    for results, labels, why in [
        (bad, {}, "none passed"),
        ([passed(None)], {}, "functional"),
        ([passed(7)], {JITTER: 0}, "jittered"),
    ]:
        sweep = reopened(tmp_path / name, results, **labels)
        assert sweep.best is None and why in sweep.verdict


def test_a_stages_name_starts_no_formula(tmp_path):
    column = stage_column('=1+1;=2,"@3\t+4\n', "cycles")
    assert reopened(tmp_path / "t.csv", [passed(7) | {column: 5}]).rows[0][column] == 5
    for delimiter in ",;\t|":
        cells = next(csv.reader((tmp_path / "t.csv").read_text().splitlines(), delimiter=delimiter))
        assert all(cell[0].isalpha() for cell in cells)
