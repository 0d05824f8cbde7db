"""The `monitor` commands, for what GDB cannot show."""

import numpy as np

from simt.engine.host.probes.debuggee import Debuggee, WarpView
from simt.launch.job import Job
from simt.runner.gdb.control import Control
from simt.support.errors import SimtError, suggest

_MAX_LISTED = 1000
_HELP = """\
monitor lane [N|auto]               choose the lane whose registers and stack are shown
monitor registers [NAME]...         these registers, or all that are not zero, in every lane
monitor disassemble [WHERE [COUNT]] instructions from the PC, an address or a symbol
monitor arrays                      where the kernel's inputs and outputs are"""
_FLUSH = """\
Now give `maintenance flush register-cache`: until then GDB shows the registers that it has already read.
`set $lane = N` chooses a lane with no need of that."""


class Monitor:
    def __init__(self, debuggee: Debuggee, control: Control, job: Job) -> None:
        self._debuggee, self._control, self._job = debuggee, control, job

    def answer(self, command: str, view: WarpView) -> str:
        try:
            match command.split():
                case ["lane"]:
                    return f"{view} shows lane {self._control.lane(view)}, and has the mask {view.mask:#x}."
                case ["lane", lane]:
                    return self._choose(lane, view)
                case ["registers" | "regs" | "reg", *names]:
                    return self._registers(names, view)
                case ["disassemble" | "disasm", *words] if len(words) <= 2:
                    return self._disassemble(view, *words)
                case ["arrays"]:
                    return self._arrays()
        except SimtError as error:
            return str(error)
        return _HELP

    def _choose(self, text: str, view: WarpView) -> str:
        lanes = self._debuggee.lanes
        if text != "auto" and text not in map(str, range(lanes)):
            raise SimtError(f"there is no lane '{text}'", cure=f"give 0 to {lanes - 1}, or auto")
        self._control.chosen_lane = None if text == "auto" else int(text)
        lane = self._control.lane(view)
        return f"Showing lane {lane}{'' if view.mask >> lane & 1 else f', which is off in {view}'}.\n{_FLUSH}"

    def _registers(self, names: list[str], view: WarpView) -> str:
        known = self._debuggee.isa.registers
        rows = {f"x{row}": row for row in range(len(known))} | {name: row for row, name in enumerate(known)}
        lines = [f"{view}, mask {view.mask:#x}, from lane 0 up"]
        for name in [each.lstrip("$") for each in names] or [
            known[row] for row in np.flatnonzero(view.registers.any(1))
        ]:
            if name not in rows:
                raise SimtError(f"there is no register '{name}'", cure=suggest(name, known))
            lines.append(f"{name:5}" + " ".join(f"{value:08x}" for value in view.registers[rows[name]]))
        return "\n".join(lines)

    def _disassemble(self, view: WarpView, where: str = "$pc", count: str = "8") -> str:
        isa, program = self._debuggee.isa, self._job.program
        if count not in map(str, range(1, _MAX_LISTED + 1)):
            raise SimtError(f"cannot list '{count}' instructions", cure=f"give 1 to {_MAX_LISTED}")
        step, lines = isa.instruction_bytes, []
        start = view.pc if where == "$pc" else program.resolve(where) & -step
        for pc in range(start, start + int(count) * step, step):
            text = isa.disassemble(int.from_bytes(self._debuggee.read(view.core, pc, step), "little"), pc)
            symbol = program.symbol_at(pc)
            lines.append(
                f"{'=>' if pc == view.pc else '  '} {pc:#010x}{f' <{symbol}>' if symbol else ''}:  {text}"
            )
        return "\n".join(lines)

    def _arrays(self) -> str:
        job = self._job
        lines = [f"{load.address:#010x}  {len(load.data):,} bytes, loaded" for load in job.loads]
        lines += [f"{tile.address:#010x}  {tile.name}: {tile.dtype}{list(tile.shape)}" for tile in job.tiles]
        return "\n".join(sorted(lines)) or "This run has no loads or tiles."
