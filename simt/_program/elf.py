"""Loads ELF executables."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

from simt._errors import SimtError
from simt._isa.rules import load_rules
from simt._program.fused import fused_program
from simt._program.names import plain_name
from simt._program.program import MAX_PROGRAM_MIB, Program, Section, Segment, Symbol

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

ELF_MAGIC = b"\x7fELF"

_HOST_MAGIC = ELF_MAGIC + b"\x02\x01"  # 64-bit and little-endian
_HEADER_BYTES = 52
_SYMBOL_BYTES = 16
_RISCV = 243
_MACHINES = {3: "x86", 8: "MIPS", 20: "PowerPC", 21: "PowerPC", 40: "Arm", 62: "x86-64", 183: "AArch64"}
_FILE_TYPES = {1: "an object file", 3: "a shared library or position-independent", 4: "a core dump"}
_EXECUTABLE_FILE = 2
_FLAG_COMPRESSED = 0x1
_FLAG_WIDE_FLOAT_ABI = 0x4
_SEGMENT_EXECUTABLE = 0x1
_SECTION_ALLOCATED = 0x2
_SECTION_EXECUTABLE = 0x4

_RECOMPILE = "build it with `simt build`, or for riscv32 with -march=rv32imf -mabi=ilp32f"
_REPLACE = "copy or build the file again"


def program_from_elf(data: bytes, name: str) -> Program:
    """The program in the ELF file `data`. Messages call it `name`."""
    from elftools.elf.elffile import ELFFile

    data = bytes(data)
    if data.startswith(_HOST_MAGIC) and (fused := fused_program(data, name)):
        return fused
    _check_header(data, name)
    try:
        return _read(ELFFile(io.BytesIO(data)), data, name)
    except SimtError:
        raise
    except Exception as error:  # pyelftools meets damage with errors of many types
        raise SimtError(f"the ELF file is corrupt ({error})", name, _REPLACE) from error


def _check_header(data: bytes, name: str) -> None:
    """Refuse files for other machines, and files whose tables are cut off."""
    if not data.startswith(ELF_MAGIC):
        raise SimtError("this is not an ELF file", name, _RECOMPILE)
    _need(_HEADER_BYTES, "its header", data, name)
    is_64_bit, is_big_endian = data[4] == 2, data[5] == 2
    file_type, machine = struct.unpack_from(">HH" if is_big_endian else "<HH", data, 16)
    if machine != _RISCV:
        cause = f"the ELF file is for {_MACHINES.get(machine, f'machine {machine}')}, not RISC-V"
        raise SimtError(cause, name, _RECOMPILE)
    if is_64_bit:
        raise SimtError("the ELF file is 64-bit, and the GPU is 32-bit", name, _RECOMPILE)
    if is_big_endian:
        raise SimtError("the ELF file is big-endian, and the GPU is little-endian", name, _RECOMPILE)
    if file_type != _EXECUTABLE_FILE:
        cause = f"the ELF file is {_FILE_TYPES.get(file_type, 'of an unknown type')}, not a static executable"
        raise SimtError(cause, name, "link it statically, or give its source to `simt build`")

    segments_at, sections_at, flags, _, segment_bytes, segments, section_bytes, sections = struct.unpack_from(
        "<3I5H", data, 28
    )
    if flags & _FLAG_COMPRESSED:
        raise SimtError("the ELF file has compressed instructions, which the GPU lacks", name, _RECOMPILE)
    if flags & _FLAG_WIDE_FLOAT_ABI:
        raise SimtError("the ELF file uses double-precision registers, which the GPU lacks", name, _RECOMPILE)
    _need(segments_at + segments * segment_bytes, "its table of segments", data, name)
    _need(sections_at + sections * section_bytes, "its table of sections", data, name)


def _need(end: int, what: str, data: bytes, name: str) -> None:
    if end > len(data):
        cause = f"the ELF file is truncated: it has {len(data):,} bytes, and {what} ends at byte {end:,}"
        raise SimtError(cause, name, _REPLACE)


def _read(elf: ELFFile, data: bytes, name: str) -> Program:
    sections, code_sections = {}, []
    for section in elf.iter_sections():
        if section["sh_flags"] & _SECTION_ALLOCATED:
            sections[section.name] = Section(section["sh_addr"], section["sh_size"])
            if section["sh_flags"] & _SECTION_EXECUTABLE:
                code_sections.append(sections[section.name])

    # ELF lists global symbols last, so they win over local ones of the same name or address.
    symbols, labels = {}, []
    for symbol_name, symbol, is_label in _symbols(elf, data, name):
        symbols[symbol_name] = symbol
        if is_label:
            labels.append((plain_name(symbol_name), symbol))
    labels.sort(key=lambda label: (label[1].address, label[1].is_function))

    segments = tuple(sorted(_segments(elf, data, name), key=lambda segment: segment.address))
    return Program(
        name=name,
        entry=elf["e_entry"] or _implied_entry(segments),
        segments=segments,
        image=data,
        symbols=symbols,
        sections=sections,
        labels=tuple(labels),
        code_sections=tuple(sorted(code_sections)),
    )


def _implied_entry(segments: tuple[Segment, ...]) -> int:
    """Muon's linker scripts need not name an entry point, as the core has a fixed one."""
    reset_address = load_rules("muon").reset_address
    return reset_address if segments and segments[0].address == reset_address else 0


def _segments(elf: ELFFile, data: bytes, name: str) -> Iterator[Segment]:
    copied = 0
    for header in elf.iter_segments():
        if header["p_type"] == "PT_INTERP":
            raise SimtError("the ELF file is dynamically linked", name, "link it with -static")
        if header["p_type"] != "PT_LOAD" or header["p_memsz"] == header["p_filesz"] == 0:
            continue
        # With no MMU, the load address is the physical one.
        address, start, length = header["p_paddr"], header["p_offset"], header["p_filesz"]
        if length:
            _need(start + length, f"the segment for {address:#x}", data, name)
        copied += length
        if length > header["p_memsz"] or copied > MAX_PROGRAM_MIB << 20:
            raise SimtError(
                f"the ELF file is corrupt: the segment for {address:#x} is too long", name, _REPLACE
            )
        executable = bool(header["p_flags"] & _SEGMENT_EXECUTABLE)
        yield Segment(address, data[start : start + length], header["p_memsz"], executable)


def _symbols(elf: ELFFile, data: bytes, name: str) -> Iterator[tuple[str, Symbol, bool]]:
    """Each symbol that a user might name, and whether it marks a place (the others are constants)."""
    from elftools.elf.sections import SymbolTableSection

    for table in elf.iter_sections():
        if not isinstance(table, SymbolTableSection):
            continue
        _need(table["sh_offset"] + table["sh_size"], "its symbol table", data, name)
        if table["sh_entsize"] != _SYMBOL_BYTES:
            raise SimtError("the ELF file is corrupt: its symbols have the wrong size", name, _REPLACE)
        for entry in table.iter_symbols():
            kind = entry["st_info"]["type"]
            is_internal = not entry.name or entry.name.startswith(("$", ".L"))
            if (
                is_internal
                or kind in ("STT_FILE", "STT_SECTION", "STT_TLS")
                or entry["st_shndx"] == "SHN_UNDEF"
            ):
                continue
            symbol = Symbol(entry["st_value"], entry["st_size"], kind == "STT_FUNC")
            yield entry.name, symbol, entry["st_shndx"] != "SHN_ABS"
