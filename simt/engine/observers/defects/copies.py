"""The copies of lines that each L1 may hold, and reads that would get other bytes from one than memory has.

Which line a fill replaces is a matter of luck, so a copy counts as present until its set has been refilled
`COPIES` times, and after that for as long as the timed cache has the line.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.layout import Array
from simt.engine.native.scalars import count_bits, set_bits
from simt.engine.native.vectors import equal, load, splat
from simt.engine.observers.defects.reports import report, sight_warp
from simt.engine.semantics.memory import word_index
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.defects import COPIES, CopySet, CopyWord, DefectWatch, Sighting
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import PAGE_BITS, VECTOR_LANES, Footprint
from simt.engine.state.sanitizer import Poll, Topic

_IDLE_POLLS = 4  # hits in a row, after which a polling loop's other loads evidently evict nothing


@inlined
def global_word(machine: Machine, address: int) -> int:
    return machine.pages[address >> PAGE_BITS].words[word_index(address)]


@inlined
def bits_of(address: int, size: int) -> int:
    """The bits of its word that an access touches."""
    return ((1 << 8 * size) - 1) << 8 * (address & 3)


@inlined
def _set_number(watch: DefectWatch, line: int) -> int:
    return (line >> watch.set_shift & watch.set_mask) * (watch.bank_mask + 1) + (line & watch.bank_mask)


@inlined
def _set_of(watch: DefectWatch, core: int, line: int) -> CopySet:
    return watch.cores[core].sets[_set_number(watch, line)]


@inlined
def _hash(watch: DefectWatch, line: int) -> int:
    return (line * 0x9E3779B1 & WORD_MASK) >> watch.filter_shift


@inlined
def _places(copies: CopySet, line: int) -> int:
    places = 0
    for first in range(0, COPIES, VECTOR_LANES):
        places |= equal(load(copies.lines + first), splat(line + 1)) << first
    return places


@inlined
def _words(watch: DefectWatch, core: int, line: int, place: int) -> Array[CopyWord]:
    return watch.cores[core].words + ((_set_number(watch, line) * COPIES + place) << (watch.line_shift - 2))


@inlined
def _word(watch: DefectWatch, core: int, place: int, address: int) -> CopyWord:
    words = _words(watch, core, address >> watch.line_shift, place)
    return words[(address & ((1 << watch.line_shift) - 1)) >> 2]


@inlined
def _is_cached(machine: Machine, core: Core, line: int) -> bool:
    """In a functional run, no line is."""
    cache = core.ports.cache
    tags = cache.tags + _set_number(machine.defects, line) * cache.ways
    found = False
    for way in range(cache.ways):
        found |= tags[way] == line + 1
    return found


@inlined
def _drop(watch: DefectWatch, copies: CopySet, place: int) -> None:
    if copies.lines[place] != 0:
        watch.copy_filter[_hash(watch, copies.lines[place] - 1)] -= 1
    copies.lines[place] = 0
    copies.outdated &= ~(1 << place)
    copies.lingering &= ~(1 << place)


@inlined
def _must_linger(machine: Machine, core: Core, copies: CopySet, place: int) -> bool:
    """Fills at a regular pace can spare a way for ever. A newer copy of the line stands for this one."""
    line = copies.lines[place] - 1
    return line >= 0 and _is_cached(machine, core, line) and _places(copies, line) == 1 << place


@inlined
def _fetch(machine: Machine, core: Core, warp: Warp, lane: int, copies: CopySet, line: int) -> None:
    watch = machine.defects
    place = copies.next_place
    while _must_linger(machine, core, copies, place):
        copies.lingering |= 1 << place
        place = (place + 1) & (COPIES - 1)
    _drop(watch, copies, place)
    copies.lines[place] = line + 1
    copies.next_place = (place + 1) & (COPIES - 1)
    newest = ((1 << watch.ways) - 1) << (place + 1 + COPIES - watch.ways) % COPIES
    copies.recent = (newest | newest >> COPIES) & ~copies.lingering
    copies.hits = 0
    watch.copy_filter[_hash(watch, line)] += 1
    fetch = watch.cores[core.index].loads[_set_number(watch, line) * COPIES + place]
    sight_warp(fetch, machine, core, warp, lane, False)


@rare
def _read_outdated(
    machine: Machine, core: Core, warp: Warp, footprint: Footprint, line: int, size: int
) -> None:
    watch = machine.defects
    copies = _set_of(watch, core.index, line)
    for place in set_bits(_places(copies, line) & copies.outdated):
        is_gone = copies.lingering >> place & 1 != 0 and not _is_cached(machine, core, line)
        for lane in set_bits(footprint.lanes):
            address = footprint.addresses[lane]
            if is_gone or address >> watch.line_shift != line:
                continue
            word = _word(watch, core.index, place, address)
            if word.topic != 0 and (word.value ^ global_word(machine, address)) & bits_of(address, size) != 0:
                watch.fetch = watch.cores[core.index].loads[_set_number(watch, line) * COPIES + place]
                watch.earlier = word.store
                sight_warp(watch.later, machine, core, warp, lane, False)
                is_gone = report(machine, word.topic, address) == Poll.WITH_LOADS
                if is_gone and copies.hits >= _IDLE_POLLS:
                    report(machine, Topic.STALE_POLL, address)
        if is_gone:
            _drop(watch, copies, place)


@inlined
def read_line(
    machine: Machine, core: Core, warp: Warp, footprint: Footprint, lane: int, line: int, size: int
) -> None:
    copies = _set_of(machine.defects, core.index, line)
    places = _places(copies, line)
    if places & copies.outdated != 0:
        _read_outdated(machine, core, warp, footprint, line, size)
        places = _places(copies, line)
    copies.hits += 1
    if places & copies.recent == 0:
        _fetch(machine, core, warp, lane, copies, line)


@inlined
def has_copies(watch: DefectWatch, line: int) -> bool:
    """False only if no core has one."""
    return watch.copy_filter[_hash(watch, line)] != 0


@inlined
def concerns_copies(watch: DefectWatch, core: int, line: int) -> bool:
    """Whether a core's store may do more than change memory and its own, equal, copies."""
    if not has_copies(watch, line):
        return False
    copies = _set_of(watch, core, line)
    places = _places(copies, line)
    return places & copies.outdated != 0 or watch.copy_filter[_hash(watch, line)] != count_bits(places)


@outlined
def _outdate(machine: Machine, core: int, line: int) -> int:
    """Give a core's copies of a line words of their own. Returns their places."""
    watch = machine.defects
    copies = _set_of(watch, core, line)
    places = _places(copies, line)
    for place in set_bits(places & ~copies.outdated):
        words = _words(watch, core, line, place)
        for index in range(1 << (watch.line_shift - 2)):
            words[index].value = global_word(machine, (line << watch.line_shift) + 4 * index)
            words[index].topic = 0
    copies.outdated |= places
    return places


@inlined
def is_held_elsewhere(machine: Machine, own_core: int, line: int) -> bool:
    found = False
    for core in range(machine.core_count):
        found |= core != own_core and _places(_set_of(machine.defects, core, line), line) != 0
    return found


@inlined
def has_outdated_copy(watch: DefectWatch, core: int, line: int) -> bool:
    copies = _set_of(watch, core, line)
    return _places(copies, line) & copies.outdated != 0


@outlined
def write_past_copies(machine: Machine, own_core: int, address: int, value: int, size: int) -> None:
    """The watch's `later` access is about to store. It reaches only the copies of `own_core`, if any."""
    watch = machine.defects
    line, bits, shifted = address >> watch.line_shift, bits_of(address, size), value << 8 * (address & 3)
    is_change = (global_word(machine, address) ^ shifted) & bits != 0
    for core in range(machine.core_count):
        if core == own_core:
            copies = _set_of(watch, core, line)
            for place in set_bits(_places(copies, line) & copies.outdated):
                word = _word(watch, core, place, address)
                word.value = word.value & ~bits | shifted & bits
        elif is_change and watch.has.stale_line:
            for place in set_bits(_outdate(machine, core, line)):
                word = _word(watch, core, place, address)
                word.topic = Topic.STALE_READ
                word.store = watch.later


@inlined
def recall_fetch(watch: DefectWatch, core: int, line: int) -> None:
    """Put the load that last fetched a line in the watch's `fetch`."""
    watch.fetch.cycle = -1
    for place in set_bits(_places(_set_of(watch, core, line), line)):
        fetch = watch.cores[core].loads[_set_number(watch, line) * COPIES + place]
        if fetch.cycle > watch.fetch.cycle:
            watch.fetch = fetch


@rare
def spoil_byte(machine: Machine, core: int, address: int, topic: int, store: Sighting) -> None:
    """A core's copy has some other value in this byte than `store` was to leave there."""
    watch = machine.defects
    bits = bits_of(address, 1)
    for place in set_bits(_outdate(machine, core, address >> watch.line_shift)):
        word = _word(watch, core, place, address)
        if (word.value ^ global_word(machine, address)) & bits == 0:
            word.value ^= bits
            word.topic = topic
            word.store = store
