"""Tiles, as the page draws them."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simt._arrays import Array, dtype_name, is_float, shape_text
from simt._results.compare import Check, absolute_difference, aligned, wrong_elements
from simt._results.tiles import Tile

_MAX_SIDE = 256
_PAGE_CELLS = 1 << 20
_FLAT_WIDTH = 64
_FAILURES_IN_FULL = 4
# A cell's flags.
_UNWRITTEN, _NOT_EXPECTED, _WRONG = 1, 2, 4


def describe_tiles(
    tiles: Mapping[str, Tile], wanted: Mapping[str, Tile], checks: Mapping[str, Check]
) -> list[dict[str, Any]]:
    shown = [name for name, tile in tiles.items() if name in checks or not tile.alias_of]
    repeated = {tiles[name].alias_of for name in shown}
    shown = [name for name in shown if name in checks or name not in repeated]
    shown += [name for name in checks if name not in tiles]
    failures = [name for name, check in checks.items() if not check][:_FAILURES_IN_FULL]
    side = max(8, min(_MAX_SIDE, math.isqrt(_PAGE_CELLS // max(len(shown), 1))))
    return [
        {
            "name": name,
            "passed": bool(checks[name]) if name in checks else None,
            "message": checks[name].message if name in checks else "no reference",
        }
        | (
            _heat_map(
                tiles[name], wanted.get(name), checks.get(name), _MAX_SIDE if name in failures else side
            )
            if name in tiles
            else {}
        )
        for name in shown
    ]


def _heat_map(got: Tile, want: Tile | None, check: Check | None, side: int) -> dict[str, Any]:
    pair = aligned(got, want) if want and check is not None else None
    got, want = pair or (got, None)
    flags = (~got.written).astype(np.uint8) * _UNWRITTEN
    with np.errstate(all="ignore"):
        interest = np.abs(got.values.astype(np.float32))
        if want and check is not None:
            flags |= (~want.written).astype(np.uint8) * _NOT_EXPECTED
            difference = absolute_difference(got.values, want.values)
            flags |= wrong_elements(got, want, difference, check.allowed).astype(np.uint8) * _WRONG
            interest = difference.astype(np.float32)
    interest = np.nan_to_num(interest, nan=0 if want else np.inf)
    if want:
        interest[flags == _UNWRITTEN] = np.finfo(np.float32).max
        # Every wrong element outranks the rest, and the largest error ranks first among them.
        is_wrong = flags >= _WRONG
        interest[~is_wrong] = np.arctan(np.log1p(interest[~is_wrong]))
        interest[is_wrong] = 2 + np.log1p(np.nan_to_num(difference[is_wrong], nan=np.inf))
    cells = _pick(interest, _row_length(got), side)
    is_reduced = cells.size < got.values.size
    return {
        "type": f"{dtype_name(got.values.dtype)} {shape_text(got.values.shape)}",
        "address": got.address,
        "shape": got.values.shape,
        "isInteger": not is_float(got.values.dtype),
        "width": cells.shape[1],
        "height": cells.shape[0],
        "indices": _encode(cells, np.uint32) if is_reduced else None,
        "flags": _encode(_at(flags, cells, is_reduced), np.uint8),
        "got": _encode_values(_at(got.values, cells, is_reduced)),
        "expected": _encode_values(_at(want.values, cells, is_reduced)) if want else None,
    }


def _row_length(tile: Tile) -> int:
    """Leading axes are stacked as rows. A flat tile is wrapped, into a square if it makes a large one."""
    size = tile.values.size
    if tile.values.ndim > 1:
        return int(tile.values.shape[-1])
    root = math.isqrt(size)
    return min(size, max(_FLAT_WIDTH, root if root * root == size else 1 << root.bit_length() - 1))


def _pick(interest: Array, width: int, side: int) -> Array:
    """The flat index that each cell shows. A cell that stands for a block shows its most telling element."""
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
    cells: Array = np.minimum((row * tall + best // wide) * width + column * wide + best % wide, size - 1)
    return cells


def _at(array: Array, cells: Array, is_reduced: bool) -> Array:
    return array.ravel()[cells] if is_reduced else array


def _encode_values(values: Array) -> dict[str, Any]:
    is_wide = values.dtype.itemsize > (4 if is_float(values.dtype) else 2)
    return {"isWide": is_wide, "bytes": _encode(values, np.float64 if is_wide else np.float32)}


def _encode(values: Array, dtype: Any) -> str:
    with np.errstate(all="ignore"):
        return base64.b64encode(values.astype(dtype).tobytes()).decode()
