"""When a run that was to be sampled must be timed whole, and what an estimate says of itself."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from simt.launch.options import RunOptions
from simt.results.records.sampling import ABOUT, interval_of
from simt.results.records.writers import NOT_RECORDED
from simt.results.run import Run
from simt.results.tiles import TileRecord
from simt.support.errors import explain

if TYPE_CHECKING:
    from simt.engine.host.observer import Outcome

_WATCHING = {
    "against_trace": "--against-trace",
    "sanitize": "--sanitize",
    "trace": "--trace",
    "probes": "--probe",
    "stop_at": "--stop-at",
}


class CannotSampleError(Exception):
    """Its text is the reason. `engine_seconds` went into the attempt."""

    def __init__(self, reason: str, engine_seconds: float = 0.0) -> None:
        super().__init__(reason)
        self.engine_seconds = engine_seconds


def check_can_sample(options: RunOptions) -> None:
    plain = RunOptions()
    for name, flag in _WATCHING.items():
        if getattr(options, name) != getattr(plain, name):
            raise CannotSampleError(f"{flag} watches every cycle")


def check_estimate(outcome: "Outcome", tiles: Mapping[str, TileRecord], limit: int | None) -> None:
    assert outcome.sampling is not None and outcome.cycles is not None
    if outcome.sampling["windows"] and outcome.sampling["reason"]:
        raise CannotSampleError(outcome.sampling["reason"], outcome.engine_seconds)
    since = outcome.counters_estimated_from
    if since is not None and any(_is_written_since(tile, since) for tile in tiles.values()):
        raise CannotSampleError("its tiles may depend on a counter that it reads", outcome.engine_seconds)
    _, most = interval_of(outcome.cycles, outcome.sampling["error"])
    if outcome.sampling["windows"] and limit and (outcome.status == "timeout" or most > limit):
        raise CannotSampleError("it may not end within --max-cycles", outcome.engine_seconds)


def _is_written_since(tile: TileRecord, cycle: int) -> bool:
    if tile.writers is None:
        return not tile.alias_of
    return bool(((tile.writers["cycle"] >= cycle) | (tile.writers["cycle"] == NOT_RECORDED)).any())


def with_estimates_marked(run: Run, counters_estimated_from: int | None) -> Run:
    """The sentences of a sampled run, which were written before it was known to be an estimate."""
    if not run.is_estimate:
        return run

    def marked(text: str, figure: str = r"(?<=\bcycle )\d") -> str:
        return re.sub(figure, rf"{ABOUT}\g<0>", text)

    def all_marked(reports: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        return [{**report, "message": marked(report["message"])} for report in reports]

    notes = list(run.notes)
    if counters_estimated_from is not None:
        cause = "the program read mcycle or another counter, so what it printed from that is an estimate too"
        message = explain(cause, f"cycle {counters_estimated_from:,}", "leave out --sample for exact counts")
        notes.append({"kind": "estimated-counter", "message": message})
    return replace(
        run,
        message=marked(run.message),
        findings=all_marked(run.findings),
        notes=all_marked(notes),
        bottleneck=marked(run.bottleneck, r"\d[\d.]*(?=%| times| a core)"),
    )


class Replay:
    """Passes on each line of the console once, though the program may be run twice, in another order."""

    def __init__(self, on_output: Callable[[str], None] | None) -> None:
        self._on_output = on_output
        self._shown: Counter[str] = Counter()

    def from_start(self) -> Callable[[str], None]:
        printed: Counter[str] = Counter()

        def show(line: str) -> None:
            printed[line] += 1
            if printed[line] > self._shown[line] and self._on_output:
                self._shown[line] += 1
                self._on_output(line)

        return show
