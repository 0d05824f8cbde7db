"""The registers that GDB is told of, and their numbers in the protocol."""

from simt.engine.host.probes.debuggee import WarpView
from simt.target.isa import Isa

_INTEGERS = 32
_TYPES = {"pc": "code_ptr", "ra": "code_ptr", "sp": "data_ptr", "mask": "uint32", "cycle": "uint32"}


class Registers:
    def __init__(self, isa: Isa) -> None:
        self.rows = {name: row for row, name in enumerate(isa.registers)}  # those that each lane has
        integers, others = isa.registers[:_INTEGERS], isa.registers[_INTEGERS:]
        own = ("core", "warp", "lane", "mask", "cycle")
        self._floats = others if "ft0" in others else ()
        self._features = {"org.gnu.gdb.riscv.cpu": (*integers, "pc")}
        if self._floats:
            self._features |= {"org.gnu.gdb.riscv.fpu": (*others, "fcsr"), "simt": own}
        else:
            self._features["simt"] = (*own, "fcsr", *others)
        self.names = [name for names in self._features.values() for name in names]

    def value(self, view: WarpView, lane: int, number: int) -> int:
        name = self.names[number]
        if name in self.rows:
            return int(view.registers[self.rows[name], lane])
        return lane if name == "lane" else int(getattr(view, name)) % 2**32

    def description(self) -> bytes:
        """With no operating system, GDB has the stub take each step, and need not decode instructions."""
        lines = ['<?xml version="1.0"?><target version="1.0">']
        lines.append("<architecture>riscv:rv32</architecture><osabi>none</osabi>")
        for feature, names in self._features.items():
            lines.append(f'<feature name="{feature}">')
            for name in names:
                kind = "ieee_single" if name in self._floats else _TYPES.get(name, "int")
                group = ' group="simt"' * (feature == "simt") + ' save-restore="no"' * (
                    name in ("lane", "cycle")
                )
                lines.append(f'<reg name="{name}" bitsize="32" type="{kind}"{group}/>')
            lines.append("</feature>")
        return "\n".join([*lines, "</target>"]).encode()
