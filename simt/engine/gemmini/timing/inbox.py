"""From the cores to the command queue.

An instruction takes effect when it issues, before its store has reached the unit. So a command waits in an
inbox, which keeps those from the registers and those from the CSR in program order. One from the registers
leaves it when its store arrives; the others leave one a cycle, as the CISC sequencer emits them.
"""

from simt.engine.gemmini.basics import complain, field
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import (
    CISC_QUEUE,
    COMMAND_QUEUE,
    INBOX_RING,
    NO_WORD,
    REGISTER_BITS,
    Command,
    CommandQueue,
    Gemmini,
)
from simt.engine.state.gemmini_codes import CONTROLLER_COUNT, Problem, Register
from simt.engine.state.machine import Cluster, Machine

_QUEUE_CYCLES = 3  # three FIFOs in a row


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
def stay_awake(unit: Gemmini, now: int) -> None:
    """Something has moved, so something else may in the next cycle."""
    unit.port.wake_at = now + 1


@inlined
def is_due(unit: Gemmini, cycle: int, now: int) -> bool:
    """If it is not, the unit will wake when it is."""
    if cycle > now:
        unit.port.wake_at = min(unit.port.wake_at, cycle)
    return cycle <= now


@inlined
def _wake(machine: Machine, unit: Gemmini) -> None:
    cycle = machine.cycle + 1
    unit.port.wake_at = unit.port.owner_wake_at[0] = cycle
    machine.next_cycle = min(machine.next_cycle, cycle)


@outlined
def is_busy(unit: Gemmini) -> bool:
    work = length(unit.inbox) + length(unit.queue) + length(unit.unrolled)
    work += unit.loops_started - unit.loops_retired
    for controller in range(CONTROLLER_COUNT):
        work += unit.stations[controller].unfinished
    return work + unit.storer.in_flight != 0 or unit.storer.address < unit.storer.end


@outlined
def post(machine: Machine, unit: Gemmini, command: Command) -> None:
    """Nothing can hold up a CSR write, so a word with no room is lost, and the RTL asserts."""
    inbox = unit.inbox
    if command.ends_word:
        is_jammed = length(unit.queue) == COMMAND_QUEUE and head(inbox).word != NO_WORD
        if is_jammed and unit.waiting_words > (0 if unit.generation == 1 else CISC_QUEUE):
            complain(machine, unit, command, Problem.CISC_OVERFLOW)
        unit.waiting_words += 1
    if length(inbox) == INBOX_RING:
        complain(machine, unit, command, Problem.SENDERS_OVERFLOW)
    else:
        append(inbox, command, machine.cycle + 1)
        _wake(machine, unit)


@inlined
def _take(unit: Gemmini, now: int) -> None:
    unit.waiting_words -= head(unit.inbox).ends_word
    append(unit.queue, head(unit.inbox), now + _QUEUE_CYCLES)
    unit.inbox.left += 1


@inlined
def tick_sequencer(unit: Gemmini, now: int) -> None:
    if head(unit.inbox).word != NO_WORD and length(unit.queue) < COMMAND_QUEUE:
        _take(unit, now)
        stay_awake(unit, now)


@outlined
def takes_store(machine: Machine, cluster: Cluster, offset: int) -> bool:
    """Whether the devices take a store that has reached them, at this offset in the window."""
    place = offset - machine.gemmini_offset
    is_command = field(place, 0, REGISTER_BITS) == Register.COMMAND
    if not is_command or not 0 <= place >> REGISTER_BITS < machine.gemmini_count:
        return True
    unit = cluster.gemminis.units[place >> REGISTER_BITS]
    command = head(unit.inbox)
    if command.word != NO_WORD:
        return False
    if length(unit.queue) == COMMAND_QUEUE:
        if not command.has_waited:
            complain(machine, unit, command, Problem.QUEUE_FULL)
        command.has_waited = True
        return False
    _take(unit, machine.cycle)
    _wake(machine, unit)
    return True
