"""Checking a run against another run, a folder of arrays, or arrays in hand."""

import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simt._arrays import Data, FilePath, dtype_name, read_data
from simt._errors import SimtError, suggest
from simt._options import path_of
from simt._results.compare import Comparison
from simt._results.folder import is_run_folder
from simt._results.opening import open_run
from simt._results.run import Run
from simt._results.tiles import Tile


def check(
    run: Run | FilePath,
    against: Run | FilePath | Mapping[str, Data],
    *,
    tiles: Sequence[str] | None = None,
    tolerance: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Compare `run` with each tile of `against`, or with those named in `tiles`.

    `against` is a run, a run folder, a folder of NAME.npy and NAME.bin files, or a mapping of names to
    arrays. An element may be off by `atol` plus `tolerance` times the expected tile's largest magnitude.
    Both default to the kernel's own for that tile, or else to those of the tile's type.
    """
    run = run if isinstance(run, Run) else open_run(run)
    wanted = reference_tiles(run, against, tiles)
    return Comparison({want.name: run._check(want, tolerance, atol) for want in wanted})


def reference_tiles(
    run: Run, against: Run | FilePath | Mapping[str, Data], tiles: Sequence[str] | None = None
) -> Iterator[Tile]:
    """What the run's tiles are to be compared with, in the run's order."""
    references = _references(against)
    if isinstance(tiles, str):
        tiles = [tiles]
    for name in tiles or ():
        if name not in references:
            raise SimtError(f"the reference has no tile '{name}'", cure=suggest(name, references))
    names = list(tiles or (name for name in references if not _is_repeat(name, run, references)))
    if not names:
        place = str(against) if isinstance(against, str | os.PathLike) else ""
        cure = "give a run with tiles, or a folder of NAME.npy or NAME.bin files"
        raise SimtError("the reference has no tiles to compare with", place, cure)
    # Snapshots precede what memory held at the end, even those that the run lacks.
    both = [*run._tiles.values(), *(tile for tile in references.values() if isinstance(tile, Tile))]
    order = [*(tile.name for tile in both if tile.stage), *run._tiles, *references]
    return (_reference_tile(name, references[name], run) for name in sorted(names, key=order.index))


def _is_repeat(name: str, run: Run, references: Mapping[str, Tile | Data]) -> bool:
    """Whether this debug slot is, on both sides, just a named tile that is compared anyway."""
    got, want = run._tiles.get(name), references[name]
    if not isinstance(want, Tile) or want.alias_of is None:
        return False
    return got is not None and got.alias_of == want.alias_of


def _references(against: Run | FilePath | Mapping[str, Data]) -> Mapping[str, Tile | Data]:
    if isinstance(against, Run):
        return against._tiles
    if isinstance(against, Mapping):
        return against
    folder = path_of("the reference", against, "give a run, a folder, or arrays by name: {'c': c}")
    if is_run_folder(folder):
        return open_run(folder)._tiles
    try:
        source = folder / "tiles" if (folder / "tiles").is_dir() else folder
        files = sorted(file for file in source.iterdir() if not file.name.startswith("."))
    except OSError as error:
        cure = "give a run folder, or a folder of NAME.npy or NAME.bin files"
        raise SimtError(f"cannot read the reference folder: {error.strerror}", str(folder), cure) from error
    # Sorting puts NAME.npy after NAME.bin, so the file that knows its shape wins.
    return {file.stem: file for file in files if file.suffix.lower() in (".npy", ".bin")}


def _reference_tile(name: str, reference: Tile | Data, run: Run) -> Tile:
    if isinstance(reference, Tile):
        return reference
    place = str(reference) if isinstance(reference, str | os.PathLike) else f"the reference for '{name}'"
    data = read_data(reference, place)
    if isinstance(data, bytes):
        dtype = run._tiles[name].values.dtype if name in run._tiles else np.dtype(np.float32)
        if len(data) % dtype.itemsize:
            cause = f"{len(data):,} bytes are not a whole number of {dtype_name(dtype)} elements"
            raise SimtError(cause, place, "check that the file is complete")
        data = np.frombuffer(data, dtype)
    if not data.size:
        raise SimtError("the reference is empty", place, "check that it is complete")
    return Tile.of(name, data)
