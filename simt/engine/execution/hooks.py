"""The two places at which observers see an instruction. Both are called only if `machine.is_observed`."""

from simt.engine.execution.jitter import draw_nap
from simt.engine.native.compiler import inlined
from simt.engine.observers.breaks import break_after, break_before
from simt.engine.observers.points import watch_points
from simt.engine.observers.sampling import tally_timed
from simt.engine.observers.sanitizer.instructions import sanitize_after, sanitize_before
from simt.engine.observers.trace import follow, trace_after, trace_before
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp


@inlined
def before_instruction(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """The warp is about to execute the instruction at its PC."""
    if machine.breaks.is_on:
        break_before(machine, core, warp, micro_op)
    follow(machine, core, warp, micro_op, 0)
    trace_before(machine, core, warp, micro_op)
    if machine.is_sanitized:
        sanitize_before(machine, core, warp, micro_op)
    if machine.watch.mark_count != 0:
        watch_points(machine, core, warp, micro_op)
    if machine.jitter.is_on:
        draw_nap(machine, core, warp, micro_op)


@inlined
def after_instruction(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, pc: int, footprint: Footprint
) -> None:
    """The warp has executed the instruction at `pc`. Only a load or store has a footprint."""
    trace_after(machine, warp, micro_op, footprint)
    if machine.is_sanitized:
        sanitize_after(machine, core, warp, micro_op, pc, footprint)
    if machine.sampler.is_on:
        tally_timed(machine, core, warp, micro_op, pc)
    follow(machine, core, warp, micro_op, 1)
    if machine.breaks.is_on:
        break_after(machine, core, warp, micro_op, footprint)
