"""The parts between the LSU and memory, against rules and rates measured on the RTL of Virgo's cluster."""

from itertools import pairwise

import pytest

from tests.engine.timing.timeline import time_body
from tests.helpers.programs import run_assembly

IDEAL, DDR3 = "virgo-flash-ideal", "virgo-flash"
CYCLES_A_CLOCK = 400 / 667  # the cores', in one of DDR3-1333's
ROW = "li a0, 0x90008000; slli t0, s0, 2; add a0, a0, t0"  # in sets of the L2 that hold no code


def load_time(times):
    return times.commit - times.issue


def run_loop(body, trips, lane_stride=4, step=0, config=IDEAL, cores=4, warps=8, **settings):
    """Every warp repeats `body`. a0 differs by `lane_stride` from hart to hart, and moves on by `step`."""
    source = f"""
        spawn {warps}, all
    all: lanes -1
        csrr t0, mhartid; li t1, {lane_stride}; mul t0, t0, t1; li a0, INPUT; add a0, a0, t0
        li s1, {trips}; li s2, {step}
    again: {body}
        add a0, a0, s2; addi s1, s1, -1; bnez s1, again
    """
    return run_assembly(source, config=config, timed=True, settings={"cores": cores, **settings}).outcome


def cycles_a_trip(body, trips=16, **options):
    return (run_loop(body, 2 * trips, **options).cycles - run_loop(body, trips, **options).cycles) / trips


@pytest.mark.parametrize("config", [IDEAL, DDR3])
def test_a_miss_in_both_caches_and_then_in_the_l1_alone(config):
    miss, _, other_half, _ = time_body(
        "lw a1, 0(a0); add a0, a0, a1; lw a1, 32(a0); addi a0, a0, 64", config, ROW
    )
    assert (load_time(miss), load_time(other_half)) == (55, 32)


def test_a_miss_for_the_upper_half_of_a_line_takes_a_cycle_more():
    miss, _ = time_body("lw a1, 32(a0); addi a0, a0, 64", IDEAL, ROW)
    assert load_time(miss) == 56


@pytest.mark.parametrize(("lanes_a_line", "requests"), [(8, 1), (4, 2), (2, 4)])
def test_one_merged_request_leaves_in_a_cycle(lanes_a_line, requests):
    setup = f"li t1, {lanes_a_line}; divu t0, s0, t1; remu t1, s0, t1; slli t0, t0, 5; slli t1, t1, 2"
    (load,) = time_body("lw a1, 0(a0)", IDEAL, f"{setup}; li a0, 0x90000000; add a0, a0, t0; add a0, a0, t1")
    assert load_time(load) == 18 + requests


def test_misses_in_one_bank_take_four_cycles_each():
    body = "lw a1, 0(a0); li t0, 0x4000; add t0, t0, a0; lw a2, 0(t0)"
    assert cycles_a_trip(body, lane_stride=256, cores=1) / (2 * 64) == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(("between", "cores", "cycles"), [("", 1, 7), ("sw s1, 0(a0)", 1, 9), ("", 4, 4)])
def test_fences_are_limited_by_the_lsu_and_then_by_the_control_bus(between, cores, cycles):
    a_trip = cycles_a_trip(f"fence; {between};" * 8, cores=cores)
    assert a_trip / (8 * 8 * cores) == pytest.approx(cycles, rel=0.02)


def test_a_fence_holds_a_csr_access_but_not_arithmetic():
    load, _, _, add, csr = time_body(
        "lw a1, 0(a0); addi a0, a0, 64; fence; addi a2, a2, 1; csrr a3, 0xcc0", IDEAL, ROW
    )
    assert add.commit < load.commit < csr.commit


@pytest.mark.parametrize("config", ["vortex", IDEAL])
def test_a_fence_can_wait_for_stores_on_any_machine(config):
    options = {"config": config, "cores": 1, "lane_stride": 512}
    waiting, passing = (
        cycles_a_trip("sw s1, 0(a0); fence", **options, **{"lsu.fence_waits_for_stores": waits})
        for waits in (True, False)
    )
    assert waiting > passing


def test_later_operations_overtake_divides_that_wait():
    *divides, add = time_body(
        "fdiv.s f1, f0, f0; fdiv.s f2, f0, f0; fsqrt.s f3, f0; fadd.s f4, f0, f0", IDEAL
    )
    assert divides[0].commit == divides[0].unit + 30
    assert [second.commit - first.commit for first, second in pairwise(divides)] == [10, 10]
    assert add.commit == add.unit + 8 < divides[0].commit


@pytest.mark.parametrize(("lane_stride", "requests", "cycles"), [(4, 32, 1.0), (128, 256, 2.0)])
def test_a_partial_write_also_reads_the_l2_s_array(lane_stride, requests, cycles):
    a_trip = cycles_a_trip("sw s1, 0(a0);" * 8, lane_stride=lane_stride)
    assert a_trip / (8 * requests) == pytest.approx(cycles, rel=0.06)


def test_the_l2_and_not_memory_sets_the_rate_of_misses():
    for line_cycles in (1, 3):
        a_trip = cycles_a_trip("lw a1, 0(a0)", lane_stride=8, step=2048, **{"dram.line_cycles": line_cycles})
        assert 3 <= a_trip / 32 <= 3.6


def test_misses_in_one_set_of_the_l2_are_served_one_after_the_other():
    one_set, many = (
        cycles_a_trip("lw a1, 0(a0)", 4, lane_stride=stride, step=64 * stride, cores=1) / 64
        for stride in (0x10000, 0x10040)
    )
    assert one_set > 23 > 4 * many  # what a miss adds to a hit


def test_the_l2_evicts_from_a_set_that_has_empty_ways():
    # Two lines in each of 256 sets: the second evicts the first with a probability of 1 in 8.
    outcome = run_loop("sw s1, 0(a0)", 2, lane_stride=64, step=0x10000)
    assert outcome.counters["dram"]["writes"] == pytest.approx(256 / 8, abs=16)


def test_a_bank_of_ddr3_opens_one_row_in_t_ras_and_t_rp():
    stride = 128 * 1024 + 512  # the next row of the same bank, and another set of the L2
    options = {"config": DDR3, "cores": 1, "dram.t_rfc_clocks": 0}
    a_trip = cycles_a_trip("lw a1, 0(a0)", 1, lane_stride=stride, step=64 * stride, **options)
    assert a_trip / 64 == pytest.approx((24 + 10) * CYCLES_A_CLOCK, rel=0.03)


def test_a_channel_of_ddr3_sends_a_line_in_four_clocks():
    options = {"config": DDR3, "clock_mhz": 4000, "dram.channels": 1, "dram.t_rfc_clocks": 0}
    a_trip = cycles_a_trip("lw a1, 0(a0)", lane_stride=8, step=2048, **options)
    assert a_trip / 32 == pytest.approx(4 * 4000 / 667, rel=0.1)


def test_a_refresh_holds_a_miss_for_up_to_t_rfc():
    chase = "li a2, 100; 1: lw a1, 0(a0); add a0, a0, a1; addi a0, a0, 64; addi a2, a2, -1; bnez a2, 1b"
    late = [load_time(load) - 55 for load in time_body(chase, DDR3, ROW)[1::5] if load_time(load) > 56]
    assert 1 <= len(late) <= 3  # in about 7,000 cycles, with a refresh in every 3,118
    assert max(late) <= 107 * CYCLES_A_CLOCK
