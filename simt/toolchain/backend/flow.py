"""The graph of a function's blocks: orders, dominators, loops, and small edits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from simt.toolchain.backend.code import ZERO, BasicBlock, MachineFunction, MachineOp

Edges = Callable[[BasicBlock], Iterable[BasicBlock]]


@dataclass(eq=False)
class NaturalLoop:
    header: BasicBlock
    body: set[BasicBlock]
    parent: NaturalLoop | None
    depth: int


def reverse_postorder(start: BasicBlock, onward: Edges) -> list[BasicBlock]:
    finished, seen, path = [], {start}, [(start, iter(onward(start)))]
    while path:
        block, rest = path[-1]
        if following := next((each for each in rest if each not in seen), None):
            seen.add(following)
            path.append((following, iter(onward(following))))
        else:
            finished.append(block)
            path.pop()
    return finished[::-1]


def reachable(function: MachineFunction) -> list[BasicBlock]:
    """The blocks in reverse postorder. Brings their predecessors up to date."""
    order = reverse_postorder(function.blocks[0], lambda block: block.successors)
    for block in order:
        block.predecessors = []
    for block in order:
        for successor in block.successors:
            successor.predecessors.append(block)
    return order


def reached(start: BasicBlock, onward: Edges, stop: BasicBlock | None = None) -> set[BasicBlock]:
    """The blocks on paths from `start` that go no further than `stop`."""
    return set(reverse_postorder(start, lambda block: () if block is stop else onward(block)))


def dominators(
    order: Sequence[BasicBlock], back: Edges = lambda block: block.predecessors
) -> dict[BasicBlock, BasicBlock]:
    """Each block's immediate dominator, by the iteration of Cooper, Harvey and Kennedy."""
    rank = {block: index for index, block in enumerate(order)}
    parent = {order[0]: order[0]}

    def common(one: BasicBlock, other: BasicBlock) -> BasicBlock:
        while one is not other:
            one, other = (parent[one], other) if rank[one] > rank[other] else (one, parent[other])
        return one

    is_settled = False
    while not is_settled:
        is_settled = True
        for block in order[1:]:
            found, *others = (each for each in back(block) if each in parent)
            for other in others:
                found = common(found, other)
            if parent.get(block) is not found:
                parent[block], is_settled = found, False
    return parent


def dominates(parent: Mapping[BasicBlock, BasicBlock], dominator: BasicBlock, block: BasicBlock) -> bool:
    while block is not dominator and parent[block] is not block:
        block = parent[block]
    return block is dominator


def post_dominators(
    order: Sequence[BasicBlock], ends: Sequence[BasicBlock] = ()
) -> dict[BasicBlock, BasicBlock]:
    """Has no entry for a block from which no end can be reached. `ends` are the only ones, if given."""
    end = BasicBlock(
        -1, [], [], predecessors=list(ends) or [block for block in order if not block.successors]
    )
    backwards = reverse_postorder(end, lambda block: block.predecessors)
    return dominators(backwards, lambda block: block.successors or [end])


def innermost_loops(order: Sequence[BasicBlock]) -> dict[BasicBlock, NaturalLoop]:
    """For each block that is in a loop. Every loop must have a single entry."""
    rank = {block: index for index, block in enumerate(order)}
    loops: dict[BasicBlock, NaturalLoop] = {}
    for header in order:
        if work := [each for each in header.predecessors if rank[each] >= rank[header]]:
            body = {header}
            while work:
                if (block := work.pop()) not in body:
                    body.add(block)
                    work += block.predecessors
            parent = loops.get(header)
            loops |= dict.fromkeys(body, NaturalLoop(header, body, parent, parent.depth + 1 if parent else 1))
    return loops


def redirect(block: BasicBlock, old: BasicBlock, new: BasicBlock) -> None:
    block.successors[block.successors.index(old)] = new


def choose(selector: int, targets: Sequence[BasicBlock], target: BasicBlock) -> list[MachineOp]:
    """What a lane runs so that `dispatch` will send it to `target`."""
    return [MachineOp("li", [selector], [], targets.index(target))] if len(targets) > 1 else []


def dispatch(
    function: MachineFunction, selector: int, targets: Sequence[BasicBlock], diverges: bool
) -> BasicBlock:
    """The first of a chain of tests that sends each lane to `targets[selector]`."""
    first = targets[-1]
    for index in reversed(range(len(targets) - 1)):
        test = function.new_block(successors=[first, targets[index]])
        is_later = selector
        if len(targets) > 2:
            is_later = function.compute(test.instructions, "sltiu", [selector], index + 1)
            test.successors.reverse()
        test.branch, test.diverges = MachineOp("bne", [], [is_later, ZERO]), diverges
        first = test
    return first


def bypass_empty_blocks(function: MachineFunction) -> None:
    """Not for SSA form, whose phis name their blocks."""

    def past(block: BasicBlock) -> BasicBlock:
        seen = set()
        while not block.with_branch and block.successors and block not in seen:
            seen.add(block)
            block = block.successors[0]
        return block

    for block in reversed(reachable(function)):
        block.successors = [past(successor) for successor in block.successors]
        if block.branch and block.branch.op.startswith("b") and len(set(block.successors)) == 1:
            block.branch, block.successors, block.diverges = None, block.successors[:1], False
