"""bf16 results and flags, against their definition in rationals."""

import random
from decimal import Decimal
from fractions import Fraction
from functools import partial

import ml_dtypes
import numpy as np
import pytest

from tests.engine import exact
from tests.engine.exact import INEXACT, MODES, NAN, WORD
from tests.helpers.muon_programs import run_muon
from tests.helpers.programs import INPUT, OUTPUT

EDGES = [0, 1, 0x7F, 0x80, 0x81, 0x3F00, 0x3F80, 0x3F81, 0x3FFF, 0x4F00, 0x7F7F, 0x7F80, 0x7F81, 0x7FC0]
STRIDE = 0x10_0000


def _narrow(a, mode):
    return exact.ROUNDING["fmul.s"][1](a, exact.ONE, mode)


# Each instruction's operands, the destination first: f is bf16, x any word.
OPERATIONS = {
    name.replace(".s", ".h"): entry
    for name, entry in (exact.ROUNDING | exact.UNROUNDED).items()
    if not name.startswith("fmv")
} | {"fcvt.h.s": ("fx", _narrow), "fcvt.s.h": ("xf", partial(_narrow, mode="rne"))}
UNROUNDED = {name.replace(".s", ".h") for name in exact.UNROUNDED} | {"fcvt.s.h"}


def compute(instruction, columns, *, flags=0, lanes=16):
    """Each element's result, and the flags after it in its warp, starting from `flags` each time."""
    body = f"""
        csrr s0, lane_id; slli s0, s0, 2; li s1, {4 * len(columns[0])}
        next: lw.global a1, {INPUT}(s0); lw.global a2, {INPUT + STRIDE}(s0)
        lw.global a3, {INPUT + 2 * STRIDE}(s0); csrrwi zero, fflags, {flags}
        {instruction}; csrr a2, fflags
        sw.global a1, {OUTPUT}(s0); sw.global a2, {OUTPUT + STRIDE}(s0)
        addi s0, s0, {4 * lanes}; blt s0, s1, next
    """
    loads = {INPUT + STRIDE * index: np.array(column, np.uint32) for index, column in enumerate(columns)}
    result = run_muon(body, loads=loads, settings={"lanes": lanes})
    return [result.words(OUTPUT + offset, len(columns[0])).tolist() for offset in (0, STRIDE)]


def _operand(rng, kind):
    half = rng.choice([rng.choice(EDGES), rng.getrandbits(15), *[0x3C00 + rng.getrandbits(11)] * 3])
    half |= rng.getrandbits(1) << 15
    if kind == "f":
        return rng.getrandbits(16) << 16 | half  # the upper half must not matter
    return rng.choice(
        [half << 16 | rng.choice([0, 0x7FFF, 0x8000, 0x8001]), rng.getrandbits(rng.randint(1, 32))]
    )


@pytest.mark.parametrize("name", OPERATIONS)
def test_results_and_flags_in_every_mode(name, monkeypatch):
    monkeypatch.setattr(exact, "rounded", partial(exact.rounded, fraction=7))
    (result_kind, *kinds), definition = OPERATIONS[name]
    rng = random.Random(name)
    columns = [[_operand(rng, kind) for _ in range(320)] for kind in kinds]
    widened = [
        [word << 16 & WORD if kind == "f" else word for word in column]
        for kind, column in zip(kinds, columns, strict=True)
    ]
    for mode in [()] if name in UNROUNDED else zip(MODES):
        values, flags = zip(*(definition(*row, *mode) for row in zip(*widened, strict=True)), strict=True)
        values = [exact.signed(value) >> 16 & WORD if result_kind == "f" else value for value in values]
        instruction = f"{name} " + ", ".join(["a1", *["a1", "a2", "a3"][: len(kinds)], *mode])
        assert compute(instruction, columns, lanes=1) == [values, list(flags)], mode
        if mode in ((), ("rne",)):  # with this flag set, most lanes take the fast way
            for lanes in (1, 16):
                joined = np.bitwise_or.reduce(np.reshape(flags, (-1, lanes)), axis=1).repeat(lanes) | INEXACT
                assert compute(instruction, columns, flags=INEXACT, lanes=lanes) == [values, joined.tolist()]


def test_a_fused_result_is_rounded_once():
    # 1.0625 squared lies halfway between two bf16s, and fp32 cannot see the tiny addend that decides.
    results, _ = compute("fmadd.h a1, a1, a2, a3", [[0x3F88] * 3] * 2 + [[0x2000, 0, 0xA000]], flags=INEXACT)
    assert results == [0x3F91, 0x3F90, 0x3F90]


@pytest.mark.parametrize(("name", "sign"), [("fexp.h", 1), ("fnexp.h", -1)])
def test_every_exponential_is_correctly_rounded_and_raises_no_flag(name, sign):
    halves = np.arange(1 << 16, dtype=np.uint32)
    results, flags = compute(f"{name} a1, a1", [halves])
    with np.errstate(all="ignore"):
        powers = np.exp(sign * (halves << 16).view(np.float32).astype(np.float64))
        step = np.exp2(np.maximum(np.frexp(powers)[1], -125) - 8)
        nearest = (np.rint(powers / step) * step).astype(ml_dtypes.bfloat16).view(np.uint16)
    assert results == np.where(np.isnan(powers), NAN >> 16, nearest).tolist()
    assert not any(flags)


@pytest.mark.parametrize("mode", MODES[1:])
def test_the_exponential_follows_the_rounding_mode(mode):
    halves = [0x2800, 0xA800, 0x3F80, 0xBF80, 0x42B1, 0x42B2, 0xC2B4, 0xC348, 0x4348]
    powers = [Fraction(Decimal(float(exact.value(half << 16))).exp()) for half in halves]
    expected = [exact.rounded(power, mode, fraction=7)[0] >> 16 for power in powers]
    assert compute(f"fexp.h a1, a1, {mode}", [halves])[0] == expected
