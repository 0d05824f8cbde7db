"""Gemmini's accesses. Each has the serial number of its command, and knows what the sender knew then."""

from simt.engine.gemmini.basics import ACCUMULATES, SKIP_COMPUTE, flag
from simt.engine.gemmini.decode import controller_of
from simt.engine.gemmini.loops import is_for_loop_unit
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Array
from simt.engine.observers.sanitizer.accesses import changed_bytes, read_word, write_word
from simt.engine.observers.sanitizer.bounds import check_margins, check_transfer
from simt.engine.observers.sanitizer.handover import end_fences, end_flush
from simt.engine.observers.sanitizer.mx_ports import check_buffer_reads
from simt.engine.observers.sanitizer.ordering import copy_clocks, is_ordered, warp_actor
from simt.engine.observers.sanitizer.visits import aim_visit, begin_visit, clock_entry, lane_of, report_pair
from simt.engine.semantics.memory import window_offset
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Action, Controller, Funct, Space
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import (
    ACTOR_SHIFT,
    KNOWN_LOOPS,
    LANE_SHIFT,
    SENDER_BITS,
    SERIAL_SHIFT,
    VIEWS,
    WRITE_MARK,
    Clock,
    GemminiWatch,
    Record,
    Sanitizer,
    Topic,
)


@inlined
def _watch_of(machine: Machine, unit: Gemmini, command: Command) -> GemminiWatch:
    return machine.sanitizer.cores[command.core].gemminis[unit.index]


@inlined
def _view(sanitizer: Sanitizer, watch: GemminiWatch, number: int) -> Array[int]:
    return watch.views + number % VIEWS * sanitizer.clock_count * sanitizer.actor_count


@inlined
def _begin(
    machine: Machine, unit: Gemmini, command: Command, controller: int, marks: int, is_guarded: bool
) -> None:
    watch = _watch_of(machine, unit, command)
    visit = machine.sanitizer.visit
    visit.actor = watch.actor
    visit.clocks = _view(machine.sanitizer, watch, command.order.view_number)
    visit.is_guarded = is_guarded
    visit.completion = 0 if is_guarded else machine.sanitizer.global_completion
    visit.turn = command.order.turn
    visit.open_loop = command.order.open_loop
    who = watch.actor.index << ACTOR_SHIFT | controller << LANE_SHIFT
    visit.record.stamp = command.order.serial << SERIAL_SHIFT | who | marks
    visit.record.pc = command.pc
    visit.record.cycle = machine.cycle


@outlined
def _stamp(machine: Machine, unit: Gemmini, command: Command) -> None:
    sanitizer = machine.sanitizer
    core = machine.cores[command.core]
    sender = warp_actor(machine, core, command.warp)
    watch = _watch_of(machine, unit, command)
    place = core.index_in_cluster * machine.warp_count + command.warp
    sanitizer.serial = ((sanitizer.serial >> SENDER_BITS) + 1) << SENDER_BITS | place
    sender.clocks[clock_entry(sanitizer, Clock.QUEUED, watch.actor.index)] = sanitizer.serial
    if sender.flushing != 0:
        end_flush(machine, sender, True)
    if watch.last_sender != sender.index or watch.last_lessons != sender.lessons:
        watch.last_sender = sender.index
        watch.last_lessons = sender.lessons
        watch.view_count += 1
        copy_clocks(sanitizer, sender, _view(sanitizer, watch, watch.view_count), sender.clocks)
    view = _view(sanitizer, watch, watch.view_count)
    view[clock_entry(sanitizer, Clock.ISSUED, sender.index)] = sanitizer.serial
    end_fences(machine, sender.core, sender.clocks, view)  # a command waits for them, by either way
    command.order.serial = sanitizer.serial
    command.order.view_number = watch.view_count
    command.order.open_loop = 0
    command.order.turn = sender.turn


@inlined
def _start_mx_loop(machine: Machine, unit: Gemmini, command: Command) -> None:
    """It may read its scales and tables at any time from now until it has ended."""
    watch, order = _watch_of(machine, unit, command), command.order
    multiplies = not flag(command.rs2, SKIP_COMPUTE)
    order.overwriting_loop = order.open_loop * (watch.is_overwriting and not multiplies)
    watch.is_overwriting = multiplies and not flag(command.rs1, ACCUMULATES)
    _begin(machine, unit, command, Controller.EXECUTE if multiplies else Controller.STORE, 0, True)
    sender = warp_actor(machine, machine.cores[command.core], command.warp)
    check_buffer_reads(machine, watch, sender, unit.mx.newest_buffers)


@outlined
def stamp_command(machine: Machine, unit: Gemmini, command: Command) -> None:
    sanitizer, watch = machine.sanitizer, _watch_of(machine, unit, command)
    _stamp(machine, unit, command)
    command.order.is_window = False
    if command.funct == Funct.LOOP:
        command.order.open_loop = watch.open_loop
        watch.open_loop = watch.loops[watch.loop_count % KNOWN_LOOPS] = sanitizer.serial
        watch.loop_count += 1
        if unit.is_mx:
            _start_mx_loop(machine, unit, command)
    elif not is_for_loop_unit(command):
        watch.open_loop = 0


@inlined
def _begin_window(machine: Machine, unit: Gemmini, command: Command, is_shared: bool) -> None:
    """The codes count as the storing warp's own store, and the scales as a store command that it sent."""
    if is_shared:
        sender = warp_actor(machine, machine.cores[command.core], command.warp)
        begin_visit(machine, sender, command.pc, WRITE_MARK)
        machine.sanitizer.visit.completion = 0
        sender.stored_at = machine.sanitizer.serial
    else:
        _stamp(machine, unit, command)
        _begin(machine, unit, command, Controller.STORE, WRITE_MARK, False)


@outlined
def check_elements(
    machine: Machine, unit: Gemmini, command: Command, start: int, count: int, size: int, is_write: bool
) -> None:
    """Runs before the access. The elements to be written are in `unit.row`."""
    sanitizer = machine.sanitizer
    core = machine.cores[command.core]
    is_shared = window_offset(start) < machine.shared_bytes
    if command.order.is_window:
        _begin_window(machine, unit, command, is_shared)
    else:
        _begin(machine, unit, command, controller_of(command), WRITE_MARK if is_write else 0, is_shared)
    controller = lane_of(sanitizer.visit.record.stamp)
    if not (is_shared or command.order.is_window):
        origin = command.matrix if command.is_from_loop else command.rs1 & WORD_MASK
        check_transfer(machine, origin, start, start + count * size)
    x = 0
    while x < count:
        address = start + x * size
        in_word = min(count - x, (4 - (address & 3)) // size)
        aim_visit(sanitizer, controller, address, in_word * size)
        if is_shared or check_margins(machine, core):
            if is_write:
                changed = 0
                for part in range(in_word):
                    changed |= changed_bytes(machine, core, address + part * size, unit.row[x + part], size)
                write_word(machine, core, changed)
            else:
                read_word(machine, core)
        x += max(in_word, 1)


@inlined
def _check_row(machine: Machine, earlier: Record) -> None:
    if not is_ordered(machine.sanitizer, earlier.stamp):
        report_pair(machine, Topic.ACCUMULATOR_RACE, earlier)


@outlined
def _check_rows(
    machine: Machine, unit: Gemmini, command: Command, rows: GemminiOperand, is_write: bool
) -> None:
    visit = machine.sanitizer.visit
    records = _watch_of(machine, unit, command).accumulator
    _begin(machine, unit, command, controller_of(command), WRITE_MARK if is_write else 0, True)
    for block in range((rows.columns + unit.dim - 1) // unit.dim):
        for y in range(rows.rows):
            row = rows.row + block * rows.block_step + y * rows.step
            if 0 <= row < unit.accumulator_rows:
                visit.address = row
                _check_row(machine, records[2 * row])
                if is_write:
                    visit.is_guarded = not unit.is_mx  # whose every read is a store to the scratchpad
                    _check_row(machine, records[2 * row + 1])
                    visit.is_guarded = True
                records[2 * row + (0 if is_write else 1)] = visit.record


@outlined
def check_accumulator(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    action = operation.action
    if action == Action.STORE and operation.source.space == Space.ACCUMULATOR:
        _check_rows(machine, unit, operation.command, operation.source, False)
    elif (action == Action.LOAD or action == Action.COMPUTE) and operation.target.space == Space.ACCUMULATOR:
        _check_rows(machine, unit, operation.command, operation.target, True)
