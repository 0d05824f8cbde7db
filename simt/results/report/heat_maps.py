"""Tiles, as the page draws them."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simt.results.elements import Elements, compare_elements
from simt.results.report.verdict import ListedTile
from simt.results.tiles import TileRecord
from simt.support.arrays import Array, is_float

_MAX_SIDE = 256
_PAGE_CELLS = 1 << 20
_FLAT_WIDTH = 64
_FAILURES_IN_FULL = 4
_MAX_EXPONENT = 1100  # beyond any f64's
# A cell's flags.
_UNWRITTEN, _NOT_EXPECTED, _WRONG = 1, 2, 4


def describe_tiles(tiles: Sequence[ListedTile]) -> list[dict[str, Any]]:
    failures = [tile for tile in tiles if tile.check is not None and not tile.check][:_FAILURES_IN_FULL]
    side = max(8, min(_MAX_SIDE, math.isqrt(_PAGE_CELLS // max(len(tiles), 1))))
    described: list[dict[str, Any]] = []
    for tile in tiles:
        passed = None if tile.check is None else bool(tile.check)
        described.append({"name": tile.name, "passed": passed, "message": tile.message})
        if tile.got:
            described[-1] |= _heat_map(tile.got, _elements_of(tile), _MAX_SIDE if tile in failures else side)
    return described


def _elements_of(tile: ListedTile) -> Elements | None:
    """None unless the check got as far as the elements."""
    if not tile.got or not tile.want or tile.check is None or tile.check.status == "type":
        return None
    return compare_elements(tile.got, tile.want, tile.want.tolerance)


def _heat_map(got: TileRecord, compared: Elements | None, side: int) -> dict[str, Any]:
    got = compared.got if compared else got
    flags = _flags(compared) if compared else (~got.written).astype(np.uint8) * _UNWRITTEN
    width, height, cells = _pick(_interest(got, compared), _row_length(got), side)
    shows_bits = not got.typed and not (compared and compared.want.typed)
    if compared:  # two NaNs differ in nothing else
        shows_bits |= bool((compared.wrong & np.isnan(got.values) & np.isnan(compared.want.values)).any())
    return {
        "type": got.form,
        "address": got.address,
        "shape": got.values.shape,
        "width": width,
        "height": height,
        "indices": _encode(cells, np.uint32) if cells.size < got.values.size else None,
        "flags": _encode(flags.ravel()[cells], np.uint8),
        "got": _encode_values(got.values.ravel()[cells], shows_bits),
        "expected": _encode_values(compared.want.values.ravel()[cells], shows_bits) if compared else None,
    }


def _flags(compared: Elements) -> Array:
    unwritten, not_expected = ~compared.got.written, ~compared.want.written
    flags: Array = unwritten * np.uint8(_UNWRITTEN) | not_expected * np.uint8(_NOT_EXPECTED)
    flags[compared.wrong] |= _WRONG
    flags[compared.wrong & unwritten] = _WRONG  # written in part on both sides, so there are values to show
    return flags


def _interest(got: TileRecord, compared: Elements | None) -> Array:
    """Wrong elements rank first, then unwritten ones, then the rest. Among equals, the largest error does."""
    with np.errstate(all="ignore"):
        if not compared:
            return np.nan_to_num(np.abs(got.values.astype(np.float32)), nan=np.inf)
        error = np.where(
            np.isnan(compared.difference), np.where(compared.wrong, np.inf, 0), compared.difference
        )
        exponent = np.clip(np.log2(error), -_MAX_EXPONENT, _MAX_EXPONENT) + _MAX_EXPONENT
    rank: Array = exponent + 3 * _MAX_EXPONENT * (2 * compared.wrong + compared.unwritten)
    return rank


def _row_length(tile: TileRecord) -> int:
    """Leading axes are stacked as rows. A flat tile is wrapped, into a square if it makes a large one."""
    size = tile.values.size
    if tile.values.ndim > 1:
        return int(tile.values.shape[-1])
    root = math.isqrt(size)
    return min(size, max(_FLAT_WIDTH, root if root * root == size else 1 << root.bit_length() - 1))


def _pick(interest: Array, width: int, side: int) -> tuple[int, int, Array]:
    """A map's width and height, and the flat index that each cell shows: its block's most telling element."""
    size = interest.size
    height = -(-size // width)
    tall, wide = -(-height // side), -(-width // side)
    if size <= side * side and max(height, width) <= 4 * side:
        tall = wide = 1
    rows, columns = -(-height // tall), -(-width // wide)
    grid = np.pad(interest.ravel(), (0, height * width - size), constant_values=-1).reshape(height, width)
    grid = np.pad(grid, ((0, rows * tall - height), (0, columns * wide - width)), constant_values=-1)
    best = grid.reshape(rows, tall, columns, wide).swapaxes(1, 2).reshape(rows, columns, -1).argmax(axis=2)
    row, column = np.indices((rows, columns))
    cells = (row * tall + best // wide) * width + column * wide + best % wide
    return columns, rows, cells[cells < size]  # the last row may be short


def _encode_values(values: Array, with_bits: bool) -> dict[str, Any]:
    """The values, in a type that holds them exactly and that a browser has arrays of."""
    dtype = values.dtype if values.itemsize == 8 else np.promote_types(values.dtype, np.float32)
    return {
        "type": dtype.name,
        "isInteger": not is_float(values.dtype),
        "bytes": _encode(values, dtype),
        "bits": _encode(values, values.dtype) if with_bits else None,
    }


def _encode(values: Array, dtype: Any) -> str:
    with np.errstate(all="ignore"):
        return base64.b64encode(values.astype(dtype).tobytes()).decode()
