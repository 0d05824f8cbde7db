import random

import pytest

import simt
from simt.engine.host.console import Console
from tests.helpers.programs import INPUT, SHARED, assemble, both_modes, load

PRINT_BUFFER = SHARED + 0x1_0000
CONSOLE = SHARED + 0x2_0000


def _print(body, timed, text=b""):
    machine, _ = load(assemble(body), loads={INPUT: text}, timed=timed)
    lines = []
    machine.console.on_line = lines.append
    outcome = machine.finish()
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


def _store(console, hart, offset, data):
    for index, byte in enumerate(data):
        console.put((offset + index + 1) << 8 | byte, hart)


@pytest.mark.parametrize("start", [0, 512, 72])
def test_a_string_reads_the_same_in_whatever_order_it_is_stored(start):
    rng = random.Random(start)
    for _ in range(200):
        console, expected = Console(), ""
        for _ in range(4):
            lines = [
                "".join(rng.choices("abc", k=rng.randint(1, 9))) + "\n" for _ in range(rng.randint(1, 2))
            ]
            expected += "".join(lines)
            data, size = "".join(lines).encode() + b"\0", rng.choice((1, 2, 4))
            offsets = list(range(0, len(data), size))
            for offset in rng.sample(offsets, len(offsets)):
                _store(console, 0, start + offset, data[offset : offset + size])
        assert console.finish() == expected


def test_lines_keep_their_order_while_a_string_waits():
    console = Console()
    _store(console, 5, 64, b"first\n")
    for byte in b"second\n":
        console.put(byte, 0)
    assert console.finish() == "first\nsecond\n"


def test_sprintf_of_a_constant_to_the_print_buffer(tmp_path):
    source = tmp_path / "start.cpp"
    source.write_text(
        "#include <simt.h>\n#include <stdio.h>\n#include <include/gemmini.h>\n"
        'int main() { if (vx_core_id() == 0) sprintf(PRINT_BUF, "start\\n"); }'
    )
    assert simt.run(source, config="virgo-hopper", functional=True).console == "start\n"


@pytest.mark.parametrize(("call", "words"), [("assert(task < 0)", "a failed assert"), ("abort()", "abort")])
def test_a_program_that_gives_up_is_blamed_once_at_its_own_line(call, words, tmp_path):
    source = tmp_path / "own.c"
    source.write_text(
        "#include <simt.h>\n#include <assert.h>\n#include <stdlib.h>\n"
        f"void body(int task, void *unused) {{\n  {call};\n}}\n"
        "int main() { vx_spawn_tasks_cluster(256, body, 0); }"
    )
    run = simt.run(source)
    assert "(own.c:5)" in run.message
    assert words in run.message
    assert run.console == (f"{source}:5: assertion failed: task < 0\n" if "assert" in call else "")


def test_a_failed_check_of_the_sdk_names_its_caller(tmp_path):
    source = tmp_path / "few.cpp"
    source.write_text(
        "#include <simt.h>\n#include <sgemm_impl.hpp>\nint main() { float *t = (float *)SMEM_BASE;\n"
        "thread_block_gemm_single_tile<float, MemLayout::MN_major, MemLayout::MN_major, 64, 64, 64, false, "
        "true>(t, t, nullptr, t, 0, 128, 2, 0); }"
    )
    (line,) = simt.run(source, functional=True).console.splitlines()
    assert line.startswith(f"{source}:4: assertion failed")
