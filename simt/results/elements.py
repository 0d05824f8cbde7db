"""Which elements of a tile are wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simt.launch.tile_spec import Tolerance
from simt.results.scale import scales_of
from simt.results.tiles import TileRecord, reshaped
from simt.support.arrays import Array, Mask, dtype_name, is_float, is_small_float, widened
from simt.support.float_mode import ieee_arithmetic
from simt.support.packing import bits_of, packed_size, unpacked, wholly

# Of the tile's scale. The 16-bit types get one unit in the last place; integers must be equal.
_DEFAULT_TOLERANCE = {"f64": 1e-5, "f32": 1e-5, "f16": 2.0**-10, "bf16": 2.0**-7}
_SMALLEST_NORMAL = {"f32": 2.0**-126, "f16": 2.0**-14, "bf16": 2.0**-126}


@dataclass(frozen=True, eq=False)
class Elements:
    """A tile beside its reference. Both have one shape, as do the arrays."""

    got: TileRecord
    want: TileRecord
    difference: Array
    allowed: Array
    wrong: Mask

    @property
    def unwritten(self) -> Mask:
        return self.want.written & ~self.got.written

    @property
    def error(self) -> float:
        """The largest finite difference."""
        counted = self.got.written & self.want.written & np.isfinite(self.difference)
        return float(self.difference.max(initial=0.0, where=counted))


def relative_tolerance(chosen: float | None, dtype: str) -> float:
    return _DEFAULT_TOLERANCE.get(dtype, 0.0) if chosen is None else chosen


@ieee_arithmetic()
def compare_elements(got: TileRecord, want: TileRecord, tolerance: Tolerance) -> Elements | None:
    """None if the shapes do not agree."""
    if not (pair := aligned(got, want)):
        return None
    got, want = pair
    # A step of a small type is a large share of any scale, so these must be equal, as numbers.
    is_small = is_small_float(got.values.dtype) or is_small_float(want.values.dtype)
    has_default = want.typed and is_float(got.values.dtype) and not is_small
    relative = relative_tolerance(tolerance.relative, dtype_name(want.values.dtype) if has_default else "")
    with np.errstate(all="ignore"):
        difference = absolute_difference(got.values, want.values)
        allowed = np.broadcast_to(tolerance.absolute + relative * _scales(got, want), difference.shape)
        if relative or tolerance.absolute or (is_small and tolerance.relative is None):
            same = (difference <= allowed) | _same_specials(got, want)
        elif got.typed or want.values.itemsize <= got.values.itemsize or not is_float(want.values.dtype):
            same = _same_bits(got.values, want.values)
        else:
            same = _same_bits(got.values, want.values.astype(got.values.dtype))
        wrong = got.written & ~(same & want.written)
        # Stores of single bytes can leave part of an element, which counts as unwritten on both sides.
        if (neither := ~got.written & ~want.written).any():
            wrong |= neither & ~_same_bits(got.values, want.values)
    return Elements(got, want, difference, allowed, wrong)


def _scales(got: TileRecord, want: TileRecord) -> Array:
    expected = want.values.astype(np.float64)
    scales = scales_of(np.where(want.written & np.isfinite(expected), expected, 0.0))
    # Under the smallest normal number, rounding errors shrink no further.
    kin = want if want.values.itemsize < 8 else got
    least = _SMALLEST_NORMAL.get(dtype_name(kin.values.dtype), 0.0) if got.typed else 0.0
    return np.where(scales > 0, np.maximum(scales, least), 0.0)


def _same_bits(actual: Array, expected: Array) -> Mask:
    if not (is_float(actual.dtype) and is_float(expected.dtype)):
        return np.asarray(absolute_difference(actual, expected) == 0)
    if actual.dtype != expected.dtype:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    return np.asarray(actual.view(f"u{actual.itemsize}") == expected.view(f"u{actual.itemsize}"))


def _same_specials(got: TileRecord, want: TileRecord) -> Mask:
    actual, expected = got.values.astype(np.float64), want.values.astype(np.float64)
    both_nan = np.isnan(actual) & np.isnan(expected)
    if not got.typed and both_nan.any():
        # Arithmetic leaves no payload in a NaN. One that has it is likely a negative integer.
        both_nan &= _same_bits(np.abs(actual), np.abs(expected))
    same: Mask = both_nan | (np.isinf(actual) & (actual == expected))
    return same


def absolute_difference(actual: Array, expected: Array) -> Array:
    difference: Array
    if is_float(actual.dtype) or is_float(expected.dtype):
        difference = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    else:
        (high, low), (other_high, other_low) = _halves(actual), _halves(expected)
        difference = np.abs((high - other_high) * 2.0**32 + (low - other_low))
    return difference


def _halves(integers: Array) -> tuple[Array, Array]:
    """An f64 holds each half of a 64-bit integer, but not the whole."""
    wide = integers.astype(f"{widened(integers).dtype.kind}8")
    return (wide >> 32).astype(np.float64), (wide & 0xFFFFFFFF).astype(np.float64)


def aligned(got: TileRecord, want: TileRecord) -> tuple[TileRecord, TileRecord] | None:
    """The two tiles in one shape, if they have one."""
    if want.typed and not got.typed:
        got = _reinterpreted(got, want)
    elif got.typed and not want.typed:
        want = _reinterpreted(want, got)
    shape = _common_shape(got, want)
    return (reshaped(got, shape), reshaped(want, shape)) if shape else None


def _reinterpreted(slot: TileRecord, other: TileRecord) -> TileRecord:
    """An untyped slot's bytes as the other's type. A 64-bit array stands for its 32-bit kin."""
    dtype: np.dtype[Any] = other.values.dtype
    if dtype.itemsize == 8 and other.address is None:
        dtype = np.dtype(f"{dtype.kind}4")
    if dtype.itemsize == 8:
        slot = reshaped(slot, (-(-slot.values.size // 2), 2))
        whole = np.asarray(slot.written.all(axis=1))
        return replace(slot, values=slot.values.ravel().view(dtype), written=whole)
    if bits_of(dtype) < 8:
        return _unpacked_slot(slot, other)
    per_word = 4 // dtype.itemsize
    values, written = slot.values.view(dtype), slot.written.repeat(per_word)
    if (
        0 < values.size - other.values.size < per_word
        and not values[other.values.size :].view(np.uint8).any()
    ):
        values, written = values[: other.values.size], written[: other.values.size]
    return replace(slot, values=values, written=written)


def _unpacked_slot(slot: TileRecord, other: TileRecord) -> TileRecord:
    """A slot with more in it than the other tile stays flat, and longer."""
    dtype, shape, by_rows = other.values.dtype, other.values.shape, other.by_rows
    size = packed_size(dtype, shape)
    if slot.values.nbytes >= size + 4 or slot.values.view(np.uint8)[size:].any():
        size = -(-slot.values.nbytes // 3) * 3
        shape, by_rows = (8 * size // bits_of(dtype),), False
    slot = reshaped(slot, (-(-size // 4),))
    values = unpacked(slot.values.view(np.uint8)[:size], dtype, shape, by_rows)
    written = wholly(slot.written.repeat(4)[:size], dtype, shape, by_rows)
    return replace(slot, values=values, written=written, by_rows=by_rows)


def _common_shape(got: TileRecord, want: TileRecord) -> tuple[int, ...] | None:
    """A flat tile takes the other's shape. An untyped slot ends at its last write, so it may be short."""
    for flat, other in ((got, want), (want, got)):
        size, room = flat.values.size, other.values.size
        is_slot = not flat.typed and flat.address is not None
        if flat.values.ndim == 1 and (size == room or (size < room and is_slot)):
            return other.values.shape
    return want.values.shape if got.values.squeeze().shape == want.values.squeeze().shape else None
