"""Memory as a trace's stores leave it. Only the debug window and the dumps are kept."""

import mmap
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from simt.launch.tile_spec import TileSpec
from simt.results.records.writers import NO_STORE, NOT_RECORDED, WRITER, latest
from simt.results.rtl.trace import BYTE_MASKS, TracedStore, known_bytes
from simt.support.arrays import Array, Mask
from simt.target.addresses import DEBUG_BASE, DEBUG_END, SHARED_BASE, SLOT_BYTES

_PAGE_BITS = 16
_PAGE_BYTES = 1 << _PAGE_BITS
_MOST_WRITERS = 1 << 21
_pack_writer = struct.Struct("<qIHBB").pack_into  # as `WRITER`


class _Slot:
    """The system gives mapped memory room only where it is written."""

    def __init__(self) -> None:
        self.words = memoryview(mmap.mmap(-1, SLOT_BYTES, access=mmap.ACCESS_COPY)).cast("I")
        self.marks = mmap.mmap(-1, SLOT_BYTES // 4, access=mmap.ACCESS_COPY)  # a bit for each written byte


class StoredMemory:
    """A `WrittenMemory`. Shared memory is that of the first `sharing_cores` cores of cluster 0."""

    def __init__(self, dumps: Sequence[TileSpec], sharing_cores: int) -> None:
        self._sharing_cores = sharing_cores
        self._unit = next(u for u in (4, 2, 1) if not any((d.address | d.dtype.itemsize) % u for d in dumps))
        self._dumped = {page for dump in dumps for page in _pages_of(dump.address, dump.size)}
        self._kept = self._dumped.union(_pages_of(DEBUG_BASE, DEBUG_END - DEBUG_BASE))
        self._slots: dict[int, _Slot] = {}
        self._pages: dict[int, tuple[_Slot, bytearray | None]] = {}  # with the writers, stamped a cycle late
        self._room = {False: _MOST_WRITERS, True: _MOST_WRITERS // 2}  # by whether a page is dumped
        self._room_for_tiles = _MOST_WRITERS
        self.unknown_words = 0
        self.merged_stores = 0

    def apply(self, store: TracedStore, core: int) -> None:
        partial = []
        for lane, address, enables, word in store.lanes:
            if (number := address >> _PAGE_BITS) not in self._kept:
                continue
            if address >= SHARED_BASE and (store.cluster or store.core >= self._sharing_cores):
                continue
            slot, writers = self._pages.get(number) or self._new_page(number)
            index = address % SLOT_BYTES >> 2
            if enables == 15 and word >= 0:
                slot.words[index], slot.marks[index] = word, 15
            else:
                known, word = known_bytes(enables, word)
                slot.words[index] = slot.words[index] & ~BYTE_MASKS[enables] | word & BYTE_MASKS[known]
                slot.marks[index] = slot.marks[index] & ~enables | known
                self.unknown_words += known != enables
                partial += [(address, enables)] * (address < SHARED_BASE)
            if writers is not None:
                for byte in range(0, 4, self._unit):
                    if enables >> byte & (1 << self._unit) - 1:
                        place = (address % _PAGE_BYTES + byte) // self._unit * WRITER.itemsize
                        _pack_writer(writers, place, store.cycle + 1, store.pc, core, store.warp, lane)
        if partial:
            self.merged_stores += len(set(partial)) > len(dict(partial))

    def _new_page(self, number: int) -> tuple[_Slot, bytearray | None]:
        if (slot := (number << _PAGE_BITS) // SLOT_BYTES) not in self._slots:
            self._slots[slot] = _Slot()
        records, is_dumped = _PAGE_BYTES // self._unit, number in self._dumped
        self._room[is_dumped] -= records
        has_room = self._room[is_dumped] >= -records  # a tile need not start with a page
        self._pages[number] = self._slots[slot], bytearray(records * WRITER.itemsize) if has_room else None
        return self._pages[number]

    def _pieces(self, address: int, size: int) -> Iterator[tuple[int, int, int]]:
        """The written pages in a range: each one's number, and the addresses that it has of the range."""
        for number in _pages_of(address, size):
            if number in self._pages:
                yield (
                    number,
                    max(address, number << _PAGE_BITS),
                    min(address + size, number + 1 << _PAGE_BITS),
                )

    def _bytes(self, number: int, start: int, end: int) -> Array:
        return np.frombuffer(self._pages[number][0].words, np.uint8, end - start, start % SLOT_BYTES)

    def _marks(self, number: int) -> Array:
        offset = (number << _PAGE_BITS) % SLOT_BYTES // 4
        return np.frombuffer(self._pages[number][0].marks, np.uint8, _PAGE_BYTES // 4, offset)

    def page_addresses(self) -> list[int]:
        return [number << _PAGE_BITS for number in self._pages]

    def read(self, address: int, size: int) -> Array:
        pieces = list(self._pieces(address, size))
        if pieces and address % SLOT_BYTES == 0 and size <= SLOT_BYTES:
            return self._bytes(pieces[0][0], address, address + size)
        result = np.zeros(size, np.uint8)
        for number, start, end in pieces:
            result[start - address : end - address] = self._bytes(number, start, end)
        return result

    def written(self, address: int, size: int) -> Mask:
        result = np.zeros(size, np.bool_)
        for number, start, end in self._pieces(address, size):
            bits = np.unpackbits(self._marks(number)[:, None], axis=1, count=4, bitorder="little").ravel()
            result[start - address : end - address] = bits[start % _PAGE_BYTES :][: end - start]
        return result

    def written_extent(self, address: int, size: int) -> int:
        for number, start, _ in reversed(list(self._pieces(address, size))):
            if len(words := np.flatnonzero(self._marks(number))):
                return start - address + 4 * int(words[-1]) + 4
        return 0

    def writers(self, address: int, size: int, element_bytes: int) -> Array | None:
        """Those of each element. None once there is no room for so many."""
        if (count := size // self._unit) > self._room_for_tiles:
            return None
        self._room_for_tiles -= count
        records = np.zeros(count, WRITER)
        for number, start, end in self._pieces(address, size):
            part = records[(start - address) // self._unit : (end - address) // self._unit]
            if (kept := self._pages[number][1]) is None:
                part["cycle"] = NOT_RECORDED - NO_STORE
            else:
                part[:] = np.frombuffer(kept, WRITER)[start % _PAGE_BYTES // self._unit :][: len(part)]
        records["cycle"] += NO_STORE
        return latest(records, element_bytes // self._unit)


def _pages_of(address: int, size: int) -> range:
    return range(address >> _PAGE_BITS, (address + size - 1 >> _PAGE_BITS) + 1)
