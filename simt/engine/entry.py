"""The one function that the host calls."""

from simt.engine.clock import run_timed
from simt.engine.execution.interleave import run_functional, skip_rounds
from simt.engine.native.compiler import outlined
from simt.engine.state.machine import Machine
from simt.engine.state.sampling import Switch
from simt.engine.switching import drain, restart
from simt.engine.timeline import run_with_timeline


@outlined
def advance(machine: Machine) -> None:
    """Simulate until the machine stops or reaches `pause_at`."""
    if machine.sampler.switch == Switch.DRAIN:
        drain(machine)
    elif machine.sampler.switch == Switch.RESTART:
        restart(machine)
    elif machine.sampler.is_skipping:
        skip_rounds(machine)
    elif machine.is_functional:
        run_functional(machine)
    elif machine.is_profiled:
        run_with_timeline(machine)
    else:
        run_timed(machine)
