"""The host side of `mx_gemm`."""

import numpy as np

from simt import Expected, SimtError

from .unit import FORMATS, FP6, nibbles, packed_tables, product, values


def check_sizes(**sizes):
    for name, size in sizes.items():
        if size < 64 or size % 64:
            raise SimtError(f"mx_gemm cannot take {name}={size}", cure="give a multiple of 64")


def random_codes(rng, format, rows, columns):
    """In fp8 they are below 2, so that no sum overflows in the array."""
    if min(rows, columns) < 1 or rows * columns > 1 << 26:
        raise SimtError(f"a random matrix cannot be {rows} x {columns}", cure="give 1 to 2^26 elements")
    return rng.randint(0, 256, (rows, columns), np.uint8) & (0xBF if format == "fp8" else 0xF)


def random_scales(rng, k, lines):
    return rng.randint(124, 131, (max(k // 32, 1), lines), np.uint8)


def random_tables(rng, format, lines):
    return rng.randint(0, 64, (max(lines // 2, 1), 16), np.uint8) & 0x2F if format == "fp6" else None


def _refuse_above(name, codes, largest, format):
    if codes.max() > largest:
        index = [int(each) for each in np.argwhere(codes > largest)[0]]
        cause = f"{name}{index} is {codes[tuple(index)]}, which is no code in {format}"
        raise SimtError(cause, cure=f"give one code of 0 to {largest} for each element")


def _for_each_pair(name, tables, lines):
    """The unit has a table for every two rows of A, or columns of B."""
    if tables is None:
        raise SimtError(f"fp6 needs {name}", cure=f"give u8[{lines // 2}, 16], of e3m2 codes")
    if lines // 2 % len(tables):
        cause = f"the {len(tables)} tables of {name} cannot serve {lines // 2} pairs of lines equally"
        raise SimtError(cause, cure=f"give {lines // 2} tables, or a divisor of that")
    _refuse_above(name, tables, 63, "fp6")
    return tables.repeat(lines // 2 // len(tables), axis=0)


def prepare(a, b, a_scale, b_scale, a_tables, b_tables, m, n, k, format):
    check_sizes(m=m, n=n, k=k)
    for name, scales in (("a_scale", a_scale), ("b_scale", b_scale)):
        if len(scales) != k // 32:
            raise SimtError(f"{name} has {len(scales)} rows", cure=f"give k / 32, which is {k // 32}")
    if format != "fp6" and (a_tables is not None or b_tables is not None):
        raise SimtError(f"{format} has no tables", cure="leave them out, or give format=fp6")
    if format == "fp8":
        return {}
    _refuse_above("a", a, 15, format)
    _refuse_above("b", b, 15, format)
    packed = {"a": nibbles(a), "b": np.ascontiguousarray(nibbles(b.T).T)}
    if format == "fp6":
        for name, tables, lines in (("a_tables", a_tables, m), ("b_tables", b_tables, n)):
            packed[name] = packed_tables(_for_each_pair(name, tables, lines)).reshape(-1, 12)
    return packed


def reference(a, b, a_scale, b_scale, a_tables, b_tables, m, n, format):
    code = FORMATS.index(format)
    if code == FP6:
        a = a_tables[np.arange(m)[:, None] * len(a_tables) // m, a]
        b = b_tables[np.arange(n) * len(b_tables) // n, b]
    return Expected(product(values(a, code), values(b, code), a_scale, b_scale), is_exact=True)
