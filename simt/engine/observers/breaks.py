"""Tells the host of what a debugger may stop at. The run waits within the call, so no cycle passes."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.semantics.basics import ask_host, read_lane, warp_number
from simt.engine.semantics.memory import access_bytes
from simt.engine.state.codes import HostCall, Stop
from simt.engine.state.debugging import Access, Halt
from simt.engine.state.gemmini import Command
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.wgmma import OPERAND_BYTES
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import ACCESS_KINDS, Kind


@outlined
def _touch(machine: Machine, address: int, size: int, is_write: bool, lanes: int) -> bool:
    """Marks the watched spans that an access meets. False if there is none."""
    is_met = False
    for index in range(machine.breaks.span_count):
        span = machine.breaks.spans[index]
        is_wanted = span.access & (Access.WRITE if is_write else Access.READ) != 0
        if is_wanted and address < span.end and span.start < address + size:
            span.lanes |= lanes
            is_met = True
    return is_met


@outlined
def break_before(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    breaks = machine.breaks
    is_wanted = breaks.stops_any
    for index in range(breaks.pc_count):
        is_wanted |= breaks.pcs[index] == warp.pc
    if is_wanted and micro_op.variant != Variant.IMPLIED and machine.stop.reason == Stop.RUNNING:
        ask_host(machine, HostCall.HALT, Halt.BEFORE, warp_number(machine, core, warp))


@outlined
def break_after(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    breaks, number = machine.breaks, warp_number(machine, core, warp)
    is_wanted = number == breaks.stepping
    if breaks.span_count != 0 and micro_op.kind in ACCESS_KINDS:
        size, is_write = access_bytes(micro_op.op), micro_op.kind == Kind.STORE
        for lane in set_bits(warp.mask):
            is_wanted |= _touch(machine, footprint.addresses[lane], size, is_write, 1 << lane)
    elif micro_op.kind == Kind.WGMMA:
        is_wanted |= _touch(machine, read_lane(machine, warp, micro_op.rs1, 0), OPERAND_BYTES, False, 1)
        is_wanted |= _touch(machine, read_lane(machine, warp, micro_op.rs2, 0), OPERAND_BYTES, False, 1)
    if is_wanted and machine.stop.reason == Stop.RUNNING:
        ask_host(machine, HostCall.HALT, Halt.AFTER, number)


@inlined
def break_after_move(machine: Machine, command: Command, address: int, size: int, is_write: bool) -> None:
    """A matrix unit has read or written these bytes."""
    if machine.is_observed and _touch(machine, address, size, is_write, 1):
        machine.breaks.command_pc = command.pc
        ask_host(machine, HostCall.HALT, Halt.MOVED, command.core * machine.warp_count + command.warp)
