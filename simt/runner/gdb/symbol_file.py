"""The one file that GDB can fetch: the program, with what GDB needs besides to follow its frames."""

import io
import re
import struct
from contextlib import suppress
from functools import cached_property
from typing import Any

from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile

from simt.program import Program
from simt.program.unwinding import call_frames
from simt.runner.gdb.connection import PACKET_BYTES, escaped
from simt.target.isa import Isa

# GDB keeps a breakpoint on this symbol for just as long as a `step`, `next`, `finish`, `until` or `advance`
# lasts, to see exceptions. No packet tells those from `continue`. The address is no instruction's.
COMMAND_MARK = 0xFFFF_FFFE
_MARK_NAME = "_Unwind_DebugHook"
# What lld leaves of the range of some assembly that it has discarded reads as the list's end. Make it empty.
_DISCARDED = struct.pack("<4i", -1, 1, 0, 0), struct.pack("<4i", -1, 1, 1, 1)
_DESCRIPTOR = "1"
_NO_SUCH_FILE, _BAD_DESCRIPTOR, _REFUSED = b"F-1,2", b"F-1,9", b"F-1,d"
_READABLE_FILE = 0o100444


class SymbolFile:
    def __init__(self, program: Program, isa: Isa, is_python: bool) -> None:
        self._program, self._isa = program, isa
        self._functions = {_MARK_NAME: COMMAND_MARK}  # that the program's own symbols lack
        for name, symbol in program.labels if is_python else ():
            if name.partition("(")[0] == "kernel":  # which is what each Python kernel is called in its C++
                self._functions[program.name.removesuffix(".py")] = symbol.address
        stem = re.sub(r"[^\w.-]", "_", program.name, flags=re.ASCII).removesuffix(".elf")
        self.name = f"/{stem}.elf".encode() if program.image.startswith(b"\x7fELF") else b""

    @cached_property
    def _content(self) -> bytes:
        with suppress(Exception):  # pyelftools meets damage with errors of many types
            return _completed(self._program, self._isa, self._functions)
        return self._program.image

    def answer(self, operation: str, arguments: str) -> bytes:
        """To a `vFile` packet. Nothing here reaches the host's files."""
        match operation, arguments.split(","):
            case "setfs", _:
                return b"F0"
            case "open", [name, flags, _] if self.name and name.lower() == self.name.hex():
                return _REFUSED if flags.strip("0") else f"F{_DESCRIPTOR}".encode()
            case "open", _:
                return _NO_SUCH_FILE
            case "pread" | "fstat" | "close", [descriptor, *_] if descriptor != _DESCRIPTOR or not self.name:
                return _BAD_DESCRIPTOR
            case "pread", [_, count, offset] if re.fullmatch("[0-9a-f]+,[0-9a-f]+", f"{count},{offset}"):
                start = int(offset, 16)
                data = self._content[start : start + min(int(count, 16), PACKET_BYTES // 2 - 16)]
            case "fstat", _:
                data = struct.pack(">7I3Q3I", 0, 0, _READABLE_FILE, 1, 0, 0, 0, len(self._content), *[0] * 5)
            case "close", _:
                return b"F0"
            case _:
                return _REFUSED
        return b"F%x;%b" % (len(data), escaped(data))


def _completed(program: Program, isa: Isa, functions: dict[str, int]) -> bytes:
    """Changed sections, and then their new table, go after all that the file had."""
    elf: Any = ELFFile(io.BytesIO(program.image))
    sections, image = list(elf.iter_sections()), bytearray(program.image)
    headers = [section.header.copy() for section in sections]

    def extend(index: int, more: bytes) -> int:
        old = sections[index].data() if index < len(sections) else b""
        image.extend(bytes(-len(image) % 4))
        headers[index].update(sh_offset=len(image), sh_size=len(old) + len(more), sh_flags=0)
        image.extend(old + more)
        return len(old)

    symbols = elf.get_section_index(".symtab")
    names = elf["e_shstrndx"]
    code = next(index for index, header in enumerate(headers) if header["sh_flags"] & 4)
    name = extend(headers[symbols]["sh_link"], "".join(f"{each}\0" for each in functions).encode())
    added = b""
    for each, address in functions.items():
        added += struct.pack("<3I2BH", name, address, 0, 0x12, 0, code)  # a global function
        name += len(each.encode()) + 1
    extend(symbols, added)

    if (ranges := elf.get_section_by_name(".debug_ranges")) and not ranges.compressed:
        image[ranges["sh_offset"] : ranges["sh_offset"] + ranges["sh_size"]] = ranges.data().replace(
            *_DISCARDED
        )

    described, size = set(), 0
    if (frames := elf.get_section_index(".debug_frame")) is None:
        frames = len(headers)
        headers.append(headers[0].copy())
        headers[frames].update(sh_name=extend(names, b".debug_frame\0"), sh_type="SHT_PROGBITS")
    else:
        entries = elf.get_dwarf_info(relocate_dwarf_sections=False).CFI_entries()
        described = {entry["initial_location"] for entry in entries if isinstance(entry, FDE)}
        size = sections[frames].data_size
    extend(frames, call_frames(program, isa, described, size))

    image.extend(bytes(-len(image) % 4))
    header = elf.header.copy()
    header.update(e_shoff=len(image), e_shnum=len(headers))
    start = elf.structs.Elf_Ehdr.build(header)
    return bytes(start + image[len(start) :] + b"".join(map(elf.structs.Elf_Shdr.build, headers)))
