"""simt.sweep"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from simt.launch.finding import find_kernel
from simt.launch.job import Kernel
from simt.launch.options import ConfigSource, read_options
from simt.launch.parameters import refuse_unknown
from simt.support.arguments import path_of, whole_number
from simt.support.arrays import FilePath, check_total, read_data
from simt.support.errors import SimtError
from simt.sweeps.cluster import DaskPool
from simt.sweeps.driver import Driver
from simt.sweeps.grid import SweepGrid
from simt.sweeps.local import LocalPool
from simt.sweeps.plot import check_plot_file
from simt.sweeps.result import Sweep, sweep_of
from simt.sweeps.rows import SEAL, Row
from simt.sweeps.table import open_table
from simt.sweeps.work import SweepPlan

STORING_OPTIONS = ("dumps", "probes", "trace")
"""The options of a run that only add to its folder, which a point does not have."""

_MAX_WORKERS = 1024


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

    Each of those is one value or a list. The other `options` are those of `simt.run`, but for `dumps`,
    `probes`, `trace` and `on_output`. A point that fails is a row with its reason. Rows go to the .csv or
    .json file `out` as they finish, and those already there are reused if nothing that made them has changed.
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
    grid = SweepGrid(found, config, wanted)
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
    result = sweep_of(table.rows, reused)
    if plot is not None:
        result.plot(plot)
    return result
