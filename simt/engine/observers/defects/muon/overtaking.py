"""Timed accesses that reach memory before earlier ones: of their own warp, or from before a barrier."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import set_bits
from simt.engine.observers.defects.copies import bits_of
from simt.engine.observers.defects.reports import report
from simt.engine.semantics.memory import access_bytes
from simt.engine.state.defects import NO_UNIT, Sighting
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import Pattern
from simt.engine.state.muon.lsu import GLOBAL, QUEUE_KINDS, STORING, QueuedAccess
from simt.engine.state.muon.pipeline import InFlight
from simt.engine.state.sanitizer import Topic
from simt.target.isa.ops import Kind


@inlined
def sight_in_flight(seen: Sighting, core: Core, instruction: InFlight, lane: int) -> None:
    seen.cycle = instruction.waits.decoded_at
    seen.pc = instruction.pc
    seen.core = core.index
    seen.warp = instruction.warp
    seen.lane = lane
    seen.unit = NO_UNIT
    seen.is_write = instruction.micro_op.kind == Kind.STORE


@inlined
def _open_slots(machine: Machine, core: Core, queue_number: int) -> int:
    queue, mask = core.muon.lsu.queues[queue_number], machine.muon.queue_mask
    slots = 0
    for count in range(queue.ended, queue.taken):
        slots |= 1 << (count & mask)
    return slots & ~queue.over


@inlined
def _access_in(core: Core, queue_number: int, slot: int) -> QueuedAccess:
    lsu = core.muon.lsu
    return lsu.accesses[lsu.queues[queue_number].slots[slot]]


@outlined
def mark_late(machine: Machine, core: Core, warps: int) -> None:
    """These warps let others go on. Each access before that has its place in the LSU by now."""
    lsu = core.muon.lsu
    for warp in set_bits(warps if lsu.open != 0 and machine.defects.has.barrier_overtakes else 0):
        for number in range(warp * QUEUE_KINDS, (warp + 1) * QUEUE_KINDS):
            for slot in set_bits(_open_slots(machine, core, number)):
                access = _access_in(core, number, slot)
                if access.unserved != 0 and access.late_at == 0:
                    access.late_at = machine.cycle
                    machine.muon_defects.late_accesses += 1


@inlined
def _changing(instruction: InFlight) -> int:
    footprint = instruction.footprint
    return -footprint.changed if footprint.pattern == Pattern.SINGLE else footprint.changed


@outlined
def _compare(
    machine: Machine, older_core: Core, older: QueuedAccess, core: Core, access: QueuedAccess, lanes: int
) -> None:
    first, second = (
        older_core.muon.instructions[older.instruction],
        core.muon.instructions[access.instruction],
    )
    is_write = access.kind & STORING != 0
    for lane in set_bits(lanes & _changing(second) if is_write else lanes):
        address = second.footprint.addresses[lane]
        for passed in set_bits(older.unserved if is_write else older.unserved & _changing(first)):
            other = first.footprint.addresses[passed]
            if other >> 2 == address >> 2 and bits_of(other, access_bytes(first.micro_op.op)) & bits_of(
                address, access_bytes(second.micro_op.op)
            ):
                sight_in_flight(machine.defects.earlier, older_core, first, passed)
                sight_in_flight(machine.defects.later, core, second, lane)
                is_own = older_core.index == core.index and older.warp == access.warp
                report(machine, Topic.LANE_OVERTAKES if is_own else Topic.BARRIER_OVERTAKES, address)
                return


@inlined
def _first_rival_kind(access: QueuedAccess) -> int:
    """A load conflicts only with stores."""
    return access.kind & GLOBAL | STORING & ~access.kind


@rare
def _pass_late(machine: Machine, core: Core, access: QueuedAccess, lanes: int) -> None:
    """Another core sees a global store only after a fence, which waits for it."""
    decoded_at = core.muon.instructions[access.instruction].waits.decoded_at
    for index in range(machine.cores_per_cluster):
        other = machine.clusters[core.cluster].cores[index]
        is_near = other.index == core.index
        for warp in range(machine.warp_count if is_near or access.kind & GLOBAL == 0 else 0):
            for kind in range(_first_rival_kind(access), (access.kind | STORING) + 1):
                for slot in set_bits(_open_slots(machine, other, warp * QUEUE_KINDS + kind)):
                    older = _access_in(other, warp * QUEUE_KINDS + kind, slot)
                    if 0 < older.late_at <= decoded_at and not (is_near and warp == access.warp):
                        _compare(machine, other, older, core, access, lanes)


@outlined
def pass_own_lanes(machine: Machine, core: Core, number: int, lanes: int) -> None:
    """Shared memory takes these lanes while the heads of others belong to another access."""
    pipeline = core.muon
    access = pipeline.lsu.accesses[number]
    serial = pipeline.instructions[access.instruction].serial
    for kind in range(_first_rival_kind(access), (STORING + 1) * machine.defects.has.lane_order):
        for slot in set_bits(_open_slots(machine, core, access.warp * QUEUE_KINDS + kind)):
            older = _access_in(core, access.warp * QUEUE_KINDS + kind, slot)
            if older.unserved != 0 and pipeline.instructions[older.instruction].serial < serial:
                _compare(machine, core, older, core, access, lanes)


@inlined
def note_taken(machine: Machine, core: Core, number: int, lanes: int) -> None:
    """Shared memory has taken these lanes, or the L0 has answered them."""
    access, watch = core.muon.lsu.accesses[number], machine.muon_defects
    access.unserved &= ~lanes
    if watch.late_accesses != 0:
        watch.late_accesses -= access.unserved == 0 and access.late_at != 0
        _pass_late(machine, core, access, lanes)
