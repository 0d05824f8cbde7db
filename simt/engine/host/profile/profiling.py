"""The host's side of the profiler: it names nests of stages, and reads out what was counted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.code import Decoder
from simt.engine.host.memory import HostMemory, page_bytes
from simt.engine.host.profile.counters import causes_of, warp_cycles
from simt.engine.host.profile.units import muon_units, vortex_units
from simt.engine.native.layout import U32, Arena, as_numpy
from simt.engine.state.codes import NEVER, Cause
from simt.engine.state.machine import Machine, Warp
from simt.engine.state.memory import PAGE_BITS, PAGE_BYTES, PAGE_WORDS
from simt.engine.state.profile import (
    AWAITED,
    IDLE_SITE,
    IMPLIED_JOIN,
    MAX_SAMPLES,
    MAX_SITES,
    NO_SCOPE,
    OVERFLOW_SITE,
    SITE_SLOTS,
    WORKER_COUNT,
    LabelScope,
    Route,
    Sample,
    Site,
    Worker,
)
from simt.program import Program
from simt.program.stages import StageMark, stage_marks
from simt.results.records.measurements import Measurements
from simt.target.isa import MICRO_OP, Op

_MAX_SCOPES = 4096
_MAX_TRACKED_WARPS = 64
_FIRST_SAMPLE_CYCLES = 64
_SITE = np.dtype(Site)


class Profiling:
    def __init__(self, arena: Arena, machine: Machine, program: Program) -> None:
        self._machine = machine
        self._warps: list[Warp] = [
            machine.cores[core].warps[index]
            for core in range(machine.core_count)
            for index in range(machine.warp_count)
        ]
        self._marks: dict[int, list[StageMark]] = {}
        for mark in stage_marks(program):
            self._marks.setdefault(mark.address, []).append(mark)
        self.scopes: list[tuple[str, ...]] = []  # each one's open stages, outermost first
        self._numbers: dict[tuple[str, ...], int] = {}
        self._traced_stages: frozenset[str] = frozenset()

        profiler = machine.profiler
        profiler.sites = arena.array(Site, MAX_SITES)
        profiler.site_count = OVERFLOW_SITE + 1
        profiler.sites[IDLE_SITE].scope = NO_SCOPE
        profiler.sites[OVERFLOW_SITE].number = OVERFLOW_SITE
        profiler.slots = arena.array(U32, SITE_SLOTS)
        profiler.scopes = arena.array(LabelScope, _MAX_SCOPES)
        profiler.routes = arena.array(Route, len(self._warps))
        profiler.mark_count = len(self._marks)
        profiler.marks = arena.array(U32, len(self._marks) + 1)
        as_numpy(profiler.marks, np.uint32, len(self._marks))[:] = list(self._marks)
        profiler.sample_cycles = _FIRST_SAMPLE_CYCLES
        profiler.tracks = 1 + min(len(self._warps), _MAX_TRACKED_WARPS)
        profiler.samples = arena.array(Sample, MAX_SAMPLES * profiler.tracks)
        self._units = max(machine.core_count, machine.cluster_count * machine.gemmini_count)
        profiler.busy_until = arena.array(int, self._units * WORKER_COUNT)
        for warp in self._warps:
            warp.books.site = profiler.sites
        self._number(())

    def trace_only(self, stages: frozenset[str]) -> None:
        self._traced_stages = stages
        self._machine.profiler.scopes[0].is_traced = not stages

    def scope_after(self, scope: int, pc: int) -> int:
        """The scope of a warp that was in `scope`, once it has passed the labels at `pc`."""
        stages = self.scopes[scope]
        for mark in self._marks[pc]:
            if not mark.is_start:
                stages = tuple(stage for stage in stages if stage != mark.stage)
            elif mark.stage not in stages:
                stages += (mark.stage,)
        has_room = stages in self._numbers or len(self.scopes) + len(stages) <= _MAX_SCOPES
        return self._number(stages) if has_room else 0

    def _number(self, stages: tuple[str, ...]) -> int:
        parent = NO_SCOPE
        for nest in [stages[: depth + 1] for depth in range(len(stages))] or [()]:
            if nest not in self._numbers:
                scope = self._machine.profiler.scopes[len(self.scopes)]
                scope.parent = parent
                scope.is_traced = not self._traced_stages or not self._traced_stages.isdisjoint(nest)
                self._numbers[nest] = len(self.scopes)
                self.scopes.append(nest)
            parent = self._numbers[nest]
        return parent

    def drop_timeline(self) -> None:
        """The whole run will be one interval."""
        self._machine.profiler.sample_count, self._machine.profiler.sample_cycles = 0, NEVER

    def totals(self, cycles: int) -> dict[str, Any]:
        """All that adds up as the run goes on, with the waits that are still open."""
        profiler = self._machine.profiler
        sites = as_numpy(profiler.sites, _SITE, profiler.site_count)
        counts = {name: sites[name].copy() for name in Measurements.COUNTED if name != "scope"}
        self._close_books(counts["cycles"], counts["executions"], cycles)
        scopes = as_numpy(profiler.scopes, LabelScope, len(self.scopes))
        return {
            "sites": counts,
            "spans": scopes["span"] + (cycles - scopes["since"]) * (scopes["warps"] != 0),
            "warps": np.array([warp_cycles(warp, cycles) for warp in self._warps]),
            "busy": as_numpy(profiler.busy_cycles, np.int64, WORKER_COUNT).copy(),
        }

    def read(self, memory: HostMemory, decoder: Decoder, cycles: int, totals: dict[str, Any]) -> Measurements:
        machine, profiler = self._machine, self._machine.profiler
        sites, causes = as_numpy(profiler.sites, _SITE, profiler.site_count).copy(), causes_of(machine)
        for name, total in totals["sites"].items():
            sites[name] = total
        sites = sites[sites["cycles"].any(axis=1) | (sites["executions"] != 0)]
        is_join = sites["pc"] & IMPLIED_JOIN != 0
        pcs = sites["pc"] & ~np.uint32(IMPLIED_JOIN | AWAITED)
        words, micro_ops = self._instructions_at(memory, decoder, pcs)
        units = (muon_units if machine.is_muon else vortex_units)(machine, sites, micro_ops, is_join)
        busy_until = as_numpy(profiler.busy_until, np.int64, self._units * WORKER_COUNT).reshape(
            -1, WORKER_COUNT
        )
        counts: dict[str, Any] = {name: sites[name].copy() for name in Measurements.COUNTED}
        counts["cycles"] = counts["cycles"][:, causes]
        return Measurements(
            causes=[cause.name.lower() for cause in causes],
            units=units.names,
            workers=[worker.name.lower() for worker in Worker],
            worker_units=np.count_nonzero(busy_until, axis=0),
            scopes=[list(stages) for stages in self.scopes],
            sample_cycles=cycles if profiler.sample_cycles == NEVER else profiler.sample_cycles,
            scope_spans=totals["spans"],
            pc=pcs,
            word=words,
            unit=units.of_sites,
            unit_cycles=units.cycles,
            is_implied_join=is_join,
            **counts,
            **self._timeline(cycles, totals["warps"], totals["busy"]),
        )

    def _close_books(self, spent: NDArray[Any], executions: NDArray[Any], cycles: int) -> None:
        if not self._machine.is_muon:
            spent[:, Cause.ISSUE] += executions
        for warp in self._warps:
            books = warp.books
            spent[books.site[0].number, books.cause] += max(cycles - books.cause_since, 0)
            for _ in range(books.cause_since - cycles):  # the run stopped before a join had its cycle
                spent[spent[:, Cause.ISSUE].argmax(), Cause.ISSUE] -= 1
        spent[:, Cause.INACTIVE] = 0

    def _instructions_at(
        self, memory: HostMemory, decoder: Decoder, pcs: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The word at each PC, and its micro-op."""
        width = self._machine.instruction_bytes
        words, micro_ops = np.zeros(len(pcs), np.uint64), np.zeros(len(pcs), MICRO_OP)
        for number in set((pcs >> PAGE_BITS).tolist()):
            page, here = memory.code_page(number << PAGE_BITS), pcs >> PAGE_BITS == number
            offsets = pcs[here] % PAGE_BYTES
            words[here] = page_bytes(page)[:PAGE_BYTES].view(f"<u{width}")[offsets // width]
            micro_ops[here] = as_numpy(page.code.micro_ops, MICRO_OP, PAGE_WORDS)[offsets // 4]
        for index in np.flatnonzero(micro_ops["op"] == Op.UNDECODED):  # written to since it ran
            micro_ops[index] = decoder.micro_op_at(int(pcs[index]))
        return words, micro_ops

    def _timeline(self, cycles: int, totals: NDArray[Any], last_busy: NDArray[Any]) -> dict[str, Any]:
        """The samples, and a last one at the run's end, as what each interval added."""
        profiler = self._machine.profiler
        count = min(profiler.sample_count, (cycles - 1) // profiler.sample_cycles)
        samples = as_numpy(profiler.samples, Sample, count * profiler.tracks).reshape(count, profiler.tracks)
        last = np.vstack([totals[profiler.tracks - 1 :].sum(axis=0), totals])[: profiler.tracks]
        last_scopes = [NO_SCOPE, *(warp.books.site[0].scope for warp in self._warps)][: profiler.tracks]
        spent = np.diff(np.concatenate([samples["cycles"], last[None]]), axis=0, prepend=0)
        spent = spent[:, :, causes_of(self._machine)]
        spent[:, 0] = spent.sum(axis=1)
        scopes = np.vstack([samples["scope"], last_scopes]).astype(np.int16)
        busy = np.vstack([samples["busy_cycles"][:, 0], last_busy])
        return {
            "timeline_cycles": spent.astype(np.min_scalar_type(spent.max())),
            "timeline_scopes": scopes[:, 1:],
            "timeline_work": np.diff(busy, axis=0, prepend=0),
        }
