"""The cluster's local bus, on which lanes reach the units' registers and the print buffer."""

from simt.engine.gemmini.basics import field
from simt.engine.gemmini.interface import register_value
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, highest_bit, set_bits
from simt.engine.observers.sanitizer.gemmini_waits import sample_register
from simt.engine.observers.sanitizer.ordering import warp_actor
from simt.engine.semantics.basics import write_lane
from simt.engine.state.gemmini import REGISTER_BITS
from simt.engine.state.lanes import LaneAccess
from simt.engine.state.machine import Cluster, Core, Machine
from simt.engine.state.shared_banks import SharedBanks
from simt.engine.timing.gemmini.inbox import REGISTER_INTERVAL, takes_store
from simt.engine.timing.memory.lanes import first_access
from simt.engine.timing.memory.shared_memory import grant, head_offset

_LANE_BITS = 5
_PRINT_BUFFER_CYCLES = 2  # that its answer takes longer


@inlined
def _next_lane(banks: SharedBanks) -> int:
    """The turn counts down through each core's lanes."""
    below = highest = -1
    for core in set_bits(banks.using_devices):
        first = core << _LANE_BITS
        earlier = banks.devices[core] & ((1 << min(max(banks.last_device - first, 0), 1 << _LANE_BITS)) - 1)
        highest = first + highest_bit(banks.devices[core])
        below = choose(earlier != 0, first + highest_bit(earlier), below)
        banks.devices[core] = 0
    banks.using_devices = 0
    return choose(below >= 0, below, highest)


@inlined
def _sample(machine: Machine, core: Core, access: LaneAccess, lane: int, place: int) -> None:
    """A load got a value when it issued, but nothing can have used that yet. This is the one that counts."""
    unit = machine.clusters[core.cluster].gemminis.units[place >> REGISTER_BITS]
    value = register_value(unit, field(place, 0, REGISTER_BITS))
    footprint = access.footprint
    lanes = footprint.active_lanes if footprint.lanes == 1 << lane else 1 << lane
    for each in set_bits(lanes):
        write_lane(machine, core.warps[access.warp], access.rd, each, value)
    if machine.is_sanitized and access.rd != 0:
        sample_register(machine, core, warp_actor(machine, core, access.warp), place, access.rd, value)


@outlined
def serve_devices(machine: Machine, cluster: Cluster, now: int) -> None:
    """One lane's access, after the banks' arbitration has set these lanes aside."""
    banks = cluster.banks
    turn = _next_lane(banks)
    core = cluster.cores[turn >> _LANE_BITS]
    ports, lane = core.ports, turn & ((1 << _LANE_BITS) - 1)
    offset = head_offset(ports, lane)
    is_register = offset >= machine.gemmini_offset and machine.gemmini_count != 0
    if is_register and now < banks.device_free_at:
        return
    banks.last_device = turn
    access = ports.accesses[first_access(ports.requests, 1 << lane)]
    if access.is_write and not takes_store(machine, cluster, offset):
        return
    if is_register and not access.is_write:
        _sample(machine, core, access, lane, offset - machine.gemmini_offset)
    if is_register:
        banks.device_free_at = now + REGISTER_INTERVAL
    grant(machine, ports, 1 << lane, machine.smem.device_cycles + _PRINT_BUFFER_CYCLES * (not is_register))
