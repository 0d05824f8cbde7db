"""The cluster's local bus, on which lanes reach the units' registers and the print buffer."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, highest_bit, set_bits
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.shared_banks import SharedBanks
from simt.engine.timing.gemmini.inbox import takes_store
from simt.engine.timing.memory.lanes import first_access
from simt.engine.timing.memory.shared_memory import grant, head_offset

_LANE_BITS = 5
_REGISTER_INTERVAL = 2  # cycles between accesses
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


@outlined
def serve_devices(machine: Machine, cluster: Cluster, now: int) -> None:
    """One lane's access, after the banks' arbitration has set these lanes aside."""
    banks = cluster.banks
    turn = _next_lane(banks)
    ports, lane = cluster.cores[turn >> _LANE_BITS].ports, turn & ((1 << _LANE_BITS) - 1)
    offset = head_offset(ports, lane)
    is_register = offset >= machine.gemmini_offset and machine.gemmini_count != 0
    if is_register and now < banks.device_free_at:
        return
    banks.last_device = turn
    if ports.accesses[first_access(ports.requests, 1 << lane)].is_write and not takes_store(
        machine, cluster, offset
    ):
        return
    if is_register:
        banks.device_free_at = now + _REGISTER_INTERVAL
    grant(machine, ports, 1 << lane, machine.smem.device_cycles + _PRINT_BUFFER_CYCLES * (not is_register))
