"""The load controller, the stream reader and its beat merger. Data moves when it is written to its row.

A request is made in the cycle in which it reaches the bus, so the stages before that are one delay.
"""

from simt.engine.gemmini.basics import blocks_in
from simt.engine.gemmini.moves import load_part, memory_address
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.state.caches import Transfer
from simt.engine.state.gemmini import ARRIVAL_RING, Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Controller, Space
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.dma import has_place, request, request_end, request_size, return_place
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.row_ports import User, ask_for_row, take_row
from simt.engine.timing.gemmini.station import TO_BUS_CYCLES, can_start, finish, start
from simt.engine.timing.memory.ports import has_room

_MERGER_CYCLES = 6  # from a beat on the bus to its row's write, besides the scaling
_WRITE_QUEUE = 4


@inlined
def _can_arrive(unit: Gemmini) -> bool:
    return unit.loader.arrived - unit.loader.written < _MERGER_CYCLES + unit.scale_cycles + _WRITE_QUEUE


@inlined
def _arrive(unit: Gemmini, operation: GemminiOp, y: int, block: int, ends_part: bool, now: int) -> None:
    arrival = unit.loader.arrivals[unit.loader.arrived & (ARRIVAL_RING - 1)]
    unit.loader.arrived += 1
    arrival.operation = operation
    arrival.y = y
    arrival.block = block
    arrival.ends_part = ends_part
    arrival.ready_at = now + _MERGER_CYCLES + unit.scale_cycles


@outlined
def take_beat(machine: Machine, unit: Gemmini, beat: Transfer, now: int) -> bool:
    """The merger makes one write of what a request has for each block. False if it has no room."""
    if not _can_arrive(unit):
        return False
    loader = unit.loader
    read = loader.reads[beat.tag]
    operation = read.operation
    row_start = memory_address(unit, operation, read.y, 0)
    row_end = row_start + operation.target.columns * operation.size
    part_bytes = unit.dim * operation.size
    read.received_to += 1 << machine.system_bus.beat_shift
    while read.address < read.end:
        block = (read.address - row_start) // part_bytes
        part_end = min(row_start + (block + 1) * part_bytes, row_end)
        if min(part_end, read.end) > read.received_to and not beat.is_last:
            break
        _arrive(unit, operation, read.y, block, part_end <= read.end, now)
        read.address = part_end
    if beat.is_last:
        loader.used_reads ^= 1 << beat.tag
        return_place(loader.requests, now + TO_BUS_CYCLES)
    return True


@inlined
def _write(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    arrival = loader.arrivals[loader.written & (ARRIVAL_RING - 1)]
    operation = arrival.operation
    if arrival.ends_part:
        load_part(machine, unit, operation, arrival.y, arrival.block)
    loader.written += 1
    operation.writes_left -= 1
    if operation.writes_left == 0:
        return_place(loader.commands, now + TO_BUS_CYCLES)
        finish(machine, unit, operation, now)
    stay_awake(unit, now)


@inlined
def _write_arrivals(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    if take_row(unit, User.LOAD):
        _write(machine, unit, now)
    arrival = loader.arrivals[loader.written & (ARRIVAL_RING - 1)]
    if loader.written == loader.arrived or not is_due(unit, arrival.ready_at, now):
        return
    target = arrival.operation.target
    if target.space == Space.SCRATCHPAD:
        ask_for_row(machine, unit, User.LOAD, target.row + arrival.block * target.block_step + arrival.y, now)
    elif unit.passes.delivered_at != now:  # the array has the accumulator's write port first
        _write(machine, unit, now)


@inlined
def _request_rest_of_row(machine: Machine, unit: Gemmini) -> None:
    loader = unit.loader
    operation = loader.operation
    row_start = memory_address(unit, operation, loader.y, 0)
    if loader.address == loader.end:
        loader.address = row_start
        loader.end = row_start + operation.target.columns * operation.size
    tag = lowest_bit(~loader.used_reads)
    loader.used_reads |= 1 << tag
    loader.requests.taken += 1
    read = loader.reads[tag]
    read.operation = operation
    read.y = loader.y
    read.address = loader.address
    read.end = loader.address = request_end(read.address, loader.end)
    read.received_to = read.address & -request_size(read.address, read.end)
    request(machine, unit, read.address, read.end, False, tag)
    if loader.address != loader.end and (loader.address - row_start) % (unit.dim * operation.size) != 0:
        operation.writes_left += 1  # a part that two requests share is written twice


@inlined
def _request(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    operation = loader.operation
    if operation.address == 0:
        if not _can_arrive(unit):
            return
        for block in range(blocks_in(unit, operation.target.columns)):
            _arrive(unit, operation, loader.y, block, True, now)
        stay_awake(unit, now)
    elif has_room(unit.port) and has_place(unit, loader.requests, now):
        _request_rest_of_row(machine, unit)
    else:
        return
    if loader.address == loader.end:
        loader.y += 1
        loader.is_requesting = loader.y < operation.target.rows


@outlined
def tick_loads(machine: Machine, unit: Gemmini, now: int) -> None:
    loader = unit.loader
    _write_arrivals(machine, unit, now)
    if not loader.is_requesting:
        if not can_start(unit, Controller.LOAD, now) or not has_place(unit, loader.commands, now):
            return
        operation = start(unit, Controller.LOAD, now)
        operation.writes_left = operation.target.rows * blocks_in(unit, operation.target.columns)
        loader.operation = operation
        loader.is_requesting = True
        loader.commands.taken += 1
        loader.y = 0
    _request(machine, unit, now)
