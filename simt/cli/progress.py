"""Progress bars. A run's appears only on a terminal, and only once the run turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from simt.cli.terminal import console, say
from simt.results.records.sampling import ABOUT

_QUIET_SECONDS = 1.0


class Bar:
    """It is on the screen from `show` until `clear`, and pulses if it has no total."""

    def __init__(self, width: int, *columns: Any) -> None:
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = BarColumn(width), *columns, TimeElapsedColumn()
        self._bar = Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)

    def show(self, description: str, done: int | None = None, total: int | None = None) -> None:
        self._bar.update(self._task, description=description, completed=done, total=total)
        self._bar.start()

    def clear(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


@contextmanager
def run_display(
    *, timed: bool, sampled: bool = False
) -> Iterator[tuple[Callable[[int, int], None], Callable[[str], None]]]:
    """The `on_progress` and `on_output` of a run."""
    first_report: float | None = None
    bar: Bar | None = None
    failures: list[OSError] = []

    def progress(cycles: int, instructions: int) -> None:
        nonlocal first_report, bar
        first_report = first_report or time.monotonic()
        if time.monotonic() - first_report >= _QUIET_SECONDS and console(stderr=True).is_terminal:
            bar = bar or Bar(20, "{task.description}")
            bar.show(f"{ABOUT * sampled}{cycles:,} cycles, " * timed + f"{instructions:,} warp instructions")

    def output(line: str) -> None:
        if bar:
            bar.clear()
        say(line.removesuffix("\n").removesuffix("\r"))

    def guarded(show: Callable[..., None], *arguments: object) -> None:
        """A terminal that has gone, or a log on a full disk, must not cost the run."""
        try:
            if not failures:
                show(*arguments)
        except OSError as error:
            failures.append(error)

    try:
        yield partial(guarded, progress), partial(guarded, output)
    finally:
        if bar:
            bar.clear()
    if failures:
        raise failures[0]
