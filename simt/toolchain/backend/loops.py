"""Gives each loop one way in, one way round and one way out, and parks the lanes that leave it early.

A parked lane waits at a pred, which turns all of them on again when no lane wants another trip. So a loop
takes no entry of the divergence stack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from simt.toolchain.backend.code import ZERO, BasicBlock, MachineFunction, MachineOp
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import (
    choose,
    dispatch,
    dominates,
    dominators,
    innermost_loops,
    reachable,
    redirect,
)
from simt.toolchain.backend.predicates import flag_for

_Exit = tuple[BasicBlock, BasicBlock]


@dataclass
class Outline:
    """The function without cycles: from outside a loop is one step, and from inside it has no exit."""

    after: dict[BasicBlock, list[BasicBlock]] = field(default_factory=dict)  # what follows a preheader's loop
    bodies: dict[BasicBlock, tuple[BasicBlock, BasicBlock]] = field(
        default_factory=dict
    )  # a preheader's header and latch
    exits: dict[BasicBlock, BasicBlock] = field(default_factory=dict)  # the successor that leaves the loop

    def onward(self, block: BasicBlock) -> list[BasicBlock]:
        if block in self.after:
            return self.after[block]
        return [successor for successor in block.successors if successor is not self.exits.get(block)]


def shape_loops(function: MachineFunction, core: CoreModel) -> Outline:
    outline, order = Outline(), reachable(function)
    loops = innermost_loops(order)
    for header in reversed(order):  # inner loops first
        if header in loops and loops[header].header is header:
            _shape(function, core, header, outline)
    return outline


def _shape(function: MachineFunction, core: CoreModel, header: BasicBlock, outline: Outline) -> None:
    order = reachable(function)
    loops, parent = innermost_loops(order), dominators(order)
    loop = loops[header]
    body = [block for block in order if block in loop.body]
    exits = [(block, each) for block in body for each in block.successors if each not in loop.body]
    targets = sorted({target for _, target in exits}, key=order.index)
    latches = [block for block in header.predecessors if block in loop.body]
    # Only at a block that every trip passes are all of the loop's lanes on.
    has_all_lanes_at_exits = not any(block.diverges for block in body) or all(
        dominates(parent, block, latch) for block, _ in exits for latch in latches
    )
    parks = not has_all_lanes_at_exits or any(block.diverges for block, _ in exits)

    preheader, latch = function.new_block(successors=[header]), function.new_block(successors=[header])
    for block in header.predecessors:
        redirect(block, header, latch if block in loop.body else preheader)
    outline.after[preheader], outline.bodies[preheader] = [], (header, latch)
    if not exits:
        return
    selector = function.new_register()
    after = function.new_block(successors=[dispatch(function, selector, targets, parks)])
    outline.after[preheader] = [after]
    mask = function.compute(preheader.instructions, "mask", []) if parks else ZERO
    leaving = _Leaving(function, selector, targets, after, mask)
    if has_all_lanes_at_exits:
        outline.exits |= leaving.at_once(exits, can_negate=core.is_muon)
    else:
        outline.bodies[preheader] = header, leaving.at_latch(exits, latch)


@dataclass(frozen=True)
class _Leaving:
    function: MachineFunction
    selector: int
    targets: Sequence[BasicBlock]
    after: BasicBlock
    mask: int  # of the lanes that entered, or ZERO if they all leave together

    def at_latch(self, exits: Sequence[_Exit], latch: BasicBlock) -> BasicBlock:
        """An exit from inside an `if` only clears a flag. Returns the block that tests it."""
        function = self.function
        stays = function.compute(latch.instructions, "li", [], 1)
        test = function.new_block(successors=[latch.successors[0], self.after])
        test.branch, latch.successors = MachineOp("pred", [], [stays, self.mask]), [test]
        for block, target in exits:
            clear = MachineOp("li", [stays], [], 0)
            redirect(block, target, function.new_block([*self._choose(target), clear], [test]))
        return test

    def at_once(self, exits: Sequence[_Exit], can_negate: bool) -> dict[BasicBlock, BasicBlock]:
        """Returns each exiting block's new way out."""
        function, ways_out = self.function, {}
        # Lanes that parked at one exit may wake at another, and must fail its test too.
        common = function.new_register() if sum(block.diverges for block, _ in exits) > 1 else None
        for block, target in exits:
            ways_out[block] = way_out = function.new_block(successors=[self.after])
            leaving_side = block.successors.index(target)
            block.successors[leaving_side] = way_out
            if not (branch := block.branch) or not block.diverges:
                wake = [MachineOp("tmc", [], [self.mask])] if self.mask else []
                way_out.instructions = [*self._choose(target), *wake]
                continue
            block.instructions += self._choose(target)
            block.diverges = False
            if leaving_side == 0 and can_negate and not common:
                branch.op, branch.inputs = "pred_n", [branch.inputs[0], self.mask]
                continue
            stays = flag_for(function, block, 1 - leaving_side)
            if common:
                block.instructions.append(MachineOp("mv", [common], [stays], None, branch.place))
                function.unspillable.add(common)
            branch.op, branch.inputs = "pred", [common or stays, self.mask]
            block.successors = [block.successors[1 - leaving_side], way_out]
        return ways_out

    def _choose(self, target: BasicBlock) -> list[MachineOp]:
        return choose(self.selector, self.targets, target)
