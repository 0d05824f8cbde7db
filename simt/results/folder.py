"""The run folder's format: the names of its files, and the record that lists them."""

import json
import os
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simt.support.errors import SimtError
from simt.support.reading import decode_text, read_input

FORMAT = 1
RECORD = "run.json"
CONSOLE = "console.txt"
PROGRAMS = ("program.elf", "program.hex", "program.bin")
PROFILE = "profile.npz"
TIMELINE_TRACE = "trace.json"
INSTRUCTION_TRACE = "trace.txt"
REPORT = "report.html"
REPORT_START = b'<!doctype html><meta charset="utf-8"><meta name="generator" content="simt report">'
WARPS = "warps.json"
SOURCES = "sources.json"
CASES, MANIFEST = "cases.toml", "golden.toml"
OWN_FILES = (CONSOLE, WARPS, SOURCES, *PROGRAMS, PROFILE, TIMELINE_TRACE, INSTRUCTION_TRACE)
ARRAY_FOLDERS = ("tiles", "written", "expected", "writers")
PLAIN_KEYS = {
    "kernel": str,
    "status": str,
    "message": str,
    "cycles": int | None,
    "marked_cycles": int | None,
    "sampling": dict | None,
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
    "bottleneck": str,
    "stopped": bool,
    "imported": dict | None,
    "against_trace": dict | None,
}


def is_run_folder(folder: Path) -> bool:
    return os.path.lexists(folder / RECORD)


@contextmanager
def locked(folder: Path, *, writing: bool = False) -> Iterator[None]:
    """Wait until nobody is writing a run in `folder`; to write one, until nobody is reading it either."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(folder / ".simt-lock"):
            yield
    else:
        import fcntl

        # Locking the folder itself leaves no file behind, and works where it is read-only.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
            yield
        finally:
            os.close(descriptor)


def read_record(folder: Path) -> dict[str, Any]:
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


def is_report(file: Path) -> bool:
    """Whether simt wrote this page. A report is made after its run, so run.json does not list it."""
    if not file.is_file():
        return False
    with file.open("rb") as page:
        return page.read(len(REPORT_START)) == REPORT_START


def is_golden_folder(folder: Path) -> bool:
    """A golden that has no manifest is known by its record, which alone lacks the program's hash."""
    if os.path.lexists(folder / MANIFEST):
        return True
    try:
        return read_record(folder)["program"]["sha256"] is None
    except (SimtError, KeyError, TypeError):
        return False


def is_kept_for_goldens(folder: Path) -> bool:
    """It holds a list of cases, or is the folder of a case in one."""
    try:
        names = tomllib.loads(decode_text(read_input(folder.parent / CASES, "list of cases", limit_mib=1)))
    except (SimtError, ValueError, RecursionError):
        names = {}
    return os.path.lexists(folder / CASES) or folder.name.casefold() in map(str.casefold, names)
