import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.results.diff.sources import paired_lines
from simt.results.tiles import TileRecord
from tests.helpers.staged import run_body

STORED = Path(__file__).parents[1] / "stored"
BODY = """
    li s0, 3
    li a1, 0xd0000000
work_start_0:
    addi a0, a0, 5
    addi s0, s0, -1
    bnez s0, work_start_0
work_end_1:
    sw a0, 0(a1)
    sw s0, 4(a1)
"""


def command(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)


def settings(diff):
    return {(each.group, each.name): (each.a, each.b) for each in diff.settings}


def with_tiles(*tiles):
    return simt.Run(kernel="k", status="ok", tile_records={tile.name: tile for tile in tiles})


def test_a_run_equals_its_folder_and_a_comment_changes_no_line(tmp_path):
    run = run_body(tmp_path, BODY, out=tmp_path / "a")
    commented = run_body(tmp_path, "# one\n# two\n" + BODY, name="other.S")
    for other in tmp_path / "a", commented:
        diff = simt.compare(run, other)
        assert diff.same_tiles and not diff.notes and len(diff.lines) == len(run.profile.lines)
        assert not any(each.change for each in (*diff.totals, *diff.stages, *diff.causes, *diff.lines))
    assert not simt.compare(run, tmp_path / "a").settings
    assert set(settings(diff)) == {("program", "kernel"), ("program", "name")}
    assert diff.source_diff.splitlines()[-2:] == ["+# one", "+# two"]


def test_an_edit_shows_in_its_line_stage_and_tile(tmp_path):
    a = run_body(tmp_path, BODY, out=tmp_path / "a")
    edited = BODY.replace(
        "    addi a0, a0, 5", "    fdiv.s f1, f0, f0\n    fmv.x.w t3, f1\n    addi a0, a0, 7"
    )
    b = run_body(tmp_path, edited, out=tmp_path / "b", defines={"N": 2})
    diff = simt.compare(a, b)
    assert set(settings(diff)) == {("defines", "N"), ("program", "sha256")}
    totals = {each.name: each.change for each in diff.totals}
    assert totals == {"cycles": b.cycles - a.cycles, "warp_instructions": 3 * 2}
    assert (diff.stages[0].name, diff.causes[0].name) == ("work", "fpu_result")
    lines = {line.text: line for line in diff.lines}
    assert diff.lines[0] is lines["fmv.x.w t3, f1"] and diff.lines[0].a is None
    assert lines["addi a0, a0, 7"].name == "kernel.S:8 -> kernel.S:10"
    assert lines["sw a0, 0(a1)"].name == "kernel.S:12 -> kernel.S:14"
    for table in diff.stages, diff.causes, diff.lines:
        assert sum(each.change for each in table) == b.profile.total.cycles - a.profile.total.cycles
        assert [abs(each.change) for each in table] == sorted(
            (abs(each.change) for each in table), reverse=True
        )
    (tile,) = diff.tiles
    assert (tile.name, tile.status, tile.changed, tile.first) == ("d0", "changed", 1, (0,))

    result = command(tmp_path / "a", tmp_path / "b", "--top", "1")
    assert result.exit_code == 0 and "--top 0 shows all" in result.output
    assert f"cycles {a.cycles:,} -> {b.cycles:,} (+" in result.output and "tile 'd0' differs" in result.output


def test_every_kept_line_finds_itself_after_random_edits():
    for seed in range(50):
        rng = random.Random(seed)
        old = [f"x{n} = f({n});" for n in range(30)]
        new = [f"  {line}" for line in old if rng.random() < 0.9]
        for n in range(5):
            new.insert(rng.randrange(len(new)), f"// remark {n}")
        new.insert(rng.randrange(len(new)), new.pop(rng.randrange(len(new))))
        pairs = paired_lines({"slow.c": "\n".join(old)}, {"fast.c": "\r\n".join(new)})
        kept = {n: new.index(f"  {line}") + 1 for n, line in enumerate(old, 1) if f"  {line}" in new}
        assert pairs == {("slow.c", n): ("fast.c", place) for n, place in kept.items()}


@pytest.mark.parametrize(
    ("options", "note", "has_cycles"),
    [
        ({"functional": True}, "not timed", False),
        ({"jitter": 1}, "jittered", False),
        ({"profile": False}, "no profile", True),
    ],
)
def test_a_run_gives_what_it_has(tmp_path, options, note, has_cycles):
    diff = simt.compare(run_body(tmp_path, BODY), run_body(tmp_path, BODY, **options))
    assert list(settings(diff)) == [("options", *options)]
    assert diff.same_tiles and not diff.stages and not diff.lines
    assert len(diff.notes) == 1 and note in diff.notes[0]
    assert bool(diff.causes) == ("cycles" in [each.name for each in diff.totals]) == has_cycles


def test_vortex_against_muon():
    a, b = (simt.run("vector_add", params={"n": 32}, config=config) for config in ("vortex", "muon"))
    diff = simt.compare(a, b)
    assert settings(diff)["config", "isa"] == ("vortex", "muon") and diff.same_tiles
    assert [line for line in diff.lines if line.a and line.b and line.text == "c[i] = a[i] + b[i]"]
    assert not [line for line in diff.lines if line.a and line.b and line.name.startswith("start.S")]
    assert sum(line.b or 0 for line in diff.lines) == b.profile.total.cycles


@pytest.mark.parametrize("a", ["run", "golden", "mismatch"])
def test_folders_of_the_release(tmp_path, a):
    run_body(tmp_path, BODY, out=tmp_path / "b")
    assert simt.compare(STORED / a, STORED / a).same_tiles
    result = command(STORED / a, tmp_path / "b")
    assert result.exit_code == 0 and "A does not record" in result.output
    assert ("A: the run failed its own reference" in result.output) == (a == "mismatch")
    assert ("config", "dram.model") not in settings(simt.compare(STORED / a, tmp_path / "b"))


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    result = command(STORED / "run", tmp_path)
    assert result.exit_code == 2 and "no run.json" in result.output


def test_tiles_differ_by_bits_type_shape_and_presence():
    values = np.float32([[1, 2], [0, np.nan]])
    a = [
        TileRecord.of(name, values) for name in ("same", "zero", "far", "half", "shape", "unwritten", "gone")
    ]
    b = [
        a[0],
        TileRecord.of("zero", values * np.float32([[1, 1], [-1, 1]])),
        TileRecord.of("far", values + np.float32([[0, 0.5], [3, 0]])),
        TileRecord.of("half", values.astype(np.float16)),
        TileRecord.of("shape", values[0]),
        replace(a[5], written=np.array([[True, True], [False, True]])),
        TileRecord.of("new", values),
    ]
    diff = simt.compare(with_tiles(*a), with_tiles(*b))
    assert [(tile.name, tile.status, tile.changed, tile.first, tile.largest) for tile in diff.tiles] == [
        ("same", "same", 0, None, 0),
        ("zero", "changed", 1, (1, 0), 0),
        ("far", "changed", 2, (0, 1), 3),
        ("half", "changed", 0, None, 0),
        ("shape", "shape", 0, None, 0),
        ("unwritten", "changed", 1, (1, 0), 0),
        ("gone", "only_a", 0, None, 0),
        ("new", "only_b", 0, None, 0),
    ]
    assert not simt.compare(with_tiles(), with_tiles()).same_tiles


def test_a_named_tile_meets_a_bare_debug_slot():
    named = replace(TileRecord.of("p", np.int32([[1, 2], [3, 4]])), address=0xD0000000)
    slot = replace(
        TileRecord.of("d0", np.int32([1, 2, 3, 9]).view(np.float32)), address=0xD0000000, typed=False
    )
    runs = with_tiles(named, replace(named, name="d0", alias_of="p")), with_tiles(slot)
    for pair, name in (runs, "p -> d0"), (runs[::-1], "d0 -> p"):
        (tile,) = simt.compare(*pair).tiles
        assert (tile.name, tile.changed, tile.first, tile.largest) == (name, 1, (1, 1), 5)


def test_inputs_and_loads_that_differ_are_named():
    def run(value, loaded):
        inputs = {"a": np.full(8, value, np.float32), "b": np.ones(8, np.float32)}
        return simt.run("vector_add", inputs=inputs, loads={0x7000_0000: loaded}, functional=True)

    first = run(1, b"same")
    for other, named in (run(2, b"same"), ("inputs", "a")), (run(1, b"else"), ("loads", "0x70000000")):
        assert [(each.group, each.name) for each in simt.compare(first, other).settings] == [named]
