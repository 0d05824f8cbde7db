"""The host's half of the watch for the hardware's defects: it builds the state and takes the reports."""

from functools import cached_property

from simt.engine.host.findings import FETCHES, SeenAccess
from simt.engine.host.observer import Observer, Parts, Server
from simt.engine.host.sanitizer.actors import gemmini_part
from simt.engine.native.layout import U16
from simt.engine.state.codes import HostCall
from simt.engine.state.defects import (
    COPIES,
    KNOWN_ANSWERS,
    MISSED_STORES,
    NO_UNIT,
    QUEUED_FILTER,
    CopySet,
    CopyWord,
    CoreDefects,
    KnownAnswer,
    QueuedStore,
    Sighting,
    StoreQueue,
)
from simt.engine.state.sanitizer import Poll, Topic
from simt.program.polling import PollFinder
from simt.target.defects import DEFECTS, has_defect

_FILTER_SPARSENESS = 32  # entries for each copy
_MOST_FILTER_BITS = 24


class DefectHost(Observer):
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.outputs: list[range] = []  # the addresses that the host will read when the run has ended
        arena, machine = parts.arena, parts.machine
        watch, has, cache = machine.defects, machine.defects.has, machine.cores[0].ports.cache
        for name in DEFECTS:
            setattr(has, name, has_defect(parts.config, name))
        on_the_way = has.fence_then_bar or has.store_in_flight or has.store_behind_miss
        watch.follows_stores = on_the_way and machine.has_coalescer and machine.has_l2
        watch.keeps_copies = (has.stale_line or watch.follows_stores) and not machine.is_muon
        watch.line_shift, watch.bank_mask, watch.ways = cache.line_shift, cache.bank_mask, cache.ways
        watch.set_shift, watch.set_mask = cache.set_shift, cache.set_mask
        watch.answers = arena.array(KnownAnswer, KNOWN_ANSWERS)
        watch.cores = arena.array(CoreDefects, machine.core_count)
        if watch.keeps_copies:
            self._build_copies()

    def _build_copies(self) -> None:
        arena, machine = self._parts.arena, self._parts.machine
        watch = machine.defects
        sets = (watch.set_mask + 1) * (watch.bank_mask + 1)
        reached = max(sets // (watch.bank_mask + 1), watch.bank_mask + 1) if watch.set_shift == 0 else sets
        bits = min(
            (machine.core_count * reached * COPIES * _FILTER_SPARSENESS - 1).bit_length(), _MOST_FILTER_BITS
        )
        watch.filter_shift = 32 - bits
        watch.copy_filter = arena.array(U16, 1 << bits)
        watch.queued_filter = arena.array(U16, QUEUED_FILTER)
        watch.missed = arena.array(QueuedStore, MISSED_STORES)
        for index in range(machine.core_count):
            core = watch.cores[index]
            core.sets = arena.array(CopySet, sets)
            core.loads = arena.array(Sighting, sets * COPIES)
            core.words = arena.array(CopyWord, sets * COPIES << (watch.line_shift - 2))
            core.queues = arena.array(StoreQueue, watch.bank_mask + 1)

    def servers(self) -> dict[HostCall, Server]:
        return {HostCall.DEFECT: self._serve}

    @cached_property
    def _polls(self) -> PollFinder:
        decoder = self._parts.decoder
        return PollFinder(decoder.micro_op_at, decoder.isa.instruction_bytes, self._parts.program)

    def _serve(self, number: int, _: int) -> int:
        """A load that polls may read an old value, so long as it can read a new one on a later trip."""
        watch, topic = self._parts.machine.defects, Topic(number)
        spins = [
            None if seen.unit != NO_UNIT else self._polls.classify(seen.pc)
            for seen in (watch.earlier, watch.later)
        ]
        in_l1 = watch.address not in self._parts.reports.shared_range
        if spins[0] or (spins[1] and not in_l1):
            return Poll.NONE
        if spins[1] and topic != Topic.STALE_POLL:
            if spins[1].has_other_loads:
                return Poll.WITH_LOADS
            topic = topic if topic == Topic.STORE_BEHIND_MISS else Topic.STALE_POLL
        accesses = [self._access(watch.earlier), self._access(watch.later)]
        if topic in FETCHES:
            accesses.insert(0, self._access(watch.fetch, FETCHES[topic]))
        self._parts.reports.add(topic, accesses, watch.address, None)
        return Poll.NONE

    def _access(self, seen: Sighting, name: str = "") -> SeenAccess:
        is_warp = seen.unit == NO_UNIT
        return SeenAccess(
            access=(name or "{}").format("write" if seen.is_write else "read"),
            unit=None if is_warp else gemmini_part(seen.unit, seen.lane),
            cycle=None if self._parts.machine.is_functional else seen.cycle,
            core=seen.core,
            warp=seen.warp,
            lane=seen.lane if is_warp else None,
            pc=seen.pc,
        )
