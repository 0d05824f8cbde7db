"""A probe's snapshot.

Warps pass a point at different times, so no single moment shows a stage's result: at the first warp's pass
the others have not finished, and by the last one's the first has gone on. A snapshot is the region at the
first pass, to which each later warp adds what it has written itself.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.memory import HostMemory, page_bytes
from simt.engine.host.probes.writers import ElementRange, Writers, whole
from simt.results.records.writers import WRITER, latest


class Snapshot:
    def __init__(self, memory: HostMemory, writers: Writers, region: ElementRange) -> None:
        self._memory = memory
        self._writers = writers
        self._region = region
        self.data = memory.read(region.address, region.size)
        self.written = memory.written(region.address, region.size)
        self._records = writers.by_unit(region)

    @staticmethod
    def bytes_needed(writers: Writers, region: ElementRange) -> int:
        return 2 * region.size + region.size // writers.unit * WRITER.itemsize

    def add_stores_of(self, core: int, warp: int) -> None:
        writers, unit = self._writers, self._writers.unit
        for page, in_range, in_page in self._memory.existing_pieces(self._region.address, self._region.size):
            live = writers.in_page(page, in_page)
            own = np.flatnonzero((live["warp"] == warp) & (live["core"] == core) & (live["cycle"] != 0))
            self.data[in_range].reshape(-1, unit)[own] = page_bytes(page)[in_page].reshape(-1, unit)[own]
            if len(own) and not self.written[in_range].all():
                now = self._memory.written(self._region.address + in_range.start, len(live) * unit)
                self.written[in_range].reshape(-1, unit)[own] = now.reshape(-1, unit)[own]
            records = self._records[writers.units(in_range)]
            whole(records)[own] = whole(live)[own]
            records["cycle"][own] -= 1

    def writers(self) -> NDArray[Any]:
        return latest(self._records, self._region.element_bytes // self._writers.unit)
