"""The commit stage: each warp takes one result a cycle, from its units in turn.

The wheel brings a result to this stage in the cycle after it is offered, which is when its register is free.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, next_in_turn, seldom, set_bits
from simt.engine.state.codes import PipeStage
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import WHEEL_MASK, WHEEL_SLOTS, Results, VortexWarp
from simt.engine.timing.books import log_event
from simt.engine.timing.vortex.wheel import plan

UNIT_TO_COMMIT = 5  # cycles, for a result that no stage delays
PARTIAL = -1  # in place of a serial: more of this instruction's result is to come


@inlined
def _results(own: VortexWarp, cycle: int) -> Results:
    return own.results[(cycle + 1) & WHEEL_MASK]


@inlined
def _serial_place(unit: int, cycle: int) -> int:
    return unit * WHEEL_SLOTS + (cycle & WHEEL_MASK)


@inlined
def is_offering(own: VortexWarp, unit: int, cycle: int) -> bool:
    return _results(own, cycle).units >> unit & 1 != 0


@inlined
def _file(machine: Machine, core: Core, own: VortexWarp, unit: int, rd: int, serial: int, cycle: int) -> None:
    results = _results(own, cycle)
    results.units |= 1 << unit
    results.finishing = results.finishing & ~(1 << unit) | (serial != PARTIAL) << unit
    results.rd[unit] = rd
    plan(core, cycle + 1).committing |= 1 << own.index
    if machine.log.capacity != 0:
        own.serials[_serial_place(unit, cycle)] = serial


@inlined
def _serial(own: VortexWarp, unit: int, cycle: int) -> int:
    results = _results(own, cycle)
    return own.serials[_serial_place(unit, cycle)] if results.finishing >> unit & 1 != 0 else PARTIAL


@inlined
def _first_free(own: VortexWarp, unit: int, cycle: int) -> int:
    last = cycle + WHEEL_SLOTS
    while seldom(is_offering(own, unit, cycle)) and cycle < last:
        cycle += 1
    return cycle


@inlined
def offer_result(
    machine: Machine, core: Core, own: VortexWarp, unit: int, rd: int, serial: int, cycle: int
) -> None:
    """A unit will have a result for the warp at `cycle`, or once its earlier ones have gone."""
    _file(machine, core, own, unit, rd, serial, _first_free(own, unit, cycle))


@outlined
def _hold_back(machine: Machine, core: Core, own: VortexWarp, units: int, cycle: int) -> None:
    """Delay by a cycle these units' results, and those right behind them."""
    for unit in set_bits(units):
        for later in range(_first_free(own, unit, cycle), cycle, -1):
            rd = _results(own, later - 1).rd[unit]
            _file(machine, core, own, unit, rd, _serial(own, unit, later - 1), later)


@inlined
def commit(machine: Machine, core: Core, own: VortexWarp, now: int) -> None:
    results = _results(own, now - 1)
    units = results.units
    # The four-way arbiter of a core without a tensor unit forgets its turn in an idle cycle.
    keeps_turn = machine.vortex.has_tensor_unit | (own.arbitrated_at == now - 1)
    unit = next_in_turn(units, choose(keeps_turn, own.commit_pointer, 0))
    own.commit_pointer = unit + 1
    own.arbitrated_at = now
    if seldom(units != 1 << unit):
        _hold_back(machine, core, own, units ^ 1 << unit, now - 1)
    results.units = 0
    if not seldom(results.finishing >> unit & 1 == 0):
        rd = results.rd[unit]
        own.awaited[rd] = 0
        unblocked = core.vortex.blocked & (rd == own.blocker) << own.index
        core.vortex.issuable |= unblocked
        core.vortex.blocked ^= unblocked
        own.in_flight -= 1
        own.committed_at = now - 1
        if machine.log.capacity != 0:
            log_event(
                machine, core, core.warps[own.index], PipeStage.COMMIT, _serial(own, unit, now - 1), now - 1
            )
