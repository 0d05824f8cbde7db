"""The host's side of the tracer: it turns each full buffer into lines of the two trace files."""

import errno
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from simt.engine.host.observer import Observer, Outcome, Parts, Server
from simt.engine.host.places import describe_pc
from simt.engine.host.trace.perfetto import TraceEvents
from simt.engine.native.layout import U32, as_numpy
from simt.engine.state.codes import Cause, HostCall
from simt.engine.state.profile import (
    AWAITED,
    CAUSE_BITS,
    IMPLIED_JOIN,
    NO_PC,
    NO_SCOPE,
    Change,
    InstructionEntry,
    TimelineEntry,
    Worker,
)
from simt.results.records.measurements import Measurements
from simt.results.records.trace_filter import TraceFilter
from simt.support.errors import SimtError

_BUFFER_ENTRIES = 1 << 13
_HEADING = f"#{'cycle':>9} core warp pc       mask     stage, instruction = values @ addresses, from lane 0\n"


class Tracing(Observer):
    """Streams a timed run to two new files. Neither stays open, so none is left to close on an error."""

    def __init__(self, parts: Parts, wanted: TraceFilter, timeline: Path, instructions: Path) -> None:
        arena, machine, profiling = parts.arena, parts.machine, parts.profiling
        self._tracer = tracer = machine.tracer
        self._timeline_file, self._instruction_file = timeline, instructions
        self._events = TraceEvents()
        self._timeline = _Timeline(self._events, parts)
        self._listing = _Listing(parts)
        machine.is_observed = True
        tracer.capacity = _BUFFER_ENTRIES
        tracer.timeline = arena.array(TimelineEntry, _BUFFER_ENTRIES)
        tracer.instructions = arena.array(InstructionEntry, _BUFFER_ENTRIES)
        tracer.instructions_left = self._limit = wanted.limit
        tracer.first_cycle, tracer.end_cycle = wanted.cycles.start, wanted.cycles.stop
        tracer.warps = arena.array(U32, machine.core_count)
        for core in wanted.cores:
            tracer.warps[core] = sum(1 << warp for warp in wanted.warps)
        profiling.trace_only(wanted.stages)
        _append(self._instruction_file, [_HEADING])

    def servers(self) -> dict[HostCall, Server]:
        return {HostCall.DRAIN_TRACE: lambda *_: self._drain()}

    def _drain(self) -> None:
        tracer = self._tracer
        self._timeline.add(as_numpy(tracer.timeline, TimelineEntry, tracer.timeline_count))
        _append(self._timeline_file, self._events.take())
        entries = as_numpy(tracer.instructions, InstructionEntry, tracer.instruction_count)
        _append(self._instruction_file, self._listing.lines(entries))

    def finish(self, outcome: Outcome) -> None:
        if outcome.cycles is None or outcome.measurements is None:
            raise ValueError("only a timed and profiled run can be traced")
        self._drain()
        self._timeline.finish(outcome.cycles, outcome.measurements)
        _append(self._timeline_file, self._events.take())
        if self._tracer.instructions_left == 0:
            note = (
                f"# Stopped at the limit of {self._limit:,} lines: narrow the filter, or raise its limit.\n"
            )
            _append(self._instruction_file, [note])


def _append(path: Path, lines: Iterable[str]) -> None:
    try:
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(lines)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = f"cannot write the trace: {'the disk is full' if is_full else error.strerror}"
        raise SimtError(cause, path.name, "make room on the disk, or narrow the trace's filter") from error


@dataclass
class _WarpTrack:
    handle: str
    waits: str  # the handle of the track under it, which only Muon has
    slices: list[str] = field(default_factory=list)  # those that are open: "running", then its stages
    arrival: tuple[int, int] | None = None  # the cycle and PC of the barrier that it waits at


@dataclass
class _Work:
    """A worker's latest operations, back to back and from one instruction."""

    since: int
    until: int
    pc: int


class _Timeline:
    def __init__(self, events: TraceEvents, parts: Parts) -> None:
        self._events = events
        self._machine = machine = parts.machine
        self._scopes = parts.profiling.scopes
        self._place = cache(partial(describe_pc, parts.program))
        self._work: dict[tuple[int, int], _Work] = {}
        events.group("machine")
        self._tracks = [
            [self._warp_track(f"core {core}", f"warp {warp}") for warp in range(machine.warp_count)]
            for core in range(machine.core_count)
        ]

    def _warp_track(self, core: str, warp: str) -> _WarpTrack:
        handle = self._events.track(core, warp)
        return _WarpTrack(handle, self._events.track(core, f"{warp} waits") if self._machine.is_muon else "")

    def add(self, entries: NDArray[Any]) -> None:
        for since, cycle, detail, unit, part, change in entries.tolist():
            if change == Change.WORK:
                self._add_work(unit, part, _Work(since, cycle, detail))
                continue
            track = self._tracks[unit][part]
            if change == Change.SCOPE:
                self._enter(track, cycle, detail)
            elif change == Change.ARRIVAL:
                track.arrival = cycle, detail
            elif change == Change.WAIT:
                self._add_wait(track, since, cycle, *divmod(detail, 1 << CAUSE_BITS))
            else:
                self._release(track, cycle, detail)

    def _enter(self, track: _WarpTrack, cycle: int, scope: int) -> None:
        wanted = [] if scope == NO_SCOPE else ["running", *self._scopes[scope]]
        while track.slices != wanted[: len(track.slices)]:
            track.slices.pop()
            self._events.end(track.handle, cycle)
        for name in wanted[len(track.slices) :]:
            self._events.begin(track.handle, cycle, "stage" if track.slices else "warp", name)
            track.slices.append(name)

    def _release(self, track: _WarpTrack, cycle: int, barrier: int) -> None:
        if track.arrival:
            (since, pc), track.arrival = track.arrival, None
            self._events.begin(track.handle, since, "barrier", f"barrier {barrier}", at=self._place(pc))
            self._events.end(track.handle, cycle)

    def _add_wait(self, track: _WarpTrack, since: int, until: int, pc: int, cause: int) -> None:
        place = self._place(pc & ~(IMPLIED_JOIN | AWAITED))
        self._events.begin(track.waits, since, "wait", Cause(cause).name.lower(), at=place)
        self._events.end(track.waits, until)

    def _add_work(self, unit: int, worker: int, work: _Work) -> None:
        if earlier := self._work.get((unit, worker)):
            if (earlier.until, earlier.pc) == (work.since, work.pc):
                work.since = earlier.since
            else:
                self._write_work(unit, worker, earlier)
        self._work[unit, worker] = work

    def _write_work(self, unit: int, worker: int, work: _Work) -> None:
        name = Worker(worker).name.lower()
        track = self._events.track(f"{'core' if worker == Worker.WGMMA else 'Gemmini'} {unit}", name)
        details = {} if work.pc == NO_PC else {"sent_at": self._place(work.pc)}
        self._events.begin(track, work.since, "unit", name, **details)
        self._events.end(track, work.until)

    def finish(self, cycles: int, measurements: Measurements) -> None:
        for (unit, worker), work in self._work.items():
            self._write_work(unit, worker, work)
        for core, tracks in enumerate(self._tracks):
            for warp, track in enumerate(tracks):
                self._release(track, cycles, self._machine.cores[core].warps[warp].barrier)
                self._enter(track, cycles, NO_SCOPE)
        whole = measurements.timeline_cycles[:, 0]
        seen = {cause: index for index, cause in enumerate(measurements.causes) if whole[:, index].any()}
        for start, spent in zip(range(0, cycles, measurements.sample_cycles), whole.tolist(), strict=True):
            length = min(measurements.sample_cycles, cycles - start)
            warps = {cause: round(spent[index] / length, 3) for cause, index in seen.items()}
            self._events.count("machine", "warps:", start, warps)
        self._events.finish()


class _Listing:
    def __init__(self, parts: Parts) -> None:
        self._lanes = parts.machine.lanes
        self._decoder = parts.decoder
        self._scopes = parts.profiling.scopes

    def lines(self, entries: NDArray[Any]) -> Iterator[str]:
        heads = entries[
            ["cycle", "core", "warp", "pc", "mask", "scope", "is_implied", "accessed", "rd", "stored"]
        ]
        values, addresses = self._as_text(entries["values"]), self._as_text(entries["addresses"])
        texts: dict[tuple[int, int, bool], str] = {}
        for index, (cycle, core, warp, pc, mask, scope, is_implied, accessed, rd, stored) in enumerate(
            heads.tolist()
        ):
            if (key := (pc, scope, is_implied)) not in texts:
                texts[key] = self._describe(*key)
            line = f"{cycle:10} {core:4} {warp:4} {pc:08x} {mask:08x} {texts[key]}"
            if rd or stored:
                line += f" = {self._by_lane(values, index, mask)}"
            if accessed:
                line += f" @ {self._by_lane(addresses, index, mask)}"
            yield line.rstrip() + "\n"

    def _describe(self, pc: int, scope: int, is_implied: bool) -> str:
        stages = self._scopes[scope]
        text = (
            "(implied join)" if is_implied else self._decoder.isa.disassemble(self._decoder.word_at(pc), pc)
        )
        return f"{stages[-1] if stages else '-':12} {text:32}"

    def _as_text(self, words: NDArray[Any]) -> str:
        return words[:, : self._lanes].astype(">u4").tobytes().hex(" ", 4)

    def _by_lane(self, text: str, index: int, mask: int) -> str:
        """One word if the active lanes agree; else a word for each lane, with dots for the inactive ones."""
        width = 9 * self._lanes
        words = text[index * width : (index + 1) * width - 1].split(" ")
        if mask.bit_count() != self._lanes:
            words = [word if mask >> lane & 1 else "........" for lane, word in enumerate(words)]
        distinct = set(words) - {"........"}
        return distinct.pop() if len(distinct) == 1 else " ".join(words)
