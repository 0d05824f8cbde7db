"""Random expressions, against NumPy, and bit for bit wherever their values come from."""

import random

import numpy as np
import pytest

import simt
from tests.lang.kernels import write_kernel
from tests.lang.random_machines import random_machine

INTEGERS = [0, 1, -1, 2, 3, -7, 8, 31, 32, 100, 65536, 2**24 + 1, 2**30, 2**31 - 1, -(2**31)]
REALS = [0.0, -0.0, 1.0, -1.5, 0.1, 3.0, 1e-40, 2.0**31, -3e9, 1e30, 3e38, np.inf, -np.inf, np.nan]
VALUES = {"i": [np.int32(each) for each in INTEGERS], "f": [np.float32(each) for each in REALS]}

# For each type of result, the forms and the types of their operands.
FORMS = {
    "i": [
        *(
            (f"({{}} {symbol} {{}})", "ii")
            for symbol in ("+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>")
        ),
        *((f"{name}({{}}, {{}})", "ii") for name in ("minimum", "maximum", "cdiv")),
        *((form, "i") for form in ("(-{})", "(~{})", "abs({})", "({} ** 2)", "({} & 7)", "({} % 5)")),
        ("i32({})", "f"),
        ("i32({})", "b"),
        ("where({}, {}, {})", "bii"),
    ],
    "f": [
        *((form, "ff") for form in ("({} + {})", "({} - {})", "rounded({} * {})", "({} / {})", "({} * {})")),
        *((f"{name}({{}}, {{}})", "ff") for name in ("minimum", "maximum")),
        *((form, "f") for form in ("(-{})", "abs({})", "sqrt({})", "f16({})", "floor({})", "log({})")),
        ("f32({})", "i"),
        ("where({}, {}, {})", "bff"),
    ],
    "b": [
        *((f"({{}} {symbol} {{}})", kind * 2) for symbol in ("<", "<=", "==", "!=", ">") for kind in "if"),
        *((f"({{}} {symbol} {{}})", "bb") for symbol in "&|^"),
        ("(~{})", "b"),
    ],
}
# The machine fuses, divides and approximates in its own way, so these are only compared with themselves.
NOT_AS_NUMPY = {"({} / {})", "sqrt({})", "log({})"}


def _extreme(pick):
    """A NaN loses, and -0 is less than 0."""
    return lambda *pair: pick([x for x in pair if x == x] or pair, key=lambda x: (x, not np.signbit(x)))


IN_NUMPY = {
    "minimum": _extreme(min),
    "maximum": _extreme(max),
    "cdiv": lambda a, b: np.int64(-(-int(a) // int(b)) if b else 0).astype("i4"),
    "i32": lambda x: np.int32(np.clip(np.nan_to_num(float(x), nan=2**31), -(2**31), 2**31 - 1)),
    "f32": np.float32,
    "f16": lambda x: np.float32(np.float16(x)),
    "floor": np.floor,
    "rounded": lambda x: x,
    "where": lambda holds, a, b: a if holds else b,
}
SOURCES = ("literal", "parameter", "element", "one trip", "two trips")
HELPERS = """
def rounded(x):
    return x

def carried(value, trips):
    result = 0
    for trip in range(trips):
        result = value
    return result
"""


class Expression:
    def __init__(self, rng, kind):
        self.rng, self.leaves, self.is_as_numpy = rng, [], True
        self.form = self._grow(kind, 3)

    def _grow(self, kind, depth):
        if kind != "b" and (depth <= 0 or (depth < 3 and self.rng.random() < 0.25)):
            self.leaves.append((kind, self.rng.randrange(len(VALUES[kind]))))
            return "{}"
        form, operands = self.rng.choice(FORMS[kind][: 10 if depth <= 0 else None])
        self.is_as_numpy &= form not in NOT_AS_NUMPY and (form, kind) != ("({} * {})", "f")
        return form.format(*[self._grow(each, depth - 1) for each in operands])

    def text(self, sources):
        def leaf(kind, at):
            literal = f"({VALUES[kind][at].item()!r})".replace("inf", "math.inf").replace("nan", "math.nan")
            forms = (
                literal,
                f"{kind}{at}",
                f"{kind}s[{at}]",
                f"carried({literal}, 1)",
                f"carried({literal}, 2)",
            )
            return forms[SOURCES.index(self.rng.choice(sources))]

        return self.form.format(*(leaf(*each) for each in self.leaves))

    def in_numpy(self):
        with np.errstate(all="ignore"):
            return eval(self.form.format(*(f"{kind}[{at}]" for kind, at in self.leaves)), IN_NUMPY | VALUES)


def bits(values):
    return np.where(values != values, np.nan, values).astype(values.dtype).view("i4").tolist()


@pytest.mark.parametrize("seed", range(2))
def test_an_expression_has_one_value_wherever_its_operands_come_from(tmp_path, seed):
    rng = random.Random(seed)
    cases = {kind: [Expression(rng, kind) for _ in range(15)] for kind in "if"}
    choices = [*([source] for source in SOURCES), SOURCES, SOURCES]
    texts = {kind: [[each.text(sources) for sources in choices] for each in cases[kind]] for kind in cases}
    parameters = [
        f"{kind}{at}: {type(value.item()).__name__} = {type(value.item()).__name__}('{value.item()}')"
        for kind in VALUES
        for at, value in enumerate(VALUES[kind])
    ]
    arrays = [
        f'{k}s_: In("{k}32[{len(VALUES[k])}]"), {k}_out: Out("{k}32[15, {len(choices)}]")' for k in VALUES
    ]
    lines = [
        f"        {kind}_out[{row}, {column}] = {text}".replace("s[", "s_[")
        for kind in texts
        for row, forms in enumerate(texts[kind])
        for column, text in enumerate(forms)
    ]
    start = f"@kernel\ndef case({', '.join([*arrays, '*', *parameters])}):\n    if thread_id() == 0:\n"
    file = write_kernel(tmp_path, HELPERS + start + "\n".join(lines))
    inputs = {f"{kind}s_": np.array(values) for kind, values in VALUES.items()}
    run = simt.run(file, inputs=inputs, functional=True, **random_machine(rng))
    run.assert_ok()
    wrong = []
    for kind, expressions in cases.items():
        for each, forms, row in zip(expressions, texts[kind], run.tiles[f"{kind}_out"], strict=True):
            expected = np.array([each.in_numpy() if each.is_as_numpy else row[2]] * len(row), row.dtype)
            if bits(row) != bits(expected):
                wrong.append((forms[0], row.tolist(), expected[0]))
    assert not wrong, wrong
