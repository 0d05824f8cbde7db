"""Gathers the bytes that threads print into lines."""

from collections import defaultdict
from collections.abc import Callable

_KEPT_CHARACTERS = 1 << 20
_LONGEST_LINE = 4096


class Console:
    """Keeps the first mebibyte of output; `on_line` sees all of it."""

    def __init__(self) -> None:
        self.on_line: Callable[[str], None] | None = None
        self._unfinished: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._lines: list[str] = []
        self._characters = 0

    def put(self, byte: int, hart: int) -> None:
        line = self._unfinished[hart]
        if byte not in b"\n\0":
            line.append(byte)
        # A string copied into the print buffer may end with its terminator and no newline.
        if byte == ord("\n") or (byte == 0 and line) or len(line) >= _LONGEST_LINE:
            self._end_line(hart)

    def _end_line(self, hart: int) -> None:
        line = self._unfinished.pop(hart).decode(errors="replace")
        if self._characters < _KEPT_CHARACTERS:
            self._lines.append(line + "\n")
        self._characters += len(line) + 1
        if self.on_line:
            self.on_line(line)

    def finish(self) -> str:
        for hart in sorted(hart for hart, line in self._unfinished.items() if line):
            self._end_line(hart)
        dropped = self._characters - sum(map(len, self._lines))
        return "".join(self._lines) + (f"[{dropped:,} more characters were not kept]\n" if dropped else "")
