"""Takes the engine through the stretches of a sampled run."""

import math
import operator
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np

from simt.engine.host.observer import Observer, Outcome, Parts
from simt.engine.host.sampling import pacing
from simt.engine.host.sampling.building import build_sampler, gemminis_of, last_caches
from simt.engine.host.sampling.estimate import FEWEST_WINDOWS, Evidence, Gap, Tallies, Vector
from simt.engine.host.sampling.scaling import ScaledBooks, Totals
from simt.engine.host.sampling.turns import Turns
from simt.engine.native.layout import Array, address_of, as_numpy
from simt.engine.native.loader import load_engine
from simt.engine.state.codes import NEVER, Stop
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.sampling import Notice, SkipHalt, Switch, Tally
from simt.results.records.measurements import Measurements
from simt.results.records.sampling import timed_whole

_LOOKING_CYCLES = 250  # between looks at whether the tallies have been exchanged
_CHANGE = 0.15  # in the number of warps that run, which makes the work another
_CLOCK_READS = 4  # of each warp: enough for a kernel to time itself
_SETTLING_CYCLES = 2  # for Gemmini's status to show that it is idle


class Sampling(Observer):
    """The machine's clock is exact up to the first skip. From then on it runs by the latest estimate."""

    def __init__(self, parts: Parts) -> None:
        build_sampler(parts)
        self._machine = machine = parts.machine
        self._sampler = sampler = machine.sampler
        warps = machine.core_count * machine.warp_count
        self._instructions = as_numpy(sampler.instructions, np.int64, warps)
        self._turns = Turns(machine)
        self._round_cycles = float(pacing.WINDOW_CYCLES)  # that a round of turns has lately skipped
        self._pacing = pacing.Pacing()
        self._last_caches = last_caches(machine)
        self._gemminis = gemminis_of(machine)
        self._counts = (0, 0, 0)
        self._evidence = Evidence(self._take(sampler.tallies), machine.dram.latency)
        self._notices = as_numpy(sampler.notices, np.uint8, sampler.code_mask + 1)
        self._meetings = np.zeros(sampler.code_mask + 1)  # the timed stretches that each instruction ran in
        self._skipped_cycles = 0
        self._now = self._pause_at = 0
        self._steps = self._stretches()
        self._books, self._profiling = ScaledBooks(parts), parts.profiling
        self._is_in_gap = False

    def advance(self, _: int) -> None:
        """Stands in for the engine. A skip may take the clock past the pause."""
        machine = self._machine
        self._pause_at = machine.pause_at
        while self._now < self._pause_at and machine.stop.reason == Stop.RUNNING:
            next(self._steps)
            if self._evidence.gaps and self._polls_clock:  # it would wait by an estimate: give up
                machine.stop.reason = Stop.REQUESTED
        machine.pause_at = self._now

    @property
    def has_estimated_counter(self) -> bool:
        return bool(self._evidence.gaps) and self._sampler.counters_read_at != NEVER

    def _stretches(self) -> Iterator[None]:
        evidence = self._evidence
        evidence.add_cold((yield from self._time_stretch(pacing.OPENING_CYCLES)))
        while True:
            clock_reads = self._sampler.clock_reads
            yield from self._time_window()
            estimate = evidence.estimate()
            wanted = self._pacing.gap_after(self._now, estimate)
            if wanted and self._sampler.clock_reads == clock_reads:
                yield from self._pass_gap(wanted, estimate.costs)

    def _time_until(self, cycle: int) -> Iterator[None]:
        while self._now < cycle:
            self._now = self._machine.pause_at = min(cycle, self._pause_at)
            self._call_engine()
            yield

    def _time_stretch(self, cycles: int) -> Generator[None, None, Tallies]:
        """At least so long, and on to a barrier's release if one is due: the warps are in step there."""
        sampler = self._sampler
        sampler.turn_from = self._now + cycles
        yield from self._time_until(sampler.turn_from)
        sampler.turn_by = self._release_due_by
        while sampler.turn_from != NEVER:
            yield from self._time_until(self._now + _LOOKING_CYCLES)
        tallies = self._take(sampler.next_tallies)
        self._meetings += tallies.executions > 0
        self._notices[self._meetings == 1] |= int(Notice.UNTIMED)  # code's first run is like no later one
        return tallies

    @property
    def _release_due_by(self) -> int:
        return self._sampler.released_at + pacing.longest_wait(self._sampler.longest_phase)

    def _time_window(self) -> Iterator[None]:
        evidence, sampler, started_at = self._evidence, self._sampler, self._now
        self._instructions[:] = 0
        self._books.open_window(started_at, self._is_in_gap)
        self._is_in_gap = False
        window = yield from self._time_stretch(self._pacing.window_cycles)
        self._books.close_window(self._now)
        if evidence.gaps and evidence.gaps[-1].after is None:
            evidence.gaps[-1].after = len(evidence.windows)
        evidence.windows.append(window)
        self._turns.after_window(self._instructions, has_barriers=sampler.released_at > started_at)
        evidence.running.append(self._turns.running)

    def _pass_gap(self, wanted: int, costs: Vector) -> Iterator[None]:
        sampler, evidence = self._sampler, self._evidence
        if not evidence.gaps:
            sampler.clock_reads, sampler.counters_read_at = 0, NEVER
            self._profiling.drop_timeline()
        self._is_in_gap = True
        self._drain()
        drained, before = self._take(sampler.tallies), len(evidence.windows) - 1
        gap = Gap(drained, sampler.turned_at, self._now, self._turns.drifts, before)
        evidence.gaps.append(gap)
        sampler.halt = SkipHalt.NONE
        yield
        if not self._has_waiting_preload():
            yield from self._skip(gap, gap.start + wanted, costs)
        self._switch(Switch.RESTART)
        sampler.worked_at = sampler.turned_at = self._now
        if self._turns.has_barriers:
            sampler.released_at = self._now
        phase = sampler.longest_phase if sampler.halt == SkipHalt.RELEASE else None
        if cycles := self._pacing.warm_up_cycles(phase):
            warm_up = yield from self._time_stretch(cycles)
            evidence.add_cold(warm_up)
            gap.tallies, gap.end = gap.tallies + warm_up, sampler.turned_at

    def _drain(self) -> None:
        machine = self._machine
        self._switch(Switch.DRAIN)
        gemmini_at = max(machine.clusters[index].gemminis.ticked_at for index in range(machine.cluster_count))
        self._pacing.note_drain(machine.cycle - self._now, gemmini_at - self._now)
        self._now = machine.cycle = max(machine.cycle, self._now) + _SETTLING_CYCLES

    def _skip(self, gap: Gap, ends_at: int, costs: Vector) -> Iterator[None]:
        """To that cycle, and on to a barrier's release; or only until the work changes."""
        machine, sampler, turns = self._machine, self._sampler, self._turns
        overtime = pacing.longest_wait(sampler.longest_phase) * turns.has_barriers
        soonest = self._now
        while self._now < ends_at + overtime and sampler.halt == SkipHalt.NONE and not gap.ends_in_change:
            # Slices shrink towards the end, or it would mostly fall just after the slowest code.
            sampler.awaits_release = self._now >= ends_at
            wanted = min(abs(ends_at - self._now) // 3, pacing.SLICE_CYCLES)
            sampler.rounds = 1 + int(wanted / self._round_cycles)
            self._instructions[:] = 0
            machine.is_functional, machine.is_observed, sampler.is_skipping = True, False, True
            self._call_engine()
            machine.is_functional, machine.is_observed, sampler.is_skipping = False, True, False
            gap.tallies += self._take(sampler.tallies)
            soonest += 1 + int(self._instructions.mean())  # time passes even in a loop that waits for ever
            gap.end = max(gap.start + int(gap.tallies.executions @ costs), soonest)
            passed, self._now = gap.end - self._now, gap.end
            machine.cycle, machine.end_marked_at = gap.end, min(machine.end_marked_at, gap.end)
            self._skipped_cycles += passed
            turns.after_slice(self._instructions)
            gap.ends_in_change = sampler.halt == SkipHalt.UNTIMED
            if sampler.halt == SkipHalt.NONE:
                self._round_cycles = (self._round_cycles + passed / sampler.rounds) / 2
            if sampler.halt == SkipHalt.NONE and wanted == pacing.SLICE_CYCLES:
                change = abs(int(np.count_nonzero(self._instructions)) / turns.running - 1)
                gap.ends_in_change = passed > wanted / 2 and sampler.rounds > 3 and change > _CHANGE
            yield

    def _has_waiting_preload(self) -> bool:
        """Gemmini holds one back until its compute comes, which must then be timed too."""
        return any(unit.stations[Controller.EXECUTE].unfinished for unit in self._gemminis)

    def _switch(self, switch: Switch) -> None:
        self._sampler.switch = switch
        self._call_engine()
        self._sampler.switch = Switch.NONE

    def _call_engine(self) -> None:
        load_engine()(address_of(self._machine))

    def _take(self, tallies: Array[Tally]) -> Tallies:
        table = as_numpy(tallies, np.int64, 2 * (self._sampler.code_mask + 1)).reshape(-1, 2)
        executions, cycles = table.T.astype(np.float64, order="C")
        table[:] = 0
        known, self._counts = self._counts, self._read_counts()
        return Tallies(executions, cycles, *map(operator.sub, self._counts, known))

    def _read_counts(self) -> tuple[int, int, int]:
        machine = self._machine
        misses = machine.dram.reads + sum(cache.fills for cache in self._last_caches)
        lanes = sum(machine.cores[index].lane_instructions for index in range(machine.core_count))
        products = sum(unit.traffic.macs // unit.dim**2 for unit in self._gemminis)
        rows = sum(
            (unit.traffic.dma_bytes_read + unit.traffic.dma_bytes_written) // unit.row_bytes
            for unit in self._gemminis
        )
        return misses, lanes, (products + rows) // machine.cluster_count

    def conclude(self, outcome: Outcome, profile: Callable[[int, Totals], Measurements]) -> Outcome:
        """The outcome by the machine's clock, as an estimate. What followed the last gap counts as timed."""
        assert outcome.cycles is not None
        machine, evidence, end = self._machine, self._evidence, outcome.cycles
        if not evidence.gaps:
            return replace(outcome, sampling=timed_whole(self._why_whole(end)))
        estimate = evidence.estimate(is_final=True)
        spans = np.array([(gap.start, gap.end) for gap in evidence.gaps])
        corrections = np.cumsum(np.r_[0, estimate.gap_cycles - np.diff(spans).ravel()])

        def corrected(cycle: int) -> int:
            return round(cycle + float(np.interp(cycle, spans.ravel(), corrections.repeat(2)[1:-1])))

        cycles, marked = corrected(end), outcome.marked_cycles
        if marked is not None:
            marked = corrected(machine.end_marked_at) - corrected(machine.begin_marked_at)
        totals = self._books.totals(end, self._is_in_gap, cycles)
        spent = totals["counters"]["warp_cycles"]
        running = sum(spent.values()) - spent["barrier"] - spent["inactive"]
        error = min(estimate.bound(spent["global_load"] / max(running, 1)) / cycles, 1)
        is_fit = error <= pacing.WORST_ERROR and cycles >= pacing.SHORTEST_RUN
        is_cut_short = machine.stop.reason == Stop.RUNNING  # timing it whole would be the long wait again
        read_at = self._sampler.counters_read_at
        return replace(
            outcome,
            cycles=cycles,
            marked_cycles=marked,
            counters=totals["counters"],
            measurements=profile(cycles, totals["profile"]) if machine.is_profiled else None,
            sampling={
                "timed_share": round(1 - self._skipped_cycles / end, 4),
                "error": math.ceil(error * 1e4) / 1e4,
                "windows": len(evidence.windows),
                "reason": self._why_whole(cycles)
                if self._polls_clock or not (is_fit or is_cut_short)
                else None,
            },
            counters_estimated_from=None if read_at == NEVER else read_at,
        )

    def _why_whole(self, cycles: int) -> str:
        if self._polls_clock:
            return "it keeps reading the clock"
        if cycles < pacing.SHORTEST_RUN:
            return "it is too short"
        if len(self._evidence.windows) < FEWEST_WINDOWS:
            return "it has too few stores, floats and products to measure its progress by"
        return "it is too irregular"

    @property
    def _polls_clock(self) -> bool:
        return self._sampler.clock_reads > _CLOCK_READS * len(self._instructions)
