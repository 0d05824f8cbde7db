"""bf16 results and flags, against their definition in rationals."""

import hashlib
import random
from functools import partial

import numpy as np
import pytest

from tests.engine import exact
from tests.engine.exact import INEXACT, MODES, WORD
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
AS_MEANT = {"fraction": 7, "mistakes_modes": False}  # where the unit takes another mode, that is a finding
OPERATIONS["fdiv.h"] = "fff", lambda a, b, mode: exact.fpnew("fdiv.s", a, b, mode=mode, **AS_MEANT)
OPERATIONS["fsqrt.h"] = "ff", lambda a, mode: exact.fpnew("fsqrt.s", a, mode=mode, **AS_MEANT)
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


@pytest.mark.parametrize(("name", "sign"), [("fexp.h", 0), ("fnexp.h", 0x8000)])
def test_every_exponential_is_the_rtl_s_and_raises_no_flag(name, sign):
    results, flags = compute(f"{name} a1, a1", [np.arange(1 << 16) ^ sign])
    # The digest is that of the RTL's 65,536 results.
    digest = hashlib.sha256(np.array(results).astype("<u2").tobytes()).hexdigest()
    assert digest == "2a7c2926e33679d733be4da69c15e9bdd790c9399dcefdbfaa4bc5059a34b59c"
    assert not any(flags)


def test_the_exponential_follows_the_rounding_mode():
    # e lies between 0x402d and 0x402e, and nearer to the second.
    results = [compute(f"fexp.h a1, a1, {mode}", [[0x3F80]])[0][0] for mode in MODES]
    assert results == [0x402E, 0x402D, 0x402D, 0x402E, 0x402E]
