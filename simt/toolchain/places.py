"""Where in the user's files each line of some assembly text came from."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from simt.toolchain.diagnostics import quote_line

_STRING = r'"((?:[^"\\]|\\.)*)"'
_MARKER = re.compile(rf"# (\d+) {_STRING}")
_FILE = re.compile(rf"\s*\.file\s+(\d+)\s+{_STRING}(?:\s+{_STRING})?")
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+([1-9]\d*)")


class WrittenAt(NamedTuple):
    file: str
    line: int  # 0 if it is not known

    def __str__(self) -> str:
        return quote_line(self.file, str(self.line)) if self.line else self.file


class AssemblyLine(NamedTuple):
    text: str
    place: WrittenAt


def written_lines(text: str, source: Path) -> Iterator[AssemblyLine]:
    """Of assembly that somebody wrote, which may have been through the preprocessor."""
    file, number = str(source), 1
    for line in text.split("\n"):
        if marker := _MARKER.match(line):
            file, number = _path(marker[2]), int(marker[1])
        else:
            yield AssemblyLine(line, WrittenAt(file, number))
            number += 1


def compiled_lines(text: str, source: Path) -> Iterator[AssemblyLine]:
    """Of a compiler's assembly, by its .file and .loc lines."""
    files: dict[str, str] = {}
    place = WrittenAt(str(source), 0)
    for line in text.split("\n"):
        if location := _LOCATION.match(line):
            place = WrittenAt(files.get(location[1], place.file), int(location[2]))
        elif file := _FILE.match(line):
            files[file[1]] = str(Path(_path(file[2]), _path(file[3] or "")))
        yield AssemblyLine(line, place)


def relocated(diagnostics: str, file: Path, places: Sequence[WrittenAt]) -> str:
    """The assembler's complaints about `file`, with each of its lines replaced by that line's place."""

    def moved(found: re.Match[str]) -> str:
        place = places[min(int(found[1]), len(places)) - 1]
        return f"{place.file if place.line else '<unknown>'}:{place.line}:"

    return re.sub(rf"^{re.escape(str(file))}:(\d+):", moved, diagnostics, flags=re.MULTILINE)


def _path(string: str) -> str:
    """Markers spell a path as a C string."""
    return os.fsdecode(os.fsencode(string).decode("unicode_escape").encode("latin-1"))
