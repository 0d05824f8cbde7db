"""The kernel's source, as the page lists it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath
from typing import TypeAlias

Place: TypeAlias = tuple[str, int]  # a file's name, and a line

_MAX_WHOLE_LINES = 1500
_CONTEXT_LINES = 5
_MAX_LINE_CHARACTERS = 1000


def file_name(path: str) -> str:
    return PureWindowsPath(path).name


def places_in(text: str, sources: Mapping[str, str]) -> list[Place]:
    """The lines of the kernel's own files that a message names, in its order."""
    names = "|".join(map(re.escape, sources))
    found = re.findall(rf"(?<![\w.-])({names}):(\d{{1,9}})", text) if names else []
    return [(name, int(line)) for name, line in found]


def describe_sources(
    sources: Mapping[str, str], places: Iterable[Place]
) -> list[tuple[str, list[tuple[int, str]]]]:
    """Each file's name and numbered lines. Of a long file, only those near `places`."""
    near = {
        (name, line + step)
        for name, line in set(places)
        for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    }
    listings = []
    for name, text in sources.items():
        lines = text.rstrip().split("\n")
        is_whole = len(lines) <= _MAX_WHOLE_LINES
        shown = [
            (number, _cut(line)) for number, line in enumerate(lines, 1) if is_whole or (name, number) in near
        ]
        listings += [(name, shown)] if shown else []
    return listings


def _cut(line: str) -> str:
    return line if len(line) <= _MAX_LINE_CHARACTERS else f"{line[:_MAX_LINE_CHARACTERS]}\u2026"
