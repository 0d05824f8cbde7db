"""Gathers the bytes that threads print into lines."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from simt.target.addresses import PRINT_BUFFER_BYTES

_KEPT_CHARACTERS = 1 << 20
_LONGEST_LINE = 4096
_MOST_HELD_LINES = 256
_FAILED_ASSERT = re.compile(r".*:\d+: assertion failed: ")


class _Byte(NamedTuple):
    value: int
    time: int


class Console:
    """Keeps the first mebibyte of output; `on_line` sees all of it.

    A compiler stores a string's bytes in any order, so those in the print buffer wait until it is whole, and
    are then read by address. Lines that end meanwhile are held, to keep their order.
    """

    def __init__(self) -> None:
        self.on_line: Callable[[str], None] | None = None
        self._clock = count()
        self._buffered: dict[int, dict[int, _Byte]] = {}  # by hart, then by offset
        self._padding: dict[int, range] = {}  # by hart: further zeros that it stored after its last string
        self._unfinished: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._held: list[tuple[int, str]] = []
        self._failed_asserts: set[str] = set()
        self._lines: list[str] = []
        self._characters = 0

    def put(self, request: int, hart: int) -> None:
        """`request` is that of `Request.PRINT`."""
        place, value = divmod(request, 256)
        byte = _Byte(value, next(self._clock))
        if place:
            self._store(byte, hart, place - 1)
        else:
            self._read_buffer(hart)
            self._append(byte, hart)
        if self._held and (not self._buffered or len(self._held) > _MOST_HELD_LINES):
            self._release()

    def _store(self, byte: _Byte, hart: int, offset: int) -> None:
        if offset in self._buffered.get(hart, ()):
            self._read_buffer(hart, self._string_around(hart, offset))
        padding = self._padding.get(hart, range(0))
        if byte.value == 0 and offset == padding.stop > 0 and hart not in self._buffered:
            self._padding[hart] = range(padding.start, offset + 1)
            return
        stored = self._buffered.setdefault(hart, {})
        stored[offset] = byte
        if byte.value == ord("\n") and offset + 1 in padding:  # that was this string's end, stored first
            stored.setdefault(offset + 1, _Byte(0, byte.time))
        if byte.value == 0 or offset + 1 in stored:
            first, last = min(stored), max(stored)
            if first % PRINT_BUFFER_BYTES == 0 and last - first < len(stored) and stored[last].value == 0:
                self._read_buffer(hart)
                self._padding[hart] = range(last + 1, last + 1)

    def _string_around(self, hart: int, offset: int) -> list[int]:
        """The offsets up to the end of a string that is being overwritten, and of all that is older."""
        stored, end = self._buffered[hart], offset
        while end + 1 in stored and (stored[end].value != 0 or stored[end + 1].value == 0):
            end += 1
        return [each for each, byte in stored.items() if each <= end or byte.time < stored[offset].time]

    def _read_buffer(self, hart: int, offsets: list[int] | None = None) -> None:
        stored, time = self._buffered.pop(hart, {}), 0
        self._padding.pop(hart, None)
        for offset in sorted(offsets or stored):
            byte = stored.pop(offset)
            time = max(time, byte.time)
            self._append(_Byte(byte.value, time), hart)
        if stored:
            self._buffered[hart] = stored

    def _append(self, byte: _Byte, hart: int) -> None:
        line = self._unfinished[hart]
        if byte.value not in b"\n\0":
            line.append(byte.value)
        # A string copied into the print buffer may end with its terminator and no newline.
        if byte.value == ord("\n") or (byte.value == 0 and line) or len(line) >= _LONGEST_LINE:
            self._held.append((byte.time, self._unfinished.pop(hart).decode(errors="replace")))

    def _release(self) -> None:
        held, self._held = self._held, []
        for _, line in sorted(held, key=lambda each: each[0]):
            self._show(line)

    def _show(self, line: str) -> None:
        if _FAILED_ASSERT.match(line):  # every warp that fails it says so
            if line in self._failed_asserts:
                return
            self._failed_asserts.add(line)
        if self._characters < _KEPT_CHARACTERS:
            self._lines.append(line + "\n")
        self._characters += len(line) + 1
        if self.on_line:
            self.on_line(line)

    def finish(self) -> str:
        for hart in list(self._buffered):
            self._read_buffer(hart)
        self._release()
        for _, rest in sorted(self._unfinished.items()):
            line = rest.decode(errors="replace")
            if line and not any(whole.startswith(line) for whole in self._failed_asserts):
                self._show(line)
        self._unfinished.clear()
        dropped = self._characters - sum(map(len, self._lines))
        return "".join(self._lines) + (f"[{dropped:,} more characters were not kept]\n" if dropped else "")
