"""Each of these programs was written to meet one limit of Muon's RTL, and the profile names it."""

from pathlib import Path

import pytest

import simt

PROGRAMS = Path(__file__).resolve().parents[3] / "shared" / "timing-muon" / "elf"
pytestmark = pytest.mark.skipif(not PROGRAMS.is_dir(), reason="needs ../shared")
AROUND_THE_LOOP = {"instruction_miss", "barrier"}  # a cold start, and the frame that times it


@pytest.mark.parametrize(
    ("name", "cause", "text"),
    [
        ("window_full.w1", "station_full", "add a0, a0, t3"),
        ("mul_blocks.w1", "multiplier_busy", "mul a1, a1, t2"),
        ("mul_blocks.w4", "multiplier_busy", "mul a1, a1, t2"),
        ("loop.w8", "fetch_backlog", "addi s8, s8, -1"),
        ("gmem_miss_scatter.w1", "refused_request", "add a1, a1, a0"),
        ("gmem_store_hit.w8", "store_reply", "sw.global"),
        ("fence_dirty.w1", "fence", "fence"),
    ],
)
def test_the_hottest_repeated_instruction_has_the_cause(name, cause, text):
    entries = simt.run(PROGRAMS / f"{name}.elf", config="muon-ideal").profile.instructions
    mains = ((next(iter(entry.causes)), entry.text) for entry in entries if entry.instructions > 2)
    found, where = next(main for main in mains if main[0] not in AROUND_THE_LOOP)
    assert found == cause
    assert where.startswith(text)
