"""The MX unit's predicted cycles, against those that the authors of Radiance's kernels report."""

from functools import cache
from pathlib import Path

import pytest

from kernels.mx.hosts.unit import BF16, FP8
from tests.engine.mx.test_mx import A_SCALES, COMPUTE, HOST, STORE_ONLY, A, command, counters, formats, loop
from tests.helpers.muon_programs import run_muon

TILE = 4, 16, 8  # 64 x 256 x 128
BUSY, RUNNING = 0x84020, 0x84028
WORDS = 64


def stores(script):
    return ";".join(f"li a0, {value}; sw.shared a0, {address}(zero)" for _, address, value in script)


def cycles(work, before="", **options):
    """Of the second of two trips, when the instructions are in the cache."""
    body = f"""lanes 1; {stores(formats(FP8, FP8, BF16) + counters(*TILE))}; li s1, 2
        again: {before}; fence.s; csrr a1, mcycle; {work}; csrr a2, mcycle
        drain: lw.shared a0, {BUSY}(zero); bnez a0, drain
        addi s1, s1, -1; bnez s1, again; sub a2, a2, a1; record a2"""
    return int(run_muon(body, timed=True, **options).recorded()[0])


@cache
def until_zero(stages, register):
    """Less what the same instructions take if they start no loop."""
    script, poll = loop(TILE, stages), f"poll: lw.shared a0, {register}(zero); bnez a0, poll"
    idle = cycles(f"{stores(script[:1])}; {poll}")
    return cycles(f"{stores(script[-1:])}; {poll}", stores(script[:-1])) - idle


def register_read():
    """A turn of a polling loop as Muon's own compiler makes it, for lanes that may leave one by one."""
    turn = f"addi a3, a3, -1; lw.shared a0, {BUSY}(zero); sltu a4, a0, a3; vx_pred a4, a5; bnez a4, poll"
    return cycles(f"li a3, {WORDS}; li a5, 1; poll: {turn}") / WORDS


def scale_word():
    turn = f"lw.shared a0, 0(a3); sw.shared a0, {A_SCALES}(a3); addi a3, a3, 4; bne a3, a4, copy"
    return cycles(f"li a3, 0; li a4, {4 * WORDS}; copy: {turn}") / WORDS


def scale_copy_rate(loads, step, before=""):
    """In bytes a cycle, from global memory. With a step, each trip has lines of its own."""
    registers = ([f"s{n}" for n in range(2, 12)] + [f"t{n}" for n in range(5)] + ["a6"])[:loads]
    turn = [f"lw.global {each}, {A + 4 * i}(a5)" for i, each in enumerate(registers)]
    turn += [f"sw.shared {each}, {A_SCALES + 4 * i}(a3)" for i, each in enumerate(registers)]
    turn += [f"addi a3, a3, {4 * loads}; addi a5, a5, {4 * loads}; bne a3, a4, copy"]
    start = f"li a3, 0; li a4, 512; li a5, {step}; mul a5, a5, s1"
    return 512 / cycles(f"{start}; copy: {';'.join(turn)}", before)


def scale_copy_rate_from_l2(loads):
    """The DMA has read the lines, which brings them no nearer."""
    script = command(0, 16 << 16 | 1, 32)
    for trip in (1, 2):
        script += command(2, HOST + A + 512 * trip, 16 << 48 | 32 << 32)
    return scale_copy_rate(loads, 512, f"{stores(script)}; poll: lw.shared a0, {BUSY}(zero); bnez a0, poll")


def busy_tail(stages):
    return until_zero(stages, BUSY) - until_zero(stages, RUNNING)


POLL = 25  # a trip of the polling loop, which is the resolution


@pytest.mark.parametrize(
    ("measure", "reported"),
    [
        (lambda: until_zero(COMPUTE, RUNNING), pytest.approx(8113, abs=POLL)),
        (lambda: until_zero(COMPUTE, BUSY), pytest.approx(8254, abs=POLL)),
        (lambda: busy_tail(COMPUTE), pytest.approx(141, abs=POLL)),
        (lambda: until_zero(STORE_ONLY, BUSY), pytest.approx(997, rel=0.1)),
        (lambda: busy_tail(STORE_ONLY), pytest.approx(145, abs=POLL)),
        (register_read, pytest.approx(37, rel=0.1)),
        (lambda: scale_copy_rate(8, 0), pytest.approx(0.76, rel=0.1)),
    ],
    ids=[
        "product",
        "product to idle",
        "product's tail",
        "store",
        "store's tail",
        "register",
        "cached scales",
    ],
)
def test_a_prediction_is_near_the_reported_figure(measure, reported):
    assert measure() == reported


def test_the_manual_has_todays_predictions():
    text = (Path(__file__).parents[3] / "docs/reference/matrix-units.md").read_text(encoding="utf-8")
    rows = text.partition("| Predicted |")[2].splitlines()[2:]
    whole = [until_zero(COMPUTE, RUNNING), until_zero(COMPUTE, BUSY), until_zero(STORE_ONLY, BUSY)]
    whole += [busy_tail(STORE_ONLY), register_read(), scale_word()]
    expected = [f"{value:,.0f}" for value in whole] + [f"{scale_copy_rate(8, 0):.2f}"]
    expected += [f"{scale_copy_rate(n, 4096):.2f}; {scale_copy_rate_from_l2(n):.2f}" for n in (8, 16)]
    assert [row.split("|")[2].strip() for row in rows if row.startswith("|")] == expected


def test_the_array_waits_for_a_core_only_if_they_take_turns():
    """The array reads A in the bank that 16 lanes keep reading."""
    reads = "lanes 65535; csrr a4, lane_id; slli a4, a4, 2; li a3, 200; read: lw.shared a0, 0(a4)"
    work = f"{stores(loop(TILE, COMPUTE))}; {reads}; addi a3, a3, -1; bnez a3, read; lanes 1"
    work += f"; poll: lw.shared a0, {BUSY}(zero); bnez a0, poll"
    priority, turns = (cycles(work, settings={"smem.arbiter": each}) for each in ("priority", "round-robin"))
    assert turns > priority + 2 * POLL
