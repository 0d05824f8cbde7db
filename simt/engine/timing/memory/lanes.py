"""A core's lane ports: requests wait in them for a memory, and responses come back through them."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import Bytes
from simt.engine.native.scalars import count_bits, lowest_bit, seldom
from simt.engine.native.vectors import (
    add_to_bytes,
    bytes_equal,
    load_bytes,
    select_bytes,
    splat_byte,
    stored_byte,
)
from simt.engine.state.coalescer import LaneQueues
from simt.engine.state.lanes import RETURN_SLOTS, LaneAccess, LanePorts
from simt.engine.state.machine import Machine


@inlined
def push(queues: LaneQueues, lanes: int, accesses: Bytes) -> None:
    level = 0
    while lanes != 0:
        here = lanes & ~queues.filled[level]
        queues.accesses[level] = select_bytes(here, accesses, queues.accesses[level])
        queues.filled[level] |= here
        lanes ^= here
        level += 1


@inlined
def pop(queues: LaneQueues, lanes: int) -> None:
    level = 0
    while True:
        moving = lanes & queues.filled[level + 1]
        queues.filled[level] = queues.filled[level] & ~lanes | moving
        if moving == 0:
            return
        queues.accesses[level] = select_bytes(moving, queues.accesses[level + 1], queues.accesses[level])
        lanes = moving
        level += 1


@inlined
def first_access(queues: LaneQueues, lanes: int) -> int:
    """The access at the head of the lowest of these lanes."""
    return stored_byte(queues.accesses, lowest_bit(lanes))


@inlined
def lanes_of(queues: LaneQueues, access: int, lanes: int) -> int:
    """Those of these lanes at whose head the access is."""
    return lanes & bytes_equal(queues.accesses[0], access)


@inlined
def note_conflicts(ports: LanePorts) -> None:
    """Shared memory has turned down the lanes that are still on offer."""
    lanes = ports.offered
    while lanes != 0:
        access = first_access(ports.requests, lanes)
        together = lanes_of(ports.requests, access, lanes)
        ports.accesses[access].site[0].bank_conflicts += count_bits(together)
        lanes ^= together


@inlined
def push_requests(machine: Machine, ports: LanePorts, access: int, lanes: int) -> None:
    """Unlike `push`, it visits all of the few levels, so that the host has no branch to guess."""
    requests, banks = ports.requests, load_bytes(ports.accesses[access].banks)
    for level in range(machine.vortex.lane_buffer):
        here = lanes & ~requests.filled[level]
        requests.accesses[level] = select_bytes(here, splat_byte(access), requests.accesses[level])
        ports.request_banks[level] = select_bytes(here, banks, ports.request_banks[level])
        requests.filled[level] |= here
        lanes ^= here


@inlined
def pop_requests(machine: Machine, ports: LanePorts, lanes: int) -> None:
    requests, banks, last = ports.requests, ports.request_banks, machine.vortex.lane_buffer - 1
    for level in range(last):
        requests.filled[level] = requests.filled[level] & ~lanes | requests.filled[level + 1] & lanes
        requests.accesses[level] = select_bytes(lanes, requests.accesses[level + 1], requests.accesses[level])
        banks[level] = select_bytes(lanes, banks[level + 1], banks[level])
    requests.filled[last] &= ~lanes


@inlined
def retire_lanes(ports: LanePorts, access: int, lanes: int) -> bool:
    """These lanes of an access are done. True, and the access is free, if they were its last."""
    ports.accesses[access].pending &= ~lanes
    if ports.accesses[access].pending != 0:
        return False
    ports.free[ports.free_count] = access
    ports.free_count += 1
    return True


@inlined
def send_back(ports: LanePorts, access: int, lanes: int, cycle: int) -> None:
    """Have a response reach the collector at `cycle`, or as soon after as its lanes are free."""
    slot = cycle & (RETURN_SLOTS - 1)
    while seldom(ports.return_lanes[slot] & lanes != 0):
        slot = (slot + 1) & (RETURN_SLOTS - 1)
    ports.return_lanes[slot] |= lanes
    ports.return_accesses[slot] = select_bytes(lanes, splat_byte(access), ports.return_accesses[slot])
    ports.returning |= 1 << slot


@inlined
def arrive(ports: LanePorts, now: int) -> None:
    """Queue the responses that were sent back for this cycle."""
    slot = now & (RETURN_SLOTS - 1)
    if ports.returning >> slot & 1 != 0:
        push(ports.responses, ports.return_lanes[slot], ports.return_accesses[slot])
        ports.return_lanes[slot] = 0
        ports.returning ^= 1 << slot


@inlined
def take_responses(ports: LanePorts, access: LaneAccess, lanes: int) -> None:
    pop(ports.responses, lanes)
    ports.had_ack &= ~lanes
    ports.shared_owed = add_to_bytes(ports.shared_owed, lanes & access.footprint.shared_lanes, -1)
    ports.global_owed = add_to_bytes(ports.global_owed, lanes & ~access.footprint.shared_lanes, -1)


@inlined
def owe_acks(ports: LanePorts, lanes: int) -> None:
    ports.more_acks |= ports.acks & lanes
    ports.acks |= lanes


@inlined
def pass_acks(ports: LanePorts) -> int:
    """A lane takes one answer a cycle: data and acknowledgements in turn. Returns the lanes with data."""
    data = ports.responses.filled[0]
    passing = ports.acks & ~(data & ports.had_ack)
    ports.had_ack |= passing
    ports.acks = ports.acks & ~passing | ports.more_acks
    ports.more_acks &= ~passing
    return data & ~passing
