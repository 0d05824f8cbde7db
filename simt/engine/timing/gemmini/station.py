"""The reservation station: it holds back a command until older ones are done with the rows that it needs."""

from simt.engine.gemmini.decode import controller_of, decode
from simt.engine.gemmini.inbox import head
from simt.engine.gemmini.sanitizing import check_accumulator
from simt.engine.native.compiler import inlined, outlined
from simt.engine.observers.background import note_work
from simt.engine.state.gemmini import STATION_RING, Gemmini, GemminiOp, GemminiOperand, Station
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, Action, Controller, Funct, Space
from simt.engine.state.machine import Machine
from simt.engine.state.profile import Worker
from simt.engine.timing.gemmini.inbox import is_due, stay_awake

_TO_CONTROLLER_CYCLES = 2


@inlined
def capacity(controller: int) -> int:
    return 8 if controller == Controller.LOAD else 16 if controller == Controller.EXECUTE else 4


@inlined
def _entry(station: Station, number: int) -> GemminiOp:
    return station.operations[number & (STATION_RING - 1)]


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
                if not _entry(station, number).is_finished and _depends_on(new, _entry(station, number)):
                    new.waits_for[controller] = number + 1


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
    operation = _entry(station, station.entered)
    operation.command = command
    if not decode(machine, unit, operation) or operation.action == Action.NOTHING:
        return
    operation.command.ready_at = now + _TO_CONTROLLER_CYCLES
    operation.is_finished = False
    operation.guards_sources = command.funct != Funct.MVOUT_SPAD  # the RTL tracks only its destination
    if machine.is_sanitized:
        check_accumulator(machine, unit, operation)
    _find_dependences(unit, operation)
    station.entered += 1
    station.unfinished += 1


@inlined
def next_operation(unit: Gemmini, controller: int) -> GemminiOp:
    return _entry(unit.stations[controller], unit.stations[controller].issued)


@inlined
def can_issue(unit: Gemmini, controller: int, now: int) -> bool:
    if unit.stations[controller].issued == unit.stations[controller].entered:
        return False
    operation = next_operation(unit, controller)
    for other in range(CONTROLLER_COUNT):
        if unit.stations[other].retired < operation.waits_for[other]:
            return False
    return is_due(unit, operation.command.ready_at, now)


@inlined
def issue(unit: Gemmini, controller: int, now: int) -> GemminiOp:
    """Every operation starts here."""
    operation = next_operation(unit, controller)
    operation.started_at = now
    unit.stations[controller].issued += 1
    stay_awake(unit, now)
    return operation


@outlined
def finish(machine: Machine, unit: Gemmini, operation: GemminiOp, now: int) -> None:
    """Every operation ends here."""
    station = unit.stations[operation.controller]
    operation.is_finished = True
    if operation.action != Action.CONFIGURE:
        worker = Worker.DMA_LOAD if operation.controller == Controller.LOAD else Worker.DMA_STORE
        if operation.controller == Controller.EXECUTE:
            worker = Worker.ARRAY
        number = unit.cluster * machine.gemmini_count + unit.index
        note_work(machine, worker, number, operation.started_at, now, operation.command.pc)
    station.unfinished -= 1
    station.loop_commands -= operation.command.is_from_loop
    while station.retired < station.entered and _entry(station, station.retired).is_finished:
        station.retired += 1
    stay_awake(unit, now)
