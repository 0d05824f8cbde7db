"""Code from a stock compiler, whose lanes disagree at branches with no split."""

import numpy as np
import pytest

from tests.engine.random_c import DEPTH, write_functions
from tests.helpers.programs import INPUT, OUTPUT, both_modes, run_assembly, run_c

KERNEL = f"""
#include <stdlib.h>
struct lane {{ unsigned result, notes, mask; }};
#define OWN ((struct lane *){OUTPUT} + vx_hart_id())
#define note(x) (OWN->notes = OWN->notes * 31 + (x))
#define leave() exit(0)
FUNCTIONS
void work(void) {{
  OWN->result = f0(((unsigned *){INPUT})[vx_hart_id()], {DEPTH});
  OWN->mask = vx_thread_mask();
}}
__asm__(".globl _start; _start: csrr a0, 0xfc1; la a1, 1f; .insn r 0x0b, 1, 0, x0, a0, a1;"
        "1: li a0, -1; .insn r 0x0b, 0, 0, x0, a0, x0; csrr sp, mhartid; slli sp, sp, 12; call work;"
        "li a0, 0; call exit");
"""


def check_random_program(seed):
    functions, evaluate = write_functions(seed)
    lanes = (8, 32, 3, 16)[seed % 4]
    inputs = np.random.default_rng(seed).integers(2**32, size=2 * lanes, dtype=np.uint32)
    expected = np.array([evaluate(x) for x in inputs.tolist()])
    stays = expected[:, 2].reshape(2, lanes)
    masks = (stays @ (1 << np.arange(lanes)))[:, None] * stays
    options = {"settings": {"warps": 2, "lanes": lanes}, "loads": {INPUT: inputs}, "limit": 10**8}
    results = [
        run_c(KERNEL.replace("FUNCTIONS", functions), timed=timed, **options) for timed in (False, True)
    ]
    for result in results:
        actual = result.words(OUTPUT, 6 * lanes).reshape(-1, 3)
        np.testing.assert_array_equal(actual[:, :2], expected[:, :2])
        np.testing.assert_array_equal(actual[:, 2], masks.reshape(-1), "the lanes did not all meet again")
    assert results[0].outcome.warp_instructions == results[1].outcome.warp_instructions


@pytest.mark.parametrize("seed", range(16))
def test_each_lane_of_a_random_c_program_gets_its_own_result(seed):
    check_random_program(seed)


IF_ELSE = """
    lanes -1; csrr s0, 0xcc0; andi a0, s0, 1
parting: beqz a0, 1f
    li a1, 10; j 2f
1:  li a1, 20
2:  csrr a2, 0xcc4
    record a1, 0; record a2, 1
"""


@both_modes
def test_sides_meet_at_the_post_dominator_and_the_branch_is_noted(timed):
    result = run_assembly(IF_ELSE, timed=timed)
    assert result.recorded(0)[:8] == [20, 10] * 4
    assert result.recorded(1)[:8] == [0xFF] * 8
    (note,) = result.outcome.notes
    assert note["pc"] == result.program.resolve("parting")
    assert "in parting" in note["message"] and "needs split/join" in note["message"]
    assert result.outcome.findings == []


@both_modes
def test_strict_mode_follows_the_highest_lane_and_reports_it(timed):
    result = run_assembly(IF_ELSE, timed=timed, strict=True)
    assert result.recorded(0)[:8] == [10] * 8
    (finding,) = result.outcome.findings
    assert (finding["kind"], finding["pc"]) == ("divergence", result.program.resolve("parting"))
    assert result.outcome.notes == []


@both_modes
@pytest.mark.parametrize(("strict", "expected"), [(False, [3, 2, 1, 0] * 2), (True, [0] * 8)])
def test_an_indirect_jump_can_part_lanes_many_ways(strict, expected, timed):
    body = """
        lanes -1; csrr a0, 0xcc0; andi a0, a0, 3; slli a0, a0, 2; la a1, 1f; add a0, a0, a1
        jr a0
    1:  addi a2, a2, 1; addi a2, a2, 1; addi a2, a2, 1
        csrr a3, 0xcc4; record a2, 0; record a3, 1
    """
    result = run_assembly(body, timed=timed, strict=strict)
    assert result.recorded(0)[:8] == expected
    assert result.recorded(1)[:8] == [0xFF] * 8


@both_modes
@pytest.mark.parametrize(
    "parting", ["beqz a0, 1f; jr a1", "slli a0, a0, 2; la a3, 1f; sub a3, a3, a0; jr a3; jr a1"]
)
def test_a_tail_call_through_a_pointer_meets_at_the_return(parting, timed):
    body = f"""
        lanes -1; csrr a0, 0xcc0; andi a0, a0, 1; la a1, callee
        call function
        csrr a3, 0xcc4; record a2, 0; record a3, 1
        tmc zero
    function: {parting}
    1:  ret
    callee: li a2, 9; ret
    """
    result = run_assembly(body, timed=timed)
    assert result.recorded(0)[:8] == [0, 9] * 4
    assert result.recorded(1)[:8] == [0xFF] * 8


@both_modes
@pytest.mark.parametrize("branch", ["beqz s0, 1f", "bnez s0, 2f; j 1f"])
def test_a_barrier_may_follow_a_side_that_has_ended(branch, timed):
    body = f"lanes -1; csrr s0, 0xcc0; {branch}\n2: barrier 0, 1; csrr a0, 0xcc4; record a0; ret\n1: tmc zero"
    result = run_assembly(f"lanes -1; jal 3f; tmc zero\n3: {body}", timed=timed)
    assert result.recorded()[:8] == [None] + [0xFE] * 7
