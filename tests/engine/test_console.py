import pytest

from simt.engine.host.console import Console
from tests.programs import INPUT, SHARED, assemble, both_modes, load

PRINT_BUFFER = SHARED + 0x1_0000
CONSOLE = SHARED + 0x2_0000


def _print(body, timed, text=b""):
    machine, _ = load(assemble(body), loads={INPUT: text}, timed=timed)
    lines = []
    outcome = machine.run(on_output=lines.append)
    assert outcome.console.splitlines() == lines
    return lines


@both_modes
@pytest.mark.parametrize(("store", "spacing"), [("sb", 0), ("sw", 2)])
def test_lanes_print_whole_lines_in_lane_order(store, spacing, timed):
    body = f"""
        lanes 0x0d
        csrr a0, 0xcc0; slli a1, a0, {spacing}; li a2, {CONSOLE}; add a1, a1, a2
        addi a2, a0, 'a'; {store} a2, 0(a1)
        addi a2, a0, '0'; {store} a2, 0(a1)
        li a2, 10; {store} a2, 0(a1)
    """
    assert _print(body, timed) == ["a0", "c2", "d3"]


@both_modes
def test_the_print_buffer_prints_strings_and_keeps_them(timed):
    body = f"""
        li a0, INPUT; li a1, {PRINT_BUFFER}
    .irp offset, 0, 4, 8, 12
        lw a2, \\offset(a0); sw a2, \\offset(a1)
    .endr
        lbu a2, 0(a1); sb a2, 20(a1)
        ebreak
    """
    assert _print(body, timed, "one\n\nπ = 3\0\0".encode()) == ["one", "", "π = 3", "o"]


def test_stores_beside_the_console_print_nothing():
    body = f"li a0, 'x'; li a1, {CONSOLE}; sb a0, 64(a1); li a1, {PRINT_BUFFER}; sb a0, -1(a1)"
    assert _print(body, timed=False) == []


def test_endless_output_is_cut_off():
    console = Console()
    for _ in range(2**20 + 10_000):
        console.put(ord("x"), 0)
    *kept, last = console.finish().splitlines()
    assert 2**20 <= sum(len(line) + 1 for line in kept) < 2**20 + 5000
    assert last.endswith("more characters were not kept]")
