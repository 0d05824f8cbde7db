"""The scoreboard. An instruction takes effect when it issues, except one for the SFU, which does there."""

from simt.engine.execution.execute import execute
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, lowest_bit, seldom
from simt.engine.observers.profile import note_issue
from simt.engine.semantics.memory import is_gemmini_register
from simt.engine.semantics.tensor import A_REGISTERS, B_REGISTERS, accumulator_register
from simt.engine.state.codes import Cause, PipeStage
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.vortex import Fetched, Ticket, VortexWarp
from simt.engine.timing.books import blame, book_issue, charge, log_event, note_poll
from simt.engine.timing.vortex.dispatch import (
    OPERAND_CYCLES,
    is_queue_full,
    new_ticket,
    oldest_operands,
    queue_ticket,
    room_at,
)
from simt.engine.timing.vortex.lsu import next_access, open_access
from simt.engine.timing.vortex.phantom_fence import note_queued
from simt.engine.timing.vortex.wgmma import must_wait
from simt.engine.timing.vortex.wheel import buffer_entry, plan
from simt.target.isa.choices import CsrRole
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, SFU_KINDS, ExecUnit, Kind, Op

_HMMA_STEPS = 32
_REGISTER_BITS = 8
_MARKERS = frozenset({Kind.BEGIN_MARKER, Kind.END_MARKER})


@inlined
def _hmma_operand(step: int) -> int:
    """Which register of A and of B a micro-op of HMMA reads: each eight of them share a pair."""
    return (step >> 2 & 6) + (step & 1)


@inlined
def _awaited_by_step(own: VortexWarp) -> int:
    awaited, operand = own.awaited, _hmma_operand(own.step)
    operands = max(awaited[A_REGISTERS + operand], awaited[B_REGISTERS + operand])
    return max(operands, awaited[own.accumulators + (own.step & 7)])


@inlined
def _awaited(core: Core, warp: Warp, own: VortexWarp, micro_op: MicroOp) -> int:
    """The scoreboard's highest entry for the next micro-op's registers: 0 if they are all free."""
    if seldom(micro_op.unit == ExecUnit.TENSOR):
        if micro_op.kind == Kind.HMMA:
            own.accumulators = accumulator_register(micro_op, 0)
            return _awaited_by_step(own)
        if must_wait(core, warp, micro_op.kind):
            return Cause.TENSOR_RESULT << _REGISTER_BITS
    awaited = own.awaited
    sources = max(max(awaited[micro_op.rs1], awaited[micro_op.rs2]), awaited[micro_op.rs3])
    return max(sources, awaited[micro_op.rd])


@outlined
def _mark(machine: Machine, entry: Fetched) -> None:
    if entry.micro_op.kind == Kind.BEGIN_MARKER:
        machine.begin_marked_at = min(machine.begin_marked_at, entry.decoded_at)
    else:
        machine.end_marked_at = max(machine.end_marked_at, entry.decoded_at)


@inlined
def _take_effect(machine: Machine, core: Core, warp: Warp, entry: Fetched, ticket: Ticket) -> int:
    """Execute an instruction. Returns the cause to give for waiting on its result."""
    kind = ticket.kind
    if seldom(kind in SFU_KINDS):
        is_read = kind == Kind.CSR and ticket.rd != 0
        if is_read and machine.rules.csr_roles[entry.micro_op.csr] == CsrRole.GEMMINI:
            return note_poll(warp)
        return Cause.ALU_RESULT
    access = next_access(core.ports)
    if seldom(not execute(machine, core, warp, entry.micro_op, access.footprint)):
        ticket.unit = ExecUnit.SFU
        ticket.kind = Kind.IMPLIED_SPLIT
        ticket.rd = 0
    elif ticket.unit == ExecUnit.LSU:
        ticket.detail = open_access(machine, core.ports, warp, ticket, entry.micro_op.op)
        address = access.footprint.addresses[lowest_bit(access.footprint.lanes) & 31]
        if seldom(is_gemmini_register(machine, address)) and kind == Kind.LOAD:
            return note_poll(warp)
        is_shared = access.footprint.shared_lanes == access.footprint.lanes
        return choose(is_shared, Cause.SHARED_LOAD, Cause.GLOBAL_LOAD)
    elif seldom(kind in _MARKERS):
        _mark(machine, entry)
    return choose(ticket.unit == ExecUnit.FPU, Cause.FPU_RESULT, Cause.ALU_RESULT)


@inlined
def _cause_after(own: VortexWarp, kind: int) -> int:
    if seldom(kind in HOLDING_KINDS):
        return (
            Cause.BRANCH
            if kind == Kind.BRANCH
            else Cause.BARRIER
            if kind == Kind.BARRIER
            else Cause.WARP_CONTROL
        )
    return choose(own.is_missing, Cause.INSTRUCTION_MISS, Cause.FETCH)


@inlined
def _busy_cause(unit: int) -> int:
    if unit == ExecUnit.LSU:
        return Cause.LSU_BUSY
    if unit == ExecUnit.ALU:
        return Cause.ALU_BUSY
    if unit == ExecUnit.TENSOR:
        return Cause.TENSOR_BUSY
    return Cause.FPU_BUSY if unit == ExecUnit.FPU else Cause.SFU_BUSY


@inlined
def _start_step(own: VortexWarp, ticket: Ticket) -> None:
    ticket.rd = own.accumulators + (own.step & 7)
    ticket.detail = own.step
    own.step = (own.step + 1) & (_HMMA_STEPS - 1)


@inlined
def _queue(core: Core, own: VortexWarp, op: int, cause: int, now: int) -> None:
    """The new ticket is complete. `cause` is that to give for waiting on its result."""
    ticket = new_ticket(own)
    own.awaited[ticket.rd] = cause << _REGISTER_BITS | ticket.rd
    own.awaited[0] = 0
    own.in_flight += 1
    if seldom(own.index == 0):
        note_queued(core.vortex.lsu, own.queued, op, now + OPERAND_CYCLES)
    queue_ticket(core, own, now)


@inlined
def _enter(machine: Machine, core: Core, warp: Warp, own: VortexWarp, entry: Fetched, now: int) -> None:
    micro_op = entry.micro_op
    ticket = new_ticket(own)
    ticket.serial = own.issued
    ticket.unit = micro_op.unit
    ticket.kind = micro_op.kind
    ticket.rd = micro_op.rd
    ticket.detail = micro_op.variant == Variant.BF16
    if own.step == 0:
        log_event(machine, core, warp, PipeStage.ISSUE, own.issued, now)
    cause, mask, is_last = 0, warp.mask, True
    if seldom(micro_op.kind == Kind.HMMA):
        _start_step(own, ticket)
        cause, is_last = Cause.TENSOR_RESULT, own.step == 0
    if is_last:
        cause = max(cause, _take_effect(machine, core, warp, entry, ticket))
        own.issued += 1
    charge(machine, warp, now)
    note_issue(machine, core, warp, micro_op, mask, is_last)
    book_issue(warp, _cause_after(own, ticket.kind), now)
    _queue(core, own, micro_op.op, cause, now)


@inlined
def _enter_inner_step(
    machine: Machine, core: Core, warp: Warp, own: VortexWarp, entry: Fetched, now: int
) -> None:
    """`_enter` for a micro-op of HMMA that is neither the first nor the last."""
    ticket = new_ticket(own)
    ticket.serial = own.issued
    ticket.unit = ExecUnit.TENSOR
    ticket.kind = Kind.HMMA
    _start_step(own, ticket)
    _queue(core, own, Op.HMMA, Cause.TENSOR_RESULT, now)
    charge(machine, warp, now)
    note_issue(machine, core, warp, entry.micro_op, 0, False)
    book_issue(warp, _cause_after(own, Kind.HMMA), now)


@inlined
def _is_held_up(
    machine: Machine, core: Core, warp: Warp, own: VortexWarp, awaited: int, unit: int, now: int
) -> bool:
    """If so, note what will let the warp try again."""
    pipeline, bit = core.vortex, 1 << own.index
    if awaited != 0:
        pipeline.blocked |= bit
        own.blocker = awaited & ((1 << _REGISTER_BITS) - 1)
        cause = awaited >> _REGISTER_BITS
    elif seldom(is_queue_full(own)):
        pipeline.backed_up |= bit
        cause = _busy_cause(oldest_operands(own).unit)
    elif seldom(room_at(own) > now) or seldom(core.ports.free_count == 0):
        plan(core, max(now + 1, room_at(own))).issuable |= bit
        cause = _busy_cause(unit)
    else:
        return False
    blame(machine, warp, cause, now)
    return True


@inlined
def issue(machine: Machine, core: Core, warp: Warp, own: VortexWarp, now: int) -> None:
    """Issue the warp's oldest instruction if it can go."""
    pipeline = core.vortex
    entry = buffer_entry(machine, own, own.issued)
    if machine.vortex.has_tensor_unit and (own.step - 1) & 0xFF < _HMMA_STEPS - 2:
        if not _is_held_up(machine, core, warp, own, _awaited_by_step(own), ExecUnit.TENSOR, now):
            _enter_inner_step(machine, core, warp, own, entry, now)
            pipeline.issuable |= 1 << own.index
    elif seldom(own.issued == own.fetched) or seldom(entry.decoded_at >= now):
        return
    elif not _is_held_up(
        machine, core, warp, own, _awaited(core, warp, own, entry.micro_op), entry.micro_op.unit, now
    ):
        _enter(machine, core, warp, own, entry, now)
        is_decoded = buffer_entry(machine, own, own.issued).decoded_at <= now
        pipeline.issuable |= ((own.issued != own.fetched) & is_decoded) << own.index
