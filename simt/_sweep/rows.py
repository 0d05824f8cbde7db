"""A row of a sweep's table, and the seal that shows it to be whole and unchanged."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import TypeAlias

Cell: TypeAlias = int | float | str | None
Row: TypeAlias = dict[str, Cell]

FORMAT = 1
SEAL = f"simt_sweep_{FORMAT}"
"""The last column. It holds `r`, the fingerprint of what was simulated, `_`, and the row's checksum."""

RESULTS = ("status", "cycles", "marked_cycles", "warp_instructions", "useful_macs")
TRAILING = ("engine_seconds", "reason", SEAL)
RESERVED = ("kernel", "config", *RESULTS, *TRAILING)

_MAX_REASON = 1000
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")


def failure(status: str, reason: str) -> Row:
    """The result of a point that did not end well. It has no counts, so none can be taken for good."""
    parts = (" ".join(line.split()) for line in reason.splitlines())
    line = "; ".join(filter(None, parts))
    return {"status": status, "reason": line if len(line) <= _MAX_REASON else line[:_MAX_REASON] + "..."}


def sealed(labels: Row, result: Row, fingerprint: str = "") -> Row:
    """A row in column order. One with no fingerprint is not final: its point is tried again."""
    row = in_order(labels | result)
    return row | {SEAL: f"r{fingerprint}_{_checksum(row)}"}


def is_label(name: str) -> bool:
    """Whether a column says which point a row is, rather than how it went."""
    return name not in RESULTS and name not in TRAILING and not name.startswith("counters.")


def result_of(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if not is_label(name)}


def in_order(row: Row) -> Row:
    counters = [name for name in row if name.startswith("counters.")]
    return {name: row.get(name) for name in (*filter(is_label, row), *RESULTS, *counters, *TRAILING)}


def as_written(row: Row) -> Row:
    """A stored row, whichever way another program has ordered its columns and spelt its numbers."""
    row = in_order(row)
    for name in result_of(row).keys() - {"status", "reason", SEAL}:
        number = cell_from_text(str(row[name]).replace(",", "."))
        if not isinstance(number, int | float):
            row[name] = None
        else:
            row[name] = int(number) if number == int(number) else number
    return row | {"reason": str(row["reason"]) if row["reason"] else None}


def fingerprint_of(row: Row) -> str:
    return str(row[SEAL])[1:].partition("_")[0]


def is_intact(row: Row) -> bool:
    return "status" in row and str(row.get(SEAL)).partition("_")[2] == _checksum(row)


def cell_from_text(text: str) -> Cell:
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return {"": None, "true": True, "false": False}.get(text.lower(), text)


def _checksum(row: Mapping[str, Cell]) -> str:
    """Covers what the cells mean, which survives a spreadsheet, rather than how they are spelt."""
    cells = sorted((name, _meaning(cell)) for name, cell in row.items() if name not in TRAILING)
    text = "\n".join(f"{name}={meaning}" for name, meaning in cells if meaning)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def _meaning(cell: Cell) -> str:
    if isinstance(cell, str):
        cell = cell_from_text(printable(cell).strip())
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.12g}"
    return "" if cell is None else str(cell)


def printable(text: str) -> str:
    """`text` on one line, with a space for each character that cannot be shown."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
