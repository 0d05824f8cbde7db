"""What the watch sees of an access as it takes effect, in a timed or a functional run."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import highest_bit, lowest_bit, set_bits
from simt.engine.native.vectors import equal, load, splat
from simt.engine.observers.defects.copies import (
    bits_of,
    concerns_copies,
    global_word,
    has_copies,
    has_outdated_copy,
    is_held_elsewhere,
    read_line,
    write_past_copies,
)
from simt.engine.observers.defects.late import pass_late_accesses
from simt.engine.observers.defects.muon.flushes import watch_flush_registers
from simt.engine.observers.defects.muon.lines import read_held_line, write_held_line
from simt.engine.observers.defects.reports import report, sight_dma, sight_warp
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.memory import access_bytes, global_line_starts, window_offset
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, Footprint, MicroOp
from simt.engine.state.sanitizer import NO_CORE, Topic
from simt.engine.state.wgmma import OPERAND_BYTES
from simt.target.addresses import CONSOLE_SLOTS
from simt.target.isa.ops import Kind


@outlined
def _watch_global_load(machine: Machine, core: Core, warp: Warp, footprint: Footprint, size: int) -> None:
    previous = -1
    for lane in set_bits(global_line_starts(machine, footprint, machine.defects.line_shift)):
        line = footprint.addresses[lane] >> machine.defects.line_shift
        if line != previous:
            read_line(machine, core, warp, footprint, lane, line, size)
        previous = line


@inlined
def _lanes_of_first_line(machine: Machine, footprint: Footprint, lanes: int) -> int:
    shift = machine.muon_defects.line_shift
    line, same = splat(footprint.addresses[lowest_bit(lanes)] >> shift), 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        same |= equal(load(footprint.addresses + first) >> shift, line) << first
    return same & lanes


@outlined
def _watch_held_lines(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint
) -> None:
    left = footprint.lanes
    while left != 0:
        lanes, lane = _lanes_of_first_line(machine, footprint, left), lowest_bit(left)
        left ^= lanes
        if micro_op.kind == Kind.LOAD:
            read_held_line(machine, core, warp, footprint, lane, access_bytes(micro_op.op))
        elif window_offset(footprint.addresses[lane]) - machine.window_bytes >= CONSOLE_SLOTS:
            write_held_line(machine, core, warp, micro_op, footprint, lanes)


@inlined
def watch_load(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    if footprint.lanes != footprint.shared_lanes and machine.defects.keeps_copies:
        _watch_global_load(machine, core, warp, footprint, access_bytes(micro_op.op))
    elif footprint.lanes != footprint.shared_lanes and machine.muon_defects.holds_lines:
        _watch_held_lines(machine, core, warp, micro_op, footprint)


@outlined
def _check_bytes(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """The coalescer keeps a word's lowest lane. Another's bytes are lost, unless memory has them already."""
    watch, size = machine.defects, access_bytes(micro_op.op)
    lanes = footprint.lanes & ~footprint.shared_lanes
    for lane in set_bits(lanes):
        address = footprint.addresses[lane]
        kept = first_here = lane
        for lower in set_bits(lanes & ((1 << lane) - 1)):
            if footprint.addresses[lower] >> 2 == address >> 2:
                kept = min(kept, lower)
                first_here = min(first_here, lower if footprint.addresses[lower] == address else lane)
        if (
            kept == lane
            or first_here != lane
            or window_offset(address) - machine.window_bytes < CONSOLE_SLOTS
        ):
            continue
        value = read_lane(machine, warp, micro_op.rs2, lane) << 8 * (address & 3)
        if (value ^ global_word(machine, address)) & bits_of(address, size) != 0:
            sight_warp(watch.earlier, machine, core, warp, kept, True)
            sight_warp(watch.later, machine, core, warp, lane, True)
            report(machine, Topic.LOST_BYTES, address)
            return


@outlined
def _write_line(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint, line: int
) -> None:
    watch = machine.defects
    if not (has_outdated_copy(watch, core.index, line) or is_held_elsewhere(machine, core.index, line)):
        return
    lanes = footprint.lanes
    while lanes != 0:
        lane = highest_bit(lanes)  # the lowest wins
        lanes ^= 1 << lane
        address = footprint.addresses[lane]
        if address >> watch.line_shift == line:
            sight_warp(watch.later, machine, core, warp, lane, True)
            value = read_lane(machine, warp, micro_op.rs2, lane)
            write_past_copies(machine, core.index, address, value, access_bytes(micro_op.op))


@outlined
def _watch_global_store(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint
) -> None:
    watch = machine.defects
    if access_bytes(micro_op.op) != 4 and watch.has.lost_bytes:
        _check_bytes(machine, core, warp, micro_op, footprint)
    if machine.muon_defects.holds_lines:
        _watch_held_lines(machine, core, warp, micro_op, footprint)
    elif watch.keeps_copies:
        previous = -1
        for lane in set_bits(global_line_starts(machine, footprint, machine.defects.line_shift)):
            line = footprint.addresses[lane] >> watch.line_shift
            if line != previous and concerns_copies(watch, core.index, line):
                _write_line(machine, core, warp, micro_op, footprint, line)
            previous = line


@inlined
def watch_store(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """Runs before the store, while memory has the old values."""
    if footprint.lanes != footprint.shared_lanes:
        _watch_global_store(machine, core, warp, micro_op, footprint)
    elif (
        machine.is_muon
        and window_offset(footprint.addresses[highest_bit(footprint.lanes | 1)]) >= machine.printing_end
    ):
        watch_flush_registers(machine, core, footprint)


@inlined
def watch_wgmma(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """It reads its operands past every LSU, its own core's too."""
    cluster = machine.clusters[core.cluster]
    for side in range(2 * cluster.has_late_accesses):
        start = read_lane(machine, warp, micro_op.rs2 if side else micro_op.rs1, 0)
        sight_warp(machine.defects.later, machine, core, warp, 0, False)
        pass_late_accesses(machine, cluster, NO_CORE, start, start + OPERAND_BYTES)


@outlined
def watch_dma_store(
    machine: Machine, unit: Gemmini, command: Command, start: int, count: int, size: int
) -> None:
    """Runs before the elements in `unit.row` go to global memory."""
    watch = machine.defects
    for x in range(count):
        address = start + x * size
        if has_copies(watch, address >> watch.line_shift):
            sight_dma(watch.later, machine, unit, command, True)
            write_past_copies(machine, NO_CORE, address, unit.row[x], size)
