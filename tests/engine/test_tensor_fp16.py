"""fp16 HMMA and wgmma, bit for bit against NumPy's own float16 and float32 arithmetic."""

import numpy as np
import pytest

from simt import SimtError, load_config
from tests.engine.test_tensor import PROGRAM, _layout
from tests.helpers.programs import INPUT, SHARED, both_modes, run_assembly

REGISTERS = ", ".join(map(str, range(32)))
both_roundings = pytest.mark.parametrize("rounding", ["fp16", "fp32"])
KINDS = ["ordinary", "subnormal", "overflowing", "any bits", "near powers of two", "negative zeros"]
all_ranges = pytest.mark.parametrize("kind", KINDS)

# Warp 1 loads its float registers, runs the body with A at a2 and B at a3, and stores them back.
WGMMA = f"""
.macro each_register op
.irp n, {REGISTERS}
    \\op f\\n, 32 * \\n(a0)
.endr
.endm
.macro wgmma a, b; .insn r 0x7b, 0, 0, x0, \\a, \\b; .endm
.macro wait; .insn r 0x7b, 1, 0, x0, x0, x0; .endm
    spawn 2, 1f; tmc zero
1:  lanes -1
    csrr a0, 0xcc0; slli a0, a0, 2; li a1, INPUT; add a0, a0, a1
    each_register flw
    li a2, SHARED + 0xfe20; li a3, SHARED + 0x1fc00
    csrr t0, 0xcc0
    {{}}
    each_register fsw
"""
A_ADDRESS, B_ADDRESS = SHARED + 0xFE20, SHARED + 0x1FC00  # across a page's end, and at memory's end
_r, _lane = np.arange(32)[:, None], np.arange(8)
PLACES = 4 * (_r >> 1 & 3) + (_lane & 3), 4 * (_r >> 3) + 2 * (_r & 1) + (_lane >> 2)


def operands(kind, depth):
    """A, B transposed, and C."""
    rng = np.random.default_rng(depth)
    scale = {"subnormal": 2e-3, "overflowing": 110}.get(kind, 1)
    a, b = (scale * rng.standard_normal((2, 16, depth))).astype(np.float16)
    if kind == "any bits":
        a = rng.integers(1 << 16, size=a.shape, dtype=np.uint16).view(np.float16)
    if kind == "near powers of two":  # ties, and sums that round into the next binade
        fractions = rng.choice([0, 0, 0, 1, 2, 512, 1022, 1023], (2, 16, depth))
        exponents = rng.choice([0, 1, 2, 3, 4, 8, 14, 15, 15, 15, 16], fractions.shape)
        signs = rng.integers(2, size=fractions.shape)
        a, b = (signs << 15 | exponents << 10 | fractions).astype(np.uint16).view(np.float16)
        return a, b, np.zeros((16, 16), np.float32)
    if kind == "negative zeros":
        a[:8], b = -(2.0**-24), np.abs(b) / 16
        return a, b, np.full((16, 16), -0.0, np.float32)
    return a, b, (scale**2 * rng.standard_normal((16, 16))).astype(np.float32)


def product(a, b, c, width, rounding):
    """Adds to C a pairwise tree over each `width` products in turn."""
    dtype = {"fp16": np.float16, "fp32": np.float32}[rounding]
    with np.errstate(all="ignore"):
        for k in range(0, a.shape[1], width):
            terms = a[:, None, k : k + width].astype(dtype) * b[None, :, k : k + width].astype(dtype)
            while terms.shape[2] > 1:
                terms = terms[..., 0::2] + terms[..., 1::2]
            c = c + terms[..., 0].astype(np.float32)
    return c


def bits(values):
    return np.where(np.isnan(values), 0x7FC0_0000, values.view(np.uint32))


@both_modes
@both_roundings
@all_ranges
@pytest.mark.parametrize("lanes", [8, 32])
def test_hmma_adds_a_tree_of_four_products_at_a_time(lanes, kind, rounding, timed):
    a, b, c = operands(kind, 16)
    a_rows, b_columns, rows, columns = _layout(lanes)
    registers = np.zeros((32, 32), np.uint32)
    registers[:8, :lanes] = a.view(np.uint32)[a_rows].T
    registers[8:16, :lanes] = b.view(np.uint32)[b_columns].T
    registers[16:24, :lanes] = bits(c)[rows, columns]
    result = run_assembly(
        PROGRAM.format(registers=REGISTERS, mask=-1, word=0x7B),
        config="virgo-fp16",
        settings={"lanes": lanes, "tensor.fp16_rounding": rounding},
        loads={INPUT: registers.copy()},
        timed=timed,
    )
    registers[16:24, :lanes] = bits(product(a, b, c, 4, rounding))[rows, columns]
    np.testing.assert_array_equal(result.words(INPUT, 1024).reshape(32, 32), registers)
    assert result.outcome.counters["tensor_macs"] == 128 * lanes


def run_wgmma(body, a, b, c, timed=True, status="ok", **settings):
    in_sets = [matrix.reshape(16, 4, 8).transpose(1, 0, 2) for matrix in (a, b)]
    loads = {A_ADDRESS: in_sets[0], B_ADDRESS: in_sets[1], INPUT: c[PLACES]}
    return run_assembly(
        WGMMA.format(body), config="virgo-hopper", settings=settings, loads=loads, timed=timed, status=status
    )


def accumulators(result):
    return result.words(INPUT, 256).reshape(32, 8)


@both_modes
@both_roundings
@all_ranges
def test_wgmma_adds_a_tree_of_eight_products_at_a_time_whatever_the_mask(kind, rounding, timed):
    a, b, c = operands(kind, 32)
    body = "lanes 0x21; wgmma a2, a3; wgmma a3, a2; wait; lanes -1"
    result = run_wgmma(body, a, b, c, timed, **{"tensor.fp16_rounding": rounding})
    expected = product(b, a, product(a, b, c, 8, rounding), 8, rounding)
    np.testing.assert_array_equal(accumulators(result), bits(expected)[PLACES])
    assert result.outcome.counters["tensor_macs"] == 2 * 16 * 16 * 32


@pytest.mark.parametrize(
    "settings",
    [
        {"smem.row_words": 32},
        {"smem.banks": 1, "smem.arbiter": "priority"},
        {"smem.latency_cycles": 16, "tensor.stages": 16},
        {"smem.latency_cycles": 1, "tensor.stages": 1, "fetch.buffer": 1},
        {"cores": 16},
    ],
    ids=str,
)
def test_a_long_chain_of_wgmmas_is_right_on_any_machine(settings):
    a, b, c = operands("ordinary", 32)
    body = "csrr t0, 0xcc2; beqz t0, 2f; .rept 20; wgmma a3, a2; .endr; tmc zero\n"
    body += "2: .rept 40; wgmma a2, a3; .endr; wait"
    expected = product(np.tile(a, 40), np.tile(b, 40), c, 8, "fp16")
    np.testing.assert_array_equal(accumulators(run_wgmma(body, a, b, c, **settings)), bits(expected)[PLACES])


def test_without_a_wait_the_accumulators_are_stale():
    a, b, c = operands("ordinary", 32)
    stored = accumulators(run_wgmma("wgmma a2, a3", a, b, c))
    np.testing.assert_array_equal(stored[0], bits(c)[PLACES][0])
    np.testing.assert_array_equal(stored[31], bits(product(a, b, c, 8, "fp16"))[PLACES][31])


def test_an_operand_that_is_overwritten_before_the_wait_is_read_as_it_then_is():
    a, b, c = operands("ordinary", 32)
    stored = accumulators(run_wgmma("wgmma a2, a3; sw zero, 1020(a2); wait", a, b, c))
    a[15, 30:] = 0
    np.testing.assert_array_equal(stored, bits(product(a, b, c, 8, "fp16"))[PLACES])


@both_modes
@pytest.mark.parametrize("address", [SHARED + 16, SHARED - 32, SHARED + 0x1FC20, 0, 0xFFFF_FFE0])
@pytest.mark.parametrize("register", ["a2", "a3"])
def test_an_operand_that_the_unit_cannot_read_is_a_fault(register, address, timed):
    body = f"li {register}, {address}; wgmma a2, a3"
    outcome = run_wgmma(body, *operands("ordinary", 32), timed, "fault").outcome
    assert f"cannot read an operand at {address:#010x}" in outcome.message
    assert outcome.counters["tensor_macs"] == 0


@pytest.mark.parametrize("setting", [{"tensor.input": "fp32"}, {"smem.row_words": 4}, {"smem.scope": "core"}])
def test_a_wgmma_machine_that_cannot_be_built_is_refused(setting):
    with pytest.raises(SimtError, match="wgmma needs"):
        load_config("virgo-hopper", setting)
