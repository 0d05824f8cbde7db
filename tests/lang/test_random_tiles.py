"""Random sequences of tile operations, against NumPy. The sanitizer judges the barriers that they insert."""

import random
import textwrap

import numpy as np
import pytest

from tests.lang.kernels import run_strictly, write_kernel

STATEMENTS = [
    "{a}[:] = ({b} + {c}.T) / 2",
    "{a}[:] = {b} @ {c} / 16 + x",
    "{a} -= {b}.T @ {c}.T / 64",
    "{a}[:] = {b} - row_max({c})[:, None]",
    "v[:] = row_sum({a}) / 16 - v",
    "{a}[:] = maximum({b} / 2, v)",
    "{a}[0:8, 4:12] = {b}[8:16, 0:8]",
    "{a}[i] = {b}[:, 15 - i] + 1",  # the sum makes NumPy copy a column that crosses the row
    "{a}[:] = where(arange(16)[:, None] > i, {b}, 0.5)",
]
KERNEL = """
@kernel
def case(x: In("f32[16, 16]"), y: Out("f32[2, 4, 16, 16]")):
    a, b, c, v = shared((16, 16)), shared((16, 16)), shared((16, 16)), shared(16)
    for block in blocks(2):
        program(x, y[block], a, b, c, v)
"""
IN_NUMPY = {
    "row_max": lambda t: t.max(axis=1),
    "row_sum": lambda t: t.sum(axis=1),
    **{name: getattr(np, name) for name in ("maximum", "where", "arange")},
}


def block(rng, depth):
    lines = []
    for _ in range(3):
        if depth and rng.random() < 0.5:
            opening = rng.choice(["for i in range(2):", "if x[i, 0] > 0:"])
            lines.append(f"{opening}\n{textwrap.indent(block(rng, depth - 1), '    ')}")
        else:
            lines.append(rng.choice(STATEMENTS).format(**{name: rng.choice("abc") for name in "abc"}))
    return "\n".join(lines) + "\ni = 1"


@pytest.mark.parametrize("seed", range(5))
def test_a_random_sequence_matches_numpy_and_has_no_race(tmp_path, seed):
    body = "a[:], b[:], c[:], v[:], i = x, x.T, 1.0, 0.0, 3\n" + block(random.Random(seed), 2)
    body += "\ny[0], y[1], y[2], y[3] = a, b, c, v"
    program = f"def program(x, y, a, b, c, v):\n{textwrap.indent(body, '    ')}\n"
    run = run_strictly(write_kernel(tmp_path, program + KERNEL), settings={"cores": 2, "warps": 4})
    exec(program, names := dict(IN_NUMPY))
    y = np.empty((4, 16, 16))
    names["program"](run.inputs["x"].astype(np.float64), y, *np.empty((3, 16, 16)), np.empty(16))
    run.assert_tile("y", [y, y])
