"""What it takes, beyond a fence, for another core or a unit to see a store on hardware with the defects.

A fence must be known to have ended. Stores that can have backed up in the L1 must also have been followed,
in each of their banks, by a load that missed. A pause can stand for either.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Array
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sanitizer.visits import actor_index, clock_entry, report_pair, serial_of
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.machine import Machine
from simt.engine.state.memory import Footprint
from simt.engine.state.sanitizer import (
    NO_CORE,
    RUNTIME_MARK,
    SILENT_MARK,
    WRITE_MARK,
    Actor,
    Clock,
    Record,
    Sanitizer,
    Topic,
)

PAUSE_INSTRUCTIONS = 24  # in a row with no access or barrier: 144 cycles at the least
_MOST_QUEUED = 64  # about as many of a core's requests fit between its LSU and the L2's arrays


@outlined
def end_fences(machine: Machine, core: int, source: Array[int], target: Array[int]) -> None:
    """Something has come out of a core's LSU behind the fences that the clocks in `source` know of."""
    sanitizer = machine.sanitizer
    if sanitizer.follows_handovers:
        first = sanitizer.cores[core].actors[0].index
        for index in range(first, first + machine.warp_count):
            entry = clock_entry(sanitizer, Clock.DRAINED, index)
            target[entry] = max(target[entry], source[index])


@outlined
def outlast_backlogs(machine: Machine, actor: Actor) -> None:
    """The warp has paused. That is long enough for fenced stores, unless the L2 serves them one by one."""
    sanitizer = machine.sanitizer
    first = actor.index - actor.index % sanitizer.reach
    for index in range(first, first + sanitizer.reach):
        writer, entry = sanitizer.actors[index], clock_entry(sanitizer, Clock.LANDED, index)
        is_open = actor.clocks[entry] < min(writer.backlog_until, actor.clocks[index])
        if is_open and writer.jammed_at <= actor.clocks[entry]:
            actor.clocks[entry] = actor.clocks[index]
            actor.lessons += 1


@inlined
def serve_burst(sanitizer: Sanitizer, actor: Actor) -> None:
    """The L2 takes at least one request in the time that a warp needs for an instruction."""
    actor.burst -= 1
    entry = clock_entry(sanitizer, Clock.LANDED, actor.index)
    if actor.burst == 0 and actor.jammed_at <= actor.clocks[entry] < actor.backlog_until:
        actor.landed_at = actor.clocks[entry] = actor.written_at
        actor.lessons += 1


@outlined
def count_stores(machine: Machine, actor: Actor, footprint: Footprint) -> None:
    """The bus backs up once the L2's entries, or the queues of those whose set is wanted again, are full."""
    sanitizer = machine.sanitizer
    watch, previous = sanitizer.cores[actor.core], -1
    for lane in set_bits(footprint.lanes & ~footprint.shared_lanes):
        address = footprint.addresses[lane]
        line = address >> sanitizer.line_shift
        if line == previous or sanitizer.stack_bottom <= address < sanitizer.stack_top:
            continue
        previous = line
        if actor.burst == 0:
            actor.burst_from = sanitizer.serial
        actor.burst = min(actor.burst + 1, _MOST_QUEUED)
        actor.written_banks |= 1 << (line & machine.defects.bank_mask)
        actor.written_at = sanitizer.serial
        l2_line = address >> machine.l2.line_shift
        rival = watch.l2_lines[l2_line & sanitizer.l2_set_mask]
        watch.write_requests += 1
        watch.l2_lines[l2_line & sanitizer.l2_set_mask] = watch.write_requests << 32 | l2_line
        is_recent = rival >> 32 > max(watch.write_requests - _MOST_QUEUED, watch.requests_at_barrier)
        if is_recent and rival & WORD_MASK != l2_line:
            watch.set_conflicts += 1
            if watch.set_conflicts > machine.l2.entry_count:
                actor.jammed_at = sanitizer.serial
        if actor.burst > machine.l2.entry_count or actor.jammed_at == sanitizer.serial:
            if actor.backlog_until <= actor.landed_at:
                actor.backlog_from = actor.burst_from
            actor.backlog_until = sanitizer.serial


@outlined
def note_miss(machine: Machine, actor: Actor, line: int) -> None:
    """A load that must miss follows, through its bank, those of its core's stores that its warp knows of."""
    sanitizer = machine.sanitizer
    bank = 1 << (line & machine.defects.bank_mask)
    for index in range(machine.warp_count):
        writer = sanitizer.cores[actor.core].actors[index]
        known = actor.clocks[clock_entry(sanitizer, Clock.QUEUED, writer.index)]
        if writer.written_banks & bank != 0 and (writer.index == actor.index or writer.written_at <= known):
            writer.written_banks ^= bank
            if actor.flushing == 0:
                actor.flush_from = sanitizer.serial
            actor.flushing |= 1 << index
            actor.flush_until = sanitizer.serial


@outlined
def end_flush(machine: Machine, actor: Actor, is_behind_fence: bool) -> None:
    """If the warp has waited for those loads, the stores before them are in the L2."""
    sanitizer = machine.sanitizer
    if not (is_behind_fence and actor.clocks[actor.index] >= actor.flush_until):
        for register in range(1, sanitizer.register_count):
            if actor.flush_from <= actor.loading[register] <= actor.flush_until:
                return
    for index in set_bits(actor.flushing):
        writer = sanitizer.cores[actor.core].actors[index]
        if writer.written_banks == 0:
            writer.landed_at = actor.clocks[clock_entry(sanitizer, Clock.LANDED, writer.index)] = (
                writer.written_at
            )
            writer.burst = 0
            actor.lessons += 1
    actor.flushing = 0


@outlined
def check_handover(machine: Machine, earlier: Record, is_shared: bool) -> None:
    """The visit conflicts with an earlier access, which a fence was to complete."""
    sanitizer = machine.sanitizer
    visit, serial = sanitizer.visit, serial_of(earlier.stamp)
    other = sanitizer.actors[actor_index(earlier.stamp)]
    is_harmless = earlier.stamp & SILENT_MARK != 0 or (earlier.stamp | visit.record.stamp) & RUNTIME_MARK != 0
    if is_harmless or other.core == NO_CORE or other.core == visit.actor.core:
        return
    if (
        machine.defects.has.fence_then_bar
        and serial > visit.clocks[clock_entry(sanitizer, Clock.DRAINED, other.index)]
    ):
        report_pair(machine, Topic.FENCE_THEN_BAR, earlier)
    elif (
        not is_shared
        and earlier.stamp & WRITE_MARK != 0
        and other.backlog_from <= serial <= other.backlog_until
        and serial > visit.clocks[clock_entry(sanitizer, Clock.LANDED, other.index)]
    ):
        report_pair(machine, Topic.STORE_IN_FLIGHT, earlier)
