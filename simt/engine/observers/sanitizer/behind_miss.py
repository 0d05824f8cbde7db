"""Stores that nothing keeps from waiting in the L1 behind a fetch of their line, and reads of their words.

Such a store is corrupted only if its bank has another fetch under way.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.observers.sanitizer.ordering import is_completed, is_ordered
from simt.engine.observers.sanitizer.visits import actor_index, clock_entry, report_pair, serial_of
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import RUNTIME_MARK, Clock, CoreWatch, LineCopy, Record, Sanitizer, Topic


@inlined
def _may_be_under_way(sanitizer: Sanitizer, load: Record) -> bool:
    if load.stamp == 0 or is_completed(sanitizer, load.stamp):
        return False
    loader, serial = sanitizer.actors[actor_index(load.stamp)], serial_of(load.stamp)
    if serial == serial_of(sanitizer.visit.record.stamp):
        return True
    known = sanitizer.visit.clocks[clock_entry(sanitizer, Clock.ISSUED, loader.index)]
    if loader.index != sanitizer.visit.actor.index and known < serial:
        return True
    is_unused = False
    for register in range(1, sanitizer.register_count):
        is_unused |= loader.loading[register] == serial
    return is_unused


@outlined
def note_fetch(machine: Machine, watch: CoreWatch, place: int, line: int) -> None:
    """The visit has made the copy at this place."""
    bank = line & machine.defects.bank_mask
    copy, previous = watch.copies[place], watch.copies[max(watch.last_fetches[bank] - 1, 0)]
    watch.exposed_copies -= copy.exposed_words != 0
    copy.exposed_words = 0
    copy.has_rival = watch.last_fetches[bank] != 0 and _may_be_under_way(machine.sanitizer, previous.load)
    if copy.has_rival:
        previous.has_rival = True
    watch.last_fetches[bank] = place + 1


@inlined
def _word_bit(sanitizer: Sanitizer) -> int:
    return 1 << ((sanitizer.visit.address & ((1 << sanitizer.line_shift) - 1)) >> 2)


@inlined
def write_copy(sanitizer: Sanitizer, watch: CoreWatch, copy: LineCopy) -> None:
    watch.exposed_copies -= copy.exposed_words != 0
    copy.exposed_words &= ~_word_bit(sanitizer)
    if _may_be_under_way(sanitizer, copy.load):
        copy.exposed_words |= _word_bit(sanitizer)
        copy.exposed_store = sanitizer.visit.record
    watch.exposed_copies += copy.exposed_words != 0


@inlined
def read_copy(machine: Machine, copy: LineCopy) -> None:
    sanitizer = machine.sanitizer
    in_runtime = (copy.exposed_store.stamp | sanitizer.visit.record.stamp) & RUNTIME_MARK != 0
    is_exposed = copy.has_rival and copy.exposed_words & _word_bit(sanitizer) != 0
    if is_exposed and not in_runtime and is_ordered(sanitizer, copy.exposed_store.stamp):
        sanitizer.caching_load = copy.load
        report_pair(machine, Topic.STORE_BEHIND_MISS, copy.exposed_store)
