"""An option of the wrong kind gets a cure, not a traceback."""

import numpy as np
import pytest

import simt
from simt.lang import Device
from simt.launch.finding import find_kernel


@pytest.fixture
def program(tmp_path):
    (tmp_path / "stop.bin").write_bytes(bytes.fromhex("0b000000"))
    return tmp_path / "stop.bin"


@pytest.mark.parametrize("option", ["settings", "params", "inputs", "loads", "dumps", "defines", "probes"])
@pytest.mark.parametrize("value", ["a=1", ["a=1"], np.zeros(3), 7])
def test_what_should_be_a_dict(program, option, value):
    with pytest.raises(simt.SimtError, match=rf"{option} cannot be .*\n.*give a dict"):
        simt.run(program, **{option: value})


@pytest.mark.parametrize(
    "call",
    [
        lambda program: simt.run(program, config=None),
        lambda program: simt.run(program, out=3),
        lambda program: simt.run(program, loads={1.5: b"x"}),
        lambda program: simt.run(bytes(10_000)),
        lambda program: simt.open_run(None),
        lambda program: simt.check(simt.run(program), np.zeros(3)),
        lambda program: simt.check(simt.run(program), {"c": [1]}, tolerance="1e-3"),
        lambda program: Device().launch("vector_add", [[1], [2]]),
        lambda program: find_kernel("vector_add")[4],
    ],
)
def test_other_mistakes(program, call):
    with pytest.raises(simt.SimtError) as caught:
        call(program)
    assert caught.value.cure
    assert len(str(caught.value)) < 200
