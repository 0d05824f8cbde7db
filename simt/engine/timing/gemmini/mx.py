"""MX-Gemmini in a Muon cluster: its way to the L2, its claim on the banks, and its store unit."""

from simt.engine.gemmini.mx_requantizer import groups_in, store_group
from simt.engine.native.compiler import outlined
from simt.engine.semantics.memory import window_offset
from simt.engine.state.caches import Transfer
from simt.engine.state.gemmini import Gemmini
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.mx import GROUP, Format
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.row_ports import take_sub_banks
from simt.engine.timing.gemmini.station import can_start, finish, start
from simt.engine.timing.memory.links import can_push, push
from simt.engine.timing.memory.ports import next_request, wake_owner

_GROUP_CYCLES = 2
_STORE_CYCLES = 4  # from the last read of the accumulator to the end of its write
# A transfer's `bank`, which is 0 for the L1's. The L2 takes a line at a time.
_PIECE, _LAST_PIECE = 1, 2


@outlined
def forward_request(machine: Machine, unit: Gemmini, now: int) -> None:
    """The DMA shares the cluster's link with the L1."""
    link, request, mx = machine.clusters[unit.cluster].muon.requests, next_request(unit.port), unit.mx
    stay_awake(unit, now)
    if not can_push(link, now):
        return
    piece = push(link, request, 1, 1, now)
    piece.address += mx.sent_bytes
    piece.size = min(request.size, 1 << machine.l2.line_shift)
    piece.tile, piece.is_last, piece.bank = unit.cluster, True, _PIECE
    mx.sent_bytes += piece.size
    if mx.sent_bytes == request.size:
        mx.sent_bytes, piece.bank = 0, _LAST_PIECE
        unit.port.granted += 1
    machine.system_bus.wake_at = min(machine.system_bus.wake_at, now + 1)


@outlined
def pass_dma_beat(machine: Machine, beat: Transfer, now: int) -> None:
    port = machine.clusters[beat.tile].gemminis.units[0].port
    port.responses[port.answered & port.response_mask] = beat
    response = port.responses[port.answered & port.response_mask]
    port.answered += 1
    response.is_last = beat.is_last and beat.bank == _LAST_PIECE
    response.cycle = now + machine.system_bus.answer_cycles + port.extra_cycles
    wake_owner(machine, port, response.cycle)


@outlined
def tick_mx_stores(machine: Machine, unit: Gemmini, now: int) -> None:
    mx, storer = unit.mx, unit.storer
    if not storer.is_active and can_start(unit, Controller.STORE, now):
        storer.operation = start(unit, Controller.STORE, now)
        storer.is_active = True
        mx.stored_groups = 0
    if storer.is_active and is_due(unit, mx.group_at, now):
        operation = storer.operation
        offset = store_group(machine, unit, operation, mx.stored_groups)
        if offset >= 0:
            size = 2 * GROUP if operation.mx.output_format == Format.BF16 else GROUP
            take_sub_banks(machine, unit, offset, size, True, now)
        mx.stored_groups += 1
        mx.group_at = now + _GROUP_CYCLES
        storer.is_draining, storer.drained_at = True, now + _STORE_CYCLES
        stay_awake(unit, now)
        if mx.stored_groups == groups_in(operation):
            storer.is_active = False
            finish(machine, unit, operation, now)
    if storer.is_draining:
        storer.is_draining = not is_due(unit, storer.drained_at, now)


@outlined
def taken_sub_banks(machine: Machine, cluster: Cluster, address: int, is_write: bool) -> int:
    """Those of this address's bank that the unit has in this cycle. It always beats the cores."""
    mx, offset = cluster.gemminis.units[0].mx, window_offset(address)
    if mx.taken_at != machine.cycle or offset >= machine.shared_bytes:
        return 0
    return mx.taken[2 * (offset >> machine.smem.bank_shift) + is_write]
