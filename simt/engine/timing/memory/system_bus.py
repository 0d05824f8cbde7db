"""The TileLink buses from the tiles to the L2 and to the control bus, and back.

Every queue is in order, so what cannot move blocks all that is behind it. A cycle follows a request's way.
"""

from simt.engine.execution.jitter import response_delay
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import seldom, set_bits
from simt.engine.observers.defects.queued import reach_l2
from simt.engine.state.buses import ClusterBus, SystemBus
from simt.engine.state.caches import Transfer
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.cluster_cache import has_all_lines, keep_lines
from simt.engine.timing.memory.l2 import tick_l2
from simt.engine.timing.memory.l2_data import next_answer, set_answer_aside
from simt.engine.timing.memory.links import can_push, head, is_due, next_downwards, pop, push, request_beats
from simt.engine.timing.memory.tile_bus import hand_over_answer, port_of, take_request

_CONTROL_BEAT_BYTES = 8
_CONTROL_ANSWER_CYCLES = 1
_JITTERED_ANSWERS = 16  # one in so many: a late answer holds up all the others


@inlined
def _gather_requests(machine: Machine, cluster: ClusterBus, now: int) -> None:
    """From the tiles to the cluster's queue."""
    waiting = cluster.sending
    for index in set_bits(cluster.requesting):
        tile = cluster.tiles[index]
        if not take_request(machine, tile, now):
            cluster.requesting ^= 1 << index
        cluster.sending |= (tile.requests.beats != 0) << index
    if waiting != 0 and can_push(cluster.requests, now):
        cluster.last_tile = index = next_downwards(waiting, cluster.last_tile)
        link = cluster.tiles[index].requests
        beats = request_beats(head(link), machine.system_bus.beat_shift)
        push(cluster.requests, head(link), beats, 1, now)
        pop(link, beats)
        cluster.sending ^= (link.beats == 0) << index


@inlined
def _pop_request(bus: SystemBus, cluster: ClusterBus) -> None:
    pop(cluster.requests, request_beats(head(cluster.requests), bus.beat_shift))


@inlined
def _is_fence(request: Transfer) -> bool:
    """A fence ends as a store to address 0, where the debug module is."""
    return request.address == 0 and request.is_write


@outlined
def _write_control_bus(bus: SystemBus, number: int, now: int) -> None:
    """The narrow bus takes a request at once if it is free, and is then busy for all of its beats."""
    cluster = bus.clusters[number]
    request = head(cluster.requests)
    if now >= bus.control_free_at and can_push(cluster.side_answers, now):
        beats = request.size // _CONTROL_BEAT_BYTES
        bus.control_free_at = now + beats
        push(cluster.side_answers, request, 1, beats + _CONTROL_ANSWER_CYCLES, now).is_last = True
        _pop_request(bus, cluster)


@inlined
def _is_for_cache(bus: SystemBus, cluster: ClusterBus, transfer: Transfer) -> bool:
    tile = cluster.tiles[transfer.tile & ((1 << bus.tile_shift) - 1)]
    return seldom(cluster.cache.ways != 0) and tile.has_caches and not transfer.is_write


@outlined
def _read_cluster_cache(bus: SystemBus, cluster: ClusterBus, now: int) -> None:
    request = head(cluster.requests)
    if can_push(cluster.side_answers, now):
        beats = ((request.size - 1) >> bus.beat_shift) + 1
        for beat in range(beats):
            push(cluster.side_answers, request, 1, cluster.cache.hit_cycles, now).is_last = beat == beats - 1
        _pop_request(bus, cluster)


@inlined
def _wants_l2(bus: SystemBus, number: int, now: int) -> bool:
    """A request that is for something else is served here."""
    cluster = bus.clusters[number]
    request = head(cluster.requests)
    if seldom(_is_fence(request)):
        _write_control_bus(bus, number, now)
    elif _is_for_cache(bus, cluster, request) and has_all_lines(cluster.cache, request):
        _read_cluster_cache(bus, cluster, now)
    else:
        return True
    return False


@inlined
def _pass_side_answer(machine: Machine, number: int, now: int) -> None:
    """It takes turns with the L2's answers."""
    bus, beat = machine.system_bus, next_answer(machine.l2)
    cluster = bus.clusters[number]
    yields = cluster.control_went_last and beat.has_answer and beat.transfer.tile >> bus.tile_shift == number
    if can_push(cluster.answers, now) and not yields:
        push(cluster.answers, head(cluster.side_answers), 1, 1, now)
        pop(cluster.side_answers, 1)
        cluster.control_went_last = True


@inlined
def _pass_l2_answer(machine: Machine, now: int) -> None:
    bus, beat = machine.system_bus, next_answer(machine.l2)
    cluster = bus.clusters[beat.transfer.tile >> bus.tile_shift]
    if can_push(cluster.answers, now):
        answer = push(cluster.answers, beat.transfer, 1, bus.answer_cycles, now)
        beat.has_answer = cluster.control_went_last = False
        if _is_for_cache(bus, cluster, answer):
            keep_lines(cluster.cache, answer.address, min(answer.size, 1 << machine.l2.beat_shift))
        if machine.jitter.is_on and cluster.answers.pushed % _JITTERED_ANSWERS == 0:
            answer.cycle += response_delay(machine)
    else:
        set_answer_aside(machine.l2)


@inlined
def _offer_to_l2(machine: Machine, wanting: int, now: int) -> None:
    """Through a buffer of one place. A request that is larger than the L2's line goes in a line at a time."""
    bus, piece = machine.system_bus, machine.system_bus.piece
    if wanting != 0 and not bus.is_holding and bus.free_at <= now:
        bus.last_cluster = next_downwards(wanting, bus.last_cluster)
        cluster = bus.clusters[bus.last_cluster]
        bus.held = head(cluster.requests)
        bus.is_holding = True
        if machine.defects.follows_stores:
            reach_l2(machine, bus.held)
        _pop_request(bus, cluster)
    is_offered = bus.is_holding and bus.free_at <= now
    if is_offered:
        bus.piece = bus.held
        piece.address += bus.sent_bytes
        piece.size = min(piece.size, 1 << machine.l2.line_shift)
        piece.is_last = bus.sent_bytes + piece.size == bus.held.size
    if tick_l2(machine, piece, is_offered, now):
        bus.free_at = now + request_beats(piece, bus.beat_shift)
        bus.sent_bytes = 0 if piece.is_last else bus.sent_bytes + piece.size
        bus.is_holding = not piece.is_last


@inlined
def _spread_answers(machine: Machine, cluster: ClusterBus, now: int) -> None:
    """From the cluster's queue to the tiles."""
    if is_due(cluster.answers, now):
        answer = head(cluster.answers)
        index = answer.tile & ((1 << machine.system_bus.tile_shift) - 1)
        tile = cluster.tiles[index]
        if can_push(tile.answers, now):
            push(tile.answers, answer, 1, port_of(tile, answer).extra_cycles, now)
            pop(cluster.answers, 1)
            cluster.answering |= 1 << index
            cluster.cache.reads += answer.is_last and _is_for_cache(machine.system_bus, cluster, answer)
    for index in set_bits(cluster.answering):
        hand_over_answer(machine, cluster.tiles[index], now)
        cluster.answering ^= (cluster.tiles[index].answers.beats == 0) << index


@outlined
def tick_system_bus(machine: Machine, now: int) -> None:
    """After the cores and the Gemmini units, whose requests and readiness of this cycle it sees."""
    bus = machine.system_bus
    wanting = 0
    for number in range(machine.cluster_count):
        cluster = bus.clusters[number]
        if cluster.requesting | cluster.sending != 0:
            _gather_requests(machine, cluster, now)
        if seldom(is_due(cluster.side_answers, now)):
            _pass_side_answer(machine, number, now)
        if is_due(cluster.requests, now):
            wanting |= _wants_l2(bus, number, now) << number
    if next_answer(machine.l2).has_answer:
        _pass_l2_answer(machine, now)
    if wanting != 0 or bus.is_holding or machine.l2.wake_at <= now:
        _offer_to_l2(machine, wanting, now)
    is_busy = int(bus.is_holding)
    for number in range(machine.cluster_count):
        cluster = bus.clusters[number]
        if cluster.answers.beats | cluster.answering != 0:
            _spread_answers(machine, cluster, now)
        is_busy |= cluster.requesting | cluster.sending | cluster.answering
        is_busy |= cluster.requests.beats | cluster.answers.beats | cluster.side_answers.beats
    bus.wake_at = now + 1 if is_busy != 0 else machine.l2.wake_at
