"""The published widths and sizes show in the cycle counts."""

import pytest

from tests.helpers.muon_programs import run_muon


def cycles_a_trip(body, warps, trips=40, **settings):
    def cycles(count):
        loop = f"spawn {warps}, all; all: li s1, {count}; again: {body}; addi s1, s1, -1; bnez s1, again"
        return run_muon(loop, timed=True, settings=settings).outcome.cycles

    return (cycles(2 * trips) - cycles(trips)) / trips


@pytest.mark.parametrize(
    ("operation", "lanes_a_cycle"),
    [("add", 16), ("fadd.h", 16), ("fadd.s", 8), ("fexp.h", 4), ("fdiv.h", 4), ("fdiv.s", 2)],
)
def test_a_unit_takes_its_width_of_lanes_in_a_cycle(operation, lanes_a_cycle):
    sources = "zero" if operation == "fexp.h" else "zero, zero"
    body = ";".join(f"{operation} {10 + index % 16}, {sources}" for index in range(64))
    assert cycles_a_trip(body, warps=8) / (64 * 8) == pytest.approx(16 / lanes_a_cycle, rel=0.1)


def test_a_load_from_dram_takes_about_the_reported_round_trip():
    chase = "lw.global a1, 0x20000000(a0); add a0, a0, a1; addi a0, a0, 64"
    miss, hit = (cycles_a_trip(chase.replace("64", step), warps=1) for step in ("64", "0"))
    assert miss - hit == pytest.approx(265, abs=15)


def test_the_clusters_cache_serves_a_second_core_and_what_a_cores_own_has_lost():
    body = "lw.global a1, 0x20000000(zero); add a0, a1, a1; lw.global a1, 0x20001000(a0); add a0, a1, a1"
    with_it, without = (cycles_a_trip(body, 1, **{"cluster_cache.size_kib": size}) for size in (64, 0))
    assert without - with_it == pytest.approx(2 * (20 - 6), abs=1)
    one, two = (run_muon(body, timed=True, settings={"cores": cores}).outcome.counters for cores in (1, 2))
    assert two["cluster_cache"]["reads"] == 2 * one["cluster_cache"]["reads"]
    assert two["cluster_cache"]["read_misses"] == one["cluster_cache"]["read_misses"] == two["l2"]["misses"]
