"""Loads the GPU's part of a fused `.soc.elf`: a 64-bit ELF for the host, with the GPU's memory inside."""

import struct

from simt.program.program import MAX_PROGRAM_MIB, Program, Segment
from simt.program.recognition import is_code
from simt.support.errors import SimtError
from simt.target.addresses import ADDRESS_SPACE
from simt.target.isa import load_isa
from simt.target.isa.rules import load_rules

_GPU_MEMORY = 0x1_0000_0000  # where the host sees the GPU's address 0
_CORE = "muon"  # the only one that is built this way
_HEADER = struct.Struct("<32xQ14xHH6x")
_SEGMENT = struct.Struct("<IIQ8xQQQ8x")
_LOAD = 1
_WRITABLE = 0x2


def fused_program(data: bytes, name: str) -> Program | None:
    """The GPU image in a little-endian ELF64 file, or None if it has none."""
    if len(data) < _HEADER.size:
        return None
    table_at, entry_bytes, count = _HEADER.unpack_from(data)
    if entry_bytes != _SEGMENT.size or table_at + count * entry_bytes > len(data):
        return None
    rules = load_rules(_CORE)
    isa = load_isa(tuple(rules.extensions))
    segments, copied = [], 0
    for kind, flags, start, address, length, size in _SEGMENT.iter_unpack(
        data[table_at:][: count * entry_bytes]
    ):
        address -= _GPU_MEMORY
        if kind != _LOAD or size == 0 or not 0 <= address < ADDRESS_SPACE:
            continue
        copied += length
        if length > size or (length and start + length > len(data)) or copied > MAX_PROGRAM_MIB << 20:
            cause = f"the ELF file is truncated or corrupt: the GPU's segment for {address:#x} does not fit"
            raise SimtError(cause, name, "copy or build the file again")
        content = data[start : start + length]
        # Fusing drops the GPU's symbols, and marks its code as data.
        holds_code = address == rules.reset_address or (not flags & _WRITABLE and is_code(content, isa))
        segments.append(Segment(address, content, size, holds_code))
    segments.sort(key=lambda segment: segment.address)
    return Program(name, rules.reset_address, tuple(segments), data) if segments else None
