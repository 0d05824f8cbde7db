"""The cycles of the gaps, from what their instructions cost in the windows, and how far that may be off."""

import math
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.sampling.novelty import unseen

Vector: TypeAlias = NDArray[np.float64]

FEWEST_WINDOWS = 4
_COLD_WEIGHT = 0.01  # of a warm-up against a window: it counts only for code that no window has met
_FIRST_TIME_WEIGHT = 0.1  # of code's earlier cold runs against its next, as the very first misses every cache
_RIDGES = (0, 1e-7, 1e-3, 1e-4)  # for features in which the windows hardly differ
_THIN_ERROR = 0.2  # of the time of code that at most one window has met
# Of skipped time, for what is wrong alike in every window. Warps that no barrier holds together form convoys.
_SWITCHING_ERROR, _DRIFTING_ERROR = 0.006, 0.025
_CACHE_ERROR = 0.07  # of the waits for global loads: which lines an L1 keeps depends on exact timing
_REGRESSION_ERROR = 0.3  # of what it adds to the prices, as a miss does not always cost the same
_STEADY_SHARE = 0.75  # of the windows: code that so many have met should run as often in the gaps
_BEYOND_CHANCE = 5  # standard errors
_UNSEEN_COST = 2  # of what no window has seen, against its likely cost
_MISPRICED = 0.25  # a window's residual, beyond which it is too large to scale a gap by


@dataclass(frozen=True)
class Tallies:
    """Of a stretch of the run. The vectors have an element for each instruction of the program."""

    executions: Vector
    cycles: Vector
    misses: int  # lines read from memory
    lane_instructions: int
    gemmini_cycles: int  # the fewest in which its products and moves could be done

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(
            self.executions + other.executions,
            self.cycles + other.cycles,
            self.misses + other.misses,
            self.lane_instructions + other.lane_instructions,
            self.gemmini_cycles + other.gemmini_cycles,
        )


@dataclass
class Gap:
    """A drain, a skip and a warm-up."""

    tallies: Tallies
    start: int  # these two by the machine's clock
    end: int
    drifts: bool  # no barrier holds all its warps together
    before: int  # its windows
    after: int | None = None
    ends_in_change: bool = False  # so the next window is of other work

    @property
    def windows(self) -> list[int]:
        return [self.before] if self.after is None or self.ends_in_change else [self.before, self.after]


@dataclass(frozen=True)
class Estimate:
    costs: Vector  # the cycles of each instruction
    gap_cycles: Vector
    scatter: float  # the share by which a window may differ from what the others predict, at 95 %
    exposure: float  # in squared cycles: what the scatter's square is multiplied by
    doubt: float  # in cycles, at 95 %

    def bound(self, loading_share: float) -> float:
        """For a kernel whose warps spend this share of their time waiting for global loads."""
        return math.hypot(self.doubt, _CACHE_ERROR * loading_share * self.gap_cycles.sum())


@dataclass
class Evidence:
    cold: Tallies  # of what was timed outside the windows
    miss_cycles: int  # for which a line from memory holds up a warp
    windows: list[Tallies] = field(default_factory=list)
    running: list[int] = field(default_factory=list)  # warps, in each window and in the gap after it
    gaps: list[Gap] = field(default_factory=list)

    def add_cold(self, tallies: Tallies) -> None:
        kept = np.where(tallies.executions > 0, _FIRST_TIME_WEIGHT, 1)
        self.cold = Tallies(self.cold.executions * kept, self.cold.cycles * kept, 0, 0, 0) + tallies

    def estimate(self, *, is_final: bool = False) -> Estimate:
        """A stretch costs what a regression on its instructions says, times the nearest windows' factor."""
        work = np.flatnonzero(sum((window.cycles for window in self.windows), self.cold.cycles))
        executions = np.array([window.executions[work] for window in self.windows])
        cycles = np.array([window.cycles[work] for window in self.windows])
        skipped = np.array([gap.tallies.executions[work] for gap in self.gaps]).reshape(-1, len(work))
        durations, stood_for = cycles.sum(axis=1), self._stood_for()
        spans = np.maximum(durations, durations.mean())  # a short window is no likelier to be drawn
        meetings = np.count_nonzero(executions, axis=0)
        is_thin = meetings < 2

        weights = (1 + stood_for / spans)[:, None]
        all_cycles = (weights * cycles).sum(axis=0) + _COLD_WEIGHT * self.cold.cycles[work]
        all_executions = (weights * executions).sum(axis=0) + _COLD_WEIGHT * self.cold.executions[work]
        prices = all_cycles / all_executions
        features = self._features(np.r_[executions, skipped] * prices, meetings < len(executions) / 2)
        of_windows, of_gaps = np.split(features, [len(executions)])
        seen = of_windows / spans[:, None]
        inverse = np.linalg.inv(seen.T @ seen + np.diag(_RIDGES))
        coefficients = inverse @ seen.T @ (durations / spans)
        residuals = (durations - of_windows @ coefficients) / spans
        nearby = np.array([residuals[gap.windows].mean() for gap in self.gaps])
        gap_cycles = of_gaps @ coefficients * (1 + nearby)

        # A window is judged by prices that it has had no part in.
        others = (all_cycles - weights * cycles) / np.maximum(all_executions - weights * executions, 1e-9)
        unaided = np.where(is_thin, cycles, executions * others).sum(axis=1)
        freedoms = np.maximum(1 - ((seen @ inverse) * seen).sum(axis=1), 1e-3)
        surprises = (residuals + (of_windows[:, 0] - unaided) / spans) / np.sqrt(freedoms)
        # Later windows stand for longer gaps.
        relevance = np.cumsum(durations + stood_for) * (stood_for > 0 if is_final else 1)
        scatter = _scatter(surprises, relevance, freedoms) if len(executions) >= FEWEST_WINDOWS else math.inf
        unlike = of_gaps.sum(axis=0) - stood_for @ seen
        exposure = float(stood_for @ stood_for + unlike @ inverse @ unlike)

        totals = skipped.sum(axis=0)
        doubt = math.hypot(
            _timing_dependent(executions, stood_for / spans, totals, prices),
            scatter * math.sqrt(exposure),
            _THIN_ERROR * totals[is_thin] @ prices[is_thin],
            _REGRESSION_ERROR * (gap_cycles.sum() - totals @ prices),
            self._switching_error(durations, gap_cycles),
        )
        if is_final:
            novelty = self._novelty(durations, stood_for > 0, gap_cycles.clip(0))
            doubt = math.hypot(doubt, novelty + _mispricing(nearby, gap_cycles))
        costs = np.zeros_like(self.cold.cycles)
        costs[work] = prices
        return Estimate(costs, gap_cycles, scatter, exposure, doubt)

    def _features(self, priced: Vector, is_rare: NDArray[np.bool_]) -> Vector:
        """Of each window and then each gap. Rare code, such as a block's end, may delay what follows."""
        misses = [each.misses for each in (*self.windows, *(gap.tallies for gap in self.gaps))]
        total = priced.sum(axis=1)
        return np.stack([total, misses, total * (1 / self._running_shares() - 1), priced @ is_rare], axis=1)

    def _running_shares(self) -> Vector:
        return np.divide([*self.running, *(self.running[gap.before] for gap in self.gaps)], max(self.running))

    def _switching_error(self, durations: Vector, gap_cycles: Vector) -> float:
        """Warps that drift may also end further apart than they would, and leave the machine idle in part."""
        idle = (1 - self._running_shares()) @ np.r_[durations, gap_cycles]
        return math.hypot(
            gap_cycles @ [_DRIFTING_ERROR if gap.drifts else _SWITCHING_ERROR for gap in self.gaps],
            idle * any(gap.drifts for gap in self.gaps),
        )

    def _novelty(self, durations: Vector, stands: NDArray[np.bool_], gap_cycles: Vector) -> float:
        """A longer integer loop, other masks, a larger product or a new working set may lie within a gap."""
        counts = np.array(
            [
                (each.executions.sum(), each.lane_instructions, each.gemmini_cycles, each.misses)
                for each in (*self.windows, *(gap.tallies for gap in self.gaps))
            ]
        )
        of_windows, of_gaps = np.split(counts, [len(durations)])
        rates = of_windows[stands] / durations[stands, None]
        costs = (*1 / rates[:, :2].max(axis=0), 1, self.miss_cycles / max(self.running))
        return _UNSEEN_COST * max(
            float(cost) * unseen(of_gaps[:, index], gap_cycles, rates[:, index])
            for index, cost in enumerate(costs)
        )

    def _stood_for(self) -> Vector:
        shares = np.zeros(len(self.windows))
        for gap in self.gaps:
            shares[gap.windows] += (gap.end - gap.start) / len(gap.windows)
        return shares


def _scatter(surprises: Vector, relevance: Vector, freedoms: Vector) -> float:
    freedom = max(freedoms.mean() * relevance.sum() ** 2 / (relevance @ relevance), 1)
    student_t = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3  # Fisher's series
    return float(student_t * math.sqrt(np.average(surprises**2, weights=relevance * freedoms)))


def _mispricing(residuals: Vector, gap_cycles: Vector) -> float:
    """Scaling by 1 + r stands for dividing by 1 - r, and falls short of it alike in every gap."""
    squares = np.where(np.abs(residuals) > _MISPRICED, residuals**2, 0)
    return float(np.abs(gap_cycles) @ (squares / np.maximum(np.abs(1 - squares), 1e-3)))


def _timing_dependent(executions: Vector, repeats: Vector, skipped: Vector, prices: Vector) -> float:
    """The cycles by which steady code has another mix in the gaps, beyond chance.

    That is so if a loop that waits does work, and then its count in the gaps means nothing.
    """
    standing = executions[repeats > 0]
    is_steady = np.count_nonzero(standing, axis=0) >= max(_STEADY_SHARE * len(standing), FEWEST_WINDOWS)
    spent, in_gaps = repeats[:, None] * (executions * prices)[:, is_steady], (skipped * prices)[is_steady]
    if not spent.any():
        return 0
    mix = spent.sum(axis=0) / spent.sum()
    chance = np.linalg.norm(spent - np.outer(spent.sum(axis=1), mix), axis=0) / spent.sum()
    surplus = np.abs(in_gaps - mix * in_gaps.sum()) - _BEYOND_CHANCE * chance * in_gaps.sum()
    return float(np.maximum(surplus, 0).sum())
