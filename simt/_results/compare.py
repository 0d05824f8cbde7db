"""Comparing a tile with what it should hold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simt._arrays import Array, Mask, dtype_name, is_float, shape_text
from simt._job import Tolerance
from simt._results.tiles import Tile, reshaped

# Of the largest magnitude. The 16-bit types get one unit in the last place; integers must be equal.
_DEFAULT_TOLERANCE = {"f64": 1e-5, "f32": 1e-5, "f16": 2.0**-10, "bf16": 2.0**-7}


@dataclass(frozen=True, kw_only=True)
class Check:
    """The verdict on one tile. It is true if the tile passed."""

    tile: str
    status: str  # "pass", "wrong", "unwritten" (what was written is right) or "shape"
    message: str
    wrong: int = 0
    unwritten: int = 0
    first: tuple[int, ...] | None = None  # the first wrong element, or else the first unwritten one
    flat_first: int | None = None  # the same, as an index into the run's tile once flattened
    error: float = 0.0  # the largest finite difference
    allowed: float = 0.0
    stage: str | None = None  # for a probe's snapshot: the stage or symbol, and which pass of it
    iteration: int | None = None

    @property
    def _moment(self) -> str:
        return "" if self.stage is None else f" (at {self.stage}, iteration {self.iteration})"

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __str__(self) -> str:
        return f"tile '{self.tile}'{self._moment}: {self.message}"


@dataclass(frozen=True)
class Comparison:
    """The verdicts on several tiles, in stage order. It is true if all passed."""

    checks: Mapping[str, Check]

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks.values() if not check), None)

    def __bool__(self) -> bool:
        return self.first_failure is None

    def __str__(self) -> str:
        count = len(self.checks)
        if (first := self.first_failure) is None:
            return "the tile passes" if count == 1 else f"all {count} tiles pass"
        failures = sum(not check for check in self.checks.values())
        return (
            f"{failures} of {count} tiles failed; the first is '{first.tile}'{first._moment}: {first.message}"
        )

    __repr__ = __str__  # so that a failed `assert simt.check(...)` explains itself


def relative_tolerance(chosen: float | None, dtype: str) -> float:
    return _DEFAULT_TOLERANCE.get(dtype, 0.0) if chosen is None else chosen


def compare(got: Tile, want: Tile, tolerance: Tolerance) -> Check:
    stored_bytes = got.values.itemsize
    if not (pair := aligned(got, want)):
        shapes = f"it is {shape_text(got.values.shape)}, but {shape_text(want.values.shape)} is expected"
        return Check(tile=got.name, status="shape", message=shapes)
    got, want = pair

    relative = relative_tolerance(tolerance.relative, dtype_name(got.values.dtype))
    with np.errstate(all="ignore"):
        expected = want.values.astype(np.float64)
        largest = np.abs(expected).max(initial=0.0, where=want.written & np.isfinite(expected))
        allowed = float(tolerance.absolute + relative * largest)
        difference = absolute_difference(got.values, want.values)
    wrong = wrong_elements(got, want, difference, allowed)
    unwritten = want.written & ~got.written
    error = float(difference.max(initial=0.0, where=got.written & want.written & np.isfinite(difference)))

    if wrong.any():
        status, first, message = "wrong", _first(wrong), _describe_wrong(got, want, wrong, allowed)
        message += f"; {_describe_unwritten(unwritten)}" if unwritten.any() else ""
    elif unwritten.any():
        status, first, message = "unwritten", _first(unwritten), _describe_unwritten(unwritten)
    else:
        status, first = "pass", None
        message = f"max error {error:.1e}, allowed {allowed:.1e}" if error else "exact"
    return Check(
        tile=got.name,
        status=status,
        message=message,
        wrong=int(wrong.sum()),
        unwritten=int(unwritten.sum()),
        first=first,
        flat_first=None if first is None else _offset(got, first) // stored_bytes,
        error=error,
        allowed=allowed,
    )


def aligned(got: Tile, want: Tile) -> tuple[Tile, Tile] | None:
    """The two tiles in one shape, if they have one."""
    if not got.typed:
        got = _reinterpreted(got, want)
    shape = _common_shape(got, want)
    return (reshaped(got, shape), reshaped(want, shape)) if shape else None


def wrong_elements(got: Tile, want: Tile, difference: Array, allowed: float) -> Mask:
    with np.errstate(all="ignore"):
        actual, expected = got.values.astype(np.float64), want.values.astype(np.float64)
    same = (difference <= allowed) | (np.isinf(actual) & (actual == expected))
    same |= np.isnan(actual) & np.isnan(expected)
    wrong: Mask = got.written & ~(same & want.written)
    return wrong


def absolute_difference(actual: Array, expected: Array) -> Array:
    difference: Array = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    if not is_float(actual.dtype) and not is_float(expected.dtype):
        # 64-bit integers that differ may round to the same float.
        difference = np.maximum(difference, actual != expected)
    return difference


def _reinterpreted(slot: Tile, want: Tile) -> Tile:
    """An untyped slot's bytes as the expected type. A 64-bit reference stands for its 32-bit kin."""
    dtype: np.dtype[Any] = want.values.dtype
    if dtype.itemsize == 8:
        dtype = np.dtype(f"{dtype.kind}4")
    per_word = 4 // dtype.itemsize
    values, written = slot.values.view(dtype), slot.written.repeat(per_word)
    if 0 < values.size - want.values.size < per_word:
        values, written = values[: want.values.size], written[: want.values.size]
    return replace(slot, values=values, written=written)


def _common_shape(got: Tile, want: Tile) -> tuple[int, ...] | None:
    """A flat tile takes the other's shape. An untyped slot ends at its last write, so it may be short."""
    for flat, other in ((got, want), (want, got)):
        size, room = flat.values.size, other.values.size
        if flat.values.ndim == 1 and (size == room or (size < room and not flat.typed)):
            return other.values.shape
    return want.values.shape if got.values.squeeze().shape == want.values.squeeze().shape else None


def _first(mask: Mask) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))


def _offset(tile: Tile, index: tuple[int, ...]) -> int:
    return int(np.ravel_multi_index(index, tile.values.shape)) * tile.values.itemsize


def _position(index: tuple[int, ...]) -> str:
    if len(index) == 1:
        return f"element {index[0]}"
    return (f"{list(index[:-2])}, " if len(index) > 2 else "") + f"row {index[-2]}, column {index[-1]}"


def _region(mask: Mask) -> str:
    """Where several bad elements lie, when that is only a part of a matrix: it hints at a warp or a lane."""
    if mask.ndim != 2 or mask.sum() < 2:
        return ""
    spans = []
    for axis, word in ((1, "row"), (0, "column")):
        hit = np.flatnonzero(mask.any(axis=axis))
        if hit.size == 1:
            spans.append(f"{word} {hit[0]}")
        elif hit[-1] - hit[0] + 1 < mask.shape[1 - axis]:
            spans.append(f"{word}s {hit[0]}-{hit[-1]}")
    return f" (all in {', '.join(spans)})" if spans else ""


def _describe_wrong(got: Tile, want: Tile, wrong: Mask, allowed: float) -> str:
    at = _first(wrong)
    expected = f"expected {number_text(want.values[at])}" if want.written[at] else "expected no write"
    margin = f" +/- {allowed:.1e}" if allowed and want.written[at] else ""
    count = f"{wrong.sum():,} of {wrong.size:,} wrong{_region(wrong)}"
    return f"{count}, first at {_position(at)}: got {number_text(got.values[at])}, {expected}{margin}"


def _describe_unwritten(unwritten: Mask) -> str:
    if unwritten.all():
        return "never written"
    count = f"{unwritten.sum():,} of {unwritten.size:,} never written{_region(unwritten)}"
    return f"{count}, first at {_position(_first(unwritten))}"


def number_text(value: Any, digits: int = 8) -> str:
    return f"{float(value):.{digits}g}" if is_float(value.dtype) else str(int(value))
