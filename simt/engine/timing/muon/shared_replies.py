"""The way back from shared memory's sub-banks. In a cycle each gives one reply, and each lane takes one."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.native.vectors import byte_at, select_bytes, splat_byte
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.muon.lsu import BANK_RING, BankReply, SubBanks
from simt.engine.timing.memory.links import next_downwards
from simt.engine.timing.muon.lanes import like_lowest, lowest_head, pop_for_cores, push_for_core


@inlined
def bank_reply(banks: SubBanks, count: int) -> BankReply:
    return banks.replies[count & (BANK_RING - 1)]


@inlined
def hand_to_cores(machine: Machine, cluster: Cluster, now: int) -> None:
    returning = cluster.muon.banks.returning
    left = returning.cores.one
    while left != 0:
        lanes = like_lowest(returning.cores, left)
        left ^= lanes
        core = cluster.cores[lowest_head(returning.cores, lanes)]
        lsu = core.muon.lsu
        lsu.shared_arrivals.one = lanes & ~lsu.shared_replies.two
        lsu.shared_arrivals.first = returning.accesses.first
        pop_for_cores(returning, lsu.shared_arrivals.one)
        machine.wake_at[core.index] = lsu.due_at = now


@inlined
def _give(banks: SubBanks, reply: BankReply, lanes: int, given: int) -> None:
    push_for_core(banks.returning, lanes, splat_byte(reply.access), reply.core)
    if not reply.is_broadcast:
        banks.last_banks = select_bytes(lanes, reply.lane_banks, banks.last_banks)
    banks.wrote_last = banks.wrote_last & ~given | given * reply.is_store
    reply.lanes ^= lanes
    reply.banks ^= given


@inlined
def _waiting_banks(banks: SubBanks, are_stores: bool, now: int) -> int:
    waiting = 0
    for count in range(banks.returned, banks.replied):
        reply = bank_reply(banks, count)
        waiting |= reply.banks * (reply.due <= now and reply.is_store == are_stores)
    return waiting


@inlined
def _offered(reply: BankReply, unclaimed: int, storing: int, now: int) -> int:
    """The sub-banks at which it is the oldest reply of the kind whose turn it is."""
    return reply.banks & unclaimed & (storing if reply.is_store else ~storing) * (reply.due <= now)


@outlined
def _arbitrate(banks: SubBanks, full: int, now: int) -> None:
    """Loads and stores take turns at a sub-bank, and sub-banks at a lane. A broadcast holds up all lanes."""
    reads, writes = _waiting_banks(banks, False, now), _waiting_banks(banks, True, now)
    storing = writes & ~(reads & banks.wrote_last)
    unclaimed, wanted = -1, 0
    for count in range(banks.returned, banks.replied):
        reply = bank_reply(banks, count)
        offered = _offered(reply, unclaimed, storing, now)
        unclaimed ^= offered
        if reply.is_broadcast and offered != 0:
            lanes = reply.lanes & ~full
            banks.held_reads = reads & ~(offered * (lanes == reply.lanes and not reply.is_store))
            _give(banks, reply, lanes, offered * (lanes == reply.lanes))
            return
        for lane in set_bits(reply.lanes * (offered != 0) & ~full):
            bank = offered & 1 << byte_at(reply.lane_banks, lane)
            banks.offers[lane] = banks.offers[lane] * (wanted >> lane & 1) | bank
            wanted |= (bank != 0) << lane
    winners = 0
    for lane in set_bits(wanted):
        winners |= 1 << next_downwards(banks.offers[lane], byte_at(banks.last_banks, lane))
    banks.held_reads = reads & ~(winners & ~storing)
    for count in range(banks.returned, banks.replied):
        reply = bank_reply(banks, count)
        given = _offered(reply, winners, storing, now)
        winners ^= given
        lanes = 0
        for lane in set_bits(reply.lanes * (given != 0)):
            lanes |= (given >> byte_at(reply.lane_banks, lane) & 1) << lane
        _give(banks, reply, lanes, given)


@inlined
def leave_sub_banks(banks: SubBanks, full: int, now: int) -> None:
    """`full` are the lanes whose buffers had no room when the cycle began."""
    taken_lanes, taken_banks, clashes, broadcasts, due = full, 0, 0, 0, 0
    for count in range(banks.returned, banks.replied):
        reply = bank_reply(banks, count)
        if reply.due <= now and reply.lanes != 0:
            clashes |= taken_lanes & reply.lanes | taken_banks & reply.banks
            taken_lanes |= reply.lanes
            taken_banks |= reply.banks
            broadcasts |= reply.is_broadcast
            due += 1
    banks.held_reads = 0
    if clashes != 0 or (broadcasts != 0 and due > 1):
        _arbitrate(banks, full, now)
    else:
        for count in range(banks.returned, banks.replied):
            reply = bank_reply(banks, count)
            if reply.due <= now:
                _give(banks, reply, reply.lanes, reply.banks)
    while banks.returned != banks.replied and bank_reply(banks, banks.returned).lanes == 0:
        banks.returned += 1
