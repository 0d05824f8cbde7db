"""The host's half of the watch for Muon's defects."""

from collections.abc import Iterator

from simt.engine.host.defects import DefectHost
from simt.engine.host.findings import FETCHES
from simt.engine.host.muon_wording import MUON_STEPS, OVERLAPS
from simt.engine.host.observer import Outcome, Parts
from simt.engine.native.layout import U32
from simt.engine.state.defects import Sighting
from simt.engine.state.memory import REGISTER_NAMES
from simt.engine.state.muon.defects import OVERLAP_PLACES, HeldLine, HeldWord, MuonCoreWatch, Overlap
from simt.engine.state.sanitizer import Poll, Topic
from simt.target.addresses import DEBUG_BASE, DEBUG_END

_MISSED_WRITES = (Topic.STALE_READ, Topic.UNFLUSHED_STORE, Topic.SKIPPED_LINE)
_OVERTAKING = (Topic.BARRIER_OVERTAKES, Topic.LANE_OVERTAKES)


class MuonDefectHost(DefectHost):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        arena, machine = parts.arena, parts.machine
        watch, has, cache = machine.muon_defects, machine.defects.has, machine.cores[0].muon.data
        watch.holds_lines = has.stale_line or has.false_sharing or has.fence_skips_lines or has.store_at_exit
        watch.line_shift, watch.set_mask, watch.ways = cache.line_shift, cache.set_mask, cache.ways
        watch.widening_lanes = parts.config["fpu.lanes"]
        watch.overlaps = arena.array(Overlap, OVERLAP_PLACES)
        watch.cores = arena.array(MuonCoreWatch, machine.core_count)
        self._places, self._words = (cache.set_mask + 1) * cache.ways, 1 << (cache.line_shift - 2)
        for index in range(machine.core_count):
            core, own = machine.cores[index], watch.cores[index]
            own.first_reads = arena.array(Sighting, machine.warp_count * REGISTER_NAMES)
            own.lines = lines = arena.array(HeldLine, self._places)
            for place in range(self._places):
                lines[place].words = arena.array(HeldWord, self._words)
            for number in range(machine.warp_count):
                core.warps[number].unwritten = arena.array(U32, REGISTER_NAMES)

    def _serve(self, number: int, _: int) -> int:
        watch, topic = self._parts.machine.defects, Topic(number)
        if topic in _OVERTAKING and any(
            self._polls.classify(each.pc) for each in (watch.earlier, watch.later)
        ):
            return Poll.NONE
        if topic in _MISSED_WRITES and (spin := self._polls.classify(watch.later.pc)):
            if spin.has_other_loads:
                return Poll.WITH_LOADS
            topic = Topic.STALE_POLL
        self._add(topic, [watch.earlier, watch.later], watch.address)
        return Poll.NONE

    def _add(self, topic: Topic, sightings: list[Sighting], address: int) -> None:
        steps, cause = MUON_STEPS.get(topic, ("", "")), self._parts.machine.defects.fetch
        accesses = [self._access(seen, step) for seen, step in zip(sightings, steps, strict=False)]
        if topic in FETCHES:
            accesses.insert(0, self._access(cause, FETCHES[topic]))
        self._parts.reports.add(topic, accesses, address if "" in steps else None, None)

    def finish(self, outcome: Outcome) -> None:
        reports = self._parts.reports
        known = len(reports.findings)
        if outcome.status == "ok" and not outcome.stopped:
            self._check_outputs(outcome)
        outcome.findings.extend(reports.findings[known:])
        places = self._parts.machine.muon_defects.overlaps
        overlaps = [each for place in range(OVERLAP_PLACES) if (each := places[place]).count]
        for topic, (kind, cause) in OVERLAPS.items():
            pairs = [
                (each.count, self._access(each.earlier, "earlier"), self._access(each.later, "later"))
                for each in overlaps
                if each.topic == topic
            ]
            if pairs:
                outcome.notes.append(reports.tally(kind, cause, pairs))

    def _check_outputs(self, outcome: Outcome) -> None:
        """What is left in an L0 matters only if the host reads it, as it does every debug slot."""
        has, lost = self._parts.machine.defects.has, 0
        read = [*self.outputs, range(DEBUG_BASE, DEBUG_END)]
        for own, held, word, address in self._unflushed_words():
            if not any(each.start < address + 4 and address < each.stop for each in read):
                lost += held.was_skipped
            elif held.was_skipped:
                self._add(Topic.SKIPPED_OUTPUT, [word.store, own.flusher], address)
            elif has.store_at_exit:
                self._add(Topic.UNFLUSHED_OUTPUT, [word.store], address)
        if lost and not self.outputs:
            message = (
                f"the last flushes skip dirty lines, so {lost:,} words never reach memory; "
                "name the outputs with --dump to see whether they are among them"
            )
            outcome.notes.append({"kind": "fence-skips-lines", "message": message})

    def _unflushed_words(self) -> Iterator[tuple[MuonCoreWatch, HeldLine, HeldWord, int]]:
        machine = self._parts.machine
        for index in range(machine.core_count):
            own = machine.muon_defects.cores[index]
            lines = own.lines
            for held in (lines[place] for place in range(self._places) if lines[place].is_dirty):
                start = (held.tag - 1) << machine.muon_defects.line_shift
                intended = self._parts.memory.read(start, 4 * self._words).view("<u4")
                for number, value in enumerate(intended):
                    word = held.words[number]
                    if word.dirtying == held.dirtying and value != word.below:
                        yield own, held, word, start + 4 * number
