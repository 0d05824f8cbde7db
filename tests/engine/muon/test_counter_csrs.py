"""The counter CSRs. Each expected count is worked out by hand from the times of the RTL's stages."""

import pytest

from tests.helpers.muon_programs import run_muon

DECODED, DISPATCHED, ELIGIBLE, ISSUED = range(0xB03, 0xB07)
WRITE_AFTER_WRITE, WRITE_AFTER_READ, SCOREBOARD, STATION_FULL, BUSY, BUSY_LSU = range(0xB07, 0xB0D)
NEXT_WARP, UPPER_HALF = 6, 0x80
TWO_MULTIPLIES = "mul a0, a1, a1; mul a2, a1, a1"
EIGHT_USERS = "mul a0, t0, t0; add t1, a0, t0; add a1, t1, t0;" + ";".join(
    f"add a{number + 1}, a{number}, t0" for number in range(1, 7)
)


def counted(csr, body, warp=0, **options):
    """Between two reads, in a second trip, when all fetches hit."""
    start = f"spawn {warp + 1}, start; start: csrr a0, warp_id; li a1, {warp}; bne a0, a1, end"
    trip = f"trip: csrr s0, {csr}; {body}; csrr s1, {csr}; sub s1, s1, s0; addi s2, s2, -1; bnez s2, trip"
    return run_muon(f"{start}; li s2, 2; {trip}; record s1; end:", **options).recorded()[16 * warp]


@pytest.mark.parametrize(
    ("csr", "body", "count"),
    [
        ("mcycle", "nop", 10),  # 9 from a CSR's fetch to the next, and one more fetch
        ("minstret", TWO_MULTIPLIES, 3),
        ("minstret", "vx_split zero; vx_join", 2),  # a join never issues
        (DECODED, TWO_MULTIPLIES, 3),
        (DISPATCHED, TWO_MULTIPLIES, 37),  # the second read keeps its row while the core sleeps
        (ELIGIBLE, TWO_MULTIPLIES, 36),
        (ISSUED, TWO_MULTIPLIES, 3),
        (ISSUED + UPPER_HALF, TWO_MULTIPLIES, 0),
        (BUSY, TWO_MULTIPLIES, 33),
        (BUSY + NEXT_WARP, TWO_MULTIPLIES, 0),
        (WRITE_AFTER_WRITE, "mul a0, a1, a1; li a0, 1", 36),
        (WRITE_AFTER_READ, "mul a0, a1, a1; li a0, 1", 0),
        (WRITE_AFTER_READ, "mul a0, a1, a1; add a2, a0, a3; li a3, 1", 37),
        (SCOREBOARD, EIGHT_USERS, 31),
        (STATION_FULL, EIGHT_USERS, 0),
        (BUSY_LSU, "sw.shared zero, 0(zero)", 0),
        (BUSY_LSU, "mul a0, a1, a1; lw.shared a0, 0(zero)", 36),  # it has its place, and stays at the head
        (BUSY, "mul a0, a1, a1; lw.shared a0, 0(zero)", 36),
    ],
)
def test_each_counter_counts_what_the_rtls_does(csr, body, count):
    assert counted(csr, body, timed=True) == count


def test_each_of_four_warps_has_its_own_stall_counters():
    assert counted(BUSY + 3 * NEXT_WARP, TWO_MULTIPLIES, warp=3, timed=True) == 33


def test_the_rtls_count_of_decoded_cycles_misses_a_lone_third_warp():
    assert [counted(DECODED, TWO_MULTIPLIES, warp, timed=True) for warp in (1, 2)] == [3, 0]


def test_they_count_from_reset():
    assert run_muon(f"nop; nop; csrr a0, {ISSUED}; record a0", timed=True).recorded()[0] == 2


def test_a_functional_run_counts_instructions_and_no_stalls():
    assert [counted(csr, TWO_MULTIPLIES, timed=False) for csr in (ISSUED, BUSY)] == [3, 0]
