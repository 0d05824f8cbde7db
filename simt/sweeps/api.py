"""simt.sweep, simt.open_sweep, and the `Sweep` that they return."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simt.launch.finding import find_kernel
from simt.launch.job import Kernel
from simt.launch.options import ConfigSource, read_options
from simt.launch.parameters import refuse_unknown
from simt.results.records.sampling import can_be_told_apart, interval_of
from simt.support.arguments import path_of, whole_number
from simt.support.arrays import FilePath, check_total, read_data
from simt.support.errors import SimtError
from simt.sweeps.cluster import DaskPool
from simt.sweeps.driver import Driver
from simt.sweeps.formats import read_table
from simt.sweeps.grid import SweepGrid
from simt.sweeps.local import LocalPool
from simt.sweeps.notebook import sweep_html
from simt.sweeps.plot import check_plot_file, save_plot
from simt.sweeps.rows import JITTER, SEAL, Row, columns_of, count_text, cycles_error, is_label, point_text
from simt.sweeps.table import open_table
from simt.sweeps.work import SweepPlan

STORING_OPTIONS = ("probes", "trace")
"""The options of a run that only add to its folder, which a point does not have."""

_MAX_WORKERS = 1024


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep:
    """What `simt.sweep` and `simt.open_sweep` return: a row for each point, all with the same keys."""

    rows: Sequence[Mapping[str, Any]]
    reused: int = 0

    @property
    def axes(self) -> list[str]:
        """The columns in which the points differ."""
        labels = filter(is_label, self.rows[0] if self.rows else ())
        return [name for name in labels if len({row[name] for row in self.rows}) > 1]

    @property
    def ok(self) -> bool:
        """Whether there are points, and every one ran to its end and passed."""
        return bool(self.rows) and all(row["status"] == "ok" for row in self.rows)

    @property
    def best(self) -> Mapping[str, Any] | None:
        """The first `ok` row with the fewest cycles. A functional or jittered sweep has none."""
        timed = [row for row in self._passed if row["cycles"] is not None and row.get(JITTER) is None]
        return min(timed, key=lambda row: row["cycles"], default=None)

    @property
    def rivals(self) -> list[Mapping[str, Any]]:
        """The other `ok` rows that may be the best, within the bounds of estimates. Fewest cycles first."""
        if (best := self.best) is None:
            return []

        def is_rival(row: Mapping[str, Any]) -> bool:
            pair = [(each["cycles"], cycles_error(each)) for each in (best, row)]
            is_exact = all(error is None for _, error in pair)
            return not (is_exact or can_be_told_apart(*(interval_of(*each) for each in pair)))

        others = (row for row in self._passed if row is not best and row["cycles"] is not None)
        return sorted(filter(is_rival, others), key=lambda row: row["cycles"])

    @property
    def verdict(self) -> str:
        """Names the best point, or says why there is none."""
        if best := self.best:
            text = f"best: {self._cycles_of(best)}"
            if rivals := self.rivals:
                more = f", or from {len(rivals) - 1:,} more" * (len(rivals) > 1)
                text += f"; the bounds cannot tell it from {self._cycles_of(rivals[0])}{more}"
            return text
        if not self._passed:
            return "no best point, as none passed"
        if self._passed[0]["cycles"] is None:
            return "no best point, as a functional sweep has no cycles"
        return "no best point, as jittered cycles say nothing about the hardware"

    def _cycles_of(self, row: Mapping[str, Any]) -> str:
        return f"{point_text(row, self.axes)}, with {count_text(row, 'cycles')} cycles"

    @property
    def _passed(self) -> list[Mapping[str, Any]]:
        return [row for row in self.rows if row["status"] == "ok"]

    def plot(self, file: FilePath, *, x: str | None = None, y: str | None = None) -> None:
        """Draw the column `y` against the axis `x`, to a .png, .svg or .pdf file."""
        save_plot(self.rows, self.axes, Path(file), x, y)

    def __repr__(self) -> str:
        estimates = sum(cycles_error(row) is not None for row in self.rows)
        estimated = f", {estimates} estimated" * bool(estimates)
        return f"<Sweep: {len(self._passed)} of {len(self.rows)} points ok{estimated}>"

    def _repr_html_(self) -> str:
        return sweep_html(self.rows, self.axes, self.best, self.verdict)


def sweep(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource | Sequence[ConfigSource] = "radiance",
    out: FilePath | None = None,
    plot: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int, Mapping[str, Any] | None], None] | None = None,
    **options: Any,
) -> Sweep:
    """Run a kernel at every combination of the values in `config`, `settings`, `params` and `defines`.

    Each of those is one value or a list. The other `options` are those of `simt.run`, but for `probes`,
    `trace` and `on_output`. A point that fails is a row with its reason. Rows go to the .csv or .json file
    `out` as they finish, and those already there are reused if nothing that made them has changed.
    Points run in `workers` local processes, or on the Dask cluster at the address `scheduler`.
    `on_progress` gets the points done, their total, and the row that has just finished, if one has.
    """
    from loky import cpu_count

    size = whole_number("the number of workers", cpu_count() if workers is None else workers, 1, _MAX_WORKERS)
    for name in filter(options.get, (*STORING_OPTIONS, "on_output")):
        cause = f"a sweep keeps no tiles, trace or console, so it has no option '{name}'"
        raise SimtError(cause, cure="give the values of one point to simt.run")
    wanted, run_options = read_options(**options)
    found = find_kernel(kernel)
    grid = SweepGrid(found, config, wanted, run_options)
    refuse_unknown("input", wanted.inputs, found.input_types, found.name)
    check_total(wanted.inputs.values(), "the inputs")
    check_total([data for _, data in wanted.loads], "the loads")
    common = replace(
        wanted,
        settings={},
        params={},
        defines={},
        inputs={name: read_data(data, f"input '{name}'") for name, data in wanted.inputs.items()},
        loads=[(where, read_data(data, f"the load to {where}")) for where, data in wanted.loads],
    )
    # Only a string can be a built-in's name, so a path has to stay one.
    source = kernel if isinstance(kernel, Kernel | str) else os.fspath(Path(kernel).absolute())

    def report(done: int, total: int, row: Row | None) -> None:
        if on_progress:
            on_progress(done, total, row and {name: cell for name, cell in row.items() if name != SEAL})

    with ExitStack() as stack:
        table = stack.enter_context(open_table(None if out is None else path_of("out", out)))
        if plot is not None:
            check_plot_file(path_of("plot", plot))
        local = stack.enter_context(closing(LocalPool(size)))
        cluster = None if scheduler is None else stack.enter_context(closing(DaskPool(scheduler)))
        plan = SweepPlan(source, common, run_options)
        reused = Driver(plan, grid, table, local, cluster or local, report).run()
    result = _sweep_of(table.rows, reused)
    if plot is not None:
        result.plot(plot)
    return result


def _sweep_of(rows: Sequence[Row], reused: int = 0) -> Sweep:
    columns = [name for name in columns_of(rows) if name != SEAL]
    return Sweep(rows=[{name: row.get(name) for name in columns} for row in rows], reused=reused)


def open_sweep(file: FilePath) -> Sweep:
    """The table that a sweep wrote, or has written so far."""
    stored = read_table(Path(file))
    if stored.damage:
        raise stored.damage
    return _sweep_of(stored.rows)
