import csv
import json
import random
import shutil
from pathlib import Path

import pytest

import simt
from simt.sweeps.rows import failure, sealed
from simt.sweeps.table import SweepTable

STORED = Path(__file__).parents[1] / "stored" / "sweep"
both_formats = pytest.mark.parametrize("name", ["table.csv", "table.json"])


def write(file, rows):
    table = SweepTable(file)
    table.start({})
    for index, row in enumerate(rows):
        table.add(index, row)


def good(number, **labels):
    result = {"status": "ok", "cycles": 1234567 * number, "warp_instructions": 1000, "engine_seconds": 0.25}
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


def add_notes(file, notes, encoding="utf-8"):
    if file.suffix == ".json":
        document = json.loads(file.read_text())
        for row, note in zip(document["rows"], notes, strict=True):
            row["my note"] = note
        file.write_text(json.dumps(document, ensure_ascii=False), encoding)
        return
    lines = list(csv.reader(file.read_text().splitlines()))
    with file.open("w", encoding=encoding, newline="") as stream:
        csv.writer(stream).writerows([*line, n] for line, n in zip(lines, ["my note", *notes], strict=True))


def notes_in(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        rows = json.load(stream)["rows"] if file.suffix == ".json" else csv.DictReader(stream)
        return [row["my note"] or "" for row in rows]


@both_formats
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_users_column_stays_with_its_rows(tmp_path, name, encoding):
    file, rows = tmp_path / name, [good(n, size="Größe") for n in (1, 2, 3)]
    notes = ['très lent,\n"à revoir"; 5 €', "-1.50"]
    write(file, rows[1:])
    before = simt.open_sweep(file).rows
    add_notes(file, notes, encoding)
    assert simt.open_sweep(file).rows == before
    table = SweepTable(file)
    table.start(dict(enumerate(table.earlier.values(), 1)))
    table.add(0, rows[0])
    assert notes_in(file) == ["", *notes]
    assert list(tmp_path.iterdir()) == [file]


@both_formats
def test_notes_outlive_the_rows_of_another_simt(tmp_path, name):
    file = Path(shutil.copy(STORED / name, tmp_path))
    add_notes(file, ["a", "b", "c", "d"])
    saved, points = file.read_bytes(), simt.open_sweep(file).rows
    labels = [{key: row[key] for key in ("kernel", "config", "rounds", "end")} for row in points]
    write(file, [sealed(each, failure("fault", "no"), "0" * 20) for each in labels[:0:-1]])
    assert notes_in(file) == ["d", "c", "b"]
    assert file.with_stem("table.1").read_bytes() == saved


@both_formats
def test_a_note_that_is_saved_during_the_sweep_is_kept(tmp_path, name):
    file, table = tmp_path / name, SweepTable(tmp_path / name)
    table.add(0, good(1))
    add_notes(file, ["mine"])
    table.add(1, good(2))
    assert notes_in(file) == ["mine", ""]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (",error,", ",ok,", "no counts"),
        (",3255,", ",3.255,", "cycles cannot be '3.255'"),
        (",r_987f7d45", "", "missing"),
    ],
)
def test_a_damaged_row_is_named(tmp_path, old, new, words):
    (tmp_path / "t.csv").write_text((STORED / "table.csv").read_text().replace(old, new))
    with pytest.raises(simt.SimtError, match=rf"{words}.*\n.*t.csv:[23]"):
        simt.open_sweep(tmp_path / "t.csv")


@both_formats
def test_a_table_with_no_rows_yet_is_not_ok_and_resumes(tmp_path, name):
    file = tmp_path / name
    write(file, [])
    assert not simt.open_sweep(file).ok
    write(file, [good(1)])
    assert simt.open_sweep(file).ok and file.read_text().count("status") == 1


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
    saved, table = file.read_bytes(), SweepTable(file)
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
    with pytest.raises(simt.SimtError, match=r"cycles cannot be .*rounded"):
        simt.open_sweep(file)
    assert [row["n"] for row in SweepTable(file).earlier.values()] == [2]


@both_formats
def test_the_file_is_whole_after_each_row_even_if_it_was_deleted(tmp_path, name):
    file, table = tmp_path / name, SweepTable(tmp_path / name)
    wider = sealed(
        {"kernel": "k", "config": "c", "n": 9}, {"status": "ok", "warp_instructions": 1, "counters.new": 7}
    )
    for index, row in enumerate(
        [sealed({"kernel": "k", "n": 0}, failure("error", "no")), good(1), good(2), wider, good(3)]
    ):
        table.add(index, row)
        assert len(simt.open_sweep(file).rows) == index + 1
    file.unlink()
    table.add(5, good(4))
    assert [row["counters.new"] for row in simt.open_sweep(file).rows] == [None, None, None, 7, None, None]
