"""MX-Gemmini in a Muon cluster: its way to the L2, its claim on the banks, and its store unit."""

from simt.engine.gemmini.mx_requantizer import store_group
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits
from simt.engine.semantics.memory import window_offset
from simt.engine.state.caches import Transfer
from simt.engine.state.gemmini import Gemmini
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.mx import GROUP, REGISTERS, REGISTERS_END, STORE_GROUPS, WINDOW, WINDOW_END, Format
from simt.engine.timing.gemmini.dma import request
from simt.engine.timing.gemmini.inbox import REGISTER_INTERVAL, is_due, stay_awake, takes_store
from simt.engine.timing.gemmini.row_ports import take_sub_banks
from simt.engine.timing.gemmini.station import finish
from simt.engine.timing.memory.links import can_push, push
from simt.engine.timing.memory.ports import has_room, next_request, wake_owner

_GROUP_CYCLES = 2  # from the stores that the authors of Radiance's kernels report
_UNAWAITED = 1  # a write's tag
_STORE_CYCLES = 4  # from the last read of the accumulator to the end of its write
# A transfer's `bank`, which is 0 for the L1's. The L2 takes a line at a time.
_PIECE, _LAST_PIECE = 1, 2


@outlined
def forward_request(machine: Machine, unit: Gemmini, now: int) -> None:
    """The DMA shares the cluster's link with the L1."""
    link, whole, mx = machine.clusters[unit.cluster].muon.requests, next_request(unit.port), unit.mx
    stay_awake(unit, now)
    if not can_push(link, now):
        return
    piece = push(link, whole, 1, 1, now)
    piece.address += mx.sent_bytes
    piece.size = min(whole.size, 1 << machine.l2.line_shift)
    piece.tile, piece.is_last, piece.bank = unit.cluster, True, _PIECE
    mx.sent_bytes += piece.size
    if mx.sent_bytes == whole.size:
        mx.sent_bytes, piece.bank = 0, _LAST_PIECE
        unit.port.granted += 1
    machine.system_bus.wake_at = min(machine.system_bus.wake_at, now + 1)


@outlined
def pass_dma_beat(machine: Machine, beat: Transfer, now: int) -> None:
    if beat.is_write and (beat.bank != _LAST_PIECE or beat.tag == _UNAWAITED):
        return
    port = machine.clusters[beat.tile].gemminis.units[0].port
    port.responses[port.answered & port.response_mask] = beat
    response = port.responses[port.answered & port.response_mask]
    port.answered += 1
    response.is_last = beat.is_last and beat.bank == _LAST_PIECE
    response.cycle = now + machine.system_bus.answer_cycles + port.extra_cycles
    wake_owner(machine, port, response.cycle)


@inlined
def send_scales(machine: Machine, unit: Gemmini) -> None:
    """Nothing waits for the answer, so the busy flag does not cover them."""
    address = unit.mx.unsent_scales
    stay_awake(unit, machine.cycle)
    if has_room(unit.port):
        request(machine, unit, address, address + GROUP, True, _UNAWAITED)
        unit.mx.unsent_scales = 0


@outlined
def send_group(machine: Machine, unit: Gemmini, now: int) -> None:
    """A step of a loop's store. A row that the array adds takes the accumulator's read port."""
    mx, storer = unit.mx, unit.storer
    operation = storer.operation
    if not is_due(unit, max(mx.group_at, unit.passes.added_at + 1), now) or mx.unsent_scales != 0:
        return
    offset = store_group(machine, unit, operation, storer.y)
    if offset >= 0:
        size = 2 * GROUP if operation.mx.output_format == Format.BF16 else GROUP
        take_sub_banks(machine, unit, offset, size, True, now)
    storer.y += 1
    mx.group_at = now + _GROUP_CYCLES
    storer.is_draining, storer.drained_at = True, max(storer.drained_at, now + _STORE_CYCLES)
    stay_awake(unit, now)
    if storer.y == STORE_GROUPS:
        storer.is_active = False
        finish(machine, unit, operation, now)


@outlined
def takes_access(machine: Machine, cluster: Cluster, offset: int, lanes: int, is_store: bool) -> bool:
    """Whether the unit takes an access past the end of shared memory in this cycle."""
    mx, now = cluster.gemminis.units[0].mx, machine.cycle
    if WINDOW <= offset < WINDOW_END:
        return mx.group_at != now + _GROUP_CYCLES  # the accumulator's groups go first
    if not REGISTERS <= offset < REGISTERS_END:
        return True
    if now < mx.registers_free_at or (is_store and not takes_store(machine, cluster, offset)):
        return False
    mx.registers_free_at = now + REGISTER_INTERVAL * count_bits(lanes)
    return True


@outlined
def taken_sub_banks(machine: Machine, cluster: Cluster, address: int, is_write: bool, is_wanted: bool) -> int:
    """Those of this address's bank that the unit has in this cycle."""
    mx, offset = cluster.gemminis.units[0].mx, window_offset(address)
    if mx.taken_at != machine.cycle or offset >= machine.shared_bytes:
        return 0
    port = 2 * (offset >> machine.smem.bank_shift) + is_write
    if machine.smem.is_round_robin and is_wanted and mx.taken[port] != 0:
        mx.yields_at[port] = machine.cycle + 1
    return mx.taken[port]
