"""Reads that an L1 could serve from a copy older than another core's store.

The L1's victim depends on timing, so the timed model's tags would make this a matter of luck. Instead a
copy counts as present until its set has been refilled many times over.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.native.vectors import equal, load, splat
from simt.engine.observers.sanitizer.behind_miss import note_fetch, read_copy, write_copy
from simt.engine.observers.sanitizer.handover import note_miss
from simt.engine.observers.sanitizer.ordering import is_ordered
from simt.engine.observers.sanitizer.shadow import row_at, word_in_block
from simt.engine.observers.sanitizer.visits import actor_index, poll_kind, report_pair, serial_of
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.sanitizer import (
    BYTES_MASK,
    RUNTIME_MARK,
    SILENT_MARK,
    TWIN_MARK,
    Block,
    CoreWatch,
    Poll,
    Record,
    Sanitizer,
    Topic,
)


@inlined
def _ring_start(sanitizer: Sanitizer, line: int) -> int:
    return (line & sanitizer.set_mask) * sanitizer.ring_size


@inlined
def _copies_of(sanitizer: Sanitizer, watch: CoreWatch, line: int) -> int:
    """The places in its set's ring that hold a line."""
    ring = watch.lines + _ring_start(sanitizer, line)
    places = 0
    for first in range(0, sanitizer.ring_size, VECTOR_LANES):
        places |= equal(load(ring + first), splat(line + 1)) << first
    return places


@inlined
def _is_recent(sanitizer: Sanitizer, watch: CoreWatch, line: int) -> bool:
    ring = watch.lines + _ring_start(sanitizer, line)
    newest = watch.fills[line & sanitizer.set_mask] - 1
    for age in range(sanitizer.ways):  # noqa: SIM110 (compiled code has no `any`)
        if ring[(newest - age) & (sanitizer.ring_size - 1)] == line + 1:
            return True
    return False


@inlined
def _is_unordered_store(sanitizer: Sanitizer, stamp: int) -> bool:
    if stamp == 0 or sanitizer.actors[actor_index(stamp)].core == sanitizer.visit.actor.core:
        return False
    return not is_ordered(sanitizer, stamp)


@outlined
def _unordered_words(sanitizer: Sanitizer, block: Block, line: int) -> int:
    words = 0
    first = word_in_block(line << sanitizer.line_shift)
    for word in range(first, first + (1 << (sanitizer.line_shift - 2))):
        if block.writes != 0 and _is_unordered_store(sanitizer, row_at(block.writes)[word].stamp):
            words |= 1 << word
        if block.byte_writes != 0:
            for byte in range(4 * word, 4 * word + 4):
                if _is_unordered_store(sanitizer, row_at(block.byte_writes)[byte].stamp):
                    words |= 1 << word
    return words


@inlined
def cache_line(machine: Machine, watch: CoreWatch, block: Block) -> None:
    """The visit has loaded from global memory, or stored to a cache that fetches the line for that too."""
    sanitizer = machine.sanitizer
    line = sanitizer.visit.address >> sanitizer.line_shift
    if watch.exposed_copies != 0:
        for place in set_bits(_copies_of(sanitizer, watch, line)):
            read_copy(machine, watch.copies[_ring_start(sanitizer, line) + place])
    if not _is_recent(sanitizer, watch, line):
        if machine.defects.has.store_in_flight and _copies_of(sanitizer, watch, line) == 0:
            note_miss(machine, sanitizer.visit.actor, line)
        fills = watch.fills[line & sanitizer.set_mask]
        watch.fills[line & sanitizer.set_mask] = fills + 1
        place = _ring_start(sanitizer, line) + (fills & (sanitizer.ring_size - 1))
        watch.lines[place] = line + 1
        watch.copies[place].load = sanitizer.visit.record
        is_written = block.writes | block.byte_writes != 0
        watch.copies[place].unordered_words = _unordered_words(sanitizer, block, line) if is_written else 0
        if machine.defects.has.store_behind_miss:
            note_fetch(machine, watch, place, line)


@inlined
def _check_writer(machine: Machine, store: Record, is_missed: bool, changed: int) -> None:
    sanitizer = machine.sanitizer
    stamp = store.stamp
    if stamp & BYTES_MASK == 0 or sanitizer.actors[actor_index(stamp)].core == sanitizer.visit.actor.core:
        return
    is_change = stamp & SILENT_MARK == 0
    is_open = stamp & TWIN_MARK == 0 and not is_ordered(sanitizer, stamp)
    if (is_missed and is_change) or (is_open and (is_change or changed != 0)):
        report_pair(machine, Topic.FALSE_SHARING, store)


@inlined
def _is_twin(sanitizer: Sanitizer, store: Record) -> bool:
    overlaps = store.stamp & sanitizer.visit.record.stamp & BYTES_MASK != 0
    return overlaps and _is_unordered_store(sanitizer, store.stamp)


@outlined
def check_line_writers(machine: Machine, watch: CoreWatch, block: Block, changed: int) -> None:
    """The visit dirties a line, whose write-back must not meet another core's. Equal stores do no harm."""
    sanitizer = machine.sanitizer
    line, own = sanitizer.visit.address >> sanitizer.line_shift, word_in_block(sanitizer.visit.address)
    is_twin = block.writes != 0 and _is_twin(sanitizer, row_at(block.writes)[own])
    for byte in range(4 * own, 4 * own + 4 * (block.byte_writes != 0)):
        is_twin |= _is_twin(sanitizer, row_at(block.byte_writes)[byte])
    if (is_twin and changed == 0) or not machine.defects.has.false_sharing:
        return
    missed = 0
    for place in set_bits(_copies_of(sanitizer, watch, line)):
        missed |= watch.copies[_ring_start(sanitizer, line) + place].unordered_words
    first = word_in_block(line << sanitizer.line_shift)
    for word in range(first, first + (1 << (sanitizer.line_shift - 2))):
        if block.writes != 0:
            _check_writer(machine, row_at(block.writes)[word], missed >> word & 1 != 0, changed)
        for byte in range(4 * word, 4 * word + 4 * (block.byte_writes != 0)):
            _check_writer(machine, row_at(block.byte_writes)[byte], missed >> word & 1 != 0, changed)


@outlined
def write_through(sanitizer: Sanitizer, watch: CoreWatch) -> None:
    """The visit stores to global memory, and so to its core's copies."""
    line = sanitizer.visit.address >> sanitizer.line_shift
    for place in set_bits(_copies_of(sanitizer, watch, line)):
        write_copy(sanitizer, watch, watch.copies[_ring_start(sanitizer, line) + place])


@outlined
def forget_lines(sanitizer: Sanitizer, watch: CoreWatch) -> None:
    """The core has flushed its cache."""
    for place in range((sanitizer.set_mask + 1) * sanitizer.ring_size):
        watch.lines[place] = 0


@outlined
def check_poll(machine: Machine, store: Record, poll: int) -> None:
    """A polling load has seen a store from outside its core. On hardware, only a miss can."""
    sanitizer = machine.sanitizer
    watch = sanitizer.cores[sanitizer.visit.actor.core]
    line = sanitizer.visit.address >> sanitizer.line_shift
    if poll == Poll.BARE and sanitizer.checks_staleness:
        report_pair(machine, Topic.STALE_POLL, store)
    for place in set_bits(_copies_of(sanitizer, watch, line)):
        watch.lines[_ring_start(sanitizer, line) + place] = 0


@outlined
def check_freshness(machine: Machine, store: Record) -> None:
    """The visit reads what a store from outside its core has left."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    watch = sanitizer.cores[visit.actor.core]
    line = visit.address >> sanitizer.line_shift
    if (store.stamp | visit.record.stamp) & RUNTIME_MARK != 0 or not sanitizer.checks_staleness:
        return
    for place in set_bits(_copies_of(sanitizer, watch, line)):
        copy = watch.copies[_ring_start(sanitizer, line) + place]
        # Gemmini's stores have the serial number of their command, and land later.
        is_older = serial_of(copy.load.stamp) < serial_of(store.stamp) or copy.load.cycle < store.cycle
        is_own = serial_of(copy.load.stamp) == serial_of(visit.record.stamp)
        is_unordered = not is_own and copy.unordered_words >> word_in_block(visit.address) & 1 != 0
        if is_older and machine.defects.has.stale_line:
            continue  # the watch for defects knows what that copy holds
        if is_older or (is_unordered and store.stamp & SILENT_MARK == 0):
            if poll_kind(machine, visit.record.pc) != Poll.WITH_LOADS:
                sanitizer.caching_load = copy.load
                report_pair(machine, Topic.STALE_READ, store)
            return
