"""Random functions with every kind of control flow, as C and as Python that means the same."""

import random
from itertools import count

WORD = 2**32 - 1
_VARIABLES = [f"v{index}" for index in range(8)]
_COMPARISONS = ("<", ">=", "==", "!=")


class _Jump(Exception):
    def __init__(self, label):
        self.label = label


class Program:
    """Function N may call those before it. Each takes a lane's own value and one that all lanes share."""

    def __init__(self, seed, functions):
        self._random, self._names = random.Random(seed), count()
        self._c, self._python, self.functions = [], [], 0
        for _ in range(functions):
            self._function()

    @property
    def source(self):
        calls = (
            f"out[{2 * n}] = f{n}(lane * 2654435761u, common); out[{2 * n + 1}] = MASK;"
            for n in range(self.functions)
        )
        declarations = "".join(f"u32 f{n}(u32, u32);\n" for n in range(self.functions))
        table = ", ".join(f"f{n}" for n in range(self.functions))
        return "\n".join(
            [
                f"{declarations}u32 (*table[])(u32, u32) = {{{table}}}; volatile u32 common = 12345;",
                *self._c,
                f"void lane(u32 lane, u32 *out) {{ {' '.join(calls)} }}\n",
            ]
        )

    def expected(self, lanes):
        scope = {"Jump": _Jump, "WORD": WORD}
        exec("\n".join(self._python), scope)
        scope["table"] = table = [scope[f"f{n}"] for n in range(self.functions)]
        return [
            [word for f in table for word in (f(lane * 2654435761 & WORD, 12345), 2**lanes - 1)]
            for lane in range(lanes)
        ]

    def _emit(self, depth, c, python):
        self._c.append(c)
        self._python += ["    " * depth + line for line in python.split("\n")]

    def _function(self):
        self._emit(
            0, f"APART u32 f{self.functions}(u32 own, u32 shared) {{", f"def f{self.functions}(own, shared):"
        )
        for index, name in enumerate(_VARIABLES):
            # The first three start uniform. Some stay so, and the analysis must tell which.
            c, python = (
                ("common", "12345") if index < 3 else (("own", "own") if index < 7 else ("shared",) * 2)
            )
            self._emit(
                1, f"u32 {name} = ({c} >> {index}) + {index};", f"{name} = ({python} >> {index}) + {index}"
            )
        if self._random.random() < 0.25:
            self._tangle()
        else:
            self._block(1, 5, in_loop=False, labels=())
        result = " ^ ".join(f"{name} * {2 * index + 1}" for index, name in enumerate(_VARIABLES))
        self._emit(1, f"return {result}; }}", f"return ({result}) & WORD")
        self.functions += 1

    def _variable(self):
        return self._random.choice(_VARIABLES)

    def _condition(self):
        left, right = (f"({self._variable()} >> {self._random.randrange(6)} & 3)" for _ in range(2))
        right = self._random.choice([right, str(self._random.randrange(1, 3))])
        test = f"{left} {self._random.choice(_COMPARISONS)} {right}"
        if self._random.random() < 0.2:
            (c, python), (both, word) = self._condition(), self._random.choice([("&&", "and"), ("||", "or")])
            return f"({test} {both} {c})", f"({test} {word} {python})"
        return test, test

    def _assignment(self, depth):
        pick, target = self._random, self._variable()
        # Mostly like from like, or every value would soon vary.
        peers = _VARIABLES[:3] if target in _VARIABLES[:3] and pick.random() < 0.8 else _VARIABLES
        one, other, kind = pick.choice(peers), pick.choice(peers), pick.random()
        c = python = (
            f"{one} * {pick.randrange(3, 99999, 2)} {pick.choice('+-^')} ({other} >> {pick.randrange(9)})"
        )
        if kind < 0.06 and self.functions:
            c = python = f"f{pick.randrange(min(2, self.functions))}({one}, {other})"
        elif kind < 0.1 and self.functions:
            c = python = f"table[{one} % {min(2, self.functions)}]({other}, {one})"
        elif kind < 0.2:
            c, python = (
                f"(u32)((unsigned long long){one} * {other} + 99 >> 19)",
                f"{one} * {other} + 99 >> 19",
            )
        # The empty statement keeps an arm from becoming a select.
        fence = '__asm__ volatile("");' * (pick.random() < 0.6)
        self._emit(depth, f"{fence} {target} = {c};", f"{target} = ({python}) & WORD")

    def _block(self, depth, room, in_loop, labels):
        self._assignment(depth)
        for _ in range(self._random.randint(1, 3) if room > 0 else 0):
            kinds = [self._if, self._if, self._loop, self._switch, self._labelled, self._leave, self._leave]
            self._random.choice(kinds)(depth, room - self._random.randint(1, 2), in_loop, labels)

    def _if(self, depth, room, in_loop, labels):
        c, python = self._condition()
        self._emit(depth, f"if ({c}) {{", f"if {python}:")
        self._block(depth + 1, room, in_loop, labels)
        if self._random.random() < 0.5:
            self._emit(depth, "} else {", "else:")
            self._block(depth + 1, room, in_loop, labels)
        self._c.append("}")

    def _loop(self, depth, room, in_loop, labels):
        index, bound = f"i{next(self._names)}", f"{self._variable()} % 4"
        self._emit(
            depth,
            f"for (u32 {index} = 0, n = {bound}; {index} < n; {index}++) {{",
            f"for {index} in range({bound}):",
        )
        counted = self._variable()
        self._emit(depth + 1, f"{counted} += {index};", f"{counted} = ({counted} + {index}) & WORD")
        self._block(depth + 1, room, True, labels)
        self._c.append("}")

    def _switch(self, depth, room, in_loop, labels):
        chosen, value = f"s{next(self._names)}", f"{self._variable()} % 5"
        self._emit(depth, f"switch ({value}) {{", f"{chosen} = {value}")
        entering = []
        for case in self._random.sample(range(5), 3):
            entering.append(case)
            self._emit(depth, f"case {case}: {{", f"if {chosen} in {entering}:")
            self._block(depth + 1, room - 1, False, labels)
            falls_through = self._random.random() < 0.4
            self._c.append("}" if falls_through else "} break;")
            entering = entering if falls_through else []
        self._c.append("}")

    def _labelled(self, depth, room, in_loop, labels):
        label = f"out{next(self._names)}"
        self._emit(depth, "{", "try:")
        self._block(depth + 1, room, in_loop, (*labels, label))
        self._emit(depth, f"}} {label}:;", f"except Jump as jump:\n    if jump.label != '{label}': raise")

    def _leave(self, depth, room, in_loop, labels):
        value = self._variable()
        ways = [(f"return {value}",) * 2, *[("break",) * 2, ("continue",) * 2] * 2 * in_loop]
        ways += [(f"goto {label}", f"raise Jump('{label}')") for label in labels]
        (c, python), (way_c, way_python) = self._condition(), self._random.choice(ways)
        self._emit(depth, f"if ({c}) {way_c};", f"if {python}: {way_python}")

    def _tangle(self):
        """Blocks that jump to each other at random, which makes loops with several entries."""
        size = self._random.randint(3, 7)
        self._emit(1, "int fuel = 12;", "fuel, at = 12, 0\nwhile True:")
        for index in range(size):
            self._emit(
                2, f"at{index}: if (!fuel--) goto at{size};", f"if at == {index}:\n    if not fuel: break"
            )
            self._emit(3, "", "fuel -= 1")
            self._assignment(3)
            (c, python), (one, other) = self._condition(), self._random.sample(range(size + 1), 2)
            self._emit(
                3, f"if ({c}) goto at{one}; goto at{other};", f"at = {one} if {python} else {other}\ncontinue"
            )
        self._emit(2, f"at{size}:;", "break")
