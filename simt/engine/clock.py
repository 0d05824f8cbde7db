"""The timed run. Time jumps to the next cycle at which anything can happen."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.folding import specialised
from simt.engine.native.scalars import seldom, set_bits
from simt.engine.native.vectors import at_most
from simt.engine.state.codes import NEVER, Stop
from simt.engine.state.machine import Machine
from simt.engine.state.stock import (
    CLUSTER_VALUES,
    ONE_CLUSTER_VALUES,
    SHARED_PACKAGES,
    UNPROFILED_VALUES,
    VORTEX_VALUES,
)
from simt.engine.timing.gemmini.clock import tick_gemminis
from simt.engine.timing.gemmini.local_bus import serve_devices
from simt.engine.timing.gemmini.row_ports import collect_grants
from simt.engine.timing.memory.memory_port import grant_memory_port
from simt.engine.timing.memory.shared_memory import arbitrate, has_requests
from simt.engine.timing.memory.system_bus import tick_system_bus
from simt.engine.timing.muon.cluster import run_muon
from simt.engine.timing.vortex.core import last_busy_cycle, tick_core

_GROUP = 64  # cores that one mask can name


@inlined
def _awake_cores(machine: Machine, first: int, now: int) -> int:
    """With few cores, a wide load of what they have just stored would stall the host."""
    wake_at = machine.wake_at + first
    if machine.core_count <= 4:
        return (
            (wake_at[0] <= now)
            | (wake_at[1] <= now) << 1
            | (wake_at[2] <= now) << 2
            | (wake_at[3] <= now) << 3
        )
    awake = 0
    for offset in range(0, min(_GROUP, machine.core_count - first), 8):
        awake |= at_most(wake_at + offset, now) << offset
    return awake


@inlined
def _tick_cores(machine: Machine, now: int) -> None:
    for first in range(0, machine.core_count, _GROUP):
        for index in set_bits(_awake_cores(machine, first, now)):
            # Not `now`: LLVM would work out, for every cycle, all that any stage derives from it.
            tick_core(machine, machine.cores[first + index], machine.cycle)
    if seldom(machine.next_cycle > now + 1):
        for index in range(machine.core_count):
            machine.next_cycle = min(machine.next_cycle, machine.wake_at[index])


@inlined
def _tick_vortex(machine: Machine, now: int) -> None:
    memory, bus = machine.memory_port, machine.system_bus
    for number in range(machine.cluster_count if machine.gemmini_count != 0 else 0):
        gemminis = machine.clusters[number].gemminis
        if seldom(gemminis.wake_at[0] <= now):
            tick_gemminis(machine, gemminis, now)
        machine.next_cycle = min(machine.next_cycle, gemminis.wake_at[0])
    _tick_cores(machine, now)
    for number in range(0 if machine.smem.is_crossbar else machine.cluster_count):
        cluster = machine.clusters[number]
        if has_requests(cluster.banks):
            arbitrate(machine, cluster)
            if seldom(cluster.banks.using_devices != 0):
                serve_devices(machine, cluster, now)
            if seldom(cluster.gemminis.requesting != 0):
                collect_grants(cluster)
    if machine.has_l2 and bus.wake_at <= now:
        tick_system_bus(machine, now)
    machine.next_cycle = min(machine.next_cycle, bus.wake_at)
    if not machine.has_l2 and memory.joined != memory.served:
        if memory.free_at <= now:
            grant_memory_port(machine, now)
        if memory.joined != memory.served:
            machine.next_cycle = min(machine.next_cycle, memory.free_at)


@specialised(ONE_CLUSTER_VALUES, UNPROFILED_VALUES, VORTEX_VALUES, CLUSTER_VALUES, sharing=SHARED_PACKAGES)
def _run_vortex(machine: Machine) -> None:
    while machine.next_cycle < machine.pause_at and machine.stop.reason == Stop.RUNNING:
        now = machine.cycle = machine.next_cycle
        machine.next_cycle = NEVER
        _tick_vortex(machine, now)


@outlined
def _last_busy_cycle(machine: Machine) -> int:
    """The last stores may still have been on their way through the L2 then."""
    cycle = 0
    for index in range(machine.core_count):
        core = machine.cores[index]
        cycle = max(cycle, core.muon.last_busy_at if machine.is_muon else last_busy_cycle(machine, core))
    for number in range(machine.cluster_count):
        cycle = max(cycle, machine.clusters[number].gemminis.ticked_at)
    return cycle


@outlined
def run_events(machine: Machine) -> None:
    """Until the pause, or until nothing more can happen."""
    if machine.is_muon:
        run_muon(machine)
    else:
        _run_vortex(machine)


@outlined
def run_timed(machine: Machine) -> None:
    run_events(machine)
    if machine.next_cycle == NEVER and machine.stop.reason == Stop.RUNNING:
        machine.stop.reason = Stop.IDLE
        if machine.has_l2:
            machine.cycle = _last_busy_cycle(machine)
