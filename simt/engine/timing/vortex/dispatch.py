"""From the scoreboard to the units: each warp's operand queue, and its one-entry buffer for each unit."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, seldom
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
def is_queue_full(own: VortexWarp) -> bool:
    return own.queued - own.dispatched >= _OPERAND_DEPTH


@inlined
def room_at(own: VortexWarp) -> int:
    """When an operand queue that is not full can take another micro-op."""
    return own.operands[(own.queued - _OPERAND_DEPTH) & _RING].cycle + 2


@inlined
def new_ticket(own: VortexWarp) -> Ticket:
    return own.operands[own.queued & _RING]


@inlined
def _dispatch(core: Core, own: VortexWarp, ticket: Ticket, issued_at: int) -> None:
    """Plan the way of the oldest micro-op into its buffer, which is known to be free."""
    unit = ticket.unit
    cycle = max(max(issued_at + OPERAND_CYCLES, own.dispatched_at + 1), own.buffer_free_at[unit])
    own.dispatched_at = ticket.cycle = cycle
    if seldom(own.index == 0):
        note_dispatched(core.vortex.lsu, own.dispatched, cycle)
    own.dispatched += 1
    own.buffer_free_at[unit] = NEVER
    plan(core, cycle + 1).arriving[unit] |= 1 << own.index


@inlined
def queue_ticket(core: Core, own: VortexWarp, now: int) -> None:
    """The new ticket is complete. Any older one waits for its buffer, and this one with it."""
    ticket = new_ticket(own)
    ticket.cycle = now
    waits = own.queued - own.dispatched | (own.buffer_free_at[ticket.unit] == NEVER)
    own.queued += 1
    if waits == 0:
        # Field by field: a wide copy of what was just stored in pieces would stall the host.
        buffered = own.buffered[ticket.unit]
        buffered.serial = ticket.serial
        buffered.kind = ticket.kind
        buffered.rd = ticket.rd
        buffered.detail = ticket.detail
        _dispatch(core, own, ticket, now)


@inlined
def vacate(machine: Machine, core: Core, own: VortexWarp, unit: int, now: int) -> None:
    """The unit has taken the micro-op in the warp's buffer, which may now be overwritten."""
    log_event(machine, core, core.warps[own.index], PipeStage.UNIT, own.buffered[unit].serial, now)
    own.buffer_free_at[unit] = now + 1
    ticket = oldest_operands(own)
    while choose(own.dispatched == own.queued, NEVER, own.buffer_free_at[ticket.unit]) != NEVER:
        own.buffered[ticket.unit] = ticket
        _dispatch(core, own, ticket, ticket.cycle)
        ticket = oldest_operands(own)
    released = core.vortex.backed_up & 1 << own.index
    core.vortex.issuable |= released
    core.vortex.backed_up ^= released
