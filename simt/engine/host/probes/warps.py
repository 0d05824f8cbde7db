"""The running warps' registers and masks, as plain data."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.places import describe_pc, set_bits
from simt.engine.native.layout import as_numpy
from simt.engine.state.machine import Machine, Warp
from simt.program import Program

MAX_WARPS = 256


def read_warps(
    machine: Machine, program: Program, registers: Sequence[str], first: tuple[int, int]
) -> list[dict[str, Any]]:
    """`first` is the core and warp to put before all others."""
    running = [
        (core, warp) for core in range(machine.core_count) for warp in set_bits(machine.cores[core].active)
    ]
    describe = cache(partial(describe_pc, program))
    warps = []
    for core, index in sorted(running, key=lambda each: each != first)[:MAX_WARPS]:
        warp = machine.cores[core].warps[index]
        rows = warp_registers(machine, warp, len(registers)).tolist()
        warps.append(
            {
                "core": core,
                "warp": index,
                "pc": warp.pc,
                "place": describe(warp.pc),
                "mask": warp.mask,
                "waiting_mask": _waiting_lanes(warp),
                "barrier": warp.barrier if machine.cores[core].parked >> index & 1 else None,
                "registers": dict(zip(registers, rows, strict=True)),
            }
        )
    return warps


def warp_registers(machine: Machine, warp: Warp, count: int) -> NDArray[np.uint32]:
    """A view, by register and lane."""
    return as_numpy(warp.registers, np.uint32, count * machine.stride).reshape(count, -1)[:, : machine.lanes]


def _waiting_lanes(warp: Warp) -> int:
    """The lanes that are off until a join."""
    lanes = 0
    for index in range(warp.split_count):
        lanes |= warp.splits[index].mask
    for index in range(warp.divergence_count):
        lanes |= warp.divergences[index].other_mask | warp.divergences[index].arrived_mask
    return lanes & ~warp.mask
