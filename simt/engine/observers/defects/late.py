"""Accesses that are still in an LSU when a barrier is released, and those of other cores that pass them."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import set_bits
from simt.engine.observers.defects.reports import report, sight_access
from simt.engine.state.lanes import ACCESS_COUNT, LaneAccess, LanePorts
from simt.engine.state.machine import Cluster, Core, Machine
from simt.engine.state.sanitizer import Topic


@inlined
def open_limit(ports: LanePorts) -> int:
    """All open accesses have lower numbers than this."""
    number, remaining = 0, ACCESS_COUNT - ports.free_count
    while remaining != 0 and number < ACCESS_COUNT:
        remaining -= ports.accesses[number].pending != 0
        number += 1
    return number


@inlined
def lanes_at_stake(access: LaneAccess) -> int:
    """Those that have yet to reach their memory, and that read shared memory or change something."""
    footprint = access.footprint
    return (
        access.pending & access.unserved & (footprint.changed if access.is_write else footprint.shared_lanes)
    )


@outlined
def note_barrier(machine: Machine, cluster: Cluster, now: int) -> None:
    """A barrier has let go the warps in each core's `woken`."""
    for index in range(machine.cores_per_cluster):
        core = cluster.cores[index]
        machine.defects.cores[core.index].handed_over_at = now
        for number in range(open_limit(core.ports) if machine.defects.has.fence_then_bar else 0):
            access = core.ports.accesses[number]
            has_met = (core.woken | ~core.active) >> access.warp & 1 != 0
            if has_met and access.late_at == 0 and lanes_at_stake(access) != 0:
                access.late_at = now
                cluster.has_late_accesses = True


@rare
def pass_late_accesses(machine: Machine, cluster: Cluster, own_core: int, start: int, end: int) -> None:
    """The watch's `later` access reads or changes this range of shared memory now."""
    watch = machine.defects
    cluster.has_late_accesses = False
    for index in range(machine.cores_per_cluster):
        core = cluster.cores[index]
        for number in range(open_limit(core.ports)):
            access = core.ports.accesses[number]
            lanes = lanes_at_stake(access) * (access.late_at != 0)
            cluster.has_late_accesses |= lanes != 0
            if core.index == own_core or access.late_at > watch.later.cycle:
                continue
            for lane in set_bits(lanes * (access.is_write or watch.later.is_write)):
                address = access.footprint.addresses[lane]
                if start < address + access.size and address < end:
                    sight_access(watch.earlier, access, core.index, lane)
                    report(machine, Topic.FENCE_THEN_BAR, max(address, start))


@rare
def _serve_beside_late(machine: Machine, core: Core, access: LaneAccess, lanes: int) -> None:
    cluster = machine.clusters[core.cluster]
    for lane in set_bits(lanes & access.footprint.changed if access.is_write else lanes):
        address = access.footprint.addresses[lane]
        sight_access(machine.defects.later, access, core.index, lane)
        pass_late_accesses(machine, cluster, core.index, address, address + access.size)


@inlined
def note_served(machine: Machine, ports: LanePorts, access: LaneAccess, lanes: int) -> None:
    """Shared memory has taken these lanes."""
    access.unserved &= ~lanes
    core = machine.cores[ports.core]
    if (
        machine.clusters[core.cluster].has_late_accesses
        and access.late_at == 0
        and not machine.smem.is_crossbar
    ):
        _serve_beside_late(machine, core, access, lanes)
