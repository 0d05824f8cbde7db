"""Makes the arms of each branch meet in one block, and runs the arms of a divergent one in turn.

No block is ever copied, and so neither is a barrier. Registers are private to a lane, so this works outside
SSA form, with no phi to repair.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from simt.toolchain.backend.code import BasicBlock, MachineFunction, MachineOp
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import choose, dispatch, reachable, reached, redirect, reverse_postorder
from simt.toolchain.backend.loops import shape_loops
from simt.toolchain.backend.predicates import flag_for


class _Region(NamedTuple):
    """Blocks with one entry and no cycle, from which every way out leads to `end`."""

    entry: BasicBlock
    end: BasicBlock | None
    depth: int  # of the divergence stack


@dataclass(frozen=True)
class _Arm:
    """The blocks that only one edge of a branch leads to, and the edges by which lanes leave them."""

    blocks: list[BasicBlock]
    leaving: list[tuple[BasicBlock, BasicBlock]]


def reconverge(function: MachineFunction, core: CoreModel) -> None:
    if any(block.diverges for block in reachable(function)):
        end = _single_return(function)
        _Structure(function, core).run(_Region(function.blocks[0], end, 0))


def _single_return(function: MachineFunction) -> BasicBlock:
    end = function.new_block()
    for block in reachable(function):
        if block.instructions and block.instructions[-1].op == "ret":
            ret = block.instructions.pop()
            for earlier in end.instructions:  # a path whose result is undefined names no register
                ret.inputs = sorted({*ret.inputs, *earlier.inputs})
            end.instructions, block.successors = [ret], [end]
    return end


class _Structure:
    def __init__(self, function: MachineFunction, core: CoreModel) -> None:
        self._function, self._core = function, core
        self._outline = shape_loops(function, core)
        self._regions: list[_Region] = []

    def run(self, whole: _Region) -> None:
        self._regions.append(whole)
        while self._regions:
            self._walk(self._regions.pop())

    def _walk(self, region: _Region) -> None:
        """Goes along the blocks that every lane of the region passes."""
        block, entering = region.entry, self._entering(region.entry, region.end)
        while block is not region.end:
            self._note_loop(block, region)
            onward = self._outline.onward(block)
            if not onward:
                return
            if len(onward) == 1:
                block = onward[0]
            elif later := self._past_uniform_branches(block, region, entering):
                block = later
            else:
                block = self._close(block, region, entering)

    def _note_loop(self, block: BasicBlock, region: _Region) -> None:
        if body := self._outline.bodies.get(block):
            self._regions.append(_Region(*body, region.depth))

    def _order(self, start: BasicBlock, end: BasicBlock | None) -> list[BasicBlock]:
        return reverse_postorder(start, lambda block: () if block is end else self._outline.onward(block))

    def _entering(self, start: BasicBlock, end: BasicBlock | None) -> Counter[BasicBlock]:
        """How many edges lead to each block."""
        inside = (block for block in self._order(start, end) if block is not end)
        return Counter(each for block in inside for each in self._outline.onward(block))

    def _past_uniform_branches(
        self, fork: BasicBlock, region: _Region, entering: Counter[BasicBlock]
    ) -> BasicBlock | None:
        """Where all paths from `fork` meet, if lanes cannot part before that: nothing need change there."""
        if fork.diverges:
            return None
        front, passed = Counter(self._outline.onward(fork)), []
        while len(front) > 1:
            ready = (
                each for each, edges in front.items() if edges == entering[each] and each is not region.end
            )
            block = next((each for each in ready if not each.diverges), None)
            if block is None:
                return None
            del front[block]
            front.update(self._outline.onward(block))
            passed.append(block)
        for block in passed:
            self._note_loop(block, region)
        return next(iter(front))

    def _arm(
        self, fork: BasicBlock, first: BasicBlock, region: _Region, entering: Counter[BasicBlock]
    ) -> _Arm:
        blocks, edges, arrived = [], [(fork, first)], Counter[BasicBlock]()
        for _, block in edges:
            arrived[block] += 1
            if arrived[block] == entering[block] and block is not region.end:
                blocks.append(block)
                edges += [(block, each) for each in self._outline.onward(block)]
        own = set(blocks)
        return _Arm(blocks, [edge for edge in edges if edge[1] not in own])

    def _close(self, fork: BasicBlock, region: _Region, entering: Counter[BasicBlock]) -> BasicBlock:
        """Gives both arms one end, and returns the block at which the region goes on."""
        function = self._function
        arms = [self._arm(fork, first, region, entering) for first in fork.successors]
        if dead_ends := [side for side in (0, 1) if not arms[side].leaving]:
            return self._enter_dead_end(fork, min(dead_ends, key=lambda side: len(arms[side].blocks)), region)
        targets = list(dict.fromkeys(target for arm in arms for _, target in arm.leaving))
        if len(targets) > 1:
            order = self._order(fork, region.end)
            targets.sort(key=lambda target: (target is region.end, order.index(target)))
        selector = function.new_register()
        diverges = fork.diverges or any(block.diverges for arm in arms for block in arm.blocks)
        meeting = function.new_block(successors=[dispatch(function, selector, targets, diverges)])
        ends = [function.new_block(successors=[meeting]) for _ in arms]
        for arm, end in zip(arms, ends, strict=True):
            for block, target in arm.leaving:
                redirect(block, target, function.new_block(choose(selector, targets, target), [end]))
                entering[target] -= 1
        entering.update(self._edges_of_dispatch(meeting, targets))

        firsts, depth = list(fork.successors), region.depth
        if fork.diverges and self._can_split(firsts, ends, depth):
            assert fork.branch
            fork.branch.op, fork.branch.inputs = "split", fork.branch.inputs[:1]
            meeting.instructions.append(MachineOp("join", [], [], None, fork.branch.place))
            depth += 1
        elif fork.diverges:
            busy = [side for side in (0, 1) if arms[side].blocks or len(targets) > 1]
            self._take_turns(fork, busy, ends, meeting)
        fork.diverges = False
        self._regions += [_Region(first, end, depth) for first, end in zip(firsts, ends, strict=True)]
        return meeting

    def _edges_of_dispatch(self, meeting: BasicBlock, targets: list[BasicBlock]) -> list[BasicBlock]:
        entered = list(meeting.successors)
        for block in entered:
            entered += [] if block in targets else block.successors
        return entered

    def _enter_dead_end(self, fork: BasicBlock, side: int, region: _Region) -> BasicBlock:
        """An arm that never returns runs first, so that a failed assertion is not lost to the warp's end."""
        dead_end, rest = fork.successors[side], fork.successors[1 - side]
        if fork.diverges and fork.branch:
            flag = flag_for(self._function, fork, side)
            fork.branch.op, fork.branch.inputs = "pred", [flag, self._read_mask(fork)]
            fork.successors, fork.diverges = [dead_end, rest], False
        self._regions.append(_Region(dead_end, None, region.depth))
        return rest

    def _can_split(self, firsts: list[BasicBlock], ends: list[BasicBlock], depth: int) -> bool:
        """No split goes round a call, so every function has the whole stack and no call graph is needed."""
        return depth < self._core.split_depth and not any(
            instruction.op == "call"
            for first, end in zip(firsts, ends, strict=True)
            for block in reached(first, lambda each: each.successors, end)
            for instruction in block.instructions
        )

    def _take_turns(
        self, fork: BasicBlock, sides: list[int], ends: list[BasicBlock], meeting: BasicBlock
    ) -> None:
        """Without the stack: for each arm, narrow the mask to its lanes and then put it back."""
        function, firsts = self._function, fork.successors
        assert fork.branch
        place, test = fork.branch.place, fork
        flag, mask = fork.branch.inputs[0], self._read_mask(fork)
        for side in sides:
            if test is fork:
                takes = flag_for(function, fork, side)
            else:
                takes = function.compute(test.instructions, "xori", [flag], 1, place)
            following = meeting if side == sides[-1] else function.new_block()
            test.branch = MachineOp("pred", [], [takes, mask], None, place)
            test.successors = [firsts[side], following]
            ends[side].instructions = [MachineOp("tmc", [], [mask], None, place)]
            ends[side].successors = [following]
            test = following

    def _read_mask(self, fork: BasicBlock) -> int:
        assert fork.branch
        return self._function.compute(fork.instructions, "mask", [], None, fork.branch.place)
