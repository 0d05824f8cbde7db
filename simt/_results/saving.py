"""Storing a run. run.json lists the files that simt wrote there, and simt removes no others."""

import io
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from simt._arrays import Array, dtype_name
from simt._errors import SimtError
from simt._paths import write_atomically
from simt._results.export import npy_bytes
from simt._results.folder import (
    CONSOLE,
    FORMAT,
    INSTRUCTION_TRACE,
    PLAIN_KEYS,
    PROFILE,
    PROGRAMS,
    RECORD,
    REPORT,
    TIMELINE_TRACE,
    WARPS,
    is_report,
    read_record,
)
from simt._results.run import Run

_OWN_FILES = (CONSOLE, WARPS, *PROGRAMS, PROFILE, TIMELINE_TRACE, INSTRUCTION_TRACE)
_ARRAY_FOLDERS = ("tiles", "written", "expected", "writers")
_ARRAY_FILE = re.compile(rf"({'|'.join(_ARRAY_FOLDERS)})/\w[\w.-]*\.npy", re.ASCII)
_ELSEWHERE = "choose a new or empty folder"


def prepare_folder(folder: Path) -> set[str]:
    """Make sure that a run can be saved in `folder`, and return the files of the run that is there."""
    with _writing(folder):
        if folder.exists() and not folder.is_dir():
            raise SimtError("the output folder is a file", str(folder), _ELSEWHERE)
        folder.mkdir(parents=True, exist_ok=True)
        ours = _files_of_last_run(folder)
        for name in _names_in_our_way(folder):
            if name not in ours:
                cause = f"the output folder holds '{name}', which simt did not write"
                raise SimtError(cause, str(folder), f"move it away, or {_ELSEWHERE}")
        for place in (folder, *(folder / name for name in _ARRAY_FOLDERS)):
            if place.is_dir():
                tempfile.TemporaryFile(dir=place).close()
    return ours


def _files_of_last_run(folder: Path) -> set[str]:
    if not os.path.lexists(folder / RECORD):
        return set()
    try:
        names = read_record(folder)["files"]
    except SimtError as error:
        raise SimtError(f"cannot replace this run: {error.cause}", error.place, _ELSEWHERE) from error
    return {name for name in map(str, names) if name in _OWN_FILES or _ARRAY_FILE.fullmatch(name)}


def _names_in_our_way(folder: Path) -> Iterator[str]:
    """What a new run might overwrite, or what could be taken for one of its tiles."""
    yield from (name for name in _OWN_FILES if os.path.lexists(folder / name))
    for name in _ARRAY_FOLDERS:
        if (folder / name).is_dir():
            files = sorted((folder / name).iterdir())
            yield from (f"{name}/{file.name}" for file in files if file.suffix.lower() == ".npy")
        elif os.path.lexists(folder / name):
            yield name


def save_run(run: Run, folder: Path, drafts: Mapping[str, Path] | None = None) -> None:
    """`drafts` are files that were written during the run, by the names that they are to have."""
    old = prepare_folder(folder)
    contents = {**dict(_contents(run)), **(drafts or {})}
    record = _record(run, list(contents))
    with _writing(folder):
        # Claim old and new files first, so that whatever a crash leaves is still known to be ours.
        claim = {"format": FORMAT, "simt": record["simt"], "status": "interrupted", "incomplete": True}
        _write_record(folder, {**claim, "files": sorted(old | contents.keys())})
        for name in old:
            (folder / name).unlink(missing_ok=True)
        if is_report(folder / REPORT):
            (folder / REPORT).unlink()
        (folder / "tiles").mkdir(exist_ok=True)
        for name, content in contents.items():
            (folder / name).parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                content.replace(folder / name)
            else:
                (folder / name).write_bytes(content if isinstance(content, bytes) else npy_bytes(content))
        _write_record(folder, record)


def _contents(run: Run) -> Iterator[tuple[str, Array | bytes]]:
    for name, tile in run._tiles.items():
        yield f"tiles/{name}.npy", tile.values
        if not tile.written.all():
            yield f"written/{name}.npy", tile.written
        if tile.expected is not None:
            yield f"expected/{name}.npy", tile.expected
        if tile.writers is not None:
            np.save(stream := io.BytesIO(), tile.writers)
            yield f"writers/{name}.npy", stream.getvalue()
    if run.warps:
        yield WARPS, json.dumps(run.warps).encode()
    if run._image is not None:
        yield f"program.{run.program['kind']}", run._image
    if run._measurements is not None:
        yield PROFILE, run._measurements.to_bytes()
    if run.console:
        yield CONSOLE, run.console.encode(errors="replace")


def _record(run: Run, files: list[str]) -> dict[str, Any]:
    from importlib.metadata import PackageNotFoundError, version

    try:
        release = version("simt")
    except PackageNotFoundError:
        release = "checkout"
    return {
        "format": FORMAT,
        "simt": release,
        **{key: getattr(run, key) for key in PLAIN_KEYS},
        "bottleneck": run.bottleneck,
        "stopped": run.stopped,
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
            }
            for tile in run._tiles.values()
        ],
        "checks": [asdict(check) for check in run.checks.values()],
        "files": files,
    }


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    # JSON has no NaN or infinity, so a parameter with such a value is stored as text.
    strict = json.loads(json.dumps(record, default=_plain), parse_constant=str)
    write_atomically(folder / RECORD, json.dumps(strict, indent=1).encode() + b"\n")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write the output folder: {error.strerror}"
        raise SimtError(cause, str(folder), "choose a folder that you can write to") from error
