"""Finds the branches whose arms set the thread mask by hand, for the code that follows them.

Inserted code would put the old mask back. So these stay plain, and `--strict` checks that the lanes agree.
"""

import re
from collections.abc import Mapping, Sequence

from simt.toolchain.backend.code import Block, Instruction
from simt.toolchain.backend.flow import innermost_loops, post_dominators

_CUSTOM = r"\.insn\s+r\s+(?:0x0?[bB]|11|CUSTOM_0)\s*,\s*{}\s*,\s*0\s*,\s*\w+\s*,"
_TMC = re.compile(rf"(?:\b(?:vx_)?tmc\s|{_CUSTOM.format(0)})(?!\s*(?:zero|x0)\b)")
_PRED = re.compile(rf"\b(?:vx_)?pred(?:_n)?\s|{_CUSTOM.format(5)}")
_UNDONE = 2  # the second change is taken to restore the mask


def forks_that_set_the_mask(order: Sequence[Block]) -> set[Block]:
    loops = innermost_loops(order)
    changes = {block: sum(_changes(each, block in loops) for each in block.instructions) for block in order}
    if 1 not in changes.values():
        return set()
    returns = [block for block in order if block.instructions and block.instructions[-1].op == "ret"]
    meeting = post_dominators(order, returns)
    return {fork for fork in order if fork.branch and _changes_once(fork, meeting.get(fork), changes)}


def _changes(instruction: Instruction, is_in_loop: bool) -> int:
    text = instruction.assembly.text if instruction.assembly else ""
    # A pred undoes itself in a loop. The SDK's has an output, and what follows it is a loop or an abort.
    preds = 0 if instruction.outputs else len(_PRED.findall(text))
    return len(_TMC.findall(text)) + preds * (_UNDONE if is_in_loop else 1)


def _changes_once(fork: Block, meeting: Block | None, changes: Mapping[Block, int]) -> bool:
    seen = {(each, 0) for each in fork.successors}
    work = list(seen)
    while work:
        block, count = work.pop()
        if block is not meeting and (count := count + changes[block]) < _UNDONE:
            onward = {(each, count) for each in block.successors} - seen
            seen |= onward
            work += onward
    return (meeting, 1) in seen
