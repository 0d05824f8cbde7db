"""A table as CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simt.support.errors import SimtError
from simt.support.reading import decode_text, read_input
from simt.sweeps.rows import (
    FORMAT,
    SAMPLE,
    SEAL,
    Cell,
    Row,
    cell_from_text,
    columns_of,
    has_failed,
    is_label,
    printable,
)

MAX_MIB = 512
_TEXTS = ("status", "reason", "sampling.reason", SEAL)
_FRACTIONS = ("engine_", "counters.utilisation", "sampling.")

# A spreadsheet that splits lines at semicolons starts a cell after each one, quoted or not.
_FORMULA_START = re.compile(r"""(^|;)(?=[\s"]*[-=+@'\uff1d\uff0b\uff0d\uff20])""")
_GUARD = re.compile(r"(^|;)'")
_SPELT_NUMBER = {
    mark: re.compile(rf"-?(\d+|[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+)([{mark}]\d+)?")
    for mark, group in (".,", ",.")
}


@dataclass
class Stored:
    """What a table's file holds."""

    rows: list[Row] = field(default_factory=list)
    own_columns: list[str] = field(default_factory=list)  # those that the user added
    own_cells: list[list[Any]] = field(default_factory=list)  # for each row
    damage: SimtError | None = None  # about the first row that had to be left out
    has_remarks: bool = False  # a title, a total, or whatever else is in no row


def is_csv(file: Path) -> bool:
    if file.suffix.lower() not in (".csv", ".json"):
        raise SimtError("cannot tell the table's format", str(file), "end the name with .csv or .json")
    return file.suffix.lower() == ".csv"


def table_bytes(file: Path, rows: Sequence[Row], own_columns: list[str], own_cells: list[list[Any]]) -> bytes:
    """The user's cells are written as they were read, so a formula of theirs stays one."""
    columns = columns_of(rows)
    lines = [[*map(row.get, columns), *own] for row, own in zip(rows, own_cells, strict=True)]
    if not is_csv(file):
        objects = (json.dumps(dict(zip(columns + own_columns, line, strict=False))) for line in lines)
        return (f'{{"simt_sweep": {FORMAT}, "rows": [\n' + ",\n".join(objects) + "\n]}\n").encode()
    text, ours = io.StringIO(), len(columns)
    lines.insert(0, [*columns, *own_columns])
    csv.writer(text, lineterminator="\n").writerows([*map(_guarded, c[:ours]), *c[ours:]] for c in lines)
    # Without the mark, Excel would garble the notes that it saved itself.
    return text.getvalue().encode("utf-8" if str([own_columns, own_cells]).isascii() else "utf-8-sig")


def _guarded(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    return _FORMULA_START.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell


def read_table(file: Path) -> Stored:
    parse, stored = _csv_lines if is_csv(file) else _json_lines, Stored()
    try:
        names, lines, stored.has_remarks = parse(
            decode_text(read_input(file, "table", limit_mib=MAX_MIB)), file
        )
    except (ValueError, RecursionError, csv.Error) as error:
        cause = f"this file is not a sweep table: {error}"
        raise SimtError(cause, str(file), "repair it, or name another file") from None
    if not lines:
        return stored
    if missing := [name for name in ("kernel", "status", SEAL) if name not in names]:
        raise SimtError(f"the table lacks the column '{missing[0]}'", str(file), "put that column back")
    ours = _our_columns(names)
    theirs = sorted(set(range(len(names))) - set(ours.values()))
    stored.own_columns = [names[index] for index in theirs]
    records = {place: {name: cells[index] for name, index in ours.items()} for place, cells in lines.items()}
    mark = "," if any("," in str(record.get("engine_seconds")) for record in records.values()) else "."
    for place, record in records.items():
        if not record["status"] and not record[SEAL]:
            stored.has_remarks = True
            continue
        try:
            stored.rows.append(_row(record, mark if is_csv(file) else None))
            stored.own_cells.append([lines[place][index] for index in theirs])
        except ValueError as error:
            cure = f"sweep again to repair it; columns of your own go to the right of {SEAL}"
            stored.damage = stored.damage or SimtError(str(error), place, cure)
    return stored


def _our_columns(names: list[str]) -> dict[str, int]:
    """Labels are known by lying between kernel and status, so in a table with another order, all are ours."""
    kernel, status, seal = map(names.index, ("kernel", "status", SEAL))
    return {
        name: index
        for index, name in enumerate(names)
        if name and names.index(name) == index
        if not kernel < status < seal or kernel <= index < status or name == "config" or not is_label(name)
    }


def _row(record: dict[str, Any], decimal_mark: str | None) -> Row:
    """JSON has no decimal mark to give, as its cells have their types already."""
    row: Row = dict.fromkeys(columns_of([record]))
    for name, given in record.items():
        cell = _cell(name, given, decimal_mark) if decimal_mark else given
        if is_label(name) or name in _TEXTS:
            kinds: Any = str | int | float | None
        else:
            kinds = int | float | None if name.startswith(_FRACTIONS) else int | None
        if not isinstance(cell, kinds):
            raise ValueError(f"{name} cannot be {given!r:.60}: the cell was edited, moved or rounded")
        row[name] = cell
    if not re.fullmatch(r"r(\w{20})?(_\w{8})?", str(row[SEAL])) or not row["status"]:
        raise ValueError(f"this row's status or {SEAL} is missing, or in another column")
    if not has_failed(row) and row["warp_instructions"] is None:
        raise ValueError(f"this row has the status {row['status']}, but no counts")
    if not has_failed(row) and (SAMPLE in row or "sampling.error" in row):
        bound: list[Any] = [row.get("sampling.error"), row.get("sampling.timed_share")]
        if None in bound or min(bound) < 0 or bound[1] > 1:
            raise ValueError("this sampled row's sampling.error or sampling.timed_share is missing or wrong")
    return row


def _cell(name: str, text: str, decimal_mark: str) -> Cell:
    text = _GUARD.sub(r"\1", text.strip())
    if name in _TEXTS:
        return text or None
    if _SPELT_NUMBER[decimal_mark].fullmatch(number := text.replace("\u2212", "-")):
        text = re.sub(rf"[^-\d{decimal_mark}]", "", number).replace(",", ".")
        text = text if is_label(name) else re.sub(r"\.0+$", "", text)
    return cell_from_text(text)


def _check_version(version: object, file: Path) -> None:
    if str(version) != str(FORMAT):
        cause = f"the table has format {version}, and this simt reads format {FORMAT}"
        raise SimtError(cause, str(file), "upgrade simt")


def _json_lines(text: str, file: Path) -> tuple[list[str], dict[str, list[Any]], bool]:
    """The names of the columns, each line's cells by its place, and whether the file has more."""
    document = json.loads(text)
    if not isinstance(document, dict) or "simt_sweep" not in document:
        raise ValueError('it lacks the key "simt_sweep"')
    _check_version(document["simt_sweep"], file)
    if not isinstance(rows := document.get("rows"), list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError('"rows" is not a list of objects')
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = {f"{file}, row {number}": [*map(row.get, names)] for number, row in enumerate(rows, 1)}
    return names, lines, len(document) > 2


def _csv_lines(text: str, file: Path) -> tuple[list[str], dict[str, list[Any]], bool]:
    if not (seal := re.search(r"\bsimt_sweep_([0-9]{1,9})\b", text)):
        raise ValueError(f"it lacks the column {SEAL}")
    _check_version(seal[1], file)
    start = text.rfind("\n", 0, seal.start()) + 1
    title, body = text[:start], text[start:]
    delimiter = csv.Sniffer().sniff(body.partition("\n")[0].replace('"', ""), ",;\t|").delimiter
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    header, skipped = next(reader), title.count("\n")
    lines = {
        f"{file}:{skipped + reader.line_num}": cells for cells in reader if any(cells) and cells != header
    }
    width = max(map(len, [header, *lines.values()]))
    for cells in header, *lines.values():
        cells += [""] * (width - len(cells))
    return [name.strip() for name in header], lines, bool(title.strip())
