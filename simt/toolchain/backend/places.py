"""Source lines and inlined calls, read from LLVM's debug metadata."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from simt.support.errors import SimtError
from simt.target.sdk import SDK

_NODE = re.compile(r"^ *(!\d+) = (?:distinct )?(!DI.*)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]*)')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")
_MANUAL = "write it another way; on Vortex, `--reconverge manual` leaves all of the code to clang"


@dataclass(frozen=True, eq=False)
class Origin:
    """A line of a function, and the call that was inlined to bring it here."""

    function: str
    file: str
    line: int
    caller: Origin | None

    def outwards(self) -> Iterator[Origin]:
        place: Origin | None = self
        while place:
            yield place
            place = place.caller


class DebugMetadata:
    """The places of one module. Equal references give the same object."""

    def __init__(self, module: str) -> None:
        self._nodes = dict(_NODE.findall(module))
        self._known: dict[str, Origin | None] = {}

    def at(self, reference: str) -> Origin | None:
        """`reference` is a node's number, as in `!7`, or its text."""
        if reference not in self._known:
            self._known[reference] = self._read(reference)
        return self._known[reference]

    def of_statement(self, statement: str) -> Origin | None:
        found = re.search(r"!dbg (!\d+)", statement)
        return self.at(found[1]) if found else None

    def _read(self, reference: str) -> Origin | None:
        node = self._fields(reference)
        scope = function = node if "spFlags" in node else self._fields(node.get("scope", ""))
        while function and "spFlags" not in function:
            function = self._fields(function.get("scope", ""))
        if not function:
            return None
        file = self._fields(scope.get("file", ""))
        path = posixpath.join(unquote(file.get("directory", "")), unquote(file.get("filename", "")))
        name = unquote(function.get("name") or function.get("linkageName", ""))
        return Origin(name, path, int(node.get("line", 0)), self.at(node.get("inlinedAt", "")))

    def _fields(self, reference: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(reference, reference)))


def unquote(text: str) -> str:
    """The value of one of LLVM's strings or names."""
    raw = text.removeprefix('"').removesuffix('"').encode()
    plain = _ESCAPE.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), raw)
    return plain.decode(errors="surrogateescape")


def refusal(what: str, place: Origin | None, cure: str = _MANUAL) -> SimtError:
    """The error for something that cannot be compiled, at the user's own line."""
    lines = [each for each in place.outwards() if each.line] if place else []
    own = [each for each in lines if not each.file.startswith(str(SDK))] or lines
    return SimtError(f"cannot compile {what}", f"{own[0].file}:{own[0].line}" if own else "", cure)
