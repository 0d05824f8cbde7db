"""The LSU's lane ports: requests wait in them for a memory, and responses come back through them."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import Bytes
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import byte_at, bytes_equal, load_bytes, select_bytes, splat_byte
from simt.engine.state.lsu import RETURN_SLOTS, LaneQueues, Lsu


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
    return byte_at(queues.accesses[0], lowest_bit(lanes))


@inlined
def lanes_of(queues: LaneQueues, access: int, lanes: int) -> int:
    """Those of these lanes at whose head the access is."""
    return lanes & bytes_equal(queues.accesses[0], access)


@inlined
def push_requests(lsu: Lsu, access: int, lanes: int) -> None:
    banks = load_bytes(lsu.accesses[access].banks)
    lsu.head_banks = select_bytes(lanes & ~lsu.requests.filled[0], banks, lsu.head_banks)
    push(lsu.requests, lanes, splat_byte(access))


@inlined
def pop_requests(lsu: Lsu, lanes: int) -> None:
    pop(lsu.requests, lanes)
    lanes &= lsu.requests.filled[0]
    while lanes != 0:
        access = first_access(lsu.requests, lanes)
        together = lanes_of(lsu.requests, access, lanes)
        lsu.head_banks = select_bytes(together, load_bytes(lsu.accesses[access].banks), lsu.head_banks)
        lanes ^= together


@inlined
def retire_lanes(lsu: Lsu, access: int, lanes: int) -> bool:
    """These lanes of an access are done. True, and the access is free, if they were its last."""
    lsu.accesses[access].pending &= ~lanes
    if lsu.accesses[access].pending != 0:
        return False
    lsu.free[lsu.free_count] = access
    lsu.free_count += 1
    return True


@inlined
def send_back(lsu: Lsu, access: int, lanes: int, cycle: int) -> None:
    """Have a response reach the collector at `cycle`, or as soon after as its lanes are free."""
    slot = cycle & (RETURN_SLOTS - 1)
    while lsu.return_lanes[slot] & lanes != 0:
        slot = (slot + 1) & (RETURN_SLOTS - 1)
    lsu.return_lanes[slot] |= lanes
    lsu.return_accesses[slot] = select_bytes(lanes, splat_byte(access), lsu.return_accesses[slot])
    lsu.returning |= 1 << slot
