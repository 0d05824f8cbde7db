from dataclasses import replace

import pytest

from simt.toolchain.backend import pipeline
from tests.toolchain.backend.lanes import CORES, LANES, outputs
from tests.toolchain.backend.random_programs import Program

FUNCTIONS = 5


def agrees_with_the_host(folder, core, seed):
    program = Program(seed, FUNCTIONS)
    assert outputs(folder, core, program.source, 2 * FUNCTIONS) == program.expected(LANES[core])


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("seed", range(2))
def test_every_lane_computes_what_the_host_does_and_all_meet_again(tmp_path, core, seed):
    agrees_with_the_host(tmp_path, core, seed)


@pytest.mark.parametrize("core", CORES)
def test_so_they_do_with_few_registers_and_a_shallow_stack(tmp_path, monkeypatch, core):
    usual = pipeline.core_for

    def cramped(*arguments):
        core = usual(*arguments)
        return replace(core, budget=15, split_depth=min(2, core.split_depth))

    monkeypatch.setattr(pipeline, "core_for", cramped)
    agrees_with_the_host(tmp_path, core, seed=2)
