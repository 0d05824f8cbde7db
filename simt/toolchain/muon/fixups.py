"""Immediates that only the linker knows. Each is linked as a plain word, then moved into its field.

Until then, the immediate stands in the place of its instruction. A record in the section `FIXUPS` holds
the rest of the instruction, its address, and the number of the operand.
"""

import io
import struct

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from simt.program import program_from_elf
from simt.support.errors import SimtError
from simt.target.isa.table import Encodings, Operand
from simt.toolchain.muon.encoding import limits, out_of_range
from simt.toolchain.places import WrittenAt

FIXUPS = ".simt.fixups"
DISCARDED = 0xFFFF_FFFF  # the address of an instruction that the linker left out


def unlinked(word: str, operand: Operand, expression: str, label: str, table: Encodings) -> tuple[str, str]:
    """The directive for the instruction at `label`, and that for its record."""
    number = list(table.operands).index(operand.name)
    record = f".8byte {label}.word; .4byte {label}, {number}"
    return f".set {label}.word, {word}; {label}: .8byte {expression}", record


def patch(linked: bytes, table: Encodings) -> bytes:
    elf, image = ELFFile(io.BytesIO(linked)), bytearray(linked)
    records = elf.get_section_by_name(FIXUPS)
    if records is None or records["sh_addr"]:
        cause = f"the linker script discards or loads the section {FIXUPS}, which simt needs after the link"
        raise SimtError(
            cause,
            "--link-script",
            f"add this line before its wildcards: {FIXUPS} 0 (INFO) : {{ *({FIXUPS}) }}",
        )
    sections = [
        (range(each["sh_addr"], each["sh_addr"] + each["sh_size"]), each["sh_offset"])
        for each in elf.iter_sections("SHT_PROGBITS")
        if each["sh_flags"] & SH_FLAGS.SHF_ALLOC
    ]
    operands = list(table.operands.values())
    for word, address, number in struct.iter_unpack("<Q2I", records.data()):
        for addresses, offset in sections:
            if address in addresses and address != DISCARDED:
                at, operand = offset + address - addresses.start, operands[number]
                (value,) = struct.unpack_from("<q", linked, at)
                least, greatest = limits(operand)
                if not least <= value <= greatest:
                    line = program_from_elf(linked, "").source_at(address)
                    raise out_of_range(str(value), operand, str(WrittenAt(*line)) if line else "")
                if operand.style == "target":
                    value -= address
                struct.pack_into("<Q", image, at, word | operand.field.place(value))
    return bytes(image)
