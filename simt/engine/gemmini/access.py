"""The unit's only way to shared and global memory. Elements pass through `unit.row`, as they are stored."""

from simt.engine.gemmini.basics import complain_of_operand
from simt.engine.gemmini.decode import controller_of
from simt.engine.gemmini.sanitizing import check_elements
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array, Words
from simt.engine.native.vectors import (
    bytes_of,
    load,
    load_low_bytes,
    load_low_halves,
    splat,
    store,
    store_low_bytes,
    store_low_halves,
)
from simt.engine.observers.breaks import break_after_move
from simt.engine.observers.defects.accesses import watch_dma_store
from simt.engine.observers.defects.late import pass_late_accesses
from simt.engine.observers.defects.muon.lines import is_unflushed, outdate_copies
from simt.engine.observers.defects.queued import check_dma_read
from simt.engine.observers.defects.reports import sight_command, sight_dma
from simt.engine.observers.warming import warm_l2
from simt.engine.semantics.memory import page_at, prepare_store, window_offset, word_index, write_bytes
from simt.engine.semantics.writers import note_gemmini
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import PAGE_BITS, VECTOR_LANES, WHOLE_WORD, Page
from simt.engine.state.sanitizer import NO_CORE
from simt.target.addresses import SHARED_BASE


@inlined
def clear_row(unit: Gemmini) -> None:
    for first in range(0, unit.dim, VECTOR_LANES):
        store(unit.row + first, splat(0))


@outlined
def _watch_held_lines(
    machine: Machine, unit: Gemmini, command: Command, start: int, end: int, is_write: bool
) -> None:
    """The DMA goes past Muon's write-back caches."""
    sight_dma(machine.defects.later, machine, unit, command, is_write)
    for address in range(start & -4, end, 4):
        if is_write:
            outdate_copies(machine, address)
        elif is_unflushed(machine, address):
            complain_of_operand(machine, unit, command, Misuse.MX_UNFLUSHED, 0, address, 0)


@inlined
def _watch(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int, is_write: bool
) -> None:
    watch, cluster = machine.defects, machine.clusters[unit.cluster]
    if machine.sampler.is_skipping and window_offset(address) >= machine.shared_bytes:
        warm_l2(machine, address, address + count * size, is_write)
    if window_offset(address) < machine.shared_bytes:
        if cluster.has_late_accesses:
            sight_command(watch.later, machine, unit, command, controller_of(command), is_write)
            pass_late_accesses(machine, cluster, NO_CORE, address, address + count * size)
    elif unit.is_mx:
        if machine.muon_defects.holds_lines:
            _watch_held_lines(machine, unit, command, address, address + count * size, is_write)
    elif is_write:
        if watch.has.stale_line:
            watch_dma_store(machine, unit, command, address, count, size)
    elif machine.cycle < watch.missed_until:
        check_dma_read(machine, unit, command, address, address + count * size)


@inlined
def load_elements(place: Array[U32], size: int) -> Words:
    """Eight, one in each lane."""
    if size == 4:
        return load(place)
    return load_low_halves(bytes_of(place)) if size == 2 else load_low_bytes(bytes_of(place))


@inlined
def store_elements(page: Page, index: int, values: Words, size: int) -> None:
    if size == 4:
        store(page.words + index, values)
        store_low_bytes(page.written + index, splat(WHOLE_WORD))
        return
    page.written[index] = page.written[index + 1] = WHOLE_WORD
    if size == 2:
        store_low_halves(bytes_of(page.words + index), values)
        page.written[index + 2] = page.written[index + 3] = WHOLE_WORD
    else:
        store_low_bytes(bytes_of(page.words + index), values)


@inlined
def fills_vectors(machine: Machine, address: int, count: int, size: int) -> bool:
    """Whether the elements are whole vectors of whole words, in one page."""
    last = address + count * size - 1
    if address & 3 != 0 or count & (VECTOR_LANES - 1) != 0 or (address ^ last) >> PAGE_BITS != 0:
        return False
    return not window_offset(address) < machine.window_bytes <= window_offset(last)


@outlined
def read_elements(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> None:
    """The rest of the row becomes zero."""
    core = machine.cores[command.core]
    if machine.is_sanitized:
        check_elements(machine, unit, command, address, count, size, False)
    _watch(machine, unit, command, address, count, size, False)
    if count == unit.dim and fills_vectors(machine, address, count, size):
        words = page_at(machine, core, address).words + word_index(address)
        for first in range(0, count, VECTOR_LANES):
            store(unit.row + first, load_elements(words + (first * size >> 2), size))
    else:
        clear_row(unit)
        mask = (1 << 8 * size) - 1
        for x in range(count):
            place = address + x * size
            unit.row[x] = page_at(machine, core, place).words[word_index(place)] >> 8 * (place & 3) & mask
    break_after_move(machine, command, address, count * size, False)


@outlined
def _write_one_by_one(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> None:
    core = machine.cores[command.core]
    for x in range(count):
        place = address + x * size
        is_plain = page_at(machine, core, place).is_plain
        if not is_plain and not prepare_store(machine, core, core.warps[command.warp], place):
            return
        page = page_at(machine, core, place)
        write_bytes(page, place, unit.row[x], size)
        if page.has_writers:
            note_gemmini(machine, command, page, place, size)


@outlined
def write_elements(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> None:
    if machine.is_sanitized:
        check_elements(machine, unit, command, address, count, size, True)
    _watch(machine, unit, command, address, count, size, True)
    page = page_at(machine, machine.cores[command.core], address & WORD_MASK)
    if page.is_plain and fills_vectors(machine, address, count, size):
        for first in range(0, count, VECTOR_LANES):
            store_elements(page, word_index(address + first * size), load(unit.row + first), size)
        if page.has_writers:
            note_gemmini(machine, command, page, address, count * size)
    else:
        _write_one_by_one(machine, unit, command, address, count, size)
    break_after_move(machine, command, address, count * size, True)


@inlined
def is_scratchpad_watched(machine: Machine, unit: Gemmini) -> bool:
    return machine.is_sanitized or machine.breaks.is_on or machine.clusters[unit.cluster].has_late_accesses


@inlined
def read_in_place(
    machine: Machine, unit: Gemmini, command: Command, address: int, count: int, size: int
) -> Array[U32]:
    """Elements that `fills_vectors` accepts, in a run that nothing observes."""
    _watch(machine, unit, command, address, count, size, False)
    return page_at(machine, machine.cores[command.core], address).words + word_index(address)


@inlined
def scratchpad_words(core: Core, offset: int) -> Array[U32]:
    return core.window[offset >> PAGE_BITS].words + word_index(offset)


@inlined
def read_scratchpad(machine: Machine, unit: Gemmini, command: Command, row: int, count: int) -> None:
    unit.traffic.smem_bytes_read += unit.row_bytes
    read_elements(machine, unit, command, SHARED_BASE + row * unit.row_bytes, count, unit.element_bytes)


@inlined
def write_scratchpad(machine: Machine, unit: Gemmini, command: Command, row: int, count: int) -> None:
    unit.traffic.smem_bytes_written += unit.row_bytes
    write_elements(machine, unit, command, SHARED_BASE + row * unit.row_bytes, count, unit.element_bytes)
