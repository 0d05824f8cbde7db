"""Stages: the parts of a kernel that labels `name_start_N` and `name_end_N` (or `name_finish_N`) enclose.

A compiler copies, nests and reorders these labels, so a stage is not a range of addresses. Each warp is
followed as it runs: just before the instruction at a mark, a start opens its stage unless that is open
already (the label may have become the head of a loop), and an end closes its stage if that is open.
"""

import re
from typing import NamedTuple

from simt.program.program import Program

_LABEL = re.compile(r"(.+)_(start|end|finish)_([0-9]{1,18})")


class StageMark(NamedTuple):
    address: int
    stage: str
    is_start: bool


def stage_marks(program: Program) -> list[StageMark]:
    """The marks of each stage that has both a start and an end, in the order in which they take effect.

    That is by address, and at one address by number, which a compiler hands out as it writes the labels.
    """
    code = [segment for segment in program.segments if segment.executable]
    found = sorted(
        (symbol.address, int(parts[3]), parts[2] == "start", parts[1])
        for name, symbol in program.labels
        if (parts := _LABEL.fullmatch(name)) and any(symbol.address in segment for segment in code)
    )
    sides = {(stage, is_start) for _, _, is_start, stage in found}
    return [
        StageMark(address, stage, is_start)
        for address, _, is_start, stage in found
        if (stage, not is_start) in sides
    ]


def stage_names(program: Program) -> list[str]:
    """The program's stages, by the address of their first start."""
    return list(dict.fromkeys(mark.stage for mark in stage_marks(program) if mark.is_start))
