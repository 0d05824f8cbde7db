"""The simulated address space as the host sees it: pages are made when they are first written."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.native.layout import Arena, Array, Ref, address_of, as_numpy
from simt.engine.state.machine import Machine
from simt.engine.state.memory import PAGE_BITS, PAGE_BYTES, PAGE_COUNT, PAGE_WORDS, Code, Page
from simt.support.errors import SimtError
from simt.target.addresses import CONSOLE_SLOTS, SHARED_BASE
from simt.target.isa import MICRO_OP, Op

_SPACE_BYTES = PAGE_COUNT * PAGE_BYTES
_POOL_PAGES = 32
_BYTE_BITS = np.array([1, 2, 4, 8], np.uint8)


class HostMemory:
    """Unless a core is named, shared addresses mean core 0's when read, and every core's when written."""

    def __init__(self, arena: Arena, machine: Machine, shared_per_core: bool) -> None:
        self._arena = arena
        self._machine = machine
        self.on_new_page: Callable[[int, Page], None] = lambda address, page: None
        self._pool: list[Page] = []
        self._blank = arena.new(Page)
        self._blank.is_blank = True
        self._blank.code = arena.new(Code)
        self._pages: dict[int, Page] = {}
        machine.pages = self._page_table(PAGE_COUNT)
        self._table = as_numpy(machine.pages, np.uintp, PAGE_COUNT)
        self._table[:] = address_of(self._blank)
        self._windows: list[list[Page]] = []
        self._cores_per_window = 1 if shared_per_core else machine.cores_per_cluster
        for index in range(machine.core_count):
            core = machine.cores[index]
            if shared_per_core or core.index_in_cluster == 0:
                table = self._new_window()
            core.window = table

    def _page_table(self, count: int) -> Array[Page]:
        entry: Any = Ref[Page]
        return self._arena.array(entry, count)

    def _new_window(self) -> Array[Page]:
        machine = self._machine
        pages = [
            self._new_page(SHARED_BASE + offset) for offset in range(0, machine.mapped_bytes, PAGE_BYTES)
        ]
        self._windows.append(pages)
        count = -(-machine.window_bytes // PAGE_BYTES)
        table = self._page_table(count)
        addresses = as_numpy(table, np.uintp, count)
        addresses[:] = address_of(self._blank)
        addresses[: len(pages)] = [address_of(page) for page in pages]
        return table

    def _new_page(self, address: int) -> Page:
        if not self._pool:
            block = self._arena.array(Page, _POOL_PAGES)
            self._pool = [block[index] for index in reversed(range(_POOL_PAGES))]
        page = self._pool.pop()
        page.code = self._blank.code
        start = (address & -PAGE_BYTES) - SHARED_BASE
        machine = self._machine
        printing = (
            (machine.shared_bytes, machine.mapped_bytes),
            (machine.window_bytes, machine.window_bytes + CONSOLE_SLOTS),
        )
        page.is_plain = not any(max(start, low) < min(start + PAGE_BYTES, high) for low, high in printing)
        return page

    def global_page(self, address: int) -> Page:
        """The page of global memory at an address, made if need be."""
        number = address >> PAGE_BITS
        if number not in self._pages:
            self._pages[number] = self._new_page(address)
            self._table[number] = address_of(self._pages[number])
            self.on_new_page(address, self._pages[number])
        return self._pages[number]

    def code_page(self, address: int) -> Page:
        """The same, with room for micro-ops."""
        page = self.global_page(address)
        if not page.has_code:
            page.code = self._arena.new(Code)
            page.has_code, page.is_plain = True, False
        return page

    def _is_shared(self, address: int) -> bool:
        return 0 <= address - SHARED_BASE < self._machine.mapped_bytes

    def _shared_page(self, address: int, core: int) -> Page:
        return self._windows[core // self._cores_per_window][(address - SHARED_BASE) >> PAGE_BITS]

    def is_as_read(self, address: int, core: int) -> bool:
        """Whether a core has at this address the memory that `read` reads."""
        cores = self._machine.cores
        return not self._is_shared(address) or address_of(cores[core].window) == address_of(cores[0].window)

    def page_seen_by(self, core: int, address: int) -> Page:
        """The page that a core has at an address. None is made."""
        if self._is_shared(address):
            window = self._windows[core * len(self._windows) // self._machine.core_count]
            return window[(address - SHARED_BASE) >> PAGE_BITS]
        return self._pages.get(address >> PAGE_BITS, self._blank)

    def page_addresses(self) -> list[int]:
        """The pages of global memory, in the order in which they were first written."""
        return [number << PAGE_BITS for number in self._pages]

    def _pieces(self, address: int, size: int) -> Iterator[tuple[int, slice, slice]]:
        """Cut a range at page ends: each piece's address, and its place in the range and in its page."""
        if address < 0 or size < 0 or address + size > _SPACE_BYTES:
            raise SimtError(
                f"{size:,} bytes from {address:#x} do not fit in the 4 GiB address space",
                f"address {address:#x}",
                "use a lower address or less data",
            )
        edges = SHARED_BASE + self._machine.mapped_bytes, SHARED_BASE + self._machine.window_bytes
        start = address
        while start < address + size:
            end = min(address + size, (start | PAGE_BYTES - 1) + 1, *(edge for edge in edges if edge > start))
            offset = start % PAGE_BYTES
            yield start, slice(start - address, end - address), slice(offset, offset + end - start)
            start = end

    def existing_pieces(self, address: int, size: int, core: int = 0) -> Iterator[tuple[Page, slice, slice]]:
        for start, in_range, in_page in self._pieces(address, size):
            if self._is_shared(start):
                yield self._shared_page(start, core), in_range, in_page
            elif (page := self._pages.get(start >> PAGE_BITS)) is not None:
                yield page, in_range, in_page

    def write(self, address: int, data: bytes | NDArray[np.uint8], core: int | None = None) -> None:
        source = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data.reshape(-1)
        for start, in_range, in_page in list(self._pieces(address, len(source))):
            for page in self._pages_to_write(start, core):
                page_bytes(page)[in_page] = source[in_range]
                first, last = in_page.start // 4, -(-in_page.stop // 4)
                marks = np.zeros(4 * (last - first), np.uint8)
                marks[in_page.start % 4 :][: in_page.stop - in_page.start] = 1
                _marks(page)[first:last] |= marks.reshape(-1, 4) @ _BYTE_BITS
                if page.has_code:
                    as_numpy(page.code.micro_ops, MICRO_OP, PAGE_WORDS)["op"] = Op.UNDECODED

    def _pages_to_write(self, address: int, core: int | None) -> list[Page]:
        if self._is_shared(address) and core is not None:
            return [self._shared_page(address, core)]
        if self._is_shared(address):
            return [window[(address - SHARED_BASE) >> PAGE_BITS] for window in self._windows]
        if 0 <= address - SHARED_BASE < self._machine.window_bytes:
            raise SimtError(
                f"there is no memory at {address:#x}: shared memory ends at "
                f"{SHARED_BASE + self._machine.shared_bytes:#x}",
                f"address {address:#x}",
                "load less data there, or raise smem.size_kib",
            )
        return [self.global_page(address)]

    def read(self, address: int, size: int, core: int = 0) -> NDArray[np.uint8]:
        pieces = list(self.existing_pieces(address, size, core))
        result = np.zeros(size, np.uint8)
        for page, in_range, in_page in pieces:
            result[in_range] = page_bytes(page)[in_page]
        return result

    def written(self, address: int, size: int) -> NDArray[np.bool_]:
        """For each byte, whether the host or the program has written it."""
        pieces = list(self.existing_pieces(address, size))
        result = np.zeros(size, np.bool_)
        for page, in_range, in_page in pieces:
            result[in_range] = _written_bytes(page)[in_page]
        return result

    def written_extent(self, address: int, size: int) -> int:
        """How many bytes of a range there are up to the end of its last written word."""
        for page, in_range, in_page in reversed(list(self.existing_pieces(address, size))):
            if len(written := np.flatnonzero(_written_bytes(page)[in_page])):
                return int(min(size, (in_range.start + int(written[-1]) | 3) + 1))
        return 0


def page_bytes(page: Page) -> NDArray[np.uint8]:
    return as_numpy(page.words, np.uint8, PAGE_BYTES)


def _marks(page: Page) -> NDArray[np.uint8]:
    return as_numpy(page.written, np.uint8, PAGE_WORDS)


def _written_bytes(page: Page) -> NDArray[np.bool_]:
    written: NDArray[np.bool_] = (_marks(page)[:, None] & _BYTE_BITS != 0).reshape(-1)
    return written
