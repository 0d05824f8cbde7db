"""Where the blocks of a Python kernel begin and end, for the sanitizer.

A label can move the arithmetic around it, and so change the cycles. The labels are therefore in a second
build, and each is carried over to the same access or jump of the program that is timed.
"""

import re
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from simt.engine.state.sanitizer import BlockEdge
from simt.program import Program
from simt.target.isa import Isa, Op
from simt.target.isa.ops import BRANCHES, ExecUnit, OpGroup

NOT_TOLD_APART = "blocks that run in turn could not be told apart: add clusters to find their races"
_LABEL = re.compile(r"simt_(enter|leave|grid_barrier)_(\d+)_on_(\d+)_(\d+)")
_STACK_POINTER = 2


class BlockLabel(NamedTuple):
    address: int
    edge: BlockEdge
    blocks: int
    places: int


def block_marks(program: Program, marked: Program, isa: Isa) -> list[BlockLabel] | None:
    """In the order in which they take effect at one address. None if the two builds do not correspond."""
    found = []
    for name, function in marked.symbols.items():
        labels = [
            (symbol.address, parts)
            for label, symbol in marked.labels
            if 0 <= symbol.address - function.address < function.size and (parts := _LABEL.fullmatch(label))
        ]
        if not labels:
            continue
        there, here = _anchors(marked, name, isa), _anchors(program, name, isa)
        if list(there.values()) != list(here.values()):
            return None
        for address, parts in labels:
            anchor = list(here)[bisect_left(list(there), address)]
            found.append(
                (
                    address,
                    int(parts[4]),
                    BlockLabel(anchor, BlockEdge[parts[1].upper()], int(parts[2]), int(parts[3])),
                )
            )
    return [mark for _, _, mark in sorted(found)]


def _anchors(program: Program, name: str, isa: Isa) -> dict[int, bool]:
    """By address, a function's jumps (True), and its fences and accesses outside the stack (False)."""
    if (function := program.symbols.get(name)) is None:
        return {}
    segment = next(each for each in program.segments if function.address in each)
    code = np.frombuffer(segment.data, np.uint8)[function.address - segment.address :][: function.size]
    micro_ops = isa.decode(code)
    jumps = np.isin(micro_ops["op"], [*OpGroup.JUMP.ops, *BRANCHES, Op.ECALL, Op.EBREAK])
    accesses = (micro_ops["unit"] == ExecUnit.LSU) & (micro_ops["rs1"] != _STACK_POINTER)
    return {
        function.address + index * isa.instruction_bytes: bool(jumps[index])
        for index in np.flatnonzero(jumps | accesses).tolist()
    }
