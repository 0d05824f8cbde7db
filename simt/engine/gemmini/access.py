"""The unit's only way to shared and global memory. Elements pass through `unit.row`, as they are stored."""

from simt.engine.gemmini.sanitizing import check_elements
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.vectors import splat, store
from simt.engine.semantics.memory import page_at, prepare_store, word_index, write_bytes
from simt.engine.semantics.writers import note_gemmini
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.target.addresses import SHARED_BASE


@inlined
def clear_row(unit: Gemmini) -> None:
    for first in range(0, unit.dim, VECTOR_LANES):
        store(unit.row + first, splat(0))


@outlined
def read_elements(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> None:
    """The rest of the row becomes zero."""
    core = machine.cores[command.core]
    mask = (1 << 8 * size) - 1
    if machine.is_sanitized:
        check_elements(machine, unit, command, address, count, size, False)
    clear_row(unit)
    for x in range(count):
        place = address + x * size
        unit.row[x] = page_at(machine, core, place).words[word_index(place)] >> 8 * (place & 3) & mask


@outlined
def write_elements(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> None:
    core = machine.cores[command.core]
    if machine.is_sanitized:
        check_elements(machine, unit, command, address, count, size, True)
    for x in range(count):
        place = address + x * size
        is_plain = page_at(machine, core, place).is_plain
        if not is_plain and not prepare_store(machine, core, core.warps[command.warp], place):
            return
        page = page_at(machine, core, place)
        write_bytes(page, place, unit.row[x], size)
        if page.has_writers:
            note_gemmini(machine, command, page, place, size)


@inlined
def read_scratchpad(machine: Machine, unit: Gemmini, command: Command, row: int, count: int) -> None:
    unit.traffic.smem_bytes_read += unit.row_bytes
    read_elements(machine, unit, command, SHARED_BASE + row * unit.row_bytes, count, unit.element_bytes)


@inlined
def write_scratchpad(machine: Machine, unit: Gemmini, command: Command, row: int, count: int) -> None:
    unit.traffic.smem_bytes_written += unit.row_bytes
    write_elements(machine, unit, command, SHARED_BASE + row * unit.row_bytes, count, unit.element_bytes)
