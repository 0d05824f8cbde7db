"""Writes a module's line table and its tree of inlined calls, as DWARF 4 for the assembler."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from simt.toolchain.backend.places import Origin

# Each is a tag, and then pairs of an attribute and its form. All may have children.
_NAME, _RANGES = (0x03, 0x08), (0x55, 0x17)
_UNIT, _FUNCTION, _INLINED = 1, 2, 3
_ABBREVIATIONS = {
    _UNIT: (0x11, *_NAME, *_RANGES, 0x10, 0x17, 0x11, 0x01),  # and the line table, and the ranges' base
    _FUNCTION: (0x2E, *_NAME, *_RANGES),
    _INLINED: (0x1D, *_NAME, *_RANGES, 0x58, 0x0F, 0x59, 0x0F),  # and the call's file and line
}


@dataclass(eq=False)
class _Scope:
    name: str
    call: Origin | None = None
    bounds: list[str] = field(default_factory=list)  # the labels at which its code starts and ends, in turn
    inner: dict[object, _Scope] = field(default_factory=dict)


class DebugWriter:
    """Each method returns the lines to put into the code at that point."""

    def __init__(self, source: str, files_before: int) -> None:
        self._files_before = files_before
        self._unit = _Scope(source)
        self._files: dict[str, int] = {}
        self._labels = count()
        self._open: list[_Scope] = []
        self._place: Origin | None = None

    def begin(self, place: Origin | None) -> list[str]:
        if place is None:
            return []
        self._unit.inner[place] = function = _Scope(place.function)
        return self._enter([self._unit, function]) + self.move_to(place)

    def move_to(self, place: Origin | None) -> list[str]:
        """Code that has no line of its own counts towards the line before it."""
        if place is None or place is self._place or not place.line or not self._open:
            return []
        self._place, scopes = place, self._open[:2]
        for inlined in reversed(list(place.outwards())[:-1]):
            key = inlined.function, inlined.caller
            scopes.append(scopes[-1].inner.setdefault(key, _Scope(*key)))
        return [*self._enter(scopes), f"\t.loc {self._file(place)} {place.line} 0"]

    def end(self) -> list[str]:
        return self._enter([])

    def around(self, code: str) -> str:
        """The whole module, once all its functions are printed."""
        if not self._unit.inner:
            return code
        scopes: list[_Scope] = []
        entries = list(self._entries(self._unit, _UNIT, scopes))
        abbreviations = [(number, tag, 1, *rest, 0, 0) for number, (tag, *rest) in _ABBREVIATIONS.items()]
        return "\n".join(
            [
                *(f"\t.file {number} {_string(path)}" for path, number in self._files.items()),
                code,
                '\t.section .debug_abbrev, "", @progbits\n.Labbreviations:',
                *(f"\t.byte {', '.join(map(str, row))}" for row in [*abbreviations, (0,)]),
                '\t.section .debug_info, "", @progbits\n\t.4byte .Lunit_end - .Lunit\n.Lunit:',
                "\t.2byte 4\n\t.4byte .Labbreviations\n\t.byte 4",
                *entries,
                '.Lunit_end:\n\t.section .debug_ranges, "", @progbits',
                *(f".Lranges_{n}: .4byte {', '.join(scope.bounds)}, 0, 0" for n, scope in enumerate(scopes)),
                '\t.section .debug_line, "", @progbits\n.Lline_table:\n',
            ]
        )

    def _enter(self, scopes: list[_Scope]) -> list[str]:
        changed = set(scopes) ^ set(self._open)
        if not changed:
            return []
        label, self._open = f".Lscope_{next(self._labels)}", scopes
        for scope in changed:
            scope.bounds.append(label)
        return [f"{label}:"]

    def _file(self, place: Origin) -> int:
        return self._files.setdefault(place.file, self._files_before + len(self._files) + 1)

    def _entries(self, scope: _Scope, kind: int, listed: list[_Scope]) -> Iterator[str]:
        yield f"\t.byte {kind}\n\t.asciz {_string(scope.name)}\n\t.4byte .Lranges_{len(listed)}"
        listed.append(scope)
        if kind == _UNIT:
            yield "\t.4byte .Lline_table, 0"
        elif scope.call:
            yield f"\t.uleb128 {self._file(scope.call)}, {scope.call.line}"
        for inner in scope.inner.values():
            yield from self._entries(inner, min(kind + 1, _INLINED), listed)
        yield "\t.byte 0"


def _string(text: str) -> str:
    raw = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in raw) + '"'
