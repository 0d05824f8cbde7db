"""Putting a user's data and tiles at the addresses of a program."""

import logging
import numbers
import re

from simt._arrays import Data, check_size, dtype_of, read_data
from simt._errors import SimtError
from simt._job import ADDRESS_SPACE, Job, Load, TileSpec
from simt._program import Program

_NUMPY_DEFAULTS = ("float64", "int64")  # seldom what a 32-bit machine is meant to get
_SHAPE = re.compile(r"[0-9]{1,20}([x,][0-9]{1,20}){0,31}")


def load_at(program: Program, where: int | str, data: Data) -> Load:
    if not isinstance(where, str | numbers.Integral):
        raise SimtError(f"cannot load to {where!r}", cure="give a whole address, a symbol or a section")
    address = program.resolve(where)
    place = f"the load to {where if isinstance(where, str) else hex(address)}"
    content = read_data(data, place)
    size = len(content) if isinstance(content, bytes) else content.nbytes
    check_size(size, place, "split it into smaller loads")
    if address + size > ADDRESS_SPACE:
        cause = f"{size:,} bytes at {address:#x} run past the 32-bit address space"
        raise SimtError(cause, place, f"load them at {ADDRESS_SPACE - size:#x} or below")
    named = program.symbols.get(where) if isinstance(where, str) else None
    if named and 0 < named.size < size:
        kind = "" if isinstance(content, bytes) else f" of {content.dtype}"
        cause = f"{size:,} bytes{kind} do not fit in '{where}', which has {named.size:,}"
        raise SimtError(cause, place, f"check the type and shape, or load to '{where}+0' to go past its end")
    if not isinstance(content, bytes) and content.dtype.name in _NUMPY_DEFAULTS:
        message = (
            "note: %s has %s elements, of 8 bytes each; if the program reads 4, convert them with .astype"
        )
        logging.getLogger("simt").warning(message, place, content.dtype)
    return Load(address, content if isinstance(content, bytes) else content.tobytes())


def parse_dump(program: Program, name: str, text: str) -> TileSpec:
    """The tile that `WHERE:DTYPE:SHAPE` describes."""
    place = f"the dump {name}={text}"
    parts = str(text).rsplit(":", 2)
    if len(parts) != 3:
        raise SimtError("a dump is WHERE:DTYPE:SHAPE", place, "write it like c=0xc0000000:f32:256x256")
    shape = parse_shape(parts[2], place)
    return TileSpec(name, program.resolve(parts[0]), dtype_of(parts[1], place), shape)


def parse_shape(text: str, place: str) -> tuple[int, ...]:
    if not _SHAPE.fullmatch(text):
        raise SimtError(f"'{text}' is not a shape", place, "write it like 64 or 256x256")
    return tuple(int(size) for size in re.split("[x,]", text))


def add_tile(job: Job, tile: TileSpec) -> None:
    # Tiles become files, and some file systems ignore case.
    for other in job.tiles:
        if other.name.lower() == tile.name.lower():
            raise SimtError(f"there is already a tile called '{other.name}'", cure="choose another name")
    job.tiles.append(tile)
