"""The magnitude that a tile's tolerance is relative to: its largest, leaving out masks."""

import numpy as np

from simt.support.arrays import Array

_LEAST_MASK = 2.0**13  # under 1e4, to leave room for rounding, and for a score that was added to the mask
_SENTINEL_GAP, _ALIKE = 100, 0.01
_CHANCE, _CROWD = 1e-3, 16


def scale_of(values: Array) -> float:
    """`values` are flat, finite and f64."""
    largest = float(np.abs(values).max(initial=0.0))
    if largest < _LEAST_MASK:
        return largest
    ordinary = _without_sentinels(np.sort(np.abs(values[values > -_LEAST_MASK])))
    return _end_of_spread(np.sort(np.abs(values[values != 0])), ordinary)


def _without_sentinels(magnitudes: Array) -> float:
    """The largest, but for large values that stand alone far above the rest, as the start of a minimum."""
    while magnitudes.size and (top := magnitudes[-1]) >= _LEAST_MASK:
        rest = magnitudes[: np.searchsorted(magnitudes, top * (1 - _ALIKE))]
        if rest.size and rest[-1] > top / _SENTINEL_GAP:
            break
        magnitudes = rest
    return float(magnitudes.max(initial=0.0))


def _end_of_spread(magnitudes: Array, start: float) -> float:
    """How far the magnitudes go on from `start` with no break.

    Large negative results spread down to the small ones, which then come of cancelling and share their error.
    Masks stand apart: the gap under them is wider than chance leaves, or they crowd together above it.
    """
    if not start:
        # Only zeros are small. Unless the rest reaches down towards them, it is a mask or needs no scale.
        return _end_of_spread(magnitudes, magnitudes[0]) if _reaches_zero(magnitudes) else 0.0
    counts = np.arange(np.searchsorted(magnitudes, start, "right"), magnitudes.size - _CROWD)
    below, above = magnitudes[counts - 1], magnitudes[counts]
    # Of evenly spread values, the lowest k all lie under 1/r of the next with a chance of r^-k.
    is_break = counts * (np.log(below) - np.log(above)) < np.log(_CHANCE) - 2 * np.log(counts)
    is_break |= above - below > magnitudes[counts + _CROWD] - above
    is_break |= (above / 2 > below) & (magnitudes[counts + 2] - above < _ALIKE * above)
    spread = above[: is_break.argmax()] if is_break.any() else above
    return float(spread[-1]) if spread.size > _CROWD else start


def _reaches_zero(magnitudes: Array) -> bool:
    lowest = magnitudes[: _CROWD + 1]
    return bool(np.unique(lowest).size > _CROWD // 2 and lowest[0] < lowest[-1] / 2)
