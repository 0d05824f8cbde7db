import base64
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.results.report.encoding import encode_counts
from simt.results.report.writers import WriterTable
from simt.results.tile_checks import check_own_references
from simt.results.tiles import TileRecord
from tests.helpers.rtl_traces import SAMPLES
from tests.helpers.staged import NESTED, run_body, run_with_tile

RAMP = np.arange(32 * 16, dtype=np.float32).reshape(32, 16)
STORES = "li a0, 0xd0000000; li a1, 7; sw a1, (a0)\nbetween: sw a1, 4(a0)"


def content(page):
    return json.loads(re.search(r'id="run">(.*?)</script>', page)[1])


def marked(tile):
    """The flat indices of the elements that the page marks as wrong."""
    flags = np.frombuffer(base64.b64decode(tile["flags"]), np.uint8)
    indices = (
        np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)
        if tile["indices"]
        else np.arange(flags.size)
    )
    return indices[flags >= 4].tolist()


def test_the_marks_are_the_elements_that_fail_the_check(tmp_path):
    expected = np.float32([[1, -1e30, 2, np.nan], [np.inf, -1e30, 3, 4]])
    values = np.float32([[777, -1.000001e30, 2.000001, np.nan], [np.inf, 0, 3, np.nan]])
    run = run_with_tile(tmp_path, values, functional=True)
    (tile,) = content(simt.report(run, against={"c": expected}))["tiles"]
    assert marked(tile) == [0, 5, 7]
    assert simt.check(run, {"c": expected}).checks["c"].wrong == 3


def test_slots_without_a_type_show_their_bits(tmp_path):
    run, reference = (
        run_body(tmp_path, f"li a0, 0xd0000000; li a1, {value}; sw a1, (a0); sw a0, 4(a0)", functional=True)
        for value in (-777, -1)
    )
    (tile,) = content(simt.report(run, against=reference))["tiles"]
    assert marked(tile) == [0]
    assert np.frombuffer(base64.b64decode(tile["got"]["bits"]), np.int32)[0] == -777


def test_a_tile_of_another_type_fails_with_no_marks(tmp_path):
    run = run_with_tile(tmp_path, RAMP.astype(np.float16), "f16", functional=True)
    page = content(simt.report(run, against=run_with_tile(tmp_path, RAMP, functional=True)))
    assert page["verdict"]["word"] == "mismatch"
    assert (page["tiles"][0]["passed"], marked(page["tiles"][0])) == (False, [])


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"status": "timeout"}, "timeout"),
        ({"status": "failed"}, "failed"),
        ({"status": "interrupted"}, "interrupted"),
        ({"status": "interrupted", "stopped": True}, "stopped"),
        ({"findings": [{"kind": "race", "message": "two stores"}]}, "1 finding"),
    ],
)
def test_a_run_that_fails_its_check_never_looks_like_a_pass(tmp_path, changes, word):
    good = run_with_tile(tmp_path, RAMP, functional=True)
    bad = replace(good, **changes)
    verdict = content(simt.report(bad, against=good))["verdict"]
    assert (verdict["word"], verdict["tone"], verdict["text"]) == (word, "bad", str(simt.check(bad, good)))
    assert content(simt.report(bad))["verdict"]["word"] == word
    with pytest.raises(simt.SimtError, match="cannot be a reference"):
        simt.report(good, against=bad)


def test_two_stopped_runs_that_differ_are_a_mismatch(tmp_path):
    run, same, other = (run_with_tile(tmp_path, values, stop_at="inner") for values in (RAMP, RAMP, -RAMP))
    verdicts = [content(simt.report(run, against=each))["verdict"] for each in (same, other)]
    assert [(each["word"], each["tone"]) for each in verdicts] == [("stopped", "warn"), ("mismatch", "bad")]


def test_another_reference_does_not_hide_a_failure_of_the_kernels_own(tmp_path):
    dumps = dict.fromkeys(("right", "wrong", "spare"), "0xc0000000:f32:32x16")
    run = run_body(tmp_path, "nop", loads={0xC000_0000: RAMP}, dumps=dumps, functional=True)
    expected = RAMP.copy()
    expected.flat[9] = -1
    tiles = {**run.tile_records, "wrong": replace(run.tile_records["wrong"], expected=expected)}
    run = replace(run, status="mismatch", tile_records=tiles, checks=check_own_references(tiles).checks)
    np.save(tmp_path / "right.npy", RAMP)
    page = content(simt.report(run, against=tmp_path))
    verdict = page["verdict"]
    assert (verdict["word"], verdict["tone"], verdict["reference"]) == ("mismatch", "bad", str(tmp_path))
    assert verdict["notInReference"] == ["wrong", "spare"]
    listed = [(tile["name"], tile["passed"], marked(tile)) for tile in page["tiles"]]
    assert listed == [("right", True, []), ("spare", None, []), ("wrong", False, [9])]


def test_the_last_element_is_marked_once(tmp_path):
    values = np.ones(70_001, np.float32)
    expected = np.append(values[1:], np.float32(2))
    page = simt.report(run_with_tile(tmp_path, values, functional=True), against={"c": expected})
    assert marked(content(page)["tiles"][0]) == [70_000]


@pytest.mark.parametrize("shape", [(1000, 700), (700_001,), (3, 90_000), (5, 300, 300)])
def test_a_large_tile_is_reduced_without_losing_a_wrong_element(tmp_path, shape):
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) + (1 << 30)
    expected = values.copy()
    expected.flat[-7] += 1
    page = simt.report(run_with_tile(tmp_path, values, "i32"), against={"c": expected})
    (tile,) = content(page)["tiles"]
    flags = np.frombuffer(base64.b64decode(tile["flags"]), np.uint8)
    indices = np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)
    assert indices[flags != 0].tolist() == [values.size - 7]
    assert (np.frombuffer(base64.b64decode(tile["got"]["bytes"])) == values.flat[indices]).all()
    assert len(page) < 3 << 20


def test_a_file_that_the_elf_names_is_never_opened(tmp_path):
    (tmp_path / "private.txt").write_text("not for the report\n" * 9)
    run = run_body(tmp_path, f'#line 1 "{tmp_path / "private.txt"}"\nnop')
    assert run.profile.lines[0].name.startswith("private.txt:")
    assert "not for the report" not in simt.report(run)


def test_the_command_replaces_only_its_own_page(tmp_path):
    folder, page = tmp_path / "run", tmp_path / "run" / "report.html"

    def report(*options):
        return CliRunner().invoke(main, ["report", str(folder), *options]).exit_code

    run = run_body(tmp_path, NESTED, out=folder)
    assert (report(), report()) == (0, 0)
    assert content(page.read_text())["cycles"] == run.cycles
    run_body(tmp_path, "nop", out=folder)
    assert not page.exists()
    page.write_text("mine")
    run_body(tmp_path, "nop", out=folder)
    assert (report(), report("-o", str(folder / "run.json")), report("-o", str(tmp_path / "a.html"))) == (
        2,
        2,
        0,
    )
    assert page.read_text() == "mine"


def test_a_traced_run_is_known_from_its_folder(tmp_path):
    run_body(tmp_path, NESTED, trace=True, out=tmp_path / "run")
    assert content(simt.report(tmp_path / "run"))["profile"]["timeline"]["isTraced"]


def test_a_block_shows_its_largest_error(tmp_path):
    values = np.ones((512, 512), np.float32)
    expected = values.copy()
    expected[0, :2] = 2, 9
    (tile,) = content(simt.report(run_with_tile(tmp_path, values), against={"c": expected}))["tiles"]
    assert np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)[0] == 1


def run_of(tiles):
    records = {name: replace(TileRecord.of(name, values), address=0) for name, values in tiles.items()}
    return simt.Run(kernel="k", status="ok", tile_records=records)


def test_the_elements_around_a_failure_in_a_large_tile_are_all_there():
    values = np.arange(700 * 900, dtype=np.float32).reshape(700, 900)
    expected = values.copy()
    expected[400:402, 897:] = -1
    (tile,) = content(simt.report(run_of({"c": values}), against={"c": expected}))["tiles"]
    indices = np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)
    assert sorted(marked(tile)) == np.flatnonzero(values != expected).tolist()
    assert np.isin(values[392:410, 889:], indices).all()


def test_many_large_tiles_make_a_page_of_modest_size():
    values = np.random.default_rng(0).random((256, 256), np.float32)
    tiles = {f"t{number}": values for number in range(40)}
    page = simt.report(run_of(tiles), against=tiles | {"t38": values + 1})
    assert len(page) < 6 << 20
    assert len(marked(content(page)["tiles"][38])) == values.size


def test_a_copy_of_the_tiles_lists_each_once(tmp_path):
    run = run_body(tmp_path, STORES, dumps={"c": "0xd0000000:i32:2"}, functional=True, out=tmp_path / "run")
    copy = shutil.copytree(tmp_path / "run" / "tiles", tmp_path / "copy")

    def listed():
        return [(tile["name"], tile["passed"]) for tile in content(simt.report(run, against=copy))["tiles"]]

    assert listed() == [("c", True)]
    np.save(copy / "d0.npy", np.int32([7, 0]))
    assert listed() == [("c", True), ("d0", False)]
    np.save(copy / "c.npy", np.int32([7, 0]))
    assert listed() == [("c", False)]


def test_a_stopped_run_shows_its_tiles_checked_so_far(tmp_path):
    wanted = {"done": (0, [7]), "begun": (0, [7, 7]), "astray": (0, [5, 7]), "later": (4, [7])}
    dumps = {name: f"0xd000000{at}:i32:{len(values)}" for name, (at, values) in wanted.items()}
    run = run_body(tmp_path, STORES, dumps=dumps, loads={0xD000_0004: np.int32([1])}, stop_at="between")
    tiles = {name: replace(run.tile_records[name], expected=np.int32(wanted[name][1])) for name in wanted}
    page = content(simt.report(replace(run, tile_records=tiles)))
    assert (page["verdict"]["word"], page["verdict"]["tone"]) == ("stopped", "warn")
    assert "1 right, 1 not as expected at the end, 2 not complete" in page["verdict"]["text"]
    assert [(tile["passed"], marked(tile)) for tile in page["tiles"]] == [
        (True, []),
        (None, []),
        (False, [0]),
        (None, []),
    ]
    assert [page["tiles"][at]["message"] for at in (1, 3)] == [
        "right so far: 1 of 2 are written",
        "not written yet",
    ]


def test_a_stage_has_only_its_own_share_of_a_line(tmp_path):
    profile = run_body(tmp_path, NESTED).profile
    for stage in profile.stages:
        assert sum(line.cycles for line in profile.lines_in(stage.name)) == stage.cycles
    multiplies = {
        name: [line.instructions for line in profile.lines_in(name) if line.text.startswith("mul")]
        for name in ("outer", "outer/inner", "tail", "(no stage)")
    }
    assert multiplies == {"outer": [3], "outer/inner": [3], "tail": [1], "(no stage)": []}


def test_a_long_file_is_listed_only_where_it_matters(tmp_path):
    run_body(tmp_path, "\n" * 2000 + "nop" + "\n" * 2000, out=tmp_path / "run")
    ((name, lines),) = content(simt.report(tmp_path / "run"))["sources"]
    assert (name, dict(lines)[2004]) == ("kernel.S", "nop")
    assert len(lines) < 30


def test_an_element_that_nobody_wrote_is_not_put_down_to_the_host():
    run = simt.import_trace(SAMPLES / "tiles.log.gz")
    described = WriterTable(run).describe(run.tile_records["e0"], np.arange(2))
    assert described["by"] == encode_counts(np.array([0, 2]))  # only odd elements are stored
