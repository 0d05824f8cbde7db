"""One cycle of a cluster's units. A unit in which nothing moves sleeps until something is due."""

from simt.engine.gemmini.inbox import length
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import NEVER
from simt.engine.state.gemmini import Gemmini, Gemminis
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.dma import take_response, tick_loads, tick_stores
from simt.engine.timing.gemmini.inbox import tick_sequencer
from simt.engine.timing.gemmini.passes import tick_array
from simt.engine.timing.gemmini.station import allocate
from simt.engine.timing.gemmini.unroller import tick_loop_unit


@inlined
def _tick(machine: Machine, unit: Gemmini, now: int) -> None:
    """The parts run last to first, so that a command moves one step in a cycle."""
    unit.port.wake_at = NEVER
    if unit.stations[Controller.EXECUTE].unfinished != 0:
        tick_array(machine, unit, now)
    take_response(unit, now)
    if unit.stations[Controller.LOAD].unfinished != 0:
        tick_loads(machine, unit, now)
    if unit.stations[Controller.STORE].unfinished != 0 or unit.storer.address < unit.storer.end:
        tick_stores(machine, unit, now)
    if length(unit.unrolled) != 0:
        allocate(machine, unit, now)
    tick_loop_unit(machine, unit, now)
    if length(unit.inbox) != 0:
        tick_sequencer(unit, now)


@outlined
def tick_gemminis(machine: Machine, gemminis: Gemminis, now: int) -> None:
    """Before the cluster's cores, whose rows come after the units' at the banks."""
    soonest = NEVER
    gemminis.ticked_at = now
    for index in range(machine.gemmini_count):
        unit = gemminis.units[index]
        if unit.port.wake_at <= now:
            _tick(machine, unit, now)
        soonest = min(soonest, unit.port.wake_at)
    gemminis.wake_at[0] = soonest
