"""A unit has one pair of argument registers, so warps that send it commands must take turns."""

from simt.engine.native.compiler import outlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.observers.sanitizer.mx_ports import check_port_store
from simt.engine.observers.sanitizer.ordering import is_ordered
from simt.engine.observers.sanitizer.visits import aim_visit, begin_visit, report_pair
from simt.engine.semantics.memory import is_gemmini_register, window_offset
from simt.engine.state.gemmini import REGISTER_BITS
from simt.engine.state.gemmini_codes import COMMAND_BYTES
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.sanitizer import FLAG_MARK, WRITE_MARK, Actor, Topic


@outlined
def check_register_store(machine: Machine, core: Core, warp: Warp, actor: Actor) -> None:
    """Runs on a store that found no memory. As for a flag, it is enough to have heard of the last one."""
    sanitizer = machine.sanitizer
    lane = lowest_bit(warp.mask) & 31
    address = sanitizer.footprint.addresses[lane]
    if not is_gemmini_register(machine, address) or address & ((1 << REGISTER_BITS) - 1) >= COMMAND_BYTES:
        if machine.is_muon and machine.gemmini_count != 0:
            begin_visit(machine, actor, warp.pc, WRITE_MARK)
            for each in set_bits(warp.mask):
                check_port_store(machine, core, actor, each, sanitizer.footprint.addresses[each])
        return
    unit = (window_offset(address) - machine.gemmini_offset) >> REGISTER_BITS
    watch = sanitizer.cores[core.index].gemminis[unit]
    begin_visit(machine, actor, warp.pc, WRITE_MARK | FLAG_MARK)
    aim_visit(sanitizer, lane, address, 1)
    actor.stored_at = sanitizer.serial
    if not is_ordered(sanitizer, watch.register_store.stamp):
        report_pair(machine, Topic.REGISTER_RACE, watch.register_store)
    watch.register_store = sanitizer.visit.record
