"""tmc, wspawn, split, join, pred, bar and the CSRs."""

import pytest

from tests.helpers.programs import INPUT, both_modes, run_assembly

pytestmark = both_modes

ALL_WARPS = "csrr a0, 0xfc1; la a1, 9f; wspawn a0, a1\n9:\n"


def test_every_core_starts_with_one_lane_and_zeroed_registers(timed):
    body = "fmv.x.w a0, f31; or a0, a0, sp; frcsr a1; or a0, a0, a1; record a0"
    result = run_assembly(body, settings={"clusters": 2, "cores": 2, "warps": 2, "lanes": 2}, timed=timed)
    assert result.recorded() == [0, None, None, None] * 4


def test_tmc_takes_the_low_bits_of_the_highest_active_lane(timed):
    body = "lanes 0x26; csrr a0, 0xcc0; addi a0, a0, 0x704; tmc a0; csrr a0, 0xcc4; record a0"
    assert run_assembly(body, timed=timed).recorded()[:8] == [9, None, None, 9, None, None, None, None]


@pytest.mark.parametrize(("count", "warps"), [(0, 1), (1, 1), (3, 3), (8, 8), (15, 8), (18, 2)])
def test_wspawn_starts_lane_0_of_the_lower_warps(count, warps, timed):
    result = run_assembly(f"spawn {count}, 1f\n1: csrr a0, 0xcc4; record a0", timed=timed)
    assert result.recorded() == [1 if hart % 8 == 0 and hart < 8 * warps else None for hart in range(64)]


def test_a_warp_keeps_its_registers_between_spawns(timed):
    body = """
        li s0, 3
    1:  spawn 2, work
    2:  csrr a0, 0xcc3; addi a0, a0, -1; bnez a0, 2b
        addi s0, s0, -1; bnez s0, 1b
        tmc zero
    work:
        addi s1, s1, 5; record s1
    """
    assert run_assembly(body, timed=timed).recorded()[8] == 15


@pytest.mark.parametrize(("mask", "taken"), [(0xFF, 0x0F), (0x7E, 0x93), (0x0F, 0xFF), (0x0F, 0xF0)])
def test_split_runs_the_true_side_first_and_join_restores_the_mask(mask, taken, timed):
    body = f"""
        lanes {mask}
        csrr a0, 0xcc0; li a1, {taken | 0x300}; srl a0, a1, a0  // only bit 0 counts
        split s0, a0
        csrr a1, 0xcc4; record a1, 0
        li a2, INPUT; lw a3, 0(a2); record a3, 1; addi a3, a3, 1; sw a3, 0(a2)
        join s0
        csrr a1, 0xcc4; record a1, 2
        record s0, 3
    """
    result = run_assembly(body, timed=timed, strict=True)
    diverges = mask & taken not in (0, mask)
    for lane in range(8):
        is_true = taken >> lane & 1
        expected = [mask & (taken if is_true else ~taken), diverges and not is_true, mask, diverges]
        assert [result.recorded(slot)[lane] for slot in range(4)] == (
            expected if mask >> lane & 1 else [None] * 4
        )


@pytest.mark.parametrize("lanes", [2, 8, 32])
def test_splits_nest_until_each_lane_is_alone(lanes, timed):
    body = """
        lanes -1
        csrr s0, 0xcc0
        li s2, 1
    1:  addi s1, s1, 1
        sltu a0, s0, s1; xori a0, a0, 1
        split a1, a0
        bnez a0, 1b
        csrr a2, 0xcc4; record a2, 0
    2:  csrr a2, 0xcc4; csrr a3, 0xfc0; li a4, -2; addi a3, a3, -1; sll a4, a4, a3; xor a2, a2, a4
        addi a2, a2, 1
        beqz a2, 3f
        join s2
        j 2b
    3:  record s1, 1
    """
    result = run_assembly(body, settings={"lanes": lanes}, timed=timed, strict=True)
    assert result.recorded(0)[:lanes] == [1 << lane for lane in range(lanes)]
    assert result.recorded(1)[:lanes] == list(range(1, lanes + 1))
    assert result.outcome.findings == []


def test_pred_drops_lanes_until_none_is_left_and_then_restores_them(timed):
    body = """
        lanes 0x7e
        csrr s0, 0xcc0; csrr s1, 0xcc4
    1:  addi s2, s2, 1
        sltu a0, s2, s0
        pred a0, s1
        bnez a0, 1b
        record s2
    """
    result = run_assembly(body, timed=timed, strict=True)
    assert result.recorded()[:8] == [None, 1, 2, 3, 4, 5, 6, None]


# Twice over, each warp waits for a time that depends on its number, sets a flag, meets the others at the
# barrier, and counts the flags of the `s4` warps in its group.
BARRIER = """
    csrr s0, 0xcc2; csrr s1, 0xfc1; mul s0, s0, s1; csrr a0, 0xcc1; add s0, s0, a0
    li s2, INPUT; lw s4, 0(s2)
.irp round, 0, 1
    addi s2, s2, 1024
    slli a0, s0, 4
1:  addi a0, a0, -1; bgez a0, 1b
    add a0, s2, s0; li a1, 1; sb a1, 0(a0)
    li a0, 3 + 8 * \\round; bar a0, s1
    remu a0, s0, s4; sub a0, s0, a0; add a0, a0, s2; add a1, a0, s4; li a2, 0
2:  lbu a3, 0(a0); add a2, a2, a3; addi a0, a0, 1; bne a0, a1, 2b
    record a2, \\round
.endr
"""


@pytest.mark.parametrize("scope", ["cluster", "core"])
@pytest.mark.parametrize(("clusters", "cores", "warps"), [(1, 1, 1), (1, 4, 8), (2, 3, 3), (1, 2, 32)])
def test_a_barrier_holds_every_warp_of_its_scope(clusters, cores, warps, scope, timed):
    group = warps * (cores if scope == "cluster" else 1)
    settings = {"clusters": clusters, "cores": cores, "warps": warps, "lanes": 1, "barrier.scope": scope}
    result = run_assembly(ALL_WARPS + BARRIER, settings=settings, loads={INPUT: bytes([group])}, timed=timed)
    assert result.recorded(0) == result.recorded(1) == [group] * result.harts


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"cores": 2}, "deadlock"),
        ({"cores": 2, "barrier.scope": "core"}, "ok"),
        ({"clusters": 2}, "ok"),
    ],
)
def test_a_barrier_waits_for_no_core_outside_its_scope(settings, status, timed):
    run_assembly(
        "csrr a0, 0xcc2; bnez a0, 1f; barrier 0, 1\n1:", settings=settings, timed=timed, status=status
    )


def test_barrier_ids_and_counts_wrap_round(timed):
    body = "csrr a0, 0xcc1; slli a1, a0, 3; addi a0, a1, 5; bar a0, a1"
    run_assembly(ALL_WARPS + body, timed=timed)


@pytest.mark.parametrize(("warps", "lanes"), [(3, 5), (2, 32)])
def test_identity_csrs(warps, lanes, timed):
    numbers = [0xCC0, 0xCC1, 0xCC2, 0xCC3, 0xCC4, 0xF14, 0xFC0, 0xFC1, 0xFC2, 0x301, 0xF11, 0xB03, 0xBA2]
    reads = "".join(f"csrr a0, {number}; record a0, {slot}\n" for slot, number in enumerate(numbers))
    body = f"{ALL_WARPS} lanes -1; {reads} csrr a0, 0xfc1; bar zero, a0"
    settings = {"clusters": 2, "cores": 2, "warps": warps, "lanes": lanes}
    result = run_assembly(body, settings=settings, timed=timed)
    for hart, values in enumerate(zip(*map(result.recorded, range(len(numbers))), strict=True)):
        place = (hart % lanes, hart // lanes % warps, hart // lanes // warps)
        assert values == (*place, 2**warps - 1, 2**lanes - 1, hart, lanes, warps, 4, 0x40901120, 0, 0, 0)


def test_float_csrs_are_views_of_one_register_in_each_warp(timed):
    body = """
        li a0, 0xf75; csrw fcsr, a0
        csrrci a1, fflags, 5; csrrsi a2, frm, 4; csrrwi a3, frm, 1; frcsr a4
        csrw mstatus, a0; csrr a5, mstatus
        record a1, 0; record a2, 1; record a3, 2; record a4, 3; record a5, 4
        spawn 2, 1f
        tmc zero
    1:  frcsr a0; record a0, 0
    """
    result = run_assembly(body, timed=timed)
    assert [result.recorded(slot)[0] for slot in range(5)] == [0x15, 3, 7, 0x30, 0]
    assert result.recorded(0)[8] == 0


def test_each_half_of_a_warp_sets_its_first_lanes_csr_bits(timed):
    body = "lanes 0xff; csrr a0, 0xcc0; li a1, 1; sll a0, a1, a0; csrs fflags, a0; frflags a0; record a0"
    assert run_assembly(body, timed=timed).recorded()[:8] == [0x11] * 8


def test_counters_count_lanes_and_cycles(timed):
    body = """
        lanes 0x07
        csrr a0, minstret; csrr a2, mcycle; nop; nop; csrr a3, mcycle; csrr a1, minstret; csrr a4, mcycleh
        sub a0, a1, a0; sub a2, a3, a2
        record a0, 0; record a2, 1; record a4, 2
    """
    result = run_assembly(body, timed=timed)
    instructions, cycles, upper = (result.recorded(slot)[0] for slot in range(3))
    assert (instructions, upper) == (5 * 3, 0)
    assert 3 < cycles < result.outcome.cycles if timed else cycles == 3
