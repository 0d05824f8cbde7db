"""A loaded program."""

import hashlib
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from simt.program.dwarf import Frame, debug_info
from simt.program.names import plain_name
from simt.support.errors import SimtError, suggest
from simt.target.addresses import ADDRESS_SPACE, SHARED_BASE

MAX_PROGRAM_MIB = 1024

_NUMBER = r"0[xX][0-9a-fA-F][0-9a-fA-F_]{0,30}|[0-9][0-9_]{0,30}"
_NAME_AND_OFFSET = re.compile(rf"(.+?) *([+-]) *({_NUMBER})")


@dataclass(frozen=True)
class Segment:
    """`size` bytes of memory: `data`, then zeros."""

    address: int
    data: bytes = field(repr=False)
    size: int
    executable: bool

    def __contains__(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


class Symbol(NamedTuple):
    address: int
    size: int
    is_function: bool


class Section(NamedTuple):
    address: int
    size: int


@dataclass(frozen=True)
class Program:
    """A memory image and its entry point, with whatever symbols and debug information came with it."""

    name: str
    entry: int
    segments: tuple[Segment, ...]  # in address order
    image: bytes = field(repr=False)  # the file itself
    symbols: Mapping[str, Symbol] = field(default_factory=dict, repr=False, hash=False)
    sections: Mapping[str, Section] = field(default_factory=dict, repr=False, hash=False)
    # The symbols that mark a place, by address, under their names in the source. Names may repeat.
    labels: tuple[tuple[str, Symbol], ...] = field(default=(), repr=False)
    code_sections: tuple[Section, ...] = field(default=(), repr=False)
    # For each name that several symbols have an equal claim to, how to name each of them.
    namesakes: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        cure = "check the addresses and sizes that the program was linked with"
        if not self.segments:
            raise SimtError("the program has nothing to load", self.name, "check that this is the right file")
        for segment in self.segments:
            if segment.address + segment.size > ADDRESS_SPACE:
                cause = f"{segment.size:,} bytes at {segment.address:#x} run past the 32-bit address space"
                raise SimtError(cause, self.name, cure)
        if (total := sum(segment.size for segment in self.segments)) > MAX_PROGRAM_MIB << 20:
            cause = f"the program takes {total:,} bytes of memory; the limit is {MAX_PROGRAM_MIB} MiB"
            raise SimtError(cause, self.name, cure)
        for lower, upper in pairwise(self.segments):
            if upper.address in lower:
                raise SimtError(f"two parts of the program overlap at {upper.address:#x}", self.name, cure)
        if self.entry % 4 or not any(self.entry in segment for segment in self.segments):
            cause = f"the entry point {self.entry:#x} is not at an instruction of the program"
            raise SimtError(cause, self.name, "define _start, or give the linker the right entry symbol")

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.image).hexdigest()

    @property
    def kind(self) -> str:
        """Of its file: "elf", "bin" or "hex"."""
        return (
            "elf"
            if self.image.startswith(b"\x7fELF")
            else "bin"
            if self.name.lower().endswith(".bin")
            else "hex"
        )

    def symbol_at(self, pc: int) -> str | None:
        """`pc` as "name+0x10": from the function around it, or else from the nearest label before it."""
        pc = int(pc)
        start = next((segment.address for segment in self.segments if pc in segment), ADDRESS_SPACE)
        before = [(name, symbol) for name, symbol in reversed(self.labels) if start <= symbol.address <= pc]
        if not before:
            return None
        around = ((name, symbol) for name, symbol in before if pc < symbol.address + symbol.size)
        name, symbol = next(around, before[0])
        offset = pc - symbol.address
        if 0 < symbol.size <= offset:
            return None
        return f"{name}+{offset:#x}" if offset else name

    def source_at(self, pc: int) -> tuple[str, int] | None:
        """The file and line that `pc` was compiled from, if the debug information says."""
        return debug_info(self.image).source_at(int(pc))

    def own_source_at(self, pc: int) -> tuple[str, int] | None:
        """As `source_at`, but code inlined from the SDK counts as the line that called it."""
        place = self.source_at(pc)
        if place is None or is_in_sdk(place[0]):
            frames = (frame for frame in self.inline_stack(pc) if not is_in_sdk(frame.file))
            return next(((frame.file, frame.line) for frame in frames), place)
        return place

    def inline_stack(self, pc: int) -> tuple[Frame, ...]:
        """The (function, file, line) at `pc`, then of each inlined call that led there, innermost first."""
        return debug_info(self.image).inline_stack(int(pc))

    def resolve(self, where: str | int) -> int:
        """The address meant by a number, a symbol, a section or "shared", with any offset: "tile+0x40"."""
        address = self._parse(where.strip()) if isinstance(where, str) else operator.index(where)
        if not 0 <= address < ADDRESS_SPACE:
            cause = f"address {address:#x} is outside the 32-bit address space"
            raise SimtError(cause, self.name, "use an address from 0 to 0xffffffff")
        return address

    def _parse(self, text: str) -> int:
        if re.fullmatch(_NUMBER, text):
            return _number(text)
        if parts := _NAME_AND_OFFSET.fullmatch(text):
            name, sign, offset = parts.groups()
            base = _number(name) if re.fullmatch(_NUMBER, name) else self._address_of(name)
            return base + _number(offset) if sign == "+" else base - _number(offset)
        return self._address_of(text)

    def _address_of(self, name: str) -> int:
        if name in self.namesakes:
            cure = "use " + " or ".join(self.namesakes[name][:8])
            raise SimtError(f"several symbols are called '{name}'", self.name, cure)
        if name in self.symbols:
            return self.symbols[name].address
        if name in self.sections:
            return self.sections[name].address
        for mangled, symbol in self.symbols.items():
            if plain_name(mangled) == name:
                return symbol.address
        if name == "shared":
            return SHARED_BASE
        known = {*map(plain_name, self.symbols), *self.sections}
        if re.fullmatch(r"[0-9a-fA-F]{8}", name):
            cure = f"write an address as 0x{name}"
        else:
            cure = suggest(name, known) if known else "this program has no symbols: give an address"
        raise SimtError(f"no symbol or section is called '{name}'", self.name, cure)


def _number(text: str) -> int:
    return int(text.replace("_", ""), 16 if "x" in text.lower() else 10)


def is_in_sdk(file: str) -> bool:
    return re.search("/kernels/sdk/(muon/)?(include|runtime)/", file.replace("\\", "/")) is not None
