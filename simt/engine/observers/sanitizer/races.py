"""Checks one word of the visit against the accesses that came before it, and records it.

A word of shared memory remembers its last read by every actor. A word of global memory, of which there is
far more, remembers three: the last, the last by another warp, and the last by another core.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sanitizer.handover import check_handover
from simt.engine.observers.sanitizer.muon_order import check_lane_order
from simt.engine.observers.sanitizer.ordering import is_completed, is_ordered, see_flag, was_late
from simt.engine.observers.sanitizer.shadow import (
    GLOBAL_ROWS,
    ROW_BYTES,
    allocate,
    read_record,
    row_at,
    word_in_block,
)
from simt.engine.observers.sanitizer.stale import check_freshness, check_poll
from simt.engine.observers.sanitizer.visits import (
    actor_index,
    clock_entry,
    lane_of,
    poll_kind,
    report_pair,
    serial_of,
)
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import (
    BYTES_MASK,
    FLAG_MARK,
    NO_CORE,
    RUNTIME_MARK,
    SHARED_ROWS,
    SILENT_MARK,
    TWIN_MARK,
    WRITE_MARK,
    Block,
    Clock,
    Poll,
    Record,
    Sanitizer,
    Topic,
)

_LAST, _OTHER_WARP, _OTHER_CORE = range(GLOBAL_ROWS)


@inlined
def _report_race(machine: Machine, other: Record) -> None:
    in_runtime = (other.stamp | machine.sanitizer.visit.record.stamp) & RUNTIME_MARK != 0
    report_pair(machine, Topic.RUNTIME_RACE if in_runtime else Topic.RACE, other)


@inlined
def remember(sanitizer: Sanitizer, block: Block, word: int, access: Record, is_shared: bool) -> None:
    """Keep a read, or a store that a twin has replaced, for the next store to be checked against."""
    actor = sanitizer.actors[actor_index(access.stamp)]
    row = actor.row if is_shared else _LAST
    record = read_record(sanitizer, block, row, word)
    earlier_bytes = 0
    if block.readers[word] >> (row & 63) & 1 != 0:
        if actor_index(record.stamp) == actor.index:
            if serial_of(record.stamp) > actor.published_at:
                earlier_bytes = record.stamp & BYTES_MASK
        elif not is_shared:
            is_near = sanitizer.actors[actor_index(record.stamp)].core == actor.core
            kept = _OTHER_WARP if is_near else _OTHER_CORE
            read_record(sanitizer, block, kept, word)
            row_at(block.reads[kept])[word] = record
            block.readers[word] |= 1 << kept
    record.stamp = access.stamp | earlier_bytes
    record.pc = access.pc
    record.cycle = access.cycle
    block.readers[word] |= 1 << (row & 63)


@inlined
def _follows_a_twin(sanitizer: Sanitizer, block: Block, word: int) -> bool:
    """Whether the visit is ordered after some access that had the word's present value."""
    for bit in set_bits(block.readers[word]):
        for row in range(bit, SHARED_ROWS, 64):
            if block.reads[row] != 0:
                stamp = row_at(block.reads[row])[word].stamp
                if stamp != 0 and is_ordered(sanitizer, stamp):
                    return True
    return False


@outlined
def _read_unfenced(machine: Machine, block: Block, store: Record, is_shared: bool) -> None:
    """The visit reads what a store has left that it does not know to be complete."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    writer = sanitizer.actors[actor_index(store.stamp)]
    uses_l1 = not is_shared and visit.actor.core != NO_CORE and writer.core != visit.actor.core
    if is_ordered(sanitizer, store.stamp):
        if uses_l1:
            check_freshness(machine, store)
        elif is_shared and machine.is_muon:
            if store.stamp & SILENT_MARK == 0:
                check_lane_order(machine, store)
        elif is_shared and store.stamp & FLAG_MARK == 0 and writer.core != NO_CORE:
            is_held_up = visit.clocks[writer.index] < writer.global_at
            if is_held_up and lane_of(store.stamp) != lane_of(visit.record.stamp):
                report_pair(machine, Topic.LANE_ORDER, store)
        return
    poll = poll_kind(machine, visit.record.pc) if visit.actor.core != NO_CORE else 0
    if poll != Poll.NONE and store.stamp & RUNTIME_MARK == 0:
        store.stamp |= FLAG_MARK
        see_flag(machine, visit.actor, store.stamp)
        if uses_l1:
            check_poll(machine, store, poll)
    elif store.stamp & (TWIN_MARK | RUNTIME_MARK) != TWIN_MARK or (
        is_shared and not _follows_a_twin(sanitizer, block, word_in_block(visit.address))
    ):
        _report_race(machine, store)


@inlined
def _read_after(machine: Machine, block: Block, store: Record, is_shared: bool) -> None:
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    if store.stamp & visit.record.stamp & BYTES_MASK == 0:
        return
    if is_completed(sanitizer, store.stamp):
        core = visit.actor.core
        if sanitizer.follows_handovers and store.stamp & FLAG_MARK == 0:
            check_handover(machine, store, is_shared)
        if not is_shared and core != NO_CORE and sanitizer.actors[actor_index(store.stamp)].core != core:
            check_freshness(machine, store)
    elif actor_index(store.stamp) != visit.actor.index or lane_of(store.stamp ^ visit.record.stamp) != 0:
        _read_unfenced(machine, block, store, is_shared)


@inlined
def check_read(machine: Machine, block: Block, is_shared: bool) -> None:
    sanitizer = machine.sanitizer
    word = word_in_block(sanitizer.visit.address)
    if block.writes != 0:
        _read_after(machine, block, row_at(block.writes)[word], is_shared)
    if block.byte_writes != 0:
        for byte in range(4 * word, 4 * word + 4):
            _read_after(machine, block, row_at(block.byte_writes)[byte], is_shared)
    remember(sanitizer, block, word, sanitizer.visit.record, is_shared)


@inlined
def _replace(machine: Machine, block: Block, store: Record, changed: int, is_shared: bool) -> int:
    """Take the visit's bytes from an earlier store. Returns TWIN_MARK if the two are twins."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    common = store.stamp & visit.record.stamp & BYTES_MASK
    if common == 0:
        return 0
    twin = 0
    if is_ordered(sanitizer, store.stamp):
        twin = store.stamp & TWIN_MARK if changed == 0 else 0
        if common & changed != 0 and sanitizer.follows_handovers and is_completed(sanitizer, store.stamp):
            check_handover(machine, store, is_shared)
        elif common & changed != 0 and is_shared and machine.is_muon:
            check_lane_order(machine, store)
    elif common & changed != 0:
        _report_race(machine, store)
    else:
        twin = TWIN_MARK
        remember(sanitizer, block, word_in_block(visit.address), store, is_shared)
    is_own = actor_index(store.stamp) == visit.actor.index
    if is_own and store.stamp & SILENT_MARK == 0 and serial_of(store.stamp) > visit.actor.arrived_at:
        visit.record.stamp &= ~SILENT_MARK  # it now stands for that store too
    store.stamp &= ~common
    return twin


@inlined
def _was_left_in_lsu(sanitizer: Sanitizer, read: Record) -> bool:
    """Whether only a fence orders a load, whose value was unused at a barrier, before the visit's change."""
    if not sanitizer.follows_handovers or sanitizer.visit.record.stamp & SILENT_MARK != 0:
        return False
    reader = sanitizer.actors[actor_index(read.stamp)]
    known = sanitizer.visit.clocks[clock_entry(sanitizer, Clock.ISSUED, reader.index)]
    return was_late(sanitizer, reader, serial_of(read.stamp), known)


@outlined
def _write_after_reads(machine: Machine, block: Block, word: int, is_shared: bool) -> None:
    sanitizer = machine.sanitizer
    touched = sanitizer.visit.record.stamp & BYTES_MASK
    changes = sanitizer.visit.record.stamp & SILENT_MARK == 0
    remaining = 0
    for bit in set_bits(block.readers[word]):
        for row in range(bit, SHARED_ROWS if is_shared else GLOBAL_ROWS, 64):
            if block.reads[row] == 0:
                continue
            read = row_at(block.reads[row])[word]
            if read.stamp & touched != 0 and not is_ordered(sanitizer, read.stamp):
                is_plain = read.stamp & WRITE_MARK != 0 or poll_kind(machine, read.pc) == Poll.NONE
                if is_plain:
                    _report_race(machine, read)
            elif read.stamp & touched != 0 and _was_left_in_lsu(sanitizer, read):
                check_handover(machine, read, is_shared)
            elif read.stamp & touched != 0 and is_shared and machine.is_muon and changes:
                check_lane_order(machine, read)
            read.stamp &= ~touched
            if read.stamp & BYTES_MASK == 0:
                read.stamp = 0
            else:
                remaining |= 1 << bit
    block.readers[word] = remaining


@inlined
def check_write(machine: Machine, block: Block, changed: int, is_shared: bool) -> None:
    """`changed` has a bit for each byte of the word to which the store gives a new value."""
    sanitizer = machine.sanitizer
    record = sanitizer.visit.record
    word = word_in_block(sanitizer.visit.address)
    twin = 0
    record.stamp = record.stamp & ~SILENT_MARK | SILENT_MARK * (changed == 0)
    if block.writes != 0:
        twin = _replace(machine, block, row_at(block.writes)[word], changed, is_shared)
    if block.byte_writes != 0:
        for byte in range(4 * word, 4 * word + 4):
            twin |= _replace(machine, block, row_at(block.byte_writes)[byte], changed, is_shared)
    if changed != 0:
        twin = 0
    if twin == 0 and block.readers[word] != 0:
        _write_after_reads(machine, block, word, is_shared)
    if record.stamp & BYTES_MASK == BYTES_MASK:
        if block.writes == 0:
            block.writes = allocate(sanitizer, ROW_BYTES)
        row_at(block.writes)[word] = record
        row_at(block.writes)[word].stamp |= twin
        return
    if block.byte_writes == 0:
        block.byte_writes = allocate(sanitizer, 4 * ROW_BYTES)
    for byte in set_bits(record.stamp & BYTES_MASK):
        row_at(block.byte_writes)[4 * word + byte] = record
        row_at(block.byte_writes)[4 * word + byte].stamp = record.stamp & ~BYTES_MASK | 1 << byte | twin
