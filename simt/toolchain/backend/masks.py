"""Finds the branches whose arms set the thread mask by hand, for the code that follows them.

Inserted code would put the old mask back. So these stay plain, and a run checks that the lanes agree.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from simt.toolchain.backend.code import BasicBlock, MachineFunction
from simt.toolchain.backend.flow import innermost_loops, post_dominators, reachable

_CUSTOM = r"\.insn\s+r\s+(?:0x0?[bB]|11|CUSTOM_0)\s*,\s*{}\s*,\s*0\s*,\s*\w+\s*,"
_TMC = re.compile(rf"(?:\b(?:vx_)?tmc\s|{_CUSTOM.format(0)})(?!\s*(?:zero|x0)\b)")
_PRED = re.compile(rf"\b(?:vx_)?pred(?:_n)?\s|{_CUSTOM.format(5)}")
_UNDONE = 2  # the second change is taken to restore the mask


def functions_that_set_the_mask(functions: Sequence[MachineFunction]) -> set[str]:
    """Those of a module that may return with another mask than they were called with."""
    found: set[str] = set()
    size = -1
    while size != (size := len(found)):
        for function in functions:
            order = reachable(function)
            changes = _changes(order, found)
            if any(
                count + changes[block] == 1
                for block, count in _walk(order[:1], None, changes)
                if _returns(block)
            ):
                found.add(function.name)
    return found


def forks_that_set_the_mask(order: Sequence[BasicBlock], setters: Collection[str]) -> set[BasicBlock]:
    changes = _changes(order, setters)
    if 1 not in changes.values():
        return set()
    meeting = post_dominators(order, list(filter(_returns, order)))
    forks = ((block, meeting.get(block)) for block in order if block.branch)
    return {fork for fork, end in forks if (end, 1) in _walk(fork.successors, end, changes)}


def _returns(block: BasicBlock) -> bool:
    return bool(block.instructions) and block.instructions[-1].op == "ret"


def _changes(order: Sequence[BasicBlock], setters: Collection[str]) -> dict[BasicBlock, int]:
    loops, changes = innermost_loops(order), dict.fromkeys(order, 0)
    for block in order:
        for each in block.instructions:
            if each.assembly:
                # A pred undoes itself in a loop. The SDK's has an output, and leads to a loop or an abort.
                preds = 0 if each.outputs else len(_PRED.findall(each.assembly.text))
                changes[block] += len(_TMC.findall(each.assembly.text)) + preds * (
                    _UNDONE if block in loops else 1
                )
            elif each.op == "call":
                changes[block] += each.immediate in setters
    return changes


def _walk(
    starts: Sequence[BasicBlock], end: BasicBlock | None, changes: Mapping[BasicBlock, int]
) -> set[tuple[BasicBlock, int]]:
    """Each block up to `end`, with the number of changes, none or one, that a path to it may have made."""
    seen = {(each, 0) for each in starts}
    work = list(seen)
    while work:
        block, count = work.pop()
        if block is not end and (count := count + changes[block]) < _UNDONE:
            onward = {(each, count) for each in block.successors} - seen
            seen |= onward
            work += onward
    return seen
