"""The one function that the host calls."""

from simt.engine.clock import run_timed
from simt.engine.execution.interleave import run_functional
from simt.engine.native.compiler import outlined
from simt.engine.state.machine import Machine
from simt.engine.timeline import run_sampled


@outlined
def advance(machine: Machine) -> None:
    """Simulate until the machine stops or reaches `pause_at`."""
    if machine.is_functional:
        run_functional(machine)
    elif machine.is_profiled:
        run_sampled(machine)
    else:
        run_timed(machine)
