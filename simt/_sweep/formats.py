"""A table as CSV or JSON. Both have a line for each row, so a torn file loses only its last row."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from simt._errors import SimtError
from simt._reading import decode_text, read_input
from simt._sweep.rows import (
    FORMAT,
    SEAL,
    TRAILING,
    Cell,
    Row,
    as_written,
    cell_from_text,
    is_intact,
    printable,
)

# A spreadsheet that splits lines at semicolons starts a cell after each one, quoted or not.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[-=+@'\uff1d\uff0b\uff0d\uff20])""")
_GUARD = re.compile(r"(^|;)'")
_SEAL_HEADER = re.compile(r"simt_sweep_([0-9]{1,9})")
_WHOLE_SEAL = re.compile(r"r\w*_\w{8}")
_JSON_START = re.compile(r'\{"simt_sweep": ([0-9]{1,9}), "rows": \[\n')
_HEADER_WITHIN_LINES = 20


@dataclass
class Stored:
    """What a table's file holds."""

    rows: list[Row] = field(default_factory=list)
    altered: list[str] = field(default_factory=list)  # the places of rows that fail their checksum
    has_additions: bool = False  # a title or columns that someone added


class Format(ABC):
    ending = ""

    @abstractmethod
    def heading(self, columns: Sequence[str]) -> str: ...

    @abstractmethod
    def line(self, row: Row, columns: Sequence[str], *, first: bool) -> str: ...

    @abstractmethod
    def parse(self, text: str, file: Path) -> Stored: ...


def format_of(file: Path) -> Format:
    formats = {".csv": _Csv(), ".json": _Json()}
    if file.suffix.lower() not in formats:
        raise SimtError("cannot tell the table's format", str(file), "end the name with .csv or .json")
    return formats[file.suffix.lower()]


def read_table(file: Path) -> Stored:
    return format_of(file).parse(decode_text(read_input(file, "table", limit_mib=512)), file)


def _foreign(file: Path) -> SimtError:
    mark = f"the column {SEAL}" if file.suffix.lower() == ".csv" else 'valid JSON with the key "simt_sweep"'
    return SimtError(f"this file is not a sweep table, which has {mark}", str(file), "name another file")


def _check_version(version: object, file: Path) -> None:
    if cell_from_text(str(version)) != FORMAT:
        cause = f"the table has format {version}, and this simt reads format {FORMAT}"
        raise SimtError(cause, str(file), "upgrade simt")


class _Json(Format):
    ending = "\n]}\n"

    def heading(self, columns: Sequence[str]) -> str:
        return f'{{"simt_sweep": {FORMAT}, "rows": ['

    def line(self, row: Row, columns: Sequence[str], *, first: bool) -> str:
        return ("\n" if first else ",\n") + json.dumps({name: row.get(name) for name in columns})

    def parse(self, text: str, file: Path) -> Stored:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            document = self._salvage(text, file)
        if not isinstance(document, dict) or "simt_sweep" not in document:
            raise _foreign(file)
        _check_version(document["simt_sweep"], file)
        if not isinstance(document.get("rows"), list):
            raise _foreign(file)
        stored = Stored(has_additions=len(document) > 2)
        for number, row in enumerate(document["rows"], 1):
            if isinstance(row, dict) and is_intact(row):
                stored.rows.append(as_written(row))
            else:
                stored.altered.append(f"{file}, row {number}")
        return stored

    def _salvage(self, text: str, file: Path) -> dict[str, object]:
        if not (start := _JSON_START.match(text)):
            raise _foreign(file)
        rows: list[object] = []
        for line in text[start.end() :].removesuffix(self.ending).splitlines():
            rows.append(None)
            with suppress(ValueError, RecursionError):
                rows[-1] = json.JSONDecoder().raw_decode(line)[0]
        while rows and not isinstance(rows[-1], dict):
            rows.pop()
        return {"simt_sweep": int(start[1]), "rows": rows}


class _Csv(Format):
    def heading(self, columns: Sequence[str]) -> str:
        return _csv_line(columns)

    def line(self, row: Row, columns: Sequence[str], *, first: bool) -> str:
        return _csv_line([row.get(name) for name in columns])

    def parse(self, text: str, file: Path) -> Stored:
        lines = text.split("\n")
        start, delimiter, names = _find_header(lines, file)
        seal, status = names.index(SEAL), names.index("status")
        stored = Stored(has_additions=start > 0)
        for number, line in enumerate(lines[start + 1 :], start + 2):
            cells = _split(line, delimiter)
            if not any(cells) or cells == names:
                continue
            found, state = ("".join(cells[column : column + 1]) for column in (seal, status))
            # Columns to the right of the seal are the user's own, unless ours have been moved there.
            readings = chain(_readings(names[: seal + 1], cells), _readings(names, cells))
            if row := next(filter(is_intact, readings), None):
                stored.rows.append(as_written(row))
                stored.has_additions |= any(cells[seal + 1 :]) or any(names[seal + 1 :])
            elif len(cells) > seal and not found and not state:
                stored.has_additions = True  # a total or a remark
            elif number < len(lines) or _WHOLE_SEAL.fullmatch(found):  # and not merely torn
                stored.altered.append(f"{file}:{number}")
        return stored


def _csv_line(cells: Sequence[Cell]) -> str:
    def spelt(cell: Cell) -> Cell:
        if isinstance(cell, bool):
            return str(cell).lower()
        return _FORMULA_START.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell

    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(spelt, cells))
    return line.getvalue()


def _split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [_GUARD.sub(r"\1", cell.strip()) for cell in cells]


def _find_header(lines: Sequence[str], file: Path) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for delimiter in ",;\t|":
            names = _split(line, delimiter)
            if "status" in names and (seal := next(filter(None, map(_SEAL_HEADER.fullmatch, names)), None)):
                _check_version(int(seal[1]), file)
                if SEAL in names:
                    return index, delimiter, names
    raise _foreign(file)


def _readings(names: Sequence[str], cells: Sequence[str]) -> Iterator[Row]:
    """The ways to read a line's numbers. Nothing is guessed: the checksum says which way is right."""
    texts = {name: text for name, text in zip(names, cells, strict=False) if name}
    if len(cells) < len(names):
        return
    unchecked = {name: texts[name] for name in TRAILING if name in texts}
    yield {name: cell_from_text(text) for name, text in texts.items()} | unchecked
    for decimal, grouping in (".", ","), (",", "."):
        plain = str.maketrans(decimal + "\u2212", ".-", grouping + " '\u2019\u00a0\u202f")
        row: Row = {}
        for name, text in texts.items():
            number = cell_from_text(text.translate(plain))
            if isinstance(number, float) and number.is_integer():
                number = int(number)
            row[name] = text if isinstance(number, str) else number
        yield row | unchecked
