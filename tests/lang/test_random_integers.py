"""Random formulas in the 8-bit types and u32, whose known bounds and bits let much be folded away."""

import random

import numpy as np
import pytest

from tests.lang.kernels import run_strictly, write_kernel

TYPES = {"i8": np.int8, "u8": np.uint8, "u32": np.uint32, "i32": np.int32}
NAMES = {name: lambda x, to=to: np.asarray(x).astype(to) for name, to in TYPES.items()}
NAMES |= {"maximum": np.maximum, "minimum": np.minimum, "where": np.where}
FORMS = [f"({{0}} {symbol} {{1}})" for symbol in ("+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>")]
FORMS += ["maximum({0}, {1})", "minimum({0}, {1})", "where({0} < {1}, {0}, {1})", "abs({0})", "(-{0})"]


def formula(chance, name, depth):
    if depth == 0:
        return f"{name}({chance.choice(['a', 'b', 'a', 'b', 'at', '0', '7', '128', '-1', '2147483648'])})"
    if chance.random() < 0.25:
        return f"{name}({formula(chance, chance.choice([*TYPES]), depth - 1)})"
    literal = str(chance.choice([0, 1, 2, 3, 8, 31, 127]))
    second = literal if chance.random() < 0.4 else formula(chance, name, depth - 1)
    return chance.choice(FORMS).format(formula(chance, name, depth - 1), second)


@pytest.mark.parametrize("seed", range(2))
def test_against_numpy(tmp_path, seed):
    chance = random.Random(seed)
    formulas = [formula(chance, chance.choice(["i8", "u8", "u32"]), 3) for _ in range(40)]
    file = write_kernel(
        tmp_path,
        f"""
        @kernel
        def case(a: In("i32[32]"), b: In("i32[32]"), y: Out("i32[40, 32]")):
            at = arange(32)
            for row, result in enumerate([{", ".join(formulas)}]):
                y[row] = result
        """,
    )
    a, b = np.random.default_rng(seed).integers(-(2**31), 2**31, (2, 32), np.int32) >> np.int32(range(32))
    rows = run_strictly(file, inputs={"a": a, "b": b}, functional=True).tiles["y"]
    for row, text in zip(rows, formulas, strict=True):
        with np.errstate(all="ignore"):
            expected = eval(text, NAMES | {"a": a, "b": b, "at": np.arange(32)})
        np.testing.assert_array_equal(row, expected.astype(np.int32), text)
