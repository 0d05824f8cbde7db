"""Each rule in which Muon differs from Vortex."""

import random

import numpy as np
import pytest

from simt.program import Program, Segment
from simt.target.isa import Op
from tests.helpers.muon_programs import CODE, ISA, assemble, run_muon
from tests.helpers.programs import SHARED, both_modes, run_program

LANES = list(range(16))
TWO_CORES = {"cores": 2}


@both_modes
def test_boot_and_spawn_turn_all_lanes_on_and_spawn_spares_running_warps(timed):
    body = """
        spawn 2, second; vx_tmc zero
        second: csrr a0, warp_mask; andi a0, a0, 1; bnez a0, second
        spawn 3, third; li a0, 2; record a0; vx_tmc zero
        third: li a0, 3; record a0
    """
    assert run_muon(body, timed=timed).recorded()[:64] == [3] * 16 + [2] * 16 + [3] * 16 + [None] * 16


@both_modes
def test_the_lowest_active_lane_leads(timed):
    body = """
        csrr a0, lane_id; slli a1, a0, 3; lanes 0xfffc
        csrw 0xfc3, a0; csrr a2, 0xfc3; record a2, 1
        jr: addi a1, a1, table; addi a1, a1, -16; jr a1
        table: j good; vx_tmc zero
        good: vx_tmc a0; record a0
    """
    result = run_muon(body, timed=timed)
    assert result.recorded(1)[:16] == [None] * 2 + [2] * 14
    assert result.recorded()[:16] == [None, 1] + [None] * 14


@pytest.mark.parametrize("lane", [0, 7, 15])
@both_modes
def test_any_lane_takes_the_whole_warp_through_a_branch(lane, timed):
    body = f"csrr a0, lane_id; li a1, {lane}; beq a0, a1, taken; vx_tmc zero; taken: record a0"
    result = run_muon(body, timed=timed)
    assert result.recorded()[:16] == LANES
    (note,) = result.outcome.notes
    assert "any lane" in note["message"]


@pytest.mark.parametrize(("split", "odd_turn"), [("vx_split", 1), ("vx_split_n", 2)])
@both_modes
def test_split_runs_one_side_and_then_the_other(split, odd_turn, timed):
    body = f"""
        csrr a0, lane_id; {split} a0
        vx_split zero; lw.shared a1, 0(zero); addi a1, a1, 1; sw.shared a1, 0(zero); vx_join
        vx_join; record a1
    """
    assert run_muon(body, timed=timed).recorded()[:16] == [3 - odd_turn, odd_turn] * 8


@pytest.mark.parametrize(
    ("pred", "mask"),
    [("vx_pred a0", 0xAAAA), ("vx_pred_n a0", 0x5555), ("vx_pred zero", 0x30), ("vx_pred_n zero", 0xFFFF)],
)
def test_pred_keeps_lanes_or_restores_the_mask(pred, mask):
    body = f"csrr a0, lane_id; addi a1, a0, 0x30; {pred}, a1; csrr a2, lane_mask; record a2"
    assert set(run_muon(body).recorded()) == {mask, None}


@both_modes
def test_a_barrier_counts_warps_of_any_core_in_the_cluster(timed):
    body = """
        csrr a0, core_id; bnez a0, meet
        spawn 2, meet; li a0, 200; wait: addi a0, a0, -1; bnez a0, wait
        csrr a0, cluster_id; addi a0, a0, 5; sw.shared a0, 0(zero)
        meet: barrier 31, 3; lw.shared a0, 0(zero); record a0
    """
    seen = run_muon(body, timed=timed, config="muon-tapeout", settings=TWO_CORES).recorded()[::16]
    assert [value for value in seen if value is not None] == [5] * 3 + [6] * 3


def test_identity_csrs():
    names = ["core_id", "cluster_id", "num_cores", "mhartid", "misa", "marchid"]
    body = ";".join(f"csrr a0, {name}; record a0, {slot}" for slot, name in enumerate(names))
    result = run_muon(body, config="muon-tapeout", settings=TWO_CORES)
    hart = 2 * 128 + 5  # of cluster 1's core 0
    assert [result.recorded(slot)[hart] for slot in range(6)] == [0, 1, 2, hart, 0x40801160, 0x6D756F6E]


def test_minstret_counts_warp_instructions_and_a_read_only_csr_ignores_writes():
    body = "csrr a0, minstret; csrw minstret, zero; nop; csrr a1, minstret; sub a0, a1, a0; record a0"
    assert run_muon(body).recorded()[0] == 3


@both_modes
def test_a_cores_warps_share_fcsr(timed):
    body = """
        spawn 2, other; csrrwi zero, frm, 3; barrier 0, 2; barrier 1, 2
        csrr a0, fflags; record a0; vx_tmc zero
        other: barrier 0, 2; li a0, 0x3f80; li a1, 0x2000; fadd.h a0, a0, a1; record a0; barrier 1, 2
    """
    assert run_muon(body, timed=timed).recorded()[:32:16] == [1, 0x3F81]


@both_modes
def test_the_two_spaces_are_apart(timed):
    body = """
        csrr a0, lane_id; slli a1, a0, 2; addi a2, a0, 100
        sw.global a0, 0x1ffc0(a1); sw.shared a2, 0x1ffc0(a1)
        lw.global a3, 0x1ffc0(a1); record a3; lbu.shared a3, 0x1ffc0(a1); record a3, 1
    """
    result = run_muon(body, timed=timed)
    assert result.recorded()[:16] == result.words(0x1FFC0, 16).tolist() == LANES
    assert result.recorded(1)[:16] == result.words(SHARED + 0x1FFC0, 16).tolist() == list(range(100, 116))


@both_modes
def test_the_console_and_print_buffer_print_and_the_flush_registers_do_not(timed):
    body = """
        li a0, 0x41; sw.shared a0, 0x80300(zero); lanes 1
        sb.global a0, 0xff080000(zero); li a0, 0x0a444342; sw.shared a0, 0x801fc(zero)
        lw.shared a1, 0x801fc(zero); record a1
    """
    result = run_muon(body, timed=timed)
    assert result.outcome.console == "ABCD\n"
    assert result.recorded()[0] == 0x0A444342


@both_modes
def test_a_store_into_either_half_of_an_instruction_changes_it(timed):
    body = "li a1, 0x70; li a2, here; sw.global a1, 4(a2); fence.i; j here; here: li a0, 1; record a0"
    assert run_muon(body, timed=timed).recorded()[0] == 7


@pytest.mark.parametrize("seed", range(20))
def test_random_code_ends_with_a_status(seed):
    rng = random.Random(seed)
    rows = [row for row in ISA.rows if row.op < Op.JAL or Op.LB <= row.op < Op.CSRRW or rng.random() < 0.15]
    words = []
    for row in rng.choices(rows, k=200):
        fields = {operand.slot: rng.randrange(5) << operand.shift for operand in row.operands}
        if Op.LB <= row.op <= Op.SW:
            fields |= {
                "rs1": 5,
                "imm": rng.choice([0, 0x1F000] * 9 + [0x1FFF0, 0x80000, 0x801F0, CODE + 512]),
            }
        elif Op.JAL <= row.op <= Op.BGEU:
            fields["imm"] = 8 * rng.randint(-2, 5)
        is_wild = rng.random() < 0.003
        words.append(
            row.match | rng.getrandbits(64) & ~row.mask if is_wild else ISA.encode(row.mnemonic, **fields)
        )
    start = assemble("spawn 32, all; all: csrr ra, mhartid; csrr t0, lane_id; slli t0, t0, 2").image[:-8]
    code = start + np.array(words + [ISA.encode("vx_tmc")] * 8, "<u8").tobytes()
    program = Program("random", CODE, (Segment(CODE, code, len(code), True),), code)
    settings = {
        key: rng.choice([1, 3, 16, 32]) for key in ("warps", "lanes", "fpu.lanes", "fpu.divide_lanes")
    }
    settings |= {"cores": rng.choice([1, 3]), "fpu.exp_stages": rng.choice([1, 32]), "fpu.exp_lanes": 1}
    for timed in (False, True):
        options = {"config": "muon", "settings": settings, "timed": timed, "limit": 100_000}
        outcome = run_program(program, status=None, **options).outcome
        assert (outcome.status == "ok") == (outcome.message == "")
        assert "the timing model has stalled" not in outcome.message
