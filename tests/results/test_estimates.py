"""An estimate never looks exact, and never passes a check that the true count might fail."""

import json
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.attention import scaled_dot_product_attention
from simt.cli import main
from simt.regression.change import Allowance
from simt.regression.goldens import hold
from simt.results.diff.tables import diff_tables
from simt.results.report.content import describe_run
from simt.results.report.verdict import judge
from simt.results.saving import prepare_folder, save_run
from simt.runner import executing
from simt.sweeps.formats import table_bytes
from simt.sweeps.plot import draw
from simt.sweeps.rows import sealed

LOOP = """
.globl _start
_start: li t0, TRIPS
    li t1, 0xd0000000
1:  addi t0, t0, -1
    sw t0, 0(t1)
    bnez t0, 1b
    {ending}
    .insn r 0x0b, 0, 0, x0, x0, x0
"""
LONG = {"config": "vortex", "defines": {"TRIPS": 45_000}}
BOUNDED = r"~[\d,]+ ±[\d.]+%"


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    def written(ending=""):
        file = tmp_path_factory.mktemp("loop") / "loop.S"
        file.write_text(LOOP.format(ending=ending))
        return file

    return written


@pytest.fixture(scope="module")
def folder(loop, tmp_path_factory):
    out = tmp_path_factory.mktemp("sampled")
    assert simt.run(loop("csrr t2, mcycle"), sample=True, out=out, **LONG).is_estimate
    return out


@pytest.fixture(scope="module")
def sampled(folder):
    return simt.open_run(folder)


def with_cycles(run, cycles, error=None):
    sampling = None if error is None else {**run.sampling, "error": error}
    return replace(run, cycles=cycles, sampling=sampling, origin=None)


def said(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_the_api_marks_an_estimate(sampled):
    assert sampled.options["sample"]
    assert re.search(BOUNDED, repr(sampled))
    assert re.search(BOUNDED, repr(sampled.profile))
    assert sampled.profile.total.is_estimate
    assert "in cycle ~" in str(sampled.last_write("d0", 0))
    assert not re.search(r"(?<![~\d.])[\d.]+%", f"{sampled.bottleneck} {sampled.profile.roofline}")
    assert re.search(BOUNDED, unescape(sampled._repr_html_()).partition("<iframe")[0])


def test_a_counter_that_is_read_after_a_gap_gets_a_note(sampled):
    (note,) = sampled.notes
    assert note["kind"] == "estimated-counter"
    assert "cycle ~" in note["message"]


@pytest.mark.parametrize("command", ["inspect", "profile"])
def test_the_commands_mark_an_estimate(folder, sampled, command):
    text = said(command, folder)
    assert re.search(f"cycles {BOUNDED} estimated timed", text)
    assert f" {sampled.cycles:,}" not in text
    assert (f"(no stage) ~{sampled.profile.total.cycles:,} ~100.0%" in text) == (command == "profile")


def test_the_report_has_the_bound_and_no_timeline(sampled):
    content = describe_run(sampled, *judge(sampled, None), 64)
    assert re.fullmatch(BOUNDED, content["figures"][0][0])
    assert "--sample" in content["options"]
    assert "estimates" in content["sampling"]
    assert content["profile"]["timeline"] is None


def test_the_cycle_of_a_fault_is_marked(loop):
    run = simt.run(loop(".word 0"), sample=True, **LONG)
    assert run.status == "fault"
    assert "cycle ~" in run.message


def test_a_short_run_is_timed_whole_and_says_why(loop, tmp_path):
    text = said("run", loop(), "--config=vortex", "-DTRIPS=5", "--sample", "--out", tmp_path)
    assert "timed whole, as it is too short" in text
    assert "~" not in text
    assert hold(simt.open_run(tmp_path), tmp_path / "golden", Allowance(), update=True)
    assert simt.open_run(tmp_path / "golden").sampling["timed_share"] == 1


def test_an_abandoned_attempt_counts_as_engine_time(loop, monkeypatch):
    def refuse(*_):
        raise executing.CannotSampleError("it is odd", 1000.0)

    monkeypatch.setattr(executing, "check_estimate", refuse)
    run = simt.run(loop(), config="vortex", defines={"TRIPS": 5}, sample=True)
    assert run.engine_seconds > 1000
    assert (run.options["sample"], run.sampling["reason"], run.is_estimate) == (True, "it is odd", False)


def test_a_bound_that_passes_the_cycle_limit_is_no_pass(loop, sampled):
    assert sampled.cycles * sampled.cycles_error > 100
    run = simt.run(loop(), sample=True, max_cycles=sampled.cycles + 100, **LONG)
    assert "--max-cycles" in run.sampling["reason"]
    assert not run.is_estimate


@pytest.mark.parametrize(
    ("now", "before", "percent", "passes"),
    [
        ((1000, 0.01), (1000,), 0.9, False),
        ((1000, 0.01), (1000,), 1.1, True),
        ((1010, 0.01), (1000,), 2.0, False),
        ((1000,), (1000, 0.01), 1.005, False),  # 1000 is 1.01 % above 990
        ((1000, 0.01), (1000, 0.01), 1.9, False),
        ((1000, 0.01), (1000, 0.01), 2.1, True),
    ],
)
def test_cycles_pass_only_if_the_whole_interval_does(sampled, now, before, percent, passes):
    comparison = simt.check(with_cycles(sampled, *now), with_cycles(sampled, *before), cycles=percent)
    assert bool(comparison) == passes
    assert ("run without --sample" in str(comparison)) != passes


@pytest.mark.parametrize(("cycles", "is_within"), [(1000, True), (1029, True), (1032, False), (969, False)])
def test_compare_says_when_a_change_is_within_the_bounds(sampled, cycles, is_within):
    diff = simt.compare(with_cycles(sampled, 1000, 0.01), with_cycles(sampled, cycles, 0.02))
    assert f"~1,000 ±1% -> ~{cycles:,} ±2%" in str(diff)
    assert diff.is_within_bounds == ("within the bounds" in str(diff)) == is_within


def test_compare_marks_only_the_run_that_is_an_estimate(sampled):
    tables = diff_tables(simt.compare(with_cycles(sampled, 1000), with_cycles(sampled, 2000, 0.02)))
    rows = {row[0]: row[1:] for table in tables for row in table.rows}
    assert rows["cycles"] == ["1,000", "~2,000 ±2%", "~+1,000", "~+100.0%"]
    assert ["~" in cell for cell in rows["(no stage)"]] == [False, True, True, False, False, True]
    assert "~" not in str(rows["warp instructions"])


@pytest.mark.parametrize("update", [False, True])
def test_a_golden_refuses_an_estimate(sampled, tmp_path, update):
    with pytest.raises(simt.SimtError, match="an estimate"):
        hold(sampled, tmp_path, Allowance(cycles=50), update=update)
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_sampled_is_refused_before_it_runs():
    for refused in (
        lambda: simt.jitter("vector_add", sample=True),
        lambda: simt.sweep("vector_add", sample=True, functional=True),
        lambda: scaled_dot_product_attention(
            *[np.zeros((1, 1, 8, 8), np.float32)] * 3, sample=True, functional=True
        ),
    ):
        with pytest.raises(simt.SimtError, match=r"leave (one )?out"):
            refused()


@pytest.mark.parametrize(
    "damage", [None, {}, [], {"error": "1%"}, {"error": -1}, {"timed_share": 2}, {"windows": None}]
)
def test_a_damaged_record_is_an_error(sampled, tmp_path, damage):
    prepare_folder(tmp_path)
    save_run(sampled, tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    record["sampling"] = damage and record["sampling"] | damage
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(simt.SimtError, match="damaged"):
        simt.open_run(tmp_path)


def table_of(file, *points):
    rows = [
        sealed(
            {"kernel": "k", "config": "c", "n": n, "options.sample": True},
            {"status": "ok", "cycles": cycles, "warp_instructions": 1, "sampling.error": error}
            | {"sampling.timed_share": 0.2 if error else 1},
        )
        for n, (cycles, error) in enumerate(points)
    ]
    file.write_bytes(table_bytes(file, rows, [], [[]] * len(rows)))
    return simt.open_sweep(file)


@pytest.mark.parametrize("name", ["table.csv", "table.json"])
def test_a_sweep_says_which_points_may_be_the_best(tmp_path, name):
    sweep = table_of(tmp_path / name, (1000, 0.01), (1015, 0), (1025, 0.02), (1100, 0.02))
    assert sweep.verdict == (
        "best: n=0, with ~1,000 ±1% cycles; the bounds cannot tell it from n=2, with ~1,025 ±2% cycles"
    )
    assert "3 estimated" in repr(sweep)
    assert "~1,100 ±2%" in unescape(sweep._repr_html_())
    assert table_of(tmp_path / name, (1000, 0), (1000, 0)).verdict == "best: n=0, with 1,000 cycles"


def test_a_plot_draws_the_bounds(tmp_path):
    sweep = table_of(tmp_path / "table.csv", (1000, 0.01), (2000, 0))
    (chart,) = draw(sweep.rows, sweep.axes).axes
    assert "estimated" in chart.get_ylabel()
    assert [bar.tolist() for bar in chart.collections[0].get_segments()] == [[[0, 990], [0, 1010]]]


def test_resuming_keeps_estimates_and_exact_counts_apart(loop, tmp_path):
    table = tmp_path / "table.json"
    options = {"kernel": loop(), "out": table, "workers": 1, **LONG}
    (row,) = simt.sweep(sample=True, **options).rows
    assert row["options.sample"]
    assert row["sampling.error"] > 0
    assert simt.sweep(sample=True, **options).reused == 1
    whole = table.read_text()
    table.write_text(re.sub(r'"(sampling\.\w+|options\.sample)": [^,]+, ', "", whole))
    assert simt.sweep(sample=True, **options).reused == 0
    exact = simt.sweep(**options)
    assert exact.reused == 0
    assert "sampling.error" not in exact.rows[0]
    table.write_text(re.sub(r'"sampling\.error": [^,]+, ', "", whole))
    with pytest.raises(simt.SimtError, match=r"sampling\.error"):
        simt.open_sweep(table)
