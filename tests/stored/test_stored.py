"""The files in stored/ stand for those that users keep. Never regenerate them: add new ones beside them."""

import hashlib
import json
import shutil
from pathlib import Path

import ml_dtypes
import pytest

import simt

STORED = Path(__file__).parent


def test_a_run_with_a_profile_writers_warps_and_probes_opens(tmp_path):
    # This is stored/count.S on one warp, stopped at `done`.
    run = simt.open_run(STORED / "run")
    assert (run.status, run.stopped, run.exit_status) == ("interrupted", True, 0)
    assert {name: tile.tolist() for name, tile in run.tiles.items()} == {
        "p.fill.0": [1, 0],
        "p.fill.1": [1, 2],
        "counts": [1, 2, 3, 0],
        "d0": [1, 2, 3, 0],
    }
    assert run.written("counts").tolist() == [True, True, True, False]
    for tile, index in [("counts", 2), ("d0", 2), ("p.fill.1", 1)]:
        write = run.last_write(tile, index)
        assert (write.by, write.core, write.warp, write.lane, write.pc) == ("lane", 0, 0, 0, 0x8000000C)
    assert run.last_write("counts", 3).by == "nobody"
    (warp,) = run.warps
    assert (warp["pc"], warp["mask"], warp["registers"]["t0"][0]) == (0x8000001C, 1, 0xD000000C)
    assert {stage.name: stage.instructions for stage in run.profile.stages}["fill"] == 3 * 3
    assert sum(line.instructions for line in run.profile.lines) == run.profile.total.instructions
    assert {entry.pc: entry.instructions for entry in run.profile.instructions}[0x8000000C] == 3
    check = simt.check(run, shutil.copytree(STORED / "run", tmp_path / "copy")).checks["p.fill.1"]
    assert (check.status, check.stage, check.iteration) == ("pass", "fill", 1)
    assert simt.load_config(run.config)["warps"] == 1
    assert "p.fill.1" in simt.report(run)


def test_a_run_that_failed_its_checks_opens():
    folder = STORED / "mismatch"
    run = simt.open_run(folder)
    record = json.loads((folder / "run.json").read_text())
    assert (run.status, run.cycles, run.console) == ("mismatch", record["cycles"], "hi\n")
    assert list(run.tiles) == ["ramp", "half", "d0", "e1"]
    assert run.tiles["ramp"].tolist() == [[0, 1, 2], [3, 0, 0]]
    assert run.written("ramp").tolist() == [[True] * 3, [True, False, False]]
    assert run.tiles["half"].dtype == ml_dtypes.bfloat16
    assert run.tiles["half"].tolist() == [1.5, -2]
    assert (run.checks["ramp"].status, run.checks["ramp"].first) == ("unwritten", (1, 1))
    assert run.program["sha256"] == hashlib.sha256((folder / "program.elf").read_bytes()).hexdigest()
    assert all(run.check_tile(tile, 0, 0) for tile in simt.open_run(folder).tile_records.values())


@pytest.mark.parametrize("name", ["run", "mismatch"])
def test_a_new_run_replaces_every_file_of_a_stored_one(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / "run")
    simt.run("vector_add", params={"n": 16}, out=folder)
    listed = json.loads((folder / "run.json").read_text())["files"]
    present = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    assert sorted(present) == sorted([*listed, "run.json"])


def test_golden_tiles_still_match_their_kernel_and_seed():
    golden = simt.open_run(STORED / "golden")
    run = simt.run(golden.kernel, config=golden.config, params=golden.params, seed=golden.options["seed"])
    assert list(golden.tiles) == ["c"]
    assert simt.check(run, golden, tolerance=0, atol=0)


def test_a_users_config_file_loads():
    config = simt.load_config(STORED / "config" / "narrow.toml")
    expected = {"warps": 4, "lanes": 4, "tensor.style": "none", "smem.size_kib": 32}
    assert dict(config) == {**simt.load_config("vortex"), **expected}
    assert (config.name, config.description) == ("narrow", "A narrow core with a small shared memory")


def test_a_full_config_keeps_every_value():
    stored = json.loads((STORED / "config" / "full.json").read_text())
    assert simt.load_config(stored).to_dict().items() >= stored.items()


def test_a_full_config_of_vortex_keeps_its_test_bench_s_memory():
    stored = {
        key: value for key, value in simt.load_config("vortex").to_dict().items() if key != "dram.model"
    }
    assert simt.load_config(stored | {"name": "mine"}) == simt.load_config("vortex")


def test_a_config_file_of_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "later.toml").write_text("format = 2\nunheard_of = 1\n")
    with pytest.raises(simt.SimtError, match=r"(?s)has format 2.*upgrade simt"):
        simt.load_config(tmp_path / "later.toml")
