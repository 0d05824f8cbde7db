"""How a run differs from its golden, and whether that is allowed."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np

from simt._errors import SimtError
from simt._results.check import check
from simt._results.compare import Check
from simt._results.manifest import COUNTS, fingerprint, tile_form
from simt._results.run import Run
from simt._results.tiles import Tile


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """How far a run may be from its golden. `cycles` is in percent."""

    tolerance: float = 0.0
    atol: float = 0.0
    cycles: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
            if not (is_number and value >= 0 and (name == "cycles" or math.isfinite(value))):
                kind = "a number of percent, or inf" if name == "cycles" else "a finite number"
                raise SimtError(f"cannot allow {name} = {value!r}", cure=f"give {kind}, from 0 up")

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls)]


@dataclass(frozen=True)
class Difference:
    text: str
    is_allowed: bool = False

    def __str__(self) -> str:
        return self.text + (" (allowed)" if self.is_allowed else "")


@dataclass(frozen=True, kw_only=True, repr=False)
class GoldenChange:
    """A run beside its golden. It is true if the run passed its check, or is now the golden."""

    folder: Path
    # "unchanged" or "failed"; of an update, "new" or "updated";
    # of a check, "allowed", "changed", "missing" or "damaged"
    status: str
    run: Run
    cycles_before: int | None = None
    tiles: Mapping[str, Difference] = field(default_factory=dict)  # changed, missing or new, in stage order
    details: Sequence[str] = ()

    def __bool__(self) -> bool:
        return self.status in ("unchanged", "allowed", "new", "updated")

    def __str__(self) -> str:
        words = {
            "failed": "the run failed, so the golden is left as it was",
            "allowed": "changed, within what is allowed",
            "missing": "there is no golden",
            "damaged": "the golden is damaged",
        }
        heading = words.get(self.status, self.status)
        if self.run.cycles is not None and self.status != "failed":
            heading += f", {self.run.cycles:,} cycles"
        lines = [line for detail in self.details for line in detail.splitlines()]
        return "\n  ".join([f"{self.folder.name}: {heading}", *lines])

    __repr__ = __str__


def own_tiles(run: Run) -> dict[str, Tile]:
    """The tiles, without the debug slots that only repeat one."""
    return {name: tile for name, tile in run._tiles.items() if not tile.alias_of}


def compare_with_golden(run: Run, golden: Run, folder: Path, allowance: Allowance) -> GoldenChange:
    now, before = own_tiles(run), own_tiles(golden)
    changed = [name for name in now if name in before and fingerprint(now[name]) != fingerprint(before[name])]
    checks: Mapping[str, Check] = {}
    if changed:
        checks = check(run, golden, tiles=changed, tolerance=allowance.tolerance, atol=allowance.atol).checks
    tiles = {}
    for name in now | before:
        if name not in before:
            tiles[name] = Difference(f"tile '{name}' is new")
        elif name not in now:
            tiles[name] = Difference(f"tile '{name}' is missing")
        elif name in changed:
            tiles[name] = _tile_difference(now[name], before[name], checks[name], allowance)
    differences = [*tiles.values(), *_count_differences(run, golden, allowance)]
    is_allowed = all(difference.is_allowed for difference in differences)
    return GoldenChange(
        folder=folder,
        status="unchanged" if not differences else "allowed" if is_allowed else "changed",
        run=run,
        cycles_before=golden.cycles,
        tiles=tiles,
        details=[*map(str, differences), *_first_wrong(run, checks)],
    )


def describe_failure(run: Run) -> list[str]:
    """Why a run cannot be a golden."""
    reasons = [run.message, *(finding["message"] for finding in run.findings)]
    return [*filter(None, reasons), *_first_wrong(run, run.checks)]


def _tile_difference(now: Tile, before: Tile, verdict: Check, allowance: Allowance) -> Difference:
    if tile_form(now) != tile_form(before):
        return Difference(f"tile '{now.name}' is {tile_form(now)}, and was {tile_form(before)}")
    if verdict:
        is_allowed = bool(allowance.tolerance or allowance.atol)
        return Difference(f"tile '{now.name}': largest difference {verdict.error:.3g}", is_allowed)
    return Difference(f"{verdict}" + (f"; largest difference {verdict.error:.3g}" if verdict.error else ""))


def _count_differences(run: Run, golden: Run, allowance: Allowance) -> Iterator[Difference]:
    # The other counts follow from the code, so they are held only where the cycles are held exactly.
    holds_all = allowance.cycles == 0 and run.cycles is not None
    for name in COUNTS:
        now, before = getattr(run, name), getattr(golden, name)
        if now == before:
            continue
        percent = 100 * (now - before) / before if before and now is not None else math.inf
        counts = " -> ".join("none" if count is None else f"{count:,}" for count in (before, now))
        yield Difference(
            f"{name.replace('_', ' ')} {counts}" + (f", {percent:+.3g} %" if math.isfinite(percent) else ""),
            abs(percent) <= allowance.cycles if name == "cycles" else not holds_all,
        )


def _first_wrong(run: Run, checks: Mapping[str, Check]) -> Iterator[str]:
    first = next((verdict for verdict in checks.values() if not verdict), None)
    if first is not None and first.status == "wrong" and first.flat_first is not None:
        tile = run._tile(first.tile)
        with suppress(SimtError, ValueError):
            index = [int(i) for i in np.unravel_index(first.flat_first, tile.values.shape)]
            yield f"{tile.name}{index}: {run._last_write(tile, first.flat_first)}"
