"""From the scoreboard to the units: each warp's operand queue, and its one-entry buffer for each unit."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import seldom
from simt.engine.state.codes import NEVER, PipeStage
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import OPERAND_RING, Ticket, VortexWarp
from simt.engine.timing.books import log_event
from simt.engine.timing.vortex.phantom_fence import note_dispatched
from simt.engine.timing.vortex.wheel import plan

OPERAND_CYCLES = 3
_OPERAND_DEPTH = 5
_RING = OPERAND_RING - 1


@inlined
def oldest_operands(own: VortexWarp) -> Ticket:
    return own.operands[own.dispatched & _RING]


@inlined
def room_at(own: VortexWarp) -> int:
    """When the operand queue can take another micro-op; NEVER if that is not known yet."""
    if own.queued - own.dispatched >= _OPERAND_DEPTH:
        return NEVER
    return own.operands[(own.queued - _OPERAND_DEPTH) & _RING].cycle + 2


@inlined
def new_ticket(own: VortexWarp) -> Ticket:
    return own.operands[own.queued & _RING]


@inlined
def dispatch(core: Core, own: VortexWarp) -> None:
    """Plan the way of queued micro-ops into their buffers, as far as those are known to be free."""
    while own.dispatched != own.queued:
        ticket = oldest_operands(own)
        unit = ticket.unit
        if own.buffer_free_at[unit] == NEVER:
            return
        cycle = max(max(ticket.cycle + OPERAND_CYCLES, own.dispatched_at + 1), own.buffer_free_at[unit])
        own.dispatched_at = cycle
        ticket.cycle = cycle
        if seldom(own.index == 0):
            note_dispatched(core.vortex.lsu, own.dispatched, cycle)
        own.dispatched += 1
        own.buffer_free_at[unit] = NEVER
        # Field by field: a wide copy of what was just stored in pieces would stall the host.
        buffered = own.buffered[unit]
        buffered.serial = ticket.serial
        buffered.kind = ticket.kind
        buffered.rd = ticket.rd
        buffered.detail = ticket.detail
        plan(core, cycle + 1).arriving[unit] |= 1 << own.index


@inlined
def vacate(machine: Machine, core: Core, own: VortexWarp, unit: int, now: int) -> None:
    """The unit has taken the micro-op in the warp's buffer, which may now be overwritten."""
    log_event(machine, core, core.warps[own.index], PipeStage.UNIT, own.buffered[unit].serial, now)
    own.buffer_free_at[unit] = now + 1
    if own.dispatched != own.queued:
        dispatch(core, own)
        core.vortex.issuable |= core.vortex.backed_up & 1 << own.index
        core.vortex.backed_up &= ~(1 << own.index)
