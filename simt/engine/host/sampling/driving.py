"""Takes the engine through the stretches of a sampled run."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np

from simt.engine.host.observer import Observer, Outcome, Parts
from simt.engine.host.sampling import pacing
from simt.engine.host.sampling.building import build_sampler
from simt.engine.host.sampling.estimate import Evidence, Gap, Tallies, Vector
from simt.engine.host.sampling.scaling import ScaledBooks, Totals
from simt.engine.native.layout import Array, address_of, as_numpy
from simt.engine.native.loader import load_engine
from simt.engine.state.codes import NEVER, Stop
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.sampling import Halt, Switch, Tally
from simt.results.records.measurements import Measurements
from simt.results.records.sampling import timed_whole

_LOOKING_CYCLES = 250  # between looks at whether the tallies have been exchanged
_TURN, _SHORTEST_TURN, _LONGEST_TURN = 128, 32, 512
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
        self._turns = as_numpy(sampler.turns, np.int64, warps)
        self._paces = np.zeros(warps)  # each warp's instructions in the windows that had no barrier
        self._running = 0  # warps, in the last window
        self._has_barriers = False
        self._rounds = 1.0  # that skip about a window's time
        self._pacing = pacing.Pacing()
        self._evidence = Evidence(self._take(sampler.tallies))
        self._gap_spans: list[tuple[int, int]] = []
        self._skipped_cycles = 0
        self._now = self._pause_at = 0
        self._steps = self._stretches()
        self._books, self._profiling = ScaledBooks(parts), parts.profiling
        self._is_in_gap = False
        self._most_clock_reads = _CLOCK_READS * warps

    def advance(self, _: int) -> None:
        """Stands in for the engine. A skip may take the clock past the pause."""
        machine = self._machine
        self._pause_at = machine.pause_at
        while self._now < self._pause_at and machine.stop.reason == Stop.RUNNING:
            next(self._steps)
            if self._polls_clock:  # it would wait by an estimate, so this run is given up
                machine.stop.reason = Stop.REQUESTED
        machine.pause_at = self._now

    def _stretches(self) -> Iterator[None]:
        evidence = self._evidence
        evidence.cold += yield from self._time_stretch(pacing.OPENING_CYCLES)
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
        return self._take(sampler.next_tallies)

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
        running = int(np.count_nonzero(self._instructions))
        self._has_barriers = sampler.released_at > started_at
        is_paced = not self._has_barriers
        self._paces = self._paces * (running == self._running) + self._instructions * is_paced
        self._running = running
        self._turns[:] = _TURN
        if is_paced:  # nothing holds the warps together, so those that the hardware favours must gain
            paces = self._paces * (_TURN * running / self._paces.sum())
            self._turns[:] = np.where(paces, paces.round().clip(_SHORTEST_TURN, _LONGEST_TURN), _TURN)

    def _pass_gap(self, wanted: int, costs: Vector) -> Iterator[None]:
        machine, sampler, evidence = self._machine, self._sampler, self._evidence
        started_at, drained_from = sampler.turned_at, self._now
        if not evidence.gaps:
            sampler.clock_reads, sampler.counters_read_at = 0, NEVER
            self._profiling.drop_timeline()
        self._is_in_gap = True
        gap = Gap(np.zeros_like(costs), 0, len(evidence.windows) - 1)
        evidence.gaps.append(gap)
        self._gap_spans.append((started_at, started_at))
        self._switch(Switch.DRAIN)
        clusters = (machine.clusters[index] for index in range(machine.cluster_count))
        gemmini_cycles = max(cluster.gemminis.ticked_at for cluster in clusters) - drained_from
        self._pacing.note_drain(machine.cycle - drained_from, gemmini_cycles)
        sampler.halt = Halt.NONE
        self._now = machine.cycle = max(machine.cycle, self._now) + _SETTLING_CYCLES
        if machine.stop.reason == Stop.RUNNING and not self._has_waiting_preload():
            yield from self._skip(gap, wanted, costs)
        yield
        gap.executions += self._take(sampler.tallies).executions
        self._switch(Switch.RESTART)
        sampler.worked_at = sampler.turned_at = self._now
        self._gap_spans[-1] = started_at, self._now
        is_in_step = sampler.halt == Halt.RELEASE
        if self._has_barriers:
            sampler.released_at = self._now
        if cycles := self._pacing.warm_up_cycles(is_in_step):
            warm_up = yield from self._time_stretch(cycles)
            evidence.cold += warm_up
            gap.executions += warm_up.executions
        gap.guess = sampler.turned_at - started_at
        self._gap_spans[-1] = started_at, sampler.turned_at

    def _skip(self, gap: Gap, wanted: int, costs: Vector) -> Iterator[None]:
        machine, sampler = self._machine, self._sampler
        started_at, drained_at = sampler.turned_at, self._now
        window_cycles, issued = self._pacing.window_cycles, 0
        ends_at = started_at + wanted
        overtime = pacing.longest_wait(sampler.longest_phase) * self._has_barriers
        while self._now < ends_at + overtime and sampler.halt == Halt.NONE and not gap.ends_in_change:
            sampler.awaits_release = self._now >= ends_at
            self._instructions[:] = 0
            sampler.rounds = math.ceil(self._rounds)
            machine.is_functional, machine.is_observed, sampler.is_skipping = True, False, True
            self._call_engine()
            machine.is_functional, machine.is_observed, sampler.is_skipping = False, True, False
            gap.executions += self._take(sampler.tallies).executions
            gap.guess = float(gap.executions @ costs)
            # Time must pass even if no work is done, as in a loop that waits for ever.
            issued += int(self._instructions.sum()) // (machine.core_count * machine.warp_count)
            now = max(started_at + int(gap.guess), drained_at + issued)
            passed, self._now = now - self._now, now
            self._skipped_cycles += passed
            machine.cycle, self._gap_spans[-1] = now, (started_at, now)
            running = int(np.count_nonzero(self._instructions))
            has_changed = (
                passed > window_cycles / 2 and abs(running - self._running) > _CHANGE * self._running
            )
            gap.ends_in_change = sampler.halt == Halt.UNTIMED or (sampler.halt == Halt.NONE and has_changed)
            if sampler.halt == Halt.NONE:
                self._rounds *= min(2, window_cycles / max(passed, 1))
            yield

    def _has_waiting_preload(self) -> bool:
        """Gemmini holds one back until its compute comes, which must then be timed too."""
        machine = self._machine
        return any(
            machine.clusters[cluster].gemminis.units[index].stations[Controller.EXECUTE].unfinished
            for cluster in range(machine.cluster_count)
            for index in range(machine.gemmini_count)
        )

    def _switch(self, switch: Switch) -> None:
        self._sampler.switch = switch
        self._call_engine()
        self._sampler.switch = Switch.NONE

    def _call_engine(self) -> None:
        load_engine()(address_of(self._machine))

    def _take(self, tallies: Array[Tally]) -> Tallies:
        table = as_numpy(tallies, np.int64, 2 * (self._sampler.code_mask + 1)).reshape(-1, 2)
        taken = Tallies(*table.T.astype(np.float64, order="C"))
        table[:] = 0
        return taken

    def conclude(self, outcome: Outcome, profile: Callable[[int, Totals], Measurements]) -> Outcome:
        """The outcome by the machine's clock, as an estimate. What followed the last gap counts as timed."""
        assert outcome.cycles is not None
        machine, evidence, end = self._machine, self._evidence, outcome.cycles
        if not evidence.gaps:
            is_short = (
                end < pacing.SHORTEST_AIMED_RUN and not self._sampler.clock_reads > self._most_clock_reads
            )
            return replace(
                outcome, sampling=timed_whole("it is too short" if is_short else self._why_irregular)
            )
        estimate, spans = evidence.estimate(), np.array(self._gap_spans)
        corrections = np.cumsum(np.r_[0, estimate.gap_cycles - np.diff(spans).ravel()])

        def corrected(cycle: int) -> int:
            return round(cycle + float(np.interp(cycle, spans.ravel(), corrections.repeat(2)[1:-1])))

        cycles = corrected(end)
        totals = self._books.totals(end, self._is_in_gap, cycles)
        error, marked = estimate.bound / cycles, outcome.marked_cycles
        if marked is not None:
            marked = corrected(machine.end_marked_at) - corrected(machine.begin_marked_at)
        sampling = {
            "timed_share": round(min(1 - self._skipped_cycles / end, 1), 4),
            "error": math.ceil(error * 1e4) / 1e4 if math.isfinite(error) else 1,
            "windows": len(evidence.windows),
            "reason": None,
        }
        is_unfit = self._polls_clock or (error > pacing.WORST_ERROR and machine.stop.reason != Stop.RUNNING)
        return replace(
            outcome,
            cycles=cycles,
            marked_cycles=marked,
            counters=totals["counters"],
            measurements=profile(cycles, totals["profile"]) if machine.is_profiled else None,
            sampling=sampling | {"reason": self._why_irregular} if is_unfit else sampling,
            counters_estimated_from=read_at if (read_at := self._sampler.counters_read_at) != NEVER else None,
        )

    @property
    def _why_irregular(self) -> str:
        is_clocked = self._sampler.clock_reads > self._most_clock_reads
        return "it keeps reading the clock" if is_clocked else "it is too irregular"

    @property
    def _polls_clock(self) -> bool:
        return bool(self._evidence.gaps) and self._sampler.clock_reads > self._most_clock_reads
