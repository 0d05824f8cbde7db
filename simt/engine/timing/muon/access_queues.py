"""The LSU's queues. Within a warp and a space, a load waits for earlier stores, and a store for everything.

In shared memory an access holds back later ones until it is sent, and in global memory until its reply.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.lsu import GLOBAL, QUEUE_KINDS, STORING, AccessQueue, MuonLsu, QueueKind
from simt.engine.state.muon.pipeline import InFlight, MuonCore
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind


@inlined
def queue_of(lsu: MuonLsu, warp: int, kind: int) -> AccessQueue:
    return lsu.queues[warp * QUEUE_KINDS + kind]


@inlined
def _kind_of(instruction: InFlight) -> int:
    micro_op = instruction.micro_op
    return STORING * (micro_op.kind == Kind.STORE) + GLOBAL * (micro_op.variant != Variant.SHARED_SPACE)


@inlined
def has_queue_room(machine: Machine, pipeline: MuonCore, instruction: InFlight, now: int) -> bool:
    """A slot is free once the queue's head has moved past it."""
    queue = queue_of(pipeline.lsu, instruction.warp, _kind_of(instruction))
    moves_left = max(queue.ended_at - now, 0)
    if moves_left != 0:
        pipeline.due_at = now + 1
    return queue.taken - queue.ended + moves_left < machine.muon.queue_depth


@inlined
def take_place(machine: Machine, pipeline: MuonCore, number: int, now: int) -> bool:
    """For an instruction at the head of its buffer. False if a slot that it needs is not free."""
    lsu, instruction = pipeline.lsu, pipeline.instructions[number]
    kind = _kind_of(instruction)
    if lsu.address_slots == 0 or lsu.free_count == 0 or lsu.store_slots < kind & STORING:
        is_behind_stores = kind == QueueKind.GLOBAL_STORES and lsu.store_slots == 0
        instruction.waits.admission_cause = Cause.STORE_REPLY if is_behind_stores else Cause.LSU_BUSY
        return False
    lsu.address_slots -= 1
    lsu.store_slots -= kind & STORING
    lsu.open += 1
    lsu.open_shared += kind & GLOBAL == 0
    lsu.free_count -= 1
    instruction.detail = lsu.free[lsu.free_count]
    queue, access = queue_of(lsu, instruction.warp, kind), lsu.accesses[instruction.detail]
    access.instruction = number
    access.warp = instruction.warp
    access.kind = kind
    access.slot = queue.taken & machine.muon.queue_mask
    access.others_before = queue_of(lsu, instruction.warp, kind ^ STORING).taken
    access.lanes = access.unserved = instruction.mask
    access.late_at = 0
    queue.slots[access.slot] = instruction.detail
    queue.taken += 1
    pipeline.due_at = now + 1
    return True


@inlined
def give_operands(lsu: MuonLsu, number: int, now: int) -> None:
    access = lsu.accesses[number]
    queue_of(lsu, access.warp, access.kind).unsent |= 1 << access.slot
    lsu.candidates[access.kind] |= 1 << access.warp
    lsu.has_candidates = True
    lsu.due_at = now + 1


@inlined
def _first_ready(machine: Machine, pipeline: MuonCore, warp: int, kind: int, now: int) -> int:
    """A queue that has none stops being a candidate, unless it only has to wait for a head to move."""
    lsu = pipeline.lsu
    queue, other = queue_of(lsu, warp, kind), queue_of(lsu, warp, kind ^ STORING)
    slots = queue.unsent
    if kind & STORING != 0:
        slots &= 1 << (queue.passed & machine.muon.queue_mask)
    for slot in set_bits(slots):
        access = lsu.accesses[queue.slots[slot]]
        if access.others_before == other.passed:
            if max(other.passed_at, queue.passed_at * (kind & STORING)) <= now:
                return queue.slots[slot]
            lsu.due_at = now + 1
            return NONE
        if kind == QueueKind.GLOBAL_LOADS:
            pipeline.instructions[access.instruction].waits.result_cause = Cause.STORE_REPLY
    lsu.candidates[kind] ^= 1 << warp
    return NONE


@inlined
def next_to_send(machine: Machine, pipeline: MuonCore, now: int) -> int:
    lsu = pipeline.lsu
    remaining = 0
    for kind in range(QUEUE_KINDS):
        for warp in set_bits(lsu.candidates[kind]):
            number = _first_ready(machine, pipeline, warp, kind, now)
            if number != NONE:
                return number
        remaining |= lsu.candidates[kind]
    lsu.has_candidates = remaining != 0
    return NONE


@inlined
def let_pass(machine: Machine, lsu: MuonLsu, number: int, now: int) -> None:
    """The access no longer holds back later ones. A queue's head moves by one in a cycle."""
    access = lsu.accesses[number]
    queue, other = queue_of(lsu, access.warp, access.kind), queue_of(lsu, access.warp, access.kind ^ STORING)
    queue.ordered |= 1 << access.slot
    while queue.ordered >> (queue.passed & machine.muon.queue_mask) & 1 != 0:
        queue.ordered ^= 1 << (queue.passed & machine.muon.queue_mask)
        queue.passed += 1
        queue.passed_at = max(queue.passed_at, now) + 1
    lsu.candidates[access.kind] |= (queue.unsent != 0) << access.warp
    lsu.candidates[access.kind ^ STORING] |= (other.unsent != 0) << access.warp
    lsu.has_candidates |= queue.unsent | other.unsent != 0


@inlined
def end_access(machine: Machine, lsu: MuonLsu, number: int, now: int) -> None:
    access = lsu.accesses[number]
    queue = queue_of(lsu, access.warp, access.kind)
    queue.over |= 1 << access.slot
    while queue.over >> (queue.ended & machine.muon.queue_mask) & 1 != 0:
        queue.over ^= 1 << (queue.ended & machine.muon.queue_mask)
        queue.ended += 1
        queue.ended_at = max(queue.ended_at, now + 1) + 1
    lsu.open -= 1
    lsu.empty_at = max(lsu.empty_at, queue.ended_at)
    if access.kind & GLOBAL == 0:
        lsu.open_shared -= 1
        lsu.shared_empty_at = max(lsu.shared_empty_at, queue.ended_at)
    lsu.free[lsu.free_count] = number
    lsu.free_count += 1


@inlined
def take_answered(lsu: MuonLsu) -> int:
    """The next load to write back."""
    kind = QueueKind.SHARED_LOADS if lsu.answered[QueueKind.SHARED_LOADS] != 0 else QueueKind.GLOBAL_LOADS
    warp = lowest_bit(lsu.answered[kind])
    queue = queue_of(lsu, warp, kind)
    slot = lowest_bit(queue.answered)
    queue.answered ^= 1 << slot
    lsu.answered[kind] ^= (queue.answered == 0) << warp
    lsu.answered_count -= 1
    return queue.slots[slot]
