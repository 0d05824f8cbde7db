"""The MX reference works on bits, in blocks. Here it meets the same arithmetic, written plainly."""

import numpy as np
import pytest

from kernels.mx.hosts import unit


def rounded(x, mantissa, least_power=-200, rounding=np.rint):
    place = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least_power) - mantissa)
    return rounding(x / place) * place


def plain_product(a, b, a_scales, b_scales):
    c = np.zeros((len(a), b.shape[1]))
    for first in range(0, len(b), 16):
        total = np.zeros_like(c)
        for cell, format in enumerate([(4, -6)] * 8 + [(5, -6)] * 2 + [(6, -6)] * 5 + [(7,)]):
            term = rounded(np.outer(a[:, first + cell], b[first + cell]), 3, rounding=np.trunc)
            term[abs(term) < 2.0**-16] = 0
            total = rounded(total + rounded(term, *format), *format)
        powers = np.add.outer(a_scales[first // 32].astype(int), b_scales[first // 32].astype(int)) - 254
        bits = total.astype(np.float32).view(np.uint32)
        field = ((bits >> 23 & 0xFF) + powers).clip(0, 255).astype(np.uint32)
        scaled = np.where(total == 0, 0, (bits & 0x807FFFFF | field << 23).view(np.float32))
        c = rounded(c + scaled, 7, -126)
    return c


@pytest.mark.parametrize("block", [500, 5000])
@pytest.mark.parametrize("scales", [(124, 131), (55, 70), (180, 192)], ids=["usual", "tiny", "huge"])
@pytest.mark.parametrize(
    ("format", "mask"),
    [(unit.FP8, 0xFE), (unit.FP8, 0xBF), (unit.FP8, 0x8F), (unit.FP6, 63), (unit.FP4, 15)],
)
def test_product_is_the_plain_arithmetic(format, mask, scales, block, monkeypatch):
    monkeypatch.setattr(unit, "_BLOCK", block)
    rng = np.random.default_rng(0)
    a, b = (unit.values(rng.integers(256, size=shape) & mask, format) for shape in ((40, 80), (80, 48)))
    operands = a, b, *(rng.integers(*scales, (3, lines), np.uint8) for lines in (40, 48))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(unit.product(*operands), plain_product(*operands))
