from pathlib import Path

import pytest

from simt.program import load_program, program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_file

TIMING = Path(__file__).resolve().parents[3] / "shared" / "timing-muon"
pytestmark = pytest.mark.skipif(not TIMING.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize("name", ["fexp_dep", "split_divergent", "fence_shared"])
def test_assembly_gives_the_bytes_that_were_measured(name):
    muon, folder = target_for(load_config("muon")), TIMING / "src"
    elf = compile_file(folder / f"{name}.S", muon, defines={"NW": "1"}, link_script=folder / "link.ld")
    built = program_from_elf(elf, name).segments[0]
    measured = load_program(TIMING / "elf" / f"{name}.w1.elf").segments[0]
    assert (built.address, len(built.data) > 400) == (measured.address, True)
    assert measured.data.startswith(built.data)  # a runtime that they never call follows
