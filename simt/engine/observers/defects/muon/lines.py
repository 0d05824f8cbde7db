"""The bytes that each core's write-back L0 and the L1 behind it would hold, where memory has others."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.observers.defects.copies import bits_of, global_word
from simt.engine.observers.defects.reports import report, sight_warp
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.memory import access_bytes, word_index
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import PAGE_BITS, Footprint, MicroOp
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.defects import HeldLine, HeldWord, MuonWatch
from simt.engine.state.sanitizer import Poll, Topic

_IDLE_POLLS = 4  # hits in a row, after which a polling loop evidently does not drop its line


@inlined
def _place_of(watch: MuonWatch, core: int, line: int) -> int:
    first = (line & watch.set_mask) * watch.ways
    for place in range(first, first + watch.ways):
        if watch.cores[core].lines[place].tag == line + 1:
            return place
    return NONE


@inlined
def _held(watch: MuonWatch, core: int, line: int) -> HeldLine:
    return watch.cores[core].lines[_place_of(watch, core, line)]


@inlined
def _word_count(watch: MuonWatch) -> int:
    return 1 << (watch.line_shift - 2)


@inlined
def _word_at(machine: Machine, held: HeldLine, address: int) -> HeldWord:
    return _kept_word(machine, held, address >> 2 & (_word_count(machine.muon_defects) - 1))


@inlined
def _address_of(watch: MuonWatch, held: HeldLine, index: int) -> int:
    return ((held.tag - 1) << watch.line_shift) + 4 * index


@inlined
def _other_writer(machine: Machine, own_core: int, line: int) -> int:
    """Another core that has the line dirty, or `NONE`."""
    watch = machine.muon_defects
    for core in range(machine.core_count):
        if core != own_core and _place_of(watch, core, line) != NONE and _held(watch, core, line).is_dirty:
            return core
    return NONE


@inlined
def _cached_word(machine: Machine, held: HeldLine, index: int) -> int:
    if held.is_outdated:
        return held.words[index].value
    return global_word(machine, _address_of(machine.muon_defects, held, index))


@inlined
def _kept_word(machine: Machine, held: HeldLine, index: int) -> HeldWord:
    """A dirty line keeps what the L1 has of a word only from when that is needed: before memory changes."""
    word = held.words[index]
    if word.dirtying != held.dirtying:
        word.dirtying = held.dirtying
        word.below = global_word(machine, _address_of(machine.muon_defects, held, index))
        word.own_bits = 0
    return word


@outlined
def has_unflushed_bytes(machine: Machine, held: HeldLine) -> bool:
    differing = 0
    for index in range(_word_count(machine.muon_defects) * held.is_dirty):
        differing |= _cached_word(machine, held, index) ^ _kept_word(machine, held, index).below
    return differing != 0


@rare
def _overwrite_others(machine: Machine, core: int, held: HeldLine) -> None:
    """The whole line is written back. What it wipes out is lost, unless a dirty copy is still to come."""
    watch, line = machine.muon_defects, held.tag - 1
    writer = _other_writer(machine, core, line)
    for index in range(_word_count(watch)):
        value, address = _cached_word(machine, held, index), _address_of(watch, held, index)
        if writer != NONE:
            _kept_word(machine, _held(watch, writer, line), index).below = value
        elif value != global_word(machine, address) and machine.defects.has.false_sharing:
            machine.defects.earlier = held.words[index].store
            machine.defects.later = held.last_store
            report(machine, Topic.FALSE_SHARING, address)


@inlined
def drop_line(machine: Machine, core: int, held: HeldLine) -> None:
    own = machine.muon_defects.cores[core]
    if held.is_dirty and (held.is_outdated or _other_writer(machine, core, held.tag - 1) != NONE):
        _overwrite_others(machine, core, held)
    if own.awaited_line == held.tag:
        own.awaited_line = 0
    held.tag = 0
    held.is_dirty = held.is_outdated = held.was_skipped = False


@outlined
def _fetch(machine: Machine, core: Core, warp: Warp, lane: int, line: int, is_write: bool) -> None:
    watch = machine.muon_defects
    own = watch.cores[core.index]
    own.next_way = (own.next_way + 1) & (watch.ways - 1)
    held = own.lines[(line & watch.set_mask) * watch.ways + own.next_way]
    drop_line(machine, core.index, held)
    held.tag = line + 1
    held.polls = 0
    sight_warp(held.fetch, machine, core, warp, lane, is_write)
    writer = _other_writer(machine, core.index, line)
    if writer != NONE:
        held.is_outdated = True
        newer = _held(watch, writer, line)
        for index in range(_word_count(watch)):
            held.words[index].value = _kept_word(machine, newer, index).below
            held.words[index].store = newer.words[index].store


@inlined
def _bring(machine: Machine, core: Core, warp: Warp, lane: int, line: int, is_write: bool) -> HeldLine:
    place = _place_of(machine.muon_defects, core.index, line)
    if place == NONE:
        _fetch(machine, core, warp, lane, line, is_write)
        place = _place_of(machine.muon_defects, core.index, line)
    return machine.muon_defects.cores[core.index].lines[place]


@inlined
def _see_flag(machine: Machine, held: HeldLine, writer: int) -> None:
    """On the hardware the loop goes on until it has the whole line anew, which the writer must let out."""
    watch = machine.muon_defects
    if not held.is_dirty:
        held.is_outdated = False
    if writer != NONE:
        owing = watch.cores[writer]
        owing.awaited_line = held.tag
        owing.awaited_store = machine.defects.earlier
        owing.awaiting_poll = machine.defects.later


@rare
def _outdate(machine: Machine, held: HeldLine) -> None:
    for index in range(_word_count(machine.muon_defects)):
        _kept_word(machine, held, index).value = _cached_word(machine, held, index)
    held.is_outdated = True


@inlined
def _win_race(machine: Machine, word: HeldWord, address: int, bits: int) -> None:
    """With no fence or barrier since its own store, a core means to read that, as it does on the hardware.

    So that store counts as the later one. Cores that run the same test on the same data rely on this.
    """
    watch = machine.muon_defects
    for core in range(machine.core_count):
        if _place_of(watch, core, address >> watch.line_shift) != NONE:
            _outdate(machine, _held(watch, core, address >> watch.line_shift))
    words = machine.pages[address >> PAGE_BITS].words
    words[word_index(address)] = words[word_index(address)] & ~bits | word.value & bits


@rare
def _read_outdated(
    machine: Machine, core: Core, warp: Warp, footprint: Footprint, held: HeldLine, size: int
) -> None:
    watch, seen, line = machine.muon_defects, machine.defects, held.tag - 1
    for lane in set_bits(footprint.lanes):
        address = footprint.addresses[lane]
        word = _word_at(machine, held, address)
        intended, bits = global_word(machine, address), bits_of(address, size)
        if address >> watch.line_shift != line or (word.value ^ intended) & bits == 0:
            continue
        if held.is_dirty and word.own_era == watch.era and bits & ~word.own_bits == 0 and seen.has.stale_line:
            _win_race(machine, word, address, bits)
            continue
        seen.fetch = held.fetch
        seen.earlier = word.store
        sight_warp(seen.later, machine, core, warp, lane, False)
        topic, writer = Topic.STALE_READ, _other_writer(machine, core.index, line)
        if (
            writer != NONE
            and (_word_at(machine, _held(watch, writer, line), address).below ^ intended) & bits
        ):
            topic = Topic.SKIPPED_LINE if _held(watch, writer, line).was_skipped else Topic.UNFLUSHED_STORE
        if topic == Topic.SKIPPED_LINE:
            seen.fetch = watch.cores[writer].flusher
        elif not seen.has.stale_line:
            continue
        if report(machine, topic, address) == Poll.WITH_LOADS:
            if held.polls >= _IDLE_POLLS:
                report(machine, Topic.STALE_POLL, address)
            _see_flag(machine, held, writer)
        return


@inlined
def read_held_line(
    machine: Machine, core: Core, warp: Warp, footprint: Footprint, lane: int, size: int
) -> None:
    watch = machine.muon_defects
    line = footprint.addresses[lane] >> watch.line_shift
    held = _bring(machine, core, warp, lane, line, False)
    held.polls += held.fetch.pc == warp.pc and held.fetch.warp == warp.index
    if held.is_outdated:
        _read_outdated(machine, core, warp, footprint, held, size)


@inlined
def _make_dirty(machine: Machine, core: int, held: HeldLine) -> None:
    watch = machine.muon_defects
    writer = _other_writer(machine, core, held.tag - 1)
    held.is_dirty = True
    held.dirtying += 1
    for index in range(_word_count(watch) * (writer != NONE)):
        _kept_word(machine, held, index).below = _kept_word(
            machine, _held(watch, writer, held.tag - 1), index
        ).below


@inlined
def _note_changes(
    machine: Machine,
    warp: Warp,
    micro_op: MicroOp,
    footprint: Footprint,
    lanes: int,
    held: HeldLine,
    is_own: bool,
) -> None:
    """Blame the watch's `later` store for the words that it changes."""
    watch, size = machine.muon_defects, access_bytes(micro_op.op)
    for lane in set_bits(lanes):
        address = footprint.addresses[lane]
        value = read_lane(machine, warp, micro_op.rs2, lane) << 8 * (address & 3)
        word, bits = _word_at(machine, held, address), bits_of(address, size)
        if is_own:
            word.own_bits = word.own_bits * (word.own_era == watch.era) | bits
            word.own_era = watch.era
        if (value ^ global_word(machine, address)) & bits != 0:
            word.store = machine.defects.later
            word.store.lane = lane


@rare
def _write_outdated(
    machine: Machine, warp: Warp, micro_op: MicroOp, footprint: Footprint, lanes: int, held: HeldLine
) -> None:
    for lane in range(machine.lanes - 1, -1, -1):  # the lowest wins
        if lanes >> lane & 1 != 0:
            address = footprint.addresses[lane]
            word, bits = (
                _word_at(machine, held, address),
                bits_of(address, access_bytes(micro_op.op)),
            )
            value = read_lane(machine, warp, micro_op.rs2, lane) << 8 * (address & 3)
            word.value = word.value & ~bits | value & bits


@outlined
def write_held_line(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint, lanes: int
) -> None:
    """These lanes, which share a line, are about to store."""
    watch, lane = machine.muon_defects, lowest_bit(lanes)
    line = footprint.addresses[lane] >> watch.line_shift
    held = _bring(machine, core, warp, lane, line, True)
    if not held.is_dirty:
        _make_dirty(machine, core.index, held)
    held.was_skipped = False
    sight_warp(machine.defects.later, machine, core, warp, lane, True)
    held.last_store = machine.defects.later
    if held.is_outdated:
        _write_outdated(machine, warp, micro_op, footprint, lanes, held)
    for index in range(machine.core_count):
        if _place_of(watch, index, line) != NONE:
            copy = _held(watch, index, line)
            if index != core.index and not copy.is_outdated:
                _outdate(machine, copy)
            _note_changes(machine, warp, micro_op, footprint, lanes, copy, index == core.index)


@inlined
def is_unflushed(machine: Machine, address: int) -> bool:
    """Whether the DMA would read an old value of this word."""
    watch = machine.muon_defects
    writer = _other_writer(machine, NONE, address >> watch.line_shift)
    if writer == NONE:
        return False
    word = _word_at(machine, _held(watch, writer, address >> watch.line_shift), address)
    return word.below != global_word(machine, address)


@inlined
def outdate_copies(machine: Machine, address: int) -> None:
    """The watch's `later` store, which passes no L0, is about to change this word."""
    watch = machine.muon_defects
    for core in range(machine.core_count):
        if _place_of(watch, core, address >> watch.line_shift) != NONE:
            held = _held(watch, core, address >> watch.line_shift)
            _outdate(machine, held)
            _word_at(machine, held, address).store = machine.defects.later
