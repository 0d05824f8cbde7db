"""The ALU, the FPU and the HMMA tensor unit.

Each takes the first waiting warp at or after a pointer that moves on in every cycle in which any warp waits.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, count_bits, lowest_bit, next_in_turn, seldom, set_bits
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import DIVISION_RING, MULTIPLY_RING, WHEEL_SLOTS, Fpu, Ticket, VortexWarp
from simt.engine.timing.vortex.commit import UNIT_TO_COMMIT, offer_result
from simt.engine.timing.vortex.dispatch import vacate
from simt.engine.timing.vortex.wheel import plan, step_pointer
from simt.target.isa.ops import KIND_COUNT, ExecUnit, Kind

_BRANCH_CYCLES = 4  # from the ALU taking a branch to its warp being scheduled again
_RESULT_TO_COMMIT = 2
_DEEPEST_FPU = 32  # stages, so that a result can always be planned
_PAIR_QUEUE = 4
_HORIZON = WHEEL_SLOTS - 16  # leaves room for a result to be held up at the commit stage
_RING = MULTIPLY_RING - 1
_DIVIDER_KINDS = frozenset({Kind.FLOAT_DIVIDE, Kind.FLOAT_ROOT})


@outlined
def _deliver_products(machine: Machine, core: Core, taken_blocks: int, now: int) -> None:
    alu = core.vortex.alu
    for block in set_bits(alu.multiplying):
        multiplier = alu.multipliers[block]
        product = multiplier.products[multiplier.finished & _RING]
        if product.cycle > now:
            continue
        if taken_blocks >> block & 1 == 0:
            own = core.vortex.warps[product.warp]
            offer_result(machine, core, own, ExecUnit.ALU, product.rd, product.serial, now + UNIT_TO_COMMIT)
            multiplier.finished += 1
            if multiplier.finished == multiplier.started:
                multiplier.finished = multiplier.started = 0
                alu.multiplying &= ~(1 << block)
        elif multiplier.products[(multiplier.finished + 1) & _RING].cycle <= now + 1:
            # The next product cannot leave the last stage either, which stops the whole pipeline.
            for position in range(multiplier.finished + 1, multiplier.started):
                multiplier.products[position & _RING].cycle += 1


@inlined
def tick_alu(machine: Machine, core: Core, now: int) -> None:
    """The ALU's blocks take a group of neighbouring warps together. A product waits for a free cycle."""
    alu = core.vortex.alu
    timing = machine.vortex
    delivering = 0
    if alu.waiting != 0:
        first = next_in_turn(alu.waiting, alu.pointer * timing.alu_blocks) & -timing.alu_blocks
        alu.pointer = step_pointer(alu.pointer, timing.alu_groups)
        for block in set_bits(alu.waiting >> first & ((1 << timing.alu_blocks) - 1)):
            own = core.vortex.warps[first + block]
            ticket = own.buffered[ExecUnit.ALU]
            if seldom(ticket.kind == Kind.MULTIPLY):
                multiplier = alu.multipliers[block]
                if multiplier.started - multiplier.finished == MULTIPLY_RING:
                    continue
                product = multiplier.products[multiplier.started & _RING]
                multiplier.started += 1
                product.cycle = now + timing.stages[Kind.MULTIPLY]
                product.serial = ticket.serial
                product.warp = own.index
                product.rd = ticket.rd
                alu.multiplying |= 1 << block
            else:
                delivering |= 1 << block
                offer_result(machine, core, own, ExecUnit.ALU, ticket.rd, ticket.serial, now + UNIT_TO_COMMIT)
                if seldom(ticket.kind == Kind.BRANCH):
                    plan(core, now + _BRANCH_CYCLES).schedulable |= 1 << own.index
            alu.waiting &= ~(1 << own.index)
            vacate(machine, core, own, ExecUnit.ALU, now)
    if seldom(alu.multiplying != 0):
        _deliver_products(machine, core, delivering, now)


@inlined
def _extra_passes(machine: Machine, ticket: Ticket) -> int:
    return machine.vortex.extra_passes[ticket.kind + KIND_COUNT * ticket.detail]


@inlined
def _book_output(machine: Machine, core: Core, own: VortexWarp, ticket: Ticket, start: int, now: int) -> bool:
    """Book the output port for an operation that starts then. False if that is too far ahead to plan."""
    fpu, timing = core.vortex.fpu, machine.vortex
    origin = max(start, fpu.outputs_from)
    outputs = fpu.outputs >> min(origin - fpu.outputs_from, 63)
    delay = min(timing.stages[ticket.kind] + _extra_passes(machine, ticket), _DEEPEST_FPU) + 1
    delay = max(start + delay - origin, 0)
    delay += lowest_bit(~(outputs >> delay))
    if seldom(origin + delay > now + _HORIZON):
        return False
    fpu.outputs = outputs | 1 << delay
    fpu.outputs_from = origin
    if seldom(ticket.kind in _DIVIDER_KINDS):
        fpu.divider_free_at = start + timing.divide_interval * (1 + _extra_passes(machine, ticket))
    offer_result(
        machine, core, own, ExecUnit.FPU, ticket.rd, ticket.serial, origin + delay + _RESULT_TO_COMMIT
    )
    return True


@inlined
def _first_free_slot(machine: Machine, fpu: Fpu, cycle: int) -> int:
    """When, from `cycle` on, the FPU has a slot for one more operation; NEVER if that is not known yet."""
    outputs = fpu.outputs >> min(cycle - fpu.outputs_from, 63)
    if seldom(count_bits(outputs) + fpu.divisions_in - fpu.divisions_out >= machine.vortex.fpu_slots):
        return cycle + lowest_bit(outputs) + 1 if outputs != 0 else NEVER
    return cycle


@outlined
def tick_divider(machine: Machine, core: Core, now: int) -> None:
    """An operation that waits here holds its slot and nothing else, so later ones overtake it."""
    fpu = core.vortex.fpu
    division = fpu.divisions[fpu.divisions_out & (DIVISION_RING - 1)]
    if max(fpu.divider_free_at, division.ticket.cycle) <= now + 1:
        fpu.divisions_out += _book_output(
            machine, core, core.vortex.warps[division.warp], division.ticket, now + 1, now
        )


@inlined
def _enter_fpu(machine: Machine, core: Core, own: VortexWarp, now: int) -> bool:
    fpu = core.vortex.fpu
    ticket = own.buffered[ExecUnit.FPU]
    start = _first_free_slot(machine, fpu, now + 1)
    is_division = ticket.kind in _DIVIDER_KINDS
    if seldom(start == NEVER):
        return False
    if seldom(is_division) and (fpu.divider_free_at > start or fpu.divisions_in != fpu.divisions_out):
        division = fpu.divisions[fpu.divisions_in & (DIVISION_RING - 1)]
        fpu.divisions_in += 1
        division.warp = own.index
        division.ticket = ticket
        division.ticket.cycle = start
    elif not _book_output(machine, core, own, ticket, start, now):
        return False
    # The divider takes further passes from its own buffer.
    fpu.free_at = start + choose(is_division, 0, _extra_passes(machine, ticket))
    return True


@inlined
def tick_fpu(machine: Machine, core: Core, now: int) -> None:
    fpu = core.vortex.fpu
    own = core.vortex.warps[next_in_turn(fpu.waiting, fpu.pointer)]
    fpu.pointer = step_pointer(fpu.pointer, machine.warp_count)
    if now >= fpu.free_at and _enter_fpu(machine, core, own, now):
        fpu.waiting &= ~(1 << own.index)
        vacate(machine, core, own, ExecUnit.FPU, now)


@inlined
def tick_tensor(machine: Machine, core: Core, now: int) -> None:
    """HMMA's micro-ops enter the dot-product pipelines in pairs, once the second has come."""
    tensor = core.vortex.tensor
    own = core.vortex.warps[next_in_turn(tensor.waiting, tensor.pointer)]
    tensor.pointer = step_pointer(tensor.pointer, machine.warp_count)
    ticket = own.buffered[ExecUnit.TENSOR]
    if ticket.detail & 1 != 0:
        if seldom(tensor.free_at > now + 2 + 2 * _PAIR_QUEUE):
            return
        start = max(now + 2, tensor.free_at)
        tensor.free_at = start + 2
        cycle = start + 2 + machine.vortex.stages[Kind.HMMA] + _RESULT_TO_COMMIT
        offer_result(machine, core, own, ExecUnit.TENSOR, ticket.rd - 1, ticket.serial, cycle)
        offer_result(machine, core, own, ExecUnit.TENSOR, ticket.rd, ticket.serial, cycle + 1)
    tensor.waiting &= ~(1 << own.index)
    vacate(machine, core, own, ExecUnit.TENSOR, now)
