"""simt.compare, and the `RunDiff` that it returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from simt.results.diff.cycles import (
    CountDiff,
    as_estimates,
    cause_diffs,
    line_diffs,
    stage_diffs,
    total_diffs,
)
from simt.results.diff.settings import SettingDiff, is_same_code, setting_diffs, unrecorded
from simt.results.diff.sources import source_diff
from simt.results.diff.tiles import TileDiff, tile_diffs
from simt.results.opening import open_run
from simt.results.records.sampling import ABOUT, can_be_told_apart, interval_of
from simt.results.run import Run, cycles_text, sampling_text
from simt.support.arrays import FilePath
from simt.support.float_mode import ieee_arithmetic

_NAMES_SHOWN = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class RunDiff:
    """What changed from run `a` to run `b`. Stages, causes and lines have the largest change first."""

    a: Run
    b: Run
    settings: Sequence[SettingDiff]
    source_diff: str
    totals: Sequence[CountDiff]
    stages: Sequence[CountDiff]
    causes: Sequence[CountDiff]
    lines: Sequence[CountDiff]
    tiles: Sequence[TileDiff]
    notes: Sequence[str]  # what could not be compared, and why

    @property
    def same_tiles(self) -> bool:
        """Whether there are tiles, and both runs left the same bits in each."""
        return bool(self.tiles) and all(tile.status == "same" for tile in self.tiles)

    @property
    def is_within_bounds(self) -> bool:
        """Whether a run is an estimate, and the cycles changed by no more than the two bounds together."""
        runs = self.a, self.b
        if not (any(run.is_estimate for run in runs) and all(run.has_true_cycles for run in runs)):
            return False
        return not can_be_told_apart(*(interval_of(run.cycles or 0, run.cycles_error) for run in runs))

    def __str__(self) -> str:
        problems = [
            f"{label}: {problem.splitlines()[0]}"
            for label, run in (("A", self.a), ("B", self.b))
            for problem in run.problems()[:1]
        ]
        return "\n".join([f"{self._on_cycles()}; {self._on_tiles()}", *problems])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from simt.results.report.notebook import diff_html

        return diff_html(self)

    def _on_cycles(self) -> str:
        cycles = next((total for total in self.totals if total.name == "cycles"), None)
        if cycles is None:
            return "the cycles cannot be compared"
        change = percent_text(cycles) + ", which is within the bounds" * self.is_within_bounds
        return f"cycles {cycles_text(self.a)} -> {cycles_text(self.b)} ({change})"

    def _on_tiles(self) -> str:
        if not self.tiles:
            return "neither run has a tile"
        others = [tile.name for tile in self.tiles if tile.status != "same"]
        if not others:
            return "no tile differs"
        if len(others) == 1:
            return f"tile '{others[0]}' differs"
        return f"{len(others)} of {len(self.tiles)} tiles differ, first '{others[0]}'"


def percent_text(count: CountDiff) -> str:
    if not count.change:
        return "about the same" if count.is_estimate else "the same"
    if not count.a or count.b is None:
        return "gone" if count.a else "new"
    percent = 100 * count.change / count.a
    return ABOUT * count.is_estimate + (f"{percent:+,.1f}%" if abs(percent) >= 0.1 else f"{percent:+.1g}%")


@ieee_arithmetic()
def compare(a: Run | FilePath, b: Run | FilePath) -> RunDiff:
    """What changed from run `a` to run `b`, each a `Run` or a folder. It judges neither."""
    a, b = (run if isinstance(run, Run) else open_run(run) for run in (a, b))
    a.pass_on_ctrl_c()
    b.pass_on_ctrl_c()
    are_timed = a.has_true_cycles and b.has_true_cycles
    profiles = (a.profile, b.profile) if a.measurements and b.measurements else None
    causes = a.counters.get("warp_cycles"), b.counters.get("warp_cycles")
    marked = as_estimates if a.is_estimate or b.is_estimate else list
    return RunDiff(
        a=a,
        b=b,
        settings=list(setting_diffs(a, b)),
        source_diff=source_diff(a.sources, b.sources) if a.sources and b.sources else "",
        totals=marked(total_diffs(a, b)),
        stages=marked(stage_diffs(*profiles)) if are_timed and profiles else [],
        causes=marked(cause_diffs(causes[0], causes[1])) if are_timed and causes[0] and causes[1] else [],
        lines=marked(line_diffs(a, b)) if are_timed and profiles else [],
        tiles=list(tile_diffs(a, b)),
        notes=list(_notes(a, b)),
    )


def _notes(a: Run, b: Run) -> Iterator[str]:
    for label, run, other in ("A", a, b), ("B", b, a):
        if names := list(unrecorded(run, other)):
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            yield f"{label} does not record {', '.join(names[:_NAMES_SHOWN])}{more}"
        if run.sampling:
            yield f"{label} {'is an estimate: simt' if run.is_estimate else 'was'} {sampling_text(run)}"
        if run.cycles is None:
            yield f"{label} was not timed"
        elif not run.has_true_cycles:
            yield f"{label} was jittered, so its cycles say nothing about the hardware"
        elif run.measurements is None:
            yield f"{label} has no profile, so stages and source lines are not compared"
        elif other.measurements and not run.sources and not is_same_code(a, b):
            yield f"{label} does not store its source, so lines are matched by their numbers"
    clocks = a.config.get("clock_mhz"), b.config.get("clock_mhz")
    if all(clocks) and clocks[0] != clocks[1] and a.has_true_cycles and b.has_true_cycles:
        yield "a cycle of A ({} MHz) is not as long as one of B ({} MHz)".format(*clocks)
