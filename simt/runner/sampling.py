"""When a run that was to be sampled must be timed whole."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import TYPE_CHECKING

from simt.launch.options import RunOptions
from simt.results.records.writers import NOT_RECORDED
from simt.results.tiles import TileRecord
from simt.support.errors import SimtError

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
    """Its text is the reason."""


def check_can_sample(options: RunOptions) -> None:
    for flag, is_given in ("--functional", options.functional), ("--jitter", options.jitter is not None):
        if is_given:
            raise SimtError(f"a run with {flag} has no true cycles to estimate", "--sample", "leave one out")
    plain = RunOptions()
    for name, flag in _WATCHING.items():
        if getattr(options, name) != getattr(plain, name):
            raise CannotSampleError(f"{flag} watches every cycle")


def check_estimate(outcome: "Outcome", tiles: Mapping[str, TileRecord]) -> None:
    assert outcome.sampling is not None
    if outcome.sampling["windows"] and outcome.sampling["reason"]:
        raise CannotSampleError(outcome.sampling["reason"])
    since = outcome.counters_estimated_from
    if since is not None and any(_is_written_since(tile, since) for tile in tiles.values()):
        raise CannotSampleError("its tiles may depend on a counter that it reads")


def _is_written_since(tile: TileRecord, cycle: int) -> bool:
    if tile.writers is None:
        return not tile.alias_of
    return bool(((tile.writers["cycle"] >= cycle) | (tile.writers["cycle"] == NOT_RECORDED)).any())


class Replay:
    """Passes on each line of the console once, though the program may be run twice."""

    def __init__(self, on_output: Callable[[str], None] | None) -> None:
        self._on_output = on_output
        self._shown = 0

    def from_start(self) -> Callable[[str], None]:
        numbers = count(1)

        def show(line: str) -> None:
            if (number := next(numbers)) > self._shown and self._on_output:
                self._shown = number
                self._on_output(line)

        return show
