"""simt.sweep"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from simt._arrays import Data, FilePath, read_data
from simt._job import Kernel
from simt._kernels import find_kernel
from simt._options import whole_number
from simt._parameters import refuse_unknown
from simt._runner import ConfigSource, Loads
from simt._sweep.cluster import DaskPool
from simt._sweep.driver import Driver
from simt._sweep.grid import Grid
from simt._sweep.local import LocalPool, usable_cores
from simt._sweep.plot import check_plot_file
from simt._sweep.result import Sweep, sweep_of
from simt._sweep.rows import SEAL, Row
from simt._sweep.table import open_table
from simt._sweep.work import Recipe

_MAX_WORKERS = 1024


def sweep(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource | Sequence[ConfigSource] = "radiance",
    settings: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
    inputs: Mapping[str, Data] | None = None,
    seed: int = 0,
    loads: Loads = (),
    include_dirs: Sequence[FilePath] = (),
    clang: FilePath | None = None,
    max_cycles: int | None = None,
    functional: bool = False,
    strict: bool = False,
    sanitize: bool = False,
    out: FilePath | None = None,
    plot: FilePath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int, Mapping[str, Any] | None], None] | None = None,
) -> Sweep:
    """Run a kernel at every combination of the values in `config`, `settings`, `params` and `defines`.

    Each of those is one value or a list. A point that fails is a row with its reason. Rows go to the .csv or
    .json file `out` as they finish, and those already there are reused if nothing that made them has changed.
    Points run in `workers` local processes, or on the Dask cluster at the address `scheduler`.
    `on_progress` gets the points done, their total, and the row that has just finished, if one has.
    """
    size = whole_number(
        "the number of workers", usable_cores() if workers is None else workers, 1, _MAX_WORKERS
    )
    max_cycles = None if max_cycles is None else whole_number("the cycle limit", max_cycles, 1, 2**60)
    found = find_kernel(kernel)
    grid = Grid(found, config, settings or {}, params or {}, defines or {})
    refuse_unknown("input", inputs or {}, found.input_types, found.name)
    placed = loads.items() if isinstance(loads, Mapping) else loads
    recipe = Recipe(
        kernel=kernel if isinstance(kernel, Kernel) else _name_or_path(kernel),
        inputs={name: read_data(data, f"input '{name}'") for name, data in (inputs or {}).items()},
        seed=whole_number("the seed", seed, 0, 2**32 - 1),
        loads=[(where, read_data(data, f"the load to {where}")) for where, data in placed],
        include_dirs=include_dirs,
        clang=clang,
        run_options={
            "max_cycles": max_cycles,
            "functional": bool(functional),
            "strict": bool(strict),
            "sanitize": bool(sanitize),
        },
    )

    def report(done: int, total: int, row: Row | None) -> None:
        if on_progress:
            on_progress(done, total, row and {name: cell for name, cell in row.items() if name != SEAL})

    with ExitStack() as stack:
        table = stack.enter_context(open_table(None if out is None else Path(out)))
        if plot is not None:
            check_plot_file(Path(plot))
        local = stack.enter_context(closing(LocalPool(size)))
        cluster = None if scheduler is None else stack.enter_context(closing(DaskPool(scheduler)))
        reused = Driver(recipe, grid, table, local, cluster or local, report).run()
    result = sweep_of(table.rows, reused)
    if plot is not None:
        result.plot(plot)
    return result


def _name_or_path(kernel: FilePath) -> str:
    """Only a string can be a built-in's name, so a path has to stay one."""
    return kernel if isinstance(kernel, str) else os.fspath(Path(kernel).absolute())
