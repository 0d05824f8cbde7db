"""The load and store controllers, and the port that they share on the system bus.

A load's data moves when it is written to the scratchpad or accumulator; a store's when it is read from there.
"""

from simt.engine.gemmini.basics import blocks_in
from simt.engine.gemmini.moves import load_part, memory_address, store_part
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.state.gemmini import ARRIVAL_RING, REQUEST_BYTES, Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Action, Controller, Space
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.row_ports import User, ask_for_row, take_row
from simt.engine.timing.gemmini.station import can_issue, finish, issue
from simt.engine.timing.memory.ports import has_room, next_response, next_response_at, send

_WRITE_QUEUE = 4
_BETWEEN_STORES_CYCLES = 3


@inlined
def _scaling_cycles(unit: Gemmini) -> int:
    """From a beat's arrival to the bank's write queue."""
    return 4 if unit.element_bytes == 2 else 7


@inlined
def _request(machine: Machine, unit: Gemmini, address: int, end: int, is_write: bool, tag: int) -> int:
    """Ask for the aligned 32 or 64 bytes with the start of a range. Returns where the rest begins."""
    half = REQUEST_BYTES // 2
    rest = min(end, (address | REQUEST_BYTES - 1) + 1)
    size = half if (address ^ rest - 1) < half else REQUEST_BYTES
    transfer = send(machine, unit.port)
    transfer.address = address & -size
    transfer.size = size
    transfer.is_write = is_write
    transfer.is_partial = rest - address < size
    transfer.tag = tag
    stay_awake(unit, machine.cycle)
    return rest


@inlined
def _can_arrive(unit: Gemmini) -> bool:
    return unit.loader.waiting_blocks < _WRITE_QUEUE + _scaling_cycles(unit)


@inlined
def _arrive(unit: Gemmini, operation: GemminiOp, y: int, now: int) -> None:
    loader = unit.loader
    arrival = loader.arrivals[loader.arrived & (ARRIVAL_RING - 1)]
    loader.arrived += 1
    loader.waiting_blocks += blocks_in(unit, operation.target.columns)
    arrival.operation = operation
    arrival.y = y
    arrival.ready_at = now + _scaling_cycles(unit)
    stay_awake(unit, now)


@inlined
def take_response(unit: Gemmini, now: int) -> None:
    if not is_due(unit, next_response_at(unit.port), now):
        return
    response = next_response(unit.port)
    loader = unit.loader
    if response.is_write:
        unit.storer.in_flight -= 1
    elif not response.is_last:
        pass
    elif _can_arrive(unit):
        row = loader.slots[response.tag]
        loader.in_flight -= 1
        row.requests_left -= 1
        if row.requests_left == 0:
            loader.used_slots ^= 1 << response.tag
            _arrive(unit, row.operation, row.y, now)
    else:
        return
    unit.port.delivered += 1
    stay_awake(unit, now)


@inlined
def _write_part(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    arrival = loader.arrivals[loader.written & (ARRIVAL_RING - 1)]
    operation = arrival.operation
    load_part(machine, unit, operation, arrival.y, loader.block)
    loader.waiting_blocks -= 1
    loader.block += 1
    if loader.block * unit.dim >= operation.target.columns:
        loader.block = 0
        loader.written += 1
    operation.parts_left -= 1
    if operation.parts_left == 0:
        loader.open_commands -= 1
        finish(machine, unit, operation, now)
    stay_awake(unit, now)


@inlined
def _write_arrivals(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    if take_row(unit, User.LOAD):
        _write_part(machine, unit, now)
    arrival = loader.arrivals[loader.written & (ARRIVAL_RING - 1)]
    if loader.written == loader.arrived or not is_due(unit, arrival.ready_at, now):
        return
    target = arrival.operation.target
    if target.space == Space.SCRATCHPAD:
        ask_for_row(machine, unit, User.LOAD, target.row + loader.block * target.block_step + arrival.y, now)
    elif unit.passes.delivered_at != now:  # the array has the accumulator's write port first
        _write_part(machine, unit, now)


@inlined
def _request_row(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    operation = loader.operation
    if operation.address == 0:
        if not _can_arrive(unit):
            return
        _arrive(unit, operation, loader.y, now)
    elif loader.in_flight == unit.request_limit or not has_room(unit.port):
        return
    else:
        if loader.address == loader.end:
            loader.address = memory_address(unit, operation, loader.y, 0)
            loader.end = loader.address + operation.target.columns * operation.size
            loader.slot = lowest_bit(~loader.used_slots)
            loader.used_slots |= 1 << loader.slot
            row = loader.slots[loader.slot]
            row.operation = operation
            row.y = loader.y
            row.requests_left = (loader.end - 1) // REQUEST_BYTES - loader.address // REQUEST_BYTES + 1
        loader.address = _request(machine, unit, loader.address, loader.end, False, loader.slot)
        loader.in_flight += 1
    if loader.address == loader.end:
        loader.y += 1
        loader.is_requesting = loader.y < operation.target.rows


@outlined
def tick_loads(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    _write_arrivals(machine, unit, now)
    has_tracker = loader.open_commands <= unit.request_limit // unit.dim
    if not loader.is_requesting and has_tracker and can_issue(unit, Controller.LOAD, now):
        operation = issue(unit, Controller.LOAD, now)
        if operation.action == Action.CONFIGURE:
            finish(machine, unit, operation, now)
            return
        operation.parts_left = operation.target.rows * blocks_in(unit, operation.target.columns)
        loader.operation = operation
        loader.is_requesting = True
        loader.open_commands += 1
        loader.y = 0
    if loader.is_requesting:
        _request_row(machine, unit, now)


@inlined
def _move_part(machine: Machine, unit: Gemmini, now: int) -> None:
    storer = unit.storer
    operation = storer.operation
    store_part(machine, unit, operation, storer.y, storer.block)
    storer.has_source = False
    storer.block += 1
    if storer.block * unit.dim < operation.source.columns:
        return
    if operation.target.space == Space.NOWHERE:
        storer.address = memory_address(unit, operation, storer.y, 0)
        storer.end = storer.address + operation.source.columns * operation.size
    storer.block = 0
    storer.y += 1
    if storer.y == operation.source.rows:
        storer.is_active = False
        storer.free_at = now + _BETWEEN_STORES_CYCLES
        finish(machine, unit, operation, now)


@inlined
def _ask_for_part(machine: Machine, unit: Gemmini, now: int) -> None:
    storer = unit.storer
    source = storer.operation.source
    target = storer.operation.target
    stay_awake(unit, now)
    if not storer.has_source and source.space == Space.SCRATCHPAD:
        row = source.row + storer.block * source.block_step + storer.y
        ask_for_row(machine, unit, User.STORE_SOURCE, row, now)
    elif source.space == Space.NOWHERE or unit.passes.added_at != now:  # adding takes the read port
        storer.has_source = True
    if storer.has_source and target.space == Space.SCRATCHPAD:
        ask_for_row(machine, unit, User.STORE_TARGET, target.row + storer.y * target.step, now)


@outlined
def tick_stores(machine: Machine, unit: Gemmini, now: int) -> None:
    storer = unit.storer
    storer.has_source |= take_row(unit, User.STORE_SOURCE)
    if storer.has_source and (
        storer.operation.target.space == Space.NOWHERE or take_row(unit, User.STORE_TARGET)
    ):
        _move_part(machine, unit, now)
    if storer.address < storer.end:
        if storer.in_flight < unit.request_limit and has_room(unit.port):
            storer.address = _request(machine, unit, storer.address, storer.end, True, 0)
            storer.in_flight += 1
        return
    if not storer.is_active and can_issue(unit, Controller.STORE, now) and is_due(unit, storer.free_at, now):
        storer.operation = issue(unit, Controller.STORE, now)
        storer.is_active = storer.operation.action == Action.STORE
        storer.y = 0
        if not storer.is_active:
            finish(machine, unit, storer.operation, now)
    if storer.is_active:
        _ask_for_part(machine, unit, now)
