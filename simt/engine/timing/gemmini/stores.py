"""The store controller, the scaling pipeline and the stream writers. Data moves when its row is read.

A part is read, scaled, taken by a writer, and leaves for the bus or a bank. One ring holds all on their way.
"""

from simt.engine.gemmini.moves import memory_address, store_part
from simt.engine.gemmini.mx_operands import sends_groups
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import NO_ROW, WRITE_RING, Gemmini, StoredPart, Storer
from simt.engine.state.gemmini_codes import Controller, Space
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.dma import has_place, request, request_end, request_size, return_place
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.mx import send_group
from simt.engine.timing.gemmini.row_ports import User, ask_for_row, read_cycles, take_row
from simt.engine.timing.gemmini.station import can_start, finish, start
from simt.engine.timing.memory.ports import has_room

_ACCUMULATOR_CYCLES = 2  # from a read to the writer, besides the scaling
_SCRATCHPAD_PARTS = 6  # that can be between a bank and the writer
_WRITER_TO_BANK_CYCLES = 2
_WRITER_TO_BUS_CYCLES = 4
_ACKNOWLEDGEMENT_CYCLES = 2  # from the bus, or from a bank's grant, to the writer


@inlined
def _part(storer: Storer, number: int) -> StoredPart:
    return storer.parts[number & (WRITE_RING - 1)]


@inlined
def _drain_until(storer: Storer, cycle: int) -> None:
    storer.is_draining = True
    storer.drained_at = max(storer.drained_at, cycle)


@inlined
def take_acknowledgement(unit: Gemmini, now: int) -> None:
    return_place(unit.storer.requests, now + _ACKNOWLEDGEMENT_CYCLES + 1)
    _drain_until(unit.storer, now + _ACKNOWLEDGEMENT_CYCLES)


@inlined
def _send(machine: Machine, unit: Gemmini, now: int) -> None:
    """The oldest write that a writer has made goes to its bank, or to the bus."""
    storer = unit.storer
    if take_row(unit, User.STORE_TARGET):
        storer.sent += 1
        _drain_until(storer, now - 1 + _ACKNOWLEDGEMENT_CYCLES)
    write = storer.writes[storer.sent & (WRITE_RING - 1)]
    if storer.sent == storer.made or not is_due(unit, write.ready_at, now):
        return
    if write.row != NO_ROW:
        ask_for_row(machine, unit, User.STORE_TARGET, write.row, now)
    elif has_room(unit.port):
        request(machine, unit, write.address, write.end, True, 0)
        storer.sent += 1


@inlined
def _make_write(machine: Machine, unit: Gemmini, now: int) -> None:
    """A writer puts out one beat a cycle of the row that it holds."""
    storer = unit.storer
    held = storer.held
    cycles = _WRITER_TO_BUS_CYCLES if held.row == NO_ROW else _WRITER_TO_BANK_CYCLES
    if storer.made - storer.sent > cycles or not is_due(unit, storer.last_beat_at + 1, now):
        return
    beats = 1
    if held.row == NO_ROW:
        if not has_place(unit, storer.requests, now):
            return
        storer.requests.taken += 1
        beats += (request_size(held.address, held.end) - 1) >> machine.system_bus.beat_shift
    held.ready_at = now + cycles
    storer.writes[storer.made & (WRITE_RING - 1)] = held
    storer.made += 1
    storer.last_beat_at = now + beats - 1
    held.address = request_end(held.address, held.end)
    storer.is_holding = held.address < held.end
    stay_awake(unit, now)


@inlined
def _take_part(unit: Gemmini, now: int) -> None:
    """The writer takes the next part with its last beat at the earliest, and gathers a whole row."""
    storer = unit.storer
    part = _part(storer, storer.taken)
    if is_due(unit, max(part.ready_at, storer.last_beat_at), now):
        storer.held = part
        storer.is_holding = part.row != NO_ROW or part.address < part.end
        storer.taken += 1
        stay_awake(unit, now)


@inlined
def _latency(machine: Machine, unit: Gemmini) -> int:
    """From the read of a part to the writer."""
    if unit.storer.operation.source.space == Space.ACCUMULATOR:
        return _ACCUMULATOR_CYCLES + unit.scale_cycles
    return read_cycles(machine)


@inlined
def _end_read(machine: Machine, unit: Gemmini, now: int) -> None:
    """The part was read in the last cycle."""
    storer = unit.storer
    operation = storer.operation
    store_part(machine, unit, operation, storer.y, storer.block)
    part = _part(storer, storer.read)
    storer.read += 1
    storer.block += 1
    ends_row = storer.block * unit.dim >= operation.source.columns
    part.ready_at = now - 1 + _latency(machine, unit)
    part.row = NO_ROW
    part.address = part.end = 0
    if operation.target.space == Space.SCRATCHPAD:
        part.row = operation.target.row + storer.y * operation.target.step
    elif ends_row:
        part.address = memory_address(unit, operation, storer.y, 0)
        part.end = part.address + operation.source.columns * operation.size
    if ends_row:
        storer.block = 0
        storer.y += 1
    if storer.y == operation.source.rows:
        storer.is_active = False
        finish(machine, unit, operation, now)


@inlined
def _begin_read(machine: Machine, unit: Gemmini, now: int) -> None:
    storer = unit.storer
    source = storer.operation.source
    room = _latency(machine, unit) if source.space == Space.ACCUMULATOR else _SCRATCHPAD_PARTS
    if storer.read - storer.taken >= room:
        return
    stay_awake(unit, now)
    if source.space == Space.SCRATCHPAD:
        row = source.row + storer.block * source.block_step + storer.y
        ask_for_row(machine, unit, User.STORE_SOURCE, row, now)
    else:  # a row that the array adds takes the accumulator's read port
        storer.has_read = source.space == Space.NOWHERE or unit.passes.added_at != now


@outlined
def tick_stores(machine: Machine, unit: Gemmini, now: int) -> None:
    storer = unit.storer
    if storer.has_read or take_row(unit, User.STORE_SOURCE):
        storer.has_read = False
        _end_read(machine, unit, now)
    _send(machine, unit, now)
    if storer.is_holding:
        _make_write(machine, unit, now)
    if not storer.is_holding and storer.taken != storer.read:
        _take_part(unit, now)
    if not storer.is_active and can_start(unit, Controller.STORE, now):
        storer.operation = start(unit, Controller.STORE, now)
        storer.is_active = True
        storer.y = 0
    if storer.is_active and sends_groups(unit, storer.operation):
        send_group(machine, unit, now)
    elif storer.is_active:
        _begin_read(machine, unit, now)
    if storer.is_draining:
        storer.is_draining = not is_due(unit, storer.drained_at, now)
