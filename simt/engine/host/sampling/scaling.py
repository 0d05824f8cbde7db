"""The counters and profile of a sampled run: each gap counts as more of the window before it."""

from typing import Any, NamedTuple

import numpy as np

from simt.engine.host.observer import Parts
from simt.engine.host.profile.counters import read_counters

Totals = dict[str, Any]  # numbers, arrays of them, and further such dictionaries


class _Edge(NamedTuple):
    """The start or end of a window."""

    cycle: int
    totals: Totals


def _combined(*terms: tuple[float, Any]) -> Any:
    """A weighted sum. Totals gain keys and rows as the run goes on, so the first term has them all."""
    first = terms[0][1]
    if isinstance(first, dict):
        return {
            key: _combined(*((weight, each[key]) for weight, each in terms if key in each)) for key in first
        }
    if isinstance(first, int | float):
        return sum(weight * each for weight, each in terms)
    total = np.zeros(np.shape(first))
    for weight, each in terms:
        total[: len(each)] += weight * np.asarray(each)
    return total


def _rounded(totals: Any, like: Any) -> Any:
    if isinstance(like, dict):
        return {key: _rounded(totals[key], value) for key, value in like.items()}
    whole = np.maximum(totals, 0).round().astype(np.int64)
    return whole if isinstance(like, np.ndarray) else whole.tolist()


class ScaledBooks:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._opened = self._closed = _Edge(0, {})  # of the last window
        self._correction: Totals = {}

    def open_window(self, now: int, follows_gap: bool) -> None:
        start, end = self._opened, self._closed
        self._opened = end if now == end.cycle else self._edge(now)
        if follows_gap:
            repeats = (now - end.cycle) / (end.cycle - start.cycle)
            self._correction = _combined(
                (-1, self._opened.totals),
                (repeats + 1, end.totals),
                (-repeats, start.totals),
                (1, self._correction),
            )

    def close_window(self, now: int) -> None:
        self._closed = self._edge(now)

    def totals(self, now: int, ends_in_gap: bool, cycles: int) -> Totals:
        """For a run that ended `now` by the machine's clock, and is estimated at `cycles`."""
        self.open_window(now, ends_in_gap)
        measured, stretch = self._opened.totals, cycles / now
        scaled = _rounded(_combined((stretch, measured), (stretch, self._correction)), measured)
        counters, exact = scaled["counters"], read_counters(self._parts.machine, None)
        if "gemmini" in exact:
            exact["gemmini"] = counters["gemmini"] | exact["gemmini"]
        return {**scaled, "counters": counters | exact}

    def _edge(self, now: int) -> _Edge:
        machine = self._parts.machine
        profile = {"profile": self._parts.profiling.totals(now)} if machine.is_profiled else {}
        return _Edge(now, {"counters": read_counters(machine, now), **profile})
