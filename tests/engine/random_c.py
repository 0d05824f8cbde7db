"""Random programs full of data-dependent control flow, each written both in C and in Python.

Every function has the form `unsigned f(unsigned x, unsigned depth)`, and calls with `depth - 1`.
"""

import random

FUNCTIONS = 4
DEPTH = 2


class ExitError(Exception):
    """A lane called `leave`."""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.c, self.python = [], []
        self.loops = 0

    def line(self, level, c, python):
        self.c.append("  " * level + c)
        self.python.append("  " * level + python)

    def condition(self, odds=(2, 3)):
        return f"(x >> {self.rng.randrange(20)}) % {self.rng.choice(odds)} == 0"

    def block(self, level, c, python, in_loop):
        self.line(level, c + " {", python + ":")
        for _ in range(self.rng.randint(1, 3)):
            self.statement(level + 1, in_loop)
        self.line(level, "}", "")

    def statement(self, level, in_loop):
        rng = self.rng
        kinds = ["step", "step", "call", "return", "leave"] + ["if", "if", "loop"] * (level < 4)
        kind = rng.choice(kinds + ["break", "continue"] * in_loop)
        callee = rng.choice([f"f{rng.randrange(FUNCTIONS)}", f"table[(x >> 9) % {FUNCTIONS}]"])
        call, test = f"{callee}(x, depth - 1)", self.condition()
        if kind == "step":
            step = f"x = (x * {rng.getrandbits(30) | 1} + (x >> 7) + 1) & 0xffffffff"
            self.line(level, f"{step}; note(x);", f"{step}; note(x)")
        elif kind == "call":
            self.line(level, f"if (depth) x ^= {call};", f"if depth: x ^= {call}")
        elif kind == "return" and rng.random() < 0.5:
            self.line(level, f"if (depth && {test}) return {call};", f"if depth and {test}: return {call}")
        elif kind == "if":
            self.block(level, f"if ({test})", f"if {test}", in_loop)
            if rng.random() < 0.5:
                self.block(level, "else", "else", in_loop)
        elif kind == "loop":
            self.loops += 1
            n, trips = f"n{self.loops}", f"(x >> {rng.randrange(20)}) % 4"
            self.block(level, f"for (unsigned {n} = {trips}; {n}; {n}--)", f"for _ in range({trips})", True)
        else:
            action = {"return": "return x ^ 5", "leave": "leave()"}.get(kind, kind)
            test = self.condition((41,)) if kind == "leave" else test
            self.line(level, f"if ({test}) {action};", f"if {test}: {action}")


def write_functions(seed):
    """The C text, and a function from a lane's input to (result, hash of its notes, whether it returned)."""
    writer = _Writer(seed)
    names = [f"f{index}" for index in range(FUNCTIONS)]
    for name in names:
        writer.line(0, f"unsigned {name}(unsigned x, unsigned depth) {{", f"def {name}(x, depth):")
        for _ in range(4):
            writer.statement(1, in_loop=False)
        writer.line(1, "return x; }", "return x")
    table = ", ".join(names)
    declarations = (
        f"typedef unsigned step(unsigned, unsigned);\nstep {table};\nstep *table[] = {{{table}}};\n"
    )
    notes = []

    def leave():
        raise ExitError

    scope = {"note": notes.append, "leave": leave}
    exec("\n".join([*writer.python, f"table = [{table}]"]), scope)

    def evaluate(x):
        notes.clear()
        try:
            result, has_returned = scope["f0"](x, DEPTH), True
        except ExitError:
            result, has_returned = 0, False
        noted = sum(note * pow(31, age, 2**32) for age, note in enumerate(reversed(notes)))
        return result, noted % 2**32, has_returned

    return declarations + "\n".join(writer.c), evaluate
