"""How long the windows, warm-ups and gaps of a sampled run are."""

import math
import random

from simt.engine.host.sampling.estimate import Estimate

OPENING_CYCLES = 24_000  # start-up code and cold caches, which are like nothing later
WINDOW_CYCLES = 14_000
WORST_ERROR = 0.03  # a run that ends with a wider bound is timed whole
_WARM_UP_CYCLES = 1_500
_LONGEST_PHASE = 150_000  # between barriers, to which windows are still aligned
_AIMED_ERROR = 0.02
SHORTEST_AIMED_RUN = 3_000_000
_GAP_FACTOR = 260  # times the root of the cycles so far: a longer run has more windows, and a smaller share


def longest_wait(longest_phase: int) -> int:
    """For one barrier's release, after another's."""
    return min(longest_phase * 5 // 4, _LONGEST_PHASE)


class Pacing:
    """Seeded, so that a run is the same each time."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self.window_cycles = WINDOW_CYCLES
        self._longest_drain = self._longest_gemmini_drain = 0

    def note_drain(self, cycles: int, gemmini_cycles: int) -> None:
        self._longest_drain = max(self._longest_drain, cycles)
        self._longest_gemmini_drain = max(self._longest_gemmini_drain, gemmini_cycles)

    def warm_up_cycles(self, is_in_step: bool) -> int:
        """What would be under way is missed for as long as it would last. At a barrier, only Gemmini is."""
        missed = self._longest_gemmini_drain if is_in_step else self._longest_drain
        return _WARM_UP_CYCLES + missed * 3 // 2 if missed or not is_in_step else 0

    def gap_after(self, now: int, estimate: Estimate) -> int:
        """The longest that keeps the bound on course, drawn so as not to fall in step with a loop; or 0."""
        gap = _GAP_FACTOR * math.sqrt(now)
        while gap > self.window_cycles + self.warm_up_cycles(is_in_step=False):
            allowed = _AIMED_ERROR**2 * (now + gap) * max(now + gap, SHORTEST_AIMED_RUN)
            if estimate.scatter**2 * (estimate.exposure + gap**2) <= allowed:
                return int(gap * self._random.uniform(0.6, 1.4))
            gap *= 0.8
        if math.isfinite(estimate.scatter):
            self.window_cycles += self.window_cycles // 8  # longer windows are more alike
        return 0
