"""Muon's tables, against words from its own assembler and against the Vortex tables."""

import numpy as np
import pytest

from simt.support.errors import SimtError
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from simt.target.isa import Op, isa_for
from simt.target.isa.micro_op import Variant
from simt.target.isa.rules import isa_names
from tests.helpers.muon_programs import ISA

PC = 0x1000_1000


def decode(word):
    return ISA.decode(word.to_bytes(8, "little"))[0]


@pytest.mark.parametrize(
    ("word", "text", "fields"),
    [
        (0x0FFFFF0FF0200413, "addi sp, sp, -16", {"op": Op.ADD, "rd": 2, "rs1": 2, "imm": -16}),
        (0x000000C010240023, "sw.global ra, 12(sp)", {"op": Op.SW, "rs1": 2, "rs2": 1, "imm": 12}),
        (
            0x0FFFFC0FF1242883,
            "lw.shared s4, -64(s2)",
            {"op": Op.LW, "rd": 20, "rs1": 18, "imm": -64, "variant": Variant.SHARED_SPACE},
        ),
        (0x0FFFEA06C093FE63, "bne s1, t19, 0x10000ea0", {"op": Op.BNE, "rs1": 9, "rs2": 108, "imm": -352}),
        (
            0x002005E1416E3243,
            "fmadd.h s9, s6, s4, s58",
            {"op": Op.FMADD, "rd": 25, "rs1": 22, "rs2": 20, "rs3": 94, "variant": Variant.BF16},
        ),
        (
            0x02E00000222E4AFB,
            "fnexp.h a13, a10",
            {"op": Op.FNEXP, "rd": 37, "rs1": 34, "variant": Variant.BF16},
        ),
    ],
)
def test_published_words(word, text, fields):
    micro_op = decode(word)
    for name in ("op", "rd", "rs1", "rs2", "rs3", "imm", "variant"):
        assert micro_op[name] == fields.get(name, 0), name
    assert ISA.disassemble(word, PC) == text
    operands = {name: value for name, value in fields.items() if name not in ("op", "variant")}
    assert ISA.encode(text.split()[0], **operands) == word


def test_rows_shared_with_risc_v_keep_its_opcode_and_function_codes():
    standard = {row.mnemonic: row for row in isa_for(load_config("vortex")).rows}
    pairs = [(row, standard.get(row.mnemonic.removesuffix(".global"))) for row in ISA.rows]
    pairs = [(row, other) for row, other in pairs if other and not row.mnemonic.startswith("vx_")]
    assert len(pairs) == 75
    for row, other in pairs:
        word = other.match
        moved = word & 0x7F | (word >> 12 & 7) << 17 | (word >> 20 & 31) << 28 | (word >> 25) << 52
        assert (row.op, row.match) == (other.op, moved), row.mnemonic


def test_only_lui_shifts_its_immediate():
    assert decode(0x37 | 0x12345 << 36)["imm"] == 0x12345000
    assert decode(0x17 | 0x12345 << 36)["imm"] == 0x12345


def test_a_negation_is_any_value_in_its_field_and_names_no_register():
    split, pred = decode(0x0B | 2 << 17 | 200 << 28), decode(0x0B | 5 << 17 | 200 << 9)
    assert (split["op"], split["rs2"], split["variant"]) == (Op.SPLIT, 0, Variant.NEGATED)
    assert (pred["op"], pred["rd"], pred["variant"]) == (Op.PRED, 0, Variant.NEGATED)


def test_no_word_names_a_register_that_the_core_lacks():
    noise = np.random.default_rng(0).integers(0, 2**60, 1000, np.uint64)
    words = np.concatenate([noise & ~np.uint64(row.mask) | np.uint64(row.match) for row in ISA.rows])
    micro_ops = ISA.decode(words.tobytes())
    assert max(micro_ops[field].max() for field in ("rd", "rs1", "rs2", "rs3")) == 127
    assert micro_ops["csr"].max() < 4096
    with pytest.raises(SimtError, match="cannot encode"):
        ISA.encode("add", rd=128)


def test_every_set_of_rules_can_be_named_by_a_config():
    assert sorted(KEYS["isa"].choices) == isa_names()
