"""The last writers of the elements that the page has."""

from functools import cache
from typing import Any

import numpy as np

from simt.results.records.writers import GEMMINI_LANE, NO_STORE, NOT_RECORDED
from simt.results.report.encoding import encode_counts
from simt.results.report.listings import file_name
from simt.results.run import Run
from simt.results.tiles import TileRecord
from simt.results.writes import last_write
from simt.support.arrays import Array


class WriterTable:
    """`stores` has each storing instruction once, however many tiles it wrote."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._program = cache(run.load_program)
        self.stores: dict[int, dict[str, Any]] = {}

    def describe(self, tile: TileRecord, elements: Array) -> dict[str, Any] | None:
        """For each of these flat indices, which of the tile's `pcs` wrote it, when, and in which thread."""
        tile = self._run.tile_records[tile.alias_of] if tile.alias_of else tile
        if tile.writers is None:
            return None
        records = tile.writers.take(elements, mode="clip")
        cycles = np.where(elements < len(tile.writers), records["cycle"], NOT_RECORDED)
        is_stored = cycles >= 0
        pcs, firsts, store = np.unique(records["pc"][is_stored], return_index=True, return_inverse=True)
        for pc, element in zip(pcs.tolist(), elements[is_stored][firsts].tolist(), strict=True):
            if pc not in self.stores:
                write = last_write(tile, element, self._program, is_timed=False)
                places = [(file_name(file), line) for file, line in write.source]
                self.stores[pc] = {"symbol": write.symbol, "places": places}
        is_loaded = (cycles == NO_STORE) & tile.written.take(elements, mode="clip")
        by = np.where(is_loaded, 1, 0)  # nobody that is known, the host, and then the stores
        by[is_stored] = 2 + store
        return {
            "pcs": pcs.tolist(),
            "by": encode_counts(by),
            "cycle": None if self._run.cycles is None else encode_counts(cycles * is_stored),
            **{part: encode_counts(records[part] * is_stored) for part in ("core", "warp", "lane")},
            "gemminiLane": GEMMINI_LANE,
        }
