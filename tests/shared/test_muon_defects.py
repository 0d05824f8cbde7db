"""The programs with which Muon's defects were seen on the RTL, and measured ones that meet none."""

from pathlib import Path

import pytest

import simt

MUON = Path(__file__).resolve().parents[3] / "shared" / "timing-muon"
pytestmark = pytest.mark.skipif(not MUON.is_dir(), reason="needs ../shared")

# The words are those of the README's column "Plain", or where it has none, "RTL".
PROBES = {
    "stale_line": ({"stale"}, [7, 7, 7]),
    "false_sharing": ({"false-sharing"}, [5, 6]),
    "barrier_overtakes": ({"barrier-overtakes"}, [7, 7]),
    "shared_order": ({"lane-order"}, [7, 7]),
    "registers_254": (set(), [0]),
    "unwritten": ({"unwritten-register"}, [0]),
    "same_word": (set(), [1, 1, 1, 1]),
    "subword_store": ({"lost-bytes"}, [0x20001, 0x4030201] * 2),
    "flush_many": ({"fence-skips-lines"}, [64, 64, 64]),
    "load_during_fence": ({"access-during-fence"}, [1]),
    "fetch_during_fence_i": ({"fetch-during-fence-i"}, [1]),
    "exit_store": ({"store-at-exit"}, [7, 7]),
    "two_fences": ({"two-fences", "access-during-fence", "store-at-exit"}, [1, 1]),
    "widen": ({"widening"}, [0x41000000, 0x41100000, 0x41200000, 0x41300000, 8, 9, 10, 11]),
    "float_status": ({"divider-rounding"}, [1, 1, 9, 9, 0x3F8E38E4, 0x3F8E38E3, 0x3F8E38E3]),
    "arithmetic": ({"exp-overflow"}, [0x3EAAAAAA]),
}


def run(file, count=2, **options):
    return simt.run(MUON / file, config="muon-ideal", dumps={"out": f"0x20000000:u32:{count}"}, **options)


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_has_the_intended_words_and_its_finding(name):
    kinds, words = PROBES[name]
    result = run(f"probes/{name}.elf", len(words))
    assert (result.status, result.tiles["out"].ravel().tolist()) == ("ok", words)
    assert {finding["kind"] for finding in result.findings} == kinds
    assert bool(run(f"probes/{name}.elf", functional=True, sanitize=True).findings) == bool(kinds)


@pytest.mark.parametrize(
    ("name", "kind"), [("convert_then_fp32", "convert-overlap"), ("mixed_fp32", "mixed-halves")]
)
def test_an_overlap_in_the_fpu_is_a_note(name, kind):
    result = run(f"probes/{name}.elf")
    assert result.ok
    assert [note["kind"] for note in result.notes] == [kind]


@pytest.mark.parametrize(
    "name", ["registers_255", "deep_split", "misaligned_load", "misaligned_store", "shared_wrap"]
)
def test_what_is_past_a_limit_is_a_fault(name):
    assert run(f"probes/{name}.elf", functional=True).status == "fault"


@pytest.mark.parametrize(
    "name",
    ["histogram.w8", "mandelbrot.w8", "softmax.w8", "transpose.w8", "fence_dirty_both.w1", "fence_i.w1"],
)
def test_a_measured_program_is_clean(name):
    result = run(f"elf/{name}.elf", sanitize=True)
    assert result.findings + result.notes == []
