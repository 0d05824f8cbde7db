"""The length of each warp's turn in a skip, which keeps the warps about as far apart as timing would."""

import numpy as np
from numpy.typing import NDArray

from simt.engine.native.layout import as_numpy
from simt.engine.state.machine import Machine

_USUAL, _SHORTEST, _LONGEST = 128, 32, 512
_GAIN = 3  # halvings of its turns for a group that leads by a whole slice


class Turns:
    """A group is the warps that a barrier can span."""

    def __init__(self, machine: Machine) -> None:
        groups = machine.cluster_count if machine.barrier_spans_cluster else machine.core_count
        warps = machine.core_count * machine.warp_count
        self._lengths = as_numpy(machine.sampler.turns, np.int64, warps).reshape(groups, -1)
        self._paces = np.zeros(self._lengths.shape)
        self._leads = np.zeros(groups)
        self._largest_slice = 1  # in one group's instructions
        self.running = 0  # warps, in the last window
        self.has_barriers = False
        self.drifts = False  # whether no barrier holds all of those together

    def after_window(self, instructions: NDArray[np.int64], has_barriers: bool) -> None:
        """Without barriers, the warps that the hardware favours must gain on the others."""
        by_group, running = instructions.reshape(self._lengths.shape), int(np.count_nonzero(instructions))
        if running != self.running or has_barriers != self.has_barriers:
            self._paces[:] = self._leads[:] = 0
        self.running, self.has_barriers = running, has_barriers
        self.drifts = bool(np.count_nonzero(by_group.any(axis=1) if has_barriers else by_group) > 1)
        self._paces += by_group
        self._set(1 if has_barriers else np.where(self._paces, self._paces * running / self._paces.sum(), 1))

    def after_slice(self, instructions: NDArray[np.int64]) -> None:
        """A barrier cuts turns short, and not equally in every group, so those that lead are held back."""
        done = instructions.reshape(self._lengths.shape).sum(axis=1)
        is_running = self._paces.any(axis=1)
        if self.has_barriers and self.drifts:
            self._leads += is_running * (done - done[is_running].mean())
            self._largest_slice = max(self._largest_slice, int(done.max()))
            self._set(np.exp2(-_GAIN * (self._leads / self._largest_slice).clip(-1, 1))[:, None])

    def _set(self, factors: float | NDArray[np.float64]) -> None:
        self._lengths[:] = np.clip(np.round(_USUAL * factors), _SHORTEST, _LONGEST)
