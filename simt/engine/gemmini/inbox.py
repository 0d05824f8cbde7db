"""Where a timed run's commands wait for the unit, and whether it has any work left."""

from simt.engine.gemmini.basics import complain
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import (
    CISC_QUEUE,
    COMMAND_QUEUE,
    INBOX_RING,
    NO_WORD,
    STATION_RING,
    Command,
    CommandQueue,
    Gemmini,
    GemminiOp,
    Station,
)
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, Action, Controller, Misuse
from simt.engine.state.machine import Machine

_SEQUENCER_CYCLES = 1  # from the CSR unit's write to the first command


@inlined
def length(queue: CommandQueue) -> int:
    return queue.entered - queue.left


@inlined
def head(queue: CommandQueue) -> Command:
    return queue.commands[queue.left & queue.mask]


@inlined
def append(queue: CommandQueue, command: Command, ready_at: int) -> None:
    queue.commands[queue.entered & queue.mask] = command
    queue.commands[queue.entered & queue.mask].ready_at = ready_at
    queue.entered += 1


@inlined
def entry(station: Station, number: int) -> GemminiOp:
    return station.operations[number & (STATION_RING - 1)]


@inlined
def next_operation(unit: Gemmini, controller: int) -> GemminiOp:
    return entry(unit.stations[controller], unit.stations[controller].started)


@inlined
def wake(machine: Machine, unit: Gemmini) -> None:
    cycle = machine.cycle + 1
    unit.port.wake_at = unit.port.owner_wake_at[0] = cycle
    machine.next_cycle = min(machine.next_cycle, cycle)


@inlined
def is_writing(unit: Gemmini) -> bool:
    """Whether a part that a store has read has yet to be acknowledged."""
    storer = unit.storer
    on_the_way = storer.read - storer.taken + storer.made - storer.sent
    unanswered = storer.requests.taken - storer.requests.returned
    return on_the_way + unanswered != 0 or storer.is_holding or storer.is_draining


@inlined
def _has_lone_preload(unit: Gemmini) -> bool:
    station = unit.stations[Controller.EXECUTE]
    is_last = station.unfinished == 1 and station.entered - station.started == 1
    return is_last and next_operation(unit, Controller.EXECUTE).action == Action.PRELOAD


@outlined
def is_busy(unit: Gemmini) -> bool:
    """A preload that waits for its compute does not count."""
    work = length(unit.inbox) + length(unit.queue) + length(unit.unrolled)
    work += unit.loops_started - unit.loops_retired
    for controller in range(CONTROLLER_COUNT):
        work += unit.stations[controller].unfinished
    return work - _has_lone_preload(unit) != 0 or is_writing(unit)


@outlined
def post(machine: Machine, unit: Gemmini, command: Command) -> None:
    """Nothing can hold up a CSR write, so a word with no room is lost, and the RTL asserts."""
    inbox = unit.inbox
    if command.ends_word:
        is_jammed = length(unit.queue) == COMMAND_QUEUE and head(inbox).word != NO_WORD
        if is_jammed and unit.waiting_words > (0 if unit.generation == 1 else CISC_QUEUE):
            complain(machine, unit, command, Misuse.CISC_OVERFLOW)
        unit.waiting_words += 1
    if length(inbox) == INBOX_RING:
        complain(machine, unit, command, Misuse.SENDERS_OVERFLOW)
    else:
        append(inbox, command, machine.cycle + _SEQUENCER_CYCLES)
        wake(machine, unit)
