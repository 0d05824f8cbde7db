"""An instruction set: one table, read in three directions."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.support.errors import SimtError, suggest
from simt.support.paths import data_dir
from simt.target.isa.micro_op import MICRO_OP
from simt.target.isa.ops import Op
from simt.target.isa.rules import load_rules
from simt.target.isa.table import OPERAND_NAME, Encodings, Operand, Row, read_table

ROUNDING_MODES = {0: "rne", 1: "rtz", 2: "rdn", 3: "rup", 4: "rmm", 7: ""}
_ROUTES = np.array([(op.unit, op.kind) for op in Op], np.uint8)
_ADDRESS_MASK = 0xFFFF_FFFF


class Isa:
    """Decodes, disassembles and encodes the instructions of a table."""

    def __init__(self, table: Encodings) -> None:
        self.instruction_bytes = table.instruction_bytes
        self.register_count = len(table.registers)
        self.registers = table.registers
        self.rows = table.rows
        self.table = table
        self._spellings = {row.mnemonic: row for row in table.aliases + table.rows}

        # For decoding: what each row implies, with one more entry for words that match none.
        self._ops = np.array([*(row.op for row in self.rows), Op.ILLEGAL], np.uint8)
        self._variants = np.array([*(row.variant for row in self.rows), 0], np.uint8)
        self._uses: dict[str, tuple[Operand, NDArray[np.bool_]]] = {}
        for index, row in enumerate(self.rows):
            for operand in row.operands:
                if operand.slot:
                    unused = (operand, np.zeros(len(self._ops), np.bool_))
                    self._uses.setdefault(operand.name, unused)[1][index] = True

    def decode(self, code: bytes | NDArray[np.uint8]) -> NDArray[np.void]:
        """One `MICRO_OP` for each whole instruction in `code`."""
        count = len(code) // self.instruction_bytes
        words = np.frombuffer(bytes(code), f"<u{self.instruction_bytes}", count)
        row_of = np.full(count, len(self.rows))
        under_mask = {mask: words & mask for mask in {row.mask for row in self.rows}}
        for index, row in enumerate(self.rows):
            row_of[under_mask[row.mask] == row.match] = index

        micro_ops = np.zeros(count, MICRO_OP)
        micro_ops["op"] = self._ops[row_of]
        micro_ops["variant"] = self._variants[row_of]
        for operand, used_by in self._uses.values():
            users = np.flatnonzero(used_by[row_of])
            values = operand.value(words[users].astype(np.int64))
            micro_ops[operand.slot][users] = (values != 0) * operand.variant if operand.variant else values
            if operand.use_imm:
                micro_ops["use_imm"][users] = 1
            if operand.reserved:
                micro_ops["op"][users[np.isin(values, operand.reserved)]] = Op.ILLEGAL
        illegal = micro_ops["op"] == Op.ILLEGAL
        micro_ops[illegal] = 0
        micro_ops["op"][illegal] = Op.ILLEGAL
        micro_ops["unit"], micro_ops["kind"] = _ROUTES[micro_ops["op"]].T
        return micro_ops

    def disassemble(self, word: int, pc: int) -> str:
        """The assembly text of the instruction `word` at `pc`, or a data directive if it is illegal."""
        word, pc = int(word), int(pc)
        row = next((row for row in self._spellings.values() if _matches(row, word)), None)
        if row is None:
            directive = ".word" if self.instruction_bytes == 4 else ".dword"
            return f"{directive} 0x{word:0{2 * self.instruction_bytes}x}"
        texts = {operand.name: self._text(operand, operand.value(word), pc) for operand in row.operands}
        operands = OPERAND_NAME.sub(lambda name: texts[name[0]], row.syntax)
        return f"{row.mnemonic} {operands}".rstrip(", ")

    def encode(self, mnemonic: str, **fields: int) -> int:
        """The word of an instruction, whose operands are named and valued as in its micro-op.

        A float register may also be given by its own number. Operands left out are 0, but `rm` is dynamic.
        An operand that chooses a variant is `variant`, and takes its field's value.
        """
        if mnemonic not in self._spellings:
            raise SimtError(f"unknown instruction '{mnemonic}'", cure=suggest(mnemonic, self._spellings))
        row = self._spellings[mnemonic]
        operands = {operand.slot or operand.name: operand for operand in row.operands}
        for name in fields.keys() - operands.keys():
            raise SimtError(f"{mnemonic} has no operand '{name}'", cure=suggest(name, operands))
        word = row.match
        for name, operand in operands.items():
            value = int(fields.get(name, operand.default))
            if 0 <= value < operand.base:
                value += operand.base
            bits = operand.field.place((value - operand.base) >> operand.shift)
            if operand.value(bits) not in (value, value - 2**32) or value in operand.reserved:
                raise SimtError(f"{mnemonic} cannot encode {name} = {value}")
            word |= bits
        return word

    def _text(self, operand: Operand, value: int, pc: int) -> str:
        match operand.style:
            case "register":
                return self.table.registers[value]
            case "rounding":
                return ROUNDING_MODES[value]
            case "target":
                return hex((pc + value) & _ADDRESS_MASK)
            case "upper":
                return hex((value & _ADDRESS_MASK) >> operand.shift)
            case "csr":
                return self.table.csr_names.get(value, hex(value))
            case "accesses":
                return "".join(kind for bit, kind in enumerate("iorw") if value & (8 >> bit)) or "0"
            case _:
                return str(value)


def _matches(row: Row, word: int) -> bool:
    return word & row.mask == row.match and not any(
        operand.value(word) in operand.reserved for operand in row.operands
    )


@cache
def load_isa(extensions: tuple[str, ...]) -> Isa:
    """The instruction set made of `extensions`, which name files in `isa/`."""
    return Isa(read_table(data_dir("isa"), extensions))


def isa_for(config: Mapping[str, Any]) -> Isa:
    """The instruction set of a machine."""
    style = config["tensor.style"]
    return load_isa(tuple(load_rules(config["isa"]).extensions) + (() if style == "none" else (style,)))
