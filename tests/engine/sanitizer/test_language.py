"""Findings in a Python kernel name its arrays and its lines."""

import linecache

import pytest

import simt
from simt.lang import In, Out, barrier, f32, kernel, shared, thread_id


@kernel()
def reverse(a: In("f32[256]"), c: Out("f32[256]"), *, bug: str = "none"):
    tile = shared((256,), f32)
    spare = shared((256,), f32)
    i = thread_id()
    spare[i] = 1.0
    first = a[i + 1 if bug == "input" else i - (bug == "negative input")]
    tile[i + 8 if bug == "shared" else i] = first
    if bug != "barrier":
        barrier()
    value = tile[255 - i - (bug == "negative first")] + spare[i - (bug == "negative second")]
    c[i + 8 if bug == "output" else i - (bug == "negative output")] = value


def test_the_kernel_without_a_bug_is_clean():
    simt.run(reverse, sanitize=True).assert_ok()


@pytest.mark.parametrize(
    ("bug", "kind", "words", "lines"),
    [
        ("input", "out-of-bounds", "past the end of a ", {"first = "}),
        ("output", "out-of-bounds", "past the end of c ", {"c[i + 8 "}),
        ("shared", "out-of-bounds", "and in spare", {"tile[i +"}),
        ("negative input", "out-of-bounds", "before the start of a ", {"first = "}),
        ("negative output", "out-of-bounds", "before the start of c ", {"c[i + 8 "}),
        ("negative first", "out-of-bounds", "before the start of tile", {"value = "}),
        ("negative second", "out-of-bounds", "and in spare", {"value = "}),
        ("barrier", "race", "(tile+", {"tile[i +", "value = "}),
    ],
)
def test_a_bug_is_found_at_its_python_lines(bug, kind, words, lines):
    findings = simt.run(reverse, params={"bug": bug}, sanitize=True).findings
    (finding,) = [each for each in findings if each["kind"] == kind]
    assert words in finding["message"]
    assert {linecache.getline(a["file"], a["line"]).strip()[:8] for a in finding["accesses"]} == lines


def test_the_cure_for_a_race_on_muon_is_one_that_python_can_write():
    run = simt.run(reverse, params={"bug": "barrier"}, config="muon", sanitize=True, functional=True)
    assert [finding["message"].split("fix: ")[1][:13] for finding in run.findings] == ["put barrier()"]
