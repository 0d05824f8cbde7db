"""Values that the RTL of Virgo's cluster gave, bit for bit."""

import csv
import hashlib
from pathlib import Path

import pytest

import simt

VIRGO = Path(__file__).resolve().parents[3] / "shared" / "timing-virgo"
pytestmark = pytest.mark.skipif(not VIRGO.is_dir(), reason="needs ../shared")


def _rows(folder):
    return list(csv.DictReader((folder / "rtl.csv").read_text().splitlines()))


def _words(elf, address, count, **options):
    dumps = {"words": f"{address}:u32:{count}"}
    return simt.run(elf, config="virgo-flash-ideal", dumps=dumps, **options).tiles["words"]


@pytest.mark.parametrize(("divider", "column"), [("fpnew", "rtl_words"), ("ieee", "simt_words")])
def test_quotients_and_roots(divider, column):
    (row,) = (row for row in _rows(VIRGO / "values") if row["elf"] == "divide.elf")
    words = _words(VIRGO / "values" / row["elf"], "0xd0000000", 512, settings={"fpu.divider": divider})
    assert words.tolist() == [int(word, 16) for word in row[column].split()]


def test_every_kernel_s_output():
    rows = _rows(VIRGO / "kernels")
    assert rows
    for row in rows:
        words = _words(VIRGO / "kernels" / row["elf"], row["output_address"], row["output_words"])
        assert hashlib.sha256(words.tobytes()).hexdigest() == row["output_sha256"], row["program"]
