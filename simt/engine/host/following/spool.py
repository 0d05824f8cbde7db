"""Sorts a trace's instructions by warp, on disk, since warps take other turns here than on the RTL."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from simt.results.rtl.trace import Executed

_BATCH = 128
_fields = attrgetter(*Executed.__slots__)


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="simt-")  # noqa: SIM115
        self._size = 0
        self._offsets: defaultdict[int, list[int]] = defaultdict(list)
        self._newest: defaultdict[int, list[Executed]] = defaultdict(list)

    def add(self, warp: int, executed: Executed) -> None:
        batch = self._newest[warp]
        batch.append(executed)
        if len(batch) == _BATCH:
            self._offsets[warp].append(self._size)
            self._size += self._file.write(pickle.dumps([_fields(each) for each in batch]))
            batch.clear()

    def read(self, warp: int) -> Iterator[Executed]:
        """Once all has been added."""
        for offset in self._offsets[warp]:
            self._file.seek(offset)
            yield from [Executed(*fields) for fields in pickle.load(self._file)]
        yield from self._newest[warp]

    def close(self) -> None:
        self._file.close()
