"""One program on one machine: advance it, look at it and change it while it is paused, and finish it."""

import ctypes
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import ArrayLike, NDArray

from simt.engine.host.building.jitter import start_jitter
from simt.engine.host.building.machine import build_machine
from simt.engine.host.building.muon import check_muon_can_be_timed
from simt.engine.host.building.stacks import check_stacks_fit
from simt.engine.host.code import Decoder
from simt.engine.host.console import Console
from simt.engine.host.defects import DefectHost
from simt.engine.host.divergence import Divergences
from simt.engine.host.endings.diagnosis import Diagnosis
from simt.engine.host.endings.gemmini import gemmini_reports
from simt.engine.host.endings.verdict import is_stopped_as_asked, verdict
from simt.engine.host.findings import Findings
from simt.engine.host.memory import HostMemory
from simt.engine.host.muon_defects import MuonDefectHost
from simt.engine.host.observer import Observer, Outcome, Parts, Server
from simt.engine.host.probes.points import Pass, Points
from simt.engine.host.probes.warps import read_warps, warp_registers
from simt.engine.host.profile.counters import read_counters, reads_event_counters
from simt.engine.host.profile.profiling import Profiling
from simt.engine.host.sampling.driving import Sampling
from simt.engine.native.layout import Arena, address_of
from simt.engine.native.loader import load_engine
from simt.engine.state.codes import NEVER, HostCall, Stop
from simt.launch.options import RunOptions
from simt.program import Program
from simt.program.points import Point
from simt.support.errors import SimtError, suggest
from simt.support.interrupts import catching_interrupts
from simt.target.config import Config
from simt.target.isa import Op
from simt.target.isa.choices import VerdictRule
from simt.target.target import target_for

DEFAULT_MAX_CYCLES = 500_000_000
_SLICE_SECONDS = 0.1
_FIRST_SLICE_CYCLES = 10_000
_EXIT_INSTRUCTIONS = 256  # how far into `_exit` its `tmc 0` can be
_HOST_FUNCTION = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)
_Arguments = ParamSpec("_Arguments")
_Attached = TypeVar("_Attached", bound=Observer)


class Session:
    """Of the options it reads `functional`, `strict`, `profile`, `jitter`, `sample` and `max_cycles`.

    Pausing and reading change nothing. In a functional run, the busiest core's instructions count as cycles.
    """

    def __init__(self, config: Config, program: Program, options: RunOptions) -> None:
        target = target_for(config)
        if program.entry % target.isa.instruction_bytes:
            raise SimtError(
                f"the entry point {program.entry:#x} is misaligned", program.name, "align `_start`"
            )
        check_stacks_fit(config, program)
        if config["isa"] == "muon" and not options.functional:
            check_muon_can_be_timed(config)
        self._options = options
        self._arena = Arena()
        self._state = state = build_machine(self._arena, config, program.entry)
        state.is_functional = options.functional
        state.is_profiled = options.profile and not options.functional
        self.memory = HostMemory(self._arena, state, shared_per_core=config["smem.scope"] == "core")
        for segment in program.segments:
            self.memory.write(segment.address, segment.data)
        self._program = program
        self._decoder = Decoder(target.isa, self.memory)
        state.muon.counts_events = state.is_muon and reads_event_counters(target, program)
        self._profiling = Profiling(self._arena, state, program)
        self._parts = parts = Parts(
            self._arena,
            state,
            config,
            target.rules,
            program,
            self.memory,
            self._decoder,
            self._profiling,
            Findings(state, program, target.rules),
        )
        self._divergences = Divergences(parts, options.strict)
        self.console = Console()
        self.stop_at_cycle = NEVER
        if options.jitter is not None:
            start_jitter(parts, options.jitter)
        self._observers: list[Observer] = []
        self._servers: dict[int, Server] = {
            HostCall.PAGE: lambda address, _: self.memory.global_page(address) is not None,
            HostCall.DECODE: lambda pc, _: self._decoder.decode_block(pc),
            HostCall.DIVERGENCE: self._divergences.meet,
            HostCall.PRINT: self.console.put,
            HostCall.SCOPE: self._profiling.scope_after,
        }
        self.points = self.attach(Points)
        self.defects: DefectHost = self.attach(MuonDefectHost if state.is_muon else DefectHost)
        self._sampling = self.attach(Sampling) if options.sample else None
        self._callback = _HOST_FUNCTION(self._serve)
        state.host = ctypes.c_void_p.from_buffer(self._callback).value or 0  # a cast would make a cycle
        self._engine_seconds = 0.0
        self._finished: Outcome | None = None
        self._wants_pause = False
        self._awaited: Point | None = None
        self._watched: set[Point] = set()
        self._suspended: greenlet | None = None  # the engine's call stack, while it is paused within a cycle
        self.paused_at: Pass | None = None
        self._host_error: BaseException | None = None

    def close(self) -> None:
        """Give the memory back now, and be of no more use.

        Hooks and caches tie the parts in cycles, which Python collects by their number and not by their size.
        """
        self._awaited = None
        self._resume_cycle()  # the engine must return before its memory goes
        for part in (self._arena, self.memory, self._divergences, self):
            vars(part).clear()

    def attach(
        self,
        kind: Callable[Concatenate[Parts, _Arguments], _Attached],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Attached:
        """Make an observer of this kind, before the run begins."""
        observer = kind(self._parts, *args, **kwargs)
        self._observers.append(observer)
        self._servers.update(observer.servers().items())
        return observer

    @property
    def cycle(self) -> int:
        """The cycle that a paused run is in, or will begin with."""
        state = self._state
        is_between = state.stop.reason == Stop.RUNNING and not (state.is_functional or self.paused_at)
        return state.pause_at if is_between else state.cycle

    @property
    def has_ended(self) -> bool:
        state = self._state
        is_over = state.stop.reason != Stop.RUNNING or state.pause_at >= self._limit
        return self._finished is not None or (is_over and not self.paused_at)

    @property
    def has_estimated_counter(self) -> bool:
        """Whether a sampled run's program has read a counter that is not exact."""
        return self._sampling is not None and self._sampling.has_estimated_counter

    @property
    def _limit(self) -> int:
        return min(self._options.max_cycles or DEFAULT_MAX_CYCLES, NEVER - 1, self.stop_at_cycle)

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(address, size).tobytes()

    def write(self, address: int, data: bytes) -> None:
        """Change data or code. Instructions that a timed pipeline has already fetched stay as they were."""
        self.memory.write(address, data)
        self._divergences.forget_code()
        if self.paused_at:  # the engine holds on to this micro-op, which the write may have wiped
            self._decoder.micro_op_at(self._state.cores[self.paused_at.core].warps[self.paused_at.warp].pc)

    def read_register(self, core: int, warp: int, name: str) -> NDArray[np.uint32]:
        """Its value in each lane."""
        return self._register(core, warp, name).copy()

    def write_register(self, core: int, warp: int, name: str, values: ArrayLike) -> None:
        """`values` is a word for each lane, or one for all. The zero register stays zero."""
        lanes = self._register(core, warp, name)
        if name != self._decoder.isa.registers[0]:
            lanes[:] = np.asarray(values).astype(np.uint32)

    def _register(self, core: int, warp: int, name: str) -> NDArray[np.uint32]:
        state, names = self._state, self._decoder.isa.registers
        if not (0 <= core < state.core_count and 0 <= warp < state.warp_count):
            cure = f"the machine has {state.core_count} cores of {state.warp_count} warps"
            raise SimtError(f"there is no core {core} warp {warp}", cure=cure)
        if name not in names:
            raise SimtError(f"there is no register '{name}'", cure=suggest(name, names))
        return warp_registers(state, state.cores[core].warps[warp], len(names))[names.index(name), :]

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

    def advance(
        self, until: int | Point | None = None, on_progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Begin or resume, and go on until a cycle, a pass of a point, `pause`, a signal or the end.

        At a point, the warp in `paused_at` has yet to execute the instruction there. Its passes are counted
        from when the point was first awaited. A functional run reaches a cycle only between rounds of turns.
        """
        state = self._state
        self._awaited = until if isinstance(until, Point) else None
        if self._awaited and self._awaited not in self._watched:
            self._watched.add(point := self._awaited)
            self.points.add(point, (point.end or NEVER) - point.first, partial(self._pause_at, point))
        self.points.start()
        if state.pause_at == 0:
            state.exit_pc = self._find_exit()
        limit = self._limit if until is None or isinstance(until, Point) else min(self._limit, until)
        if self._finished or (self.paused_at and isinstance(until, int) and until <= state.cycle):
            return
        engine = self._sampling.advance if self._sampling else load_engine()
        slice_cycles, self._wants_pause = _FIRST_SLICE_CYCLES, False
        # An exception cannot pass through compiled code.
        with catching_interrupts() as interrupted:
            self._resume_cycle()
            while state.stop.reason == Stop.RUNNING and state.pause_at < limit:
                if interrupted or self._wants_pause or self.paused_at:
                    break
                elapsed = self._run_slice(engine, min(limit, state.pause_at + slice_cycles))
                fitting = slice_cycles * min(2, _SLICE_SECONDS / max(elapsed, 1e-6))
                slice_cycles = min(NEVER, 1 + int(fitting))
                if on_progress:
                    on_progress(state.cycle, self._instructions())
        if self._host_error:
            raise self._host_error

    def pause(self) -> None:
        """From a callback or another thread, have `advance` return within about a tenth of a second."""
        self._wants_pause = True

    def finish(self, on_progress: Callable[[int, int], None] | None = None) -> Outcome:
        """Run on to the end, or to a signal, and close the books. After this the run cannot advance."""
        if self._finished is None:
            with catching_interrupts() as interrupted:
                self.advance(None, on_progress)
                while not (self.has_ended or interrupted):
                    self.advance(None, on_progress)
            self._finished = self._outcome()
            for observer in self._observers:
                observer.finish(self._finished)
        return self._finished

    def _run_slice(self, engine: Callable[[int], object], end: int) -> float:
        state, started = self._state, time.perf_counter()
        if self._awaited and state.is_profiled:
            # A pause cuts its slice short, which the engine must not take for reaching the next sample.
            sample_at = (state.profiler.sample_count + 1) * state.profiler.sample_cycles
            end = min(end, max(sample_at - 1, state.pause_at + 1))
        state.pause_at = end
        if self._awaited:
            self._suspended = greenlet(partial(engine, address_of(state)))
            self._resume_cycle()
        else:
            engine(address_of(state))
        elapsed = time.perf_counter() - started
        self._engine_seconds += elapsed
        return elapsed

    def _pause_at(self, point: Point, passing: Pass) -> None:
        state = self._state
        if point == self._awaited and state.stop.reason == Stop.RUNNING:
            self.paused_at = passing
            state.pause_at = min(state.pause_at, state.cycle + 1)
            getcurrent().parent.switch()  # type: ignore[union-attr, unused-ignore]

    def _resume_cycle(self) -> None:
        if self._suspended is None:
            return
        was_paused, end, self.paused_at = self.paused_at, self._state.pause_at, None
        self._suspended.parent = getcurrent()
        self._suspended.switch()
        if was_paused:
            self._state.pause_at = end
        if self._suspended.dead:
            self._suspended = None

    def _find_exit(self) -> int:
        """The `tmc` with which `_exit` ends a core, leaving its status in gp."""
        if self._parts.rules.verdict is VerdictRule.GP and (symbol := self._program.symbols.get("_exit")):
            step = self._state.instruction_bytes
            for pc in range(symbol.address, min(symbol.address + _EXIT_INSTRUCTIONS * step, 1 << 32), step):
                micro_op = self._decoder.micro_op_at(pc)
                if micro_op["op"] == Op.TMC and micro_op["rs1"] == 0:
                    return pc
        return -1

    def _serve(self, request: int, first: int, second: int) -> int:
        try:
            answer = self._servers[request](first, second)
        except BaseException as error:
            if not (request == HostCall.PAGE and isinstance(error, MemoryError)):
                self._host_error = self._host_error or error
                self._state.stop.reason = Stop.HOST_ERROR
            return 0
        return 1 if answer is None else answer

    def _instructions(self) -> int:
        return sum(self._state.cores[index].instructions for index in range(self._state.core_count))

    def _outcome(self) -> Outcome:
        state = self._state
        cycles = state.pause_at if state.stop.reason == Stop.RUNNING else state.cycle + 1
        if not state.is_functional:
            state.cycle = cycles
        is_stopped = is_stopped_as_asked(state, self.stop_at_cycle)
        status, message = verdict(state, Diagnosis(self._parts), self._limit, is_stopped)
        marked = state.end_marked_at - state.begin_marked_at
        reports = self._divergences.reports() + gemmini_reports(state, self._program, self._options.strict)
        findings, notes = (reports, []) if self._options.strict else ([], reports)
        profile = partial(self._profiling.read, self.memory, self._decoder)
        outcome = Outcome(
            status=status,
            message=message,
            cycles=None if state.is_functional else cycles,
            marked_cycles=marked if marked >= 0 else None,
            warp_instructions=self._instructions(),
            engine_seconds=self._engine_seconds,
            findings=[*findings, *self._parts.reports.findings],
            notes=[*self._parts.config.notes, *notes, *self._parts.reports.notes],
            counters=read_counters(state, None if state.is_functional else cycles),
            console=self.console.finish(),
            stopped=is_stopped,
            measurements=profile(cycles, self._profiling.totals(cycles)) if state.is_profiled else None,
        )
        return self._sampling.conclude(outcome, profile) if self._sampling else outcome
