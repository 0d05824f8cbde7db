"""From the cores to the command queue.

An instruction takes effect when it issues, before its store has reached the unit. So a command waits in an
inbox, which keeps those from the registers and those from the CSR in program order. One from the registers
leaves it when its store arrives; the others leave one a cycle, as the CISC sequencer emits them.
"""

from simt.engine.gemmini.basics import complain, field
from simt.engine.gemmini.inbox import append, head, length, wake
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import (
    COMMAND_QUEUE,
    NO_WORD,
    REGISTER_BITS,
    Gemmini,
)
from simt.engine.state.gemmini_codes import Misuse, Register
from simt.engine.state.machine import Cluster, Machine

REGISTER_INTERVAL = 2  # cycles between accesses
_QUEUE_CYCLES = 3  # three FIFOs in a row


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
def _take(unit: Gemmini, accepted_at: int) -> None:
    unit.waiting_words -= head(unit.inbox).ends_word
    append(unit.queue, head(unit.inbox), accepted_at + _QUEUE_CYCLES)
    unit.inbox.left += 1


@inlined
def tick_sequencer(unit: Gemmini, now: int) -> None:
    command = head(unit.inbox)
    if command.word != NO_WORD and length(unit.queue) < COMMAND_QUEUE and is_due(unit, command.ready_at, now):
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
        if not command.has_waited and not unit.is_mx:
            complain(machine, unit, command, Misuse.QUEUE_FULL)
        command.has_waited = True
        return False
    _take(unit, machine.cycle + 1)
    wake(machine, unit)
    return True
