"""The work of the parts that run on while warps do other things: wgmma units, DMA and Gemmini's array."""

from simt.engine.native.compiler import outlined
from simt.engine.observers.trace import record
from simt.engine.state.machine import Machine
from simt.engine.state.profile import WORKER_COUNT, Change


@outlined
def note_work(machine: Machine, worker: int, unit: int, since: int, until: int, pc: int) -> None:
    """Unit number `unit` has finished an operation. What overlaps its earlier ones is not counted again."""
    profiler = machine.profiler
    index = unit * WORKER_COUNT + worker
    since = max(since, profiler.busy_until[index])
    if since < until:
        profiler.busy_until[index] = until
        profiler.busy_cycles[worker] += until - since
        record(machine, Change.WORK, unit, worker, since, until, pc)
