"""Writes to the PC. It is the whole warp's, while GDB has made one lane ready for a call or a return."""

from simt.engine.host.probes.debuggee import Debuggee, WarpView
from simt.runner.gdb.control import Control
from simt.runner.gdb.registers import Registers
from simt.support.errors import SimtError

_LANDING = (0x00100073).to_bytes(4, "little")  # the ebreak on the stack, to which GDB has a call return


class Jumps:
    def __init__(self, debuggee: Debuggee, control: Control, registers: Registers) -> None:
        self._debuggee, self._control, self._rows = debuggee, control, registers.rows
        self._callers: dict[int, list[WarpView]] = {}  # by warp, how it was before each call under way

    def set_pc(self, view: WarpView, pc: int, has_set_others: bool) -> None:
        """A call runs in the shown lane alone, as GDB puts back no other's registers."""
        lane, callers = self._control.lane(view), self._callers.setdefault(view.number, [])
        link, stack = (int(view.registers[self._rows[name], lane]) for name in ("ra", "sp"))
        if has_set_others and callers and callers[-1].pc == pc:
            self._move(view, pc, callers[-1].mask)
            callers.pop()
            self._control.end_command()
        elif has_set_others and link >= stack and self._debuggee.read(view.core, link, 4) == _LANDING:
            self._move(view, pc, 1 << lane)
            callers.append(view)
            self._control.begin_command(view.number)
        elif has_set_others and view.mask != 1 << lane:
            raise SimtError("`return` would unwind just one of the warp's lanes, so use `finish`")
        else:
            self._move(view, pc, view.mask)

    def _move(self, view: WarpView, pc: int, mask: int) -> None:
        self._debuggee.move(view.number, pc, mask)
        self._control.refresh()
