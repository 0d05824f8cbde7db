"""Which elements of a tile are drawn, where there is no room for all."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simt.results.elements import Elements
from simt.results.tiles import TileRecord
from simt.support.arrays import Array

_FLAT_WIDTH = 64
_MAX_EXPONENT = 1100  # beyond any f64's
_SURROUNDINGS = 8  # elements on each side of one that is shown close up


@dataclass(frozen=True)
class Blocks:
    """A tile of `size` elements as rows of `width`, cut into blocks that are `tall` by `wide`."""

    size: int
    width: int
    tall: int
    wide: int

    @classmethod
    def of(cls, tile: TileRecord, most: int) -> "Blocks":
        """No more than `most`, and as many down as across where the tile allows."""
        size, width = tile.values.size, _row_length(tile)
        if size <= most:
            return cls(size, width, 1, 1)
        height, side = -(-size // width), math.isqrt(most)
        rows, columns = max(side, most // width), max(side, most // height)
        return cls(size, width, -(-height // rows), -(-width // columns))

    @cached_property
    def height(self) -> int:
        return -(-self.size // self.width)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.tall), -(-self.width // self.wide)

    def pick(self, interest: Array) -> Array:
        """The flat index of each block's most telling element."""
        (rows, columns), tall, wide = self.shape, self.tall, self.wide
        grid = np.pad(interest.ravel(), (0, self.height * self.width - self.size), constant_values=-1)
        margins = ((0, rows * tall - self.height), (0, columns * wide - self.width))
        grid = np.pad(grid.reshape(self.height, self.width), margins, constant_values=-1)
        best = (
            grid.reshape(rows, tall, columns, wide).swapaxes(1, 2).reshape(rows, columns, -1).argmax(axis=2)
        )
        row, column = np.indices((rows, columns))
        picked: Array = (row * tall + best // wide) * self.width + column * wide + best % wide
        kept: Array = picked[picked < self.size]  # the last row may be short
        return kept

    def around(self, elements: Array, most: int) -> list[int]:
        """The blocks of `elements`, then those near each in turn, up to `most` elements in all."""
        (rows, columns), room = self.shape, most // (self.tall * self.wide)
        places = [
            (at // self.width // self.tall, at % self.width // self.wide) for at in elements[:room].tolist()
        ]
        found = dict.fromkeys(places[: max(room // 2, 1)])
        down, across = -(-_SURROUNDINGS // self.tall), -(-_SURROUNDINGS // self.wide)
        for row, column in places:
            if len(found) >= room:
                break
            for near in range(max(row - down, 0), min(row + down + 1, rows)):
                found |= {
                    (near, each): None
                    for each in range(max(column - across, 0), min(column + across + 1, columns))
                }
        return [row * columns + column for row, column in found][:room]

    def elements_in(self, blocks: list[int]) -> Array:
        top, left = np.divmod(np.array(blocks, np.int64).reshape(-1, 1, 1), self.shape[1])
        column = left * self.wide + np.arange(self.wide)
        index = (top * self.tall + np.arange(self.tall)[:, None]) * self.width + column
        inside: Array = index[(column < self.width) & (index < self.size)]
        return inside


def interest_of(got: TileRecord, compared: Elements | None) -> Array:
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
