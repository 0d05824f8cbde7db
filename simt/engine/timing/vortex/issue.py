"""The scoreboard. An instruction takes effect when it issues, except one for the SFU, which does there."""

from simt.engine.execution.execute import execute
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, lowest_bit, seldom
from simt.engine.observers.profile import note_issue
from simt.engine.semantics.memory import is_gemmini_register
from simt.engine.semantics.tensor import A_REGISTERS, B_REGISTERS, accumulator_register
from simt.engine.state.codes import NEVER, Cause, PipeStage
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.vortex import Fetched, Ticket, VortexWarp
from simt.engine.timing.books import blame, book_issue, charge, log_event, note_poll
from simt.engine.timing.vortex.dispatch import OPERAND_CYCLES, dispatch, new_ticket, oldest_operands, room_at
from simt.engine.timing.vortex.lsu import next_access, open_access
from simt.engine.timing.vortex.phantom_fence import note_queued
from simt.engine.timing.vortex.wgmma import must_wait
from simt.engine.timing.vortex.wheel import buffer_entry, plan
from simt.target.isa.choices import CsrRole
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, SFU_KINDS, ExecUnit, Kind

_HMMA_STEPS = 32
_REGISTER_BITS = 8
_MARKERS = frozenset({Kind.BEGIN_MARKER, Kind.END_MARKER})


@inlined
def _hmma_operand(step: int) -> int:
    """Which register of A and of B a micro-op of HMMA reads: each eight of them share a pair."""
    return (step >> 2 & 6) + (step & 1)


@inlined
def _awaited(core: Core, warp: Warp, own: VortexWarp, micro_op: MicroOp) -> int:
    """The scoreboard's highest entry for the next micro-op's registers: 0 if they are all free."""
    awaited = own.awaited
    if micro_op.unit == ExecUnit.TENSOR:
        if micro_op.kind == Kind.HMMA:
            step = own.step
            operand = _hmma_operand(step)
            operands = max(awaited[A_REGISTERS + operand], awaited[B_REGISTERS + operand])
            return max(operands, awaited[accumulator_register(micro_op, step & 7)])
        if must_wait(core, warp, micro_op.kind):
            return Cause.TENSOR_RESULT << _REGISTER_BITS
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
def _enter(machine: Machine, core: Core, warp: Warp, own: VortexWarp, entry: Fetched, now: int) -> None:
    micro_op = entry.micro_op
    ticket = new_ticket(own)
    ticket.cycle = now
    ticket.serial = own.issued
    ticket.unit = micro_op.unit
    ticket.kind = micro_op.kind
    ticket.rd = micro_op.rd
    ticket.detail = micro_op.variant == Variant.BF16
    step = own.step
    if step == 0:
        log_event(machine, core, warp, PipeStage.ISSUE, own.issued, now)
    cause, mask = 0, warp.mask
    if micro_op.kind == Kind.HMMA:
        ticket.rd = accumulator_register(micro_op, step & 7)
        ticket.detail = step
        own.step = (step + 1) % _HMMA_STEPS
        cause = Cause.TENSOR_RESULT
    if own.step == 0:
        cause = max(cause, _take_effect(machine, core, warp, entry, ticket))
        own.issued += 1
    own.awaited[ticket.rd] = cause << _REGISTER_BITS | ticket.rd
    own.awaited[0] = 0
    own.in_flight += 1
    if seldom(own.index == 0):
        note_queued(core.vortex.lsu, own.queued, micro_op.op, now + OPERAND_CYCLES)
    own.queued += 1
    charge(machine, warp, now)
    note_issue(machine, core, warp, micro_op, mask, own.step == 0)
    book_issue(warp, _cause_after(own, ticket.kind), now)
    dispatch(core, own)


@inlined
def issue(machine: Machine, core: Core, warp: Warp, own: VortexWarp, now: int) -> None:
    """Issue the warp's oldest instruction if it can go; else note what will let it try again."""
    pipeline = core.vortex
    bit = 1 << own.index
    entry = buffer_entry(machine, own, own.issued)
    if own.issued == own.fetched or entry.decoded_at >= now:
        return
    awaited = _awaited(core, warp, own, entry.micro_op)
    if awaited != 0:
        pipeline.blocked |= bit
        own.blocker = awaited & ((1 << _REGISTER_BITS) - 1)
        blame(machine, warp, awaited >> _REGISTER_BITS, now)
    elif seldom(room_at(own) == NEVER):
        pipeline.backed_up |= bit
        blame(machine, warp, _busy_cause(oldest_operands(own).unit), now)
    elif seldom(room_at(own) > now) or seldom(core.ports.free_count == 0):
        plan(core, max(now + 1, room_at(own))).issuable |= bit
        blame(machine, warp, _busy_cause(entry.micro_op.unit), now)
    else:
        _enter(machine, core, warp, own, entry, now)
        is_decoded = buffer_entry(machine, own, own.issued).decoded_at <= now
        pipeline.issuable |= ((own.issued != own.fetched) & is_decoded) << own.index
