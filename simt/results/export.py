"""A tile as a file."""

import csv
import io
from pathlib import Path

import numpy as np

from simt.results.folder import is_golden_folder
from simt.results.tiles import TileRecord
from simt.support.arrays import Array, widened
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic
from simt.support.packing import packed
from simt.support.paths import write_atomically


def npy_bytes(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, _portable(array), allow_pickle=False)
    return stream.getvalue()


def _portable(array: Array) -> Array:
    """In a type that .npy has a name for. bf16 keeps even the bits of a NaN."""
    if array.dtype.name == "bfloat16":
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return widened(array)


def _csv_bytes(tile: TileRecord) -> bytes:
    """One line for each row, in the shortest digits that read back exactly. Unwritten cells are empty."""
    cells = np.where(tile.written, _portable(tile.values).astype(str), "")
    rows = cells.reshape(-1, cells.shape[-1] if cells.ndim > 1 else 1)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows.tolist())
    return text.getvalue().encode()


@ieee_arithmetic()
def export_tile(tile: TileRecord, file: Path) -> None:
    match file.suffix.lower():
        case ".npy":
            write_file(file, npy_bytes(tile.values))
        case ".bin":
            write_file(file, packed(tile.values, tile.by_rows))
        case ".csv":
            write_file(file, _csv_bytes(tile))
        case _:
            raise SimtError("cannot tell the format", str(file), "end the name with .npy, .bin or .csv")


def write_file(file: Path, content: bytes) -> None:
    """Write a file that the user named."""
    try:
        if any(map(is_golden_folder, file.resolve().parents[:2])):
            raise SimtError("a file here would change a golden", str(file), "choose another folder")
        if file.exists() and not file.is_file():
            raise SimtError("this is not a regular file", str(file), "name a file")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file.resolve(), content)
    except OSError as error:
        cure = "choose a place that you can write to"
        raise SimtError(f"cannot write the file: {error.strerror}", str(file), cure) from error
