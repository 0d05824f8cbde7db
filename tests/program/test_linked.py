"""Programs from a link of the user's own."""

import subprocess
import sys

import pytest

from simt import SimtError
from simt.program import load_program

START = ".text\n.globl _start\n_start: nop\n"
TEXT = ".text 0x80000000 : { *(.text) }"
VARIABLES = START + ".data\n.word 7\n.bss\n.zero 64\n"


@pytest.fixture
def linked(tmp_path):
    def link(script, *sources, flags=""):
        (tmp_path / "link.ld").write_text(script)
        names = "ab"[: len(sources)]
        for name, source in zip(names, sources, strict=True):
            (tmp_path / f"{name}.s").write_text(source)
        for command in (
            "clang --target=riscv32-unknown-elf -march=rv32imf -g -c " + " ".join(f"{n}.s" for n in names),
            f"ld.lld -T link.ld --nmagic {flags} -o out.elf " + " ".join(f"{n}.o" for n in names),
        ):
            subprocess.run([sys.executable, "-m", "ziglang", *command.split()], cwd=tmp_path, check=True)
        return load_program(tmp_path / "out.elf")

    return link


def parts(program):
    return [(segment.address, len(segment.data), segment.size) for segment in program.segments]


def test_variables_are_stored_in_rom_and_their_zeros_are_in_ram(linked):
    script = f"SECTIONS {{ {TEXT} .data 0x90000000 : AT(0x80000004) {{ *(.data) }} .bss : {{ *(.bss) }} }}"
    assert parts(linked(script, VARIABLES)) == [(0x80000000, 4, 4), (0x80000004, 4, 4), (0x90000004, 0, 64)]


def test_a_program_that_is_moved_whole_takes_its_zeros_along(linked):
    script = "SECTIONS { .text 0 : AT(0x80000000) { *(.text) } .data : { *(.data) } .bss : { *(.bss) } }"
    assert parts(linked(script, VARIABLES, flags="-e 0x80000000"))[-1] == (0x80000004, 4, 68)


def test_content_outside_every_segment_is_refused(linked):
    script = f"PHDRS {{ code PT_LOAD; }} SECTIONS {{ {TEXT} :code .data : {{ *(.data) }} :NONE }}"
    with pytest.raises(SimtError, match=r"'\.data' is in no segment"):
        linked(script, VARIABLES)


def test_two_statics_of_one_name_are_listed_and_a_global_wins(linked):
    first = f'.file "first.c"\n{START}.data\n.globl both\nboth: count: .word 1\n'
    second = '.file "second.c"\n.data\nboth: count: .word 2\n'
    program = linked(f"SECTIONS {{ {TEXT} .data 0x90000000 : {{ *(.data) }} }}", first, second)
    assert program.resolve("both") == 0x90000000
    with pytest.raises(SimtError, match=r"0x90000000 \(in first.c\) or 0x90000004 \(in second.c\)"):
        program.resolve("count+4")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_source_lines_are_read_or_their_loss_is_noted(linked, caplog, method):
    program = linked(
        f"SECTIONS {{ {TEXT} }}", START + "nop\n" * 500, flags=f"--compress-debug-sections={method}"
    )
    place = program.source_at(0x80000000)
    assert (place and place[1], "zstd" in caplog.text) == ((3, False) if method == "zlib" else (None, True))
