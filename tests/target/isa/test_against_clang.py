"""Every row, with seeded random operands, against clang's assembler."""

import io
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from simt.target.isa import MICRO_OP, Op, load_isa

ISA = load_isa(("rv32i", "rv32m", "rv32f", "zicsr"))
PC = 0x8000_0000
MODES = {"rne": 0, "rtz": 1, "rdn": 2, "rup": 3, "rmm": 4, "dyn": 7}

# Operand shapes, from the RISC-V manual. A letter is a register file and a digit its role: 0 for rd.
SHAPES = {
    "x0, upper": "lui auipc",
    "x0, x1, x2": "add sub sll slt sltu xor srl sra or and mul mulh mulhsu mulhu div divu rem remu",
    "x0, x1, imm": "addi slti sltiu xori ori andi",
    "x0, x1, uimm": "slli srli srai",
    "x0, far": "jal",
    "x1, x2, near": "beq bne blt bge bltu bgeu",
    "x0, offset(x1)": "jalr lb lh lw lbu lhu",
    "x2, offset(x1)": "sb sh sw",
    "f0, offset(x1)": "flw",
    "f2, offset(x1)": "fsw",
    "order, order": "fence",
    "": "fence.i ecall ebreak sret mret wfi",
    "f0, f1, f2, f3, rm": "fmadd.s fmsub.s fnmsub.s fnmadd.s",
    "f0, f1, f2, rm": "fadd.s fsub.s fmul.s fdiv.s",
    "f0, f1, rm": "fsqrt.s",
    "f0, f1, f2": "fsgnj.s fsgnjn.s fsgnjx.s fmin.s fmax.s",
    "x0, f1, f2": "feq.s flt.s fle.s",
    "x0, f1": "fclass.s fmv.x.w",
    "f0, x1": "fmv.w.x",
    "x0, f1, rm": "fcvt.w.s fcvt.wu.s",
    "f0, x1, rm": "fcvt.s.w fcvt.s.wu",
    "x0, csr, x1": "csrrw csrrs csrrc",
    "x0, csr, uimm": "csrrwi csrrsi csrrci",
}
RENAMED = {
    "lui": "lui",
    **dict.fromkeys(["sret", "mret", "wfi"], "nop"),
    **{"flw": "lw", "fsw": "sw", "sltiu": "sltu", "fence.i": "fence", "fmv.x.w": "fmv", "fmv.w.x": "fmv"},
    **{"fcvt.w.s": "fcvt_w", "fcvt.wu.s": "fcvt_wu", "fcvt.s.w": "fcvt_from_w", "fcvt.s.wu": "fcvt_from_wu"},
}


def assemble(lines, folder):
    (folder / "code.s").write_text(".option norelax\n" + "\n".join(lines) + "\n")
    clang = [
        sys.executable,
        "-m",
        "ziglang",
        "clang",
        "--target=riscv32-unknown-elf",
        "-march=rv32imf_zifencei",
    ]
    subprocess.run([*clang, "-c", "code.s", "-o", "code.o"], cwd=folder, check=True)
    return ELFFile(io.BytesIO((folder / "code.o").read_bytes())).get_section_by_name(".text").data()


def sample(rng, mnemonic, shape):
    """An instruction's text, and the micro-op fields that it should have."""
    fields = {}

    def pick(low, high):
        return rng.choice([low, high, 0, 1, *(rng.randint(low, high) for _ in range(4))])

    def operand(match):
        kind = match[0]
        if kind[1:].isdigit():
            number = pick(0, 31)
            fields[("rd", "rs1", "rs2", "rs3")[int(kind[1])]] = number + 32 * (kind[0] == "f")
            return f"{kind[0]}{number}"
        if kind == "order":
            return rng.choice(["iorw", "r", "w", "rw", "io", "ow", "i"])
        if kind == "rm":
            name, fields["rm"] = rng.choice(list(MODES.items()))
            return name
        if kind == "csr":
            fields["csr"] = pick(0, 4095)
            return str(fields["csr"])
        if kind == "upper":
            upper = pick(0, 2**20 - 1)
            fields["imm"] = (upper << 12) - (upper >> 19 << 32)
            return str(upper)
        if kind in ("near", "far"):
            reach = 2**11 if kind == "near" else 2**19
            fields["imm"] = 2 * pick(-reach, reach - 1)
            return str(fields["imm"])
        fields["imm"] = pick(0, 31) if kind == "uimm" else pick(-2048, 2047)
        fields["use_imm"] = int(kind != "offset")
        return str(fields["imm"])

    text = f"{mnemonic} {re.sub(r'[a-z]+[0-9]?', operand, shape)}"
    fields["op"] = Op[RENAMED.get(mnemonic, mnemonic.removesuffix(".s").removesuffix("i")).upper()]
    return mnemonic, text, fields


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    rng = random.Random(2)
    cases = [sample(rng, name, shape) for shape, names in SHAPES.items() for name in names.split() * 100]
    cases.append(("jalr", "ret", {"op": Op.JALR, "rs1": 1}))
    cases.append(("jalr", "jr a5", {"op": Op.JALR, "rs1": 15}))
    cases.append(("addi", "nop", {"op": Op.ADD, "use_imm": 1}))
    return cases, assemble([text for _, text, _ in cases], tmp_path_factory.mktemp("clang"))


def test_every_row_is_sampled():
    sampled = {name for names in SHAPES.values() for name in names.split()}
    assert {row.mnemonic for row in ISA.rows} - sampled == {"uret"}  # clang has dropped it
    assert ISA.decode(bytes.fromhex("73002000"))["op"] == Op.NOP


def test_decoding(samples):
    cases, code = samples
    for (_, text, fields), micro_op in zip(cases, ISA.decode(code).tolist(), strict=True):
        expected = fields | {"unit": fields["op"].unit, "kind": fields["op"].kind}
        assert micro_op == tuple(expected.get(name, 0) for name in MICRO_OP.names), text


def test_encoding(samples):
    cases, code = samples
    for (mnemonic, text, fields), word in zip(cases, np.frombuffer(code, "<u4"), strict=True):
        if mnemonic != "fence":
            operands = {name: value for name, value in fields.items() if name not in ("op", "use_imm")}
            assert ISA.encode(mnemonic, **operands) == word, text


def test_disassembly_assembles_to_the_same_words(samples, tmp_path):
    _, code = samples
    lines = [ISA.disassemble(word, PC) for word in np.frombuffer(code, "<u4")]
    assert not any(line.startswith(".word") for line in lines)
    assert {"nop", "li", "mv", "j", "jr", "ret", "beqz", "bnez", "csrr", "csrw"} <= {
        line.split()[0] for line in lines
    }
    # The listing shows where a jump goes; the assembler wants how far.
    lines = [
        re.sub("0x.*", lambda m: str(int(m[0], 16) - PC), line) if line[0] in "bj" else line for line in lines
    ]
    assert assemble(lines, tmp_path) == code


def test_custom_instructions(tmp_path):
    cases = [
        ("0x0b, 0, 0, x0, a0, x0", "vx_tmc a0", (Op.TMC, 0, 10, 0)),
        ("0x0b, 1, 0, x0, a0, a1", "vx_wspawn a0, a1", (Op.WSPAWN, 0, 10, 11)),
        ("0x0b, 2, 0, a2, a0, x1", "vx_split a2, a0", (Op.SPLIT, 12, 10, 0)),
        ("0x0b, 3, 0, x0, a2, x0", "vx_join a2", (Op.JOIN, 0, 12, 0)),
        ("0x0b, 4, 0, x0, a0, a1", "vx_bar a0, a1", (Op.BAR, 0, 10, 11)),
        ("0x0b, 5, 0, x1, a0, a1", "vx_pred a0, a1", (Op.PRED, 0, 10, 11)),
        ("0x7b, 0, 0, x0, a0, a1", "vx_wgmma a0, a1", (Op.WGMMA, 0, 10, 11)),
        ("0x7b, 3, 0, x0, x0, x0", "vx_wgmma_wait", (Op.WGMMA_WAIT, 0, 0, 0)),
    ]
    isa = load_isa(("vortex", "wgmma"))
    code = assemble([f".insn r {fields}" for fields, _, _ in cases], tmp_path)
    assert [isa.disassemble(word, PC) for word in np.frombuffer(code, "<u4")] == [
        text for _, text, _ in cases
    ]
    assert isa.decode(code)[["op", "rd", "rs1", "rs2"]].tolist() == [fields for _, _, fields in cases]
