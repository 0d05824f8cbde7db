"""Tells the kinds of program file apart."""

from pathlib import Path

from simt.program.elf import ELF_MAGIC, program_from_elf
from simt.program.intel_hex import program_from_hex
from simt.program.program import MAX_PROGRAM_MIB, Program, Segment
from simt.support.errors import SimtError
from simt.support.reading import read_input

RESET_ADDRESS = 0x8000_0000


def load_program(path: str | Path, reset_address: int = RESET_ADDRESS) -> Program:
    """The program in an ELF file (whatever its suffix), an Intel .hex file or a raw .bin image."""
    path = Path(path)
    data = read_input(path, "program", limit_mib=MAX_PROGRAM_MIB)
    if not data:
        raise SimtError("the program file is empty", str(path), "copy or build the file again")
    try:
        return _parse(data, path, reset_address)
    except SimtError as error:
        place = str(path) + error.place.removeprefix(path.name)
        raise SimtError(error.cause, place, error.cure) from error


def _parse(data: bytes, path: Path, reset_address: int) -> Program:
    if data.startswith(ELF_MAGIC):
        return program_from_elf(data, path.name)
    if path.suffix.lower() in (".hex", ".ihex"):
        return program_from_hex(data, path.name, reset_address)
    if path.suffix.lower() == ".bin":
        return Program(path.name, reset_address, (Segment(reset_address, data, len(data), True),), data)
    cure = "give a RISC-V ELF file, Intel hex named .hex, or a raw image named .bin"
    raise SimtError("this is not an ELF file", path.name, cure)
