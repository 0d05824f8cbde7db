import pytest

import simt
from simt import SimtError, load_config
from simt.engine.host.building.stacks import check_stacks_fit
from tests.helpers.programs import assemble

SHAPE = {"clusters": 4, "cores": 16, "warps": 16}


def test_stacks_that_would_reach_the_debug_window_are_refused():
    program = assemble("sw a0, 0(sp)")
    check_stacks_fit(load_config("radiance", {**SHAPE, "lanes": 29}), program)
    with pytest.raises(SimtError, match=r"30,720 threads.*the debug window") as refusal:
        check_stacks_fit(load_config("radiance", {**SHAPE, "lanes": 30}), program)
    assert f"{0x0F00_0000 // 8208:,}" in refusal.value.cure
    check_stacks_fit(load_config("radiance", {**SHAPE, "lanes": 30}), assemble("sw a0, 0(a1)"))


def test_a_python_kernel_is_refused_there_before_it_runs():
    with pytest.raises(SimtError, match="the stacks of 32,768 threads"):
        simt.run("vector_add", settings={**SHAPE, "lanes": 32}, functional=True)
