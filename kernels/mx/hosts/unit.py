"""The MX unit's arithmetic in NumPy, on the formats of ml_dtypes."""

import ml_dtypes
import numpy as np

FP8, FP6, FP4, BF16 = range(4)
FORMATS = ("fp8", "fp6", "fp4")
DTYPES = (ml_dtypes.float8_e4m3fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn)
_MANTISSAS = [4] * 8 + [5] * 2 + [6] * 5 + [7]
_BLOCK = 1 << 16  # elements that are worked on at once, and stay in the host's cache


def values(codes, format):
    return np.asarray(codes, np.uint8).view(DTYPES[format]).astype(np.float64)


def nibbles(codes):
    """Of rows in pairs."""
    return codes[::2] | codes[1::2] << 4


def packed_tables(codes):
    return np.packbits(
        np.unpackbits(codes[..., None], axis=-1, count=6, bitorder="little"), bitorder="little"
    )


def _rounded(x, mantissa, least_power=-200):
    place = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least_power) - mantissa)
    return np.rint(x / place) * place


def _column_sums(a, b):
    """What leaves the array's 16 cells, as [pass][row][column]. Operands are [cell][pass][line].

    float32 has over twice the bits of any cell, so its own rounding of a sum changes nothing.
    """
    total = np.zeros((*a.shape[1:], b.shape[2]), np.float32)
    term = np.empty_like(total)
    bits = term.view(np.uint32)
    for cell, mantissa in enumerate(_MANTISSAS):
        np.einsum("pi,pj->pij", a[cell], b[cell], out=term)
        bits &= 0xFFF00000  # cut to a mantissa of 3
        if cell < 15:
            shift = 1.5 * 2.0 ** (23 - 6 - mantissa)  # its last place is that of the cell's subnormals
            term += shift
            term -= shift
        else:
            term *= abs(term) >= 2.0**-16
        term += total
        np.multiply(term, 2.0 ** (23 - mantissa) + 1, out=total)  # Veltkamp's split rounds to nearest even
        np.subtract(total, term, out=term)
        total -= term
    return total


def _scaled(total, powers):
    """The unit adds to the exponent's field, which stops at 0, and keeps the mantissa."""
    bits = total.view(np.int32)
    field = ((bits >> 23 & 0xFF) + powers).clip(0, 255)
    return ((bits & ~0x7F800000 | field << 23) * (total != 0)).view(np.float32)


def _accumulate(c, addend):
    """In place, rounded from float64's mantissa of 52 to bf16's of 7."""
    c += addend
    bits = c.view(np.int64)
    bits += (bits >> 45 & 1) + (2**44 - 1)
    bits &= -(2**45)


def product(a, b, a_scales, b_scales):
    """Scales are [depth / 32][rows or columns]."""
    c = np.zeros((len(a), b.shape[1]))
    a, b = (x.astype(np.float32, order="C").reshape(-1, 16, x.shape[1]).swapaxes(0, 1) for x in (a.T, b))
    a_powers, b_powers = (x.astype(np.int32).repeat(2, 0)[: a.shape[1]] - 127 for x in (a_scales, b_scales))
    for rows in _blocks(len(c), c.shape[1]):
        for passes in _blocks(a.shape[1], c[rows].size):
            totals = _column_sums(a[:, passes, rows], b[:, passes])
            for addend in _scaled(totals, a_powers[passes, rows, None] + b_powers[passes, None]):
                _accumulate(c[rows], addend)
    return c + 0.0


def _blocks(count, elements_each):
    step = max(_BLOCK // elements_each, 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def requantize(c, format, tables=None):
    """The codes, and the scales as [row][group]. `tables` has each row's values."""
    groups = c.reshape(len(c), -1, 32)
    scales = np.frexp(abs(groups).max(-1))[1] - 1 - (8, 4, 2)[format]
    largest = float(ml_dtypes.finfo(DTYPES[format]).max)
    x = np.ldexp(groups, -scales[..., None]).reshape(c.shape).clip(-largest, largest)
    if format == FP8:
        x = np.where(abs(x) < 2.0**-6, 0, x)
    else:
        x = _rounded(x, 2) if format == FP6 else _rounded(x, 1, -2)
    if format == FP6:
        small = np.rint(x * 16).clip(-3, 3) / 16 * (abs(x) >= 1 / 16)
        x = np.where(abs(x) < 1 / 4, small, x)
        codes = abs(np.fmod(x, 16)[..., None] - np.fmod(tables, 16)[:, None]).argmin(-1)
    else:
        x = x.astype(DTYPES[format])
        codes = np.where(x == 0, 0, x.view(np.uint8))
    return codes.astype(np.uint8), (scales + 127).astype(np.uint8)
