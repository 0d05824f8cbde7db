import shutil
from dataclasses import replace

import numpy as np
import pytest

import simt
from simt.lang import In, Out, kernel
from simt.launch.tile_spec import Tolerance
from simt.results.saving import save_run
from simt.results.tiles import TileRecord
from tests.helpers.rtl_traces import SAMPLES

ONES = np.ones(4, np.float32)
RACE = [{"kind": "race", "message": "two warps store to y"}]
BAD = [{"status": each} for each in ("failed", "mismatch", "fault", "deadlock", "timeout", "interrupted")]
BAD += [{"findings": RACE}, {"status": "interrupted", "stopped": True}]


def run_of(values=ONES, typed=True, tolerance=Tolerance(), **fields):  # noqa: B008
    tile = TileRecord("y", values, np.ones(values.shape, bool), 0x1000, typed, tolerance=tolerance)
    return simt.Run(**{"kernel": "k", "status": "ok", **fields}, tile_records={"y": tile})


def scaled(gain=1.0, dtype="f32", out=None, **options):
    @kernel(**options)
    def scale(x: In("f32[8]"), y: Out(f"{dtype}[8]")):
        y[:] = x * gain

    return simt.run(scale, functional=True, out=out)


@pytest.mark.parametrize("fields", BAD, ids=str)
def test_a_run_that_is_not_ok_fails_and_is_no_reference(fields):
    bad = run_of(**fields)
    for against in (run_of(), {"y": ONES}):
        comparison = simt.check(bad, against)
        assert not comparison
        assert comparison.checks["y"]
        assert str(comparison).startswith("the run ")
    with pytest.raises(AssertionError, match="the run "):
        bad.assert_tile("y", ONES)
    with pytest.raises(simt.SimtError, match="cannot be a reference"):
        simt.check(run_of(), bad)


def test_two_stopped_runs_are_compared_unless_one_has_a_finding():
    stopped = run_of(status="interrupted", stopped=True)
    assert simt.check(replace(stopped), stopped)
    assert not simt.check(run_of(2 * ONES, status="interrupted", stopped=True), stopped)
    assert "two warps" in str(simt.check(replace(stopped, findings=RACE), stopped))
    with pytest.raises(simt.SimtError, match="two warps"):
        simt.check(stopped, replace(stopped, findings=RACE))


def test_a_run_is_not_its_own_reference_by_any_name(tmp_path):
    folder = tmp_path / "run"
    run = scaled(out=folder)
    (tmp_path / "link").symlink_to(folder)
    for pair in [
        (run, run),
        (run, folder),
        (folder, run),
        (folder, tmp_path / "link"),
        (run, folder / "tiles"),
    ]:
        with pytest.raises(simt.SimtError, match="against itself"):
            simt.check(*pair)
    assert simt.check(run, shutil.copytree(folder, tmp_path / "copy"))
    assert simt.check(scaled(out=folder), run)


def test_the_tiles_of_a_stored_run_that_faulted_are_no_reference(tmp_path):
    save_run(run_of(status="fault"), tmp_path)
    with pytest.raises(simt.SimtError, match="status 'fault'"):
        simt.check(run_of(), tmp_path / "tiles")


def test_the_reference_sets_the_type():
    golden, narrow = scaled(), scaled(dtype="bf16")
    assert simt.check(narrow, golden, tolerance=1).first_failure.message == "it is bf16, but f32 is expected"
    with pytest.raises(AssertionError, match="held to the tolerance of its f32 reference"):
        narrow.assert_tile("y", golden.tiles["y"])
    narrow.assert_tile("y", golden.tiles["y"].astype(narrow.tiles["y"].dtype))
    scaled(dtype="bf16", reference=lambda x: x).assert_ok()


def test_the_reference_sets_the_tolerance():
    loose = Tolerance(0.5, 0.5)
    assert not simt.check(run_of(1.25 * ONES, tolerance=loose), run_of())
    assert not simt.check(run_of(1.25 * ONES, tolerance=loose), {"y": ONES})
    assert simt.check(run_of(1.25 * ONES), run_of(tolerance=loose))
    assert not simt.check(run_of(1.25 * ONES), run_of(tolerance=loose), tolerance=0)


def test_an_untyped_slot_is_compared_bit_for_bit_unless_a_tolerance_is_given(tmp_path):
    got = run_of(np.nextafter(ONES, 2), typed=False)
    ONES.tofile(tmp_path / "y.bin")
    for against in (run_of(typed=False), tmp_path):
        assert "as fp32, they are up to 1.2e-07 apart" in str(simt.check(got, against))
        assert simt.check(got, against, tolerance=1e-5)


def test_a_64_bit_array_stands_for_a_32_bit_slot():
    assert simt.check(run_of(np.float32([0.1]), typed=False), {"y": [0.1]}, tolerance=0)
    assert simt.check(run_of(np.int32([-3]).view(np.float32), typed=False), {"y": [-3]})


def test_words_that_were_written_in_part_are_compared(tmp_path):
    source = tmp_path / "bytes.c"
    source.write_text("int main() { *(volatile char *)0xd0000000 = VALUE; }")
    one, again, two = (simt.run(source, defines={"VALUE": v}, functional=True) for v in (1, 1, 2))
    assert simt.check(again, one)
    assert not simt.check(two, one)


def test_a_failure_names_the_element_and_the_line_that_wrote_it():
    wrong, golden = scaled(2.0), scaled()
    line = rf"(?s)the first is 'y'.*element 0.*y\[0\] = .*test_check.py:{scaled.__code__.co_firstlineno + 3}"
    with pytest.raises(AssertionError, match=line) as failure:
        wrong.assert_tile("y", golden.tiles["y"])
    assert str(failure.value) == str(simt.check(wrong, golden))


def test_cycles_are_held_to_a_percentage_either_way():
    golden = run_of(cycles=1000)
    verdicts = [bool(simt.check(run_of(cycles=n), golden, cycles=2)) for n in (979, 980, 1020, 1021)]
    assert verdicts == [False, True, True, False]
    assert "from 1,000 to 1,021" in str(simt.check(run_of(cycles=1021), golden, cycles=0))
    for against in (run_of(), {"y": ONES}, run_of(cycles=1000, options={"jitter": 1})):
        with pytest.raises(simt.SimtError, match="the reference has no cycles"):
            simt.check(golden, against, cycles=2)
    with pytest.raises(simt.SimtError, match="finite number"):
        simt.check(run_of(cycles=1), golden, cycles=np.nan)


def test_jitter_fails_a_kernel_that_always_ends_badly(tmp_path):
    (tmp_path / "fails.c").write_text("int main() { return 1; }")
    stability = simt.jitter(tmp_path / "fails.c", runs=1, functional=True)
    assert not stability
    assert str(stability).startswith("without jitter, the run ended with status 'failed'")


@pytest.mark.parametrize("shape", [(4,), (4, 1), (2, 2)])
def test_unwritten_elements_keep_their_places_in_a_csv_file(tmp_path, shape):
    values = np.float32([1, 0, 0, 4]).reshape(shape)
    simt.Run(kernel="k", status="ok", tile_records={"y": TileRecord("y", values, values > 0)}).export(
        "y", tmp_path / "y.csv"
    )
    np.testing.assert_equal(np.genfromtxt(tmp_path / "y.csv", delimiter=",").ravel(), [1, np.nan, np.nan, 4])


def test_copied_tiles_count_a_slot_again_only_if_its_file_differs(tmp_path):
    dumps = {"whole": "0xd0000000:f32:128"}
    run = simt.run(
        SAMPLES / "tiles.S", config="virgo-flash", dumps=dumps, functional=True, out=tmp_path / "run"
    )
    copy = shutil.copytree(tmp_path / "run" / "tiles", tmp_path / "copy")
    assert list(simt.check(run, copy).checks) == ["whole", "e0", "e1", "e2"]
    np.save(copy / "d0.npy", np.zeros(128, np.float32))
    assert not simt.check(run, copy).checks["d0"]
