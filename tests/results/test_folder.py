import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.results import saving
from simt.results.saving import save_run
from simt.results.tiles import TileRecord


def run_of(**arrays):
    tiles = {name: TileRecord(name, a, np.ones(a.shape, bool), 0x1000) for name, a in arrays.items()}
    return simt.Run(kernel="k", status="ok", tile_records=tiles)


def snapshot(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_every_bf16_pattern_survives(tmp_path):
    bits = np.arange(1 << 16, dtype=np.uint16)
    save_run(run_of(a=bits.view(ml_dtypes.bfloat16)), tmp_path)
    assert np.array_equal(simt.open_run(tmp_path).tiles["a"].view(np.uint16), bits)
    assert np.load(tmp_path / "tiles/a.npy")[0x3FC0] == 1.5


def test_a_new_run_removes_old_tiles_and_nothing_else(tmp_path):
    save_run(run_of(old=np.ones(2)), tmp_path)
    for name in ("notes.txt", "input.npy", "tiles/plot.png"):
        (tmp_path / name).write_text("mine")
    save_run(run_of(new=np.ones(2)), tmp_path)
    files = {Path(name).name for name in snapshot(tmp_path)}
    assert files == {"run.json", "new.npy", "notes.txt", "input.npy", "plot.png"}


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize("name", ["run.json", "tiles/mine.npy", "program.elf", "console.txt", "expected"])
def test_a_users_file_in_the_way_is_refused_and_kept(tmp_path, name, earlier_run):
    if earlier_run:
        save_run(run_of(old=np.ones(2)), tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"format": 1}')
    before = snapshot(tmp_path)
    with pytest.raises(simt.SimtError, match="did not write"):
        save_run(run_of(new=np.ones(2)), tmp_path)
    assert snapshot(tmp_path) == before


def edit_record(folder, **changes):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps({**record, **changes}))


def test_an_edited_file_list_cannot_remove_other_files(tmp_path):
    save_run(run_of(), tmp_path / "run")
    (tmp_path / "mine.npy").write_text("mine")
    edit_record(tmp_path / "run", files=["../mine.npy", "tiles/../../mine.npy", str(tmp_path / "mine.npy")])
    save_run(run_of(), tmp_path / "run")
    assert (tmp_path / "mine.npy").exists()


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_is_named_and_keeps_the_earlier_run(tmp_path, monkeypatch):
    save_run(run_of(old=np.ones(2)), tmp_path)
    before = snapshot(tmp_path)
    monkeypatch.setattr(saving, "npy_bytes", full_disk)
    with pytest.raises(simt.SimtError, match="the disk is full"):
        save_run(run_of(new=np.ones(2)), tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("below", ["", "tiles", "tiles/deeper"])
@pytest.mark.parametrize("file", ["c.npy", "c.bin", "C.NPY", "golden.toml"])
def test_a_run_does_not_hide_golden_files(tmp_path, file, below):
    (tmp_path / file).write_text("mine")
    with pytest.raises(simt.SimtError, match="golden"):
        save_run(run_of(c=np.ones(2)), tmp_path / below)
    assert [each.name for each in tmp_path.iterdir()] == [file]


def test_a_run_does_not_take_the_place_of_a_golden_to_come(tmp_path):
    (tmp_path / "cases.toml").write_text('new = { kernel = "vector_add" }')
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(simt.SimtError, match="golden"):
            save_run(run_of(c=np.ones(2)), folder)
    save_run(run_of(c=np.ones(2)), tmp_path / "other")


@pytest.mark.parametrize("below", ["", "tiles"])
def test_a_run_does_not_replace_a_released_golden(tmp_path, below):
    shutil.copytree(Path(__file__).parents[1] / "stored/golden", tmp_path / "golden")
    before = snapshot(tmp_path)
    with pytest.raises(simt.SimtError, match="golden"):
        save_run(run_of(c=np.ones(2)), tmp_path / "golden" / below)
    assert snapshot(tmp_path) == before


def test_runs_that_share_a_folder_never_mix(tmp_path):
    def save_and_read(number):
        run = replace(run_of(a=np.full(2, number), **{f"own{number}": np.ones(1)}), cycles=number)
        for _ in range(15):
            save_run(run, tmp_path)
            seen = simt.open_run(tmp_path)
            assert list(seen.tiles) == ["a", f"own{seen.cycles}"]
            assert seen.tiles["a"].tolist() == [seen.cycles] * 2

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(save_and_read, range(3)))
    assert len(snapshot(tmp_path)) == 3


def test_a_save_that_is_cut_short_is_never_taken_for_a_run(tmp_path, monkeypatch):
    save_run(run_of(old=np.ones(2)), tmp_path)
    with monkeypatch.context() as patch, pytest.raises(simt.SimtError, match="No space"):
        patch.setattr(shutil, "move", full_disk)
        save_run(run_of(new=np.ones(2)), tmp_path)
    with pytest.raises(simt.SimtError, match="stopped while it saved"):
        simt.open_run(tmp_path)
    save_run(run_of(next=np.ones(2)), tmp_path)
    assert list(simt.open_run(tmp_path).tiles) == ["next"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 2}, "upgrade simt"), ({"tiles": [{}]}, "damaged"), ({"cycles": "many"}, "damaged")],
)
def test_an_unreadable_record_is_explained(tmp_path, changes, message):
    save_run(run_of(a=np.ones(2)), tmp_path)
    edit_record(tmp_path, **changes)
    with pytest.raises(simt.SimtError, match=message):
        simt.open_run(tmp_path)


def test_the_first_failure_follows_stage_order_not_file_order(tmp_path):
    run = run_of(z=np.ones(2, np.float32), a=np.ones(2, np.int16), m=np.ones(2, np.float32))
    np.save(tmp_path / "z.npy", np.array([1, 2], ">f8"))
    np.array([1, 1], np.int16).tofile(tmp_path / "a.bin")
    np.save(tmp_path / "b.npy", np.ones(2))
    result = simt.check(run, tmp_path)
    assert [(name, check.status) for name, check in result.checks.items()] == [
        ("z", "wrong"),
        ("a", "pass"),
        ("b", "unwritten"),
    ]
    assert not result
    assert result.first_failure.tile == "z"
    assert simt.check(run, tmp_path, tiles=["a"])


def test_checking_against_nothing_is_an_error(tmp_path):
    with pytest.raises(simt.SimtError, match="no tiles"):
        simt.check(run_of(a=np.ones(2)), tmp_path)


def test_exports_read_back_exactly(tmp_path):
    values = np.random.default_rng(1).normal(size=(3, 5)).astype(np.float32)
    for suffix in ("npy", "bin", "csv"):
        run_of(a=values).export("a", tmp_path / f"a.{suffix}")
    assert np.array_equal(np.load(tmp_path / "a.npy"), values)
    assert (tmp_path / "a.bin").read_bytes() == values.tobytes()
    assert np.array_equal(np.loadtxt(tmp_path / "a.csv", np.float32, delimiter=","), values)
