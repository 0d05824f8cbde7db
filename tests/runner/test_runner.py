import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import simt
from tests.lang.kernels import write_kernel

ONE_CORE = {"cores": 1}
PROGRAM = """
int table[4] = {1, 1, 1, 1};
int main() {
  volatile float *slot = (float *)0xd3000000;
  slot[0] = table[0];
  slot[2] = table[3];
  ENDING;
  return 0;
}
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "k.c").write_text(PROGRAM)

    def launch(ending="", **options):
        return simt.run(tmp_path / "k.c", settings=ONE_CORE, defines={"ENDING": ending}, **options)

    return launch


def test_arrays_go_in_and_come_out_and_no_folder_is_written(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.asfortranarray(np.array([[5, 6], [7, 8]], ">i4"))
    run = launch(loads={"table": table}, dumps={"t": "table:i32:2x2"})
    run.assert_ok()
    assert {name: tile.tolist() for name, tile in run.tiles.items()} == {"t": table.tolist(), "d3": [5, 0, 8]}
    assert run.written("d3").tolist() == [True, False, True]
    assert run.cycles > run.warp_instructions > 0
    assert [file.name for file in tmp_path.iterdir()] == ["k.c"]


def test_a_slot_takes_the_shape_of_a_tile_that_covers_it(launch):
    assert launch(dumps={"p": "0xd3000000:f32:2x2"}).tiles["d3"].shape == (2, 2)
    assert launch(dumps={"p": "0xd3000000:f32:1x2"}).tiles["d3"].shape == (3,)
    assert launch(dumps={"d3": "0xd3000000:u8:4"}).tiles["d3"].tolist() == [0, 0, 0x80, 0x3F]


def test_the_tile_assertion(launch):
    run = launch("slot[1] = 4")
    run.assert_tile("d3", [1.0, 4.0, 1.0])
    with pytest.raises(AssertionError, match="element 1: got 4, expected 2"):
        run.assert_tile("d3", [1.0, 2.0, 1.0])
    with pytest.raises(AssertionError, match="never written"):
        run.assert_tile("d4", [0.0])


@pytest.mark.parametrize(
    ("ending", "status", "exit_status"),
    [
        ("", "ok", 0),
        ("return 7", "failed", 1),
        ('__asm__(".word 0")', "fault", 3),
        ("for (;;)", "timeout", 3),
    ],
)
def test_tiles_survive_every_ending(launch, tmp_path, ending, status, exit_status):
    run = launch(ending + " {}" * (status == "timeout"), out=tmp_path / "out", max_cycles=50_000)
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["format"], record["status"], run.exit_status) == (1, status, exit_status)
    assert np.load(tmp_path / "out/tiles/d3.npy").tolist() == [1, 0, 1]
    assert simt.open_run(tmp_path / "out").message == run.message
    if status != "ok":
        with pytest.raises(AssertionError):
            run.assert_tile("d3", [1.0])


def test_tiles_survive_ctrl_c(launch, tmp_path):
    def press(cycles, instructions):
        if instructions > 10_000:
            signal.raise_signal(signal.SIGINT)

    run = launch("for (;;) {}", out=tmp_path / "out", on_progress=press)
    assert (run.status, run.exit_status) == ("interrupted", 130)
    assert simt.open_run(tmp_path / "out").tiles["d3"].tolist() == [1, 0, 1]
    with pytest.raises(KeyboardInterrupt):
        run.assert_ok()


def test_a_stored_program_and_config_repeat_the_run(launch, tmp_path):
    launch(out=tmp_path / "out")
    stored = simt.open_run(tmp_path / "out")
    again = simt.run(tmp_path / "out/program.elf", config=stored.config, out=tmp_path / "out")
    assert (again.cycles, again.program["sha256"]) == (stored.cycles, stored.program["sha256"])
    assert "clang" in stored.program["compiler"]


def test_a_run_is_not_checked_against_its_own_folder(launch, tmp_path):
    with pytest.raises(simt.SimtError, match="itself"):
        simt.check(launch(out=tmp_path / "out", functional=True), tmp_path / "out")


def test_a_functional_run_has_no_cycles(launch):
    run = launch(functional=True)
    assert (run.cycles, run.tiles["d3"].tolist()) == (None, [1, 0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loads": {0xFFFF_FFFE: b"1234"}}, "past the 32-bit address space"),
        ({"loads": {"table:f64": np.zeros(4)}}, "32 bytes of float64 do not fit in 'table'"),
        ({"loads": {"tabel": b"1"}}, "did you mean 'table'"),
        ({"dumps": {"a": "0xfffffffc:f32:2"}}, "past the 32-bit address space"),
        ({"dumps": {"a": "0:f32:99999x99999"}}, "the limit is"),
        ({"dumps": {"a": "0:f33:4"}}, "unknown element type"),
        ({"dumps": {"a": "0:f32:0"}}, "unusable shape"),
        ({"dumps": {"a": "0:f32"}}, "WHERE:DTYPE:SHAPE"),
        ({"dumps": {"a": "0:f32:1", "A": "0:f32:1"}}, "already a tile"),
        ({"params": {"n": 1}}, "no host side"),
        ({"max_cycles": 0}, "cycle limit"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(launch, tmp_path, options, message):
    with pytest.raises(simt.SimtError, match=message):
        launch(out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_output_folder_is_checked_before_simulating(launch, tmp_path):
    with pytest.raises(simt.SimtError, match="is a file"):
        launch("for (;;) {}", out=tmp_path / "k.c", on_progress=lambda *_: pytest.fail("it ran"))


def test_importing_simt_is_light():
    code = "import sys, simt; print(*{'numba', 'llvmlite', 'rich', 'click', 'ml_dtypes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_command_starts_without_its_heavy_libraries():
    code = "import sys, simt.cli; print(*{'numba', 'matplotlib', 'ml_dtypes'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_public_names():
    promised = "Check Comparison Host Run SimtError build catalog check conformance disassemble host_side"
    assert set(simt.__all__) >= {*promised.split(), "open_run", "run"}


@pytest.mark.parametrize(("limit", "found"), [(0, ["unwritten-output"]), (1, [])])
def test_an_output_with_no_reference_and_no_store_is_a_finding(tmp_path, limit, found):
    text = f"""@kernel
def case(y: Out("f32[8]")):
    if thread_id() < {limit}:
        y[0] = 1
"""
    run = simt.run(write_kernel(tmp_path, text), dumps={"view": "0xc0000000:f32:4"}, functional=True)
    assert (run.exit_status, [each["kind"] for each in run.findings]) == (len(found), found)
    assert all("'y' was never written" in each["message"] for each in run.findings)
