"""Storing a run. run.json lists the files that simt wrote there, and simt removes no others."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from simt.results import folder as layout
from simt.results.export import npy_bytes
from simt.results.folder import (
    FORMAT,
    RECORD,
    is_golden_folder,
    is_kept_for_goldens,
    is_report,
    is_run_folder,
    locked,
    read_record,
)
from simt.results.opening import origin_of
from simt.results.run import Run
from simt.support.arrays import Array, dtype_name
from simt.support.errors import SimtError
from simt.support.paths import DISK_FULL

_ARRAY_FILE = re.compile(rf"({'|'.join(layout.ARRAY_FOLDERS)})/\w[\w.-]*\.npy", re.ASCII)
_STAGING = ".simt-saving"
_WRITABLE = "choose a folder that you can write to"
_ELSEWHERE = "choose a new or empty folder"


def prepare_folder(folder: Path) -> None:
    """Make sure that a run can be saved in `folder`, before the time is spent to simulate it."""
    with _taken(folder):
        for place in (folder, *(folder / name for name in layout.ARRAY_FOLDERS)):
            if place.is_dir() and not os.access(place, os.W_OK):
                raise SimtError("cannot write the output folder", str(place), _WRITABLE)


@contextmanager
def _taken(folder: Path) -> Iterator[set[str]]:
    """Have `folder` to ourselves, if a run may go there. Gives the files of the run that it holds."""
    with writing(folder):
        if folder.exists() and not folder.is_dir():
            raise SimtError("the output folder is a file", str(folder), _ELSEWHERE)
        _refuse_part_of_a_reference(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, writing=True):
            _refuse_reference(folder)
            ours = _files_of_last_run(folder)
            for name in _names_in_our_way(folder):
                if name not in ours:
                    cause = f"the output folder holds '{name}', which simt did not write"
                    raise SimtError(cause, str(folder), f"move it away, or {_ELSEWHERE}")
            yield ours


def _refuse_reference(folder: Path) -> None:
    if is_golden_folder(folder):
        cure = f"{_ELSEWHERE}; `simt golden` and `pytest --simt-update` update goldens"
        raise SimtError("a run here would replace or hide a golden", str(folder), cure)
    if not is_run_folder(folder) and (array := _loose_array(folder)):
        cause = f"a run here would hide '{array}' from checks, which take such files for golden tiles"
        raise SimtError(cause, str(folder), _ELSEWHERE)


def _refuse_part_of_a_reference(folder: Path) -> None:
    """A check looks for a reference's arrays in its `tiles` folder first, so no run may make one."""
    path = folder.resolve()
    if is_kept_for_goldens(path):
        raise SimtError("a run here would be taken for a golden", str(folder), _ELSEWHERE)
    for part in (path, *path.parents):
        if part.name.lower() == "tiles" and part.parent.is_dir() and (part == path or not part.exists()):
            _refuse_reference(part.parent)


def _loose_array(folder: Path) -> str | None:
    names = (file.name for file in folder.iterdir() if file.suffix.lower() in (".npy", ".bin"))
    return min((name for name in names if not name.startswith(".")), default=None)


def _files_of_last_run(folder: Path) -> set[str]:
    if not is_run_folder(folder):
        return set()
    try:
        names = read_record(folder)["files"]
    except SimtError as error:
        raise SimtError(f"cannot replace this run: {error.cause}", error.place, _ELSEWHERE) from error
    return {name for name in map(str, names) if name in layout.OWN_FILES or _ARRAY_FILE.fullmatch(name)}


def _names_in_our_way(folder: Path) -> Iterator[str]:
    """What a new run might overwrite, or what could be taken for one of its tiles."""
    yield from (name for name in layout.OWN_FILES if os.path.lexists(folder / name))
    for name in layout.ARRAY_FOLDERS:
        if (folder / name).is_dir():
            files = sorted((folder / name).iterdir())
            yield from (f"{name}/{file.name}" for file in files if file.suffix.lower() == ".npy")
        elif os.path.lexists(folder / name):
            yield name


def save_run(run: Run, folder: Path, drafts: Mapping[str, Path] | None = None) -> Run:
    """Store `run`, and return it knowing its folder. `drafts` are files written during it, by final name."""
    with _taken(folder) as old:
        # All is written before anything is replaced, so that a full disk costs only the new run.
        staging = folder / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            files: dict[str, Path] = {}
            for name, content in _contents(run):
                files[name] = staging / str(len(files))
                files[name].write_bytes(content if isinstance(content, bytes) else npy_bytes(content))
            files.update(drafts or {})
            record = _record(run, list(files))
            # The claim lists old and new files, so that whatever a crash leaves is still known to be ours.
            claim = {"format": FORMAT, "simt": record["simt"], "status": "interrupted", "incomplete": True}
            (staging / "claim").write_bytes(json_bytes({**claim, "files": sorted(old | files.keys())}))
            (staging / RECORD).write_bytes(json_bytes(record))
            for name in {"tiles", *(str(Path(name).parent) for name in files)}:
                (folder / name).mkdir(exist_ok=True)

            (staging / "claim").replace(folder / RECORD)
            _replace_files(folder, old, files)
            (staging / RECORD).replace(folder / RECORD)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return replace(run, origin=origin_of(folder))


def _replace_files(folder: Path, old: set[str], new: Mapping[str, Path]) -> None:
    for name in old:
        (folder / name).unlink(missing_ok=True)
    if is_report(folder / layout.REPORT):
        (folder / layout.REPORT).unlink()
    for name, draft in new.items():
        shutil.move(draft, folder / name)


def _contents(run: Run) -> Iterator[tuple[str, Array | bytes]]:
    for name, tile in run.tile_records.items():
        yield f"tiles/{name}.npy", tile.values
        if not tile.written.all():
            yield f"written/{name}.npy", tile.written
        if tile.expected is not None:
            yield f"expected/{name}.npy", tile.expected
        if tile.writers is not None:
            yield f"writers/{name}.npy", tile.writers
    if run.warps:
        yield layout.WARPS, json.dumps(run.warps).encode()
    if run.sources:
        yield layout.SOURCES, json.dumps(run.sources).encode()
    if run.image is not None:
        yield f"program.{run.program['kind']}", run.image
    if run.measurements is not None:
        yield layout.PROFILE, run.measurements.to_bytes()
    if run.console:
        yield layout.CONSOLE, run.console.encode(errors="replace")


def _record(run: Run, files: list[str]) -> dict[str, Any]:
    from importlib.metadata import PackageNotFoundError, version

    try:
        release = version("simt")
    except PackageNotFoundError:
        release = "checkout"
    return {
        "format": FORMAT,
        "simt": release,
        **{key: getattr(run, key) for key in layout.PLAIN_KEYS},
        "tiles": [
            {
                "name": tile.name,
                "address": tile.address,
                "dtype": dtype_name(tile.values.dtype),
                "shape": tile.values.shape,
                "typed": tile.typed,
                "alias_of": tile.alias_of,
                "tolerance": asdict(tile.tolerance),
                **({"stage": tile.stage, "iteration": tile.iteration} if tile.stage else {}),
                **({"by_rows": True} if tile.by_rows else {}),
            }
            for tile in run.tile_records.values()
        ],
        "checks": [asdict(check) for check in run.checks.values()],
        "files": files,
    }


def json_bytes(record: dict[str, Any]) -> bytes:
    # JSON has no NaN or infinity, so a parameter with such a value is stored as text.
    strict = json.loads(json.dumps(record, default=_plain), parse_constant=str)
    return json.dumps(strict, indent=1).encode() + b"\n"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Explain a failure to write in a run's folder."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL:
            cause = f"the disk is full, so the run cannot be stored ({error.strerror})"
            cure = "free some space, or choose a folder on another disk"
            raise SimtError(cause, str(folder), cure) from error
        cause = f"cannot write the output folder: {error.strerror}"
        raise SimtError(cause, str(folder), _WRITABLE) from error
