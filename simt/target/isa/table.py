"""Reads the encoding tables, and refuses one that is ambiguous or incomplete."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from operator import or_
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from simt.support.errors import SimtError, suggest
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Op

Words = TypeVar("Words", int, NDArray[np.int64])
_Value = TypeVar("_Value")

OPERAND_NAME = re.compile(r"\w+")


@dataclass(frozen=True)
class BitField:
    """Runs of an instruction's bits, as (lowest bit, width), the most significant run first."""

    runs: tuple[tuple[int, int], ...]

    @property
    def width(self) -> int:
        return sum(width for _, width in self.runs)

    @property
    def mask(self) -> int:
        return self.place(-1)

    def extract(self, words: Words) -> Words:
        value = words & 0
        for low, width in self.runs:
            value = (value << width) | ((words >> low) & ((1 << width) - 1))
        return value

    def place(self, value: int) -> int:
        word = 0
        for low, width in reversed(self.runs):
            word |= (value & ((1 << width) - 1)) << low
            value >>= width
        return word


@dataclass(frozen=True)
class Operand:
    """How a field becomes a value in a micro-op. One with no slot only shows in disassembly."""

    name: str
    field: BitField
    style: str
    slot: str = ""
    signed: bool = False
    shift: int = 0
    base: int = 0
    use_imm: bool = False
    reserved: Sequence[int] = ()
    default: int = 0
    equals: int | None = None  # makes the operand a flag: whether the field has this value
    variant: Variant = Variant.PLAIN  # what any value but 0 stands for

    def value(self, words: Words) -> Words:
        raw = self.field.extract(words)
        if self.equals is not None:
            raw = (raw == self.equals) * 1
        if self.signed:
            sign = 1 << (self.field.width - 1)
            raw = (raw ^ sign) - sign
        return (raw << self.shift) + self.base


@dataclass(frozen=True)
class Row:
    """One encoding: the words with `word & mask == match`."""

    mnemonic: str
    op: Op
    syntax: str
    operands: tuple[Operand, ...]
    mask: int
    match: int
    variant: Variant
    usual: int = 0  # spare bits that the core's own assembler sets


@dataclass(frozen=True)
class Encodings:
    """The encodings of a set of extensions."""

    instruction_bytes: int
    registers: tuple[str, ...]
    rows: tuple[Row, ...]
    aliases: tuple[Row, ...]
    csr_names: Mapping[int, str]
    fields: Mapping[str, BitField]
    operands: Mapping[str, Operand]


def read_table(folder: Path, extensions: Sequence[str]) -> Encodings:
    """The table made of the files `folder/EXTENSION.toml`, which must share a layout."""
    paths = {path.stem: path for path in folder.glob("*.toml")}
    files = [_read(_look_up(paths, name, "extension", str(folder))) for name in extensions]
    layout_names = {file["layout"] for file in files}
    if len(layout_names) != 1:
        raise SimtError("an instruction set needs exactly one layout", ", ".join(extensions))
    layout = _Layout(_read(folder / "layouts" / f"{layout_names.pop()}.toml"))

    rows = [layout.row(name, entry) for file in files for name, entry in file["instructions"].items()]
    _refuse_clashes(rows)
    by_mnemonic = {row.mnemonic: row for row in rows}
    aliases = [
        layout.alias(name, entry, _look_up(by_mnemonic, entry["of"], "instruction", name))
        for file in files
        for name, entry in file.get("aliases", {}).items()
    ]
    csr_names = {number: name for file in files for name, number in file.get("csrs", {}).items()}
    return Encodings(
        layout.instruction_bytes,
        layout.registers,
        tuple(rows),
        tuple(aliases),
        csr_names,
        layout.fields,
        layout.operands,
    )


class _Layout:
    """The fields and operands from which rows are made."""

    def __init__(self, file: Mapping[str, Any]) -> None:
        self.instruction_bytes: int = file["instruction_bytes"]
        self.registers: tuple[str, ...] = tuple(file["registers"])
        self.fields: dict[str, BitField] = {}
        for name, parts in file["fields"].items():
            runs: list[tuple[int, int]] = []
            for part in parts:
                if isinstance(part, str):
                    runs += self._field(part, name).runs
                else:
                    high, low = part
                    runs.append((low, high - low + 1))
            self.fields[name] = BitField(tuple(runs))
        self.operands = {name: self._operand(name, entry) for name, entry in file["operands"].items()}
        self._fixed: Mapping[str, int] = file.get("fixed", {})
        self._spare = reduce(or_, (self._field(name, "spare").mask for name in file.get("spare", ())), 0)

    def _operand(self, name: str, entry: Mapping[str, Any]) -> Operand:
        operand = Operand(name, **{**entry, "field": self._field(entry["field"], name)})
        if "variant" in entry:
            return replace(operand, slot="variant", variant=_variant(entry, name))
        if operand.style != "register":
            return operand
        # The engine trusts register numbers, so one that the core lacks makes the word illegal.
        return replace(
            operand, reserved=range(len(self.registers), operand.base + (1 << operand.field.width))
        )

    def row(self, mnemonic: str, entry: Mapping[str, Any]) -> Row:
        op = _look_up(Op.__members__, entry["op"], "operation", mnemonic)
        return self._complete(
            Row(mnemonic, op, "", (), 0, 0, _variant(entry, mnemonic)), {**self._fixed, **entry}
        )

    def alias(self, mnemonic: str, entry: Mapping[str, Any], original: Row) -> Row:
        return self._complete(replace(original, mnemonic=mnemonic), entry)

    def _complete(self, row: Row, entry: Mapping[str, Any]) -> Row:
        """Add an entry's operands and fixed fields to `row`; every bit must end up with exactly one role."""
        syntax = entry.get("syntax", "")
        operands = tuple(
            _look_up(self.operands, name, "operand", row.mnemonic) for name in OPERAND_NAME.findall(syntax)
        )
        roles = [operand.field for operand in operands]
        roles += [self._field(name, row.mnemonic) for name in entry.get("ignores", ())]
        mask, match = row.mask, row.match
        for name in entry.keys() - {"op", "of", "variant", "syntax", "ignores", "usual"}:
            field = self._field(name, row.mnemonic)
            if entry[name] >> field.width:
                raise SimtError(f"{entry[name]:#x} does not fit in {name}", row.mnemonic)
            roles.append(field)
            mask |= field.mask
            match |= field.place(entry[name])

        covered = row.mask
        for field in roles:
            if twice := covered & field.mask:
                raise SimtError(f"bits {twice:#x} have two roles", row.mnemonic)
            covered |= field.mask
        if missing := (covered | self._spare) ^ ((1 << 8 * self.instruction_bytes) - 1):
            raise SimtError(
                f"bits {missing:#x} have no role", row.mnemonic, "fix them, or list them in ignores"
            )
        usual = sum(self._field(name, row.mnemonic).place(n) for name, n in entry.get("usual", {}).items())
        return replace(row, syntax=syntax, operands=operands, mask=mask, match=match, usual=row.usual | usual)

    def _field(self, name: str, place: str) -> BitField:
        return _look_up(self.fields, name, "field", place)


def _variant(entry: Mapping[str, Any], place: str) -> Variant:
    variants = {variant.name.lower(): variant for variant in Variant}
    return _look_up(variants, str(entry.get("variant", "plain")), "variant", place)


def _refuse_clashes(rows: Sequence[Row]) -> None:
    for one, other in combinations(rows, 2):
        if one.mnemonic == other.mnemonic:
            raise SimtError(f"{one.mnemonic} is defined twice")
        if not (one.match ^ other.match) & one.mask & other.mask:
            word = one.match | other.match
            raise SimtError(f"{one.mnemonic} and {other.mnemonic} both match the word {word:#x}")


def _look_up(known: Mapping[str, _Value], name: str, what: str, place: str) -> _Value:
    if name not in known:
        raise SimtError(f"unknown {what} '{name}'", place, suggest(name, known))
    return known[name]


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))
