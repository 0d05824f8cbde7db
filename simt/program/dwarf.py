"""Finds source lines and inlined calls in DWARF debug information.

It only decorates messages and reports, so where it is missing or damaged the answer is "unknown".
"""

from __future__ import annotations

import io
import logging
import posixpath
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from simt.program.names import plain_name


class Frame(NamedTuple):
    function: str
    file: str
    line: int


class _Line(NamedTuple):
    start: int
    end: int
    file: str
    line: int


class _CodeScope(NamedTuple):
    """A function's code, or one inlined copy of it and the place of that call."""

    function: str
    ranges: list[range]
    call: tuple[str, int]
    inlined: list[_CodeScope]


class DebugInfo:
    """The debug information of an ELF file, each part parsed when it is first needed."""

    def __init__(self, image: bytes) -> None:
        self._image = image

    def source_at(self, pc: int) -> tuple[str, int] | None:
        index = bisect_right(self._lines, pc, key=lambda line: line.start) - 1
        if index < 0 or pc >= self._lines[index].end:
            return None
        return self._lines[index].file, self._lines[index].line

    def inline_stack(self, pc: int) -> tuple[Frame, ...]:
        around, scopes = [], self._functions
        while scope := next((s for s in scopes if any(pc in span for span in s.ranges)), None):
            around.append(scope)
            scopes = scope.inlined
        frames, place = [], self.source_at(pc)
        for scope in reversed(around):
            if place and place[1]:
                frames.append(Frame(scope.function, *place))
            place = scope.call
        return tuple(frames)

    @cached_property
    def _units(self) -> list[_Unit]:
        from elftools.common.exceptions import ELFCompressionError
        from elftools.elf.elffile import ELFFile

        if not self._image.startswith(b"\x7fELF"):
            return []
        units, problem = [], ""
        try:
            dwarf = ELFFile(io.BytesIO(self._image)).get_dwarf_info(relocate_dwarf_sections=False)
            for unit in dwarf.iter_CUs():
                with suppress(Exception):
                    units.append(_Unit(dwarf, unit))
        except ELFCompressionError:
            problem = (
                "is compressed with zstd or another unknown method; link with --compress-debug-sections=zlib"
            )
        except Exception:  # pyelftools meets damage with errors of many types
            problem = "is damaged; build the program again"
        if problem:
            logging.getLogger("simt").warning(
                "note: source lines are missing: the debug information %s", problem
            )
        return units

    @cached_property
    def _lines(self) -> list[_Line]:
        lines: list[_Line] = []
        for unit in self._units:
            with suppress(Exception):
                lines += unit.lines()
        return sorted(lines)

    @cached_property
    def _functions(self) -> list[_CodeScope]:
        functions: list[_CodeScope] = []
        for unit in self._units:
            with suppress(Exception):
                functions += unit.scopes(unit.root)
        return functions


@lru_cache(maxsize=4)
def debug_info(image: bytes) -> DebugInfo:
    """Kept here and not in the `Program`, which therefore stays cheap to pickle."""
    return DebugInfo(image)


class _Unit:
    """One compilation unit."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self.root = unit.get_top_DIE()
        self._dwarf = dwarf
        self._unit = unit
        self._line_program = dwarf.line_program_for_CU(unit)

        # Before DWARF 5, files count from 1 and the compiler's folder is not listed.
        is_old = self._line_program["version"] < 5
        folders = [_text(folder) for folder in self._line_program["include_directory"]]
        if is_old:
            folders.insert(0, "")
        home = _text(_attribute(self.root, "DW_AT_comp_dir", b""))
        self._files = {
            number: posixpath.normpath(
                posixpath.join(home, folders[file.dir_index] if file.dir_index else "", _text(file.name))
            )
            for number, file in enumerate(self._line_program["file_entry"], start=int(is_old))
        }

    def lines(self) -> Iterator[_Line]:
        states = [entry.state for entry in self._line_program.get_entries() if entry.state]
        for state, following in pairwise(states):
            if state.line and not state.end_sequence and state.address < following.address:
                yield _Line(state.address, following.address, self._files[state.file], state.line)

    def scopes(self, parent: Any) -> Iterator[_CodeScope]:
        for entry in parent.iter_children():
            if entry.tag not in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine"):
                yield from self.scopes(entry)
            elif ranges := list(self._ranges(entry)):
                file = self._files.get(_attribute(entry, "DW_AT_call_file", -1), "")
                call = file, _attribute(entry, "DW_AT_call_line", 0)
                yield _CodeScope(_function_name(entry), ranges, call, list(self.scopes(entry)))

    def _ranges(self, entry: Any) -> Iterator[range]:
        if high := entry.attributes.get("DW_AT_high_pc"):
            low = _attribute(entry, "DW_AT_low_pc", 0)
            yield range(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)
        elif listed := entry.attributes.get("DW_AT_ranges"):
            base = _attribute(self.root, "DW_AT_low_pc", 0)
            for item in self._dwarf.range_lists().get_range_list_at_offset(listed.value, self._unit):
                if hasattr(item, "base_address"):
                    base = item.base_address
                else:
                    start = 0 if item.is_absolute else base
                    yield range(start + item.begin_offset, start + item.end_offset)


def _function_name(entry: Any) -> str:
    # An inlined copy points at the definition, which may point at the declaration.
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if "DW_AT_name" not in entry.attributes and link in entry.attributes:
            entry = entry.get_DIE_from_attribute(link)
    name = _attribute(entry, "DW_AT_name", None) or _attribute(entry, "DW_AT_linkage_name", b"?")
    return plain_name(_text(name))


def _attribute(entry: Any, name: str, default: Any) -> Any:
    return entry.attributes[name].value if name in entry.attributes else default


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")
