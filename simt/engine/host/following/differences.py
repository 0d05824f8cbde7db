"""A difference between the run and the trace, and its finding."""

from dataclasses import dataclass
from typing import Any

from simt.engine.host.observer import Parts
from simt.engine.host.places import describe_moment
from simt.results.rtl.trace import Executed, RtlTrace
from simt.support.errors import explain

CURE = "check that the program, its inputs and --config are the RTL's; if so, simt or the RTL is wrong"


@dataclass
class Mismatch(Exception):
    what: str  # "pc", "instruction", "mask", "operand", "result", "load" or "store"
    subject: str
    ours: str
    theirs: str
    lane: int = -1
    hint: str = ""


@dataclass(frozen=True)
class TraceDifference:
    mismatch: Mismatch
    executed: Executed
    core: int
    pc: int
    before: tuple[tuple[int, int], ...] = ()  # the PC and mask of the warp's last instructions

    @property
    def moment(self) -> tuple[int, int]:
        return self.executed.cycle, self.executed.position

    def finding(self, parts: Parts, trace: RtlTrace) -> dict[str, Any]:
        mismatch, executed, program, decoder = self.mismatch, self.executed, parts.program, parts.decoder

        def listed(pc: int, mask: int) -> str:
            text = decoder.isa.disassemble(decoder.word_at(pc), pc) if pc < 0xFFFF_FFF8 else ""
            return f"{pc:#010x}  mask {mask:#x}  {text}"

        before = [listed(*each) for each in self.before]
        lines = [
            f"{mismatch.subject} differs from the RTL's trace: simt has {mismatch.ours}, and the trace has "
            f"{mismatch.theirs}{mismatch.hint and '; '}{mismatch.hint}",
            *(f"    {line}" for line in before),
            f"  > {listed(self.pc, executed.mask)}",
        ]
        place = describe_moment(program, None, self.core, executed.warp, self.pc, mismatch.lane)
        place += f"; {trace.path.name}, {trace.position_name} {executed.position}, cycle {executed.cycle:,}"
        file, line = program.own_source_at(self.pc) or (None, None)
        return {
            "kind": "trace",
            "message": explain("\n".join(lines), place, CURE),
            "what": mismatch.what,
            "simt": mismatch.ours,
            "trace": mismatch.theirs,
            "core": self.core,
            "warp": executed.warp,
            "lane": None if mismatch.lane < 0 else mismatch.lane,
            "pc": self.pc,
            "file": file,
            "line": line,
            "trace_cycle": executed.cycle,
            "trace_position": executed.position,
            "before": before,
        }
