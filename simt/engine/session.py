"""One program on one machine: load it, run it, and say how it ended."""

import ctypes
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.building.jitter import start_jitter
from simt.engine.host.building.machine import build_machine
from simt.engine.host.building.stacks import check_stacks_fit
from simt.engine.host.code import Decoder
from simt.engine.host.console import Console
from simt.engine.host.divergence import Divergences
from simt.engine.host.endings.diagnosis import Diagnosis
from simt.engine.host.endings.gemmini import gemmini_reports
from simt.engine.host.endings.verdict import is_stopped_as_asked, verdict
from simt.engine.host.memory import HostMemory
from simt.engine.host.probes.points import Points
from simt.engine.host.probes.warps import read_warps
from simt.engine.host.probes.writers import ElementRange, Writers
from simt.engine.host.profile.counters import read_counters
from simt.engine.host.profile.profiling import Profiling
from simt.engine.host.profile.tracing import Tracing
from simt.engine.host.sanitizer.block_marks import block_marks
from simt.engine.host.sanitizer.declared import DeclaredArray
from simt.engine.host.sanitizer.serving import SanitizerHost
from simt.engine.native.layout import Arena, address_of, as_numpy
from simt.engine.native.loader import load_engine
from simt.engine.state.books import LogEntry
from simt.engine.state.codes import NEVER, HostCall, Stop
from simt.program import Program
from simt.results.records.measurements import Measurements
from simt.results.records.trace_filter import TraceFilter
from simt.support.errors import SimtError
from simt.support.interrupts import catching_interrupts
from simt.target.config import Config
from simt.target.isa import Op, isa_for
from simt.target.isa.rules import load_rules

DEFAULT_MAX_CYCLES = 500_000_000
_SLICE_SECONDS = 0.1
_FIRST_SLICE_CYCLES = 10_000
_EXIT_INSTRUCTIONS = 256  # how far into `_exit` its `tmc 0` can be
_LOG_EVENTS = 1 << 16
_HOST_FUNCTION = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)


@dataclass(frozen=True)
class Options:
    functional: bool = False
    strict: bool = False
    max_cycles: int | None = None
    jitter: int | None = None
    profile: bool = True


@dataclass(frozen=True)
class Outcome:
    status: str
    message: str
    cycles: int | None
    marked_cycles: int | None
    warp_instructions: int
    engine_seconds: float
    findings: list[dict[str, Any]]
    notes: list[dict[str, Any]]
    counters: dict[str, Any]
    console: str
    stopped: bool
    measurements: Measurements | None


class Session:
    def __init__(self, config: Config, program: Program, options: Options) -> None:
        isa = isa_for(config)
        if program.entry % isa.instruction_bytes:
            raise SimtError(
                f"the entry point {program.entry:#x} is misaligned", program.name, "align `_start`"
            )
        check_stacks_fit(config, program)
        self._options = options
        self._config = config
        self._rules = load_rules(config["isa"])
        self._arena = Arena()
        self._state = state = build_machine(self._arena, config, program.entry)
        state.is_functional = options.functional
        state.is_profiled = options.profile and not options.functional
        self.memory = HostMemory(self._arena, state, shared_per_core=config["smem.scope"] == "core")
        for segment in program.segments:
            self.memory.write(segment.address, segment.data)
        self._program = program
        self._decoder = Decoder(isa, self.memory)
        self._divergences = Divergences(state, program, self._decoder, self._rules, options.strict)
        self._diagnosis = Diagnosis(state, program, self._decoder, self._rules)
        self._console = Console()
        self._sanitizer: SanitizerHost | None = None
        self.points = Points(self._arena, state)
        self.stop_at_cycle = NEVER
        if options.jitter is not None:
            start_jitter(self._arena, state, program, options.jitter)
        self._profiling = Profiling(self._arena, state, program)
        self._tracing: Tracing | None = None
        self._on_events: Callable[[NDArray[np.void]], None] = lambda events: None
        self._host_error: BaseException | None = None

    def close(self) -> None:
        """Give the memory back now, and be of no more use.

        Hooks and caches tie the parts in cycles, which Python collects by their number and not by their size.
        """
        for part in (self._arena, self.memory, self._divergences, self):
            vars(part).clear()

    def sanitize(self, arrays: Iterable[DeclaredArray] = (), marked: Program | None = None) -> None:
        """Have the run checked. `arrays` are those that the program's symbols do not declare.

        `marked` is the program built again, with labels round its blocks.
        """
        self._sanitizer = SanitizerHost(
            self._arena, self._state, self._config, self._program, self._decoder, arrays
        )
        if marked:
            self._sanitizer.follow_blocks(block_marks(self._program, marked, self._decoder.isa))

    def log_events(self, on_events: Callable[[NDArray[np.void]], None]) -> None:
        """Have a timed run pass on every instruction's pipeline times, as batches of `LogEntry` records."""
        self._on_events = on_events
        self._state.log.events = self._arena.array(LogEntry, _LOG_EVENTS)
        self._state.log.capacity = _LOG_EVENTS

    def trace(self, wanted: TraceFilter, timeline: Path, instructions: Path) -> None:
        """Have a timed run stream its timeline, and the instructions that are wanted, to two new files."""
        self._tracing = Tracing(
            self._state, self._program, self._decoder, self._profiling, timeline, instructions
        )
        self._tracing.start(self._arena, wanted)

    def record_writers(
        self, probed: Sequence[ElementRange], tiles: Sequence[ElementRange], window: ElementRange
    ) -> Writers:
        return Writers(self._arena, self._state, self.memory, probed, tiles, window)

    def stop_here(self, core: int, warp: int) -> bool:
        """From a watched point, end the run at that warp's instruction. False if it is ending already."""
        state, record = self._state, self._state.stop
        if record.reason != Stop.RUNNING:
            return False
        record.reason, record.cycle, record.pc = Stop.REQUESTED, state.cycle, state.cores[core].warps[warp].pc
        record.core, record.warp, record.lane = core, warp, -1
        return True

    def warps(self) -> list[dict[str, Any]]:
        """The registers and masks of the warps that are running, starting with one that stopped the run."""
        record = self._state.stop
        return read_warps(self._state, self._program, self._decoder.isa.registers, (record.core, record.warp))

    def run(
        self,
        on_progress: Callable[[int, int], None] | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> Outcome:
        advance = load_engine()
        state = self._state
        state.exit_pc = self._find_exit()
        serve = _HOST_FUNCTION(self._serve)
        state.host = ctypes.c_void_p.from_buffer(serve).value or 0  # a cast would put `serve` in a cycle
        self._console.on_line = on_output
        limit = min(self._options.max_cycles or DEFAULT_MAX_CYCLES, NEVER - 1, self.stop_at_cycle)
        slice_cycles = _FIRST_SLICE_CYCLES
        engine_seconds = 0.0
        # An exception cannot pass through compiled code.
        with catching_interrupts() as interrupted:
            while state.stop.reason == Stop.RUNNING and state.pause_at < limit and not interrupted:
                state.pause_at = min(limit, state.pause_at + slice_cycles)
                started = time.perf_counter()
                advance(address_of(state))
                elapsed = time.perf_counter() - started
                engine_seconds += elapsed
                slice_cycles = 1 + int(slice_cycles * min(2, _SLICE_SECONDS / max(elapsed, 1e-6)))
                if on_progress:
                    on_progress(state.cycle, self._instructions())
        if self._host_error:
            raise self._host_error
        self._drain_events()
        return self._outcome(limit, engine_seconds)

    def _find_exit(self) -> int:
        """The `tmc` with which `_exit` ends a core, leaving its status in gp."""
        if self._rules.verdict == "gp" and (symbol := self._program.symbols.get("_exit")):
            step = self._state.instruction_bytes
            for pc in range(symbol.address, min(symbol.address + _EXIT_INSTRUCTIONS * step, 1 << 32), step):
                micro_op = self._decoder.micro_op_at(pc)
                if micro_op["op"] == Op.TMC and micro_op["rs1"] == 0:
                    return pc
        return -1

    def _serve(self, request: int, first: int, second: int) -> int:
        try:
            match request:
                case HostCall.PAGE:
                    self.memory.global_page(first)
                case HostCall.DECODE:
                    self._decoder.decode_block(first)
                case HostCall.DIVERGENCE:
                    return self._divergences.meet(first, second)
                case HostCall.PRINT:
                    self._console.put(first, second)
                case HostCall.SCOPE:
                    return self._profiling.scope_after(first, second)
                case HostCall.DRAIN_TRACE if self._tracing:
                    self._tracing.drain()
                case HostCall.SANITIZER if self._sanitizer:
                    return self._sanitizer.serve(first, second)
                case HostCall.PASS:
                    self.points.serve(first, second)
                case HostCall.DRAIN_EVENTS:
                    self._drain_events()
        except BaseException as error:
            if not (request == HostCall.PAGE and isinstance(error, MemoryError)):
                self._host_error = self._host_error or error
                self._state.stop.reason = Stop.HOST_ERROR
            return 0
        return 1

    def _drain_events(self) -> None:
        log = self._state.log
        if log.count:
            self._on_events(as_numpy(log.events, LogEntry, log.count).copy())

    def _instructions(self) -> int:
        return sum(self._state.cores[index].instructions for index in range(self._state.core_count))

    def _outcome(self, limit: int, engine_seconds: float) -> Outcome:
        state = self._state
        cycles = state.pause_at if state.stop.reason == Stop.RUNNING else state.cycle + 1
        if not state.is_functional:
            state.cycle = cycles
        is_stopped = is_stopped_as_asked(state, self.stop_at_cycle)
        status, message = verdict(state, self._diagnosis, limit, is_stopped)
        marked = state.end_marked_at - state.begin_marked_at
        reports = self._divergences.reports() + gemmini_reports(state, self._program)
        findings, notes = (reports, []) if self._options.strict else ([], reports)
        if self._sanitizer:
            findings += self._sanitizer.reports.findings
            notes += self._sanitizer.reports.notes
            self._sanitizer.release_shadow()
        measurements = self._profiling.read(self.memory, cycles) if state.is_profiled else None
        if self._tracing and measurements:
            self._tracing.finish(cycles, measurements)
        return Outcome(
            status=status,
            message=message,
            cycles=None if state.is_functional else cycles,
            marked_cycles=marked if marked >= 0 else None,
            warp_instructions=self._instructions(),
            engine_seconds=engine_seconds,
            findings=findings,
            notes=[*self._config.notes, *notes],
            counters=read_counters(state, None if state.is_functional else cycles),
            console=self._console.finish(),
            stopped=is_stopped,
            measurements=measurements,
        )
