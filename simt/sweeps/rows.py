"""A row of a sweep's table."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from simt.results.records.sampling import ABOUT, bounded_text, error_of

Cell: TypeAlias = int | float | str | None
Row: TypeAlias = dict[str, Cell]

FORMAT = 1
SEAL = f"simt_sweep_{FORMAT}"
"""The last column: `r`, then the fingerprint of what was simulated. Whatever follows a `_` is ignored."""

RESULTS = ("status", "cycles", "marked_cycles", "warp_instructions", "useful_macs")
SAMPLING = ("sampling.error", "sampling.timed_share", "sampling.reason")
"""The results that only a sampled sweep has."""

TRAILING = ("engine_seconds", "reason", SEAL)
RESERVED = ("kernel", "config", *RESULTS, *TRAILING)

JITTER = "options.jitter"
"""The label that only a jittered sweep has: its seed."""

SAMPLE = "options.sample"
"""The label that only a sampled sweep has."""

_STAGE_COLUMN = re.compile(r"stages\..+\.(cycles|elapsed)")
_NOT_IN_A_HEADER = re.compile(r'[,;|"]')  # a spreadsheet could start a cell there, and so a formula
_MAX_REASON = 1000
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


def failure(status: str, reason: str) -> Row:
    """The result of a point that did not end well. It has no counts, so none can be taken for good."""
    parts = (" ".join(line.split()) for line in reason.splitlines())
    line = "; ".join(filter(None, parts))
    return {"status": status, "reason": line if len(line) <= _MAX_REASON else line[:_MAX_REASON] + "..."}


def has_failed(row: Mapping[str, Any]) -> bool:
    return row["status"] not in ("ok", "stopped")


def sealed(labels: Row, result: Row, fingerprint: str = "") -> Row:
    """A row with no fingerprint is not final: its point is tried again."""
    row = labels | result | {SEAL: f"r{fingerprint}"}
    return {name: row.get(name) for name in columns_of([row])}


def fingerprint_of(row: Row) -> str:
    return str(row[SEAL])[1:].partition("_")[0]


def is_label(name: str) -> bool:
    """Whether a column says which point a row is, rather than how it went."""
    return not (name in RESULTS + SAMPLING + TRAILING or name.startswith("counters.") or is_stage(name))


def is_stage(name: str) -> bool:
    return _STAGE_COLUMN.fullmatch(name) is not None


def stage_column(stage: str, count: str) -> str:
    return f"stages.{_NOT_IN_A_HEADER.sub('_', printable(stage))}.{count}"


def result_of(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if not is_label(name)}


def columns_of(rows: Iterable[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row)
    counters = [name for name in names if name.startswith("counters.")]
    sampling = SAMPLING if names.keys() & SAMPLING else ()
    return [*filter(is_label, names), *RESULTS, *sampling, *filter(is_stage, names), *counters, *TRAILING]


def cell_from_text(text: str) -> Cell:
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return {"": None, "true": True, "false": False}.get(text.lower(), text)


def spelt(cell: object) -> str:
    """A cell as the command line has it."""
    return str(cell).lower() if cell is None or isinstance(cell, bool) else str(cell)


def point_text(row: Mapping[str, Any], labels: Sequence[str]) -> str:
    """With no labels, a point goes by its machine."""
    return " ".join(f"{name}={spelt(row[name])}" for name in labels or ["config"])


def cycles_error(row: Mapping[str, Any]) -> float | None:
    """The relative bound of a point's cycles, if they are an estimate."""
    error = row.get("sampling.error")
    return None if error is None else error_of(row["sampling.timed_share"], error)


def is_estimate(row: Mapping[str, Any], column: str) -> bool:
    is_timing = column in ("cycles", "marked_cycles") or is_stage(column) or column.startswith("counters.")
    return is_timing and cycles_error(row) is not None


def count_text(row: Mapping[str, Any], column: str) -> str:
    """A point's cycles or other count, as they are shown everywhere."""
    if row[column] is None:
        return "-"
    if column == "cycles":
        return bounded_text(row[column], cycles_error(row))
    return f"{ABOUT * is_estimate(row, column)}{row[column]:,}"


def printable(text: str) -> str:
    """`text` on one line, with a space for each character that cannot be shown."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
