"""What a warp learns from Gemmini's status: that commands which it knows to have been sent have ended."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.observers.sanitizer.ordering import prepare_to_learn
from simt.engine.observers.sanitizer.visits import clock_entry
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.memory import window_offset
from simt.engine.state.gemmini import REGISTER_BITS
from simt.engine.state.gemmini_codes import Register
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.sanitizer import KNOWN_LOOPS, Actor, Clock, GemminiWatch, Sanitizer
from simt.target.isa.ops import Op

_ORDERINGS = frozenset({Op.BLT, Op.BGE, Op.BLTU, Op.BGEU})


@inlined
def _value(machine: Machine, warp: Warp, register: int) -> int:
    return read_lane(machine, warp, register, lowest_bit(warp.mask) & 31)


@inlined
def _last_sent(sanitizer: Sanitizer, actor: Actor, watch: GemminiWatch) -> int:
    return actor.clocks[clock_entry(sanitizer, Clock.QUEUED, watch.actor.index)]


@inlined
def _see_ended(sanitizer: Sanitizer, actor: Actor, watch: GemminiWatch, serial: int) -> None:
    if actor.clocks[watch.actor.index] < serial:
        prepare_to_learn(sanitizer, actor)
        actor.clocks[watch.actor.index] = serial
        actor.clocks[sanitizer.global_completion + watch.actor.index] = serial  # its DMA passes no L0


@outlined
def read_status(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp) -> None:
    sanitizer = machine.sanitizer
    if micro_op.rd != 0 and _value(machine, warp, micro_op.rd) == 0:
        for index in range(machine.gemmini_count):
            watch = sanitizer.cores[core.index].gemminis[index]
            _see_ended(sanitizer, actor, watch, _last_sent(sanitizer, actor, watch))


@outlined
def read_register(
    machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, footprint: Footprint
) -> None:
    sanitizer = machine.sanitizer
    place = window_offset(footprint.addresses[lowest_bit(warp.mask) & 31]) - machine.gemmini_offset
    watch = sanitizer.cores[core.index].gemminis[place >> REGISTER_BITS]
    value = _value(machine, warp, micro_op.rd)
    if place & ((1 << REGISTER_BITS) - 1) == Register.RUNNING_LOOPS:
        actor.loop_count.register = micro_op.rd
        actor.loop_count.unit = place >> REGISTER_BITS
        actor.loop_count.value = value
    elif value == 0 and micro_op.rd != 0 and place != Register.READY:
        _see_ended(sanitizer, actor, watch, _last_sent(sanitizer, actor, watch))


@outlined
def sample_register(machine: Machine, core: Core, actor: Actor, place: int, rd: int, value: int) -> None:
    """In a timed run, a load brings back the value of the cycle in which it reaches the unit."""
    watch = machine.sanitizer.cores[core.index].gemminis[place >> REGISTER_BITS]
    if place & ((1 << REGISTER_BITS) - 1) == Register.BUSY:
        if value == 0:
            _see_ended(machine.sanitizer, actor, watch, _last_sent(machine.sanitizer, actor, watch))
    elif actor.loop_count.register == rd:
        actor.loop_count.value = value


@outlined
def follow_loop_count(machine: Machine, warp: Warp, actor: Actor, micro_op: MicroOp) -> None:
    """The count may be low by luck, so what holds is the bound that a branch then compares it with."""
    sanitizer = machine.sanitizer
    count = actor.loop_count
    if count.register != micro_op.rs1 and count.register != micro_op.rs2:
        count.register = 0 if count.register == micro_op.rd else count.register
        return
    running = count.value
    if micro_op.op in _ORDERINGS:
        is_left = count.register == micro_op.rs1
        bound = _value(machine, warp, micro_op.rs2) - 1 if is_left else _value(machine, warp, micro_op.rs1)
        running = max(running, bound)
    count.register = 0
    watch = sanitizer.cores[actor.core].gemminis[count.unit]
    if machine.is_muon:
        # The last loop to leave the MX unit's count is still at work, but the station guards its rows.
        if running == 0 and watch.open_loop <= _last_sent(sanitizer, actor, watch):
            watch.open_loop = 0
        running += 1
    for number in range(watch.loop_count - 1, max(watch.loop_count - KNOWN_LOOPS, 0) - 1, -1):
        if watch.loops[number % KNOWN_LOOPS] <= _last_sent(sanitizer, actor, watch):
            if running == 0:
                _see_ended(sanitizer, actor, watch, watch.loops[number % KNOWN_LOOPS])
                return
            running -= 1
