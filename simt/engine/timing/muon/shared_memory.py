"""A cluster's shared memory: a row of one-word sub-banks, behind lane buffers that the cores take in turn."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.native.vectors import lane_numbers, load, load_bytes, select, store, store_low_bytes
from simt.engine.observers.defects.muon.overtaking import note_taken, pass_own_lanes
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.memory import MAX_LANES, VECTOR_LANES, Pattern
from simt.engine.state.muon.lsu import BANK_RING, SubBanks
from simt.engine.state.muon.pipeline import InFlight
from simt.engine.timing.gemmini.mx import taken_sub_banks
from simt.engine.timing.memory.links import next_downwards
from simt.engine.timing.muon.lanes import like_lowest, lowest_head, pop_for_cores, pop_lanes, push_for_core
from simt.engine.timing.muon.shared_replies import bank_reply, hand_to_cores, leave_sub_banks
from simt.target.isa.ops import Kind

_BROADCAST = MAX_LANES  # its place in a sub-bank's turn is above every lane's
_RETURN_CYCLES = 2  # from a sub-bank's reply to the LSU


@inlined
def _instruction_at(cluster: Cluster, lanes: int) -> InFlight:
    requests = cluster.muon.banks.requests
    pipeline = cluster.cores[lowest_head(requests.cores, lanes)].muon
    return pipeline.instructions[pipeline.lsu.accesses[lowest_head(requests.accesses, lanes)].instruction]


@inlined
def _companions(banks: SubBanks, lanes: int) -> int:
    """Those of the lanes whose head belongs to the same access as the lowest one's."""
    return like_lowest(banks.requests.accesses, like_lowest(banks.requests.cores, lanes))


@inlined
def _find_banks(machine: Machine, cluster: Cluster) -> int:
    """The sub-banks that the heads want, or 0 if they all want the same thing, and so are one access."""
    banks, mask = cluster.muon.banks, machine.muon.sub_bank_mask
    left = banks.requests.accesses.one
    leader = _instruction_at(cluster, left)
    leading = leader.footprint.addresses[lowest_bit(left)]
    banks.lane_banks[lowest_bit(left)] = leading >> 2 & mask
    if leader.footprint.pattern == Pattern.SINGLE and _companions(banks, left) == left:
        return 0
    wanted = differing = 0
    while left != 0:
        instruction = _instruction_at(cluster, left)
        lanes = _companions(banks, left)
        left ^= lanes
        differing |= instruction.micro_op.op ^ leader.micro_op.op
        for lane in set_bits(lanes):
            address = instruction.footprint.addresses[lane]
            banks.lane_banks[lane] = bank = address >> 2 & mask
            differing |= address ^ leading
            banks.wanting[bank] = banks.wanting[bank] * (wanted >> bank & 1) | 1 << lane
            wanted |= 1 << bank
    return wanted * (differing != 0)


@inlined
def _full_of_writes(banks: SubBanks) -> int:
    """A sub-bank can hold two acknowledgements."""
    one = two = 0
    for count in range(banks.returned, banks.replied):
        held = bank_reply(banks, count).banks * bank_reply(banks, count).is_store
        two |= one & held
        one |= held
    return two


@inlined
def _take(machine: Machine, cluster: Cluster, lanes: int, taking: int, is_broadcast: bool, now: int) -> None:
    banks, is_store = cluster.muon.banks, _instruction_at(cluster, lanes).micro_op.kind == Kind.STORE
    reply = bank_reply(banks, banks.replied)
    banks.replied += 1
    reply.due = now + max(machine.muon.shared_cycles - _RETURN_CYCLES - is_store, 1)
    reply.lanes = lanes
    reply.banks = taking
    reply.core = lowest_head(banks.requests.cores, lanes)
    reply.access = lowest_head(banks.requests.accesses, lanes)
    reply.is_store = is_store
    reply.is_broadcast = is_broadcast
    reply.lane_banks = load_bytes(banks.lane_banks)
    note_taken(machine, cluster.cores[reply.core], reply.access, lanes)
    if _companions(banks, banks.requests.accesses.one) != banks.requests.accesses.one:
        pass_own_lanes(machine, cluster.cores[reply.core], reply.access, lanes)
    banks.words_written += count_bits(lanes) * is_store
    banks.words_read += count_bits(lanes) * (not is_store)


@inlined
def _serve_row(machine: Machine, cluster: Cluster, now: int) -> bool:
    """A short cut for one access to consecutive words, which has no conflict. False if the heads are not."""
    banks, mask = cluster.muon.banks, machine.muon.sub_bank_mask
    lanes = banks.requests.accesses.one
    footprint = _instruction_at(cluster, lanes).footprint
    is_row = (footprint.pattern == Pattern.CONSECUTIVE) & (machine.lanes <= mask + 1)
    if not (is_row & (lanes & (lanes - 1) != 0) & (_companions(banks, lanes) == lanes)):
        return False
    for first in range(0, machine.lanes, VECTOR_LANES):
        store_low_bytes(banks.lane_banks + first, load(footprint.addresses + first) >> 2 & mask)
    turn = (footprint.addresses[lowest_bit(lanes)] >> 2) - lowest_bit(lanes) & mask  # lane 0's sub-bank
    taking = (lanes << turn | lanes >> mask + 1 - turn) & (2 << mask) - 1
    for first in range(0, mask + 1, VECTOR_LANES):
        last = banks.last_lanes + first
        store(last, select(taking >> first, lane_numbers() + (first - turn) & mask, load(last)))
    _take(machine, cluster, lanes, taking, False, now)
    pop_for_cores(banks.requests, lanes)
    return True


@inlined
def _serve(machine: Machine, cluster: Cluster, refusing_reads: int, refusing_writes: int, now: int) -> None:
    """Each sub-bank takes one lane, in turn from the highest down."""
    banks = cluster.muon.banks
    left = banks.requests.accesses.one
    wanted = _find_banks(machine, cluster)
    shared_bank = banks.lane_banks[lowest_bit(left)]
    chosen = served = 0
    for bank in set_bits(wanted):
        chosen |= 1 << next_downwards(banks.wanting[bank], banks.last_lanes[bank])
    while left != 0:
        instruction, group = _instruction_at(cluster, left), _companions(banks, left)
        left ^= group
        refusing = refusing_writes if instruction.micro_op.kind == Kind.STORE else refusing_reads
        lanes = taking = 0
        if wanted == 0 and refusing >> shared_bank & 1 == 0:
            lanes, taking = group, 1 << shared_bank
            banks.last_lanes[shared_bank] = _BROADCAST
        for lane in set_bits(group & chosen):
            bank = banks.lane_banks[lane]
            if refusing >> bank & 1 == 0:
                banks.last_lanes[bank] = lane
                lanes |= 1 << lane
                taking |= 1 << bank
        if lanes != 0:
            _take(machine, cluster, lanes, taking, wanted == 0, now)
        served |= lanes
        banks.conflicts += count_bits(group ^ lanes)
        if machine.is_profiled:
            instruction.site[0].bank_conflicts += count_bits(group ^ lanes)
    pop_for_cores(banks.requests, served)


@inlined
def _admit_core(cluster: Cluster, full: int, now: int) -> None:
    banks = cluster.muon.banks
    index = next_downwards(banks.requesting, banks.last_core)
    lsu = cluster.cores[index].muon.lsu
    lanes = lsu.shared_port.one & ~full
    if lanes != 0:
        banks.last_core = index
        if lsu.shared_port.two != 0:
            lsu.shared_full_at = now
        push_for_core(banks.requests, lanes, lsu.shared_port.first, index)
        pop_lanes(lsu.shared_port, lanes)
        banks.requesting ^= (lsu.shared_port.one == 0) << index


@inlined
def is_busy(banks: SubBanks) -> bool:
    lanes = banks.requests.cores.one | banks.returning.cores.one
    return banks.requesting | lanes | banks.replied - banks.returned != 0


@outlined
def tick_shared_memory(machine: Machine, cluster: Cluster, now: int) -> None:
    """Before the cores' turns in this cycle."""
    banks = cluster.muon.banks
    full_requests, full_returns = banks.requests.cores.two, banks.returning.cores.two
    refusing_writes = _full_of_writes(banks) if banks.requests.cores.one != 0 else 0
    hand_to_cores(machine, cluster, now)
    leave_sub_banks(banks, full_returns, now)
    can_serve = banks.requests.cores.one != 0 and banks.replied - banks.returned <= BANK_RING - MAX_LANES
    refusing_reads = banks.held_reads
    if can_serve and cluster.gemminis.ticked_at == now:
        heads = banks.requests.accesses.one
        first = _instruction_at(cluster, heads)
        address, is_store = first.footprint.addresses[lowest_bit(heads)], first.micro_op.kind == Kind.STORE
        refusing_reads |= taken_sub_banks(machine, cluster, address, False, not is_store)
        refusing_writes |= taken_sub_banks(machine, cluster, address, True, is_store)
    if can_serve and not (refusing_writes | refusing_reads == 0 and _serve_row(machine, cluster, now)):
        _serve(machine, cluster, refusing_reads, refusing_writes, now)
    if banks.requesting != 0:
        _admit_core(cluster, full_requests, now)
    machine.next_cycle = now + 1
