"""The SFU, which runs CSR accesses and warp control a few lanes at a time, and the barrier's release.

Its pointer visits every warp in turn for ever, and stays two cycles for each packet of lanes that it finds.
"""

from simt.engine.execution.execute import execute
from simt.engine.native.compiler import inlined, outlined
from simt.engine.observers.barrier_waits import note_release
from simt.engine.observers.defects.late import note_barrier
from simt.engine.observers.profile import note_ended
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.timing.books import blame
from simt.engine.timing.vortex.commit import PARTIAL, UNIT_TO_COMMIT, offer_result
from simt.engine.timing.vortex.dispatch import vacate
from simt.engine.timing.vortex.wheel import advance_pointer, buffer_entry, plan
from simt.engine.timing.waking import wake_core
from simt.target.isa.ops import ExecUnit, Kind

_DRAIN_CYCLES = 3  # for the count of a warp's instructions in flight to show a commit
# From the execute stage to the warp being scheduled again.
_CSR_CYCLES = 1
_CONTROL_CYCLES = 2
_JOIN_CYCLES = 3


@inlined
def _count_packets(machine: Machine, mask: int) -> int:
    packets = 0
    for first in range(0, machine.lanes, machine.sfu_lanes):
        packets += mask >> first & ((1 << machine.sfu_lanes) - 1) != 0
    return max(packets, 1)


@inlined
def _resume_woken(machine: Machine, core: Core, cycle: int) -> None:
    cluster = machine.clusters[core.cluster]
    cluster.has_woken = False
    for index in range(machine.cores_per_cluster):
        other = cluster.cores[index]
        if other.woken != 0:
            plan(other, cycle).schedulable |= other.woken
            other.woken = 0
            wake_core(machine, other, cycle)


@inlined
def _resume(machine: Machine, core: Core, warp: Warp, kind: int, now: int) -> None:
    if machine.clusters[core.cluster].has_woken:
        if kind == Kind.BARRIER and machine.is_profiled:
            note_release(machine, core, warp, now)
        if kind == Kind.BARRIER:
            note_barrier(machine, machine.clusters[core.cluster], now)
        delay = machine.vortex.barrier_cycles if kind == Kind.BARRIER else _CONTROL_CYCLES
        _resume_woken(machine, core, now + delay)
    if core.active >> warp.index & 1 == 0:
        blame(machine, warp, Cause.INACTIVE, now)
        note_ended(machine, core, warp)
    elif kind != Kind.BARRIER:
        delay = _CSR_CYCLES if kind == Kind.CSR else _JOIN_CYCLES if kind == Kind.JOIN else _CONTROL_CYCLES
        plan(core, now + delay).schedulable |= 1 << warp.index


@inlined
def _execute_packet(machine: Machine, core: Core, now: int) -> None:
    sfu = core.vortex.sfu
    warp = core.warps[sfu.warp]
    own = core.vortex.warps[sfu.warp]
    ticket = sfu.ticket
    is_csr = ticket.kind == Kind.CSR
    if is_csr and own.in_flight > 1:
        return
    if is_csr and now < own.committed_at + _DRAIN_CYCLES:
        plan(core, own.committed_at + _DRAIN_CYCLES)
        return
    if (sfu.is_first if is_csr else sfu.is_last) and ticket.kind != Kind.IMPLIED_SPLIT:
        micro_op = buffer_entry(machine, own, own.issued - 1).micro_op
        execute(machine, core, warp, micro_op, machine.footprint)
    serial = ticket.serial if sfu.is_last else PARTIAL
    offer_result(machine, core, own, ExecUnit.SFU, ticket.rd, serial, now + UNIT_TO_COMMIT - 1)
    sfu.warp = -1
    if sfu.is_last:
        _resume(machine, core, warp, ticket.kind, now)


@outlined
def tick_sfu(machine: Machine, core: Core, now: int) -> None:
    sfu = core.vortex.sfu
    if sfu.warp >= 0:
        _execute_packet(machine, core, now)
    if sfu.packets_left == 0:
        sfu.pointer = advance_pointer(sfu.pointer, now - sfu.pointer_at, machine.warp_count)
        sfu.pointer_at = now
        if sfu.waiting >> sfu.pointer & 1 != 0:
            sfu.packets_left = _count_packets(machine, core.warps[sfu.pointer].mask)
            sfu.packets_sent = 0
            sfu.next_packet_at = now + 1
        if sfu.waiting != 0:
            plan(core, now + 1)
    elif sfu.warp < 0:
        plan(core, now + 1)
        if now >= sfu.next_packet_at:
            own = core.vortex.warps[sfu.pointer]
            sfu.warp = own.index
            sfu.ticket = own.buffered[ExecUnit.SFU]
            sfu.is_first = sfu.packets_sent == 0
            sfu.is_last = sfu.packets_left == 1
            sfu.packets_sent += 1
            sfu.packets_left -= 1
            sfu.next_packet_at = now + 2
            if sfu.is_last:
                sfu.pointer_at = now
                sfu.waiting &= ~(1 << own.index)
                vacate(machine, core, own, ExecUnit.SFU, now)
