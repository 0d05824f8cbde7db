"""The table of a sweep in progress. It is also the record that a killed sweep resumes from."""

import hashlib
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from simt._errors import SimtError
from simt._paths import cached_file
from simt._results.export import write_file
from simt._sweep.formats import Stored, format_of, read_table
from simt._sweep.rows import TRAILING, Row, fingerprint_of


def columns_of(rows: Iterable[Row]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row if name not in TRAILING)
    return [*names, *TRAILING]


class Table:
    """Rows by their point's place in the grid. Nothing is written before `start`."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._rows: dict[int, Row] = {}
        self._columns: list[str] = []
        self._stored = read_table(file) if file and _has_content(file) else Stored()
        self.earlier = {key: row for row in self._stored.rows if (key := fingerprint_of(row))}

    @property
    def rows(self) -> list[Row]:
        return [self._rows[index] for index in sorted(self._rows)]

    def start(self, reused: Mapping[int, Row]) -> None:
        """Keep only the `reused` rows, so that the file never mixes this sweep with another."""
        dropped = self.earlier.keys() - set(map(fingerprint_of, reused.values()))
        if self._file and (dropped or self._stored.altered or self._stored.has_additions):
            names = (self._file.with_suffix(f".{n}{self._file.suffix}") for n in itertools.count(1))
            spare = next(name for name in names if not os.path.lexists(name))
            write_file(spare, self._file.read_bytes())
            message = "%s holds results or edits that are not this sweep's; it is kept as %s"
            logging.getLogger("simt").warning(message, self._file, spare)
            if not reused:
                self._file.resolve().unlink()
        self._rows = dict(reused)
        self.rewrite()

    def add(self, index: int, row: Row) -> None:
        self._rows[index] = row
        if self._file is None:
            return
        if not row.keys() <= set(self._columns) or not self._is_as_written(self._file):
            self.rewrite()
            return
        form = format_of(self._file)
        with self._file.open("r+b") as stream:
            stream.seek(-len(form.ending), os.SEEK_END)
            stream.write((form.line(row, self._columns, first=False) + form.ending).encode())
            stream.flush()
            os.fsync(stream.fileno())
        self._written = _stamp(self._file)

    def rewrite(self) -> None:
        """Replace the file at one stroke, with the rows in the grid's order."""
        if self._file is None or not self._rows:
            return
        form, rows = format_of(self._file), self.rows
        self._columns = columns_of(rows)
        lines = (form.line(row, self._columns, first=not index) for index, row in enumerate(rows))
        write_file(self._file, (form.heading(self._columns) + "".join(lines) + form.ending).encode())
        self._written = _stamp(self._file)

    def _is_as_written(self, file: Path) -> bool:
        """Someone may have deleted the table, or saved it from a spreadsheet, since the last row."""
        return file.exists() and _stamp(file) == self._written


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _has_content(file: Path) -> bool:
    return file.exists() and not (file.is_file() and file.stat().st_size == 0)


@contextmanager
def open_table(file: Path | None) -> Iterator[Table]:
    """The table in `file`, which no other sweep can use meanwhile."""
    if file is None:
        yield Table(None)
        return
    format_of(file)
    # The lock is in the cache, so that it leaves nothing beside the table.
    name = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()[:32]
    lock = FileLock(cached_file("sweeps", name, bytes))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SimtError("another sweep is writing this table", str(file), "wait, or name another") from None
    try:
        check_writable(file)
        yield Table(file)
    finally:
        lock.release()


def check_writable(file: Path) -> None:
    """Find out now, rather than when the first point has been simulated."""
    folder = next(parent for parent in Path(os.path.realpath(file)).parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise SimtError("cannot write the file", str(file), "choose a place that you can write to")
