"""Muon's assembler, against the disassembler and words worked out by hand."""

import random
import struct

import pytest

from simt.program import program_from_elf
from simt.support.errors import SimtError
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_file, compile_text

MUON = target_for(load_config("muon"))
START = 0x1000_0000
HEAD = ".globl _start; _start:\n"


def assembled(text, suffix=".S"):
    program = program_from_elf(compile_text(HEAD + text + "\n", suffix, MUON), "test")
    code = program.segments[0].data
    return program, [word for (word,) in struct.iter_unpack("<Q", code[: len(code) // 8 * 8])]


def listing(text, suffix=".S"):
    return [MUON.isa.disassemble(word, START + 8 * n) for n, word in enumerate(assembled(text, suffix)[1])]


def test_every_row_comes_back_from_its_disassembly():
    generator, texts = random.Random(1), []
    for row in 8 * (MUON.isa.rows + MUON.isa.table.aliases):
        word = row.match
        for operand in row.operands:
            choices = {"register": range(128), "rounding": (0, 1, 2, 3, 4, 7)}.get(operand.style)
            word |= operand.field.place(generator.choice(choices or range(1 << operand.field.width)))
        texts.append(MUON.isa.disassemble(word, 0))  # at 0 a target is its own distance
    assert not any(text.startswith(".") for text in texts)
    assert [MUON.isa.disassemble(word, 0) for word in assembled("\n".join(texts))[1]] == texts


@pytest.mark.parametrize("suffix", [".S", ".s"])
def test_macros_repeats_conditions_and_labels(suffix):
    text = r"""
        .equ STEP, 3  # a comment; with a semicolon
        .macro down n, to=a0
          .if \n
            addi \to, \to, STEP * (\n); down \n-1, \to
          .endif
        .endm
        .macro load address; lw a1, \address; .endm
        1: down 2
        .irp op, add, sub; \op t38, x127, fp; .endr
        .set k, 0
        .rept 2; slli a0, a0, k + 1; .set k, k + 4; .endr
        /* two
           lines */ load 8(sp)
        .if . - _start == 56; bnez a0, 1b; .else; flw f0, 0(a0); .endif
        j 1f; beq a0, a1, 2 * 8
        1: sw.shared a0, LATER + 4(a1); li a2, ';'
        la a3, text; lw a3, text + 4
        .equ LATER, 0x12345678
        .section .fixed, "a"; .set text, _start + 0x100; .ascii "a;b#\"c"
    """
    assert listing(text, suffix)[:14] == [
        *("addi a0, a0, 6", "addi a0, a0, 3", "add t38, t38, s0", "sub t38, t38, s0"),
        *("slli a0, a0, 1", "slli a0, a0, 5", "lw.global a1, 8(sp)", "bnez a0, 0x10000000"),
        *("j 0x10000050", "beq a0, a1, 0x10000058", f"sw.shared a0, {0x1234567C}(a1)", "li a2, 59"),
        *(f"li a3, {START + 0x100}", f"lw.global a3, {START + 0x104}(zero)"),
    ]


def test_other_spellings():
    pairs = {
        "sll a0, a1, 2": "slli a0, a1, 2",
        "snez a0, a1": "sltu a0, zero, a1",
        "bgtu a0, a1, _start": "bltu a1, a0, 0x10000000",
        "call _start": "jal ra, 0x10000000",
        "jalr a0": "jalr ra, 0(a0)",
        "csrr a0, tmask": "csrr a0, lane_mask",
        "csrw frm, 1": "csrrwi zero, frm, 1",
        "fadd.h a0, a1, a2, dyn": "fadd.h a0, a1, a2",
        "vx_split_n a0, a1": "vx_split_n a1, 1",
        "vx_pred_n a0, a1": "vx_pred_n a0, a1, 1",
        "vx_join a0": "vx_join",
        "ebreak": "csrw 0xc00, zero",
        ".insn r 0xfb, 7, 0x2e, a0, a1, x1": "fexp.h a0, a1",
        ".insn r4 0x43, 7, 1 + 1, a0, a1, a2, a3": "fmadd.h a0, a1, a2, a3",
        ".insn i 0x10 + 3, 0, a0, a1, _start": f"addi a0, a1, {START}",
        ".insn s 0xa3, 2, a0, -4(a1)": "sw.shared a0, -4(a1)",
    }
    assert listing("\n".join(pairs)) == list(pairs.values())


def test_spare_bits_are_those_of_muons_own_assembler():
    assert assembled("vx_bar x0, x0; fence; tohost x0")[1] == [
        0xFD << 52 | 0x2005B,
        0xFF << 36 | 0xF,
        2 << 36 | 0x73,
    ]


def test_an_instruction_has_its_line_or_that_of_its_macros_call():
    program, _ = assembled(".macro two\nnop\nnop\n.endm\n.byte 1\nhere: nop\ntwo\n")
    assert program.resolve("here") == START + 8
    assert [program.source_at(START + 8 * n)[1] for n in (1, 2, 3)] == [7, 8, 8]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slli a0, a0, 32", "out of range"),
        ("slli a0, a0, 16 + 16", "from 0 to 31"),
        ("li a0, 0x100000000", "out of range"),
        ("li a0, 1 << 32", "out of range"),
        ("li a0, LATER; .equ LATER, 1 << 32", "out of range"),
        (".if 1; flw f0, 0(a0); .endif", "no instruction 'flw'"),
        ("add a0, a0, 4(a1)", "do not fit"),
        ("mv x128, a0", "do not fit"),
        ("ecall", "no instruction 'ecall'"),
        (".irp op, ecall; \\op; .endr", "no instruction 'ecall'"),
        ("lui a0, %hi(_start)", "whole address"),
        ("j nowhere", "undefined symbol: nowhere"),
    ],
)
def test_an_error_names_its_line(tmp_path, line, cause):
    (tmp_path / "wrong.S").write_text(f"#define N 1\n{HEAD}nop\n{line}\nnop\n")
    with pytest.raises(SimtError, match=cause) as error:
        compile_file(tmp_path / "wrong.S", MUON)
    assert "wrong.S:4" in error.value.place
