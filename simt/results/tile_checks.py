"""Comparing a tile with what it should hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simt.launch.tile_spec import Tolerance
from simt.results.elements import Elements, compare_elements, relative_tolerance
from simt.results.tiles import TileRecord
from simt.support.arrays import Mask, dtype_name, is_float, shape_text
from simt.support.float_mode import ieee_arithmetic
from simt.support.packing import bits_of


@dataclass(frozen=True, kw_only=True)
class Check:
    """The verdict on one tile. It is true if the tile passed."""

    tile: str
    status: str  # "pass", "wrong", "unwritten" (what was written is right), "shape" or "type"
    message: str
    wrong: int = 0
    unwritten: int = 0
    first: tuple[int, ...] | None = None  # the first wrong element, or else the first unwritten one
    flat_first: int | None = None  # the same, as an index into the run's tile once flattened
    error: float = 0.0  # the largest finite difference
    allowed: float = 0.0  # of any element but a mask
    stage: str | None = None  # for a probe's snapshot: the stage or symbol, and which pass of it
    iteration: int | None = None

    @property
    def moment(self) -> str:
        return "" if self.stage is None else f" (at {self.stage}, iteration {self.iteration})"

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __str__(self) -> str:
        return f"tile '{self.tile}'{self.moment}: {self.message}"

    def _repr_html_(self) -> str:
        from simt.results.report.notebook import check_html

        return check_html(self)


@dataclass(frozen=True)
class Comparison:
    """The verdicts on a run's tiles, in stage order. It is true if all passed and there are no `problems`."""

    checks: Mapping[str, Check]
    problems: Sequence[str] = ()  # what fails whatever the tiles hold: the ending, findings, the cycles
    culprit: str = ""  # the first wrong element, and the store that wrote it
    unchecked: Sequence[str] = ()  # the run's tiles that the reference lacks
    first_pair: tuple[TileRecord, TileRecord] | None = field(default=None, compare=False)  # to draw a failure

    @property
    def first_failure(self) -> Check | None:
        return next((check for check in self.checks.values() if not check), None)

    def status_after(self, ending: str) -> str:
        """A run's status, given how its program ended. A bad ending explains more than a wrong tile."""
        return "mismatch" if ending == "ok" and self.first_failure is not None else ending

    def __bool__(self) -> bool:
        return not self.problems and self.first_failure is None

    def __str__(self) -> str:
        return "\n".join(filter(None, [*self.problems, self._summary(), self.culprit]))

    __repr__ = __str__  # so that a failed `assert simt.check(...)` explains itself

    def _repr_html_(self) -> str:
        from simt.results.report.notebook import comparison_html

        return comparison_html(self)

    def _summary(self) -> str:
        count = len(self.checks)
        if (first := self.first_failure) is not None:
            failures = f"{sum(not check for check in self.checks.values())} of {count} tiles failed"
            return f"{failures}; the first is '{first.tile}'{first.moment}: {first.message}"
        if self.problems:
            return "no tile differs from the reference" if count else ""
        return "the tile passes" if count == 1 else f"all {count} tiles pass"


def own_reference(tile: TileRecord) -> TileRecord | None:
    """What the kernel's host side expects of a tile. It declared the type, so that type's default holds."""
    if tile.expected is None:
        return None
    relative = relative_tolerance(tile.tolerance.relative, dtype_name(tile.values.dtype))
    return TileRecord.of(tile.name, tile.expected, Tolerance(relative, tile.tolerance.absolute))


def check_own_references(tiles: Mapping[str, TileRecord]) -> Comparison:
    wanted = filter(None, map(own_reference, tiles.values()))
    return Comparison({want.name: compare_tile(tiles[want.name], want, want.tolerance) for want in wanted})


@ieee_arithmetic()
def compare_tile(got: TileRecord, want: TileRecord, tolerance: Tolerance) -> Check:
    types = dtype_name(got.values.dtype), dtype_name(want.values.dtype)
    if got.typed and want.typed and want.address is not None and types[0] != types[1]:
        return Check(tile=got.name, status="type", message="it is {}, but {} is expected".format(*types))
    if not (elements := compare_elements(got, want, tolerance)):
        shapes = f"it is {shape_text(got.values.shape)}, but {shape_text(want.values.shape)} is expected"
        return Check(tile=got.name, status="shape", message=shapes)

    wrong, unwritten, error = elements.wrong, elements.unwritten, elements.error
    if wrong.any():
        status, first, message = "wrong", _first(wrong), _describe_wrong(elements)
        message += f"; {_describe_unwritten(unwritten)}" if unwritten.any() else ""
        message += _advice(got, want, tolerance, elements)
    elif unwritten.any():
        status, first, message = "unwritten", _first(unwritten), _describe_unwritten(unwritten)
    else:
        status, first, message = "pass", None, _describe_pass(elements)
    return Check(
        tile=got.name,
        status=status,
        message=message,
        wrong=int(wrong.sum()),
        unwritten=int(unwritten.sum()),
        first=first,
        flat_first=None
        if first is None
        else stored_index(got, elements.got, int(np.ravel_multi_index(first, wrong.shape))),
        error=error,
        allowed=float(elements.allowed.min()),
    )


def _first(mask: Mask) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))


def stored_index(tile: TileRecord, as_compared: TileRecord, place: Any) -> Any:
    """A flat index of the tile as it was compared, or an array of them, as one of the tile itself."""
    if tile.typed:
        return place
    if as_compared.by_rows:
        row, column = divmod(place, width := as_compared.values.shape[-1])
        place = (row // 2 * width + column) * 2 + row % 2
    return place * bits_of(as_compared.values.dtype) // 8 // tile.values.itemsize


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


def _describe_pass(elements: Elements) -> str:
    if not elements.error:
        return "exact"
    allowed = elements.allowed.flat[(elements.difference == elements.error).argmax()]
    return f"max error {elements.error:.1e}, allowed {allowed:.1e}"


def _describe_wrong(elements: Elements) -> str:
    got, want, wrong = elements.got, elements.want, elements.wrong
    at = _first(wrong)
    actual, expected = number_text(got.values[at]), number_text(want.values[at])
    if got.values.dtype == want.values.dtype and (actual == expected or not (got.typed or want.typed)):
        actual, expected = f"{actual} ({_hex(got.values[at])})", f"{expected} ({_hex(want.values[at])})"
    elif actual == expected:
        actual, expected = number_text(got.values[at], 17), number_text(want.values[at], 17)
    if got.written[at] and not want.written[at]:
        expected = "no write"
    elif elements.allowed[at]:
        expected += f" +/- {elements.allowed[at]:.1e}"
    count = f"{wrong.sum():,} of {wrong.size:,} wrong{_region(wrong)}"
    return f"{count}, first at {_position(at)}: got {actual}, expected {expected}"


def _advice(got: TileRecord, want: TileRecord, tolerance: Tolerance, elements: Elements) -> str:
    """Why the check was as strict as it was, where the user did not choose that."""
    if tolerance != Tolerance() or not (elements.wrong & elements.got.written & elements.want.written).any():
        return ""
    if not want.typed:
        has_nan = (elements.wrong & np.isnan(elements.difference)).any()
        apart = "some are NaN" if has_nan else f"they are up to {elements.error:.1e} apart"
        read = "fp32" if not got.typed else dtype_name(got.values.dtype)
        return f"; with no type and no tolerance, a slot is compared bit for bit (as {read}, {apart})"
    if got.typed and is_float(got.values.dtype) and got.values.itemsize == 2 < want.values.itemsize:
        mine, theirs = dtype_name(got.values.dtype), dtype_name(want.values.dtype)
        return f"; the tile is {mine}, and is held to the tolerance of its {theirs} reference"
    return ""


def _hex(value: Any) -> str:
    return f"0x{value.tobytes()[::-1].hex()}"


def _describe_unwritten(unwritten: Mask) -> str:
    if unwritten.all():
        return "never written"
    count = f"{unwritten.sum():,} of {unwritten.size:,} never written{_region(unwritten)}"
    return f"{count}, first at {_position(_first(unwritten))}"


def number_text(value: Any, digits: int = 8) -> str:
    return f"{float(value):.{digits}g}" if is_float(value.dtype) else str(int(value))
