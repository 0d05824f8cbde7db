"""How long the windows, warm-ups and gaps of a sampled run are."""

import math
import random

from simt.engine.host.sampling.estimate import Estimate

OPENING_CYCLES = 24_000  # start-up code and cold caches, which are like nothing later
WINDOW_CYCLES = 14_000
SLICE_CYCLES = 30_000  # of a skip, between looks at how many warps still run
SHORTEST_RUN = 1_000_000  # one that ends sooner, or with a wider bound, is timed whole
WORST_ERROR = 0.05
_WARM_UP_CYCLES = 3_000
_LONG_PHASE = 40_000
_LONGEST_PHASE = 150_000  # between barriers, to which windows are still aligned
_AIMED_ERROR = 0.032
_SHORTEST_AIMED_RUN = 4_000_000
_MOST_ADJOINING = 150  # windows, while an irregular run grows by a factor of e
_GAP_FACTOR = 340  # times the root of the cycles so far: a longer run has more windows, and a smaller share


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

    def warm_up_cycles(self, phase: int | None) -> int:
        """What would be under way is missed for as long as it would last.

        A restart at a barrier has a `phase`, the longest time to the next one. It misses only Gemmini's work,
        and other harm is nothing beside a long phase.
        """
        missed = self._longest_drain if phase is None else self._longest_gemmini_drain
        is_needless = phase is not None and phase > _LONG_PHASE and not missed
        return 0 if is_needless else _WARM_UP_CYCLES + missed * 3 // 2

    def gap_after(self, now: int, estimate: Estimate) -> int:
        """The longest that keeps the bound on course, drawn so as not to fall in step with a loop; or 0."""
        gap = _GAP_FACTOR * math.sqrt(now)
        while gap > self.window_cycles + self.warm_up_cycles(None):
            allowed = _AIMED_ERROR**2 * (now + gap) * max(now + gap, _SHORTEST_AIMED_RUN)
            if estimate.scatter**2 * (estimate.exposure + gap**2) <= allowed:
                return int(gap * self._random.uniform(0.6, 1.4))
            gap *= 0.8
        self.window_cycles = max(self.window_cycles, now // _MOST_ADJOINING)
        return 0
