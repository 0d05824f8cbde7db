"""What loads and stores do. A part is what one block has of one row: at most DIM elements."""

from simt.engine.gemmini.access import (
    clear_row,
    fills_vectors,
    is_scratchpad_watched,
    load_elements,
    read_elements,
    read_in_place,
    read_scratchpad,
    store_elements,
    write_elements,
    write_scratchpad,
)
from simt.engine.gemmini.arithmetic import SIGN, accumulate, narrow, widen
from simt.engine.gemmini.basics import blocks_in
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import (
    float_multiply,
    less_unsigned,
    load,
    prefetch_words,
    select,
    splat,
    store,
)
from simt.engine.semantics.memory import word_index
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Space
from simt.engine.state.machine import Machine
from simt.engine.state.memory import PAGE_BITS, VECTOR_LANES


@inlined
def memory_address(unit: Gemmini, operation: GemminiOp, y: int, block: int) -> int:
    return operation.address + y * operation.stride + block * unit.dim * operation.size


@inlined
def _scaled(operation: GemminiOp, stored: Words, size: int) -> Words:
    if not operation.is_scaled:
        return stored
    return narrow(float_multiply(widen(stored, size), widen(splat(operation.scale), size)), size)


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
        stored = _scaled(operation, load(unit.row + first), size)
        store(unit.row + first, widen(stored, size) if target.space == Space.ACCUMULATOR else stored)
    if target.space == Space.ACCUMULATOR:
        accumulate(unit, row, unit.row, count, target.adds)
    else:
        write_scratchpad(machine, unit, operation.command, row, count)


@inlined
def _copy_row(machine: Machine, unit: Gemmini, operation: GemminiOp, y: int, size: int) -> bool:
    """`load_part` for each block of a row, straight to the scratchpad. False if it has been left undone."""
    target, dim, address = operation.target, unit.dim, memory_address(unit, operation, y, 0)
    start, step = (target.row + y) * unit.row_bytes, target.block_step * unit.row_bytes
    window, blocks = machine.cores[operation.command.core].window, target.columns >> lowest_bit(dim)
    is_plain = fills_vectors(machine, address, target.columns, size)
    for block in range(blocks):
        page = window[start + block * step >> PAGE_BITS]
        is_plain &= page.is_plain and not page.has_writers
    if not is_plain:
        return False
    words = read_in_place(machine, unit, operation.command, address, target.columns, size)
    for block in range(blocks):
        offset = start + block * step
        page = window[offset >> PAGE_BITS]
        for first in range(0, dim, VECTOR_LANES):
            stored = load_elements(words + ((block * dim + first) * size >> 2), size)
            store_elements(page, word_index(offset + first * size), _scaled(operation, stored, size), size)
    unit.traffic.dma_bytes_read += target.columns * size
    unit.traffic.smem_bytes_written += blocks * unit.row_bytes
    return True


@outlined
def load_all(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    target, size = operation.target, operation.size
    can_copy = (
        target.space == Space.SCRATCHPAD
        and operation.address != 0
        and target.columns & (unit.stride - 1) == 0
    )
    can_copy &= unit.dim == unit.stride and machine.cycle >= machine.defects.missed_until
    for y in range(target.rows):  # rows lie far apart, so the host would wait for each in turn
        address = memory_address(unit, operation, y, 0) & WORD_MASK
        prefetch_words(machine.pages[address >> PAGE_BITS].words + word_index(address))
    for y in range(target.rows):
        if (
            can_copy
            and not is_scratchpad_watched(machine, unit)
            and _copy_row(machine, unit, operation, y, size)
        ):
            continue
        for block in range(blocks_in(unit, target.columns)):
            load_part(machine, unit, operation, y, block)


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
