"""A kernel means what its Python means, whatever is known when compiling, or it is refused at its line."""

import textwrap

import numpy as np
import pytest

import simt
from tests.lang.kernels import HEADER_LINES, write_kernel

HELPERS = """
import contextlib, functools, heapq, itertools, random

class Pair:
    def __init__(self):
        self.tile = shared(8)

    @property
    def first(self):
        return self.tile[0] + 0.5

    def __call__(self, scale):
        return self.tile[1] * scale

    def __getitem__(self, at):
        return self.tile[at] - 0.5

def bump(t):
    t += 1
    return t

def add(a, b):
    return a + b
"""
X, N = np.arange(8) - 2.0, [3, 1, 60, -36, 2**31 - 1, 0, 49, 50]

# Each leaves `r`, a number or a vector.
FOLLOWED = [
    ("r = 0\nfor b in range(1): r = x[8 * b - 2 : 8 * b - 1][0]", 0),
    ("r = x[-2:-1]", X[-2]),
    (
        "m = x[:, None] * x\nr = row_sum(where(~((m @ m > 0) & (m.T @ m > 0)), 1, 0))",
        (np.outer(X, X) <= 0).sum(1),
    ),
    ("r = ((n - 50) & 0x80000000) == 0x80000000", np.less(N, 50)),
    ("r = maximum(math.nan, 3.0) + minimum(3.0, math.nan)", 6),
    ("r = cdiv(n, 5) % 1000", [-(-each // 5) % 1000 for each in N]),
    ("r = 0\nfor i in range(0, 2**31 - 1, 2**30): r += 1", 2),
    ("r = x[-100:] / x[-100:].shape[0]", X / 8),
    ("e = x * 2\nf = e + 1\ne = bump(e)\ne += f\nr = e", 4 * X + 2),
    ("e, r = x * 2, shared(8)\nif n[0] < 0:\n    e += 1\n    r[:] = e\nelse: r[:] = e", 2 * X),
    ("z, r = zip((1, 2), (3, 4)), 0\nfor j in (0, 1):\n    for a, b in z: r += a * b", 11),
    ("g, r = (n[i] for i in (0, 1)), 0\nfor j in (0, 1):\n    for a in g: r += a", 4),
    ("k = 1\ng = (n[i] * k for i in (0, 1))\nk = 10\nr = sum(g)", 40),
    ("r = 1\nfor a in (r + i for i in (1, 2, 3)): r += a", 19),
    ("r = 0\nfor j in range(n[0]):\n    for a, b in zip((n[0], 2), (3, 4)): r += a * b", 51),
    ("items = iter([n[0], n[1], 7, 8])\nr = sum(a * b for a, b in zip(items, items))", 59),
    ("r = next(n[i] for i in (1, 2)) + sum({'a': n[0], 'b': 2}.values()) + (n[0] in [])", 6),
    ("xs = [n[0], n[1]]\nfor i, v in enumerate(xs): xs[i] = 2 * v\nr = sum(xs)", 8),
    ("c = 1\ndef g(i): return x[i] + c\nr = from_function(lambda i: g(i), 8)\nc = 5", X + 1),
    ("p = Pair()\np.tile[:] = x\nr = p.first + p(3.0) + p[4]", -3),
    ("r = functools.partial(add, x[0])(0.25)", -1.75),
    ("r = from_function(functools.partial(add, x[0]), 8)", X),
]
REFUSED = [
    ("e = x * 2\nbump(e)\ny[:] = e", "changed in place"),
    ("e = x * 2\nf = e[0:4]\nf += 1\ny[:] = e", "changed in place"),
    ("e = x * 2\nfor i in range(2): y[:] = bump(e)", "changed in place"),
    ("es = [x * 2]\nfor e in es: e += 1\ny[:] = es[0]", "changed in place"),
    ("t = y if n[0] else shared(8)\nt += 1", "chosen at run time"),
    ("a = b = np.ones(2)\na += 1", "another name"),
    ("a = b = {1: 2}\na |= {3: 4}", "another name"),
    ("z = zip((1, 2), (3, 4))\nfor j in range(n[0]):\n    for a, b in z: pass", "used up"),
    ("g = (i for i in (1, 2))\nif n[0]: next(g)\ny[:] = next(g)", "used up"),
    ("g = iter([1, 2, 3])\nfor i in g:\n    if n[0] == i: break\ny[:] = sum(g)", "used up"),
    ("c = itertools.count()\nwhile n[0]: y[:] = next(c)", "used up"),
    ("for i in range(2): y[i] = random.random()", "changes an object"),
    ("xs = [1]\nif n[0]: heapq.heappush(xs, 0)", "changes an object"),
    ("xs = [1, 2, 3]\nfor i, v in enumerate(xs): xs[(i + 1) % 3] += v", "yet to reach"),
    ("y[:] = {'a': n[0]} == {'a': n[0]}", "cannot be compared"),
    ("y[:] = (n[0], 1) < (n[0], 2)", "cannot be compared"),
    ("y[:] = slice(n[0]) == slice(n[0])", "cannot be compared"),
    ("y[:] = len({n[0]: 1, n[1]: 2})", "cannot be a key"),
    ("y[:] = len(set(zip((n[0], n[1]))))", "cannot take run-time"),
    ("y[:] = len(str({'a': n[0]}))", "cannot take run-time"),
    ("y[:] = len('%s' % (n[0],))", "containers of run-time"),
    ("if range(n[0]): pass", "only for a `for`"),
    ("c = 0\ndef count(): c += 1\ncount()  # @-1", "is local"),
    ("with contextlib.suppress(Exception): y[9] = 1", "outside an axis"),
    ("y[:] = from_function(lambda i: thread_id(), 8)", "differs between them"),
    ("y[:] = x[: thread_id()][0:8]", "differs between them"),
]


def test_python_is_followed(tmp_path):
    text = HELPERS.lstrip()
    for number, (body, _) in enumerate(FOLLOWED):
        text += f"def case_{number}(x, n):\n{textwrap.indent(body, '    ')}\n    return r\n"
    text += f'@kernel\ndef cases(x: In("f32[8]"), n: In("i32[8]"), y: Out("f32[{len(FOLLOWED)}, 8]")):\n'
    text += "".join(f"    y[{number}] = case_{number}(x, n)\n" for number in range(len(FOLLOWED)))
    run = simt.run(write_kernel(tmp_path, text), inputs={"x": X, "n": N}, functional=True)
    for (body, expected), row in zip(FOLLOWED, run.tiles["y"], strict=True):
        assert (row == expected).all(), body


@pytest.mark.parametrize(("body", "cause"), REFUSED)
def test_python_that_is_not_followed_is_refused_at_its_line(tmp_path, body, cause):
    start = HELPERS.lstrip() + '@kernel\ndef case(x: In("f32[8]"), n: In("i32[8]"), y: Out("f32[8]")):\n'
    file = write_kernel(tmp_path, start + textwrap.indent(body, "    "))
    with pytest.raises(simt.SimtError, match=cause) as caught:
        simt.build(file)
    line = HEADER_LINES + start.count("\n") + 1 + body.count("\n") - ("# @-1" in body)
    assert caught.value.place.startswith(f"{file}:{line}:") and caught.value.cure


def test_a_power_has_one_value_wherever_its_exponent_comes_from(tmp_path):
    text = """
        @kernel
        def powers(x: In("f32[16]"), e: In("f32[8]"), y: Out("f32[2, 8, 16]"), whole: Out("f32[3]")):
            for at, exponent in enumerate((0, 1, 2, 3.0, 13, 0.5, -2, 1.7)):
                y[0, at] = x**exponent - x
            y[1] = x ** e[:, None] - x
            for three in range(3, 4):
                whole[0:1] = three**21
            whole[1:2] = 10000 ** (arange(1) + 3)
            whole[2:3] = i32(e[3] ** e[4])
    """
    x = np.float32([0, -0.0, 49, -3, np.inf, np.nan, *np.linspace(0.3, 7.1, 10)])
    e = np.float32([0, 1, 2, 3, 13, 0.5, -2, 1.7])
    run = simt.run(write_kernel(tmp_path, text), inputs={"x": x, "e": e}, functional=True)
    np.testing.assert_array_equal(*run.tiles["y"])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run.tiles["y"][1], x ** e[:, None] - x, rtol=1e-5)
    assert list(run.tiles["whole"]) == [pytest.approx(3**21), pytest.approx(1e12), 3**13]


@pytest.mark.parametrize("config", ["radiance", "vortex"])
def test_logarithms_and_powers_fold_to_the_bits_that_the_device_gives(tmp_path, config):
    special = [0, -0.0, 1, -1, -2.5, 10, 1e-40, 3e38, 0.70710678, np.inf, -np.inf, np.nan]
    x = np.float32([*special, *np.random.default_rng(0).lognormal(0, 2, 20)])
    text = f"""
        from math import inf, nan

        def forms(v):
            return log(v), log2(v), v**-2, v**-3, v**1.7, v**inf, 0.9**v, (-1) ** v

        @kernel
        def folded(x: In("f32[32]"), y: Out("f32[2, 32, 8]")):
            for at, v in enumerate({x.tolist()}):
                if thread_id() == 0:
                    y[0, at, 0:8] = [math.ldexp(each, 0) for each in forms(v)]  # as Python sees them
            for at, each in enumerate(forms(x)):
                y[1, :, at] = each
    """
    run = simt.run(write_kernel(tmp_path, text), config=config, inputs={"x": x}, functional=True)
    np.testing.assert_array_equal(*run.tiles["y"])
