"""Parts sleep while they have no work, and wake one another."""

from simt.engine.native.compiler import inlined
from simt.engine.state.machine import Core, Machine


@inlined
def wake_core(machine: Machine, core: Core, cycle: int) -> None:
    """Have a core tick at a coming cycle, on behalf of some other part."""
    machine.wake_at[core.index] = min(machine.wake_at[core.index], cycle)
    machine.next_cycle = min(machine.next_cycle, cycle)
