"""Verdicts, and the faults that Muon's limits cause."""

import pytest

from simt.engine.state.codes import Stop
from tests.helpers.muon_programs import ISA, run_muon
from tests.helpers.programs import both_modes

TWO_CORES = {"cores": 2}


def _writes(count):
    """Write x1 up to this register."""
    return "; ".join(f"li {register}, 1" for register in range(1, count + 1))


FAULTY = [
    (Stop.UNMAPPED_IN_SHARED_SPACE, "lw.shared a0, 0x20000(zero)", "shared address 0x20000, past the end"),
    (Stop.UNMAPPED_IN_SHARED_SPACE, "sw.shared a0, 0x11000000(zero)", "not a global pointer"),
    (Stop.UNMAPPED_IN_SHARED_SPACE, "sw.shared a0, 0x80400(zero)", "0x80400"),  # a second core's registers
    (Stop.GLOBAL_IN_WINDOW, "lw.global a0, 0xff000000(zero)", "use a .shared access"),
    (Stop.MATRIX_UNIT, "sw.shared a0, 0x84034(zero)", "MX matrix unit"),  # just past the CISC port
    (Stop.MATRIX_UNIT, "lw.shared a0, 0x88000(zero)", "MX matrix unit"),
    (Stop.MATRIX_UNIT, "sb.shared a0, 0x8bfff(zero)", "MX matrix unit"),
    (Stop.MATRIX_UNIT, "sw.shared a0, 0x84980(zero)", "MX matrix unit"),
    (Stop.OUT_OF_REGISTERS, f"spawn 3, all; all: {_writes(100)}", "run fewer warps"),
    (Stop.MISALIGNED_ACCESS, "lw.shared a0, 6(zero)", "misaligned access to 0x00000006"),
    (Stop.MISALIGNED_JUMP, "jalr zero, 0x10000004(zero)", "misaligned address 0x10000004"),
    (Stop.STACK_OVERFLOW, "vx_split zero;" * 9, "holds 8 nested splits"),
    (Stop.STACK_UNDERFLOW, "vx_join", "give each split one join"),
    (Stop.UNKNOWN_CSR, "csrr a0, 0x744", "CSR 0x744"),
    (Stop.BAD_ROUNDING_MODE, "csrrwi zero, frm, 5; fexp.h a0, a0", "rounding mode 5"),
    (Stop.ILLEGAL_INSTRUCTION, f".dword {ISA.encode('nop') | 128 << 9}", "128 registers"),
]


@pytest.mark.parametrize(("reason", "body", "words"), FAULTY, ids=[reason.name for reason, *_ in FAULTY])
@both_modes
def test_a_fault_names_its_cause_and_is_never_a_pass(reason, body, words, timed):
    result = run_muon(f"{body}; tohost zero", timed=timed, status="fault")
    assert result.machine._state.stop.reason == reason
    assert words in result.outcome.message
    assert "fix:" in result.outcome.message


@both_modes
def test_eight_splits_fit(timed):
    run_muon("vx_split zero;" * 8 + "vx_join;" * 8, timed=timed)


@pytest.mark.parametrize(("third", "status"), [(2, "ok"), (3, "fault")])
@both_modes
def test_a_core_has_254_registers_however_often_they_are_written(third, status, timed):
    body = f"""
        spawn 3, all
        all: csrr ra, warp_id; srli ra, ra, 1; bnez ra, last
        {_writes(126)}; {_writes(126)}; vx_tmc zero
        last: {_writes(third)}
    """
    outcome = run_muon(body, timed=timed, settings=TWO_CORES, status=status).outcome
    assert ("have written 254" in outcome.message) == (status == "fault")


@both_modes
def test_tohost_ends_its_warp(timed):
    result = run_muon("tohost zero; record zero", timed=timed, settings=TWO_CORES)
    assert result.outcome.counters["passing_verdicts"] == 2
    assert set(result.recorded()) == {None}


@both_modes
def test_a_late_failure_outweighs_a_pass(timed):
    body = """
        csrr a0, core_id; beqz a0, end
        li a0, 300; wait: addi a0, a0, -1; bnez a0, wait
        li a0, 7
        end: tohost a0
    """
    outcome = run_muon(body, timed=timed, settings=TWO_CORES, status="failed").outcome
    assert "test case or error count 3" in outcome.message


@pytest.mark.parametrize(("ending", "status"), [("tohost zero", "ok"), ("vx_tmc zero", "timeout")])
@both_modes
def test_warps_that_jump_to_themselves_are_left_behind_only_by_a_pass(ending, status, timed):
    body = f"csrr a0, core_id; idle: bnez a0, park; {ending}; park: j park"
    run_muon(body, timed=timed, settings=TWO_CORES, status=status, limit=20_000)


@both_modes
def test_a_deadlock_counts_the_whole_cluster(timed):
    outcome = run_muon("barrier 15, 3", timed=timed, settings=TWO_CORES, status="deadlock").outcome
    assert "barrier 15" in outcome.message
    assert "2 of 3 warps have arrived" in outcome.message
