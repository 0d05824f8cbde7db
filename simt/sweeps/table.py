"""The table of a sweep in progress. It is also the record that a killed sweep resumes from."""

import hashlib
import itertools
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simt.results.export import write_file
from simt.support.errors import SimtError
from simt.support.paths import cached_copy
from simt.support.reading import read_input
from simt.sweeps.formats import MAX_MIB, Stored, is_csv, read_table, table_bytes
from simt.sweeps.rows import Row, cell_from_text, columns_of, fingerprint_of, is_label, printable


class SweepTable:
    """Rows by their point's place in the grid. Nothing is written before `start`."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._rows: dict[int, Row] = {}
        self._saved_rows = 0
        self._saved = b""
        self._own_columns: list[str] = []
        self._own_cells: dict[object, list[Any]] = {}  # by point
        stored = read_table(file) if file and _content(file) else Stored()
        self.earlier = {key: row for row in stored.rows if (key := fingerprint_of(row))}

    @property
    def rows(self) -> list[Row]:
        return [self._rows[index] for index in sorted(self._rows)]

    def start(self, reused: Mapping[int, Row]) -> None:
        """Keep only the `reused` rows, so that the file never mixes this sweep with another."""
        self._rows = dict(reused)
        self.save()

    def add(self, index: int, row: Row) -> None:
        self._rows[index] = row
        if len(self._rows) > 1.01 * self._saved_rows:  # or a large table would take quadratic time
            self.save()

    def save(self) -> None:
        """Replace the file at one stroke, with the rows in the grid's order."""
        if self._file is None:
            return
        if (content := _content(self._file)) and content != self._saved and not self._absorb(self._file):
            _keep_copy(self._file, content)
        rows, blank = self.rows, [None] * len(self._own_columns)
        own_cells = [self._own_cells.get(_point(row), blank) for row in rows]
        self._saved, self._saved_rows = table_bytes(self._file, rows, self._own_columns, own_cells), len(rows)
        write_file(self._file, self._saved)

    def _absorb(self, file: Path) -> bool:
        """Take the user's columns from a file that someone else saved. True if nothing in it will be lost."""
        try:
            stored = read_table(file)
        except SimtError:
            return False
        points, fingerprints = set(map(_point, self.rows)), set(map(fingerprint_of, self.rows)) | {""}
        noted = [
            (_point(row), cells)
            for row, cells in zip(stored.rows, stored.own_cells, strict=True)
            if any(cell not in (None, "") for cell in cells)
        ]
        # A point that is yet to finish has no row in the file, but its notes are still wanted.
        known = self._own_cells if stored.own_columns == self._own_columns else {}
        waiting = {point: known[point] for point in known.keys() - set(map(_point, stored.rows))}
        self._own_columns, self._own_cells = stored.own_columns, waiting | dict(noted)
        return (
            not (stored.damage or stored.has_remarks)
            and len(points & dict(noted).keys()) == len(noted)
            and fingerprints.issuperset(map(fingerprint_of, stored.rows))
            and (not points or set(columns_of(stored.rows)) <= set(columns_of(self.rows)))
        )


def _point(row: Row) -> object:
    """Which point a row is, however a spreadsheet has spelt its labels."""
    labels = ((name, "" if cell is None else str(cell)) for name, cell in row.items() if is_label(name))
    return frozenset((name, cell_from_text(printable(text).strip())) for name, text in labels)


def _content(file: Path) -> bytes:
    return read_input(file, "table", limit_mib=MAX_MIB) if file.exists() else b""


def _keep_copy(file: Path, content: bytes) -> None:
    names = (file.with_suffix(f".{number}{file.suffix}") for number in itertools.count(1))
    spare = next(name for name in names if not os.path.lexists(name))
    write_file(spare, content)
    message = "%s holds results or edits that are not this sweep's; it is kept as %s"
    logging.getLogger("simt").warning(message, file, spare)


@contextmanager
def open_table(file: Path | None) -> Iterator[SweepTable]:
    """The table in `file`, which no other sweep can use meanwhile."""
    if file is None:
        yield SweepTable(None)
        return
    is_csv(file)
    from filelock import FileLock, Timeout  # it is slow to load, and every command imports this module

    # The lock is in the cache, so that it leaves nothing beside the table.
    name = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()[:32]
    try:
        lock = FileLock(cached_copy("sweeps", name, b"")).acquire(blocking=False)
    except Timeout:
        raise SimtError("another sweep is writing this table", str(file), "wait, or name another") from None
    with lock:
        yield SweepTable(file)
