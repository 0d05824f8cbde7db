import pytest

import simt
from tests.helpers.debugged import TABLE, run_assembly, run_rounds


@pytest.mark.parametrize("functional", [False, True])
def test_a_run_stops_before_the_instruction_at_a_symbol(tmp_path, functional):
    run_rounds(tmp_path, stop_at="spoiling[1]", dumps={"t": TABLE}, functional=functional, out=tmp_path / "o")
    run = simt.open_run(tmp_path / "o")
    assert (run.status, run.stopped, run.ok, run.exit_status) == ("interrupted", True, False, 0)
    assert "'spoiling', iteration 1" in run.message
    warp = run.warps[0]
    threads = [8 * warp["warp"] + lane for lane in range(8)]
    assert "in spoiling" in warp["place"]
    assert (warp["mask"], warp["registers"]["s2"], warp["registers"]["s0"]) == (0xFF, [1] * 8, threads)
    assert run.tiles["t"][warp["warp"]].tolist() == [100 + thread for thread in threads]


def test_a_run_stops_at_a_cycle(tmp_path):
    run = run_rounds(tmp_path, stop_at="6e2")
    assert (run.stopped, run.cycles, run.message) == (True, 600, "at cycle 600, as asked")
    assert run_rounds(tmp_path, stop_at=600, max_cycles=599).status == "timeout"


def test_masks_tell_lanes_that_wait_from_lanes_that_are_off(tmp_path):
    body = "li t0, 0x3f\ntmc t0\ncsrr a0, mhartid\nandi a0, a0, 1\nsplit a1, a0\ninside: nop\njoin a1"
    (warp,) = run_assembly(tmp_path, body, stop_at="inside").warps
    assert (warp["mask"], warp["waiting_mask"]) == (0b101010, 0b010101)


def test_a_stop_that_is_never_reached_leaves_a_note(tmp_path):
    for where, note in (("fill[3]", "had 3 iterations"), (10**9, "ended before cycle 1,000,000,000")):
        run = run_rounds(tmp_path, stop_at=where)
        assert (run.ok, run.stopped, list(run.warps)) == (True, False, [])
        assert note in run.notes[0]["message"]


def test_a_deadlock_keeps_the_registers_too(tmp_path):
    run = run_assembly(tmp_path, "li a0, 1\nli a1, 2\nbar a0, a1")
    assert (run.status, run.stopped) == ("deadlock", False)
    assert (run.warps[0]["barrier"], run.warps[0]["registers"]["a1"][0]) == (1, 2)


@pytest.mark.parametrize("where", [0, -5, 2.5, float("nan"), "1e99", "nowhere", "*", "fill[0:2]"])
def test_an_unusable_stop_is_refused(tmp_path, where):
    with pytest.raises(simt.SimtError):
        run_rounds(tmp_path, stop_at=where)
