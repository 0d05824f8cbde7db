"""What loads and stores do. A part is what one block has of one row: at most DIM elements."""

from simt.engine.gemmini.access import (
    clear_row,
    read_elements,
    read_scratchpad,
    write_elements,
    write_scratchpad,
)
from simt.engine.gemmini.arithmetic import SIGN, accumulate, narrow, widen
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.vectors import float_multiply, less_unsigned, load, select, splat, store
from simt.engine.state.gemmini import Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Space
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES


@inlined
def memory_address(unit: Gemmini, operation: GemminiOp, y: int, block: int) -> int:
    return operation.address + y * operation.stride + block * unit.dim * operation.size


@outlined
def load_part(machine: Machine, unit: Gemmini, operation: GemminiOp, y: int, block: int) -> None:
    target = operation.target
    size = operation.size
    count = min(unit.dim, target.columns - block * unit.dim)
    row = target.row + block * target.block_step + y
    if operation.address == 0:
        clear_row(unit)
    else:
        unit.traffic.dma_bytes_read += count * size
        read_elements(
            machine, unit, operation.command, memory_address(unit, operation, y, block), count, size
        )
    for first in range(0, count, VECTOR_LANES):
        stored = load(unit.row + first)
        if operation.is_scaled:
            stored = narrow(float_multiply(widen(stored, size), widen(splat(operation.scale), size)), size)
        store(unit.row + first, widen(stored, size) if target.space == Space.ACCUMULATOR else stored)
    if target.space == Space.ACCUMULATOR:
        accumulate(unit, row, unit.row, count, target.adds)
    else:
        write_scratchpad(machine, unit, operation.command, row, count)


@inlined
def _read_accumulator(unit: Gemmini, operation: GemminiOp, row: int) -> None:
    for first in range(0, unit.dim, VECTOR_LANES):
        value = load(unit.accumulator + (row * unit.stride + first))
        if not operation.source.is_raw:
            if operation.has_relu:
                value = select(less_unsigned(splat(SIGN), value), splat(0), value)
            if operation.is_scaled:
                value = float_multiply(value, splat(operation.scale))
            value = narrow(value, unit.element_bytes)
        store(unit.row + first, value)


@outlined
def store_part(machine: Machine, unit: Gemmini, operation: GemminiOp, y: int, block: int) -> None:
    source = operation.source
    command = operation.command
    count = min(unit.dim, source.columns - block * unit.dim)
    row = source.row + block * source.block_step + y
    if source.space == Space.ACCUMULATOR:
        _read_accumulator(unit, operation, row)
    elif source.space == Space.SCRATCHPAD:
        read_scratchpad(machine, unit, command, row, count)
    else:
        clear_row(unit)
    if operation.target.space == Space.SCRATCHPAD:
        write_scratchpad(machine, unit, command, operation.target.row + y * operation.target.step, count)
    else:
        unit.traffic.dma_bytes_written += count * operation.size
        write_elements(
            machine, unit, command, memory_address(unit, operation, y, block), count, operation.size
        )
