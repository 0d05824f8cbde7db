import shutil

import numpy as np
import pytest

from simt.support.errors import SimtError
from simt.support.paths import data_dir
from simt.target.isa import MICRO_OP, Isa, Op, isa_for, load_isa
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import ExecUnit, Kind
from simt.target.isa.table import read_table


def machine(style="hmma"):
    return isa_for({"isa": "vortex", "tensor.style": style})


def decode(isa, word):
    return isa.decode(word.to_bytes(isa.instruction_bytes, "little"))[0]


def test_micro_ops_are_packed_and_every_op_has_an_encoding():
    assert MICRO_OP.itemsize == 16
    assert list(Op) == list(range(len(Op)))
    encoded = {row.op for style in ("hmma", "wgmma") for row in machine(style).rows}
    encoded |= {row.op for row in isa_for({"isa": "muon", "tensor.style": "none"}).rows}
    assert set(Op) - encoded == {Op.UNDECODED, Op.ILLEGAL}


@pytest.mark.parametrize(("style", "op"), [("none", Op.ILLEGAL), ("hmma", Op.HMMA), ("wgmma", Op.WGMMA)])
def test_the_machine_decides_what_the_tensor_opcode_means(style, op):
    assert decode(machine(style), 0x7B)["op"] == op


def test_only_rd_one_selects_the_second_accumulator_set():
    for rd in range(32):
        variant = Variant.OTHER_ACCUMULATORS if rd == 1 else Variant.PLAIN
        expected = (Op.HMMA, *[0] * 6, variant, 0, 0, ExecUnit.TENSOR, Kind.HMMA)
        assert decode(machine(), 0xFFFFF07B | rd << 7).item() == expected


@pytest.mark.parametrize(
    "word",
    [0, 0xFFFFFFFF, 0x00B55553, 0x00B56553, 0x02B57553, 0x00B5252F, 0x0EB55533, 0x02051513, 0x600B],
    ids=["zeros", "ones", "rm 5", "rm 6", "fadd.d", "amoadd.w", "czero.eqz", "slli by 32", "simt 6"],
)
def test_illegal_words_have_no_operands(word):
    assert decode(machine(), word).item() == (Op.ILLEGAL, *[0] * 9, ExecUnit.ALU, Kind.BRANCH)
    assert machine().disassemble(word, 0) == f".word {word:#010x}"


def test_random_words_decode_within_the_engines_ranges():
    words = np.random.default_rng(3).integers(0, 2**32, 4000, np.uint32) | 3
    micro_ops = machine().decode(words.view(np.uint8))
    assert all(micro_ops[name].max() < 64 for name in ("rd", "rs1", "rs2", "rs3"))
    assert set(micro_ops["rm"].tolist()) == {0, 1, 2, 3, 4, 7}
    is_data = [machine().disassemble(word, 0).startswith(".word") for word in words]
    assert is_data == (micro_ops["op"] == Op.ILLEGAL).tolist()


def test_a_partial_instruction_is_left_out():
    assert [len(machine().decode(bytes(size))) for size in (0, 3, 7)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("mnemonic", "fields"),
    [
        ("addi", {"imm": 2048}),
        ("add", {"rd": 32}),
        ("beq", {"imm": 3}),
        ("lui", {"imm": 1}),
        ("fadd.s", {"rm": 5}),
        ("add", {"imm": 1}),
        ("addd", {}),
    ],
)
def test_encoding_refuses_what_does_not_fit(mnemonic, fields):
    with pytest.raises(SimtError):
        machine().encode(mnemonic, **fields)


def test_clashing_extensions_are_refused():
    with pytest.raises(SimtError, match="vx_hmma and vx_wgmma both match"):
        load_isa(("hmma", "wgmma"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("opcode = 0x2B", "have no role"),
        ("opcode = 0x2B, imm_u = 0, rs1 = 0", "two roles"),
        ("opcode = 0x80, imm_u = 0", "does not fit"),
        ("opcod = 0x2B, imm_u = 0", "did you mean 'opcode'"),
    ],
)
def test_a_faulty_row_is_refused(tmp_path, fields, message):
    shutil.copytree(data_dir("isa") / "layouts", tmp_path / "layouts")
    row = f'new = {{ op = "ADD", syntax = "rd", {fields} }}'
    (tmp_path / "new.toml").write_text(f'layout = "rv32"\n[instructions]\n{row}')
    with pytest.raises(SimtError, match=message):
        read_table(tmp_path, ["new"])


def test_instruction_size_is_data(tmp_path):
    (tmp_path / "layouts").mkdir()
    (tmp_path / "layouts" / "wide.toml").write_text("""
        instruction_bytes = 8
        registers = ["r0", "r1"]
        fields = { opcode = [[23, 0]], rd = [[31, 24]], imm = [[63, 32]] }
        operands.rd = { field = "rd", slot = "rd", style = "register" }
        operands.imm = { field = "imm", slot = "imm", style = "decimal", signed = true }
    """)
    row = 'set = { op = "LUI", syntax = "rd, imm", opcode = 9 }'
    (tmp_path / "new.toml").write_text(f'layout = "wide"\n[instructions]\n{row}')
    isa = Isa(read_table(tmp_path, ["new"]))
    word = 0xFFFFFFFE_01_000009
    assert decode(isa, word)[["op", "rd", "imm"]].item() == (Op.LUI, 1, -2)
    assert isa.disassemble(word, 0) == "set r1, -2"
    assert isa.encode("set", rd=1, imm=-2) == word
