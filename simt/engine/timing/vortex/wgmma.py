"""The Hopper-style tensor unit: a queue, a port into shared memory for each operand, and one step a cycle.

Rows are read when their bank grants them, and registers change step by step, so a kernel that does not wait
sees what the hardware would.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, next_in_turn, set_bits
from simt.engine.observers.background import note_work
from simt.engine.semantics.wgmma import compute_step, read_row
from simt.engine.state.codes import NEVER, Cause
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.profile import NO_PC, Worker
from simt.engine.state.wgmma import (
    MAX_PENDING,
    OPERAND_ROWS,
    PENDING_RING,
    QUEUE_DEPTH,
    ROW_BYTES,
    ROW_WORDS,
    STEPS,
    OperandPort,
)
from simt.engine.timing.books import blame
from simt.engine.timing.memory.shared_memory import request_row
from simt.engine.timing.vortex.commit import UNIT_TO_COMMIT, offer_result
from simt.engine.timing.vortex.dispatch import vacate
from simt.engine.timing.vortex.wheel import step_pointer
from simt.target.isa.ops import ExecUnit, Kind

_FIRST_MEMBER = 8  # in the banks' order: after the Gemmini units, two for each core
_PORT_CYCLES = 2  # that the split of a row into words adds to a read
_RESPONSE_ROWS = 4
_ACCEPT_CYCLES = 2  # from an instruction's last read to the next instruction
# Each operand is double-buffered, in groups of this many rows. A group lasts four steps for each row.
_A_GROUP = 8
_B_GROUP = 2
_ROW_STEPS = STEPS // OPERAND_ROWS
_PENDING = PENDING_RING - 1


@inlined
def must_wait(core: Core, warp: Warp, kind: int) -> bool:
    """The scoreboard's rule: a wait needs no wgmma of its warp to be pending, and a wgmma fewer than 15."""
    products = core.wgmma.warps[warp.index]
    return products.issued - products.finished >= (MAX_PENDING if kind == Kind.WGMMA else 1)


@inlined
def _enqueue(machine: Machine, core: Core, now: int) -> None:
    tensor = core.vortex.tensor
    unit = core.wgmma
    own = core.vortex.warps[next_in_turn(tensor.waiting, tensor.pointer)]
    tensor.pointer = step_pointer(tensor.pointer, machine.warp_count)
    if unit.queued - unit.dequeued < QUEUE_DEPTH:
        entry = unit.queue[unit.queued & (QUEUE_DEPTH - 1)]
        unit.queued += 1
        entry.warp = own.index
        entry.ticket = own.buffered[ExecUnit.TENSOR]
        tensor.waiting &= ~(1 << own.index)
        vacate(machine, core, own, ExecUnit.TENSOR, now)


@inlined
def _dequeue(machine: Machine, core: Core, now: int) -> None:
    """The queue's head retires: a wait at once, and a wgmma when the ports are free for it."""
    unit = core.wgmma
    entry = unit.queue[unit.dequeued & (QUEUE_DEPTH - 1)]
    if entry.ticket.kind == Kind.WGMMA:
        if now < unit.accepts_at:
            return
        products = unit.warps[entry.warp]
        offsets = products.offsets + 2 * (products.accepted & _PENDING)
        products.accepted += 1
        unit.a.offset = offsets[0]
        unit.b.offset = offsets[1]
        unit.owners[unit.accepted & _PENDING] = entry.warp
        unit.accepted += 1
        unit.accepts_at = NEVER
    unit.dequeued += 1
    own = core.vortex.warps[entry.warp]
    offer_result(machine, core, own, ExecUnit.TENSOR, 0, entry.ticket.serial, now + UNIT_TO_COMMIT - 1)


@inlined
def _first_row(step: int, group: int) -> int:
    return step // _ROW_STEPS & -group


@inlined
def _tick_port(machine: Machine, core: Core, port: OperandPort, index: int, group: int, now: int) -> None:
    """Take what the bank granted in the last cycle, then ask for the rest of that row or for the next."""
    banks = machine.clusters[core.cluster].banks
    unit = core.wgmma
    if port.missing_words != 0:
        granted = banks.rows[port.request].granted
        banks.words_read += count_bits(granted)
        port.missing_words &= ~granted
        if port.missing_words == 0:
            read_row(core, port, port.rows_read)
            arrival = now - 1 + machine.smem.cycles + _PORT_CYCLES
            port.arrives_at[port.rows_read & (OPERAND_ROWS - 1)] = arrival
            port.rows_read += 1
    room_until = _first_row(unit.steps, group) + 2 * group + _RESPONSE_ROWS
    if port.rows_read < min(room_until, unit.accepted * OPERAND_ROWS):
        offset = port.offset + (port.rows_read & (OPERAND_ROWS - 1)) * ROW_BYTES
        if port.missing_words == 0:
            port.missing_words = ((1 << ROW_WORDS) - 1) << (offset >> 2 & (machine.smem.row_words - 1))
        port.request = banks.row_count
        member = _FIRST_MEMBER + 2 * core.index_in_cluster + index
        request_row(machine, banks, member, offset, False, port.missing_words)


@inlined
def _has_group(port: OperandPort, step: int, group: int, now: int) -> bool:
    last = _first_row(step, group) + group - 1
    return last < port.rows_read and port.arrives_at[last & (OPERAND_ROWS - 1)] < now


@inlined
def _take_register_port(machine: Machine, core: Core, now: int) -> None:
    """While the unit reads an accumulator, no warp of the core can read operands."""
    pipeline = core.vortex
    unit = core.wgmma
    if pipeline.tensor.reading_at != now - 1:
        unit.stalled = 0
    pipeline.tensor.reading_at = now
    for index in set_bits(pipeline.issuable & ~unit.stalled):
        blame(machine, core.warps[index], Cause.TENSOR_BUSY, now)
    unit.stalled = pipeline.issuable


@inlined
def _compute(machine: Machine, core: Core, now: int) -> None:
    unit = core.wgmma
    pipeline = core.vortex
    if unit.finished < unit.steps // STEPS and unit.finishes_at <= now:
        owner = unit.owners[unit.finished & _PENDING]
        unit.finished += 1
        unit.warps[owner].finished += 1
        pipeline.issuable |= pipeline.blocked & 1 << owner
        pipeline.blocked &= ~(1 << owner)
    step = unit.steps
    if _has_group(unit.a, step, _A_GROUP, now) and _has_group(unit.b, step, _B_GROUP, now):
        _take_register_port(machine, core, now)
        compute_step(machine, core, core.warps[unit.owners[step // STEPS & _PENDING]], step)
        unit.steps += 1
        if unit.steps % STEPS == 1:
            unit.started_at = now
        if unit.steps % STEPS == 0:
            note_work(machine, Worker.WGMMA, core.index, unit.started_at, now + 1, NO_PC)
            unit.finishes_at = now + machine.vortex.stages[Kind.HMMA] + UNIT_TO_COMMIT


@outlined
def tick_wgmma(machine: Machine, core: Core, now: int) -> None:
    unit = core.wgmma
    _compute(machine, core, now)
    _tick_port(machine, core, unit.a, 0, _A_GROUP, now)
    _tick_port(machine, core, unit.b, 1, _B_GROUP, now)
    if unit.accepts_at == NEVER and min(unit.a.rows_read, unit.b.rows_read) == unit.accepted * OPERAND_ROWS:
        unit.accepts_at = now - 1 + _ACCEPT_CYCLES
    if unit.dequeued != unit.queued:
        _dequeue(machine, core, now)
    if core.vortex.tensor.waiting != 0:
        _enqueue(machine, core, now)
    core.vortex.tensor.unfinished = unit.queued - unit.dequeued + unit.accepted - unit.finished
