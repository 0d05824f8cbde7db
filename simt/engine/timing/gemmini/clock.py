"""One cycle of a cluster's units. A unit in which nothing moves sleeps until something is due."""

from simt.engine.gemmini.inbox import is_busy, is_writing, length
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import NEVER
from simt.engine.state.gemmini import Gemmini, Gemminis
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, Controller
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake, tick_sequencer
from simt.engine.timing.gemmini.loads import take_beat, tick_loads
from simt.engine.timing.gemmini.mx import forward_request, send_scales
from simt.engine.timing.gemmini.passes import tick_array
from simt.engine.timing.gemmini.station import allocate, issue
from simt.engine.timing.gemmini.stores import take_acknowledgement, tick_stores
from simt.engine.timing.gemmini.unroller import tick_loop_unit
from simt.engine.timing.memory.ports import next_response, next_response_at


@inlined
def _take_response(machine: Machine, unit: Gemmini, now: int) -> None:
    response = next_response(unit.port)
    if response.is_write:
        take_acknowledgement(unit, now)
    elif not take_beat(machine, unit, response, now):
        return
    unit.port.delivered += 1
    stay_awake(unit, now)


@inlined
def _tick(machine: Machine, unit: Gemmini, now: int) -> None:
    """The command path runs last to first, before the controllers, so a command moves one step a cycle."""
    unit.port.wake_at = NEVER
    unit.banks_read = 0
    if is_busy(unit):
        unit.busy_at = now
    for controller in range(CONTROLLER_COUNT):
        if unit.stations[controller].issued != unit.stations[controller].entered:
            issue(machine, unit, controller, now)
    if length(unit.unrolled) != 0:
        allocate(machine, unit, now)
    tick_loop_unit(machine, unit, now)
    if length(unit.inbox) != 0:
        tick_sequencer(unit, now)
    if unit.stations[Controller.EXECUTE].unfinished != 0:
        tick_array(machine, unit, now)
    if is_due(unit, next_response_at(unit.port), now):
        _take_response(machine, unit, now)
    if unit.stations[Controller.LOAD].unfinished != 0:
        tick_loads(machine, unit, now)
    if unit.stations[Controller.STORE].unfinished != 0 or is_writing(unit):
        tick_stores(machine, unit, now)
    if unit.is_mx and unit.mx.unsent_scales != 0:
        send_scales(machine, unit)
    if unit.is_mx and unit.port.granted != unit.port.sent:
        forward_request(machine, unit, now)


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
