"""Tells the engine where divergent lanes meet, and reports the branches at which they parted."""

from functools import cache
from typing import Any

from simt._isa import Op
from simt._program import Program
from simt._program.flow import Meeting, reconvergence_point
from simt.engine.host.code import Decoder
from simt.engine.host.places import describe_moment, set_bits
from simt.engine.state.codes import WORD_MASK, Meet
from simt.engine.state.machine import Machine


class Divergences:
    def __init__(self, machine: Machine, program: Program, decoder: Decoder, strict: bool) -> None:
        self._machine = machine
        self._program = program
        self._decoder = decoder
        self._strict = strict
        self._first_seen: dict[int, tuple[int | None, int, int]] = {}
        self._meet_of_jump = cache(self._find_meet)

    def meet(self, pc: int, warp_number: int) -> int:
        machine = self._machine
        core, warp_index = divmod(warp_number, machine.warp_count)
        self._first_seen.setdefault(pc, (None if machine.is_functional else machine.cycle, core, warp_index))
        micro_op = self._decoder.micro_op_at(pc)
        if (
            micro_op["op"] == Op.JALR and not self._strict
        ):  # the answer depends on where the lanes go this time
            warp = machine.cores[core].warps[warp_index]
            bases = (
                warp.registers[int(micro_op["rs1"]) * machine.stride + lane] for lane in set_bits(warp.mask)
            )
            return self._meet_of_jump(
                pc, frozenset((base + int(micro_op["imm"])) & WORD_MASK & ~3 for base in bases)
            )
        meet = Meet.IGNORED if self._strict else self._find_meet(pc, frozenset())
        self._decoder.remember_meet(pc, meet)
        return meet

    def _find_meet(self, pc: int, targets: frozenset[int]) -> int:
        decoder = self._decoder
        point = reconvergence_point(
            decoder.micro_op_at, pc, decoder.isa.instruction_bytes, targets=sorted(targets)
        )
        if point.meeting == Meeting.UNRESOLVED:
            return Meet.UNRESOLVED
        return point.address or Meet.AT_RETURN

    def reports(self) -> list[dict[str, Any]]:
        """One for each branch: findings in strict mode, notes otherwise."""
        consequence = (
            "the warp followed its highest lane, as the hardware does"
            if self._strict
            else "both sides were run in turn; this binary needs split/join there to run on hardware"
        )
        places = {pc: describe_moment(self._program, *moment, pc) for pc, moment in self._first_seen.items()}
        return [
            {"kind": "divergence", "pc": pc, "message": f"lanes disagree at a branch ({at}): {consequence}"}
            for pc, at in places.items()
        ]
