"""Printing. Names and text come from programs and files, so none of it is ever markup or an escape code."""

import logging
import os
import re
import sys
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import cache

from rich.console import Console
from rich.table import Table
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


def say_table(rows: Iterable[Sequence[str | Text]], *, right: Container[int] | bool = False) -> None:
    """`right` aligns all columns, or those that it lists. Lines stay whole, to be searched and copied."""
    table = Table.grid(padding=(0, 0, 0, 2), collapse_padding=False, pad_edge=True)
    for row in rows:
        table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    for index, column in enumerate(table.columns):
        column.no_wrap = True
        column.justify = "right" if right is True or (right and index in right) else "left"
    for segments in console().render_lines(table, console().options.update_width(sys.maxsize), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        say(line)


def first_few(items: Sequence[object], most: int, separator: str) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(map(str, items[:most])) + more


def verdict(passed: bool) -> Text:
    return plain("pass", "green") if passed else plain("FAIL", "bold red")


class StatusHandler(logging.Handler):
    """Shows what the library says that it is doing, such as compiling the engine."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            console(stderr=True).print(plain(record.getMessage(), "dim"))
