"""Loads ELF executables."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

from elftools.elf.constants import E_FLAGS, P_FLAGS, SH_FLAGS

from simt.program.fused import fused_program
from simt.program.names import plain_name
from simt.program.program import MAX_PROGRAM_MIB, Program, Section, Segment, Symbol
from simt.program.symbols import Definition, name_symbols
from simt.support.errors import SimtError
from simt.target.isa.rules import load_rules

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import Section as ElfSection
    from elftools.elf.segments import Segment as ElfSegment

ELF_MAGIC = b"\x7fELF"

_HOST_MAGIC = ELF_MAGIC + b"\x02\x01"  # 64-bit and little-endian
_HEADER_BYTES = 52
_SYMBOL_BYTES = 16
_RISCV = 243
_MACHINES = {3: "x86", 8: "MIPS", 20: "PowerPC", 21: "PowerPC", 40: "Arm", 62: "x86-64", 183: "AArch64"}
_FILE_TYPES = {1: "an object file", 3: "a shared library or position-independent", 4: "a core dump"}
_EXECUTABLE_FILE = 2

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
    if flags & E_FLAGS.EF_RISCV_RVC:
        raise SimtError("the ELF file has compressed instructions, which the GPU lacks", name, _RECOMPILE)
    if flags & E_FLAGS.EF_RISCV_FLOAT_ABI_DOUBLE:
        raise SimtError("the ELF file uses double-precision registers, which the GPU lacks", name, _RECOMPILE)
    _need(segments_at + segments * segment_bytes, "its table of segments", data, name)
    _need(sections_at + sections * section_bytes, "its table of sections", data, name)


def _need(end: int, what: str, data: bytes, name: str) -> None:
    if end > len(data):
        cause = f"the ELF file is truncated: it has {len(data):,} bytes, and {what} ends at byte {end:,}"
        raise SimtError(cause, name, _REPLACE)


def _read(elf: ELFFile, data: bytes, name: str) -> Program:
    # pyelftools parses a table again each time that it is asked for it.
    elf_sections, elf_segments = list(elf.iter_sections()), list(elf.iter_segments())
    sections, code_sections = {}, []
    for section in elf_sections:
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            sections[section.name] = Section(section["sh_addr"], section["sh_size"])
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                code_sections.append(sections[section.name])

    definitions = list(_symbols(elf_sections, data, name))
    symbols, namesakes = name_symbols(definitions)
    # ELF lists global symbols last, so they win over local ones at the same address.
    labels = [(plain_name(one.name), one.symbol) for one in definitions if one.is_label]
    labels.sort(key=lambda label: (label[1].address, label[1].is_function))

    segments = tuple(sorted(_segments(elf_segments, data, name), key=lambda segment: segment.address))
    program = Program(
        name=name,
        entry=elf["e_entry"] or _implied_entry(segments),
        segments=segments,
        image=data,
        symbols=symbols,
        sections=sections,
        labels=tuple(labels),
        code_sections=tuple(sorted(code_sections)),
        namesakes=namesakes,
    )
    _check_sections_are_loaded(elf_sections, elf_segments, name)
    return program


def _check_sections_are_loaded(sections: list[ElfSection], headers: list[ElfSegment], name: str) -> None:
    """Loaders read segments alone, so on the hardware too such a section's content would be missing."""
    loaded = [(h["p_offset"], h["p_offset"] + h["p_filesz"]) for h in headers if h["p_type"] == "PT_LOAD"]
    for section in sections:
        start, size = section["sh_offset"], section["sh_size"]
        has_content = size and section["sh_type"] not in ("SHT_NOBITS", "SHT_NOTE")
        is_loaded = any(first <= start and start + size <= end for first, end in loaded)
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and has_content and not is_loaded:
            cause = f"the section '{section.name}' is in no segment, so it would not be loaded"
            raise SimtError(cause, name, "give it a PT_LOAD segment in the linker script, or mark it NOLOAD")


def _implied_entry(segments: tuple[Segment, ...]) -> int:
    """Muon's linker scripts need not name an entry point, as the core has a fixed one."""
    reset_address = load_rules("muon").reset_address
    return reset_address if segments and segments[0].address == reset_address else 0


def _segments(headers: list[ElfSegment], data: bytes, name: str) -> list[Segment]:
    copied, segments, zeros = 0, [], []
    # Code that is linked for one address and loaded at another takes its variables along.
    shifts = {h["p_paddr"] - h["p_vaddr"] for h in headers if h["p_type"] == "PT_LOAD" and h["p_memsz"]}
    for header in headers:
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
        executable = bool(header["p_flags"] & P_FLAGS.PF_X)
        size = header["p_memsz"]
        if address != header["p_vaddr"] and len(shifts) > 1 and size > length:
            # A ROM holds only the first values of variables. Zeros belong where the program uses them.
            zeros.append(Segment(header["p_vaddr"] + length, b"", size - length, executable))
            size = length
        if size:
            segments.append(Segment(address, data[start : start + length], size, executable))
    for part in zeros:
        if not any(part.address in other or other.address in part for other in segments):  # as overlays do
            segments.append(part)
    return segments


def _symbols(sections: list[ElfSection], data: bytes, name: str) -> Iterator[Definition]:
    """Each symbol that a user might name."""
    from elftools.elf.sections import SymbolTableSection

    for table in sections:
        if not isinstance(table, SymbolTableSection):
            continue
        _need(table["sh_offset"] + table["sh_size"], "its symbol table", data, name)
        if table["sh_entsize"] != _SYMBOL_BYTES:
            raise SimtError("the ELF file is corrupt: its symbols have the wrong size", name, _REPLACE)
        file = ""
        for entry in table.iter_symbols():
            kind, is_global = entry["st_info"]["type"], entry["st_info"]["bind"] != "STB_LOCAL"
            if kind == "STT_FILE":
                file = entry.name
            is_internal = not entry.name or entry.name.startswith(("$", ".L"))
            has_address = kind not in ("STT_FILE", "STT_SECTION", "STT_TLS")
            if is_internal or not has_address or entry["st_shndx"] == "SHN_UNDEF":
                continue
            symbol = Symbol(entry["st_value"], entry["st_size"], kind == "STT_FUNC")
            is_label = entry["st_shndx"] != "SHN_ABS"
            yield Definition(entry.name, symbol, is_label, is_global, "" if is_global else file)
