"""A progress bar that appears only on a terminal, and only once a run turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from simt.cli.terminal import console, say

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


class _Display:
    def __init__(self, timed: bool) -> None:
        self._timed = timed
        self._first_report: float | None = None
        self._bar: Progress | None = None
        self.failure: OSError | None = None

    def progress(self, cycles: int, instructions: int) -> None:
        if self._first_report is None:
            self._first_report = time.monotonic()
        if time.monotonic() - self._first_report < _QUIET_SECONDS or not console(stderr=True).is_terminal:
            return
        self._bar = self._bar or _new_bar()
        counts = (f"{cycles:,} cycles, " if self._timed else "") + f"{instructions:,} warp instructions"
        self._bar.update(self._bar.task_ids[0], description=counts)
        self._bar.start()

    def output(self, line: str) -> None:
        self.clear()
        say(line.removesuffix("\n").removesuffix("\r"))

    def guarded(self, show: Callable[..., None], *arguments: object) -> None:
        """A terminal that has gone, or a log on a full disk, must not cost the run."""
        try:
            if not self.failure:
                show(*arguments)
        except OSError as error:
            self.failure = error

    def clear(self) -> None:
        if self._bar and self._bar.live.is_started:
            self._bar.stop()


def _new_bar() -> "Progress":
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    # How long a program will run is unknown, so the bar pulses beside the counts.
    bar = Progress(
        BarColumn(bar_width=20),
        "{task.description}",
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    return bar


@contextmanager
def run_display(*, timed: bool) -> Iterator[tuple[Callable[[int, int], None], Callable[[str], None]]]:
    """The `on_progress` and `on_output` of a run."""
    display = _Display(timed)
    try:
        yield partial(display.guarded, display.progress), partial(display.guarded, display.output)
    finally:
        display.clear()
    if display.failure:
        raise display.failure
