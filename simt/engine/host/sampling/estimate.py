"""The cycles of the gaps, from what their instructions cost in the windows, and how far that may be off."""

import math
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]

FEWEST_WINDOWS = 4
_COLD_WEIGHT = 0.01  # of a warm-up against a window: it counts only for code that no window has met
_THIN_ERROR = 0.25  # of the time of code that at most one window has met
_SWITCHING_ERROR = 0.006  # of all skipped time: what warming up leaves wrong is alike in every window


@dataclass(frozen=True)
class Tallies:
    """For each instruction of the program."""

    executions: Vector
    cycles: Vector

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(self.executions + other.executions, self.cycles + other.cycles)


@dataclass
class Gap:
    """A drain, a skip and a warm-up."""

    executions: Vector
    guess: float  # of its cycles, at the time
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
    scatter: float  # within which a window's cycles lie of what the others predict, at 95 %
    exposure: float  # the sum of the squares of the cycles that each window stands for
    bound: float  # in cycles, at 95 %


@dataclass
class Evidence:
    cold: Tallies  # of all that was timed outside the windows
    windows: list[Tallies] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    def estimate(self) -> Estimate:
        """An instruction costs the same wherever it runs, but for a factor that the nearest windows show."""
        work = np.flatnonzero(sum((window.cycles for window in self.windows), self.cold.cycles))
        executions = np.array([window.executions[work] for window in self.windows])
        cycles = np.array([window.cycles[work] for window in self.windows])
        skipped = np.array([gap.executions[work] for gap in self.gaps]).reshape(-1, len(work))
        durations = cycles.sum(axis=1)
        weights = (1 + self._stood_for(np.array([gap.guess for gap in self.gaps])) / durations)[:, None]
        all_cycles = (weights * cycles).sum(axis=0) + _COLD_WEIGHT * self.cold.cycles[work]
        all_executions = (weights * executions).sum(axis=0) + _COLD_WEIGHT * self.cold.executions[work]
        costs = np.zeros_like(self.cold.cycles)
        costs[work] = all_cycles / all_executions
        factors = durations / (executions @ costs[work])
        gap_cycles = skipped @ costs[work] * [factors[gap.windows].mean() for gap in self.gaps]

        # A window is judged by costs that it has had no part in.
        is_thin = np.count_nonzero(executions, axis=0) < 2
        others = (all_cycles - weights * cycles) / np.maximum(all_executions - weights * executions, 1e-9)
        surprises = durations / np.maximum(np.where(is_thin, cycles, executions * others).sum(axis=1), 1)
        scatter = self._scatter(np.log(surprises))
        exposure = float(np.square(self._stood_for(gap_cycles)).sum())
        thin_cycles = skipped[:, is_thin].sum(axis=0) @ costs[work][is_thin]
        bound = math.hypot(
            scatter * math.sqrt(exposure), _THIN_ERROR * thin_cycles, _SWITCHING_ERROR * gap_cycles.sum()
        )
        return Estimate(costs, gap_cycles, scatter, exposure, bound)

    def _stood_for(self, gap_cycles: Vector) -> Vector:
        shares = np.zeros(len(self.windows))
        for gap, cycles in zip(self.gaps, gap_cycles, strict=True):
            shares[gap.windows] += cycles / len(gap.windows)
        return shares

    def _scatter(self, surprises: Vector) -> float:
        """From the steps between neighbours, as a slow drift does the estimate no harm."""
        changes = [gap.before for gap in self.gaps if gap.ends_in_change and gap.after is not None]
        steps = np.delete(np.diff(surprises), changes)
        if len(steps) < FEWEST_WINDOWS - 1:
            return math.inf
        return _student_t(len(steps)) * math.sqrt(np.square(steps).mean() / 2)


def _student_t(freedom: int) -> float:
    """Its 97.5th percentile, by Fisher's series."""
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
