"""The record of an element's last writer, as the engine keeps it and as a run folder stores it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WRITER = np.dtype([("cycle", "<i8"), ("pc", "<u4"), ("core", "<u2"), ("warp", "u1"), ("lane", "u1")])

# In place of a cycle.
NO_STORE = -1
NOT_RECORDED = -2

GEMMINI_LANE = 255  # Gemmini wrote it; the core, warp and PC are those that gave the command
UNKNOWN_PC, UNKNOWN_WARP = 0xFFFFFFFF, 255  # in an RTL trace that does not name them


def latest(records: NDArray[Any], group: int) -> NDArray[Any]:
    """The most recent of each `group` records."""
    if group == 1:
        return records
    groups = records.reshape(-1, group)
    chosen: NDArray[Any] = groups[np.arange(len(groups)), groups["cycle"].argmax(axis=1)]
    return chosen
