import numpy as np
import pytest

import simt
from simt.runner import debugger
from tests.helpers.debugged import TABLE, THREADS, run_assembly, run_rounds

both_modes = pytest.mark.parametrize("functional", [False, True], ids=["timed", "functional"])


def round_values(number):
    return (100 * number + np.arange(THREADS)).reshape(4, 8)


@both_modes
@pytest.mark.parametrize("jitter", [None, 1])
def test_a_snapshot_has_each_warps_stores_up_to_its_own_pass(tmp_path, functional, jitter):
    run = run_rounds(tmp_path, probes={"t": f"{TABLE}@fill"}, functional=functional, jitter=jitter)
    assert list(run.tiles) == ["t.fill.0", "t.fill.1", "t.fill.2"]
    for number in range(3):
        run.assert_tile(f"t.fill.{number}", round_values(number))
    assert not run.notes


def test_no_observer_changes_a_count(tmp_path):
    plain = run_rounds(tmp_path)
    watched = run_rounds(tmp_path, probes={"t": TABLE}, dumps={"u": TABLE}, stop_at="fill[99]")
    assert (watched.cycles, watched.counters) == (plain.cycles, plain.counters)


def test_probes_leave_a_real_kernels_cycles_alone_and_see_its_stages():
    options = {"params": {"seqlen": 64}}
    plain = simt.run("flash_attention_cpp", **options)
    probed = simt.run("flash_attention_cpp", probes={"o": "0xc0000000:f32:64x64@pv,store_o"}, **options)
    assert (probed.cycles, probed.counters) == (plain.cycles, plain.counters)
    assert not probed.written("o.pv.0").any()
    np.testing.assert_array_equal(probed.tiles["o.store_o.0"], plain.tiles["o"])


def test_with_no_point_every_stage_is_probed_in_the_order_of_the_run(tmp_path):
    run = run_rounds(tmp_path, rounds=2, probes={"t": TABLE}, dumps={"last": TABLE})
    assert list(run.tiles) == ["t.fill.0", "t.spoil.0", "t.fill.1", "t.spoil.1", "last"]
    assert (run.tiles["t.spoil.1"] == 0xFFFFFFFF).all()


def test_a_start_or_a_symbol_is_passed_before_its_instruction(tmp_path):
    run = run_rounds(tmp_path, probes={"t": f"{TABLE}@fill:start[0],spoiling[1:]"})
    assert list(run.tiles) == ["t.fill-start.0", "t.spoiling.1", "t.spoiling.2"]
    run.assert_tile("t.spoiling.2", round_values(2))
    assert not run.written("t.fill-start.0").any()


@both_modes
def test_a_divergent_branch_and_its_meeting_point_are_each_passed_once(tmp_path, functional):
    body = """
        li t0, -1
        tmc t0
        csrr a0, mhartid
        andi a1, a0, 1
        slli a0, a0, 2
        li t0, 0xd0000000
        add a0, a0, t0
        li t1, 5
    parting:
        beqz a1, 1f
        sw t1, 0(a0)
        j meeting
    1:  sw a1, 0(a0)
    meeting:
        nop
    """
    run = run_assembly(
        tmp_path, body, probes={"x": "0xd0000000:u32:8@parting,meeting"}, functional=functional, strict=False
    )
    assert list(run.tiles) == ["x.parting.0", "x.meeting.0", "d0"]
    run.assert_tile("x.meeting.0", [0, 5] * 4)


def test_only_the_first_clusters_warps_probe_its_shared_memory(tmp_path):
    body = """
        csrr a0, 0xcc2
        li t0, 0xff000000
        sw a0, 0(t0)
    again:
        addi a0, a0, -1
        bgez a0, again
    """
    run = run_assembly(tmp_path, body, settings={"clusters": 2}, probes={"x": "0xff000000:u32:1@again"})
    assert {name: tile.tolist() for name, tile in run.tiles.items()} == {"x.again.0": [0]}


def test_the_number_of_snapshots_is_bounded_and_the_run_says_so(tmp_path, monkeypatch):
    run = run_rounds(tmp_path, rounds=20, probes={"t": f"{TABLE}@fill,spoil[30]"})
    assert len(run.tiles) == 16
    assert "'@fill[16:20]'" in run.notes[0]["message"]
    assert "took no snapshot: the end of stage 'spoil' had 20 iterations" in run.notes[1]["message"]

    monkeypatch.setattr(debugger, "MAX_SNAPSHOTS", 2)
    run = run_rounds(tmp_path, probes={"t": f"{TABLE}@fill"})
    assert len(run.tiles) == 2
    run.assert_tile("t.fill.1", round_values(1))
    assert "reached their limit" in run.notes[0]["message"]


def test_a_comparison_names_the_first_stage_and_iteration_that_differ(tmp_path):
    run_rounds(tmp_path, probes={"t": TABLE}, out=tmp_path / "good", functional=True)
    run_rounds(tmp_path, probes={"t": TABLE}, out=tmp_path / "bad", defines={"WRONG_ROUND": 1})
    comparison = simt.check(tmp_path / "bad", tmp_path / "good")
    assert [check.tile for check in comparison.checks.values() if not check] == ["t.fill.1"]
    assert (comparison.first_failure.stage, comparison.first_failure.iteration) == ("fill", 1)
    assert "(at fill, iteration 1)" in str(comparison)


def test_a_missing_iteration_is_reported_before_the_final_tiles(tmp_path):
    options = {"probes": {"t": f"{TABLE}@fill"}, "dumps": {"last": TABLE}}
    short = run_rounds(tmp_path, stop_at="fill:end", **options)
    missing = [name for name, check in simt.check(short, run_rounds(tmp_path, **options)).checks.items()]
    assert missing == ["t.fill.0", "t.fill.1", "t.fill.2", "last"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"{TABLE}@fil", "did you mean 'fill'"),
        (f"{TABLE}@filling:end", "no stage 'filling'"),
        (f"{TABLE}@0x1000", "not an instruction"),
        (f"{TABLE}@fill[3:3]", "no iteration"),
        (f"{TABLE}@fill,fill", "already tiles"),
        (f"{TABLE}@", "no stage or symbol"),
        ("0xff000000@fill", "WHERE:DTYPE:SHAPE@POINT"),
        ("0:f32:4096x4096@fill", "up to 4 MiB"),
    ],
)
def test_an_unusable_probe_is_refused(tmp_path, text, complaint):
    with pytest.raises(simt.SimtError, match=complaint):
        run_rounds(tmp_path, probes={"t": text})
