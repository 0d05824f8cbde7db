"""Tiles, as the page draws them. A cell is an element that the page has."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simt.results.elements import Elements, compare_elements
from simt.results.report.blocks import Blocks, interest_of
from simt.results.report.encoding import encode, encode_values
from simt.results.report.verdict import ListedTile
from simt.results.report.writers import WriterTable
from simt.results.tile_checks import stored_index
from simt.results.tiles import TileRecord
from simt.support.arrays import Array

_MIN_CELLS = 64
_TILES_IN_FULL = 5  # that a page has room for
_FAILURE_WEIGHT = 4
_CLOSE_UP_SHARE = 4  # a tile that is drawn in blocks has a quarter as many cells again, around its failures
# A cell's flags.
_UNWRITTEN, _NOT_EXPECTED, _WRONG = 1, 2, 4


def describe_tiles(tiles: Sequence[ListedTile], writers: WriterTable, most: int) -> list[dict[str, Any]]:
    """No tile has much more than `most` cells."""
    rooms = _share_out(tiles, most)
    is_crowded = sum(rooms) > 2 * most
    described: list[dict[str, Any]] = []
    for tile, room in zip(tiles, rooms, strict=True):
        described.append({"name": tile.name, "passed": tile.passed, "message": tile.message})
        if tile.got:
            described[-1] |= _heat_map(tile, tile.got, room, None if is_crowded and tile.passed else writers)
    return described


def _share_out(tiles: Sequence[ListedTile], most: int) -> list[int]:
    """Each tile's cells. The first failure has all that it can use, and small tiles leave room for large."""
    rooms = [
        min(max(each.values.size for each in (tile.got, tile.want or tile.got)), most) if tile.got else 0
        for tile in tiles
    ]
    weights = {at: _FAILURE_WEIGHT if tile.passed is False else 1 for at, tile in enumerate(tiles)}
    left = _TILES_IN_FULL * most
    if (first := next((at for at, tile in enumerate(tiles) if tile.passed is False), None)) is not None:
        left -= rooms[first]
        del weights[first]
    total = sum(weights.values())
    for at in sorted(weights, key=lambda at: rooms[at] / weights[at]):
        rooms[at] = min(rooms[at], max(left * weights[at] // total, _MIN_CELLS))
        left, total = left - rooms[at], total - weights[at]
    return rooms


def _elements_of(tile: ListedTile) -> Elements | None:
    """None unless the check got as far as the elements."""
    if not tile.got or not tile.want or tile.check is None or tile.check.status == "type":
        return None
    return compare_elements(tile.got, tile.want, tile.want.tolerance)


def _heat_map(tile: ListedTile, stored: TileRecord, room: int, writers: WriterTable | None) -> dict[str, Any]:
    compared = _elements_of(tile)
    got = compared.got if compared else stored
    flags = (_flags(compared) if compared else (~got.written).astype(np.uint8) * _UNWRITTEN).ravel()
    blocks, first = Blocks.of(got, room), None
    if compared and tile.check is not None and tile.check.first and tile.passed is False:
        first = int(np.ravel_multi_index(tile.check.first, got.values.shape))
    cells, whole = blocks.pick(interest_of(got, compared)), []
    block_count = cells.size
    if is_reduced := block_count < got.values.size:
        failing = (flags[cells] & _WRONG > 0) | ((flags[cells] == _UNWRITTEN) & (tile.passed is False))
        notable = cells[failing] if compared else cells[~np.isfinite(got.values.ravel()[cells])]
        whole = blocks.around(
            notable if first is None else np.append(first, notable), room // _CLOSE_UP_SHARE
        )
        cells = np.append(cells, np.setdiff1d(blocks.elements_in(whole), cells))
    shows_bits = not got.typed and not (compared and compared.want.typed)
    if compared:  # two NaNs differ in nothing else
        shows_bits |= bool((compared.wrong & np.isnan(got.values) & np.isnan(compared.want.values)).any())
    return {
        "type": got.form,
        "address": got.address,
        "slots": tile.slots,
        "isUnfinished": tile.is_unfinished,
        "shape": got.values.shape,
        "width": blocks.width,
        "block": (blocks.tall, blocks.wide),
        "blockCount": block_count,  # the first cells stand for the blocks
        "wholeBlocks": whole,  # the others are the rest of these
        "first": first,
        "indices": encode(cells, np.uint32) if is_reduced else None,
        "flags": encode(flags[cells], np.uint8),
        "got": encode_values(got.values.ravel()[cells], shows_bits),
        "expected": encode_values(compared.want.values.ravel()[cells], shows_bits) if compared else None,
        "writers": writers and writers.describe(stored, stored_index(stored, got, cells)),
    }


def _flags(compared: Elements) -> Array:
    unwritten, not_expected = ~compared.got.written, ~compared.want.written
    flags: Array = unwritten * np.uint8(_UNWRITTEN) | not_expected * np.uint8(_NOT_EXPECTED)
    flags[compared.wrong] |= _WRONG
    flags[compared.wrong & unwritten] = _WRONG  # written in part on both sides, so there are values to show
    return flags
