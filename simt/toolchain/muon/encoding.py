"""The text of one instruction, as a word and the operands that are left for clang to work out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from simt.support.errors import SimtError, suggest
from simt.target.isa import Isa
from simt.target.isa.isa import ROUNDING_MODES
from simt.target.isa.table import OPERAND_NAME, Operand
from simt.toolchain.muon import spellings

_NUMBER = re.compile(r"-?(0[xX][0-9a-fA-F]{1,32}|[1-9]\d{0,31}|0)")
_ARITHMETIC = re.compile(r"(0[xX][0-9a-fA-F]+\b|[\d\s()+*/<>~-])+")
_ADDRESS = re.compile(r"(.*)\(\s*(\w+)\s*\)")
_COMMA = re.compile(r"(?<!'),|,(?!')")


class Encoded(NamedTuple):
    word: int
    expressions: Sequence[tuple[Operand, str]]  # their fields are still 0


@dataclass(frozen=True)
class _Form:
    syntax: str
    word: int
    operands: Sequence[Sequence[Operand]]  # between commas: one, or an offset and its register


def limits(operand: Operand) -> tuple[int, int]:
    """The least and greatest value that may be written. An immediate is taken with either sign."""
    width = operand.field.width
    return -(1 << width - 1) if operand.signed else 0, (1 << width) - 1


def out_of_range(value: str, operand: Operand, place: str = "") -> SimtError:
    least, greatest = limits(operand)
    return SimtError(f"{value} is out of range for {operand.name}", place, f"give {least} to {greatest}")


class Encoder:
    def __init__(self, isa: Isa) -> None:
        self._table = table = isa.table
        registers = {name: number for number, name in enumerate(table.registers)}
        self._registers = registers | {f"x{n}": n for n in registers.values()} | {"fp": registers["s0"]}
        csrs = {name: number for number, name in table.csr_names.items()}
        self._names: Mapping[str, Mapping[str, int]] = {
            "register": self._registers,
            "rounding": {name or "dyn": number for number, name in ROUNDING_MODES.items()},
            "csr": csrs | {name: csrs[same] for name, same in spellings.CSR_NAMES.items()},
        }
        self._forms: dict[str, list[_Form]] = {}
        for row in table.rows + table.aliases:
            forms = self._forms[row.mnemonic] = [self._form(row.syntax, row.match | row.usual)]
            if row.operands and (last := row.operands[-1]).default:
                shorter = row.syntax.rpartition(",")[0]
                forms.append(self._form(shorter, forms[0].word | last.field.place(last.default)))
            if row.mnemonic in spellings.OTHER_SYNTAX:
                forms.append(self._form(spellings.OTHER_SYNTAX[row.mnemonic], forms[-1].word))
        for name, other in spellings.OTHER_MNEMONICS.items():
            self._forms[name] = self._forms.get(name, []) + self._forms[other]
        self.mnemonics = {*self._forms, *(name for name, _ in spellings.PSEUDO_INSTRUCTIONS), ".insn"}
        for name, syntaxes in spellings.INSN_SYNTAX.items():
            self._forms[f".insn {name}"] = [self._form(syntax, 0) for syntax in syntaxes]

    def _form(self, syntax: str, word: int) -> _Form:
        def operand(name: str) -> Operand:
            return self._table.operands.get(name) or Operand(name, self._table.fields[name], "decimal")

        parts = syntax.split(",") if syntax else []
        return _Form(syntax, word, [[operand(name) for name in OPERAND_NAME.findall(part)] for part in parts])

    def encode(self, statement: str) -> Encoded:
        mnemonic, rest = split_head(statement)
        if (mnemonic := mnemonic.lower()) == ".insn":
            kind, rest = split_head(rest)
            mnemonic += f" {kind}"
        texts = [text.strip() for text in _COMMA.split(rest)] if rest else []
        for form in self._forms.get(mnemonic, ()):
            if len(texts) == len(form.operands) and (encoded := self._fill(form, texts)):
                return encoded
        if template := spellings.PSEUDO_INSTRUCTIONS.get((mnemonic, len(texts))):
            return self.encode(template.format(*texts))
        if mnemonic in self._forms:
            ways = " or ".join(f"`{mnemonic} {form.syntax}".rstrip() + "`" for form in self._forms[mnemonic])
            cure = f"write {ways}; the registers are x0 to x{len(self._table.registers) - 1}"
            raise SimtError(f"the operands of `{statement}` do not fit {mnemonic}", cure=cure)
        if mnemonic in self.mnemonics:
            raise SimtError(f"{mnemonic} does not take {len(texts)} operands", cure="correct that line")
        raise SimtError(f"Muon has no instruction '{mnemonic}'", cure=suggest(mnemonic, self._forms))

    def _fill(self, form: _Form, texts: Sequence[str]) -> Encoded | None:
        """None if an operand is of another kind than the form has."""
        word, expressions = form.word, []
        for operands, whole in zip(form.operands, texts, strict=True):
            parts = self._address(whole) if len(operands) == 2 else (whole,)
            for operand, text in zip(operands, parts, strict=True):
                if text in (names := self._names.get(operand.style, {})):
                    word |= operand.field.place(names[text])
                elif operand.style in ("register", "rounding") or text in self._registers or not text:
                    return None
                elif _NUMBER.fullmatch(text):
                    least, greatest = limits(operand)
                    if not least <= int(text, 0) <= greatest:
                        raise out_of_range(text, operand)
                    word |= operand.field.place(int(text, 0))
                elif re.match(r"%[a-z]", text):
                    cause = f"Muon has no use for {text}: an immediate holds a whole address"
                    raise SimtError(cause, cure="write `li rd, SYMBOL`, or give the symbol as an offset")
                elif (address := _ADDRESS.fullmatch(text)) and address[2] in self._registers:
                    return None
                elif operand.style == "target" and _ARITHMETIC.fullmatch(text):
                    expressions.append((operand, f". + ({text})"))  # a distance, as one number is
                else:
                    expressions.append((operand, text))
        return Encoded(word, expressions)

    def _address(self, text: str) -> tuple[str, str]:
        """The offset and the register. Either may be left out."""
        if (found := _ADDRESS.fullmatch(text)) and found[2] in self._registers:
            return found[1].strip() or "0", found[2]
        return ("0", text) if text in self._registers else (text, "zero")


def split_head(statement: str) -> tuple[str, str]:
    """The first word, and the rest."""
    head, *rest = statement.split(None, 1) or [""]
    return head, "".join(rest)


encoder_for = cache(Encoder)
