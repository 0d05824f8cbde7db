"""C++ lines that remember where in the Python they came from."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from simt.lang.ir.places import Place
from simt.lang.ir.values import Atom


class Line(NamedTuple):
    depth: int
    text: str
    place: Place


class CppWriter:
    """The lines so far, and the values that have a name where they end."""

    def __init__(self, place: Place) -> None:
        self.lines: list[Line] = []
        self.place = place
        self.names: dict[Atom, str] = {}
        self._depth = self._count = 0

    def write(self, text: str) -> None:
        self.lines.append(Line(self._depth, text, self.place))

    def new_name(self, hint: str) -> str:
        """Only these end in an underscore and a number, so they clash with nothing."""
        self._count += 1
        return f"{identifier(hint)}_{self._count}"

    @contextmanager
    def nested(self, opening: str, closing: str | None = "}") -> Iterator[None]:
        place, known = self.place, len(self.names)
        self.write(opening)
        self._depth += 1
        yield
        self._depth -= 1
        self.place = place
        while len(self.names) > known:
            self.names.popitem()
        if closing:
            self.write(closing)


def identifier(text: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40]
    return plain if plain[:1].isalpha() else f"t{plain}"


def quoted(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'


def for_compiler(lines: Iterable[Line]) -> Iterator[str]:
    """Each line under a directive that gives it its Python line."""
    for line in lines:
        yield f"#line {line.place.line} {quoted(line.place.file)}"
        yield "  " * line.depth + line.text


def for_reader(lines: Iterable[Line]) -> Iterator[str]:
    """The lines, with each Python statement as a comment where its code starts."""
    seen = set()
    for line in lines:
        indent = "  " * line.depth
        if line.place not in seen:
            seen.add(line.place)
            quote = f"{Path(line.place.file).name}:{line.place.line}: {line.place.text}"
            yield f"{indent}// " + "".join(c if " " <= c <= "~" and c != "\\" else "." for c in quote)
        yield indent + line.text
