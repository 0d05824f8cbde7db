"""The magnitude that each element's tolerance is relative to.

A result's error follows the largest results, since a small one may come of cancelling. A mask says nothing
of the error of other elements. Results spread evenly down to zero, while masks stand apart.
"""

from collections.abc import Iterator

import numpy as np

from simt.support.arrays import Array

_LARGE = 2.0**13  # under 1e4, to leave room for rounding, and for a score that was added to the mask
_NEIGHBOURS, _HANDFUL, _LEAST_GAP, _REACH = 16, 4, 1.1, 100
_UNLIKELY, _FREAK = 2e-3, 1e-6


def scales_of(values: Array) -> Array:
    """`values` are finite and f64."""
    magnitudes = np.abs(values)
    small = magnitudes.max(initial=0.0, where=magnitudes < _LARGE)
    if small == magnitudes.max(initial=0.0):
        return np.broadcast_to(small, values.shape)
    order = np.argsort(magnitudes, axis=None)[np.count_nonzero(values == 0) :]
    scales = np.zeros(values.size)
    for group in _groups(values.ravel()[order]):
        members = values.ravel()[order[group]]
        own, top = np.abs(members), abs(members[-1])
        held_apart = np.where(own < _LARGE, small, np.minimum(own, top / _REACH) * _REACH)
        scales[order[group]] = top if _are_results(members) else held_apart
    scales[values.ravel() == 0] = scales[order[0]] if small else 0.0
    return scales.reshape(values.shape)


def _groups(ascending: Array) -> Iterator[slice]:
    """Cut under each large value whose gap is too wide for chance, by the spacing on either side of it."""
    own, start = np.abs(ascending), 0
    for at in (np.flatnonzero((own[1:] >= _LARGE) & (own[1:] / _LEAST_GAP > own[:-1])) + 1).tolist():
        gap, count, above = own[at] - own[at - 1], at - start, own[at + 1 :][:_NEIGHBOURS]
        # Of evenly spread values, n in a row fit in a span s beside a gap g with a chance of (s / (s + g))^n.
        spans = above - own[at]
        crowded = ((spans / (spans + gap)) ** np.arange(1, above.size + 1)).min(initial=1.0)
        # Less proof is needed where it looks like a mask: small values, then large ones of one sign.
        is_suspect = own[at - 1] < _LARGE and not _has_both_signs(ascending[at:][:_NEIGHBOURS])
        huddled = (own[at - 1] / own[at]) ** count
        if crowded * count**2 < _FREAK or huddled * count**2 < (_UNLIKELY if is_suspect else _FREAK):
            yield slice(start, at)
            start = at
    yield slice(start, None)


def _are_results(ascending: Array) -> bool:
    """A handful of large values of one sign may be masks, as may values that spread over many decades."""
    own, rank = np.abs(ascending), min(_NEIGHBOURS, -(-ascending.size // 4))
    large = ascending[own >= _LARGE]
    is_mixed = _has_both_signs(large)
    is_even = own[-1] / (_REACH**2 if is_mixed else _REACH) / own.size <= own[rank - 1] / rank
    return bool(is_even and (is_mixed or large.size > _HANDFUL))


def _has_both_signs(values: Array) -> bool:
    return bool((values < 0).any() and (values > 0).any())
