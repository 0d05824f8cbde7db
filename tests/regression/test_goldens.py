import hashlib
import itertools
import json
import os
import re
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.regression.cases import read_cases
from simt.regression.change import Allowance
from simt.regression.goldens import hold

STORED = Path(__file__).parents[1] / "stored" / "golden"
COPY = """#include <simt/encoding.h>
#include <pause.h>
.globl _start
_start:
    li t0, 0xa0000000
    li t1, 0xc0000000
    .rept COUNT
    lw t2, 0(t0)
    sw t2, 0(t1)
    addi t0, t0, 4
    addi t1, t1, 4
    .endr
    .rept PAUSE
    nop
    .endr
    tmc zero
"""
CASE = {
    "kernel": '"copy.S"',
    "config": '"one.toml"',
    "include_dirs": '["include"]',
    "defines": "{ COUNT = 4 }",
    "loads": '{ 0xa0000000 = "x.npy" }',
    "dumps": '{ y = "0xc0000000:f32:4" }',
}


def cli(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def files(folder):
    found = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.as_posix(): (file.read_bytes(), file.stat().st_mtime_ns) for file in found}


def write_case(x=(1, 2, 3, 4), pause=0, more="", **keys):
    np.save("g/x.npy", np.array(x, np.float32))
    Path("g/include/pause.h").write_text(f"#define PAUSE {pause}\n")
    lines = [f"{key} = {value}" for key, value in (CASE | keys).items()]
    Path("g/cases.toml").write_text("\n".join(["[copy]", *lines, more]))


def check():
    return simt.golden("g", check=True).cases["copy"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The folder g, with a case that copies x to y, and every file that it names."""
    monkeypatch.chdir(tmp_path)
    Path("g/include").mkdir(parents=True)
    Path("g/copy.S").write_text(COPY)
    Path("g/one.toml").write_text("cores = 1\n")
    write_case()


@pytest.fixture
def stored(project):
    return simt.golden("g").cases["copy"].run


def test_a_golden_is_a_run_folder_with_a_small_manifest(stored):
    y = np.array([1, 2, 3, 4], np.float32)
    manifest = tomllib.loads(Path("g/copy/golden.toml").read_text())
    assert manifest["tiles"] == {"y": f"f32 4 {hashlib.sha256(y).hexdigest()[:16]}"}
    assert (manifest["cycles"], manifest["warp_instructions"]) == (stored.cycles, 2 + 4 * 4 + 1)
    assert sorted(files("g/copy")) == ["g/copy/golden.toml", "g/copy/run.json", "g/copy/tiles/y.npy"]
    assert simt.open_run("g/copy").tiles["y"].tolist() == y.tolist()
    assert simt.check(stored, "g/copy", cycles=0)


def test_paths_start_from_the_cases_and_leave_no_trace(stored, tmp_path):
    for decoy in ("copy.S", "one.toml", "x.npy"):
        Path(decoy).write_text("decoy")
    moved = shutil.copytree("g", tmp_path / "moved", ignore=shutil.ignore_patterns("copy"))
    assert simt.golden(moved)
    assert (moved / "copy/run.json").read_bytes() == Path("g/copy/run.json").read_bytes()


def test_a_kernel_that_is_only_in_the_working_folder_is_found(stored):
    Path("g/copy.S").rename("copy.S")
    assert check().status == "unchanged"


def test_a_check_stores_nothing_and_fails_without_a_golden(project):
    assert "there is no golden" in cli("golden --dir g --check", status=1)
    assert not Path("g/copy").exists()


def test_an_update_touches_only_what_changed(project):
    other = 'kernel = "vector_add"\nfunctional = true\ninputs = { a = [1, 2], b = [3, 4] }'
    write_case(more=f"[other]\n{other}")
    before = simt.golden("g").cases["copy"].run.cycles
    Path("g/copy/notes.md").write_text("mine")
    untouched = files("g/other")
    write_case(x=(1, 2.5, 3, 6), pause=3, more=f"[other]\n{other}")
    output = cli("golden --dir g")
    assert "tile 'y': 2 of 4 elements changed, largest difference 2\n" in output
    assert f"cycles {before:,} -> {simt.open_run('g/copy').cycles:,}" in output
    assert "other: unchanged" in output
    assert files("g/other") == untouched
    assert Path("g/copy/notes.md").read_text() == "mine"
    cli("golden --dir g --check")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"x": (1, 2, 3.0000002, 4)}, r"(?s)stage is tile 'y'.*element 2.*copy\.S:\d+"),
        ({"x": (1, 2, np.nan, 4), "allow": "{ atol = 9 }"}, "largest difference nan"),
        ({"x": (1, 2, 3.5, 4), "allow": "{ atol = 0.4, cycles = inf }"}, "largest difference 0.5"),
        ({"pause": 1}, r"cycles [\d,]+ -> "),
        ({"pause": 200, "allow": "{ cycles = 1 }"}, r"cycles [\d,]+ -> "),
        ({"functional": "true"}, r"cycles [\d,]+ -> none"),
        ({"dumps": '{ z = "0xc0000000:f32:4" }'}, r"(?s)'z' is new.*'y' is missing"),
        ({"dumps": '{ y = "0xc0000000:f32:2x2" }'}, "f32 4 -> f32 2x2"),
        ({"dumps": '{ y = "0xc0000000:u32:4" }', "allow": "{ atol = 1e30 }"}, "f32 4 -> u32 4"),
        ({"defines": "{ COUNT = 3 }", "allow": "{ atol = 9, cycles = inf }"}, "elements written 4 -> 3"),
    ],
)
def test_a_check_fails_on_each_kind_of_change_until_it_is_stored(stored, edit, words):
    before = files("g/copy")
    write_case(**edit)
    assert re.search(words, cli("golden --dir g --check", status=1))
    assert files("g/copy") == before
    assert simt.golden("g").cases["copy"].status == "updated"
    assert check().status == "unchanged"
    assert [file.stem for file in Path("g/copy/tiles").iterdir()] == list(check().run.tiles)


@pytest.mark.parametrize(
    "edit",
    [
        {"x": (1, 2, 3.5, 4), "allow": "{ atol = 0.5 }"},
        {"x": (1, 2, 3.5, 4), "allow": "{ tolerance = 0.125 }"},
        {"pause": 1, "allow": "{ cycles = 20 }"},
    ],
)
def test_a_case_may_allow_a_change(stored, edit):
    write_case(**edit)
    assert check().status == "allowed"
    cli("golden --dir g --check")


def test_a_stopped_run_can_be_a_golden(project):
    write_case(stop_at='"_start+8"')
    assert simt.golden("g")
    assert check().status == "unchanged"
    write_case()
    assert "only the golden was stopped" in str(check())
    assert simt.golden("g")


def test_a_run_that_fails_is_not_stored_and_the_other_cases_are(stored):
    before = files("g/copy")
    write_case(max_cycles=5, more="[vector_add]\nfunctional = true\nparams = { n = 4 }")
    assert "timeout" in cli("golden --dir g --check", status=1)
    assert "vector_add: new" in cli("golden --dir g", status=3)
    assert files("g/copy") == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda: np.save("g/copy/tiles/y.npy", np.array([1, 2, 3, 5], np.float32)),
        lambda: Path("g/copy/tiles/y.npy").unlink(),
        lambda: Path("g/copy/run.json").unlink(),
        lambda: Path("g/copy/run.json").write_text("<<<<<<< HEAD"),
        lambda: Path("g/copy/golden.toml").write_text("<<<<<<< HEAD"),
        lambda: Path("g/copy/golden.toml").write_text(
            Path("g/copy/golden.toml").read_text().replace("\ncycles = ", "\ncycles = 1")
        ),
    ],
)
def test_a_damaged_golden_passes_nothing_and_an_update_mends_it(stored, damage):
    damage()
    write_case(x=(1, 2, 3, 5))
    damaged = check()
    assert (damaged.status, bool(damaged)) == ("damaged", False)
    with pytest.raises(simt.SimtError):
        simt.check(damaged.run, "g/copy")
    assert simt.golden("g")
    assert check().status == "unchanged"


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_an_update_that_is_cut_short_at_any_step_leaves_a_whole_golden(stored, monkeypatch, failure):
    write_case(x=(5, 6, 7, 8), dumps='{ y = "0xc0000000:f32:4", z = "0xc0000000:f32:1" }')
    new = check().run
    for steps in itertools.count():
        folder = shutil.copytree("g/copy", Path(f"cut_{steps}"))
        done = itertools.count()

        def failing(step, done=done, steps=steps):
            def call(*arguments):
                if next(done) >= steps:
                    raise failure
                return step(*arguments)

            return call

        with monkeypatch.context() as patch, suppress(simt.SimtError, KeyboardInterrupt):
            patch.setattr(os, "rename", failing(os.rename))
            patch.setattr(os, "replace", failing(os.replace))
            hold(new, folder, Allowance(), update=True)
            break
        assert any(hold(run, folder, Allowance(), update=False) for run in (stored, new))
        assert hold(new, folder, Allowance(), update=True)
        assert sorted(each.name for each in folder.iterdir()) == ["golden.toml", "run.json", "tiles"]
        assert simt.check(new, folder)
    assert steps > 4


def test_updates_at_the_same_time_do_not_mix(stored):
    write_case(x=(5, 6, 7, 8), pause=1)
    runs = [stored, check().run]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda run: hold(run, Path("g/copy"), Allowance(), update=True), runs * 4))
    assert any(hold(run, Path("g/copy"), Allowance(), update=False) for run in runs)


def test_no_run_overwrites_a_golden(stored):
    before = files("g/copy")
    cli("run vector_add -p n=4 --functional --out g/copy", status=2)
    assert files("g/copy") == before


@pytest.mark.parametrize("name", ["y.npy", "tiles/y.npy", "run.json"])
def test_an_update_leaves_alone_what_simt_did_not_write(project, name):
    Path("g/copy/tiles").mkdir(parents=True)
    Path("g/copy", name).write_text("{}")
    before = files("g/copy")
    assert "move it away" in cli("golden --dir g", status=2)
    assert files("g/copy") == before


def test_a_golden_without_a_case_is_noted_and_kept(stored):
    shutil.copytree("g/copy", "g/gone")
    assert "'gone' has no case" in cli("golden --dir g")
    assert Path("g/gone/run.json").exists()


def test_a_golden_without_a_manifest_is_checked_and_then_given_one(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "vector_add")
    record = json.loads((folder / "run.json").read_text())
    case = f"[vector_add]\nparams.n = {record['params']['n']}\nallow.cycles = inf\nseed = %d"
    (tmp_path / "cases.toml").write_text(case % (record["options"]["seed"] + 1))
    assert list(simt.golden(tmp_path, check=True).cases["vector_add"].tiles) == ["c"]
    (tmp_path / "cases.toml").write_text(case % record["options"]["seed"])
    assert simt.golden(tmp_path, check=True)
    assert simt.golden(tmp_path)
    assert (folder / "golden.toml").exists()
    assert (folder / "tiles/c.npy").read_bytes() == (STORED / "tiles/c.npy").read_bytes()


def test_a_case_is_its_own_kernel_by_default(tmp_path):
    (tmp_path / "cases.toml").write_text("\ufeffsoftmax = {}\r\n", "utf-8")
    (tmp_path / "softmax").mkdir()
    assert read_cases(tmp_path)["softmax"].arguments == {"kernel": "softmax"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "there are no cases"),
        ("a = {", "not valid TOML"),
        ('kernel = "k.py"', "case 'kernel': it is not a table"),
        ('"../a" = {}', "cannot name a folder"),
        ("a = {}\nA = {}", "could be taken for 'a'"),
        ("a = { parms = {} }", "(?s)unknown key 'parms'.*'params'"),
        ("a = { cycles = 2 }", "allow = { cycles"),
        ('a = { out = "o" }', "'out' is for a run folder"),
        ('a = { functional = "false" }', "without quotes"),
        ("a = { loads = [1] }", "case 'a': loads cannot be"),
        ("a = { kernel = 3 }", "case 'a': 3 is not a kernel"),
        ('a = { kernel = "k.py" }', "case 'a': there is no such kernel file"),
        ("vector_ad = {}", "did you mean 'vector_add'"),
        ("a = { allow = 2 }", "allow cannot be 2"),
        ("a = { allow = { cycle = 2 } }", "did you mean 'cycles'"),
        ('a = { allow = { cycles = "2%" } }', "a number of percent"),
        ("a = { allow = { cycles = nan } }", "cannot allow cycles"),
        ("a = { allow = { atol = inf } }", "a finite number"),
    ],
)
def test_a_bad_case_is_named(tmp_path, text, words):
    (tmp_path / "cases.toml").write_text(text)
    with pytest.raises(simt.SimtError, match=words):
        simt.golden(tmp_path)


def test_a_golden_that_would_hold_nothing_is_refused(project):
    write_case(dumps="{}", functional="true")
    assert "would hold nothing" in cli("golden --dir g", status=2)
