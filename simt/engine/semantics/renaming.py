"""The physical registers that a core's warps share."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import NO_LANE, stop
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp


@outlined
def _allocate(machine: Machine, core: Core, warp: Warp, register: int) -> None:
    if core.registers_taken == machine.rules.physical_registers:
        stop(machine, core, warp, Stop.OUT_OF_REGISTERS, core.registers_taken, NO_LANE)
    else:
        core.registers_taken += 1
        warp.has_register[register] = 1
        warp.unwritten[register] = machine.all_lanes * machine.defects.has.unwritten_register


@inlined
def lacks_register(machine: Machine, warp: Warp, register: int) -> bool:
    return warp.has_register[register] == 0 and register != 0 and machine.rules.physical_registers != 0


@inlined
def claim_register(machine: Machine, core: Core, warp: Warp, register: int) -> None:
    """A warp's first write to a register takes one of the core's, which is never given back."""
    if lacks_register(machine, warp, register):
        _allocate(machine, core, warp, register)
