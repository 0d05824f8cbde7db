"""The machine as a debugger has it: where it is to halt, and its warps and memory while it does."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.observer import Observer, Parts, Server
from simt.engine.host.places import set_bits
from simt.engine.host.probes.detours import Destination, Detours
from simt.engine.host.probes.warps import warp_registers
from simt.engine.state.codes import HostCall, Stop
from simt.engine.state.debugging import Access, Halt, WatchedSpan
from simt.engine.state.machine import Warp
from simt.target.addresses import SHARED_BASE

MAX_BREAKPOINTS = 4096
MAX_WATCHPOINTS = 64
_FRM_SHIFT = 5  # in fcsr


class Watchpoint(NamedTuple):
    address: int
    size: int
    access: Access


@dataclass(frozen=True)
class WarpView:
    number: int  # in the machine
    core: int
    warp: int
    pc: int
    mask: int  # 0 once it has ended
    barrier: int | None  # the one that it waits at
    fcsr: int
    cycle: int
    registers: NDArray[np.uint32]  # by register and lane; they are the warp's own

    def __str__(self) -> str:
        return f"core {self.core} warp {self.warp}"

    def copy(self) -> "WarpView":
        return replace(self, registers=self.registers.copy())


class Debuggee(Observer):
    """`on_halt` is called from within the engine, which stands still until it returns."""

    def __init__(self, parts: Parts) -> None:
        self._machine = machine = parts.machine
        self._memory, self._decoder = parts.memory, parts.decoder
        self.isa, self.lanes, self.program = parts.decoder.isa, machine.lanes, parts.program
        self.on_halt: Callable[[Halt, int], None] = lambda halt, number: None
        self.halted_seconds = 0.0
        self._halted: int | None = None
        self._detours = Detours(parts)
        self._asked: tuple[int | None, bool] = None, False  # `stepping` and `stops_any`
        self._watchpoints: Sequence[Watchpoint] = ()
        # A debugger knows one address space, so a separate shared one goes where no program lies.
        is_free = parts.program.segments[0].address >= machine.shared_bytes
        self._low_shared_bytes = machine.shared_bytes if machine.rules.has_shared_space and is_free else 0
        machine.breaks.pcs = parts.arena.array(
            int, 3 * MAX_BREAKPOINTS
        )  # with those just lifted, and the stub's
        machine.breaks.spans = parts.arena.array(WatchedSpan, MAX_WATCHPOINTS)
        machine.is_observed = True

    def servers(self) -> dict[HostCall, Server]:
        return {HostCall.HALT: self._serve}

    def _serve(self, halt: int, number: int) -> None:
        started, self._halted = time.perf_counter(), number
        detours = self._detours
        if detours.dropping:
            detours.after(number, self._warp(number))
            self.take_hits()  # of the load that stood in for an access
        elif halt != Halt.BEFORE or number not in detours.targets:
            self.on_halt(Halt(halt), number)
        if halt == Halt.BEFORE and number in detours.targets:
            detours.before(
                number, self._machine.cores[number // self._machine.warp_count], self._warp(number)
            )
        self._choose_halts()
        self.halted_seconds += time.perf_counter() - started
        self._halted = None

    def arm(
        self,
        pcs: Collection[int] = (),
        watchpoints: Sequence[Watchpoint] = (),
        stepping: int | None = None,
        stops_any: bool = False,
    ) -> None:
        """Halt before these PCs or before any, and after these accesses and this warp's instructions."""
        breaks = self._machine.breaks
        for index, pc in enumerate(pcs):
            breaks.pcs[index] = pc
        for index, (address, size, access) in enumerate(watchpoints):
            span, start = breaks.spans[index], self._engine_address(address)
            span.start, span.end, span.access, span.lanes = start, start + size, access, 0
        breaks.pc_count, breaks.span_count, self._watchpoints = len(pcs), len(watchpoints), watchpoints
        self._asked = stepping, stops_any
        self._choose_halts()

    def _choose_halts(self) -> None:
        breaks, (stepping, stops_any) = self._machine.breaks, self._asked
        if self._detours.dropping:
            stepping = self._halted
        breaks.stepping = -1 if stepping is None else stepping
        breaks.stops_any = stops_any or bool(self._detours.targets)
        breaks.is_on = bool(breaks.pc_count or breaks.span_count or breaks.stops_any) or stepping is not None

    def move(self, number: int, pc: int, mask: int) -> None:
        """Have a running warp go on from there, with these lanes."""
        self._detours.begin(number, self._warp(number), Destination(pc, mask))

    def take_hits(self) -> list[tuple[Watchpoint, int]]:
        """The watchpoints that have been met since the last call, each with the mask of lanes that did."""
        hits = []
        for index, watchpoint in enumerate(self._watchpoints):
            span = self._machine.breaks.spans[index]
            if span.lanes:
                hits.append((watchpoint, span.lanes))
                span.lanes = 0
        return hits

    @property
    def command_pc(self) -> int:
        """Where the command was given whose move is being reported."""
        return self._machine.breaks.command_pc

    def running(self) -> list[int]:
        machine = self._machine
        return [
            core * machine.warp_count + warp
            for core in range(machine.core_count)
            for warp in set_bits(machine.cores[core].active)
        ]

    def _warp(self, number: int) -> Warp:
        core, index = divmod(number, self._machine.warp_count)
        return self._machine.cores[core].warps[index]

    def view(self, number: int) -> WarpView:
        machine, warp = self._machine, self._warp(number)
        core = machine.cores[number // machine.warp_count]
        pc, mask = self._detours.targets.get(number, (warp.pc, warp.mask))
        return WarpView(
            number,
            core.index,
            warp.index,
            pc,
            mask * (core.active >> warp.index & 1),
            warp.barrier if core.parked >> warp.index & 1 else None,
            warp.frm << _FRM_SHIFT | warp.fflags,
            machine.cycle,
            warp_registers(machine, warp, self.isa.register_count),
        )

    def set_fcsr(self, number: int, value: int) -> None:
        self._warp(number).frm, self._warp(number).fflags = divmod(value & 0xFF, 1 << _FRM_SHIFT)

    def _engine_address(self, address: int) -> int:
        return address + SHARED_BASE * (address < self._low_shared_bytes)

    def read(self, core: int, address: int, size: int) -> bytes:
        return self._memory.read(self._engine_address(address), size, core).tobytes()

    def write(self, core: int, address: int, data: bytes) -> None:
        self._memory.write(self._engine_address(address), data, core)
        if self._halted is not None:  # the engine holds on to this micro-op, which the write may have wiped
            self._decoder.micro_op_at(self._warp(self._halted).pc)

    def ending(self) -> tuple[Stop, WarpView, int]:
        """Why the run is over, the warp to look at for that, and the lane, or -1."""
        stop, step = self._machine.stop, self.isa.instruction_bytes
        if stop.reason not in (Stop.RUNNING, Stop.IDLE):
            view = self.view(stop.core * self._machine.warp_count + stop.warp)
            return Stop(stop.reason), replace(view, pc=stop.pc), stop.lane
        # Warps that do as most others do are the least likely to be at fault.
        views = [self.view(number) for number in self.running() or [0]]
        crowds = Counter(view.pc for view in views)
        view = min(
            views,
            key=lambda each: (stop.reason == Stop.RUNNING and each.barrier is not None, crowds[each.pc]),
        )
        return Stop(stop.reason), replace(view, pc=view.pc - step * (view.barrier is not None)), -1

    def exit_status(self) -> int:
        machine = self._machine
        if machine.stop.reason in (Stop.ECALL, Stop.FAILING_VERDICT):
            return machine.stop.detail >> 1
        return next(filter(None, (machine.cores[core].exit_status for core in range(machine.core_count))), 0)
