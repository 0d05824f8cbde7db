"""From the clusters' L1 caches to the L2, and back. The L2 is inclusive: what it evicts leaves them too."""

from simt.engine.execution.jitter import response_delay
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.machine import Machine
from simt.engine.state.muon.caches import NONE, PROBE_CYCLES
from simt.engine.state.muon.pipeline import MuonCluster
from simt.engine.timing.gemmini.mx import pass_dma_beat
from simt.engine.timing.memory.l2 import tick_l2
from simt.engine.timing.memory.l2_data import next_answer, set_answer_aside
from simt.engine.timing.memory.l2_entries import take_receipt
from simt.engine.timing.memory.links import can_push, head, is_due, next_downwards, pop, push
from simt.engine.timing.muon.cache import place_of
from simt.engine.timing.muon.miss_entries import offer_taken, offered_line, take_answer

_RECEIPT_CYCLES = 2
_PROBE_WAY_CYCLES = 2
_PROBE_READ_CYCLES = 2  # from then until it wants the tags
_PROBE_ANSWER_CYCLES = 4


@inlined
def ask_l2(machine: Machine, own: MuonCluster, number: int, now: int) -> None:
    """Pass on what the L1 offers."""
    cache, bus = own.cache, machine.system_bus
    if can_push(own.requests, now):
        request = push(own.requests, bus.piece, 1, 1, now)
        request.address = offered_line(cache) << cache.line_shift
        request.size = 1 << cache.line_shift
        request.is_write = cache.offers_write
        request.is_last = True
        request.tile = number
        request.tag = cache.offer
        offer_taken(cache)
        bus.wake_at = min(bus.wake_at, now + 1)


@inlined
def take_l2_answer(own: MuonCluster, now: int) -> None:
    answer = head(own.answers)
    if not answer.is_last or take_answer(own.cache, answer.tag, not answer.is_write, now):
        if answer.is_last and not answer.is_write:
            own.lent |= 1 << answer.tag
        pop(own.answers, 1)


@inlined
def send_receipts(machine: Machine, own: MuonCluster, now: int) -> None:
    """An entry of the L1 sends one once it is free again."""
    bus, entries = machine.system_bus, own.cache.entries
    for number in set_bits(own.lent & ~entries.busy):
        own.lent ^= 1 << number
        receipt = push(own.receipts, bus.piece, 1, _RECEIPT_CYCLES, now)
        receipt.address = entries.table[number].line << own.cache.line_shift
        bus.wake_at = min(bus.wake_at, now + 1)


@outlined
def _recall(machine: Machine, now: int) -> None:
    """Probe the L1s for a victim. They drop clean lines silently, so only a written-back one is spared it."""
    l2 = machine.l2
    entry = l2.entries[l2.reader]
    was_returned = entry.victim != NONE
    for number in range(machine.cluster_count):
        own = machine.clusters[number].muon
        cache, is_held = own.cache, not was_returned
        first = l2.dropped << l2.line_shift >> cache.line_shift
        for line in range(first, first + (1 << (l2.line_shift - cache.line_shift))):
            place = place_of(cache, line)
            if place != NONE:
                is_held = True
                entry.victim = l2.dropped if cache.dirty[place] else entry.victim
                cache.tags[place] = 0
                cache.dirty[place] = False
        if is_held:
            starts_at = max(now + _PROBE_WAY_CYCLES, own.probed_at)
            if cache.probes == 0:
                cache.probe_at = starts_at + _PROBE_READ_CYCLES
            cache.probes += 1
            cache.is_awake, machine.next_cycle = True, now + 1
            own.probed_at = starts_at + PROBE_CYCLES
            entry.recalled_at = max(entry.recalled_at, own.probed_at + _PROBE_ANSWER_CYCLES)
    l2.dropped = NONE


@inlined
def _pass_answer(machine: Machine, now: int) -> None:
    beat = next_answer(machine.l2)
    link = machine.clusters[beat.transfer.tile].muon.answers
    if beat.transfer.bank != 0:
        pass_dma_beat(machine, beat.transfer, now)
        beat.has_answer = False
    elif can_push(link, now):
        delay = response_delay(machine) if machine.jitter.is_on else 0
        push(link, beat.transfer, 1, machine.system_bus.answer_cycles + delay, now)
        beat.has_answer = False
        machine.next_cycle = now + 1
    else:
        set_answer_aside(machine.l2)


@outlined
def tick_l2_port(machine: Machine, now: int) -> None:
    bus, l2 = machine.system_bus, machine.l2
    if now < machine.muon.l2_starts_at:
        bus.wake_at = machine.muon.l2_starts_at
        return
    if next_answer(l2).has_answer:
        _pass_answer(machine, now)
    wanting = queued = 0
    for number in range(machine.cluster_count):
        wanting |= is_due(machine.clusters[number].muon.requests, now) << number
        queued |= machine.clusters[number].muon.requests.beats
    number = next_downwards(wanting, bus.last_cluster) if wanting != 0 else 0
    link = machine.clusters[number].muon.requests
    if tick_l2(machine, head(link), wanting != 0, now):
        bus.last_cluster = number
        pop(link, 1)
    if l2.dropped != NONE:
        _recall(machine, now)
    for number in range(machine.cluster_count):
        link = machine.clusters[number].muon.receipts
        queued |= link.beats
        while is_due(link, now):
            take_receipt(l2, head(link).address)
            pop(link, 1)
    bus.wake_at = now + 1 if queued != 0 else l2.wake_at
