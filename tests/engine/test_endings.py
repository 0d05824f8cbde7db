"""How runs end: verdicts, faults, deadlock, the cycle limit and Ctrl-C."""

import re
import signal

import pytest

from simt.engine.host.endings.diagnosis import FAULTS
from simt.engine.host.memory import HostMemory
from simt.engine.state.codes import NEVER, Stop
from tests.engine.muon.test_muon_endings import FAULTY as FAULTY_ON_MUON
from tests.helpers.programs import (
    OUTPUT,
    SHARED,
    assemble,
    both_modes,
    load,
    run_assembly,
    run_c,
    run_program,
)

EXIT = "\n_exit: mv gp, a0; tmc zero"
# Only warp 1 of core 1 goes on, with all its lanes, each holding its number in s0.
ONE_WARP = """
    csrr a0, 0xcc2; beqz a0, 1f
    spawn 2, 2f
1:  tmc zero
2:  lanes -1; csrr s0, 0xcc0
    record s0
"""
FAULTY = [
    (Stop.EBREAK, "here: ebreak", "ebreak"),
    (Stop.ILLEGAL_INSTRUCTION, "here: .word 0x0000202f", "illegal instruction 0x0000202f"),
    (Stop.MISALIGNED_ACCESS, "slli a0, s0, 1; here: lw a1, 64(a0)", "access to 0x00000042.*lane 1,"),
    (Stop.MISALIGNED_ACCESS, "li a0, SHARED; here: sh a1, 1(a0)", "misaligned access to 0xff000001"),
    (Stop.MISALIGNED_JUMP, "la a0, here; here: jalr 2(a0)", "jump to the misaligned address 0x800000"),
    (Stop.MISALIGNED_JUMP, "here: .word 0x00000363", "jump to the misaligned address 0x800000"),
    (
        Stop.UNMAPPED_SHARED,
        "li a0, SHARED + 0x103f0; slli a1, s0, 2; add a0, a0, a1; here: sw a1, 0(a0)",
        "0xff010400, past the end of shared memory at 0xff010000.*lane 4,",
    ),
    (Stop.UNKNOWN_CSR, "here: rdcycle a0", "CSR 0xc00 does not exist"),
    (Stop.READ_ONLY_CSR, "here: csrw 0xcc0, a0", "read-only CSR 0xcc0"),
    (Stop.BAD_ROUNDING_MODE, "fsrmi 5; here: fadd.s f0, f0, f0", "reserved rounding mode 5"),
    (Stop.STACK_OVERFLOW, "3: lanes -1; here: split a0, s0; j 3b", "holds 7 nested splits"),
    (Stop.STACK_UNDERFLOW, "li a0, 1; here: join a0", "this join has no split"),
    (Stop.SPAWN_OF_ACTIVE_WARP, "spawn 3, 3f; here: wspawn t5, t6; 3: j 3b", "would restart warp 0"),
    (
        Stop.UNRESOLVED_DIVERGENCE,
        "andi a0, s0, 1; slli a0, a0, 2; la a1, 3f; add a0, a0, a1; here: jr a0; 3: jr a2; jr a3",
        "an indirect jump hides where they meet",
    ),
    (
        Stop.DIVERGENT_BARRIER,
        "parting: beqz s0, 3f; here: bar zero, zero; 3: nop",
        "only some lanes, which parted at PC 0x8000.... in parting",
    ),
    (Stop.TENSOR_LANES, "here: .word 0x7b", "this machine has 4"),
    (Stop.WGMMA_LANES, "lanes 0xfe; here: .word 0x7b", "lane 0 on, and this one has 8 and the mask 0xfe"),
    (Stop.WGMMA_OPERAND, "here: .word 0x7b", "cannot read an operand at 0x00000000"),
    (Stop.OUT_OF_MEMORY, "li a0, INPUT; here: sw a0, 0(a0)", "no memory left for a store to 0xa0000000"),
]


@pytest.mark.parametrize(("reason", "body", "words"), FAULTY, ids=[reason.name for reason, *_ in FAULTY])
@both_modes
def test_a_fault_names_its_cause_and_place_and_keeps_memory(reason, body, words, timed, monkeypatch):
    assert {reason for reason, *_ in FAULTY + FAULTY_ON_MUON} == FAULTS.keys()
    make_page = HostMemory.global_page

    def refuse_input_page(self, address):
        if address == 0xA000_0000:
            raise MemoryError
        return make_page(self, address)

    monkeypatch.setattr(HostMemory, "global_page", refuse_input_page)
    lanes = 4 if reason == Stop.TENSOR_LANES else 8
    config = "virgo-hopper" if reason.name.startswith("WGMMA") else "radiance"
    settings = {"cores": 2, "lanes": lanes}
    result = run_assembly(ONE_WARP + body, config=config, settings=settings, timed=timed, status="fault")
    message = result.outcome.message
    when = f"cycle {result.outcome.cycles - 1:,}" if timed else r"instruction \d+"
    place = rf"at {when}, core 1, warp 1, (lane \d, )?PC {result.program.resolve('here'):#x} in here\b"
    assert re.search(place, message), message
    assert re.search(words, message, re.DOTALL), message
    assert "\n  fix: " in message
    assert result.recorded()[9 * lanes : 10 * lanes] == list(range(lanes))


@both_modes
def test_inactive_lanes_and_instructions_that_are_never_reached_do_not_fault(timed):
    body = "lanes -1; csrr a0, 0xcc0; lanes 0x11; lw a1, 0(a0); j 1f; .word 0\n1: tmc zero; .word 0"
    run_assembly(body, timed=timed)


@pytest.mark.parametrize(
    ("target", "words"), [(0, "illegal instruction 0x00000000"), (SHARED, "shared memory")]
)
@both_modes
def test_a_wild_jump_is_a_fault(target, words, timed):
    no_op = (0x13).to_bytes(4, "little")
    result = run_assembly(f"li a0, {target}; jr a0", loads={SHARED: no_op}, timed=timed, status="fault")
    assert words in result.outcome.message.splitlines()[0]
    assert f"PC {target:#010x}" in result.outcome.message


@pytest.mark.parametrize(("gp", "status", "words"), [(1, "ok", ""), (11, "failed", "test case 5 failed")])
@both_modes
def test_ecall_ends_the_run_with_the_verdict_in_gp(gp, status, words, timed):
    body = f"csrr a0, mhartid\n1: bnez a0, 1b; mret; li gp, {gp}; ecall; ebreak"
    assert words in run_assembly(body, settings={"cores": 2}, timed=timed, status=status).outcome.message


@both_modes
def test_the_value_of_main_on_any_core_is_the_verdict(timed):
    text = "int main(void) { return vx_core_id() == 2 ? -7 : 0; }"
    run_c(text, settings={"cores": 2}, timed=timed)
    result = run_c(text, settings={"cores": 4}, timed=timed, status="failed")
    assert "status -7 on core 2" in result.outcome.message


@both_modes
def test_the_status_of_any_lane_is_the_verdict(timed):
    result = run_assembly(
        "lanes -1; csrr a0, 0xcc0; addi a0, a0, -3; seqz a0, a0" + EXIT, timed=timed, status="failed"
    )
    assert "status 1 on core 0" in result.outcome.message


@both_modes
def test_a_core_that_fails_explains_the_deadlock_that_it_leaves(timed):
    body = "csrr a0, 0xcc2; bnez a0, _exit; barrier 0, 1" + EXIT
    run_assembly(body, settings={"cores": 2}, timed=timed, status="failed")


@both_modes
def test_a_deadlock_says_who_waits_where_and_for_whom(timed):
    body = """
        csrr a0, 0xcc2; li a1, 3; beq a0, a1, 2f
        spawn 3, 1f
    1:  csrr a0, 0xcc2; csrr a1, 0xcc1; add a0, a0, a1; li a1, 4; beq a0, a1, 2f
        li a0, 5; li a1, 3
    here:
        bar a0, a1
    2:
    """
    result = run_assembly(body, settings={"cores": 4}, timed=timed, status="deadlock")
    _, first, second, when, _ = result.outcome.message.splitlines()
    place = f"at barrier 5, PC {result.program.resolve('here'):#x} in here"
    assert first.strip().startswith(f"cores 0-1, warps 0-2: {place}")
    assert first.endswith("waiting for cores 2-3 (core 3 ended)")
    assert second.strip().startswith(f"core 2, warps 0-1: {place}")
    assert second.endswith("2 of this core's 3 warps have arrived (warps 2-7 not running)")
    assert not timed or when == f"  at cycle {result.outcome.cycles:,}"


def test_a_stalled_pipeline_is_not_blamed_on_the_program():
    machine, _ = load(assemble("nop"), timed=True)
    machine._state.next_cycle = NEVER
    assert machine.finish().message.startswith("the timing model has stalled")


SPINNING = """
    li a0, 7; record a0
    spawn 3, other
first: addi a0, a0, 1
    j first
other: csrr a0, 0xcc1; addi a0, a0, -1; bnez a0, second
    barrier 1, 2
second: nop
    beqz zero, second
"""


def _assert_lists_loops(message, program):
    for warp, label in ((0, "first"), (2, "second")):
        assert f"core 0, warp {warp}: in the loop from PC {program.resolve(label):#x} in {label}" in message
    assert "core 0, warp 1: at barrier 1" in message


@both_modes
def test_the_cycle_limit_names_each_warps_loop(timed):
    result = run_assembly(SPINNING, timed=timed, limit=12_345, status="timeout")
    assert "limit of 12,345" in result.outcome.message
    assert result.outcome.cycles == (12_345 if timed else None)
    _assert_lists_loops(result.outcome.message, result.program)


@both_modes
def test_a_run_that_just_fits_its_limit_is_not_cut_off(timed):
    program = assemble("li a0, 50\n1: addi a0, a0, -1; bnez a0, 1b")
    outcome = run_program(program, timed=timed).outcome
    length = outcome.cycles or outcome.warp_instructions
    run_program(program, timed=timed, limit=length)
    run_program(program, timed=timed, limit=length // 2, status="timeout")


@both_modes
def test_ctrl_c_ends_the_run_and_keeps_memory(timed):
    program, handler = assemble(SPINNING), signal.getsignal(signal.SIGINT)
    machine, _ = load(program, timed=timed)
    outcome = machine.finish(on_progress=lambda *_: signal.raise_signal(signal.SIGINT))
    assert outcome.status == "interrupted"
    _assert_lists_loops(outcome.message, program)
    assert machine.memory.read(OUTPUT, 1)[0] == 7
    assert signal.getsignal(signal.SIGINT) is handler


@both_modes
def test_an_exception_in_a_callback_reaches_the_caller(timed):
    machine, _ = load(assemble("li a0, SHARED + 0x20000; li a1, 10\n1: sb a1, 0(a0); j 1b"), timed=timed)
    machine.console.on_line = lambda line: 1 / 0
    with pytest.raises(ZeroDivisionError):
        machine.finish()
