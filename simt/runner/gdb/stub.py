"""Answers GDB's packets ("Remote Serial Protocol" in its manual), in all-stop mode."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from simt.engine.host.observer import Outcome
from simt.engine.host.probes.debuggee import MAX_BREAKPOINTS, MAX_WATCHPOINTS, Debuggee, WarpView, Watchpoint
from simt.engine.session import Session
from simt.engine.state.codes import Stop
from simt.engine.state.debugging import Access
from simt.launch.job import Job
from simt.runner.gdb.connection import PACKET_BYTES, Connection, Gone, accept, escaped
from simt.runner.gdb.control import Control, GdbSignal, Resumption, StopEvent
from simt.runner.gdb.jumps import Jumps
from simt.runner.gdb.monitor import Monitor
from simt.runner.gdb.registers import Registers
from simt.runner.gdb.symbol_file import COMMAND_MARK, SymbolFile
from simt.support.errors import SimtError, explain

Progress = Callable[[int, int], None]

_FEATURES = (
    f"PacketSize={PACKET_BYTES:x};QStartNoAckMode+;ConditionalBreakpoints+;vContSupported+;no-resumed+;"
    "qXfer:features:read+;qXfer:threads:read+;qXfer:exec-file:read+"
)
_ACCESSES = {"2": Access.WRITE, "3": Access.READ, "4": Access.EITHER}
_WATCH_REASONS = {Access.WRITE: "watch", Access.READ: "rwatch", Access.EITHER: "awatch"}
_FAULT_SIGNALS = {
    **dict.fromkeys((Stop.ILLEGAL_INSTRUCTION, Stop.UNKNOWN_CSR, Stop.READ_ONLY_CSR), GdbSignal.ILL),
    **dict.fromkeys((Stop.MISALIGNED_ACCESS, Stop.MISALIGNED_JUMP), GdbSignal.BUS),
    **dict.fromkeys(
        (Stop.UNMAPPED_SHARED, Stop.UNMAPPED_IN_SHARED_SPACE, Stop.GLOBAL_IN_WINDOW), GdbSignal.SEGV
    ),
}
_ENDING_SIGNALS = {"timeout": GdbSignal.XCPU, "interrupted": GdbSignal.STOP}
_ABORT_STATUS = 134
_N = "([0-9a-fA-F]{1,16})"
_HEX = "((?:[0-9a-fA-F]{2})*)"
_THREAD = "(-1|[0-9a-fA-F]{1,16})"


class _Killed(Gone):
    pass


class Stub:
    """Serves one client for one run. Once that has gone, the run goes on as if it had never been there."""

    def __init__(self, session: Session, job: Job, port: int, signals: Sequence[int]) -> None:
        self._session, self._port, self._signals = session, port, signals
        self._debuggee = debuggee = session.attach(Debuggee)
        self._registers = Registers(debuggee.isa)
        self._control = Control(debuggee, self._registers, self._stop)
        self._monitor = Monitor(debuggee, self._control, job)
        self._file = SymbolFile(job.program, debuggee.isa, is_python=job.generated is not None)
        self._connection: Connection | None = None
        self._selected = 0  # the warp whose registers and shared memory are meant
        self._to_resume: int | None = None
        self._is_running = False  # as GDB sees it, so that it waits for a stop reply
        self._is_in_command = False
        self._is_over = False
        self._ending = ""  # why the stub has ended the run
        self._undo: list[Callable[[], None]] = []  # of the registers written since GDB last read them
        self._jumps = Jumps(debuggee, self._control, self._registers)
        handlers: dict[str, Callable[..., str | bytes | None]] = {
            r"\?": lambda: self._stop_reply(self._control.event),
            "qSupported.*": lambda: _FEATURES,
            "QStartNoAckMode": self._stop_acknowledging,
            "qAttached.*": lambda: "1",
            "qC": lambda: f"QC{self._selected + 1:x}",
            "qfThreadInfo": lambda: "m" + ",".join(f"{number + 1:x}" for number in self._threads()),
            "qsThreadInfo": lambda: "l",
            f"qThreadExtraInfo,{_N}": self._extra_info,
            f"qXfer:(features|threads|exec-file):read:([^:]*):{_N},{_N}": self._transfer,
            f"qRcmd,{_HEX}": self._run_monitor,
            "vFile:([a-z]+):(.*)": self._file.answer,
            f"H([gc]){_THREAD}": self._select,
            f"T{_N}": lambda thread: "E01" if self._warp_of(thread) is None else "OK",
            "g": self._read_registers,
            f"G{_HEX}": self._write_registers,
            f"p{_N}": lambda number: self._register(int(number, 16)),
            f"P{_N}=([0-9a-fA-F]{{8}})": lambda number, value: self._write_register(int(number, 16), value),
            f"m{_N},{_N}": self._read_memory,
            f"M{_N},{_N}:{_HEX}": self._write_memory,
            f"([Zz])([01]),{_N},{_N}((?:;?X[0-9a-f]+,[0-9a-f]*)*)": self._change_breakpoint,
            f"([Zz])([234]),{_N},{_N}": self._change_watchpoint,
            r"vCont\?": lambda: "vCont;c;C;s;S;r",
            "vCont;(.+)": self._resume_by_actions,
            "([cs]|[CS][0-9a-fA-F]{2})": self._resume_plainly,
            "D(?:;.*)?": self._detach,
            "(k|vKill;.*)": self._kill,
            "[GpPmMHTcCsS].*|[Zz][0-4].*|qRcmd.*|vCont.*": lambda: "E01",
        }
        self._handlers = [(re.compile(pattern, re.DOTALL), each) for pattern, each in handlers.items()]

    def run(self, on_progress: Progress | None) -> Outcome:
        """Wait for GDB, and run to the end under its control."""
        with self._while_connected():
            self._connection = Connection(accept(self._port, self._signals), self._signals)

        def poll(cycles: int, instructions: int) -> None:
            with self._while_connected():
                if self._connection and self._is_running:
                    self._connection.poll()
                    self._take_interrupt()
            if on_progress and not self._connection:
                on_progress(cycles, instructions)

        outcome = self._session.finish(poll)
        outcome = replace(outcome, engine_seconds=outcome.engine_seconds - self._debuggee.halted_seconds)
        if self._ending:
            return replace(outcome, stopped=False, message=explain(self._ending, outcome.message, ""))
        return outcome

    def report_end(self, outcome: Outcome) -> None:
        """Tell GDB how the run has ended. If that was badly, it may look round first."""
        self._is_over = True
        if self._connection is None:
            return
        reason, view, lane = self._debuggee.ending()
        status = self._debuggee.exit_status() if outcome.status == "failed" else 0
        with self._while_connected():
            if outcome.status == "ok" or (outcome.status == "failed" and status != _ABORT_STATUS):
                self._client.send(b"W%02x" % (status & 0xFF or outcome.status == "failed"))
                return
            signal = _ENDING_SIGNALS.get(outcome.status) or _FAULT_SIGNALS.get(reason, GdbSignal.ABRT)
            if not self._control.is_awaited(view.number) and (event := self._control.put_off()):
                self._serve(event)
            self._control.end_command()
            if status == _ABORT_STATUS and (aborting := self._control.aborts.get(view.number)):
                view, lane = aborting, -1
            lane = self._control.lane(view) if lane < 0 else lane
            self._serve(StopEvent(view, lane, signal, remark=outcome.message))
            self._client.send(b"X%02x" % signal)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @property
    def _client(self) -> Connection:
        if self._connection is None:
            raise Gone
        return self._connection

    @contextmanager
    def _while_connected(self) -> Iterator[None]:
        try:
            yield
        except Gone as gone:
            self.close()
            self._control.release()
            view = self._control.event.view
            must_end = (self._signals or isinstance(gone, _Killed)) and not self._is_over
            if must_end and self._session.stop_here(view.core, view.warp):
                self._ending = "interrupted" if self._signals else "killed from GDB"

    def _stop(self, event: StopEvent | None) -> None:
        with self._while_connected():
            self._serve(event)
            self._take_interrupt()

    def _take_interrupt(self) -> None:
        if self._client.wants_interrupt:
            self._client.wants_interrupt = False
            self._control.interrupt()

    def _serve(self, event: StopEvent | None) -> None:
        """Tell of a stop, and answer packets until the program is to go on."""
        self._tell(event)
        while not self._is_running:
            packet = self._client.receive().decode("latin-1")
            try:
                reply = self._answer(packet)
            except SimtError as error:
                reply = escaped(f"E.{error.cause}".encode())
            if reply is not None:
                self._client.send(reply.encode() if isinstance(reply, str) else reply)

    def _answer(self, packet: str) -> str | bytes | None:
        for pattern, handler in self._handlers:
            if found := pattern.fullmatch(packet):
                return handler(*found.groups())
        return ""

    def _tell(self, event: StopEvent | None) -> None:
        if event:
            self._control.show(event)
            self._selected = event.view.number
        if self._is_running:
            self._client.say(event.remark if event else "")
            self._client.send(self._stop_reply(event).encode() if event else b"N")
        self._is_running, self._undo = False, []

    def _stop_reply(self, event: StopEvent) -> str:
        watch = event.watchpoint
        reason = f"{_WATCH_REASONS[watch.access]}:{watch.address:x};" if watch else ""
        return f"T{event.signal:02x}thread:{event.view.number + 1:x};{reason}"

    def _stop_acknowledging(self) -> str:
        self._client.acknowledges = False
        return "OK"

    def _detach(self) -> None:
        self._client.send(b"OK")
        raise Gone

    def _kill(self, packet: str) -> None:
        if packet != "k":
            with suppress(Gone):
                self._client.send(b"OK")
        raise _Killed

    def _threads(self) -> list[int]:
        return sorted({*self._debuggee.running(), self._control.event.view.number})

    def _warp_of(self, thread: str) -> int | None:
        return number if (number := int(thread, 16) - 1) in self._threads() else None

    def _existing(self, thread: str) -> int:
        if (number := self._warp_of(thread)) is None:
            raise SimtError("that warp is not running")
        return number

    def _select(self, purpose: str, thread: str) -> str:
        number = None if int(thread, 16) <= 0 else self._existing(thread)
        if purpose == "c":
            self._to_resume = number
        elif number is not None:
            self._selected = number
        return "OK"

    @property
    def _view(self) -> WarpView:
        return self._control.view(self._selected)

    def _state_of(self, view: WarpView) -> str:
        waiting = "" if view.barrier is None else f", at barrier {view.barrier}"
        return f"mask {view.mask:#x}, lane {self._control.lane(view)}{waiting}{', ended' * (not view.mask)}"

    def _extra_info(self, thread: str) -> str:
        view = self._control.view(self._existing(thread))
        return f"{view}, {self._state_of(view)}".encode().hex()

    def _transfer(self, kind: str, annex: str, offset: str, length: str) -> bytes:
        if kind == "threads":
            if not self._is_in_command:  # GDB asks for them when it gives the prompt back
                self._control.end_command()
            threads = "".join(
                f'<thread id="{view.number + 1:x}" name="{view}">{self._state_of(view)}</thread>'
                for view in map(self._control.view, self._threads())
            )
            whole = f"<threads>{threads}</threads>".encode()
        elif kind == "exec-file":
            whole = self._file.name
        else:
            whole = self._registers.description() * (annex == "target.xml")
        if not whole:
            return b"E00"
        start = int(offset, 16)
        end = start + min(int(length, 16), PACKET_BYTES // 2)
        return (b"m" if end < len(whole) else b"l") + escaped(whole[start:end])

    def _run_monitor(self, command: str) -> str:
        self._client.say(self._monitor.answer(bytes.fromhex(command).decode(errors="replace"), self._view))
        return "OK"

    def _name_of(self, number: int) -> str:
        if number >= len(self._registers.names):
            raise SimtError("there is no such register")
        return self._registers.names[number]

    def _register(self, number: int, view: WarpView | None = None) -> str:
        self._name_of(number)
        view = view or self._view
        return self._registers.value(view, self._control.lane(view), number).to_bytes(4, "little").hex()

    def _read_registers(self) -> str:
        self._undo, view = [], self._view
        self._control.note_read(view.number)
        return "".join(self._register(number, view) for number in range(len(self._registers.names)))

    def _write_registers(self, values: str) -> str:
        if len(values) != 8 * len(self._registers.names):
            raise SimtError("these are not all the registers")
        for number in range(len(self._registers.names)):
            self._write_register(number, values[8 * number : 8 * number + 8])
        return "OK"

    def _write_register(self, number: int, text: str) -> str:
        name, view, control = self._name_of(number), self._view, self._control
        value, lane = int.from_bytes(bytes.fromhex(text), "little"), control.lane(view)
        old = self._registers.value(view, lane, number)
        if name == "lane" and value < self._debuggee.lanes:
            control.chosen_lane = value
        elif value != old and name != "zero":
            if self._is_over or not view.mask or (control.event.is_past and view is control.event.view):
                raise SimtError("the warp is past this point, so its registers cannot be changed")
            if name == "pc":
                self._set_pc(view, value)
            else:
                self._set_register(view, lane, name, value)
                self._undo.append(lambda: self._set_register(view, lane, name, old))
        return "OK"

    def _set_pc(self, view: WarpView, pc: int) -> None:
        """GDB writes it last, and would leave the rest of a call or a return half done."""
        try:
            self._jumps.set_pc(view, pc, has_set_others=bool(self._undo))
        except SimtError as error:
            stale = "; now give `maintenance flush register-cache`" * bool(self._undo)
            while self._undo:
                self._undo.pop()()
            raise SimtError(error.cause + stale) from None

    def _set_register(self, view: WarpView, lane: int, name: str, value: int) -> None:
        if name in self._registers.rows:
            view.registers[self._registers.rows[name], lane] = value
        elif name == "fcsr":
            self._debuggee.set_fcsr(view.number, value)
            self._control.refresh()
        else:
            raise SimtError(f"{name} cannot be set to that")

    def _read_memory(self, address: str, size: str) -> str:
        start, count = int(address, 16), min(int(size, 16), PACKET_BYTES // 2)
        if start + count > COMMAND_MARK:  # so GDB cannot cache it, and selects its thread each time
            return "E01"
        return self._debuggee.read(self._view.core, start, count).hex()

    def _write_memory(self, address: str, size: str, text: str) -> str:
        start, data, view = int(address, 16), bytes.fromhex(text), self._view
        if len(data) != int(size, 16):
            raise SimtError("the data has another length")
        if self._is_over:
            raise SimtError("the run is over, so its memory cannot be changed")
        self._debuggee.write(view.core, start, data)
        return "OK"

    def _change_breakpoint(self, action: str, kind: str, address: str, _: str, conditions: str) -> str:
        pc, breakpoints = int(address, 16), self._control.breakpoints
        if pc == COMMAND_MARK:
            self._is_in_command = action == "Z"
            self._control.end_command()
            if self._is_in_command:
                self._control.begin_command(self._selected)
        elif action == "z":
            breakpoints.pop((pc, int(kind)), None)
        elif pc % self._debuggee.isa.instruction_bytes or pc >> 32 or len(breakpoints) >= MAX_BREAKPOINTS:
            return "E01"
        else:
            codes = re.findall(f",{_HEX}", conditions)
            breakpoints[pc, int(kind)] = [bytes.fromhex(code) for code in codes]
        return "OK"

    def _change_watchpoint(self, action: str, kind: str, address: str, size: str) -> str:
        watchpoint = Watchpoint(int(address, 16), int(size, 16), _ACCESSES[kind])
        others = [each for each in self._control.watchpoints if each != watchpoint]
        if watchpoint.address + watchpoint.size > 1 << 32 or len(others) >= MAX_WATCHPOINTS:
            return "E01"
        self._control.watchpoints = others + [watchpoint] * (action == "Z")
        return "OK"

    def _resume_plainly(self, action: str) -> None:
        is_alone = self._to_resume is not None
        number = self._selected if self._to_resume is None else self._to_resume
        self._resume(Resumption(number, range(0), is_alone) if action[0] in "sS" else Resumption())

    def _resume_by_actions(self, text: str) -> None:
        asked, is_alone = Resumption(), True
        for action in text.split(";"):
            found = re.fullmatch(f"([cs]|[CS][0-9a-fA-F]{{2}}|r{_N},{_N})(?::{_THREAD})?", action)
            if not found:
                raise SimtError("there is no such action")
            verb, start, end, thread = found.groups()
            is_for_all = thread in (None, "-1", "0")
            is_alone &= not is_for_all
            steps = None if verb[0] in "cC" else range(int(start, 16), int(end, 16)) if start else range(0)
            if asked.steps is None and (steps is not None or not is_for_all):
                number = self._selected if is_for_all else self._existing(thread)
                asked = Resumption(number, steps, has_signal=verb[0] in "CS")
        self._resume(
            replace(asked, is_alone=is_alone) if is_alone or asked.steps is not None else Resumption()
        )

    def _resume(self, asked: Resumption) -> None:
        self._is_running = True
        if not self._is_over:
            for answer in self._control.resume(asked):
                self._tell(answer)
