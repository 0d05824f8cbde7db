"""Finds the gaps that are unlike every window, by counts that skipping keeps and that prices leave out."""

import numpy as np
from numpy.typing import NDArray

_SLACK = 1.1  # a rate may be so far outside those that were seen, since there are only a few windows


def unseen(counts: NDArray[np.float64], cycles: NDArray[np.float64], rates: NDArray[np.float64]) -> float:
    """How much of the gaps' counts is more or less than their cycles allow, at any of the windows' rates.

    Skipping changes how often a loop polls, but alike in every gap. So the median gap's rate is allowed too.
    """
    order = np.argsort(own := counts / np.maximum(cycles, 1))
    allowed = np.r_[rates, own[order[np.searchsorted(cycles[order].cumsum(), cycles.sum() / 2)]]]
    expected = counts.clip(allowed.min() / _SLACK * cycles, allowed.max() * _SLACK * cycles)
    return float(np.abs(counts - expected).sum())
