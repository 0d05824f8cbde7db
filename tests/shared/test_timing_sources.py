from pathlib import Path

import pytest

from simt.program import load_program, program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_file

TIMING = Path(__file__).resolve().parents[3] / "shared" / "timing"
pytestmark = pytest.mark.skipif(not TIMING.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize("name", ["fma_dep", "jalr", "wspawn", "split_divergent"])
def test_assembly_gives_the_bytes_that_were_measured(name):
    built = program_from_elf(
        compile_file(TIMING / "src" / f"{name}.S", target_for(load_config()), defines={"NW": "8"}), name
    )
    measured = load_program(TIMING / "elf" / f"{name}.w8.elf")
    assert built.entry == measured.entry
    assert [(s.address, s.data) for s in built.segments] == [(s.address, s.data) for s in measured.segments]
