"""Assembles small Muon programs with the project's own tables, and runs them."""

import re
import struct
from functools import cache

import numpy as np

from simt.program import Program, Segment
from simt.support.paths import data_dir
from simt.target.config import load_config
from simt.target.isa import isa_for
from simt.target.isa.rules import load_rules
from simt.target.isa.table import OPERAND_NAME, read_table
from tests.helpers.programs import OUTPUT, run_program

CODE = 0x1000_0000
ISA = isa_for(load_config("muon"))
_TABLE = read_table(data_dir("isa"), load_rules("muon").extensions)
_ROWS = {row.mnemonic: row for row in _TABLE.rows + _TABLE.aliases}
_NAMES = {
    **{name: number for number, name in enumerate(_TABLE.registers)},
    **{name: number for number, name in _TABLE.csr_names.items()},
    **{mode: number for number, mode in enumerate(("rne", "rtz", "rdn", "rup", "rmm"))},
}

# As in tests/helpers/programs.py. They change t5 and t6.
_MACROS = {
    "lanes": "li t6, {0}; vx_tmc t6",
    "spawn": "li t5, {0}; li t6, {1}; vx_wspawn t5, t6",
    "barrier": "li t5, {0}; li t6, {1}; vx_bar t5, t6",
    "record": f"csrr t5, mhartid; slli t5, t5, 2; li t6, {{1}}; slli t6, t6, 16; add t5, t5, t6;"
    f"sw.global {{0}}, {OUTPUT}(t5)",
}


def _statements(text):
    for statement in re.split(r"[;\n]", text):
        label, _, rest = statement.rpartition(":")
        if label:
            yield [label.strip() + ":"]
        if words := re.findall(r"[-\w.]+", rest):
            if words[0] in _MACROS:
                yield from _statements(_MACROS[words[0]].format(*words[1:], 0))
            else:
                yield words


@cache
def machine_code(text):
    """Statements are written as the disassembler prints them. Labels are absolute, but as jump targets."""
    names, instructions = dict(_NAMES), []
    for words in _statements(text):
        if words[0].endswith(":"):
            names[words[0][:-1]] = CODE + 8 * len(instructions)
        else:
            instructions.append(words)
    code = []
    for mnemonic, *operands in instructions:
        if mnemonic == ".dword":
            code.append(int(operands[0], 0))
            continue
        row, fields = _ROWS[mnemonic], {}
        assert len(operands) <= len(OPERAND_NAME.findall(row.syntax))
        for operand, word in zip(row.operands, operands, strict=False):
            value = names[word] if word in names else int(word, 0)
            fields[operand.slot] = value - (CODE + 8 * len(code)) * (operand.style == "target")
        code.append(ISA.encode(mnemonic, **fields))
    return np.array(code, "<u8").tobytes()


def assemble(body):
    """`body` starts at the reset address, and is followed by `vx_tmc zero`."""
    code = machine_code(f"{body}\nvx_tmc zero")
    return Program("test", CODE, (Segment(CODE, code, len(code), True),), code)


def run_muon(body, **options):
    """The options are those of `run_program`, so there is one core unless `settings` says otherwise."""
    return run_program(assemble(body), **{"config": "muon", **options})


def elf(body, entry=CODE):
    """An ELF32 file with one segment."""
    code = assemble(body).image
    header = struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, 243, 1, entry, 52, 0, 0, 52, 32, 1, 40, 0, 0)
    return header + struct.pack("<8I", 1, 84, CODE, CODE, len(code), len(code), 5, 4) + code


def fused_elf(segments):
    """A host's ELF64 file, from (host address, bytes, flags)."""
    count = len(segments)
    header = struct.pack(
        "<16s2HI3QI6H", b"\x7fELF\2\1\1", 2, 243, 1, 0x8000_0000, 64, 0, 4, 64, 56, count, 64, 0, 0
    )
    start = 64 + 56 * count
    for address, data, flags in segments:
        header += struct.pack("<2I6Q", 1, flags, start, address, address, len(data), len(data), 8)
        start += len(data)
    return header + b"".join(data for _, data, _ in segments)
