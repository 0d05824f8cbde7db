"""The reservation station: it holds back a command until older ones are done with the rows that it needs."""

from simt.engine.gemmini.decode import controller_of, decode
from simt.engine.gemmini.inbox import entry, head, next_operation
from simt.engine.gemmini.mx_operands import sends_groups
from simt.engine.gemmini.sanitizing import check_accumulator
from simt.engine.native.compiler import inlined, outlined
from simt.engine.observers.background import note_work
from simt.engine.state.gemmini import STATION_RING, Gemmini, GemminiOp, GemminiOperand, Station
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, Action, Controller, Funct, Space
from simt.engine.state.machine import Machine
from simt.engine.state.profile import Worker
from simt.engine.timing.gemmini.inbox import is_due, stay_awake

TO_BUS_CYCLES = 7  # for a load's first request, from its issue or from when there is a place for it
_TO_CONTROLLER_CYCLES = 2


@inlined
def capacity(controller: int) -> int:
    return 8 if controller == Controller.LOAD else 16 if controller == Controller.EXECUTE else 4


@inlined
def _overlap(one: GemminiOperand, other: GemminiOperand) -> bool:
    is_alike = one.space == other.space and one.space != Space.NOWHERE
    return is_alike and one.row < other.end and other.row < one.end


@inlined
def _depends_on(new: GemminiOp, old: GemminiOp) -> bool:
    if old.guards_sources and (_overlap(new.target, old.source) or _overlap(new.target, old.bias)):
        return True
    return (
        _overlap(new.target, old.target) or _overlap(new.source, old.target) or _overlap(new.bias, old.target)
    )


@inlined
def _find_dependences(unit: Gemmini, new: GemminiOp) -> None:
    for controller in range(CONTROLLER_COUNT):
        station = unit.stations[controller]
        new.waits_for[controller] = 0
        # Only loads can overtake their own kind.
        if controller != new.controller or controller == Controller.LOAD:
            for number in range(station.retired, station.entered):
                if not entry(station, number).is_finished and _depends_on(new, entry(station, number)):
                    new.waits_for[controller] = number + 1
    if new.controller == Controller.STORE and not sends_groups(unit, new):
        new.waits_for[Controller.STORE] = unit.stations[Controller.STORE].entered
    array = unit.stations[Controller.EXECUTE]
    if new.waits_for[Controller.EXECUTE] != 0:
        entry(array, new.waits_for[Controller.EXECUTE] - 1).is_awaited = True


@outlined
def allocate(machine: Machine, unit: Gemmini, now: int) -> None:
    """Take in the oldest command that has passed the loop unit, if there is room for it."""
    command = head(unit.unrolled)
    controller = controller_of(command)
    station = unit.stations[controller]
    if station.unfinished == capacity(controller) or station.entered - station.retired == STATION_RING:
        return
    unit.unrolled.left += 1
    stay_awake(unit, now)
    operation = entry(station, station.entered)
    operation.command = command
    if not decode(machine, unit, operation) or operation.action == Action.NOTHING:
        return
    operation.is_finished = operation.is_awaited = False
    operation.guards_sources = command.funct != Funct.MVOUT_SPAD  # the RTL tracks only its destination
    if machine.is_sanitized:
        check_accumulator(machine, unit, operation)
    _find_dependences(unit, operation)
    station.entered += 1
    station.unfinished += 1


@inlined
def _pass_over_settings(station: Station, controller: int) -> None:
    """Those for loads and stores have ended at their issue."""
    while controller != Controller.EXECUTE and station.started < station.issued:
        if entry(station, station.started).action != Action.CONFIGURE:
            return
        station.started += 1


@outlined
def issue(machine: Machine, unit: Gemmini, controller: int, now: int) -> None:
    """Send a controller its next command, if the older ones that it depends on have finished."""
    station = unit.stations[controller]
    operation = entry(station, station.issued)
    for other in range(CONTROLLER_COUNT):
        if unit.stations[other].retired < operation.waits_for[other]:
            return
    station.issued += 1
    operation.command.ready_at = now + (
        TO_BUS_CYCLES if controller == Controller.LOAD else _TO_CONTROLLER_CYCLES
    )
    if controller != Controller.EXECUTE and operation.action == Action.CONFIGURE:
        finish(machine, unit, operation, now)
        _pass_over_settings(station, controller)
    stay_awake(unit, now)


@inlined
def can_start(unit: Gemmini, controller: int, now: int) -> bool:
    if unit.stations[controller].started == unit.stations[controller].issued:
        return False
    return is_due(unit, next_operation(unit, controller).command.ready_at, now)


@inlined
def start(unit: Gemmini, controller: int, now: int) -> GemminiOp:
    operation = next_operation(unit, controller)
    operation.started_at = now
    unit.stations[controller].started += 1
    _pass_over_settings(unit.stations[controller], controller)
    stay_awake(unit, now)
    return operation


@outlined
def end_work(machine: Machine, unit: Gemmini, operation: GemminiOp, now: int) -> None:
    """Every operation ends here, and lets those go that depend on it."""
    station = unit.stations[operation.controller]
    operation.is_finished = True
    if operation.action != Action.CONFIGURE:
        worker = Worker.DMA_LOAD if operation.controller == Controller.LOAD else Worker.DMA_STORE
        if operation.controller == Controller.EXECUTE:
            worker = Worker.ARRAY
        number = unit.cluster * machine.gemmini_count + unit.index
        note_work(machine, worker, number, operation.started_at, now, operation.command.pc)
    while station.retired < station.entered and entry(station, station.retired).is_finished:
        station.retired += 1
    stay_awake(unit, now)


@inlined
def free_entry(station: Station, is_from_loop: bool) -> None:
    station.unfinished -= 1
    station.loop_commands -= is_from_loop


@inlined
def finish(machine: Machine, unit: Gemmini, operation: GemminiOp, now: int) -> None:
    end_work(machine, unit, operation, now)
    free_entry(unit.stations[operation.controller], operation.command.is_from_loop)
