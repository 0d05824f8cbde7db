"""Planning ahead within a core."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import WHEEL_MASK, Fetched, Slot, VortexWarp


@inlined
def plan(core: Core, cycle: int) -> Slot:
    """The slot of a cycle less than a turn of the wheel ahead. The core will tick then."""
    core.vortex.planned |= 1 << (cycle & WHEEL_MASK)
    return core.vortex.wheel[cycle & WHEEL_MASK]


@inlined
def buffer_entry(machine: Machine, own: VortexWarp, serial: int) -> Fetched:
    """The place in the warp's instruction buffer of the instruction that had `serial` before it."""
    return own.buffer[(serial - own.buffer_origin) & machine.vortex.buffer_mask]


@inlined
def step_pointer(pointer: int, count: int) -> int:
    return choose(pointer + 1 == count, 0, pointer + 1)


@inlined
def advance_pointer(pointer: int, steps: int, count: int) -> int:
    pointer += steps
    return pointer if pointer < count else pointer - count if pointer < 2 * count else pointer % count
