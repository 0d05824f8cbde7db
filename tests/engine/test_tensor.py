import numpy as np
import pytest

from tests.helpers.programs import INPUT, both_modes, run_assembly

# Loads every float register, runs one HMMA, and stores them all back.
PROGRAM = """
.macro each_register op
.irp n, {registers}
    \\op f\\n, 128 * \\n - 2048(a0)
.endr
.endm
    lanes -1
    csrr a0, 0xcc0; slli a0, a0, 2; li a1, INPUT + 2048; add a0, a0, a1
    each_register flw
    fsrmi 1
    lanes {mask}
    .word {word}
    lanes -1
    each_register fsw
    frflags a0; record a0
"""


def _layout(lanes):
    """Each lane's row of A and column of B, and the row and column of each of its accumulators."""
    lane, j = np.arange(lanes), np.arange(8)[:, None]
    if lanes == 8:
        return lane, lane, (lane & 5) + (j & 2), (lane & 2) + (j & 5)
    g = lane >> 2
    rows, columns = 8 * (g & 1) + 4 * (g >> 2), 4 * (g & 2)
    a_rows, b_columns = (lane & 3) + rows, (lane & 3) + columns + 4 * (g >> 2)
    return a_rows, b_columns, (lane & 1) + (j & 2) + rows, (lane & 2) + (j & 5) + columns


@both_modes
@pytest.mark.parametrize("lanes", [8, 32])
@pytest.mark.parametrize(("word", "first", "mask"), [(0x7B, 16, -1), (0xFB, 24, 0x5A3C_96E5)])
@pytest.mark.parametrize("scale", [1, 1e-20, 1.5e19], ids=["ordinary", "subnormal", "overflowing"])
def test_hmma_is_a_matrix_product_rounded_step_by_step(scale, word, first, mask, lanes, timed):
    rng = np.random.default_rng(lanes)
    a, b = (scale * rng.standard_normal((2, 16, 8))).astype(np.float32)
    c = (min(scale**2, 1) * rng.standard_normal((16, 16))).astype(np.float32)
    a_rows, b_columns, rows, columns = _layout(lanes)
    registers = rng.standard_normal((32, 32)).astype(np.float32)
    registers[:8, :lanes], registers[8:16, :lanes] = a[a_rows].T, b[b_columns].T
    registers[first : first + 8, :lanes] = c[rows, columns]

    with np.errstate(all="ignore"):
        for k in range(0, 8, 2):
            c = c + (np.outer(a[:, k], b[:, k]) + np.outer(a[:, k + 1], b[:, k + 1]))
    expected = registers.view(np.uint32).copy()
    active = np.flatnonzero(mask >> np.arange(lanes) & 1)
    bits = np.where(np.isnan(c), 0x7FC0_0000, c.view(np.uint32))
    expected[first : first + 8, active] = bits[rows, columns][:, active]

    body = PROGRAM.format(registers=", ".join(map(str, range(32))), mask=mask, word=word)
    result = run_assembly(body, settings={"lanes": lanes}, loads={INPUT: registers}, timed=timed)
    np.testing.assert_array_equal(result.words(INPUT, 1024).reshape(32, 32), expected)
    assert result.recorded()[0] == 0
    assert result.outcome.counters["tensor_macs"] == 64 * lanes
