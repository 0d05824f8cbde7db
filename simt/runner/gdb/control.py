"""Decides which of the engine's halts GDB hears of.

GDB believes that it can run one thread alone. Holding the other warps back would change the run, so they go
on. What they meet while GDB only steps off a breakpoint is told to it afterwards, and the breakpoints that
they meet while the user steps are passed.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

from simt.engine.host.places import set_bits
from simt.engine.host.probes.debuggee import Debuggee, WarpView, Watchpoint
from simt.engine.state.debugging import Halt
from simt.runner.gdb.conditions import may_hold
from simt.runner.gdb.registers import Registers

_MAX_UNTOLD = 256
_ABORTING = ("__simt_assert_failed", "abort")


class GdbSignal(IntEnum):
    """By GDB's own numbers."""

    NONE = 0
    INT = 2
    ILL = 4
    TRAP = 5
    ABRT = 6
    BUS = 10
    SEGV = 11
    ALRM = 14
    STOP = 17
    XCPU = 24


@dataclass(frozen=True)
class StopEvent:
    view: WarpView
    lane: int
    signal: GdbSignal = GdbSignal.TRAP
    watchpoint: Watchpoint | None = None
    is_past: bool = False  # the warp has gone on since, and `view` is a copy
    remark: str = ""


@dataclass(frozen=True)
class Resumption:
    """What GDB asks for. `warp` is the one that is to step, or to run alone."""

    warp: int | None = None
    steps: range | None = None  # the addresses within which it goes on stepping
    is_alone: bool = False
    has_signal: bool = False


class Control:
    """`stop` tells GDB of an event, and returns once it has the program go on."""

    def __init__(
        self, debuggee: Debuggee, registers: Registers, stop: Callable[[StopEvent | None], None]
    ) -> None:
        self._debuggee, self._registers, self._stop = debuggee, registers, stop
        self.breakpoints: dict[tuple[int, int], list[bytes]] = {}  # conditions, by address and type
        self.watchpoints: list[Watchpoint] = []
        self.chosen_lane: int | None = None
        self.event = StopEvent(debuggee.view(0), 0)  # the last one told
        self._lanes: dict[int, int] = {}  # by warp, the lane last shown
        self._asked = Resumption()
        self._armed: dict[int, list[bytes]] = {}
        self._lifted: dict[int, list[bytes]] = {}
        self._untold: deque[StopEvent] = deque()
        # What to tell at the next instruction.
        self._interruption: StopEvent | GdbSignal | None = GdbSignal.TRAP
        # While a command such as `next` or `finish` lasts: its warp, and the lane that it follows.
        self._focus: int | None = None
        self._followed: dict[int, int] = {}
        self._is_stepping = False  # GDB has named the focus, by asking for a step
        self._users_pcs: set[int] = set()  # breakpoints that are older than the command
        self._cached_lanes: dict[int, int] = {}  # by warp, the lane whose registers GDB has read and kept
        self._outdated: WarpView | None = (
            None  # the focus, if the command began with another lane's registers
        )
        # Muon's way from these to its verdict keeps no return address, so a warp is copied as it calls one.
        self._abort_pcs = {each.address for each in map(debuggee.program.symbols.get, _ABORTING) if each}
        self.aborts: dict[int, WarpView] = {}
        debuggee.on_halt = self._halt
        self._arm()

    def view(self, number: int) -> WarpView:
        return self.event.view if number == self.event.view.number else self._debuggee.view(number)

    def lane(self, view: WarpView) -> int:
        """The lane to show. Unless the user has chosen one, a warp keeps its lane while that is on."""
        if self._outdated and view.number in self._followed:
            return self._followed[view.number]
        if self.chosen_lane is not None:
            return self.chosen_lane
        lane = self._lanes.get(view.number, 0)
        if view.mask and not view.mask >> lane & 1 and view.number not in self._followed:
            lane = self._lanes[view.number] = set_bits(view.mask)[0]
        return lane

    def begin_command(self, number: int) -> None:
        """The user steps this warp, or runs it to some place."""
        view = self.view(number)
        # GDB knows a frame by its stack pointer, which each lane has its own of.
        self._outdated = None
        lane = self._cached_lanes.get(number, self.lane(view))
        if lane != self.lane(view):
            self._outdated = view
        self._focus, self._followed = number, {number: lane} if view.mask >> lane & 1 else {}
        self._users_pcs = set(self._armed) | {self.event.view.pc}
        self._untold.clear()

    def end_command(self) -> None:
        self._focus, self._followed, self._is_stepping, self._outdated = None, {}, False, None

    def note_read(self, number: int) -> None:
        self._cached_lanes[number] = self.lane(self.view(number))

    def refresh(self) -> None:
        """After a write to what a view holds a copy of."""
        if not self.event.is_past:
            self.event = replace(self.event, view=self._debuggee.view(self.event.view.number))

    def interrupt(self) -> None:
        self._interruption = GdbSignal.INT
        self._arm()

    def resume(self, asked: Resumption) -> list[StopEvent | None]:
        """The answer, if there is one without running. None is that no thread is left to run."""
        last, self._asked = self.event, asked
        is_step = asked.steps is not None
        if is_step and asked.warp == last.view.number and asked.is_alone:
            if last.watchpoint:  # GDB steps to complete the access, which is complete
                return [replace(last, watchpoint=None, remark="")]
            if last.is_past:
                return [self._event_of(self._debuggee.view(asked.warp))]
        if asked.warp is not None and (asked.steps or (is_step and not asked.is_alone)):
            if asked.warp != self._focus:
                self.begin_command(asked.warp)
            self._is_stepping = True
        while self._untold and not asked.is_alone:
            event = self._untold.popleft()
            if event.watchpoint in self.watchpoints or (not event.watchpoint and self._is_set(event.view.pc)):
                return [event]
        if asked.warp is not None and not (view := self._debuggee.view(asked.warp)).mask:
            if asked.is_alone and self._debuggee.running():
                return [self.put_off()]
            self._lose(view)
        kept = self._armed
        self._armed = {}
        for (pc, _), conditions in self.breakpoints.items():
            self._armed[pc] = self._armed.get(pc, []) + (conditions or [b""])
        # GDB lifts the breakpoint that it steps off.
        self._lifted = {pc: each for pc, each in kept.items() if is_step and asked.is_alone}
        self._arm()
        return []

    def put_off(self) -> StopEvent | None:
        """Answers a step that a warp was to take alone and cannot, when GDB would accept no other's event.

        After this signal, which it does not show, GDB sets a breakpoint and lets the threads run.
        """
        asked = self._asked
        if asked.warp is None or not asked.is_alone or asked.steps is None or asked.has_signal:
            return None
        return self._event_of(self._debuggee.view(asked.warp), GdbSignal.ALRM)

    def is_awaited(self, number: int) -> bool:
        return not self._asked.is_alone or number == self._asked.warp

    def show(self, event: StopEvent) -> None:
        self.event, self._lanes[event.view.number] = event, event.lane

    def _is_set(self, pc: int) -> bool:
        return any(address == pc for address, _ in self.breakpoints)

    def _arm(self) -> None:
        stepping = self._focus if self._asked.warp is None else self._asked.warp
        pcs = self._armed.keys() | self._lifted.keys() | self._abort_pcs
        self._debuggee.arm(pcs, tuple(self.watchpoints), stepping, self._interruption is not None)

    def _event_of(self, view: WarpView, signal: GdbSignal = GdbSignal.TRAP) -> StopEvent:
        return StopEvent(view, self.lane(view), signal)

    def _lose(self, view: WarpView) -> None:
        """The warp that was followed has ended, so stop in whichever comes next."""
        self._interruption = StopEvent(view, 0, GdbSignal.NONE, remark=f"{view} has ended.")
        self._asked = Resumption()
        self.end_command()

    def _halt(self, halt: Halt, number: int) -> None:
        if halt == Halt.BEFORE:
            self._before(number)
            return
        asked = self._asked
        self._tell_of_watchpoints(number, halt)
        # After a stop, a new request is about what comes after this instruction.
        if halt == Halt.AFTER and self._asked is asked:
            self._after(self._debuggee.view(number))

    def _before(self, number: int) -> None:
        while True:
            view = self._debuggee.view(number)
            if view.pc in self._abort_pcs:
                call = int(view.registers[self._registers.rows["ra"], set_bits(view.mask)[0]])
                call -= self._debuggee.isa.instruction_bytes
                self.aborts.setdefault(number, replace(view.copy(), pc=call))
            hit = self._hit(view)
            if hit and self.is_awaited(number):
                self._stop(hit)
                return
            if self._interruption is None:
                if hit:
                    self._keep(
                        hit, "The warp has gone on since: its registers are as they were, memory is not."
                    )
                return
            cause, self._interruption = self._interruption, None
            wanted = self._focus if self._asked.warp is None else self._asked.warp
            if cause == GdbSignal.TRAP:  # the start, where core 0 has as much claim as the first to run
                wanted = 0
            shown = view if wanted is None else self._debuggee.view(wanted)
            if isinstance(cause, StopEvent):
                self._stop(replace(cause, view=shown, lane=self.lane(shown)))
            else:
                self._stop(self._event_of(shown, cause))
            if shown.number == number:
                return

    def _hit(self, view: WarpView) -> StopEvent | None:
        conditions = self._armed.get(view.pc)
        if not self.is_awaited(view.number):
            conditions = conditions or self._lifted.get(view.pc)
        if not conditions:
            return None
        is_users = view.pc in self._users_pcs
        if self._focus not in (None, view.number) and (is_users or self._is_stepping):
            return None
        if not is_users and self._is_lane_off(view):
            return None
        read = partial(self._debuggee.read, view.core)
        for lane in self._lanes_to_try(view, view.mask):
            register = partial(self._registers.value, view, lane)
            if any(may_hold(code, register, read) for code in conditions):
                return StopEvent(view, lane)
        return None

    def _lanes_to_try(self, view: WarpView, mask: int) -> list[int]:
        if self.chosen_lane is not None:
            return [self.lane(view)]
        return sorted(set_bits(mask), key=lambda lane: lane != self._lanes.get(view.number))

    def _is_lane_off(self, view: WarpView) -> bool:
        return view.number in self._followed and not view.mask >> self._followed[view.number] & 1

    def _keep(self, event: StopEvent, remark: str) -> None:
        if self._asked.steps is not None and len(self._untold) < _MAX_UNTOLD:
            self._untold.append(replace(event, view=event.view.copy(), is_past=True, remark=remark))

    def _tell_of_watchpoints(self, number: int, halt: Halt) -> None:
        remark = ""
        if halt == Halt.MOVED:
            remark = f"The matrix unit made this access, for the command at {self._debuggee.command_pc:#x}."
        for watchpoint, lanes in self._debuggee.take_hits():
            view = self._debuggee.view(number)
            lane = self.lane(view) if halt == Halt.MOVED else self._lanes_to_try(view, lanes)[0]
            event = StopEvent(view, self._followed.get(number, lane), watchpoint=watchpoint, remark=remark)
            if not self.is_awaited(number):
                self._keep(event, remark)
            elif watchpoint in self.watchpoints:
                self._stop(event)

    def _after(self, view: WarpView) -> None:
        asked = self._asked
        if view.number != (self._focus if asked.warp is None else asked.warp):
            return
        if not view.mask and not asked.is_alone:
            self._lose(view)
            self._arm()
        elif not view.mask and (asked.steps is None or asked.steps):
            if self._debuggee.running():
                self._stop(None)
        elif asked.steps is not None and not (
            view.mask and (view.pc in asked.steps or self._is_lane_off(view))
        ):
            if self._outdated and self._function_of(view) == self._function_of(self._outdated):
                self._cached_lanes.clear()  # GDB needs no frame from before, so it may see the chosen lane
                self.begin_command(view.number)
            self._stop(self._event_of(view))

    def _function_of(self, view: WarpView) -> str:
        return (self._debuggee.program.symbol_at(view.pc) or "").partition("+")[0]

    def release(self) -> None:
        """GDB has gone, so halt no more."""
        self.breakpoints, self.watchpoints, self._armed, self._lifted = {}, [], {}, {}
        self._asked, self._interruption, self._abort_pcs = Resumption(), None, set()
        self.end_command()
        self._arm()
