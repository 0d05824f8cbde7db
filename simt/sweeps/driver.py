"""Takes each point through building and simulating, and into the table."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

from simt.launch.job import Kernel
from simt.support.errors import SimtError
from simt.sweeps.cluster import DaskPool
from simt.sweeps.grid import GridPoint, SweepGrid
from simt.sweeps.local import LocalPool
from simt.sweeps.rows import Row, failure, has_failed, result_of, sealed
from simt.sweeps.table import SweepTable
from simt.sweeps.work import Built, SweepPlan, WorkerLost, build, simulate

OnProgress = Callable[[int, int, Row | None], None]

_ATTEMPTS = 3
_MAX_WAITING_BYTES = 2 << 30
_SAME_ERROR_POINTS = 200


@dataclass
class _Task:
    point: GridPoint
    built: Built | None = None  # None while it is being built
    attempt: int = 1


@dataclass
class Driver:
    plan: SweepPlan
    grid: SweepGrid
    table: SweepTable
    builders: LocalPool
    simulators: LocalPool | DaskPool
    report: OnProgress
    _pending: dict[Future[Any], _Task] = field(default_factory=dict)
    _noted: set[str] = field(default_factory=set)

    def run(self) -> int:
        """Fill the table, and return how many of its rows were there already."""
        self.report(0, len(self.grid), None)
        reused = self._survey()
        self.table.start(reused)
        done = len(reused)
        try:
            for task, outcome in self._outcomes(point for point in self.grid if point.index not in reused):
                if isinstance(outcome, Built):
                    for note in sorted(set(outcome.notes) - self._noted):
                        logging.getLogger("simt").warning(note)
                    self._noted.update(outcome.notes)
                    self._submit(_Task(task.point, outcome))
                    continue
                row = _row(task, outcome)
                self.table.add(task.point.index, row)
                done += 1
                self.report(done, len(self.grid), row)
        finally:
            self.table.save()
        return len(reused)

    def _survey(self) -> dict[int, Row]:
        """The earlier rows that still hold. A sweep that cannot be built stops here, table intact."""
        earlier, reused = self.table.earlier, {}
        unmatched = set(earlier)
        errors: dict[str, Exception] = {}
        any_built = False

        def points() -> Iterator[GridPoint]:
            for point in self.grid:
                if not unmatched and (any_built or len(errors) > 1 or point.index >= _SAME_ERROR_POINTS):
                    return
                yield point

        surveyed = 0
        for task, outcome in self._outcomes(points()):
            surveyed += 1
            if not isinstance(outcome, Built):
                errors.setdefault(str(outcome), outcome)
                continue
            any_built = True
            if (row := earlier.get(outcome.fingerprint)) and not self._has_lost_its_bound(row):
                reused[task.point.index] = sealed(task.point.labels, result_of(row), outcome.fingerprint)
                unmatched.discard(outcome.fingerprint)
                self.report(len(reused), len(self.grid), None)
        if not any_built and len(errors) == 1 and surveyed == len(self.grid):
            (error,) = errors.values()
            if isinstance(error, SimtError):
                raise error
        return reused

    def _has_lost_its_bound(self, row: Row) -> bool:
        """Whoever deletes those columns must not turn estimates into exact counts."""
        return self.plan.run_options.sample and not has_failed(row) and row.get("sampling.error") is None

    def _outcomes(self, points: Iterator[GridPoint]) -> Iterator[tuple[_Task, Any]]:
        """Start building `points` as room allows, and give each task's value or error as it ends."""
        while True:
            while self._has_room() and (point := next(points, None)):
                self._submit(_Task(point))
            if not self._pending:
                return
            # The timeout lets a cluster be seen to grow or to go.
            for future in wait(self._pending, timeout=1, return_when=FIRST_COMPLETED).done:
                task, error = self._pending.pop(future), future.exception()
                if isinstance(error, WorkerLost) and task.attempt < _ATTEMPTS:
                    task.attempt += 1
                    self._submit(task)
                else:
                    yield task, error or future.result()

    def _has_room(self) -> bool:
        launches = [task.built.launch for task in self._pending.values() if task.built]
        return (
            len(self._pending) < self.simulators.backlog()
            and len(self._pending) - len(launches) < self.builders.backlog()
            and sum(map(len, launches)) < _MAX_WAITING_BYTES
        )

    def _submit(self, task: _Task) -> None:
        if task.built:
            future = self.simulators.submit(simulate, task.built.simulator, task.built.launch)
        elif isinstance(self.plan.kernel, Kernel):
            future = Future()  # a function, unlike a file, exists only in this process
            try:
                future.set_result(build(self.plan, task.point))
            except SimtError as error:
                future.set_exception(error)
        else:
            future = self.builders.submit(build, self.plan, task.point)
        self._pending[future] = task


def _row(task: _Task, outcome: Row | Exception) -> Row:
    labels = task.point.labels
    if isinstance(outcome, WorkerLost):
        return sealed(labels, failure("lost", f"tried {_ATTEMPTS} times, and {outcome}"))
    if isinstance(outcome, Exception):
        reason = str(outcome) if isinstance(outcome, SimtError) else f"{type(outcome).__name__}: {outcome}"
        return sealed(labels, failure("error", reason))
    assert task.built
    return sealed(labels, outcome, "" if outcome["status"] == "interrupted" else task.built.fingerprint)
