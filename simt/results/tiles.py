"""Tiles, and how they are read from a machine's memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from simt.launch.tile_spec import TileSpec, Tolerance
from simt.support.arrays import Array, Mask, dtype_name, shape_text
from simt.support.packing import packed_size, unpacked, wholly
from simt.target.addresses import DEBUG_BASE, DEBUG_END, SLOT_BYTES

SLOTS = {f"{address // SLOT_BYTES:x}": address for address in range(DEBUG_BASE, DEBUG_END, SLOT_BYTES)}


@dataclass(frozen=True, eq=False)
class TileRecord:
    name: str
    values: Array
    written: Mask  # one for each element
    address: int | None = None  # None for an array that no run left
    typed: bool = True  # False for a debug slot that is read as flat fp32 for want of anything better
    alias_of: str | None = None  # a debug slot that holds just this named tile
    expected: Array | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    writers: Array | None = None  # flat: a `WRITER` for each element
    stage: str | None = None  # for a probe's snapshot: the stage or symbol, and which pass of it
    iteration: int | None = None
    by_rows: bool = False  # how it lay in memory

    @property
    def size(self) -> int:
        """In bytes of memory."""
        return packed_size(self.values.dtype, self.values.shape)

    @property
    def form(self) -> str:
        return f"{dtype_name(self.values.dtype)} {shape_text(self.values.shape)}"

    @classmethod
    def of(cls, name: str, values: Array, tolerance: Tolerance | None = None) -> "TileRecord":
        values = np.atleast_1d(values)
        return cls(name, values, np.ones(values.shape, bool), tolerance=tolerance or Tolerance())


def reshaped(tile: TileRecord, shape: tuple[int, ...]) -> TileRecord:
    """`tile` in another shape, padded with unwritten elements if that is larger."""

    def fit(array: Array) -> Array:
        padding = np.zeros(math.prod(shape) - array.size, array.dtype)
        return np.concatenate([array.ravel(), padding]).reshape(shape)

    by_rows = tile.by_rows and shape == tile.values.shape
    return replace(tile, values=fit(tile.values), written=fit(tile.written), by_rows=by_rows)


class WrittenMemory(Protocol):
    def read(self, address: int, size: int) -> Array: ...
    def written(self, address: int, size: int) -> Mask: ...
    def written_extent(self, address: int, size: int) -> int: ...
    def page_addresses(self) -> list[int]: ...


def collect_tiles(memory: WrittenMemory, specs: Sequence[TileSpec]) -> dict[str, TileRecord]:
    """The named tiles in order, then each debug slot that was written, in the order of their first writes."""
    named = {spec.name: _read(memory, spec) for spec in specs}
    tiles = dict(named)
    taken = {name.lower() for name in named}
    for address in dict.fromkeys(page & -SLOT_BYTES for page in memory.page_addresses()):
        name = f"{address // SLOT_BYTES:x}"
        if name not in SLOTS or name in taken or not (extent := memory.written_extent(address, SLOT_BYTES)):
            continue
        whole = (t for t in named.values() if t.address == address and t.size + 3 >= extent)
        if twin := next(whole, None):
            tiles[name] = replace(twin, name=name, alias_of=twin.name, expected=None)
        else:
            spec = TileSpec(name, address, np.dtype(np.float32), (extent // 4,))
            tiles[name] = replace(_read(memory, spec), typed=False)
    return tiles


def _read(memory: WrittenMemory, spec: TileSpec) -> TileRecord:
    values = unpacked(memory.read(spec.address, spec.size), spec.dtype, spec.shape, spec.by_rows)
    written = wholly(memory.written(spec.address, spec.size), spec.dtype, spec.shape, spec.by_rows)
    expected = spec.expected
    if expected is not None and spec.may_be_nan is not None:
        expected = np.where(spec.may_be_nan & np.isnan(values), np.nan, expected)
    return TileRecord(
        spec.name,
        values,
        written,
        spec.address,
        expected=expected,
        tolerance=spec.tolerance,
        by_rows=spec.by_rows,
    )
