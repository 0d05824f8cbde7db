"""Muon's timing rules, each in a few instructions. The expected figures were measured on its RTL."""

from itertools import pairwise

import pytest

from simt.target.config import load_config
from tests.engine.timing.timeline import MuonTimes, run_logged
from tests.helpers.muon_programs import assemble, machine_code, run_muon

DATA = 0x2000_0000
ENDING = 4  # instructions after the body
ONE = 0x3F80_3F80  # a normal number, both as fp32 and as bf16


def times_of(body, setup="", config="muon-ideal", **settings):
    """One warp's second pass through `body`, on an idle core. s0 is the lane, and s2 four times that."""
    pause = "; ".join(f"j pause{number}; pause{number}: fence.s" for number in range(20))
    before = f"csrr s0, 0xcc0; slli s2, s0, 2; li s1, 2; li s3, {ONE}; {setup}; again: {pause}"
    program = assemble(f"{before}; {body}; addi s1, s1, -1; bnez s1, again; fence")
    _, warps = run_logged(load_config(config, {"cores": 1} | settings), program, MuonTimes)
    return warps[0, 0][-ENDING - len(machine_code(body)) // 8 : -ENDING]


def gaps(times, stage="issue"):
    return [getattr(later, stage) - getattr(earlier, stage) for earlier, later in pairwise(times)]


def latency(times):
    return times.commit - times.issue


def test_an_idle_core_s_stages():
    (add,) = times_of("add a0, s0, s0")
    stages = (add.decode, add.admit, add.collect, add.pick, add.issue, add.commit)
    assert [cycle - add.schedule for cycle in stages] == [2, 4, 5, 6, 7, 8]


def test_the_first_instruction_waits_for_the_caches_to_clear_their_tags():
    _, warps = run_logged(load_config("muon-ideal"), assemble("csrr s0, 0xcc0"), MuonTimes)
    assert min(warps[core, 0][0].issue for core in (0, 1)) == 2178


@pytest.mark.parametrize(
    ("operation", "cycles", "interval"),
    [
        ("add {}, s3, s3", 1, 1),
        ("fadd.h {}, s3, s3", 3, 1),
        ("fmin.h {}, s3, s3", 3, 1),
        ("fadd.s {}, s3, s3", 4, 2),
        ("fcvt.s.w {}, s3", 4, 2),
        ("fexp.h {}, s3", 10, 4),
        ("fdiv.h {}, s3, s3", 23, 12),
        ("fdiv.s {}, s3, s3", 83, 62),
        ("mul {}, s3, s3", 34, 34),
        ("divu {}, s3, s3", 35, 35),
    ],
)
def test_a_unit_s_latency_and_when_it_takes_the_next(operation, cycles, interval):
    # Stores never compete for the commit port, and the branch keeps the rest back.
    quiet = [*4 * ["sw.shared zero, 0(zero)"], "beq a1, a0, next; next: sw.shared zero, 0(zero)"]
    first, second, *_ = times_of("; ".join([operation.format("a0"), operation.format("a1"), *quiet]))
    assert (latency(first), second.issue - first.issue) == (cycles, interval)


def test_the_operands_that_change_a_division_s_time():
    assert latency(*times_of("fdiv.h a0, s3, zero")) == 7
    assert latency(*times_of("div a0, a1, s3", "li a1, -7")) == 37
    assert latency(*times_of("div a0, a1, a1", "li a1, -7")) == 36


def test_there_is_no_forwarding():
    assert gaps(times_of("add a0, a0, s0; add a0, a0, s0; add a0, a0, s0")) == [4, 4]


def test_a_branch_stalls_its_warp_until_it_commits():
    assert gaps(times_of("beqz s1, next; next: j last; last: add a0, s0, s0"), "schedule") == [9, 8]


def test_an_instruction_overtakes_one_that_waits_unless_the_station_is_full():
    body = "mul a0, s3, s3; add a1, a0, a0; add a2, s0, s0"
    for rows, overtakes in ((8, True), (1, False)):
        _, waiting, free = times_of(body, **{"station.rows": rows})
        assert (free.issue < waiting.issue) == overtakes


def test_a_second_multiply_holds_the_issue_register():
    first, _, add = times_of("mul a0, s3, s3; mul a1, s3, s3; add a2, s0, s0")
    assert add.issue == first.commit + 1


def test_a_comparison_has_a_pipeline_of_its_own():
    add, less = times_of("fadd.h a0, s3, s3; flt.h a1, s3, s3", **{"fpu.arithmetic_stages": 8})
    assert (latency(add), latency(less)) == (9, 3)


@pytest.mark.parametrize(("shift", "busiest"), [(2, 1), (3, 2), (6, 16)])
def test_a_shared_load_takes_a_cycle_for_each_lane_on_the_busiest_sub_bank(shift, busiest):
    assert latency(*times_of("lw.shared a0, 0(a1)", f"slli a1, s0, {shift}")) == 12 + busiest


def test_only_a_word_that_all_lanes_want_is_broadcast():
    assert latency(*times_of("lw.shared a0, 0(zero)")) == 13
    assert latency(*times_of("lw.shared a0, 0(a1)", "andi a1, s0, 8; srli a1, a1, 1")) == 20


@pytest.mark.parametrize(("setup", "cycles"), [("", 17), ("lanes 1", 14), ("slli s2, s0, 6", 29)])
def test_a_global_load_that_hits(setup, cycles):
    assert latency(*times_of(f"lw.global a0, {DATA + 0x1000}(s2)", setup)) == cycles


def test_a_load_of_a_line_that_only_the_l1_has_kept():
    body = f"lw.global a0, {DATA + 0x1000}(s2); add a1, a0, s2; lw.global a0, {DATA + 0x2000}(a1)"
    assert latency(times_of(body)[0]) == 28


@pytest.mark.parametrize(("config", "cycles"), [("muon-ideal", 152), ("muon", 265), ("muon-tapeout", 265)])
def test_a_load_from_memory(config, cycles):
    body = f"lw.global a0, {DATA + 0x1000}(s2); add s2, s2, a0; addi s2, s2, 64"
    slack = 8 * (config == "muon-tapeout")  # the other cluster's line can be ahead
    assert latency(times_of(body, config=config)[0]) == pytest.approx(cycles, abs=slack)


def test_a_global_store_waits_for_the_reply_to_the_last_and_a_shared_one_does_not():
    stores = "; ".join(3 * ["sw.{0} s0, {1}(s2)"])
    assert gaps(times_of(stores.format("global", DATA + 0x1000)), "send") == [13, 13]
    assert gaps(times_of(stores.format("shared", 0)), "send") == [1, 1]


@pytest.mark.parametrize(("body", "cycles"), [("fence.s", 2), ("fence", 68), ("vx_bar zero, a1", 3)])
def test_fences_and_barriers_with_nothing_to_wait_for(body, cycles):
    assert latency(*times_of(body, "li a1, 1")) == cycles


def test_a_slot_of_a_warp_s_queue_is_free_two_cycles_after_its_load_leaves():
    first, second = times_of("lw.shared zero, 0(s2); lw.shared zero, 0(s2)", **{"lsu.queue": 1})
    assert second.admit == first.reply + 2 + 2


def test_more_miss_entries_speed_up_a_scattered_load():
    body = f"lw.global a0, {DATA + 0x1000}(s2); add s2, s2, a0; addi s2, s2, 1024"
    few, many = (times_of(body, "slli s2, s0, 6", **{"l1d.miss_entries": count})[0] for count in (1, 4))
    assert latency(few) > 2 * latency(many)


def test_the_l1_serves_a_second_core():
    body = f"lw.global a1, {DATA + 0x1000}(zero); fence"
    one, two = (run_muon(body, timed=True, settings={"cores": cores}).outcome.counters for cores in (1, 2))
    assert two["cluster_cache"]["reads"] == 2 * one["cluster_cache"]["reads"]
    assert two["l2"]["misses"] == one["l2"]["misses"]
