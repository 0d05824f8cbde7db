"""Putting a user's data and tiles at the addresses of a program."""

import numbers
import os
import re
from collections.abc import Sequence

from simt.launch.job import Job, Load
from simt.launch.tile_spec import TileSpec
from simt.program import Program
from simt.support.arrays import (
    Array,
    Data,
    check_size,
    check_total,
    converted,
    dtype_name,
    read_data,
)
from simt.support.errors import SimtError
from simt.support.packing import packed, packed_size, stored_type
from simt.target.addresses import ADDRESS_SPACE

# NumPy's default types are seldom what a 32-bit machine is meant to get.
_USUALLY_MEANT = {"f64": "f32", "i64": "i32"}
# What follows the colon must look like a type, since a symbol's name may hold colons too.
_TYPE = r"(?:b?f|fp|[iu])\d+|e\dm\d\w*|(?:b?float|u?int)(?:\d\w*)?|double|half"
_TYPED = re.compile(rf"(.*[^:]):\s*((?:{_TYPE})(?:/\w*)?)\s*", re.IGNORECASE)
_SHAPE = re.compile(r"[0-9]{1,20}([x,][0-9]{1,20}){0,31}")


def add_loads(job: Job, loads: Sequence[tuple[int | str, Data]]) -> None:
    check_total([*(load.data for load in job.loads), *(data for _, data in loads)], "the loads")
    job.loads += [load_at(job.program, where, data) for where, data in loads]


def load_at(program: Program, where: int | str, data: Data) -> Load:
    """`where` may end in `:DTYPE`, the type to store the elements as."""
    if not isinstance(where, str | numbers.Integral):
        raise SimtError(f"cannot load to {where!r}", cure="give a whole address, a symbol or a section")
    typed = _TYPED.fullmatch(where) if isinstance(where, str) else None
    where = typed[1] if typed else where
    address = program.resolve(where)
    label = where if isinstance(where, str) else hex(address)
    place = f"the load to {label}"
    content, by_rows = _as_stored(read_data(data, place), typed[2] if typed else None, label, place)
    if isinstance(data, str | os.PathLike) and isinstance(content, bytes) and not content:
        raise SimtError("the data file is empty", str(data), "check that it was written whole")
    size = (
        len(content)
        if isinstance(content, bytes)
        else packed_size(content.dtype, content.shape, by_rows, place)
    )
    check_size(size, place, "split it into smaller loads")
    if address + size > ADDRESS_SPACE:
        cause = f"{size:,} bytes at {address:#x} run past the 32-bit address space"
        raise SimtError(cause, place, f"load them at {ADDRESS_SPACE - size:#x} or below")
    named = program.symbols.get(where) if isinstance(where, str) else None
    if named and 0 < named.size < size:
        kind = "" if isinstance(content, bytes) else f" of {content.dtype}"
        cause = f"{size:,} bytes{kind} do not fit in '{where}', which has {named.size:,}"
        raise SimtError(cause, place, f"check the type and shape, or load to '{where}+0' to go past its end")
    return Load(address, content if isinstance(content, bytes) else packed(content, by_rows))


def _as_stored(
    content: Array | bytes, dtype: str | None, where: str, place: str
) -> tuple[Array | bytes, bool]:
    if isinstance(content, bytes):
        if dtype:
            cause = f"raw bytes have no element type, so they cannot be converted to {dtype}"
            raise SimtError(
                cause, place, f"leave out ':{dtype}' to load them as they are, or give a .npy file"
            )
        return content, False
    if dtype:
        stored, by_rows = stored_type(dtype, place)
        check_size(content.size * stored.itemsize, place, "split it into smaller loads")
        return converted(content, stored, place), by_rows
    own = dtype_name(content.dtype)
    if meant := _USUALLY_MEANT.get(own):
        cause = f"the elements are {content.dtype}, NumPy's default, which the program may not expect"
        cure = f"name the type to store: load to '{where}:{meant}', or to '{where}:{own}' to keep it"
        raise SimtError(cause, place, cure)
    return content, False


def parse_dump(program: Program, name: str, text: str) -> TileSpec:
    """The tile that `WHERE:DTYPE:SHAPE` describes."""
    place = f"the dump {name}={text}"
    parts = str(text).rsplit(":", 2)
    if len(parts) != 3:
        raise SimtError("a dump is WHERE:DTYPE:SHAPE", place, "write it like c=0xc0000000:f32:256x256")
    shape = parse_shape(parts[2], place)
    dtype, by_rows = stored_type(parts[1], place)
    return TileSpec(name, program.resolve(parts[0]), dtype, shape, by_rows=by_rows)


def parse_shape(text: str, place: str) -> tuple[int, ...]:
    if not _SHAPE.fullmatch(text):
        raise SimtError(f"'{text}' is not a shape", place, "write it like 64 or 256x256")
    return tuple(int(size) for size in re.split("[x,]", text))


def add_tile(job: Job, tile: TileSpec) -> None:
    # Tiles become files, and some file systems ignore case.
    for other in job.tiles:
        if other.name.lower() == tile.name.lower():
            raise SimtError(f"there is already a tile called '{other.name}'", cure="choose another name")
    total = tile.size + sum(other.size for other in job.tiles)
    check_size(total, f"with '{tile.name}', the data of the tiles", "dump smaller parts")
    job.tiles.append(tile)
