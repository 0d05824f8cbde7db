"""Decides which pages record their writers, and reads the records."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.observer import Observer, Parts
from simt.engine.native.layout import as_numpy
from simt.engine.state.memory import PAGE_BITS, PAGE_BYTES, LastWriter, Page
from simt.results.records.writers import NOT_RECORDED, WRITER, latest

MAX_RECORDS = 1 << 22  # for the tiles, and as many again for the debug window


class ElementRange(NamedTuple):
    address: int
    size: int
    element_bytes: int

    @property
    def pages(self) -> range:
        return range(self.address >> PAGE_BITS, ((self.address + self.size - 1) >> PAGE_BITS) + 1)


class Writers(Observer):
    """A record covers one unit: a word, or less if some region has smaller elements."""

    def __init__(
        self,
        parts: Parts,
        probed: Sequence[ElementRange],
        tiles: Sequence[ElementRange],
        window: ElementRange,
    ) -> None:
        self._arena = parts.arena
        self._memory = memory = parts.memory
        regions = [*probed, *tiles]
        self.unit = next(u for u in (4, 2, 1) if not any((r.address | r.element_bytes) % u for r in regions))
        parts.machine.writer_shift = self.unit.bit_length() - 1
        self._page_records = PAGE_BYTES // self.unit
        self._window = window.pages
        self._window_pages_left = MAX_RECORDS // self._page_records
        self._wanted = self._pages_that_fit(tiles).union(*(region.pages for region in probed))
        for region in regions:
            for page, in_range, _ in memory.existing_pieces(region.address, region.size):
                self._equip(region.address + in_range.start, page)
        for address in sorted(memory.page_addresses()):  # far fewer than the window has room for
            self._equip(address, memory.global_page(address))
        memory.on_new_page = self._equip

    def _pages_that_fit(self, tiles: Iterable[ElementRange]) -> set[int]:
        """Small tiles go first, so that a dump of a part of a huge tile gets its records."""
        pages: set[int] = set()
        for tile in sorted(tiles, key=lambda tile: tile.size):
            if len(with_tile := pages.union(tile.pages)) <= MAX_RECORDS // self._page_records + 1:
                pages = with_tile
        return pages

    def _equip(self, address: int, page: Page) -> None:
        number = address >> PAGE_BITS
        if page.has_writers:
            return
        if number not in self._wanted:
            if number not in self._window or not self._window_pages_left:
                return
            self._window_pages_left -= 1
        page.writers = self._arena.array(LastWriter, self._page_records)
        page.has_writers = True

    def in_page(self, page: Page, part: slice) -> NDArray[Any]:
        """The live records of some bytes of a page. Their `cycle` is one too high, so that zero is none."""
        return as_numpy(page.writers, WRITER, self._page_records)[self.units(part)]

    def units(self, part: slice) -> slice:
        return slice(part.start // self.unit, part.stop // self.unit)

    def by_unit(self, region: ElementRange) -> NDArray[Any]:
        records = np.zeros(region.size // self.unit, WRITER)
        for page, in_range, in_page in self._memory.existing_pieces(region.address, region.size):
            if page.has_writers:
                whole(records)[self.units(in_range)] = whole(self.in_page(page, in_page))
            else:
                records["cycle"][self.units(in_range)] = NOT_RECORDED + 1
        records["cycle"] -= 1
        return records

    def by_element(self, region: ElementRange) -> NDArray[Any] | None:
        """None for a region that is too large."""
        if region.size // self.unit > MAX_RECORDS:
            return None
        return latest(self.by_unit(region), region.element_bytes // self.unit)


def whole(records: NDArray[Any]) -> NDArray[Any]:
    """Records as opaque items, which NumPy copies many times faster than field by field."""
    return records.view(f"V{WRITER.itemsize}")
