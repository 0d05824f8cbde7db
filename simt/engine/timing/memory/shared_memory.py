"""Arbitration for the shared-memory banks, once a cycle after the cores have made their requests.

In the cluster's memory, a bank is a contiguous range with one sub-bank for each word of a row. A lane whose
word has its own number has a wire to it; all other lanes share a narrow path. Vortex's own memory is one row
of single-ported banks behind a crossbar, for each core.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, lowest_bit, next_in_turn, set_bits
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
)
from simt.engine.semantics.memory import window_offset
from simt.engine.state.lanes import LaneAccess, LanePorts
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.memory import VECTOR_LANES, Pattern
from simt.engine.state.shared_banks import RowRequest, SharedBanks, Unaligned
from simt.engine.timing.gemmini.inbox import takes_store
from simt.engine.timing.memory.lanes import (
    first_access,
    lanes_of,
    note_conflicts,
    pop_requests,
    retire_lanes,
    send_back,
)
from simt.target.addresses import SHARED_BASE

FIRST_CORE_MEMBER = 40  # the members with whole-row ports come before the cores
_MEMBERS = 64


@inlined
def wire_lanes(machine: Machine, access: LaneAccess) -> None:
    """Work out which of an access's lanes are aligned, and to which sub-banks."""
    aligned = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        lanes = lane_numbers() + first
        offsets = load(access.footprint.addresses + first) - SHARED_BASE
        words = offsets >> 2
        inside = less_unsigned(offsets, splat(machine.shared_bytes))
        aligned |= (inside & equal((words ^ lanes) & (machine.smem.aligned_lanes - 1), splat(0))) << first
        sub_banks = (offsets >> machine.smem.bank_shift) * machine.smem.row_words + (
            words & (machine.smem.row_words - 1)
        )
        store_low_bytes(access.wiring + first, sub_banks - lanes)
    access.aligned = aligned


@inlined
def _serve(machine: Machine, banks: SharedBanks, ports: LanePorts, lanes: int, is_device: bool) -> None:
    """These lanes' requests have been granted. A device's registers are in no bank, so are not counted."""
    latency = machine.smem.device_cycles if is_device else machine.smem.cycles
    remaining = lanes
    while remaining != 0:
        access = first_access(ports.requests, remaining)
        together = lanes_of(ports.requests, access, remaining)
        remaining ^= together
        words = 0 if is_device else count_bits(together)
        if ports.accesses[access].is_write:
            banks.words_written += words
            retire_lanes(ports, access, together)
        else:
            banks.words_read += words
            ports.shared_owed = add_to_bytes(ports.shared_owed, together, 1)
            send_back(ports, access, together, machine.cycle + latency)
    pop_requests(ports, lanes)
    ports.offered &= ~lanes


@outlined
def _serve_device(machine: Machine, banks: SharedBanks, ports: LanePorts, lane: int) -> None:
    _serve(machine, banks, ports, 1 << lane, True)


@inlined
def _head_offset(ports: LanePorts, lane: int) -> int:
    return window_offset(ports.accesses[byte_at(ports.requests.accesses[0], lane)].footprint.addresses[lane])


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
    return lanes & bytes_below(ports.shared_owed, machine.smem.responses)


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
            bank = _sub_bank(machine, _head_offset(ports, lane))
            lanes ^= (busy >> bank & 1) << lane
            busy |= 1 << bank
    _serve(machine, banks, ports, lanes, False)
    _count_conflicts(machine, banks, ports)


@inlined
def request_row(
    machine: Machine, banks: SharedBanks, member: int, offset: int, is_write: bool, words: int
) -> RowRequest:
    """Ask, for this cycle, for some `words` of the row at `offset`.

    `arbitrate` sets `granted`, which keeps its value until the next cycle's arbitration.
    """
    row = banks.rows[banks.row_count]
    banks.row_count += 1
    row.member = member
    row.port = 2 * (offset >> machine.smem.bank_shift) + is_write
    row.words = words
    row.core = -1
    return row


@inlined
def _gather(machine: Machine, banks: SharedBanks, ports: LanePorts, core: int) -> int:
    """Sort a core's requests into rows and unaligned lanes. Bit 0 means unaligned reads, bit 32 writes."""
    remaining = ports.offered
    banks.unaligned[2 * core] = banks.unaligned[2 * core + 1] = 0
    directions = 0
    while remaining != 0:
        number = first_access(ports.requests, remaining)
        access = ports.accesses[number]
        lanes = lanes_of(ports.requests, number, remaining)
        remaining ^= lanes
        aligned = lanes & access.aligned
        banks.unaligned[2 * core + access.is_write] |= lanes ^ aligned
        directions |= (lanes != aligned) << 32 * access.is_write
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
            row.lane_shift = lane - sub_bank
    return directions


@inlined
def _claim(banks: SharedBanks, row: RowRequest) -> None:
    words = row.words & ~banks.busy[row.port]
    row.granted |= words
    banks.busy[row.port] |= words


@inlined
def _arbitrate_rows(machine: Machine, banks: SharedBanks) -> None:
    """Each port's round-robin pick has its words; the others take what is left, in order."""
    for index in range(banks.row_count):
        row = banks.rows[index]
        row.granted = 0
        pointer = banks.pointers[row.port]
        pick = banks.rows[banks.picks[row.port]]
        is_first = banks.ports_used >> row.port & 1 == 0
        if is_first or (row.member - pointer) % _MEMBERS < (pick.member - pointer) % _MEMBERS:
            banks.picks[row.port] = index
        banks.ports_used |= 1 << row.port
    for port in set_bits(banks.ports_used):
        pick = banks.rows[banks.picks[port]]
        _claim(banks, pick)
        if machine.smem.is_round_robin:
            banks.pointers[port] = pick.member + 1
    if banks.row_count != count_bits(banks.ports_used):
        for index in range(banks.row_count):
            _claim(banks, banks.rows[index])


@inlined
def _serve_unaligned(
    machine: Machine, cluster: Cluster, ports: LanePorts, lanes: int, direction: int
) -> None:
    """Serve those of these lanes whose sub-banks are free, lowest lane first."""
    banks = cluster.banks
    granted = 0
    for lane in set_bits(lanes):
        offset = _head_offset(ports, lane)
        if offset >= machine.shared_bytes:  # the rest of the window is on the cluster's local bus
            if direction == 0 or takes_store(machine, cluster, offset):
                _serve_device(machine, banks, ports, lane)
            break
        port = 2 * (offset >> machine.smem.bank_shift) + direction
        word = 1 << _sub_bank(machine, offset)
        granted |= (banks.busy[port] & word == 0) << lane
        banks.busy[port] |= word
        banks.ports_used |= 1 << port
    _serve(machine, banks, ports, granted, False)


@inlined
def _arbitrate_unaligned(machine: Machine, cluster: Cluster, cores: int, direction: int) -> None:
    banks = cluster.banks
    mode = machine.smem.unaligned
    pointer = banks.unaligned_pointers[direction]  # 64 times the core, plus the lane
    core = pointer >> 6
    if banks.unaligned[2 * core + direction] >> (pointer & 63) == 0 or cores >> core & 1 == 0:
        core = next_in_turn(cores, core + 1)
        pointer = core << 6
    lanes = -1
    banks.unaligned_pointers[direction] = core << 6 | 63
    if mode == Unaligned.ONE_WORD:
        lane = next_in_turn(banks.unaligned[2 * core + direction], pointer & 63)
        banks.unaligned_pointers[direction] = core << 6 | lane + 1
        lanes = 1 << lane
    for served in set_bits(cores if mode == Unaligned.CROSSBAR else 1 << core):
        wanting = banks.unaligned[2 * served + direction] & lanes
        _serve_unaligned(machine, cluster, cluster.cores[served].ports, wanting, direction)


@outlined
def arbitrate(machine: Machine, cluster: Cluster) -> None:
    banks = cluster.banks
    unaligned = 0
    for core in set_bits(banks.requesting):
        unaligned |= _gather(machine, banks, cluster.cores[core].ports, core) << core
    _arbitrate_rows(machine, banks)
    for index in range(banks.row_count):
        row = banks.rows[index]
        if row.core >= 0 and row.granted != 0:
            lanes = row.granted << row.lane_shift if row.lane_shift >= 0 else row.granted >> -row.lane_shift
            _serve(machine, banks, cluster.cores[row.core].ports, lanes, False)
    for direction in range(2):
        cores = unaligned >> 32 * direction & 0xFFFFFFFF
        if cores != 0:
            _arbitrate_unaligned(machine, cluster, cores, direction)
    for core in set_bits(banks.requesting):
        _count_conflicts(machine, banks, cluster.cores[core].ports)
    for port in set_bits(banks.ports_used):
        banks.busy[port] = 0
    banks.requesting = banks.row_count = banks.ports_used = 0
