"""CISC words, the loop unit's two slots, and when a loop's work happens."""

import numpy as np
import pytest

from tests.engine.gemmini import commands as c
from tests.helpers.programs import INPUT, OUTPUT, SHARED, both_modes, run_assembly

A, B = np.random.default_rng(0).integers(-4, 5, (2, 64, 64)).astype(np.float32)
LOADS = {INPUT: A, INPUT + A.nbytes: B}
ONE = 0x3F800000
READY = [c.config_ex(), c.config_ld(0, 256, ONE, 8), c.config_ld(1, 256, ONE, 8), c.config_st(256), c.WAIT]
ADDRESSES = c.command(10, INPUT, INPUT + A.nbytes)
G3 = {"gemmini.cisc_generation": 3}
LOAD = [ADDRESSES, c.word(64 << 20 | 64 << 8 | 8), c.word(11 << 16 | 10)]
MULTIPLY = c.word(11 << 16)
STORE = [c.command(11, 0, OUTPUT), c.word(64 << 20 | 11), c.word(12)]
QUARTER = 0x4000


def matrix(result, address=OUTPUT):
    return result.words(address, 64 * 64).view(np.float32).reshape(64, 64)


def blocked(values):
    return values.reshape(8, 8, 8, 8).transpose(0, 2, 1, 3).reshape(64, 64)


@both_modes
@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize(("load", "first", "again", "quarter"), [(10, 0, 1, 0), (11, 3, 2, 1)])
def test_the_early_generations_use_quarters(generation, load, first, again, quarter, timed):
    strides = c.word(64 << (16 if generation == 1 else 20) | 64 << 8 | 8)
    words = [step for opcode in (load, first, again, 9) for step in (c.word(opcode), c.WAIT)]
    settings = {"gemmini.cisc_generation": generation}
    result = c.play([*READY, ADDRESSES, strides, *words], settings=settings, loads=LOADS, timed=timed)
    assert (matrix(result, SHARED) == blocked(2 * A @ B)).all()
    assert (matrix(result, SHARED + (2 + quarter) * QUARTER) == blocked(B)).all()


@pytest.mark.parametrize(("opcode", "quarter"), [(12, 0), (13, 2)])
def test_the_early_generations_load_either_operand_to_one_quarter(opcode, quarter):
    for addresses, expected in [(c.command(10, INPUT, 0), A), (c.command(10, 0, INPUT + A.nbytes), B)]:
        result = c.play([*READY, addresses, c.command(12, 64, 64), c.word(opcode)], loads=LOADS)
        assert (matrix(result, SHARED + quarter * QUARTER) == blocked(expected)).all()


@both_modes
def test_the_third_generation_uses_regions(timed):
    keep, add, keep_again = c.word(4 << 24 | 11 << 16 | 1), c.word(1 << 24 | 11 << 16), c.word(12 << 8 | 9)
    steps = [*READY, *LOAD, c.WAIT, keep, c.WAIT, add, c.WAIT, keep_again, c.WAIT, *STORE]
    result = c.play(steps, settings=G3, loads=LOADS, timed=timed)
    assert (matrix(result, SHARED + QUARTER) == blocked(A @ B)).all()
    assert (matrix(result, SHARED + 3 * QUARTER) == blocked(2 * A @ B)).all()
    assert (matrix(result) == 2 * A @ B).all()  # no wait follows the store: the unit drains
    counts = result.outcome.counters["gemmini"]
    assert counts["macs"] == 2 * 64**3
    assert (counts["dma_bytes_read"], counts["dma_bytes_written"]) == (2 * A.nbytes, A.nbytes)
    assert (counts["smem_bytes_read"], counts["smem_bytes_written"]) == (2 * 9 * A.nbytes, 4 * A.nbytes)
    if timed:
        assert result.outcome.counters["smem"]["bytes_written"] - 4 * A.nbytes in range(200)


def multiply(first_wait, second_wait, timed):
    """Whether the product is right, and the kinds of the findings."""
    settings = G3 | {"dram.latency_cycles": 400}  # with a fast memory, the load would stay ahead by luck
    steps = [*READY, *LOAD, *first_wait, MULTIPLY, *second_wait, *STORE]
    result = c.play(steps, settings=settings, loads=LOADS, timed=timed)
    return (matrix(result) == A @ B).all(), {finding["kind"] for finding in result.outcome.findings}


def test_a_missing_wait_after_the_product_gives_a_wrong_tile_only_in_a_timed_run():
    assert multiply([c.WAIT], [c.WAIT], timed=True) == (True, set())
    assert multiply([c.WAIT], [], timed=False)[0]
    assert not multiply([c.WAIT], [], timed=True)[0]


def test_a_missing_wait_after_the_load_gives_the_intended_tile_and_a_finding():
    assert multiply([], [c.WAIT], timed=True) == (True, {"product-before-loads"})


def test_a_core_that_does_not_wait_reads_stale_data():
    last = c.peek(SHARED + A.nbytes - 4)
    status = [c.peek(c.registers(64) + 0x20), c.peek(c.registers(64) + 0x28)]
    steps = [*READY, *LOAD, last, *status, MULTIPLY, *status, c.WAIT, last, *status]
    seen = c.play(steps, settings=G3, loads={INPUT: np.full(A.shape, 1, np.float32)}, timed=True).words(
        c.SEEN, 8
    )
    assert seen.tolist() == [0, 1, 1, 1, 2, ONE, 0, 0]


def test_the_csr_shows_whether_any_unit_is_busy():
    body = "li a0, 48; csrw 0xacc, a0; li a0, 32; csrw 0xacc, a0; csrr a1, 0xacc; record a1"
    result = run_assembly(
        f"{body}; 1: csrr a1, 0xacc; bnez a1, 1b; csrr a1, mcycle; record a1, 1", timed=True
    )
    assert result.recorded()[0] == 1
    assert result.recorded(1)[0] > 4096


@both_modes
def test_a_slot_keeps_the_fields_of_the_loop_two_back(timed):
    def load(address, row):
        return [c.bounds(8, 8, 8, 8), c.command(24, row, 0), *address, c.loop(c.LOAD_A), c.WAIT]

    steps = [*READY, *load([c.command(10, INPUT, 0)], 0), *load([c.command(10, INPUT + A.nbytes, 0)], 8)]
    result = c.play([*steps, *load([], 16)], loads=LOADS, timed=timed)
    assert (
        result.words(SHARED, 192).view(np.float32).reshape(3, 8, 8) == [A[:8, :8], B[:8, :8], A[:8, :8]]
    ).all()


@both_modes
def test_an_all_in_one_loop_computes_in_alternate_halves_but_stores_the_first(timed):
    def product(a, output):
        addresses = [c.command(10, a, INPUT + A.nbytes), c.command(11, 0, output)]
        return [c.bounds(8, 8, 8, 8), *addresses, c.loop(c.LOAD_A | c.LOAD_B | c.COMPUTE | c.STORE), c.WAIT]

    second_half = c.command(3, OUTPUT + 64, c.block(c.ACC | 256, 8, 8))
    steps = [*READY, *product(INPUT, OUTPUT), *product(INPUT + 32, OUTPUT + 32), second_half]
    first, second = A[:8, :8] @ B[:8, :8], A[:8, 8:16] @ B[:8, :8]
    assert (
        matrix(c.play(steps, loads=LOADS, timed=timed))[:8, :24] == np.hstack([first, first, second])
    ).all()


def test_a_load_is_bound_by_its_requests_in_flight():
    """Without an L2, each 16 requests of 64 bytes take one round trip."""

    def time_to_load(latency):
        settings = G3 | {"l2.size_kib": 0, "dram.latency_cycles": latency}
        with_load, without = (
            c.play(steps, settings=settings, timed=True).outcome for steps in (READY + LOAD, READY + LOAD[:2])
        )
        return with_load.cycles - without.cycles

    assert (time_to_load(300) - time_to_load(200)) / 100 == pytest.approx(2 * A.nbytes / (16 * 64), abs=3)


@pytest.mark.parametrize(
    ("arbiter", "bank", "is_slowed"),
    [("round-robin", 0, True), ("round-robin", 1, False), ("priority", 0, False)],
)
def test_cores_slow_the_array_only_in_its_banks_and_only_in_turns(arbiter, bank, is_slowed):
    body = f"""
        li a0, 16; csrw 0xacc, a0; csrw 0xacc, zero
        lanes 0xff; csrr a0, 0xcc0; slli a0, a0, 2
        li a1, SHARED + {bank * QUARTER}; add a0, a0, a1; li a1, 100
    1:  lw t0, 0(a0); lw t1, 32(a0); lw t2, 64(a0); addi a1, a1, -1; bnez a1, 1b
    """
    counters = run_assembly(body, settings={"smem.arbiter": arbiter}, timed=True).outcome.counters
    assert counters["gemmini"]["mesh_stall_cycles"] == pytest.approx(300 * is_slowed, rel=0.1)


def test_each_cluster_has_units_of_its_own():
    body = "li a0, 16; csrw 0xacc, a0; csrw 0xacc, zero; li a0, 48; csrw 0xacc, a0; li a0, 35; csrw 0xacc, a0"
    outcome = run_assembly(body, settings={"clusters": 2}, timed=True).outcome
    assert outcome.counters["gemmini"]["macs"] == 4 * 64**3
    assert outcome.cycles < 5000


@both_modes
@pytest.mark.parametrize("ending_core", [0, 1], ids=["the sender", "another cluster"])
def test_an_ecall_waits_for_the_units_to_drain(ending_core, timed):
    body = f"""
        csrr a0, 0xcc2; bnez a0, 1f
        li a1, {c.registers(64, 1)}; li t0, {INPUT}; sw t0, 0x10(a1); li t0, 10 << 25; sw t0, 0(a1)
        li t0, 1 << 5 | 16; csrw 0xacc, t0
        li t0, 64 << 8 | 1 << 5 | 8; csrw 0xacc, t0
        li t0, 1 << 5 | 10; csrw 0xacc, t0
        li t0, {OUTPUT}; sw t0, 0(t0)
    1:  li t0, {ending_core}; bne a0, t0, 3f
        li t0, {OUTPUT}
    2:  lw t1, 0(t0); beqz t1, 2b
        li gp, 1; ecall
    3:  j 3b
    """
    result = run_assembly(body, settings={"clusters": 2}, loads=LOADS, timed=timed)
    first_rows = A.reshape(8, 8, 8, 8)[:, :1].repeat(8, axis=1)  # opcode 16 sets a row stride of 0
    assert (matrix(result, SHARED) == blocked(first_rows)).all()
