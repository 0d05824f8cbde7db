"""A result that is bound to a name, or returned, never reaches the output."""

import pytest

import simt
from tests.lang.kernels import HEADER_LINES, run_strictly, write_kernel

START = '@kernel\ndef case(x: In("f32[8]"), y: Out("f32[8]")):\n    '


@pytest.mark.parametrize("line", ["y = x * 2", "y = exp(x)", "y = y + x", "z, y = y, x", "return x * 2"])
def test_a_lost_result_is_refused(tmp_path, line):
    with pytest.raises(simt.SimtError) as caught:
        simt.run(write_kernel(tmp_path, START + line))
    assert f"case.py:{HEADER_LINES + 3}:" in caught.value.place
    assert "y[:] = ..." in caught.value.cure


def test_an_output_may_be_renamed_to_a_view_of_itself(tmp_path):
    run = run_strictly(write_kernel(tmp_path, START + "y = y.reshape(2, 4)\n    y[:] = 3"))
    run.assert_tile("y", [3] * 8)


def test_a_long_wait_for_the_reference_is_explained(tmp_path, caplog):
    start = START.replace("@kernel", "@kernel(reference=lambda x: x, macs=lambda: 10**12)")
    simt.build(write_kernel(tmp_path, start + "y[:] = x"))
    assert "reference of a large problem" in caplog.text
