"""How an array lies in memory. Elements of 4 or 6 bits fill its bytes from the lowest bit up."""

import math
from typing import Any

import numpy as np

from simt.support.arrays import Array, Mask, dtype_name, dtype_of, shape_text
from simt.support.errors import SimtError

_BITS = {"e3m2": 6, "e2m1": 4, "u4": 4}
_BY_ROWS = "/rows"


def bits_of(dtype: np.dtype[Any]) -> int:
    return _BITS.get(dtype_name(dtype), 8 * dtype.itemsize)


def stored_type(name: Any, place: str = "") -> tuple[np.dtype[Any], bool]:
    """The type, and whether `name` ends in /rows: then a byte holds a column's elements of two rows."""
    by_rows = isinstance(name, str) and name.endswith(_BY_ROWS)
    dtype = dtype_of(name.removesuffix(_BY_ROWS) if by_rows else name, place)
    if by_rows and bits_of(dtype) != 4:
        raise SimtError(f"only e2m1 and u4 are packed by rows, not {dtype_name(dtype)}", place, "omit /rows")
    return dtype, by_rows


def packed_size(dtype: np.dtype[Any], shape: tuple[int, ...], by_rows: bool = False, place: str = "") -> int:
    """In bytes."""
    what, bits = f"{shape_text(shape)} of {dtype_name(dtype)}", bits_of(dtype)
    if by_rows and (len(shape) < 2 or shape[-2] % 2):
        raise SimtError(f"{what} cannot be packed by rows", place, "give an even number of rows")
    if math.prod(shape) * bits % 8:
        cure = f"give a multiple of {8 // math.gcd(bits, 8)} elements"
        raise SimtError(f"{what} does not fill a whole number of bytes", place, cure)
    return math.prod(shape) * bits // 8


def _starts(bits: int) -> Array:
    """The first bit of each element, in the fewest that fill whole bytes."""
    return np.arange(0, math.lcm(bits, 8), bits, dtype=np.uint8)


def _arranged(flat: Array, shape: tuple[int, ...], by_rows: bool) -> Array:
    return (flat.reshape(-1, shape[-1], 2).swapaxes(1, 2) if by_rows else flat).reshape(shape)


def at_both_ends(of_bytes: Array, bits: int, shape: tuple[int, ...], by_rows: bool) -> tuple[Array, Array]:
    """For each element of a byte or less, the entries for the bytes with its first and its last bit."""
    groups, starts = of_bytes.reshape(-1, math.lcm(bits, 8) // 8), _starts(bits)
    first, last = (_arranged(groups[:, bit // 8], shape, by_rows) for bit in (starts, starts + bits - 1))
    return first, last


def unpacked(data: Array, dtype: np.dtype[Any], shape: tuple[int, ...], by_rows: bool = False) -> Array:
    """The array that these bytes hold."""
    if (bits := bits_of(dtype)) >= 8:
        return data.view(dtype).reshape(shape)
    first, last = at_both_ends(data, bits, (-1, len(_starts(bits))), False)
    codes = (last.astype(np.uint16) << 8 | first) >> _starts(bits) % 8 & (1 << bits) - 1
    return _arranged(codes.astype(np.uint8), shape, by_rows).view(dtype)


def wholly(of_bytes: Mask, dtype: np.dtype[Any], shape: tuple[int, ...], by_rows: bool = False) -> Mask:
    """The elements that have all their bytes in the mask."""
    if (bits := bits_of(dtype)) >= 8:
        return np.asarray(of_bytes.reshape(*shape, -1).all(axis=-1))
    return np.asarray(np.logical_and(*at_both_ends(of_bytes, bits, shape, by_rows)))


def packed(array: Array, by_rows: bool = False) -> bytes:
    if (bits := bits_of(array.dtype)) >= 8:
        return array.tobytes()
    codes = array.view(np.uint8)
    if by_rows:
        codes = codes.reshape(-1, 2, array.shape[-1]).swapaxes(1, 2)
    each_bit = np.unpackbits(codes.reshape(-1, 1), axis=1, count=bits, bitorder="little")
    return np.packbits(each_bit, bitorder="little").tobytes()
