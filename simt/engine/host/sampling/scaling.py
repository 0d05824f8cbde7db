"""The counters and profile of a sampled run: each gap counts as more of the window before it."""

from typing import Any

import numpy as np

from simt.engine.host.observer import Parts
from simt.engine.host.profile.counters import read_counters

Totals = dict[str, Any]  # numbers, arrays of them, and further such dictionaries


def _plus(left: Any, right: Any, weight: float) -> Any:
    """Totals only ever gain keys and rows, so `right` may lack some of `left`'s, or the other way round."""
    if isinstance(left, dict) or isinstance(right, dict):
        left, right = left or {}, right or {}
        return {key: _plus(left.get(key, 0), right.get(key, 0), weight) for key in left | right}
    first, second = np.asarray(left, np.float64), weight * np.asarray(right)
    if not (first.ndim and second.ndim) or len(first) == len(second):
        return first + second
    shorter, longer = sorted((first, second), key=len)
    return np.concatenate([longer[: len(shorter)] + shorter, longer[len(shorter) :]])


def _rounded(totals: Any, like: Any) -> Any:
    if isinstance(like, dict):
        return {key: _rounded(totals[key], value) for key, value in like.items()}
    whole = np.maximum(totals, 0).round().astype(np.int64)
    return whole if isinstance(like, np.ndarray) else whole.tolist()


class ScaledBooks:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._edge: Totals = {}  # at the last start or end of a window
        self._edge_at = 0
        self._window: Totals = {}  # what the last one added in a cycle
        self._correction: Totals = {}

    def open_window(self, now: int, follows_gap: bool) -> None:
        if now != self._edge_at:
            added, cycles = self._advance(now)
            if follows_gap:
                self._correction = _plus(_plus(self._correction, self._window, cycles), added, -1)

    def close_window(self, now: int) -> None:
        added, cycles = self._advance(now)
        self._window = _plus({}, added, 1 / cycles)

    def totals(self, now: int, ends_in_gap: bool, cycles: int) -> Totals:
        """For a run that ended `now` by the machine's clock, and is estimated at `cycles`."""
        self.open_window(now, ends_in_gap)
        scaled = _rounded(_plus({}, _plus(self._edge, self._correction, 1), cycles / now), self._edge)
        counters, exact = scaled["counters"], read_counters(self._parts.machine, None)
        if "gemmini" in exact:
            exact["gemmini"] = counters["gemmini"] | exact["gemmini"]
        return {**scaled, "counters": counters | exact}

    def _advance(self, now: int) -> tuple[Totals, int]:
        machine, last, last_at = self._parts.machine, self._edge, self._edge_at
        self._edge, self._edge_at = {"counters": read_counters(machine, now)}, now
        if machine.is_profiled:
            self._edge["profile"] = self._parts.profiling.totals(now)
        return _plus(self._edge, last, -1), now - last_at
