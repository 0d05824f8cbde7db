import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.sweeps.table import open_table
from tests.helpers.muon_programs import elf
from tests.sweeps.project import FLAGS, OPTIONS, column, cycles_alone, sweep

ROOT = Path(__file__).parents[2]


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_each_row_has_the_cycles_of_that_point_run_alone(project):
    seen = []
    result = sweep(
        config=["small.toml", "base.toml"],
        params={"rounds": np.array([1, 20, 1])},
        workers=2,
        out="t.json",
        on_progress=lambda done, total, row: seen.append((done, total)),
    )
    points = list(itertools.product(["small", "base"], [1, 20]))
    assert [(row["config"], row["rounds"]) for row in result.rows] == points
    alone = [cycles_alone(config=f"{name}.toml", params={"rounds": n}) for name, n in points]
    assert column(result, "cycles") == alone
    assert len(set(alone)) == 4
    assert result.ok and result.axes == ["config", "rounds"]
    busy = simt.run("scale.py", **OPTIONS).counters["utilisation"]
    unit, share = max(busy.items(), key=lambda item: item[1] or 0)
    assert result.rows[0][f"counters.utilisation.{unit}"] == round(share, 4) > 0
    assert seen[-1] == (4, 4)
    assert simt.open_sweep("t.json").rows == result.rows
    assert [row["cycles"] for row in json.loads(Path("t.json").read_text())["rows"]] == alone


def test_a_point_that_fails_has_a_reason_and_no_counts(project):
    endings = {
        "wrong": ("mismatch", "y"),
        "fault": ("fault", "scale.cpp"),
        "spin": ("timeout", "50,000"),
        "refuse": ("error", "HYPERLINK"),
        "crash": ("lost", "SIGKILL"),
    }
    result = sweep(params={"end": [*endings, "well"]}, max_cycles=50_000, out="t.csv")
    for row, (status, words) in zip(result.rows, endings.values(), strict=False):
        assert row["status"] == status and words in row["reason"]
        assert not [cell for cell in row.values() if isinstance(cell, int | float)]
    assert result.rows[-1]["cycles"] == cycles_alone()
    assert not result.ok
    assert simt.open_sweep("t.csv").rows == result.rows
    # What was simulated is settled. What never was is tried again.
    edit("scale.py", 'end == "crash" or', "False or")
    again = sweep(params={"end": [*endings, "well"]}, max_cycles=50_000, out="t.csv")
    assert again.reused == 4 and again.rows[4]["status"] == "ok"


def test_a_finding_fails_its_point(project):
    Path("split.cpp").write_text(
        "#include <simt.h>\nvolatile int y[32];\n"
        "void f(int task, void *) { if (task & 1) y[task] = 1; }\n"
        "int main() { vx_spawn_tasks_cluster(32, f, nullptr); }\n"
    )
    (row,) = simt.sweep("split.cpp", config="small.toml", reconverge="manual").rows
    assert (row["status"], row["cycles"]) == ("finding", None)


def test_the_sanitizer_fails_only_the_point_that_races(project):
    Path("race.cpp").write_text(
        "#include <simt.h>\nvolatile int y[32];\n"
        "void f(int task, void *) { y[task % SLOTS] = task; }\n"
        "int main() { vx_spawn_tasks_cluster(32, f, nullptr); }\n"
    )
    result = simt.sweep("race.cpp", config="small.toml", defines={"SLOTS": [8, 32]}, sanitize=True, workers=1)
    assert column(result, "status") == ["finding", "ok"]


def test_a_worker_that_dies_loses_nothing(project):
    def kill_workers(done, total, row):
        if row and done == 2:
            (worker,) = workers()
            worker.kill()

    def workers():
        return [child for child in psutil.Process().children() if "--process-name" in child.cmdline()]

    result = sweep(params={"end": ["crash_once"], "rounds": [1, 2, 3]}, on_progress=kill_workers)
    assert Path("crashed").exists()
    assert column(result, "cycles") == [cycles_alone(params={"rounds": n}) for n in (1, 2, 3)]
    assert not workers()


def test_a_killed_sweep_leaves_no_process_and_resumes(project):
    flags = [*FLAGS, "-j1", "--out", "t.csv", "--max-cycles", "1e15", "-p", "rounds=1,2,2000000000"]
    Path("random.py").write_text("raise SystemExit('not the standard module')")
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "simt", "sweep", *flags],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
    )
    with process:
        try:
            assert any(line.startswith(b"[2/3]") for line in process.stderr)
            workers = psutil.Process(process.pid).children()
        finally:
            process.kill()
        assert not process.stderr.read()  # the workers share this pipe, so it ends when they do
    assert workers
    before = simt.open_sweep("t.csv").rows
    finished = []
    result = sweep(
        params={"rounds": [1, 2, 3]},
        max_cycles=10**15,
        out="t.csv",
        on_progress=lambda done, total, row: row and finished.append(row["rounds"]),
    )
    assert finished == [3] and result.rows[:2] == before
    assert result.rows[2]["cycles"] == cycles_alone(params={"rounds": 3})
    assert [file.name for file in project.glob("t.*")] == ["t.csv"]


@pytest.mark.parametrize(
    "change",
    [
        lambda: edit("include/factor.h", "3", "4"),
        lambda: edit("sweep_reference.py", "+ 5", "+ 50"),
        lambda: edit("base.toml", "1", "2"),
        lambda: np.save("x.npy", np.ones(32, np.int32)),
        lambda: np.save("bias.npy", np.int32([6])),
    ],
    ids=["header", "module", "config", "input", "load"],
)
def test_a_change_to_anything_that_made_a_row_is_noticed(project, change):
    sweep(out="t.csv")
    before = Path("t.csv").read_bytes()
    change()
    assert sweep(out="t.csv").reused == 0
    assert Path("t.1.csv").read_bytes() == before != Path("t.csv").read_bytes()


def test_rows_outlive_a_move_and_a_typo_but_not_another_mode(project, monkeypatch):
    sweep(out="t.csv")
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    edit("scale.cpp", "int main", "itn main")
    with pytest.raises(simt.SimtError, match="compile error"):
        sweep(out="t.csv")
    edit("scale.cpp", "itn main", "int main")
    assert sweep(out="t.csv").reused == 1
    assert column(sweep(out="t.csv", functional=True), "cycles") == [None]


def test_a_sweep_takes_the_debug_parameters_of_a_python_kernel():
    options = {"settings": {"cores": 1}}
    result = simt.sweep(
        "vector_add", params={"n": 64, "stages": "false", "dumps": False}, workers=1, **options
    )
    alone = simt.run("vector_add", params={"n": 64, "stages": False, "dumps": False}, **options)
    assert [(row["stages"], row["cycles"]) for row in result.rows] == [(False, alone.cycles)]


def test_the_options_of_a_run_reach_each_point_and_its_fingerprint(project):
    def row(*flags):
        command = ["sweep", *FLAGS, "-j1", "--out", "t.csv", *flags]
        assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
        return simt.open_sweep("t.csv").rows[0]

    jittered = row("--jitter", "3", "--no-profile")
    assert jittered["cycles"] == cycles_alone(jitter=3) != cycles_alone()
    assert not [name for name in jittered if "utilisation" in name]
    stopped = row("--stop-at", "500")
    assert stopped["status"] == "stopped" and not simt.open_sweep("t.csv").ok
    assert stopped["cycles"] == simt.run("scale.py", **OPTIONS, stop_at=500).cycles


def test_a_point_fails_if_the_hardware_would_lose_what_a_dump_names(tmp_path):
    file = tmp_path / "kernel.elf"
    stores = "".join(f"sw.global a0, {64 * line}(a1);" for line in range(16))
    file.write_bytes(elf(f"li a0, 1; li a1, 0x30001000; {stores} fence; vx_tmc zero"))
    settings = {"cores": 1, "defects.fence_skips_lines": [True, False]}
    dumps = {"out": "0x30001000:u32:256"}
    result = simt.sweep(file, config="muon-ideal", settings=settings, dumps=dumps, workers=1)
    assert column(result, "status") == ["finding", "ok"]


def test_a_key_with_no_effect_is_pointed_out_once(project, caplog):
    sweep(settings={"l2.size_kib": 0, "l2.ways": [1, 2]}, params={"rounds": [1, 2]})
    assert ["l2.ways" in message for message in caplog.messages] == [True]


def test_a_function_can_be_swept_and_its_parameters_keep_their_own_columns(project):
    @simt.host_side()
    def local(host, *, cores: int = 0, status: float = 0.5):
        host.program(project / "scale.cpp", defines={"FACTOR": 3}, include_dirs=[project / "include"])
        host.load("rounds", np.int32([cores]))

    options = {"config": "small.toml", "params": {"cores": 7, "status": 0.25}}
    good, bad = simt.sweep(local, settings={"cores": [1, 0]}, workers=1, **options).rows
    assert (good["cores"], good["p.cores"], good["p.status"]) == (1, 7, 0.25)
    assert good["cycles"] == simt.run(local, **options).cycles
    assert bad["status"] == "error" and "cores cannot be 0" in bad["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"settings": {"corse": [1]}}, "did you mean 'cores'"),
        ({"params": {"round": [1]}}, "did you mean 'rounds'"),
        ({"params": {"rounds": []}}, "has no values"),
        ({"params": {"rounds": itertools.count()}}, "more than 100,000 points"),
        ({"defines": {f"M{n}": range(10) for n in range(30)}}, "more than 100,000 points"),
        ({"inputs": {"x": "missing.npy"}}, "no such data file"),
        ({"config": ["small.toml", "vortx"]}, "did you mean 'vortex'"),
        ({"sanitise": True}, "did you mean 'sanitize'"),
        ({"probes": {"y": "y:i32:32"}}, "keeps no tiles"),
        ({"params": ["rounds"]}, "give a dict"),
        ({"params": {"dumps": False}}, "no parameter 'dumps'"),
        ({"workers": 0}, "number of workers"),
        ({"out": "t.xlsx"}, ".csv or .json"),
        ({"out": "x.npy/t.csv"}, "cannot write"),
        ({"plot": "t.gif"}, ".png, .svg or .pdf"),
        ({"scheduler": " "}, "not a scheduler's address"),
        ({"scheduler": "tcp://127.0.0.1:port"}, "not a scheduler's address"),
    ],
)
def test_unusable_input_is_refused(project, options, words):
    with pytest.raises(simt.SimtError) as refusal:
        sweep(**options)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("option", "name", "content"),
    [
        ("out", "mine.csv", b"kernel,status,cycles\nmine,ok,1\n"),
        ("out", "mine.csv", bytes(range(256))),
        ("out", "mine.json", b'{"rows": []}'),
        ("out", "mine.json", b"[" * 100_000),
        ("out", "later.json", b'{"simt_sweep": 2}'),
        ("out", "later.csv", b"status,simt_sweep_2\n"),
        ("plot", "photo.png", b"\x89PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_ours_is_left_alone(project, option, name, content):
    Path(name).write_bytes(content)
    with pytest.raises(simt.SimtError, match="upgrade simt" if "later" in name else "is not a sweep"):
        sweep(**{option: name})
    assert Path(name).read_bytes() == content


def test_two_sweeps_cannot_share_a_table(project):
    with open_table(project / "t.csv"), pytest.raises(simt.SimtError, match="another sweep"):
        sweep(out="t.csv")


def test_the_command_prints_a_table_and_draws_a_plot(project):
    flags = [*FLAGS, "-j1", "-p", "rounds=1", "-p", "rounds=9", "--set", "lanes=8,99", "-D", r"PAIR=1\,2"]
    result = CliRunner().invoke(
        main, ["sweep", *flags, "--out", "traces/scale-sweep.json"], catch_exceptions=False
    )
    assert result.exit_code == 1
    assert f"{cycles_alone(params={'rounds': 9}):,}" in result.output
    assert "failed: 2 of 4 points" in result.output and "lanes cannot be" in result.output
    table = simt.open_sweep("traces/scale-sweep.json")
    assert (column(table, "PAIR"), column(table, "lanes")) == (["1,2"] * 4, [8, 8, 99, 99])
    assert Path("traces/scale-sweep.png").read_bytes().startswith(b"\x89PNG")
