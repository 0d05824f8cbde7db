"""Tells the engine where divergent lanes meet, and reports the branches at which they parted."""

from functools import cache
from typing import Any

from simt.engine.host.observer import Parts
from simt.engine.host.places import describe_moment, set_bits
from simt.engine.state.codes import WORD_MASK, Meet
from simt.engine.state.machine import Warp
from simt.program.flow import Meeting, reconvergence_point
from simt.target.isa import Op
from simt.target.isa.choices import BranchRule


class Divergences:
    def __init__(self, parts: Parts, strict: bool) -> None:
        self._machine, self._program = parts.machine, parts.program
        self._decoder, self._rules = parts.decoder, parts.rules
        self._is_strict = strict
        self._goes_one_way = strict or not parts.rules.reconverges
        self._first_seen: dict[int, tuple[int | None, int, int]] = {}
        self._meet_of_jump = cache(self._find_meet)

    def meet(self, pc: int, warp_number: int) -> int:
        machine = self._machine
        core, warp_index = divmod(warp_number, machine.warp_count)
        self._first_seen.setdefault(pc, (None if machine.is_functional else machine.cycle, core, warp_index))
        if self._goes_one_way:
            self._decoder.remember_meet(pc, Meet.IGNORED)
            return Meet.IGNORED
        warp = machine.cores[core].warps[warp_index]
        targets = self._jump_targets(warp, pc)
        meet = self._meet_of_jump(pc, targets) if targets else self._find_meet(pc, targets)
        if meet == Meet.UNRESOLVED and warp.call_depth > 0:
            meet = Meet.AT_RETURN  # a tail call through a pointer, or a jump table: either way it returns
        if not targets:  # a jump's answer depends on where the lanes go each time
            self._decoder.remember_meet(pc, meet)
        return meet

    def forget_code(self) -> None:
        self._meet_of_jump.cache_clear()

    def _jump_targets(self, warp: Warp, pc: int) -> frozenset[int]:
        """Where an indirect jump takes the active lanes; nowhere for a branch."""
        micro_op = self._decoder.micro_op_at(pc)
        if micro_op["op"] != Op.JALR:
            return frozenset()
        base, offset = int(micro_op["rs1"]) * self._machine.stride, int(micro_op["imm"])
        return frozenset(
            (warp.registers[base + lane] + offset) & WORD_MASK & ~3 for lane in set_bits(warp.mask)
        )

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
        choice = f"followed its {self._rules.leader.name.lower()} lane"
        if self._rules.branch is BranchRule.ANY:
            choice = f"took a branch that any lane wanted, or at a jump {choice}"
        consequence = (
            f"the warp {choice}, as the hardware does"
            if self._goes_one_way
            else "both sides were run in turn; this binary needs split/join there to run on hardware"
        )
        if self._is_strict:
            effect = "runs both sides" if self._rules.reconverges else "makes this a note"
            consequence += (
                "; build it from C or C++ with --reconverge auto, or add split and join. "
                f"For a binary from a stock compiler, --no-strict {effect}"
            )
        places = {pc: describe_moment(self._program, *moment, pc) for pc, moment in self._first_seen.items()}
        return [
            {"kind": "divergence", "pc": pc, "message": f"lanes disagree at a branch ({at}): {consequence}"}
            for pc, at in places.items()
        ]
