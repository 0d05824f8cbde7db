"""Gives each value one of the machine's registers, by colouring a graph, or else a place on the stack.

The first free register is always taken, since Muon's warps share all those that any of them writes.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from simt.toolchain.backend.code import (
    FRAME_POINTER,
    SP,
    VIRTUAL,
    BasicBlock,
    MachineFunction,
    MachineOp,
    StackObject,
    StackOffset,
)
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import innermost_loops, reachable
from simt.toolchain.backend.frames import scratch_register
from simt.toolchain.backend.interference import Graph, interference
from simt.toolchain.backend.places import refusal
from simt.toolchain.backend.reloads import SPILL, reuse_reloads
from simt.toolchain.backend.ssa import instructions

_TRIPS = 8  # that a loop is assumed to make
_CONSTANT_COST = 0.25  # of making one again, against a load
_MUON_CONSTANT_COST = (
    _TRIPS**-3
)  # any takes one instruction, and a warp's slot of the stack is 16 cache lines


def allocate(function: MachineFunction, core: CoreModel) -> int | None:
    """Returns the register that was kept free for reaching far into the frame, if one had to be."""
    order = reachable(function)
    loops = innermost_loops(order)
    weights = {block: _TRIPS ** loops[block].depth if block in loops else 1 for block in order}
    _coalesce(function, weights, interference(order, core))
    named = registers_in_assembly(order, core)
    while True:
        scratch = scratch_register(function, core, order)
        reserved = {scratch, FRAME_POINTER if function.moves_sp else None}
        # Assembly that names a register may count on the compiler's not needing it.
        integers, floats = (
            sorted((each for each in pool if each not in reserved), key=named.__contains__)
            for pool in (core.integers, core.floats)
        )
        colouring = _Colouring(function, core, weights, integers, floats)
        if not (spilt := colouring.run()):
            _rename(order, lambda register: colouring.colours.get(register, register))  # noqa: B023
            for block in order:
                reuse_reloads(block)
            return scratch
        _spill(function, order, spilt, colouring.constants)


def registers_in_assembly(order: Sequence[BasicBlock], core: CoreModel) -> set[int]:
    texts = {each.assembly.text for each in instructions(order) if each.assembly}
    return {core.numbers[word] for text in texts for word in re.findall(r"\w+", text) if word in core.numbers}


def _coalesce(function: MachineFunction, weights: Mapping[BasicBlock, int], graph: Graph) -> None:
    """Merges the two sides of each copy that can share a register, the most frequent copies first."""
    merged: dict[int, int] = {}

    def final(register: int) -> int:
        while register in merged:
            register = merged[register]
        return register

    for block in sorted(weights, key=weights.__getitem__, reverse=True):
        for copy in (each for each in block.instructions if each.op == "mv"):
            kept, gone = final(copy.outputs[0]), final(copy.inputs[0])
            if min(kept, gone) < VIRTUAL or kept == gone or gone in graph[kept]:
                continue
            if (kept in function.floats) != (gone in function.floats) or {kept, gone} & function.unspillable:
                continue
            merged[gone] = kept
            graph[kept] |= graph[gone]
            for other in graph.pop(gone):
                if other >= VIRTUAL:
                    graph[other].discard(gone)
                    graph[other].add(kept)
    _rename(list(weights), final)


def _rename(order: Sequence[BasicBlock], new: Callable[[int], int]) -> None:
    for block in order:
        for each in block.with_branch:
            each.outputs, each.inputs = list(map(new, each.outputs)), list(map(new, each.inputs))
        block.instructions = [i for i in block.instructions if i.op != "mv" or i.outputs != i.inputs]


class _Colouring:
    """One attempt, by Briggs's optimistic method."""

    def __init__(
        self,
        function: MachineFunction,
        core: CoreModel,
        weights: Mapping[BasicBlock, int],
        integers: list[int],
        floats: list[int],
    ) -> None:
        self.colours: dict[int, int] = {}
        self._function, self._core = function, core
        graph = interference(list(weights), core)
        self._pools = {register: floats if register in function.floats else integers for register in graph}
        rivals = {False: {*integers, *(graph.keys() - function.floats)}, True: {*floats, *function.floats}}
        self._graph = {each: others & rivals[each in function.floats] for each, others in graph.items()}
        self._costs: dict[int, float] = defaultdict(float)
        self._partners: dict[int, list[int]] = defaultdict(list)  # in copies
        self._writers: dict[int, list[MachineOp]] = defaultdict(list)
        for block, weight in weights.items():
            for instruction in block.with_branch:
                self._count(instruction, weight)
        self.constants = {
            register: writers[0]
            for register, writers in self._writers.items()
            if len(writers) == 1 and writers[0].op in ("li", "lui") and register >= VIRTUAL
        }
        for register in self.constants:
            self._costs[register] *= _MUON_CONSTANT_COST if core.is_muon else _CONSTANT_COST
        self._costs |= dict.fromkeys(function.unspillable, math.inf)

    def _count(self, instruction: MachineOp, weight: int) -> None:
        for register in (*instruction.outputs, *instruction.inputs):
            self._costs[register] += weight
        for register in instruction.outputs:
            self._writers[register].append(instruction)
        if instruction.op == "mv":
            self._partners[instruction.outputs[0]].append(instruction.inputs[0])
            self._partners[instruction.inputs[0]].append(instruction.outputs[0])

    def run(self) -> set[int]:
        """Returns the values that must go to the stack."""
        spilt = set()
        for register in reversed(self._easiest_first()):
            if (colour := self._free_colour(register)) is not None:
                self.colours[register] = colour
            else:
                spilt.add(self._victim(register))
        return spilt

    def _easiest_first(self) -> list[int]:
        degrees = {register: len(others) for register, others in self._graph.items()}
        easy = [(degree, each) for each, degree in degrees.items() if degree < len(self._pools[each])]
        heapq.heapify(easy)
        order = []
        while degrees:
            if easy:
                _, register = heapq.heappop(easy)
            else:
                register = min(degrees, key=lambda each: self._costs[each] / degrees[each])
            del degrees[register]
            order.append(register)
            for other in self._graph[register]:
                if other in degrees:
                    degrees[other] -= 1
                    if degrees[other] == len(self._pools[other]) - 1:
                        heapq.heappush(easy, (degrees[other], other))
        return order

    def _free_colour(self, register: int) -> int | None:
        colours, rivals = self.colours, self._graph[register]
        taken = {colours.get(other, other) for other in rivals}
        free = [each for each in self._pools[register] if each not in taken]
        for partner in self._partners[register]:
            if (wished := colours.get(partner, partner)) in free:
                return wished
        # Leave to its rivals the registers that they are copied to or from, where that costs no save.
        wanted = {
            each
            for other in rivals
            if other >= VIRTUAL and other not in colours
            for each in self._partners[other]
        }
        spare = (each for each in free if each not in wanted and each not in self._core.saved)
        return next(spare, free[0]) if free else None

    def _victim(self, register: int) -> int:
        spillable = [
            each for each in self._graph[register] if each >= VIRTUAL and self._costs[each] < math.inf
        ]
        if self._costs[register] < math.inf:
            return register
        if spillable:
            return min(spillable, key=lambda each: (self._costs[each], each))
        places = (writer.place for writer in self._writers[register])
        needed, available = len(self._graph[register]) + 1, len(self._pools[register])
        raise refusal(
            f"a statement that needs {needed} registers at once, where a warp has {available} for it",
            next(filter(None, places), self._function.place),
            "give it fewer operands" + ", or launch fewer warps on each core" * self._core.is_muon,
        )


def _spill(
    function: MachineFunction,
    order: Sequence[BasicBlock],
    spilt: set[int],
    constants: Mapping[int, MachineOp],
) -> None:
    """Each is stored wherever it is written, and loaded wherever it is read. A constant is made again."""
    for register in sorted(spilt - constants.keys()):
        function.objects[f"{SPILL}{register}"] = StackObject(4, 4)
    for block in order:
        rewritten = []
        for instruction in block.with_branch:
            if any(each in spilt and each in constants for each in instruction.outputs):
                continue
            stores, place = [], instruction.place
            for register in sorted(spilt.intersection(instruction.outputs + instruction.inputs)):
                brief, slot = function.new_register(like=register), StackOffset(f"{SPILL}{register}")
                function.unspillable.add(brief)
                kind = "f" if register in function.floats else ""
                if register in constants:
                    rewritten.append(replace(constants[register], outputs=[brief], place=place))
                elif register in instruction.inputs:
                    rewritten.append(MachineOp(f"{kind}lw", [brief], [SP], slot, place))
                if register in instruction.outputs:
                    stores.append(MachineOp(f"{kind}sw", [], [brief, SP], slot, place))
                _rename_in(instruction, register, brief)
            if instruction is not block.branch:
                rewritten += [instruction, *stores]
        block.instructions = rewritten


def _rename_in(instruction: MachineOp, old: int, new: int) -> None:
    instruction.outputs = [new if each == old else each for each in instruction.outputs]
    instruction.inputs = [new if each == old else each for each in instruction.inputs]
