"""The quick way through a load: most lanes read a word with the same past as that of the lane before."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sanitizer.blocks import is_watched
from simt.engine.observers.sanitizer.races import remember
from simt.engine.observers.sanitizer.shadow import global_block, row_at, shared_block, word_in_block
from simt.engine.observers.sanitizer.visits import actor_index, aim_visit, lane_of, serial_of
from simt.engine.semantics.memory import page_at, window_offset, word_index
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import WHOLE_WORD, Footprint
from simt.engine.state.sanitizer import BLOCK_BITS, BYTES_MASK, LANE_SHIFT, MARGINS, RUNTIME_MARK
from simt.target.addresses import CONSOLE_SLOTS


@inlined
def _in_shared(machine: Machine, core: Core, footprint: Footprint, lanes: int, low: int, high: int) -> int:
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    block = shared_block(sanitizer, sanitizer.cores[core.index], window_offset(visit.address))
    if block.writes == 0 or block.byte_writes != 0:
        return lanes
    writes, reads = row_at(block.writes), row_at(block.reads[visit.actor.row])
    written = page_at(machine, core, visit.address).written
    clocks, row_bit = visit.clocks + sanitizer.settled, 1 << (visit.actor.row & 63)
    pc, cycle = visit.record.pc, visit.record.cycle
    stamp = visit.record.stamp - (lane_of(visit.record.stamp) << LANE_SHIFT)
    judged = writes[word_in_block(visit.address)].stamp - (lane_of(visit.record.stamp) << LANE_SHIFT)
    for lane in set_bits(lanes):
        address = footprint.addresses[lane]
        word = word_in_block(address)
        store = writes[word].stamp
        is_settled = store - (lane << LANE_SHIFT) == judged or serial_of(store) <= clocks[actor_index(store)]
        if not (low <= address < high and is_settled and written[word_index(address)] == WHOLE_WORD):
            break
        read = reads[word]
        read.stamp = stamp | lane << LANE_SHIFT
        read.pc = pc
        read.cycle = cycle
        block.readers[word] |= row_bit
        lanes &= lanes - 1
    return lanes


@inlined
def _in_global(machine: Machine, footprint: Footprint, lanes: int, low: int, high: int) -> int:
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    block = global_block(sanitizer, visit.address)
    if block.byte_writes != 0:
        return lanes
    for lane in set_bits(lanes):
        address = footprint.addresses[lane]
        if not low <= address < high:
            break
        if block.writes != 0:
            store = row_at(block.writes)[word_in_block(address)].stamp
            if store != 0 and actor_index(store) != visit.actor.index:
                break
        aim_visit(sanitizer, lane, address, 4)
        remember(sanitizer, block, word_in_block(address), visit.record, False)
        lanes &= lanes - 1
    return lanes


@inlined
def read_neighbours(machine: Machine, core: Core, footprint: Footprint, lanes: int) -> int:
    """Record the next lanes that the visit's checks have already answered for. Returns the rest."""
    visit = machine.sanitizer.visit
    region = visit.actor.region
    is_whole_word = visit.record.stamp & (BYTES_MASK | RUNTIME_MARK) == WHOLE_WORD
    if not is_whole_word or region.zone in MARGINS or visit.actor.overflowed_lanes != 0:
        return lanes
    offset = window_offset(visit.address)
    size = 1 << (BLOCK_BITS if offset < machine.shared_bytes else machine.sanitizer.line_shift)
    low = max(region.start, visit.address & -size)
    high = min(region.end, (visit.address & -size) + size)
    if offset < machine.shared_bytes:
        return _in_shared(machine, core, footprint, lanes, low, high)
    is_plain = not is_watched(machine.sanitizer) and machine.sanitizer.cores[core.index].exposed_copies == 0
    if offset >= machine.window_bytes + CONSOLE_SLOTS and is_plain:
        return _in_global(machine, footprint, lanes, low, high)
    return lanes
