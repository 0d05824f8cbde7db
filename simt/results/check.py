"""Checking a run against another run, a folder of arrays, or arrays in hand."""

import filecmp
import math
import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TypeAlias

import numpy as np

from simt.launch.parameters import refuse_unknown
from simt.results.folder import is_golden_folder, is_run_folder
from simt.results.opening import open_run
from simt.results.records.sampling import interval_of
from simt.results.run import Run, cycles_text
from simt.results.tile_checks import Comparison
from simt.results.tiles import SLOTS, TileRecord
from simt.support.arguments import path_of
from simt.support.arrays import Data, FilePath, dtype_name, read_data
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic
from simt.support.packing import bits_of, unpacked
from simt.target.addresses import SLOT_BYTES

Reference: TypeAlias = Run | Mapping[str, Data]
Against: TypeAlias = Reference | FilePath  # or the folder that holds one


@ieee_arithmetic()
def check(
    run: Run | FilePath,
    against: Against,
    *,
    tiles: Sequence[str] | None = None,
    tolerance: float | None = None,
    atol: float | None = None,
    cycles: float | None = None,
) -> Comparison:
    """Compare `run` with each tile of `against`, or with those named in `tiles`.

    `against` is a run, a run folder, a folder of NAME.npy and NAME.bin files, or a mapping of names to
    arrays. An element may be off by `atol` plus `tolerance` times the expected tile's largest magnitude,
    masks aside. Both default to the reference's. The cycles may differ by `cycles` percent, if that is given;
    an estimate passes only if all of its interval does.
    A run that ended badly or has a finding fails, and is refused as a reference.
    """
    run = run if isinstance(run, Run) else open_run(run)
    run.pass_on_ctrl_c()
    reference = open_reference(run, against)
    problems = run.problems(may_stop=isinstance(reference, Run) and reference.stopped)
    if cycles is not None:
        problems += _changed_cycles(run, reference, cycles)
    checks, first_pair = [], None
    for want in reference_tiles(run, reference, tiles):
        checks.append(each := run.check_tile(want, tolerance, atol))
        if first_pair is None and each.first is not None:
            want = replace(want, tolerance=want.tolerance.overridden(tolerance, atol))
            first_pair = run.tile_records[want.name], want
    compared = {
        run.tile_records[each.tile].alias_of or each.tile for each in checks if each.tile in run.tile_records
    }
    others = [name for name in run.own_tiles if name not in compared]
    if isinstance(reference, Run) and reference.imported and not run.imported and others and not tiles:
        problems.append(
            f"the RTL's trace has nothing for {', '.join(map(repr, others))}: the RTL never stored "
            "there, or the import lacks a --dump; --tile chooses what to compare"
        )
    if isinstance(reference, Run) and run.imported and not reference.imported and not tiles:
        used = {(tile.address or 0) & -SLOT_BYTES for tile in reference.tile_records.values()}
        if stray := [name for name, slot in SLOTS.items() if name in run.tile_records and slot not in used]:
            problems.append(
                f"the RTL stored to {', '.join(map(repr, stray))}, and the reference did not; "
                "--tile chooses what to compare"
            )
    return replace(
        run.comparison(checks, problems), unchecked=() if tiles else tuple(others), first_pair=first_pair
    )


def open_reference(run: Run, against: Against) -> Reference:
    """The run or the arrays that `against` names, unless they cannot vouch for `run`."""
    place = str(against) if isinstance(against, str | os.PathLike) else ""
    reference = against if isinstance(against, Run | Mapping) else _open_folder(against)
    if not isinstance(reference, Run):
        return reference
    if reference is run or (run.origin is not None and run.origin == reference.origin):
        cure = "give another run as the reference, and store the two in different folders"
        raise SimtError("a run cannot be checked against itself", place, cure)
    if problems := reference.problems(may_stop=run.stopped or not run.ok):
        cure = "give a run that ended well with no finding, or stop both runs at the same point"
        raise SimtError(f"this cannot be a reference, as {problems[0]}", place, cure)
    return reference


def _changed_cycles(run: Run, reference: Reference, percent: float) -> list[str]:
    if not (isinstance(percent, numbers.Real) and 0 <= percent < math.inf):
        raise SimtError(f"the cycles cannot differ by {percent!r} %", cure="give a finite number, 0 or more")
    now, before = _true_cycles(run, "the run"), _true_cycles(reference, "the reference")
    assert isinstance(reference, Run)
    ends = list(product(interval_of(now, run.cycles_error), interval_of(before, reference.cycles_error)))
    if all(abs(new - old) * 100 <= percent * old for new, old in ends):
        return []
    changes = sorted(100 * (new - old) / max(old, 1) for new, old in ends)
    change, cure = f"{changes[0]:+.3g} %", ""
    if run.is_estimate or reference.is_estimate:
        change = f"between {change} and {changes[-1]:+.3g} %"
        if changes[0] <= percent and changes[-1] >= -percent:
            cure = "; an estimate cannot settle that, so run without --sample"
    went = f"from {cycles_text(reference)} to {cycles_text(run)} ({change})"
    return [f"the cycles went {went}, and may differ by {percent:g} %{cure}"]


def _true_cycles(run: Reference, what: str) -> int:
    if not isinstance(run, Run) or run.cycles is None or not run.has_true_cycles:
        cure = "give two runs that were made without --functional and --jitter"
        raise SimtError(f"{what} has no cycles to compare", cure=cure)
    return run.cycles


def reference_tiles(
    run: Run, reference: Reference, tiles: Sequence[str] | None = None
) -> Iterator[TileRecord]:
    """What the run's tiles are to be compared with, in the run's order. Each carries its tolerance."""
    references: Mapping[str, TileRecord | Data] = (
        reference.tile_records if isinstance(reference, Run) else reference
    )
    if isinstance(tiles, str):
        tiles = [tiles]
    refuse_unknown("tile", tiles or (), references, "the reference")
    names = list(tiles or (name for name in references if not _is_repeat(name, run, references)))
    if not names:
        raise _no_tiles()
    # Snapshots precede what memory held at the end, even those that the run lacks.
    both = [
        *run.tile_records.values(),
        *(tile for tile in references.values() if isinstance(tile, TileRecord)),
    ]
    order = [*(tile.name for tile in both if tile.stage), *run.tile_records, *references]
    return (_reference_tile(name, references[name], run) for name in sorted(names, key=order.index))


def _is_repeat(name: str, run: Run, references: Mapping[str, TileRecord | Data]) -> bool:
    """Whether this tile is compared anyway, under the name of its debug slot or the other way round."""
    got, want = run.tile_records.get(name), references[name]
    if run.imported and got is None:  # a trace has no names, so there the slot stands for the tile
        slots = (references.get(slot) for slot in run.tile_records)
        return any(isinstance(slot, TileRecord) and slot.alias_of == name for slot in slots)
    if (
        got
        and got.alias_of
        and isinstance(want, Path)
        and isinstance(twin := references.get(got.alias_of), Path)
    ):
        return want.is_file() and twin.is_file() and filecmp.cmp(want, twin, shallow=False)
    if not isinstance(want, TileRecord) or want.alias_of is None:
        return False
    return got is not None and got.alias_of == want.alias_of


def _no_tiles(place: str = "") -> SimtError:
    cure = "give a run with tiles, or a folder of NAME.npy or NAME.bin files"
    return SimtError("the reference has no tiles to compare with", place, cure)


def _open_folder(against: FilePath) -> Reference:
    folder = path_of("the reference", against, "give a run, a folder, or arrays by name: {'c': c}")
    if is_run_folder(folder) or is_golden_folder(folder):
        return open_run(folder)
    # Naming a run's tiles is no way round what the run knows of them.
    if (real := Path(os.path.realpath(folder))).name == "tiles" and is_run_folder(real.parent):
        return open_run(real.parent)
    try:
        source = folder / "tiles" if (folder / "tiles").is_dir() else folder
        files = sorted(file for file in source.iterdir() if not file.name.startswith("."))
    except OSError as error:
        cure = "give a run folder, or a folder of NAME.npy or NAME.bin files"
        raise SimtError(f"cannot read the reference folder: {error.strerror}", str(folder), cure) from error
    # Sorting puts NAME.npy after NAME.bin, so the file that knows its shape wins.
    if arrays := {file.stem: file for file in files if file.suffix.lower() in (".npy", ".bin")}:
        return arrays
    raise _no_tiles(str(folder))


def _reference_tile(name: str, reference: TileRecord | Data, run: Run) -> TileRecord:
    if isinstance(reference, TileRecord):
        return reference
    place = str(reference) if isinstance(reference, str | os.PathLike) else f"the reference for '{name}'"
    data = read_data(reference, place)
    typed = not isinstance(data, bytes) or (name in run.tile_records and run.tile_records[name].typed)
    if isinstance(data, bytes):
        dtype = run.tile_records[name].values.dtype if name in run.tile_records else np.dtype(np.float32)
        count, spare = divmod(8 * len(data), bits_of(dtype))
        if spare:
            cause = f"{len(data):,} bytes are not a whole number of {dtype_name(dtype)} elements"
            raise SimtError(cause, place, "check that the file is complete")
        tile = run.tile_records.get(name)
        by_rows = tile is not None and tile.by_rows and tile.values.size == count
        shape = tile.values.shape if tile and by_rows else (count,)
        data = unpacked(np.frombuffer(data, np.uint8), dtype, shape, by_rows)
    if not data.size:
        raise SimtError("the reference is empty", place, "check that it is complete")
    return replace(TileRecord.of(name, data), typed=typed)
