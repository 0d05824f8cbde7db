"""Random thread-level programs, against Python itself running the same text for each thread."""

import random
import textwrap

import numpy as np
import pytest

from tests.lang.kernels import run_strictly, write_kernel

THREADS = 32
MACHINES = [  # each has that many in a block
    {"settings": {"cores": 2, "warps": 2}},
    {"settings": {"cores": 1, "warps": 1, "lanes": 32}},
    {"config": "vortex", "settings": {"warps": 8, "lanes": 4}},
    {"config": "virgo-flash", "settings": {"cores": 4, "warps": 1}},
    {"config": "muon", "settings": {"warps": 1}},
]
INTEGERS, FLOATS = ["a", "b", "c", "u"], ["x", "y"]


class Generator:
    """Integers stay small and floats stay multiples of 1/4, so that Python's arithmetic is the machine's."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.loops = 0

    def integer(self, depth=2):
        if depth == 0:
            return self.rng.choice([*INTEGERS, "t", "u", f"({self.rng.randint(-9, 9)})"])
        a, b, n = self.integer(depth - 1), self.integer(depth - 1), self.rng.randint(1, 9)
        forms = [
            *(f"({a} {symbol} {b})" for symbol in "+-&|^"),
            *(f"({a} {symbol} {n})" for symbol in ("//", "%", "*", ">>", "&")),
            *(f"({a} {symbol} ({b} | 1))" for symbol in ("//", "%")),
            *(f"{name}({a}, {b})" for name in ("min", "max", "clipped")),
            f"abs({a})",
            f"({a} * ({b} & 1))",
            f"({a} if {self.condition(depth - 1)} else {b})",
            f"({a} + {self.condition(depth - 1)})",
            f"data[{a} % {THREADS}]",
            f"int({self.real(depth - 1)})",
        ]
        return self.rng.choice(forms)

    def real(self, depth=2):
        if depth == 0:
            return self.rng.choice([*FLOATS, "0.25", "(-1.5)"])
        a, b = self.real(depth - 1), self.real(depth - 1)
        forms = [f"({a} + {b})", f"({a} - {b})", f"min({a}, {b})", f"max({a}, {b})", f"abs({a})"]
        forms += [f"({a} if {self.condition(0)} else {b})", f"float({self.condition(0)})"]
        return self.rng.choice([*forms, f"({self.integer(depth - 1)} % 2 / 4)"])

    def condition(self, depth=1):
        side = self.rng.choice([self.integer, self.integer, self.real])
        test = f"({side(depth)} {self.rng.choice(['<', '<=', '==', '!=', '>'])} {side(depth)})"
        if depth and self.rng.random() < 0.4:
            return f"({test} {self.rng.choice(['and', 'or', 'and not'])} {self.condition(depth - 1)})"
        return test

    def block(self, depth, in_loop=False):
        return "\n".join(self.statement(depth, in_loop) for _ in range(self.rng.randint(2, 3)))

    def statement(self, depth, in_loop):
        def body(in_loop):
            return textwrap.indent(self.block(depth - 1, in_loop), "    ")

        kinds = ["integer", "real", "swap"] + ["if", "if", "for", "while", "unrolled"] * bool(depth)
        kind = self.rng.choice(kinds + ["leave"] * in_loop)
        self.loops += 1
        i = f"i{self.loops}"
        if kind == "integer":
            return f"{self.rng.choice(INTEGERS)} = {self.integer()} % 201 - 100"
        if kind == "real":
            return f"{self.rng.choice(FLOATS)} = max(min({self.real()}, 99.0), -99.0)"
        if kind == "swap":
            return "a, b = b, (a + c) % 64"
        if kind == "leave":
            return (
                f"if {self.condition()}:\n    c = (c + 1) % 50\n    {self.rng.choice(['break', 'continue'])}"
            )
        if kind == "if":
            return (
                f"if {self.condition()}:\n{body(in_loop)}"
                + f"\nelse:\n{body(in_loop)}" * self.rng.randint(0, 1)
            )
        if kind == "while":
            return f"{i} = {self.integer(1)} % 4\nwhile {i} > 0:\n    {i} -= 1\n{body(True)}"
        bound = f"{self.integer(1)} % 4"
        trips = (
            "(1, 5)"
            if kind == "unrolled"
            else self.rng.choice([f"range({bound})", f"range({bound}, -1, -2)"])
        )
        return f"for {i} in {trips}:\n    b = (b + {i}) % 77\n{body(True)}"


PROGRAM = """
def clipped(value, limit):
    if value > limit:
        return limit
    if value < -7:
        return -7
    return value + 1

def program(t, data):
    a, b, c, u, x, y = data[t], t - 9, 3, data[0], t / 4, 1.0
{body}
    return a, b, c, u, int(x * 4), int(y * 4)
"""
KERNEL = """
@kernel
def case(data: In("i32[32]"), out: Out("i32[32, 6]")):
    for i, value in enumerate(program(thread_id(), data)):
        out[thread_id(), i] = value
"""


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_matches_python_under_strict(tmp_path, seed):
    generator = Generator(seed)
    program = PROGRAM.format(body=textwrap.indent(generator.block(3) + "\n" + generator.block(1), "    "))
    data = np.random.default_rng(seed).integers(-50, 50, THREADS).tolist()
    exec(program, names := {})
    run = run_strictly(write_kernel(tmp_path, program + KERNEL), inputs={"data": data}, **MACHINES[seed % 5])
    assert run.tiles["out"].tolist() == [list(names["program"](t, data)) for t in range(THREADS)]


CORNERS = """
def program(t, data):
    a, b, count = data[t], t - 9, 2 * t
    i = 100
    late = [lambda: i + a for i in (1, 2)]
    last = -1
    for last in range(t % 4):
        a += last
    xs = [a, b]
    ys = list(xs)
    for k in range(t % 3):
        ys[0] -= k + 1
        if b > 0:
            ys[1] *= 2
    ys += [7]
    ys[2] <<= t % 5
    b //= -4
    return (
        late[0](), last, *xs, *ys, b, a % -7, a // (b | 1), a >> count, (a << count) & 0xFFFF,
        a and b, a or b, (b > 0) or a, -9 < a <= b < 4, 0 < t < data[(t - 1) % 32] != 7,
        1 < 0 < 1 // 0, a not in (1, b), -(a > b),
    )
"""


@pytest.mark.parametrize("seed", range(2))
def test_the_corners_of_python(tmp_path, seed):
    data = np.random.default_rng(seed).integers(-12, 12, THREADS).tolist()
    exec(CORNERS, names := {})
    expected = [list(names["program"](t, data)) for t in range(THREADS)]
    file = write_kernel(tmp_path, CORNERS + KERNEL.replace("6]", f"{len(expected[0])}]"))
    run = run_strictly(file, inputs={"data": data}, settings={"cores": 2, "warps": 2})
    assert run.tiles["out"].tolist() == expected
