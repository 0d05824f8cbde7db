"""Which registers are in use at the same time."""

from collections import defaultdict
from collections.abc import Sequence

from simt.toolchain.backend.code import SP, VIRTUAL, ZERO, BasicBlock
from simt.toolchain.backend.core import CoreModel

Graph = dict[int, set[int]]


def interference(order: Sequence[BasicBlock], core: CoreModel) -> Graph:
    """For each virtual register, the registers that cannot share its place."""
    graph: Graph = defaultdict(set)
    for block, live in _live_at_end(order).items():
        for instruction in reversed(block.with_branch):
            outputs, inputs = instruction.outputs, instruction.inputs
            for output in outputs:
                # A copy holds the same value as its source.
                graph[output] |= live.difference(inputs) if instruction.op == "mv" else live
                graph[output].update(outputs)
            for index in instruction.assembly.early if instruction.assembly else ():
                graph[outputs[index]].update(inputs)
            live.difference_update(outputs)
            if instruction.op == "call":
                for register in live:
                    graph[register] |= core.clobbered
            live.update(inputs)
            for register in inputs:
                graph.setdefault(register, set())
    for register, others in list(graph.items()):
        others -= {register, ZERO, SP}
        for other in others:
            graph[other].add(register)
    return {register: others - {ZERO, SP} for register, others in graph.items() if register >= VIRTUAL}


def _live_at_end(order: Sequence[BasicBlock]) -> dict[BasicBlock, set[int]]:
    written = {block: {out for each in block.with_branch for out in each.outputs} for block in order}
    needed: dict[BasicBlock, set[int]] = {block: set() for block in order}
    for block, live in needed.items():
        for instruction in reversed(block.with_branch):
            live.difference_update(instruction.outputs)
            live.update(instruction.inputs)
    size = -1
    while size != (size := sum(map(len, needed.values()))):
        for block in reversed(order):
            for successor in block.successors:
                needed[block] |= needed[successor] - written[block]

    # Selectors add paths that no lane takes. Along them, a value would seem live before it was ever written.
    at_end: dict[BasicBlock, set[int]] = {block: set() for block in order}
    size = -1
    while size != (size := sum(map(len, at_end.values()))):
        for block in order:
            held = written[block].union(*(at_end[each] for each in block.predecessors))
            for successor in block.successors:
                at_end[block] |= needed[successor] & held
    return at_end
