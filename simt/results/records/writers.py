"""The record of an element's last writer, as the engine keeps it and as a run folder stores it."""

import numpy as np

WRITER = np.dtype([("cycle", "<i8"), ("pc", "<u4"), ("core", "<u2"), ("warp", "u1"), ("lane", "u1")])

# In place of a cycle.
NO_STORE = -1
NOT_RECORDED = -2

GEMMINI_LANE = 255  # Gemmini wrote it; the core, warp and PC are those that gave the command
