"""The tracer: two buffers that the host empties into files whenever one is full."""

from simt.engine.native.compiler import inlined
from simt.engine.semantics.basics import ask_host, read_lane, warp_number
from simt.engine.state.codes import HostCall
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import ACCESS_KINDS, Kind


@inlined
def record(machine: Machine, change: int, unit: int, part: int, since: int, cycle: int, detail: int) -> None:
    tracer = machine.tracer
    if tracer.capacity == 0:
        return
    entry = tracer.timeline[tracer.timeline_count]
    entry.since = since
    entry.cycle = cycle
    entry.detail = detail
    entry.unit = unit
    entry.part = part
    entry.change = change
    tracer.timeline_count += 1
    if tracer.timeline_count == tracer.capacity:
        ask_host(machine, HostCall.DRAIN_TRACE, 0, 0)
        tracer.timeline_count = tracer.instruction_count = 0


@inlined
def record_change(machine: Machine, core: Core, warp: Warp, change: int, detail: int) -> None:
    record(machine, change, core.index, warp.index, machine.cycle, machine.cycle, detail)


@inlined
def follow(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, is_done: int) -> None:
    if machine.tracer.is_following and micro_op.variant != Variant.IMPLIED:
        ask_host(machine, HostCall.FOLLOW, warp_number(machine, core, warp), is_done)


@inlined
def trace_before(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    tracer = machine.tracer
    if tracer.instructions_left == 0:
        return
    scope = warp.books.site[0].scope
    tracer.is_recording = (
        tracer.first_cycle <= machine.cycle < tracer.end_cycle
        and tracer.warps[core.index] >> warp.index & 1 != 0
        and machine.profiler.scopes[scope].is_traced
    )
    if tracer.is_recording:
        entry = tracer.instructions[tracer.instruction_count]
        entry.cycle = machine.cycle
        entry.pc = warp.pc
        entry.mask = warp.mask
        entry.scope = scope
        entry.core = core.index
        entry.warp = warp.index
        entry.is_implied = micro_op.variant == Variant.IMPLIED


@inlined
def trace_after(machine: Machine, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    tracer = machine.tracer
    if not tracer.is_recording:
        return
    tracer.is_recording = False
    entry = tracer.instructions[tracer.instruction_count]
    entry.rd = micro_op.rd
    entry.accessed = footprint.lanes if micro_op.kind in ACCESS_KINDS else 0
    entry.stored = micro_op.kind == Kind.STORE
    for lane in range(machine.lanes):
        entry.values[lane] = read_lane(machine, warp, micro_op.rs2 if entry.stored else micro_op.rd, lane)
        entry.addresses[lane] = footprint.addresses[lane]
    tracer.instructions_left -= 1
    tracer.instruction_count += 1
    if tracer.instruction_count == tracer.capacity:
        ask_host(machine, HostCall.DRAIN_TRACE, 0, 0)
        tracer.timeline_count = tracer.instruction_count = 0
