"""Random tile operations on random machines, against NumPy. The sanitizer judges what orders them."""

import random
import textwrap

import numpy as np
import pytest

from tests.lang.kernels import run_strictly, write_kernel
from tests.lang.random_machines import MUON, VORTEX, random_machine

# All values stay small integers, so that no order of a sum and no type changes one.
STATEMENTS = [
    "{a}[:] = clip({b} + {c}.T)",
    "{a}[:] = clip({b} @ {c} + x)",
    "{a}[:] = clip({a} - {b}.T @ {c}.T)",
    "{a}[:] = clip({b} - row_max({c})[:, None])",
    "v[:] = clip(row_sum({a}) - v)",
    "{a}[:] = maximum({b}, v)",
    "{a} *= -1",
    "{a}[:] = x",
    "{a}[{two} : {two} + 3, 1:4] = {b}[0:3, {two} : {two} + 3] + 0",
    "{a}[i] = {b}[:, {two} - i] * -1",
    "{a}[:] = where((arange(n)[:, None] > i) & ~({c} > 0), {b}, {two})",
    "{a}[:, 0] = v",
]
CLIP = "def clip(t):\n    return minimum(maximum(t, -3), 3)\n"
KERNEL = """
@kernel
def case(x: In("f32[n, n]"), k: In("i32[1]"), work: Out("{kind}[2, 2, n, n]"), y: Out("f32[2, 5, n, n]"),
         *, n: int = {n}, two: int = 2):
    a, b, v = shared((n, n), layout={layout!r}, pad={pad}), shared((n, n), {kind}), shared(n)
    for block in blocks({blocks}):
        program(x, y[block], a, b, work[block, 0], work[block, 1], v, n, two, k)
"""
IN_NUMPY = {
    "row_max": lambda t: t.max(axis=1),
    "row_sum": lambda t: t.sum(axis=1),
    **{name: getattr(np, name) for name in ("maximum", "minimum", "where", "arange")},
}


def block(rng, depth, statements=STATEMENTS):
    lines = []
    for _ in range(3):
        if depth and rng.random() < 0.4:
            opening = rng.choice(
                ["for i in range(1):", "for i in range(2):", "for i in (0, 1):", "if x[i, 0] > 0:"]
            )
            lines.append(f"{opening}\n{textwrap.indent(block(rng, depth - 1, statements), '    ')}")
        else:
            names = {name: rng.choice("abcd") for name in "abc"}
            lines.append(rng.choice(statements).format(two=rng.choice(["2", "two", "element"]), **names))
    return "\n".join(lines) + "\ni = 1"


@pytest.mark.parametrize(
    ("seed", "functional", "configs"),
    [(0, True, VORTEX), (2, True, VORTEX), (6, True, VORTEX), (7, False, VORTEX), (3, True, MUON)],
)
def test_a_random_sequence_matches_numpy_and_has_no_finding(tmp_path, seed, functional, configs):
    rng = random.Random(seed)
    n, blocks, machine = rng.choice([5, 8, 12, 16, 17]), rng.randint(1, 2), random_machine(rng, configs)
    body = "a[:], b[:], c[:], d[:], v[:], i, element = x, x.T, 1.0, x, 0.0, 0, k[0]\n" + block(rng, 2)
    body += "\ny[0], y[1], y[2], y[3], y[4] = a, b, c, d, v"
    program = CLIP + f"def program(x, y, a, b, c, d, v, n, two, k):\n{textwrap.indent(body, '    ')}\n"
    kind, layout = (
        rng.choice(["f32", "f32", "f16", "bf16"]),
        rng.choice([None, None, "row", "column", "swizzled"]),
    )
    text = KERNEL.format(n=n, blocks=blocks, kind=kind, layout=layout, pad=rng.choice([0, 0, 1]))
    x = np.random.default_rng(seed).integers(-3, 4, (n, n)).astype("f4")
    file = write_kernel(tmp_path, program + text)
    run = run_strictly(file, inputs={"x": x, "k": [2]}, functional=functional, **machine)
    exec(program, names := dict(IN_NUMPY))
    y = np.empty((5, n, n))
    names["program"](x, y, *np.empty((4, n, n)), np.empty(n), n, 2, [2])
    assert np.array_equal(run.tiles["y"][:blocks], [y] * blocks)


ON_THE_UNIT = [
    *(f"async_copy({far}, to={near})" for far in ("x", "c") for near in ("a", "b", "ring[i]", "ring[1 - i]")),
    *(f"async_copy({near}, to={far})" for far in "cd" for near in ("a", "ring[i]")),
    *(f"async_matmul({pair}, to=product)" for pair in ("a, b", "a, ring[i].T", "ring[0], ring[1]")),
    *("{a}[:] = clip(product + ring[i])", "ring[i] = {b}", "{a}[:] = clip({b} + {c}.T)", "async_wait()") * 3,
]
UNIT_KERNEL = """
@kernel
def case(x: In("f32[16, 16]"), c: Out("f32[16, 16]"), d: Out("f32[16, 16]"), y: Out("f32[5, 16, 16]")):
    program(x, y, shared((16, 16)), shared((16, 16)), c, d, shared((16, 16)), shared((2, 16, 16)))
"""
AT_ONCE = {
    "async_copy": lambda source, to: np.copyto(to, source),
    "async_matmul": lambda a, b, to: np.copyto(to, a @ b),
    "async_wait": lambda: None,
}


@pytest.mark.parametrize("seed", range(1))
def test_work_for_the_unit_acts_as_if_it_were_done_at_once(tmp_path, seed):
    rng = random.Random(seed)
    body = "a[:], b[:], c[:], d[:], product[:], ring[0], ring[1], i = x, x.T, 1.0, x, 0.0, x, 2.0, 0\n"
    body += "\n".join(block(rng, depth, ON_THE_UNIT) for depth in (2, 1))
    body += "\ny[0], y[1], y[2], y[3], y[4] = a, b, c, d, ring[0] + product"
    program = CLIP + f"def program(x, y, a, b, c, d, product, ring):\n{textwrap.indent(body, '    ')}\n"
    x = np.random.default_rng(seed).integers(-3, 4, (16, 16)).astype("f4")
    machine = {
        "config": "virgo-flash",
        "settings": {"cores": rng.choice([1, 2]), "warps": rng.choice([2, 4])},
    }
    run = run_strictly(write_kernel(tmp_path, program + UNIT_KERNEL), inputs={"x": x}, **machine)
    exec(program, names := IN_NUMPY | AT_ONCE)
    y = np.empty((5, 16, 16))
    names["program"](x, y, *np.empty((5, 16, 16)), np.empty((2, 16, 16)))
    assert np.array_equal(run.tiles["y"], y)
