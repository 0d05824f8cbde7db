"""How a program with a `tohost` instruction ends."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import NO_LANE, stop
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp


@inlined
def give_verdict(machine: Machine, core: Core, warp: Warp, verdict: int) -> None:
    """A failure ends the run. A pass does not, as another warp may yet fail."""
    if verdict == 0:
        machine.passes += 1
    else:
        stop(machine, core, warp, Stop.FAILING_VERDICT, verdict, NO_LANE)


@outlined
def jump_to_self(machine: Machine, core: Core, warp: Warp) -> None:
    """Kernels park spare harts in such a loop, so a run that has passed ends when only those are left."""
    core.spinning |= 1 << warp.index
    if machine.passes != 0:
        working = 0
        for index in range(machine.core_count):
            working |= machine.cores[index].active & ~machine.cores[index].spinning
        if working == 0:
            stop(machine, core, warp, Stop.PASSED, 0, NO_LANE)
