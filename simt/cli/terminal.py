"""Printing. Names and text come from programs and files, so none of it is ever markup or an escape code."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, as `head` does, changes neither the work nor the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())  # for what is still buffered


@cache
def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """`text` with control characters, and those that the terminal cannot encode, spelt out."""
    encoding = sys.stdout.encoding or "utf-8"
    visible = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return Text(visible.encode(encoding, "backslashreplace").decode(encoding), style)


def say(*parts: str | Text) -> None:
    console().print(Text.assemble(*(plain(part) if isinstance(part, str) else part for part in parts)))


def complain(label: str, message: str, style: str = "bold red") -> None:
    console(stderr=True).print(Text.assemble(plain(f"{label}: ", style), plain(message)))


def say_table(rows: Iterable[Sequence[str | Text]], *, right: bool = False) -> None:
    """Aligned columns. Lines are never wrapped or cut, so that they can be searched and copied."""
    cells = [[plain(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = Text()
        for cell, width in zip(row, widths, strict=True):
            gap = " " * (width - len(cell))
            line += Text.assemble("  ", gap, cell) if right else Text.assemble("  ", cell, gap)
        line.rstrip()
        say(line)


def verdict(passed: bool) -> Text:
    return plain("pass", "green") if passed else plain("FAIL", "bold red")


class StatusHandler(logging.Handler):
    """Shows what the library says that it is doing, such as compiling the engine."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            console(stderr=True).print(plain(record.getMessage(), "dim"))
