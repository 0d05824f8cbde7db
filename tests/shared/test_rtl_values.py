"""Values that the RTL of Virgo's cluster gave, bit for bit."""

import csv
from pathlib import Path

import pytest

import simt

VALUES = Path(__file__).resolve().parents[3] / "shared" / "timing-virgo" / "values"
pytestmark = pytest.mark.skipif(not VALUES.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize(("divider", "column"), [("fpnew", "rtl_words"), ("ieee", "simt_words")])
def test_quotients_and_roots(divider, column):
    rows = csv.DictReader((VALUES / "rtl.csv").read_text().splitlines())
    (row,) = (row for row in rows if row["elf"] == "divide.elf")
    options = {"settings": {"fpu.divider": divider}, "dumps": {"words": "0xd0000000:u32:512"}}
    words = simt.run(VALUES / row["elf"], config="virgo-flash-ideal", **options).tiles["words"]
    assert words.tolist() == [int(word, 16) for word in row[column].split()]
