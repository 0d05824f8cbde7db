"""Where simt's cycles part from the trace's."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from simt.engine.host.observer import Parts
from simt.engine.native.layout import as_numpy
from simt.engine.state.books import LogEntry
from simt.engine.state.codes import PipeStage

_BUFFER_ENTRIES = 1 << 14
_LINES_KEPT = 100


class Drift:
    """A warp's lag is its cycle of issue here less that in the trace. A change is put down to the
    instruction that waited. Figures are means over the warps, so they add up to the mean last lag."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._log = parts.machine.log
        self._log.events = parts.arena.array(LogEntry, _BUFFER_ENTRIES)
        self._log.capacity = _BUFFER_ENTRIES
        # By warp and serial number: the trace's cycle, the PC and the scope.
        self.expected: dict[tuple[int, int], tuple[int, int, int]] = {}
        self._early: list[tuple[int, int, int, int]] = []
        self._first: tuple[int, int] | None = None  # cycles here and in the trace
        self._last = (0, 0)
        self._lags: dict[int, int] = {}
        self._changes: Counter[tuple[int, int]] = Counter()

    def drain(self) -> None:
        events = as_numpy(self._log.events, LogEntry, self._log.count)
        issues = events[events["stage"] == PipeStage.ISSUE][["cycle", "core", "warp", "serial"]].tolist()
        early, self._early, warps = self._early, [], self._parts.machine.warp_count
        for index, (cycle, core, warp, serial) in enumerate(early + issues):
            if expected := self.expected.pop((number := core * warps + warp, serial), None):
                self._add(number, cycle, *expected)
            elif index >= len(early):  # it may have been issued, and not yet executed
                self._early.append((cycle, core, warp, serial))

    def _add(self, warp: int, ours: int, theirs: int, pc: int, scope: int) -> None:
        self._first = self._first or (ours, theirs)
        ours, theirs = ours - self._first[0], theirs - self._first[1]
        self._last = max(self._last[0], ours), max(self._last[1], theirs)
        self._changes[pc, scope] += ours - theirs - self._lags.get(warp, 0)
        self._lags[warp] = ours - theirs

    def summary(self) -> dict[str, Any] | None:
        self.drain()
        if not self._last[1]:
            return None
        scopes = self._parts.profiling.scopes
        stages = self._by(lambda _, scope: "/".join(scopes[scope]) if 0 <= scope < len(scopes) else "")
        return {
            "cycles": self._last[0],
            "trace_cycles": self._last[1],
            "lines": self._by(lambda pc, _: self._line(pc))[:_LINES_KEPT],
            "stages": [stage for stage in stages if stage["name"]],
        }

    def _by(self, name_of: Callable[[int, int], str]) -> list[dict[str, Any]]:
        totals: defaultdict[str, int] = defaultdict(int)
        for place, change in self._changes.items():
            if change:
                totals[name_of(*place)] += change
        largest = sorted(totals.items(), key=lambda each: -abs(each[1]))
        return [
            {"name": name, "cycles": round(total / len(self._lags), 2)} for name, total in largest if total
        ]

    def _line(self, pc: int) -> str:
        program = self._parts.program
        if source := program.own_source_at(pc):
            return f"{PurePath(source[0]).name}:{source[1]}"
        return f"{pc:#010x} {program.symbol_at(pc) or ''}".rstrip()
