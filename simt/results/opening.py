"""Opening a run that this or an earlier release stored."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from simt.launch.tile_spec import Tolerance, check_tile_name
from simt.results import folder as layout
from simt.results.folder import PLAIN_KEYS, RECORD, is_run_folder, locked, read_record
from simt.results.manifest import verify_manifest
from simt.results.records.measurements import Measurements
from simt.results.records.sampling import check_sampling
from simt.results.records.writers import WRITER
from simt.results.run import Run
from simt.results.tile_checks import Check
from simt.results.tiles import TileRecord
from simt.support.arguments import path_of
from simt.support.arrays import MAX_BYTES, Array, FilePath, dtype_of, load_npy, read_file
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic
from simt.support.reading import read_input

_TILE_FILE_MIB = 4 * (MAX_BYTES >> 20) + 1  # the small types are stored as fp32, after a header


@ieee_arithmetic()
def open_run(folder: FilePath) -> Run:
    """The run stored in `folder`, by this or any earlier release."""
    path = path_of("a run's folder", folder)
    if not is_run_folder(path):
        cause = f"this folder has no {RECORD}" if os.path.isdir(path) else "there is no such folder"  # noqa: PTH112
        raise SimtError(cause, str(path), "name a folder made by 'simt run'")
    try:
        with locked(path):
            return _open(path)
    except OSError as error:
        cause = f"cannot read the run folder: {error.strerror}"
        raise SimtError(cause, str(path), "check its permissions") from error


def _open(path: Path) -> Run:
    record = read_record(path)
    if record.get("incomplete"):
        raise SimtError("simt was stopped while it saved this run", str(path), "run the kernel again")
    try:
        run = _restore(record, path)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"the run folder is damaged ({type(error).__name__}: {error})"
        raise SimtError(cause, str(path), "run the kernel again") from error
    verify_manifest(path, run)
    return run


def origin_of(folder: Path) -> tuple[int, ...] | None:
    """What tells the run in this folder from a copy of it, and from a later run in the same folder."""
    try:
        record = (folder / RECORD).stat()
    except OSError:
        return None
    return record.st_dev, record.st_ino, record.st_mtime_ns


def _restore(record: dict[str, Any], folder: Path) -> Run:
    files = set(record["files"])
    record = dict.fromkeys(("sampling", "imported", "against_trace")) | record  # 0.1.0 has none of them
    for key, kind in PLAIN_KEYS.items():
        if not isinstance(record[key], kind):
            raise TypeError(f"'{key}' cannot be {record[key]!r}")
    if record["sampling"] is not None:
        check_sampling(record["sampling"])
        if record["cycles"] is None:
            raise ValueError("a run with 'sampling' must have cycles")
    elif record["options"].get("sample"):
        raise ValueError("a run with --sample must have 'sampling'")

    def content(*names: str) -> bytes | None:
        name = next((name for name in names if name in files), None)
        return read_input(folder / name, "file of this run", limit_mib=1024) if name else None

    tiles = [_restore_tile(entry, folder, files) for entry in record["tiles"]]
    checks = [_restore_check(entry) for entry in record["checks"]]
    profile = content(layout.PROFILE)
    measurements = None if profile is None else Measurements.from_bytes(profile)
    sources = json.loads(content(layout.SOURCES) or b"{}") or (measurements.sources if measurements else {})
    return Run(
        **{key: record[key] for key in PLAIN_KEYS},
        checks={check.tile: check for check in checks},
        console=(content(layout.CONSOLE) or b"").decode(errors="replace"),
        warps=[_restore_warp(entry) for entry in json.loads(content(layout.WARPS) or b"[]")],
        tile_records={tile.name: tile for tile in tiles},
        image=content(*layout.PROGRAMS),
        sources={name: str(text) for name, text in sources.items()},
        measurements=measurements,
        origin=origin_of(folder),
    )


def _restore_warp(entry: dict[str, Any]) -> dict[str, Any]:
    numbers = {key: int(entry[key]) for key in ("core", "warp", "pc", "mask", "waiting_mask")}
    registers = {
        name: [int(word) & 0xFFFFFFFF for word in words] for name, words in entry["registers"].items()
    }
    return {**numbers, "place": str(entry["place"]), "barrier": entry["barrier"], "registers": registers}


def _restore_writers(file: Path, count: int) -> Array:
    writers = load_npy(read_input(file, "file of this run", limit_mib=1024), file, "run the kernel again")
    if (writers.dtype, writers.shape) != (WRITER, (count,)):
        raise ValueError(f"writers/{file.name} does not have the size in {RECORD}")
    return writers


def _restore_check(entry: dict[str, Any]) -> Check:
    values = {each.name: entry[each.name] for each in fields(Check)}
    values["first"] = tuple(entry["first"]) if entry["first"] else None
    return Check(**values)


def _restore_tile(entry: dict[str, Any], folder: Path, files: set[str]) -> TileRecord:
    name, shape, dtype = entry["name"], tuple(entry["shape"]), dtype_of(entry["dtype"], str(folder / RECORD))
    check_tile_name(name, str(folder / RECORD))

    def array(kind: str) -> Array:
        values = read_file(folder / kind / f"{name}.npy", _TILE_FILE_MIB)
        if isinstance(values, bytes) or values.shape != shape:
            raise ValueError(f"{kind}/{name}.npy does not have the shape in {RECORD}")
        return values

    values, writers = array("tiles"), f"writers/{name}.npy"
    if entry["dtype"] == "bf16" and values.dtype == np.float32:
        values = (values.view(np.uint32) >> 16).astype(np.uint16).view(dtype)
    return TileRecord(
        name,
        values.astype(dtype, copy=False),
        array("written").astype(bool) if f"written/{name}.npy" in files else np.ones(shape, bool),
        int(entry["address"]),
        entry["typed"],
        entry["alias_of"],
        array("expected") if f"expected/{name}.npy" in files else None,
        Tolerance(entry["tolerance"]["relative"], entry["tolerance"]["absolute"]),
        writers=_restore_writers(folder / writers, values.size) if writers in files else None,
        stage=entry.get("stage"),
        iteration=entry.get("iteration"),
        by_rows=entry.get("by_rows", False),
    )
