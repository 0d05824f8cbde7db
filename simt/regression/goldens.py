"""Checking runs against their goldens, and updating those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simt.launch.options import read_options
from simt.regression.cases import naming_case, read_cases
from simt.regression.change import Allowance, GoldenChange, compare_with_golden
from simt.regression.store import complete_golden, open_golden, store_golden
from simt.results.folder import CASES, is_golden_folder
from simt.results.run import Run, cycles_text
from simt.runner.executing import execute
from simt.runner.preparing import prepare
from simt.support.arguments import path_of
from simt.support.arrays import FilePath
from simt.support.errors import SimtError, suggest


@dataclass(frozen=True, repr=False)
class Goldens:
    """What `simt.golden` returns. It is true if every case passed its check, or is now stored."""

    cases: Mapping[str, GoldenChange]
    unused: Sequence[str] = ()  # the folders of goldens that have no case

    def __bool__(self) -> bool:
        return all(self.cases.values())

    def __str__(self) -> str:
        return "\n".join(map(str, self.cases.values()))

    __repr__ = __str__  # so that a failed `assert simt.golden(...)` explains itself


def golden(
    folder: FilePath,
    cases: Sequence[str] | None = None,
    *,
    check: bool = False,
    on_case: Callable[[GoldenChange], None] | None = None,
) -> Goldens:
    """Run the cases in `folder`'s cases.toml, or those named, and store the goldens that changed.

    With `check`, nothing is stored. `on_case` gets each case's result as soon as it is known.
    """
    folder = path_of("the folder of goldens", folder)
    known = read_cases(folder)
    names = [cases] if isinstance(cases, str) else cases or list(known)
    for name in names:
        if name not in known:
            raise SimtError(f"there is no golden case '{name}'", str(folder / CASES), suggest(name, known))
    changes = {}
    for name in dict.fromkeys(names):
        with naming_case(name, folder):
            arguments = dict(known[name].arguments)
            kernel = arguments.pop("kernel")
            wanted, options = read_options(**arguments)
            run = execute(prepare(kernel, wanted), options)  # unlike `simt.run`, this lets Ctrl-C through
            changes[name] = hold(run, folder / name, known[name].allowance, update=not check)
        if on_case:
            on_case(changes[name])
    unused = [each.name for each in folder.iterdir() if each.name not in known and is_golden_folder(each)]
    return Goldens(changes, sorted(unused))


def hold(run: Run, folder: Path, allowance: Allowance, *, update: bool) -> GoldenChange:
    """Compare a run with the golden in `folder`. An update stores any difference, allowed or not."""
    if problems := run.problems(may_stop=True):
        culprit = run.culprit(run.own_failure)
        return GoldenChange(folder=folder, status="failed", run=run, details=problems, culprit=culprit)
    if run.is_estimate:
        cause = f"a golden holds exact cycles, and this run's are an estimate ({cycles_text(run)})"
        raise SimtError(cause, cure="leave out sample, or use functional to hold only the tiles")
    if run.cycles is None and not run.tile_records:
        cure = "dump a tile, or leave out functional"
        raise SimtError("the run has neither tiles nor cycles, so a golden would hold nothing", cure=cure)
    try:
        stored = open_golden(folder)
    except SimtError as error:
        stored = None
        change = GoldenChange(folder=folder, status="damaged", run=run, details=[error.cause])
    else:
        if stored is None:
            tiles = [f"tile '{name}': {tile.form}" for name, tile in run.own_tiles.items()]
            change = GoldenChange(folder=folder, status="missing", run=run, details=tiles if update else ())
        else:
            change = compare_with_golden(run, stored, folder, allowance)
    if not update:
        return change
    if stored is not None and change.status == "unchanged":
        complete_golden(stored, folder)
        return change
    store_golden(run, folder)
    return replace(change, status="new" if change.status == "missing" else "updated", culprit="")
