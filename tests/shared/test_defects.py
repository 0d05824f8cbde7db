"""The programs with which the defects were seen on the RTL, and their cured twins."""

import csv
from pathlib import Path

import pytest

import simt

SHARED = Path(__file__).resolve().parents[3] / "shared"
VALUES = SHARED / "timing-virgo" / "values"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
every_way = pytest.mark.parametrize(("functional", "sanitize"), [(False, False), (False, True), (True, True)])

TWINS = {
    "fence_bar_shared": "fence-then-bar",
    "fence_bar_global": "fence-then-bar",
    "store_in_flight": "store-in-flight",
    "store_behind_miss": "store-behind-miss",
    "load_then_product": "product-before-loads",
}


def measured(elf, column="rtl_words"):
    with (VALUES / "rtl.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["elf"] == elf)
    return [int(word, 16) for word in row[column].split()]


def run(path, count, **options):
    result = simt.run(path, config="virgo-flash-ideal", dumps={"out": f"0xd0000000:u32:{count}"}, **options)
    assert (result.status, result.exit_status) == ("ok", int(bool(result.findings)))
    return result.tiles["out"].ravel().tolist(), {finding["kind"] for finding in result.findings}


@every_way
@pytest.mark.parametrize("name", TWINS)
def test_a_probe_has_its_finding_and_the_words_of_its_clean_twin(name, functional, sanitize):
    words, options = measured(f"{name}.cured.elf"), {"functional": functional, "sanitize": sanitize}
    kind = "race" if sanitize and name == "load_then_product" else TWINS[name]
    assert run(VALUES / f"{name}.elf", len(words), **options) == (words, {kind})
    assert run(VALUES / f"{name}.cured.elf", len(words), **options) == (words, set())


@every_way
def test_a_mended_unit_waits_for_its_loads(functional, sanitize):
    words, settings = measured("load_then_product.cured.elf"), {"defects.product_before_loads": False}
    options = {"functional": functional, "sanitize": sanitize, "settings": settings}
    assert run(VALUES / "load_then_product.elf", len(words), **options) == (words, set())


@pytest.mark.parametrize("functional", [False, True])
def test_stale_lines_and_lost_bytes_need_no_timing(functional):
    fresh = measured("dma_stale.elf")[8:]
    assert run(VALUES / "dma_stale.elf", 16, functional=functional) == (fresh * 2, {"stale"})
    words = measured("same_word.elf", "simt_words")[:6] + measured("same_word.elf")[6:]
    assert run(VALUES / "same_word.elf", 14, functional=functional) == (words, {"lost-bytes"})
    assert run(SHARED / "faults" / "stale_read.cpp", 2, functional=functional) == ([1, 2], {"stale"})
    bytes_stored = run(SHARED / "faults" / "byte_stores.cpp", 2, functional=functional)
    assert bytes_stored == ([0x04030201, 0x08070605], {"lost-bytes"})
