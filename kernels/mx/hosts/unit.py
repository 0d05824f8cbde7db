"""The MX unit's arithmetic in NumPy, on the formats of ml_dtypes."""

import ml_dtypes
import numpy as np

FP8, FP6, FP4, BF16 = range(4)
FORMATS = ("fp8", "fp6", "fp4")
DTYPES = (ml_dtypes.float8_e4m3fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn)
_MANTISSAS = [4] * 8 + [5] * 2 + [6] * 5


def values(codes, format):
    return np.asarray(codes, np.uint8).view(DTYPES[format]).astype(np.float64)


def nibbles(codes):
    """Of rows in pairs."""
    return codes[::2] | codes[1::2] << 4


def packed_tables(codes):
    return np.packbits(
        np.unpackbits(codes[..., None], axis=-1, count=6, bitorder="little"), bitorder="little"
    )


def _rounded(x, mantissa, least_power=-200, rounding=np.rint):
    place = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least_power) - mantissa)
    return rounding(x / place) * place


def _scaled(total, powers):
    """The unit adds to the exponent's field, which stops at 0, and keeps the mantissa."""
    bits = total.astype(np.float32).view(np.uint32)
    field = ((bits >> 23 & 0xFF) + powers).clip(0, 255).astype(np.uint32)
    return np.where(total == 0, 0, (bits & 0x807FFFFF | field << 23).view(np.float32))


def product(a, b, a_scales, b_scales):
    """Scales are [depth / 32][rows or columns]."""
    c = np.zeros((len(a), b.shape[1]))
    for first in range(0, len(b), 16):
        total = np.zeros_like(c)
        for t in range(16):
            term = _rounded(np.outer(a[:, first + t], b[first + t]), 3, rounding=np.trunc)
            term[abs(term) < 2.0**-16] = 0
            format = (_MANTISSAS[t], -6) if t < 15 else (7,)
            total = _rounded(total + _rounded(term, *format), *format)
        powers = np.add.outer(a_scales[first // 32].astype(int), b_scales[first // 32].astype(int)) - 254
        c = _rounded(c + _scaled(total, powers), 7, -126)
    return c + 0.0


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
