"""The debugging tools on Muon, whose instructions take effect at decode, long before they issue."""

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.engine.session import Session
from simt.launch.options import RunOptions
from simt.program.points import find_points
from tests.helpers.muon_programs import CODE, assemble, elf

# In each round a warp stores the round's square, which a slow multiply makes, into its own row.
ROUNDS = """
    li t0, 2; li t1, all; vx_wspawn t0, t1
    all: csrr s0, mhartid; slli s0, s0, 2; li s1, 0; li s2, 3; li t0, 2
    round: addi s1, s1, 1; mul a0, s1, s1; sw.shared a0, 0(s0); fence.s
    vx_bar zero, t0; bne s1, s2, round
"""
STORE, FENCE, BARRIER, BRANCH = (CODE + 8 * index for index in range(10, 14))
TABLE = "shared:u32:2x16"
# Warp 0 reads late what warp 1 writes early.
HANDOVER = """
    spawn 2, all; all: csrr s0, warp_id; li s1, 20; beqz s0, wait; sw.shared s1, 0(zero); fence.s; j meet
    wait: addi s1, s1, -1; bnez s1, wait
    meet: {}; bnez s0, end; lw.shared a0, 0(zero); sw.global a0, 0x40000000(zero); fence; end:
"""


def run(folder, body, call=simt.run, **options):
    (folder / "kernel.elf").write_bytes(elf(body))
    return call(folder / "kernel.elf", config="muon-ideal", settings={"cores": 1}, **options)


@pytest.mark.parametrize("jitter", [None, 1, 2])
@pytest.mark.parametrize(
    ("pc", "squares"), [(STORE, [0, 1, 4]), (FENCE, [1, 4, 9]), (BARRIER, [1, 4, 9]), (BRANCH, [1, 4, 9])]
)
def test_a_snapshot_has_the_stores_before_its_point_and_no_others(tmp_path, jitter, pc, squares):
    tiles = run(tmp_path, ROUNDS, probes={"t": f"{TABLE}@{pc:#x}"}, jitter=jitter).tiles
    assert [np.unique(tile).tolist() for tile in tiles.values()] == [[square] for square in squares]


@pytest.mark.parametrize(("pc", "stored"), [(STORE, 1), (FENCE, 4), (BARRIER, 4), (BRANCH, 4)])
def test_a_run_stops_before_an_instruction_of_any_kind(tmp_path, pc, stored):
    stopped = run(tmp_path, ROUNDS, stop_at=f"{pc:#x}[1]", dumps={"t": TABLE})
    warp = stopped.warps[0]
    assert (stopped.stopped, warp["pc"], warp["registers"]["a0"]) == (True, pc, [4] * 16)
    assert stopped.tiles["t"][warp["warp"]].tolist() == [stored] * 16


def test_the_last_writer_and_the_trace_give_the_cycle_in_which_a_store_takes_effect(tmp_path):
    write = run(tmp_path, ROUNDS, dumps={"t": TABLE}, trace=True, out=tmp_path / "o").last_write("t", (1, 5))
    assert (write.warp, write.lane, write.pc) == (1, 5, STORE)
    lines = [line.split()[:4] for line in (tmp_path / "o" / "trace.txt").read_text().splitlines()]
    assert [str(write.cycle), "0", "1", f"{STORE:08x}"] in lines
    runs = (run(tmp_path, ROUNDS, dumps={"t": TABLE}, stop_at=write.cycle + extra) for extra in (0, 1))
    assert [stopped.tiles["t"][1, 5] for stopped in runs] == [4, 9]


def test_jitter_finds_a_missing_barrier_and_nothing_else(tmp_path):
    options = {"call": simt.jitter, "dumps": {"c": "0x40000000:u32:1"}, "runs": 12}
    assert not run(tmp_path, HANDOVER.format("barrier 0, 2"), **options).failing_seeds
    seed = run(tmp_path, HANDOVER.format("nop"), **options).failing_seeds[0]
    again = [run(tmp_path, HANDOVER.format("nop"), dumps=options["dumps"], jitter=seed) for _ in range(2)]
    assert [(each.cycles, each.tiles["c"].item()) for each in again] == [(again[0].cycles, 0)] * 2
    line = ["jitter", str(tmp_path / "kernel.elf"), "--config", "muon-ideal", "--set", "cores=1"]
    assert "CHANGES" in CliRunner().invoke(main, [*line, "--dump", "c=0x40000000:u32:1"]).output


@pytest.mark.parametrize(
    ("ending", "status", "index"),
    [(".dword 0", "fault", 2), ("vx_join", "fault", 2), ("li a1, 2; vx_bar zero, a1", "deadlock", 3)],
)
def test_a_message_names_the_instruction_though_earlier_ones_are_under_way(tmp_path, ending, status, index):
    ended = run(tmp_path, f"mul a2, a2, a2; mul a2, a2, a2; {ending}; nop")
    assert ended.status == status
    assert f"{CODE + 8 * index:#x}" in ended.message


def test_pausing_changes_nothing():
    def outcome(pauses):
        session = Session(simt.load_config("muon-ideal", {"cores": 1}), program, RunOptions())
        for pause in pauses:
            session.advance(pause)
            assert session.cycle == pause if isinstance(pause, int) else session.paused_at
        finished = session.finish()
        return finished.cycles, finished.counters, finished.measurements.timeline_cycles.tolist()

    program = assemble(ROUNDS)
    plain = outcome([])
    assert outcome(range(2000, plain[0], 7)) == plain
    for pc in (STORE, BARRIER, BRANCH):
        assert outcome(find_points(program, f"{pc:#x}", "end", "test") * 3) == plain
