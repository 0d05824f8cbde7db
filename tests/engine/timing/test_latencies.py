"""Uncontended times, against those measured on the RTL or counted from its registers."""

import pytest

import simt
from tests.engine.timing.timeline import time_body

SHARED = "li a0, 0xff000000; li t0, {stride}; mul t0, t0, s0; add a0, a0, t0; addi a0, a0, {offset}"
GLOBAL = "li a0, 0x90000000; li t0, {stride}; mul t0, t0, s0; add a0, a0, t0"


@pytest.mark.parametrize(
    ("instruction", "issue_to_commit"),
    [
        ("add a0, a0, a1", 9),
        ("mul a0, a0, a1", 13),
        ("remu a0, a0, a1", 13),
        ("fmax.s f0, f0, f1", 10),
        ("fmadd.s f0, f0, f1, f2", 12),
        ("fcvt.s.w f0, a0", 13),
        ("fsqrt.s f0, f0", 18),
        ("fdiv.s f0, f0, f1", 23),
    ],
)
def test_a_register_is_free_the_cycle_after_its_commit(instruction, issue_to_commit):
    first, second = time_body(f"{instruction}; {instruction}")
    assert (first.decode - first.schedule, first.unit - first.issue) == (5, 4)
    assert first.commit - first.issue == issue_to_commit
    assert second.issue == first.commit + 1


def test_fpnew_divides_take_35_cycles_in_a_chain_and_10_apart():
    chain = time_body("fdiv.s f0, f0, f1; fdiv.s f0, f0, f1", "radiance")
    apart = time_body("fdiv.s f0, f0, f1; fsqrt.s f2, f1", "radiance")
    assert (chain[1].commit - chain[0].commit, apart[1].commit - apart[0].commit) == (35, 10)


@pytest.mark.parametrize(("stride", "busiest"), [(0, 1), (4, 1), (8, 2), (32, 8)])
def test_vortex_shared_load_waits_for_its_busiest_bank(stride, busiest):
    (load,) = time_body("lw a1, 0(a0)", setup=SHARED.format(stride=stride, offset=0))
    assert load.commit - load.issue == 15 + busiest


@pytest.mark.parametrize(("stride", "busiest"), [(64, 1), (4, 8)])
def test_vortex_global_hit_waits_for_its_busiest_bank(stride, busiest):
    (load,) = time_body("lw a1, 0(a0)", setup=GLOBAL.format(stride=stride))
    assert load.commit - load.issue == 16 + busiest


@pytest.mark.parametrize(
    ("stride", "offset", "one_word", "one_core"),
    [(4, 0, 1, 1), (4, 4, 8, 1), (256, 0, 8, 8), (0, 0, 1, 1), (0, 4, 1, 1)],
)
def test_unaligned_lanes_share_the_cluster_s_narrow_path(stride, offset, one_word, one_core):
    setup = SHARED.format(stride=stride, offset=offset)
    for mode, cycles in [("one-word", one_word), ("one-core", one_core)]:
        (load,) = time_body("lw a1, 0(a0)", "radiance", setup, **{"smem.unaligned": mode})
        assert load.commit - load.issue == 13 + cycles


def test_coalescer_makes_one_slower_request_of_a_row():
    (merged,) = time_body("lw a1, 0(a0)", "radiance", GLOBAL.format(stride=4))
    (lone,) = time_body("lw a1, 0(a0)", "radiance", GLOBAL.format(stride=32))
    # The LSU's own 12 cycles and the L1's 3, then the coalescer's 1 out and 3 or 1 back.
    assert (merged.commit - merged.issue, lone.commit - lone.issue) == (19, 17)


@pytest.mark.parametrize(("overlap", "hits"), [(True, False), (False, True)])
def test_only_2_kib_of_the_l1_can_be_used(overlap, hits):
    sweep = "li a2, 128; mv a3, a0; 1: lw a1, 0(a3); addi a3, a3, 32; addi a2, a2, -1; bnez a2, 1b"
    times = time_body(sweep, "radiance", GLOBAL.format(stride=4), **{"l1d.sets_overlap_banks": overlap})
    assert all(load.commit - load.issue <= 20 for load in times[2::4]) == hits


@pytest.mark.parametrize("key", ["l2.hit_cycles", "dram.latency_cycles"])
def test_a_miss_pays_each_level_s_latency_once(key):
    def miss(cycles):
        body = "lw a1, 0(a0); addi a0, a0, 1024"
        load, _ = time_body(body, "radiance", GLOBAL.format(stride=4), **{key: cycles})
        return load.commit - load.issue

    assert miss(107) - miss(100) == 7


def test_a_fence_holds_later_accesses_until_loads_return():
    load, _, _, store = time_body(
        "lw a1, 0(a0); addi a0, a0, 64; fence; sw x0, 0(a0)", setup=GLOBAL.format(stride=0)
    )
    assert store.commit > load.commit > load.issue + 100


def test_one_warp_s_hmma_takes_two_cycles_for_each_of_32_micro_ops():
    first, second = time_body(".word 0x7b; .word 0xfb", "radiance")
    assert 64 <= second.commit - first.commit <= 72


@pytest.mark.parametrize("l2_kib", [0, 512])
def test_memory_s_bandwidth_holds_with_or_without_an_l2(l2_kib):
    settings = {"l2.size_kib": l2_kib, "dram.line_cycles": 100, "dram.channels": 2}
    run = simt.run("vector_add", params={"n": 4096}, settings=settings)
    lines_read = 2 * 4096 * 4 // 64
    assert run.cycles > lines_read * 100 // 2
