import csv
import json
import random
import re
from pathlib import Path

import pytest

import simt
from simt._sweep.rows import failure, sealed
from simt._sweep.table import Table

STORED = Path(__file__).parent / "format-1"
both_formats = pytest.mark.parametrize("name", ["table.csv", "table.json"])


def write(file, rows):
    table = Table(file)
    table.start({})
    for index, row in enumerate(rows):
        table.add(index, row)


def good(number, **labels):
    result = {"status": "ok", "cycles": 1234567 * number, "engine_seconds": 0.25}
    return sealed({"kernel": "k", "config": "c", "n": number, **labels}, result, f"{number:020x}")


@both_formats
def test_a_table_of_format_1_opens(name):
    table = simt.open_sweep(STORED / name)
    assert table.axes == ["rounds", "end"]
    assert [(row["rounds"], row["end"], row["status"]) for row in table.rows] == [
        (1, "well", "ok"),
        (1, "refuse", "error"),
        (500, "well", "ok"),
        (500, "refuse", "error"),
    ]
    stored = json.loads((STORED / "table.json").read_text())["rows"]
    assert [row["cycles"] for row in table.rows] == [row["cycles"] for row in stored]
    assert table.rows[1]["reason"].startswith("=HYPERLINK(1)")


@both_formats
def test_a_table_cut_at_any_byte_keeps_exactly_its_whole_rows(tmp_path, name):
    file, rows = tmp_path / name, [good(1), good(2), good(3)]
    write(file, rows)
    content = file.read_bytes()
    ends = [match.end() for match in re.finditer(rb'r\w{20}_\w{8}("})?', content)]
    for size in range(ends[0], len(content) + 1):
        file.write_bytes(content[:size])
        whole = rows[: sum(end <= size for end in ends)]
        assert [row["cycles"] for row in simt.open_sweep(file).rows] == [row["cycles"] for row in whole]


def test_no_text_becomes_a_formula_and_all_of_it_reads_back(tmp_path):
    generator = random.Random(1)
    texts = ["".join(generator.choices("=+-@';,\" \t\r\nA(", k=5)) + "x" for _ in range(150)]
    rows = [sealed({"kernel": text, "n": -1}, {"status": "error", "reason": text}) for text in texts]
    write(tmp_path / "t.csv", rows)
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert len(lines) == 1 + len(rows)
    for delimiter in ",;\t":
        cells = {cell for line in lines for cell in next(csv.reader([line], delimiter=delimiter))}
        assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} <= {"-1"}
    read = simt.open_sweep(tmp_path / "t.csv").rows
    assert [row["reason"].split() for row in read] == [text.split() for text in texts]


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(tmp_path, delimiter, encoding):
    file = tmp_path / "t.csv"
    write(file, [good(1, causal=True, scale=1.125), good(2, causal=False, scale=2.0)])
    before = simt.open_sweep(file).rows
    respelt = {"true": "TRUE", "1.125": "1,125", "2.0": "2", "0.25": "0,25", "1234567": "1.234.567"}
    cells = [
        [respelt.get(c, c) for c in line] + ["mine"] for line in csv.reader(file.read_text().splitlines())
    ]
    with file.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([["My sweep"], [], *cells, ["", ""]])
    assert simt.open_sweep(file).rows == before
    saved, table = file.read_bytes(), Table(file)
    table.start(dict(enumerate(table.earlier.values())))
    assert (tmp_path / "t.1.csv").read_bytes() == saved
    assert simt.open_sweep(file).rows == before


@both_formats
def test_the_order_of_the_columns_does_not_matter(tmp_path, name):
    file, text = tmp_path / name, (STORED / name).read_text()
    with file.open("w", newline="") as stream:
        if name.endswith(".json"):
            json.dump(json.loads(text), stream, sort_keys=True, indent=2)
        else:
            csv.writer(stream).writerows(line[::-1] for line in csv.reader(text.splitlines()))
    table = simt.open_sweep(file)
    assert table.rows == simt.open_sweep(STORED / name).rows
    assert sorted(table.axes) == ["end", "rounds"]


@both_formats
def test_a_rounded_count_is_neither_read_nor_reused(tmp_path, name):
    file = tmp_path / name
    write(file, [good(1), good(2)])
    file.write_text(file.read_text().replace("1234567", "1.23E+06"))
    with pytest.raises(simt.SimtError, match="edited or rounded"):
        simt.open_sweep(file)
    assert [row["n"] for row in Table(file).earlier.values()] == [2]


@both_formats
def test_the_file_is_whole_after_each_row_even_if_it_was_deleted(tmp_path, name):
    file, table = tmp_path / name, Table(tmp_path / name)
    wider = sealed({"kernel": "k", "config": "c", "n": 9}, {"status": "ok", "counters.new": 7})
    for index, row in enumerate([sealed({"n": 0}, failure("error", "no")), good(1), good(2), wider, good(3)]):
        table.add(index, row)
        assert len(simt.open_sweep(file).rows) == index + 1
    file.unlink()
    table.add(5, good(4))
    assert [row["counters.new"] for row in simt.open_sweep(file).rows] == [None, None, None, 7, None, None]
