"""The run folder. run.json lists the files that simt wrote there, and simt removes no others."""

import io
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from simt._arrays import Array, FilePath, dtype_name, dtype_of, read_file
from simt._errors import SimtError
from simt._job import Tolerance, check_tile_name
from simt._measurements import Measurements
from simt._options import path_of
from simt._paths import write_atomically
from simt._provenance import WRITER
from simt._reading import decode_text, read_input
from simt._results.compare import Check
from simt._results.export import npy_bytes
from simt._results.run import Run
from simt._results.tiles import Tile

FORMAT = 1
RECORD = "run.json"
_CONSOLE = "console.txt"
_PROGRAMS = ("program.elf", "program.hex", "program.bin")
_PROFILE = "profile.npz"
TIMELINE_TRACE = "trace.json"
INSTRUCTION_TRACE = "trace.txt"
REPORT = "report.html"
REPORT_START = b'<!doctype html><meta charset="utf-8"><meta name="generator" content="simt report">'
_WARPS = "warps.json"
_OWN_FILES = (_CONSOLE, _WARPS, *_PROGRAMS, _PROFILE, TIMELINE_TRACE, INSTRUCTION_TRACE)
_ARRAY_FOLDERS = ("tiles", "written", "expected", "writers")
_ARRAY_FILE = re.compile(rf"({'|'.join(_ARRAY_FOLDERS)})/\w[\w.-]*\.npy", re.ASCII)
_PLAIN_KEYS = {
    "kernel": str,
    "status": str,
    "message": str,
    "cycles": int | None,
    "marked_cycles": int | None,
    "warp_instructions": int,
    "engine_seconds": int | float,
    "useful_macs": int | None,
    "findings": list,
    "notes": list,
    "params": dict,
    "options": dict,
    "program": dict,
    "config": dict,
    "counters": dict,
}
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
        names = _read_record(folder)["files"]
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


def is_report(file: Path) -> bool:
    """Whether simt wrote this page. A report is made after its run, so run.json does not list it."""
    if not file.is_file():
        return False
    with file.open("rb") as page:
        return page.read(len(REPORT_START)) == REPORT_START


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
        yield _WARPS, json.dumps(run.warps).encode()
    if run._image is not None:
        yield f"program.{run.program['kind']}", run._image
    if run._measurements is not None:
        yield _PROFILE, run._measurements.to_bytes()
    if run.console:
        yield _CONSOLE, run.console.encode(errors="replace")


def _record(run: Run, files: list[str]) -> dict[str, Any]:
    from importlib.metadata import PackageNotFoundError, version

    try:
        release = version("simt")
    except PackageNotFoundError:
        release = "checkout"
    return {
        "format": FORMAT,
        "simt": release,
        **{key: getattr(run, key) for key in _PLAIN_KEYS},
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


def is_run_folder(folder: Path) -> bool:
    return os.path.lexists(folder / RECORD)


def _read_record(folder: Path) -> dict[str, Any]:
    file = folder / RECORD
    try:
        record = json.loads(decode_text(read_input(file, "run record", limit_mib=256)))
    except (ValueError, RecursionError) as error:
        raise SimtError(f"{RECORD} is not valid JSON: {error}", str(file), "run the kernel again") from None
    if not isinstance(record, dict) or "simt" not in record or not isinstance(record.get("format"), int):
        raise SimtError(f"simt did not write this {RECORD}", str(file), "name a folder made by 'simt run'")
    if record["format"] > FORMAT:
        cause = f"the run has format {record['format']}, and this simt reads up to format {FORMAT}"
        raise SimtError(cause, str(file), "upgrade simt")
    if not isinstance(record.get("files"), list):
        raise SimtError(f"{RECORD} is damaged: it lists no files", str(file), "run the kernel again")
    return record


def open_run(folder: FilePath) -> Run:
    """The run stored in `folder`, by this or any earlier release."""
    path = path_of("a run's folder", folder)
    if not is_run_folder(path):
        cause = f"this folder has no {RECORD}" if os.path.isdir(path) else "there is no such folder"  # noqa: PTH112
        raise SimtError(cause, str(path), "name a folder made by 'simt run'")
    record = _read_record(path)
    if record.get("incomplete"):
        raise SimtError("simt was stopped while it saved this run", str(path), "run the kernel again")
    try:
        return _restore(record, path)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"the run folder is damaged ({type(error).__name__}: {error})"
        raise SimtError(cause, str(path), "run the kernel again") from error


def _restore(record: dict[str, Any], folder: Path) -> Run:
    files = set(record["files"])
    for key, kind in _PLAIN_KEYS.items():
        if not isinstance(record[key], kind):
            raise TypeError(f"'{key}' cannot be {record[key]!r}")

    def content(*names: str) -> bytes | None:
        name = next((name for name in names if name in files), None)
        return read_input(folder / name, "file of this run", limit_mib=1024) if name else None

    tiles = [_restore_tile(entry, folder, files) for entry in record["tiles"]]
    checks = [_restore_check(entry) for entry in record["checks"]]
    profile = content(_PROFILE)
    return Run(
        **{key: record[key] for key in _PLAIN_KEYS},
        checks={check.tile: check for check in checks},
        console=(content(_CONSOLE) or b"").decode(errors="replace"),
        stopped=bool(record.get("stopped")),
        warps=[_restore_warp(entry) for entry in json.loads(content(_WARPS) or b"[]")],
        _tiles={tile.name: tile for tile in tiles},
        _image=content(*_PROGRAMS),
        bottleneck=str(record.get("bottleneck", "")),
        _measurements=None if profile is None else Measurements.from_bytes(profile),
    )


def _restore_warp(entry: dict[str, Any]) -> dict[str, Any]:
    numbers = {key: int(entry[key]) for key in ("core", "warp", "pc", "mask", "waiting_mask")}
    registers = {
        name: [int(word) & 0xFFFFFFFF for word in words] for name, words in entry["registers"].items()
    }
    return {**numbers, "place": str(entry["place"]), "barrier": entry["barrier"], "registers": registers}


def _restore_writers(file: Path, count: int) -> Array:
    content = read_input(file, "file of this run", limit_mib=1024)
    # The header says nothing that is not known already, so it is skipped and never parsed.
    if (
        not content.startswith(b"\x93NUMPY")
        or len(content) - content.find(b"\n") - 1 != count * WRITER.itemsize
    ):
        raise ValueError(f"writers/{file.name} does not have the size in {RECORD}")
    return np.frombuffer(content, WRITER, count, len(content) - count * WRITER.itemsize)


def _restore_check(entry: dict[str, Any]) -> Check:
    values = {each.name: entry[each.name] for each in fields(Check) if each.name in entry}
    values["first"] = tuple(entry["first"]) if entry["first"] else None
    return Check(**values)


def _restore_tile(entry: dict[str, Any], folder: Path, files: set[str]) -> Tile:
    name, shape, dtype = entry["name"], tuple(entry["shape"]), dtype_of(entry["dtype"], str(folder / RECORD))
    check_tile_name(name, str(folder / RECORD))

    def array(kind: str) -> Array:
        values = read_file(folder / kind / f"{name}.npy")
        if isinstance(values, bytes) or values.shape != shape:
            raise ValueError(f"{kind}/{name}.npy does not have the shape in {RECORD}")
        return values

    values, writers = array("tiles"), f"writers/{name}.npy"
    if entry["dtype"] == "bf16" and values.dtype == np.float32:
        values = (values.view(np.uint32) >> 16).astype(np.uint16).view(dtype)
    return Tile(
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
    )
