"""Takes a warp's load or store through the checks, lane by lane."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.observers.defects.muon.flushes import flushed_core
from simt.engine.observers.sanitizer.blocks import check_turn_of_read, check_turn_of_write, is_watched
from simt.engine.observers.sanitizer.bounds import check_anchor, check_margins, check_stack
from simt.engine.observers.sanitizer.gemmini_senders import check_register_store
from simt.engine.observers.sanitizer.handover import count_stores, end_flush
from simt.engine.observers.sanitizer.muon_order import end_access
from simt.engine.observers.sanitizer.neighbours import read_neighbours
from simt.engine.observers.sanitizer.races import check_read, check_write
from simt.engine.observers.sanitizer.shadow import global_block, reserve, shared_block
from simt.engine.observers.sanitizer.stale import cache_line, check_line_writers, forget_lines, write_through
from simt.engine.observers.sanitizer.visits import aim_visit, begin_visit, report
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.memory import access_bytes, locate, page_at, window_offset, word_index
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp, Pattern
from simt.engine.state.muon.caches import NONE
from simt.engine.state.sanitizer import BYTES_MASK, NO_CORE, WRITE_MARK, Actor, Topic
from simt.target.addresses import CONSOLE_SLOTS


@inlined
def read_word(machine: Machine, core: Core) -> None:
    """Check the visit as a read. Devices and the console, which lie past shared memory, have no shadow."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    watch = sanitizer.cores[core.index]
    offset = window_offset(visit.address)
    reserve(machine)
    if offset < machine.shared_bytes:
        written = page_at(machine, core, visit.address).written[word_index(visit.address)]
        if visit.record.stamp & BYTES_MASK & ~written != 0:
            report(machine, Topic.UNINITIALIZED, 0)
        check_read(machine, shared_block(sanitizer, watch, offset), True)
    elif offset >= machine.window_bytes + CONSOLE_SLOTS:
        block = global_block(sanitizer, visit.address)
        if is_watched(sanitizer):
            check_turn_of_read(machine, block)
        check_read(machine, block, False)
        if visit.actor.core != NO_CORE:
            cache_line(machine, watch, block)


@inlined
def write_word(machine: Machine, core: Core, changed: int) -> None:
    sanitizer = machine.sanitizer
    offset = window_offset(sanitizer.visit.address)
    reserve(machine)
    if offset < machine.shared_bytes:
        check_write(machine, shared_block(sanitizer, sanitizer.cores[core.index], offset), changed, True)
    elif offset >= machine.window_bytes + CONSOLE_SLOTS:
        block = global_block(sanitizer, sanitizer.visit.address)
        if is_watched(sanitizer):
            check_turn_of_write(machine, block, changed)
        if machine.is_muon and sanitizer.visit.address >> sanitizer.line_shift != sanitizer.written_line:
            sanitizer.written_line = sanitizer.visit.address >> sanitizer.line_shift
            check_line_writers(machine, sanitizer.cores[core.index], block, changed)
            cache_line(machine, sanitizer.cores[core.index], block)
        if machine.is_muon and changed != 0:
            sanitizer.visit.actor.last_change = sanitizer.visit.record
        check_write(machine, block, changed, False)
        if machine.defects.has.store_behind_miss and sanitizer.visit.actor.core != NO_CORE:
            write_through(sanitizer, sanitizer.cores[core.index])
    elif machine.rules.has_shared_space and flushed_core(machine, offset) != NONE:
        flushed = machine.clusters[core.cluster].cores[flushed_core(machine, offset)]
        forget_lines(sanitizer, sanitizer.cores[flushed.index])


@inlined
def _begin(machine: Machine, actor: Actor, micro_op: MicroOp, footprint: Footprint) -> None:
    sanitizer = machine.sanitizer
    sanitizer.visit.completion = 0
    if footprint.lanes != footprint.shared_lanes:
        actor.global_at = sanitizer.serial
        sanitizer.visit.completion = sanitizer.global_completion
    check_anchor(machine, actor, micro_op, footprint)


@inlined
def _is_in_bounds(machine: Machine, core: Core, warp: Warp, actor: Actor, lane: int) -> bool:
    """An access that is out of bounds gets no other report, as those would only be its consequences."""
    if actor.overflowed_lanes >> lane & 1 != 0 and not check_stack(machine, core, warp, lane):
        return False
    return check_margins(machine, core)


@outlined
def check_load(
    machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int, footprint: Footprint
) -> None:
    sanitizer = machine.sanitizer
    begin_visit(machine, actor, pc, sanitizer.cores[core.index].runtime_mark)
    actor.loading[micro_op.rd] = sanitizer.serial
    _begin(machine, actor, micro_op, footprint)
    size = access_bytes(micro_op.op)
    lanes = footprint.lanes
    while lanes != 0:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        aim_visit(sanitizer, lane, footprint.addresses[lane], size)
        if _is_in_bounds(machine, core, warp, actor, lane):
            read_word(machine, core)
            if lanes != 0:
                lanes = read_neighbours(machine, core, footprint, lanes)
    if machine.is_muon:
        end_access(machine, actor, micro_op, footprint)
    if micro_op.rd == 0:
        report(machine, Topic.LOAD_TO_ZERO, 0)


@inlined
def changed_bytes(machine: Machine, core: Core, address: int, value: int, size: int) -> int:
    """A bit for each byte of a word that a store is about to change."""
    old = page_at(machine, core, address).words[word_index(address)]
    difference = (old ^ value << 8 * (address & 3)) & ((1 << 8 * size) - 1) << 8 * (address & 3)
    changed = 0
    for byte in range(4):
        changed |= (difference >> 8 * byte & 0xFF != 0) << byte
    return changed


@outlined
def _compare_lanes(machine: Machine, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """Note lanes of one store that write different values to one address."""
    size = access_bytes(micro_op.op)
    for lane in set_bits(warp.mask):
        address = footprint.addresses[lane]
        for lower in set_bits(warp.mask & ((1 << lane) - 1)):
            if footprint.addresses[lower] != address:
                continue
            aim_visit(machine.sanitizer, lane, address, size)
            difference = read_lane(machine, warp, micro_op.rs2, lane)
            difference ^= read_lane(machine, warp, micro_op.rs2, lower)
            if difference & ((1 << 8 * size) - 1) != 0:
                report(machine, Topic.LANE_CONFLICT, 0)
            break


@outlined
def check_store(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp) -> None:
    """Runs before the store, while memory has the old values."""
    sanitizer = machine.sanitizer
    footprint = sanitizer.footprint
    if not locate(machine, core, warp, micro_op, footprint):
        check_register_store(machine, core, warp, actor)
        return
    begin_visit(machine, actor, warp.pc, WRITE_MARK | sanitizer.cores[core.index].runtime_mark)
    if actor.flushing != 0:
        end_flush(machine, actor, True)
    if machine.defects.has.store_in_flight:
        count_stores(machine, actor, footprint)
    actor.stored_at = sanitizer.serial
    _begin(machine, actor, micro_op, footprint)
    size = access_bytes(micro_op.op)
    previous = sanitizer.written_line = -1
    is_ascending = is_descending = True
    for lane in set_bits(footprint.lanes):
        address = footprint.addresses[lane]
        aim_visit(sanitizer, lane, address, size)
        if _is_in_bounds(machine, core, warp, actor, lane):
            value = read_lane(machine, warp, micro_op.rs2, lane)
            write_word(machine, core, changed_bytes(machine, core, address, value, size))
        is_ascending &= address >> 2 > previous >> 2
        is_descending &= address >> 2 < previous >> 2 or previous < 0
        previous = address
    if footprint.pattern == Pattern.SINGLE or not (is_ascending or is_descending):
        _compare_lanes(machine, warp, micro_op, footprint)
    if machine.is_muon:
        end_access(machine, actor, micro_op, footprint)
