"""Arbitration for the shared-memory banks, once a cycle after the cores have made their requests.

In the cluster's memory, a bank is a contiguous range with one sub-bank for each word of a row. A lane whose
word has its own number has a wire to it; all other lanes share a narrow path. Vortex's own memory is one row
of single-ported banks behind a crossbar, for each core.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import (
    choose,
    count_bits,
    highest_bit,
    lowest_bit,
    rotate_right,
    seldom,
    set_bits,
)
from simt.engine.native.vectors import (
    add_to_bytes,
    byte_at,
    bytes_below,
    bytes_equal,
    equal,
    lane_numbers,
    less_unsigned,
    load,
    load_bytes,
    splat,
    store_low_bytes,
    stored_byte,
)
from simt.engine.observers.defects.late import note_served
from simt.engine.semantics.memory import window_offset
from simt.engine.state.lanes import NO_PORT, LaneAccess, LanePorts
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.memory import VECTOR_LANES, Pattern
from simt.engine.state.shared_banks import RowRequest, SharedBanks, Unaligned
from simt.engine.timing.memory.lanes import (
    first_access,
    lanes_of,
    note_conflicts,
    owe_acks,
    pop_requests,
    retire_lanes,
    send_back,
)
from simt.engine.timing.memory.links import next_downwards
from simt.target.addresses import SHARED_BASE

FIRST_CORE_MEMBER = 40  # the members with whole-row ports come before the cores
_MEMBERS = 64
_ROW_BITS = 16
_CORE_BITS = 4  # of a lane's number on the path that all unaligned lanes share


@inlined
def wire_lanes(machine: Machine, access: LaneAccess) -> None:
    """Work out which of an access's lanes are aligned, and to which sub-banks."""
    aligned = devices = in_bank = 0
    bank = window_offset(access.footprint.addresses[0]) >> machine.smem.bank_shift
    for first in range(0, machine.lanes, VECTOR_LANES):
        lanes = lane_numbers() + first
        offsets = load(access.footprint.addresses + first) - SHARED_BASE
        words = offsets >> 2
        inside = less_unsigned(offsets, splat(machine.shared_bytes))
        aligned |= (inside & equal((words ^ lanes) & (machine.smem.aligned_lanes - 1), splat(0))) << first
        in_bank |= equal(offsets >> machine.smem.bank_shift, splat(bank)) << first
        devices |= (inside ^ 0xFF) << first
        sub_banks = (offsets >> machine.smem.bank_shift) * machine.smem.row_words + (
            words & (machine.smem.row_words - 1)
        )
        store_low_bytes(access.wiring + first, sub_banks - lanes)
    access.aligned = aligned
    access.devices = devices
    is_row = aligned & in_bank & machine.all_lanes == (1 << machine.smem.row_words) - 1
    is_row &= machine.smem.aligned_lanes == machine.smem.row_words
    access.row_port = choose(is_row, 2 * bank + access.is_write, NO_PORT)


@inlined
def _take(machine: Machine, ports: LanePorts, number: int, lanes: int, latency: int) -> int:
    """Some lanes of one access. Returns them if they write."""
    note_served(machine, ports, ports.accesses[number], lanes)
    if ports.accesses[number].is_write:
        retire_lanes(ports, number, lanes)
        if not machine.smem.is_crossbar:
            owe_acks(ports, lanes)
        return lanes
    ports.shared_owed = add_to_bytes(ports.shared_owed, lanes, 1)
    send_back(ports, number, lanes, machine.cycle + latency)
    return 0


@inlined
def grant(machine: Machine, ports: LanePorts, lanes: int, latency: int) -> int:
    """The requests at the head of these lanes have been taken. Returns the lanes that write."""
    remaining, writes = lanes, 0
    while remaining != 0:
        access = first_access(ports.requests, remaining)
        together = lanes_of(ports.requests, access, remaining)
        remaining ^= together
        writes |= _take(machine, ports, access, together, latency)
    pop_requests(machine, ports, lanes)
    ports.offered &= ~lanes
    return writes


@inlined
def _count_words(banks: SharedBanks, lanes: int, writes: int) -> None:
    banks.words_written += count_bits(writes)
    banks.words_read += count_bits(lanes ^ writes)


@inlined
def _serve(machine: Machine, banks: SharedBanks, ports: LanePorts, lanes: int) -> None:
    _count_words(banks, lanes, grant(machine, ports, lanes, machine.smem.cycles))


@inlined
def head_offset(ports: LanePorts, lane: int) -> int:
    return window_offset(ports.accesses[stored_byte(ports.requests.accesses, lane)].footprint.addresses[lane])


@inlined
def _sub_bank(machine: Machine, offset: int) -> int:
    return offset >> 2 & (machine.smem.row_words - 1)


@inlined
def _count_conflicts(machine: Machine, banks: SharedBanks, ports: LanePorts) -> None:
    banks.conflicts += count_bits(ports.offered)
    if machine.is_profiled:
        note_conflicts(ports)


@inlined
def with_room(machine: Machine, ports: LanePorts, lanes: int) -> int:
    return lanes & ~ports.more_acks & bytes_below(ports.shared_owed, machine.smem.responses)


@inlined
def serve_crossbar(machine: Machine, banks: SharedBanks, ports: LanePorts) -> None:
    """A core's own memory: each bank serves the lowest lane that wants it."""
    lanes = ports.offered
    number = first_access(ports.requests, lanes)
    is_row = (
        ports.accesses[number].footprint.pattern != Pattern.SCATTERED
        and machine.lanes <= machine.smem.row_words
    )
    if not is_row or lanes_of(ports.requests, number, lanes) != lanes:
        busy = 0
        for lane in set_bits(ports.offered):
            bank = _sub_bank(machine, head_offset(ports, lane))
            lanes ^= (busy >> bank & 1) << lane
            busy |= 1 << bank
    _serve(machine, banks, ports, lanes)
    _count_conflicts(machine, banks, ports)


@inlined
def request_row(
    machine: Machine, banks: SharedBanks, member: int, offset: int, is_write: bool, words: int
) -> RowRequest:
    """Ask, for this cycle, for some `words` of the row at `offset`.

    `arbitrate` sets `granted`, which keeps its value until the next cycle's arbitration.
    """
    row = banks.rows[banks.row_count]
    row.member = member
    row.port = port = 2 * (offset >> machine.smem.bank_shift) + is_write
    row.words = words
    row.core = -1
    # The turn counts down from the last member served.
    turn = (banks.last_members[port] - 1 - member) & (_MEMBERS - 1)
    bid = choose(machine.smem.is_round_robin, turn, member) << _ROW_BITS | banks.row_count
    banks.picks[port] = choose(banks.ports_wanted >> port & 1 != 0, min(bid, banks.picks[port]), bid)
    banks.ports_wanted |= 1 << port
    banks.row_count += 1
    return row


@inlined
def _gather(machine: Machine, banks: SharedBanks, ports: LanePorts, core: int) -> int:
    """Make rows of a core's aligned lanes, and leave the others on offer.

    Bit 0 of the result means unaligned reads, and bit 32 writes.
    """
    remaining = ports.offered
    banks.unaligned[2 * core] = banks.unaligned[2 * core + 1] = 0
    directions = 0
    while remaining != 0:
        number = first_access(ports.requests, remaining)
        access = ports.accesses[number]
        lanes = lanes_of(ports.requests, number, remaining)
        remaining ^= lanes
        if seldom(lanes & access.devices != 0):
            banks.devices[core] |= lanes & access.devices
            banks.using_devices |= 1 << core
            lanes &= ~access.devices
        aligned = lanes & access.aligned
        ports.offered ^= aligned
        if lanes != aligned:
            banks.unaligned[2 * core + access.is_write] |= lanes ^ aligned
            directions |= 1 << 32 * access.is_write
        while aligned != 0:
            lane = lowest_bit(aligned)
            neighbours = ((1 << machine.smem.aligned_lanes) - 1) << (lane & -machine.smem.aligned_lanes)
            together = aligned & neighbours & bytes_equal(load_bytes(access.wiring), access.wiring[lane])
            aligned ^= together
            offset = window_offset(access.footprint.addresses[lane])
            sub_bank = _sub_bank(machine, offset)
            words = together >> lane << sub_bank
            row = request_row(machine, banks, FIRST_CORE_MEMBER + core, offset, access.is_write, words)
            row.core = core
            row.access = number
            row.lanes = together
            row.lane_shift = sub_bank - lane
    return directions


@inlined
def _serve_row(machine: Machine, banks: SharedBanks, ports: LanePorts, row: RowRequest) -> None:
    lanes = rotate_right(row.granted, row.lane_shift)
    refused = count_bits(row.lanes ^ lanes)
    banks.conflicts += refused
    if machine.is_profiled:
        ports.accesses[row.access].site[0].bank_conflicts += refused
    if lanes != 0:
        _count_words(banks, lanes, _take(machine, ports, row.access, lanes, machine.smem.cycles))
        pop_requests(machine, ports, lanes)


@inlined
def _arbitrate_rows(machine: Machine, cluster: Cluster) -> None:
    """Each port's pick has its words; the others take what is left, in order."""
    banks = cluster.banks
    for index in range(banks.row_count):
        row = banks.rows[index]
        port = row.port
        pick = banks.picks[port] & ((1 << _ROW_BITS) - 1)
        reserved = choose(pick == index, 0, banks.rows[pick].words)
        row.granted = granted = row.words & ~(banks.busy[port] | reserved)
        banks.busy[port] |= granted
        banks.last_members[port] = choose(
            (pick == index) & (granted != 0), row.member, banks.last_members[port]
        )
        if row.core >= 0:
            _serve_row(machine, banks, cluster.cores[row.core].ports, row)


@inlined
def _serve_unaligned(
    machine: Machine, banks: SharedBanks, ports: LanePorts, lanes: int, direction: int
) -> bool:
    """Serve those of these lanes whose sub-banks are free, lowest lane first. False if there is none."""
    granted = 0
    for lane in set_bits(lanes):
        offset = head_offset(ports, lane)
        port = 2 * (offset >> machine.smem.bank_shift) + direction
        word = 1 << _sub_bank(machine, offset)
        granted |= (banks.busy[port] & word == 0) << lane
        banks.busy[port] |= word
        banks.ports_busy |= 1 << port
    _serve(machine, banks, ports, granted)
    return granted != 0


@inlined
def _next_unaligned_lane(banks: SharedBanks, cores: int, direction: int) -> int:
    """The turn counts down through all cores' lanes of one number, then through those of the next."""
    last, below, highest = banks.last_unaligned[direction], -1, -1
    for core in set_bits(cores):
        lanes = banks.unaligned[2 * core + direction]
        earlier = lanes & ((1 << ((last - 1 - core >> _CORE_BITS) + 1)) - 1)
        highest = max(highest, highest_bit(lanes) << _CORE_BITS | core)
        below = max(below, highest_bit(earlier) << _CORE_BITS | core)
    return choose(below >= 0, below, highest)


@inlined
def _arbitrate_unaligned(machine: Machine, cluster: Cluster, cores: int, direction: int) -> None:
    banks = cluster.banks
    turn, lanes = 0, -1
    if machine.smem.unaligned == Unaligned.ONE_CORE:
        turn = next_downwards(cores, banks.last_unaligned[direction])
        cores = 1 << turn
    elif machine.smem.unaligned == Unaligned.ONE_WORD:
        turn = _next_unaligned_lane(banks, cores, direction)
        cores, lanes = 1 << (turn & ((1 << _CORE_BITS) - 1)), 1 << (turn >> _CORE_BITS)
    for core in set_bits(cores):
        wanting = banks.unaligned[2 * core + direction] & lanes
        if _serve_unaligned(machine, banks, cluster.cores[core].ports, wanting, direction):
            banks.last_unaligned[direction] = turn


@outlined
def _hold_sub_banks(machine: Machine, cluster: Cluster) -> None:
    """A sub-bank whose data waits for its lane takes no read from anyone."""
    banks = cluster.banks
    for core in set_bits(banks.holding):
        ports = cluster.cores[core].ports
        level = 0
        while ports.responses.filled[level] != 0:
            for lane in set_bits(ports.responses.filled[level]):
                access = ports.accesses[byte_at(ports.responses.accesses[level], lane)]
                offset = window_offset(access.footprint.addresses[lane])
                if offset < machine.shared_bytes:
                    port = 2 * (offset >> machine.smem.bank_shift)
                    banks.busy[port] |= 1 << _sub_bank(machine, offset)
                    banks.ports_busy |= 1 << port
            level += 1
    banks.holding = 0


@inlined
def offer_lanes(machine: Machine, banks: SharedBanks, ports: LanePorts, core: int) -> None:
    """A core has lanes on offer in this cycle."""
    number = first_access(ports.requests, 1)
    banks.row_ports[core] = port = ports.accesses[number].row_port
    is_whole = ports.offered == (1 << machine.smem.row_words) - 1
    is_whole &= lanes_of(ports.requests, number, ports.offered) == ports.offered
    banks.has_part_rows |= (port == NO_PORT) | (not is_whole)
    banks.requesting |= 1 << core


@inlined
def _arbitrate_whole_rows(machine: Machine, cluster: Cluster) -> None:
    """The usual cycle, in which each port's pick leaves nothing for the others."""
    banks, words = cluster.banks, machine.smem.row_words
    while banks.requesting != 0:
        port = banks.row_ports[lowest_bit(banks.requesting)]
        rivals = banks.requesting & bytes_equal(load_bytes(banks.row_ports), port)
        banks.requesting ^= rivals
        members = rivals << FIRST_CORE_MEMBER
        turn = next_downwards(members, banks.last_members[port])
        banks.last_members[port] = member = choose(machine.smem.is_round_robin, turn, lowest_bit(members))
        pick = member - FIRST_CORE_MEMBER
        ports, lanes = cluster.cores[pick].ports, (1 << words) - 1
        _count_words(
            banks, lanes, _take(machine, ports, first_access(ports.requests, 1), lanes, machine.smem.cycles)
        )
        pop_requests(machine, ports, lanes)
        banks.conflicts += words * (count_bits(rivals) - 1)
        if machine.is_profiled:
            for core in set_bits(rivals ^ 1 << pick):
                ports = cluster.cores[core].ports
                ports.accesses[first_access(ports.requests, 1)].site[0].bank_conflicts += words


@inlined
def has_requests(banks: SharedBanks) -> bool:
    return banks.requesting | banks.row_count | banks.holding != 0


@outlined
def _arbitrate_any(machine: Machine, cluster: Cluster) -> None:
    banks = cluster.banks
    if banks.holding != 0:
        _hold_sub_banks(machine, cluster)
    unaligned = 0
    for core in set_bits(banks.requesting):
        unaligned |= _gather(machine, banks, cluster.cores[core].ports, core) << core
    _arbitrate_rows(machine, cluster)
    if unaligned != 0:
        for direction in range(2):
            cores = unaligned >> 32 * direction & 0xFFFFFFFF
            if cores != 0:
                _arbitrate_unaligned(machine, cluster, cores, direction)
        for core in set_bits(banks.requesting):
            ports = cluster.cores[core].ports
            ports.offered &= ~banks.devices[core]
            _count_conflicts(machine, banks, ports)
    for port in set_bits(banks.ports_wanted | banks.ports_busy):
        banks.busy[port] = 0
    banks.requesting = banks.row_count = banks.ports_wanted = banks.ports_busy = 0
    banks.has_part_rows = False


@inlined
def arbitrate(machine: Machine, cluster: Cluster) -> None:
    """Lanes that want a device are left in `devices`."""
    banks = cluster.banks
    # The watch for late accesses sees the order in which cores are served.
    if banks.row_count | banks.holding | banks.has_part_rows | cluster.has_late_accesses != 0:
        _arbitrate_any(machine, cluster)
    else:
        _arbitrate_whole_rows(machine, cluster)
