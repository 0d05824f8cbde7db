"""How a run differs from its golden, and whether that is allowed."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from simt.results.diff.tiles import tile_diff
from simt.results.manifest import COUNTS, fingerprint
from simt.results.run import Run, cycles_text
from simt.support.errors import SimtError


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
    culprit: str = ""  # the first wrong tile and element, and the store that wrote it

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
            heading += f", {cycles_text(self.run)} cycles"
        lines = [line for detail in (*self.details, self.culprit) for line in detail.splitlines()]
        return "\n  ".join([f"{self.folder.name}: {heading}", *lines])

    __repr__ = __str__


def compare_with_golden(run: Run, golden: Run, folder: Path, allowance: Allowance) -> GoldenChange:
    now, before = run.own_tiles, golden.own_tiles
    tiles, verdicts = {}, []
    for name in now | before:
        if name not in before:
            tiles[name] = Difference(f"tile '{name}' is new")
        elif name not in now:
            tiles[name] = Difference(f"tile '{name}' is missing")
        elif now[name].form != before[name].form and (now[name].typed or before[name].typed):
            forms = f"{before[name].form} -> {now[name].form}"
            tiles[name] = Difference(f"tile '{name}': {forms}")
        elif fingerprint(now[name]) != fingerprint(before[name]):
            verdicts.append(run.check_tile(before[name], allowance.tolerance, allowance.atol))
            is_allowed = bool(verdicts[-1] and (allowance.tolerance or allowance.atol))
            tiles[name] = Difference(
                f"tile '{name}': {tile_diff(name, before[name], now[name]).message}", is_allowed
            )
    differences = [*tiles.values(), *_count_differences(run, golden, allowance)]
    if run.stopped != golden.stopped:
        differences.append(Difference(f"only {'the run' if run.stopped else 'the golden'} was stopped early"))
    is_allowed = all(difference.is_allowed for difference in differences)
    first = next((verdict for verdict in verdicts if not verdict), None)
    return GoldenChange(
        folder=folder,
        status="unchanged" if not differences else "allowed" if is_allowed else "changed",
        run=run,
        cycles_before=golden.cycles,
        tiles=tiles,
        details=[str(difference) for difference in differences],
        culprit="" if first is None else f"the first wrong stage is {first}\n{run.culprit(first)}",
    )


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
