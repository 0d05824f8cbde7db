"""Finds where the lanes that part at a branch come together again. It needs no symbols."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from simt.target.addresses import ADDRESS_MASK
from simt.target.isa import Op
from simt.target.isa.ops import BRANCHES, LOADS

# The micro-op at an address: anything indexed by MICRO_OP's field names, or None where there is no code.
Fetch = Callable[[int], Any]

_LINK_REGISTERS = (1, 5)  # ra, and t0 for compiler-made helpers
_MAX_INSTRUCTIONS = 200_000
_MAX_CALL_DEPTH = 100

# Nodes of the graph that are not instructions.
_EXIT = -1
_UNKNOWN = -2  # wherever an indirect jump goes; it leads to _EXIT


class Meeting(Enum):
    AT_ADDRESS = auto()  # at `Reconvergence.address`, in the same call as the branch
    AT_RETURN = auto()  # wherever the function returns to
    NEVER = auto()  # no side returns, and the sides end in different places
    UNRESOLVED = auto()  # an indirect jump hides the way, or there is too much code to explore


class Reconvergence(NamedTuple):
    meeting: Meeting
    address: int | None = None


class Instruction(NamedTuple):
    op: int
    rd: int = 0
    rs1: int = 0
    rs2: int = 0
    imm: int = 0
    variant: int = 0

    @property
    def is_load(self) -> bool:
        return self.op in LOADS


class DecodedCode:
    """The instructions in memory, each `step` bytes long."""

    def __init__(self, fetch: Fetch, step: int) -> None:
        self.step = step
        self.at = cache(self._read)
        self._fetch = fetch

    def _read(self, pc: int) -> Instruction:
        record = self._fetch(pc) if 0 <= pc <= ADDRESS_MASK and pc % self.step == 0 else None
        if record is None:
            return Instruction(Op.ILLEGAL)
        return Instruction(*(int(record[field]) for field in Instruction._fields))

    def target(self, pc: int) -> int | None:
        """Where a `jal` goes, or a `jalr` that is the second half of a `call` or `tail`."""
        one = self.at(pc)
        if one.op == Op.JAL:
            return (pc + one.imm) & ADDRESS_MASK
        if one.op == Op.JALR and one.rs1 and (upper := self.at(pc - self.step))[:2] == (Op.AUIPC, one.rs1):
            return (pc - self.step + upper.imm + one.imm) & ADDRESS_MASK
        return None


def reconvergence_point(
    fetch: Fetch, pc: int, instruction_bytes: int, *, targets: Iterable[int] = ()
) -> Reconvergence:
    """The immediate post-dominator of the branch or indirect jump at `pc`.

    For an indirect jump, `targets` are the addresses that the lanes chose. Calls fall through unless the
    callee cannot return, and tail calls are returns. Paths that cannot return (through such a callee, ebreak,
    `tmc 0`, illegal code or an endless loop) are ignored. If no path returns, as in a `main` that ends in
    `exit`, the sides still meet at the first instruction that they all pass on the way to their ends.
    """
    pc = int(pc)
    graph = _Graph(DecodedCode(fetch, instruction_bytes))
    try:
        if graph.successors(pc) == (_UNKNOWN,) and (chosen := tuple(map(int, targets))):
            graph.edges[pc] = chosen
        point = _post_dominator(pc, graph.successors)
        if point is None:
            point = _post_dominator(pc, lambda node: graph.successors(node) or (_EXIT,))
            if point is None or point == _EXIT:
                return Reconvergence(Meeting.NEVER)
        if point >= 0:
            return Reconvergence(Meeting.AT_ADDRESS, point)
        is_hidden = _shortest_path(pc, _UNKNOWN, graph.successors) is not None
        return Reconvergence(Meeting.UNRESOLVED if is_hidden else Meeting.AT_RETURN)
    except _TooMuchCodeError:
        return Reconvergence(Meeting.UNRESOLVED)


class _TooMuchCodeError(Exception):
    pass


class _Graph:
    """The control-flow graph, one node for each instruction, built as it is walked."""

    def __init__(self, code: DecodedCode) -> None:
        self.edges: dict[int, tuple[int, ...]] = {_EXIT: (), _UNKNOWN: (_EXIT,)}
        self._code = code
        self._returns: dict[int, bool] = {}
        self._call_depth = 0

    def successors(self, pc: int) -> tuple[int, ...]:
        if pc not in self.edges:
            if len(self.edges) > _MAX_INSTRUCTIONS:
                raise _TooMuchCodeError
            self.edges[pc] = self._find_successors(pc)
        return self.edges[pc]

    def _find_successors(self, pc: int) -> tuple[int, ...]:
        one, target = self._code.at(pc), self._code.target(pc)
        following = (pc + self._code.step) & ADDRESS_MASK
        if one.op in (Op.UNDECODED, Op.ILLEGAL, Op.EBREAK) or self._stops_warp(pc):
            return ()
        if one.op in BRANCHES:
            return following, (pc + one.imm) & ADDRESS_MASK
        if one.op not in (Op.JAL, Op.JALR):
            return (following,)
        if target is None:
            return (following if one.rd else _EXIT if one.rs1 in _LINK_REGISTERS else _UNKNOWN,)
        if one.op == Op.JAL and not one.rd:
            # This may be a tail call too. Following it finds the callee's returns, which are ours.
            return (target,)
        return (following if one.rd else _EXIT,) if self._can_return(target) else ()

    def _stops_warp(self, pc: int) -> bool:
        """Whether `pc` holds `tmc x0`, or clears the register that a `tmc` right after it reads."""
        one = self._code.at(pc)
        if one == Instruction(Op.ADD, one.rd):
            following = self._code.at(pc + self._code.step)
            return following.op == Op.TMC and following.rs1 == one.rd
        return one.op == Op.TMC and one.rs1 == 0

    def _can_return(self, entry: int) -> bool:
        if entry not in self._returns:
            self._returns[entry] = True  # the safe guess, for recursion and for very deep calls
            if self._call_depth < _MAX_CALL_DEPTH:
                self._call_depth += 1
                self._returns[entry] = _shortest_path(entry, _EXIT, self.successors) is not None
                self._call_depth -= 1
        return self._returns[entry]


def _post_dominator(start: int, successors: Callable[[int], tuple[int, ...]]) -> int | None:
    """The first node after `start` on every path to `_EXIT`, or None if there is no such path.

    It must lie on any one path, so walk one, and stop at the first node that no detour has jumped over.
    """
    path = _shortest_path(start, _EXIT, successors)
    if path is None:
        return None
    position = {node: index for index, node in enumerate(path)}
    visited, furthest = set(path), 0
    for index, node in enumerate(path):
        if index == furthest > 0:
            return node
        detours = [node]
        while detours:
            for successor in successors(detours.pop()):
                furthest = max(furthest, position.get(successor, 0))
                if successor not in visited:
                    visited.add(successor)
                    detours.append(successor)
    return _EXIT


def _shortest_path(start: int, goal: int, successors: Callable[[int], tuple[int, ...]]) -> list[int] | None:
    came_from = {start: start}
    frontier = deque([start])
    while goal not in came_from:
        if not frontier:
            return None
        node = frontier.popleft()
        for successor in successors(node):
            if successor not in came_from:
                came_from[successor] = node
                frontier.append(successor)
    path = [goal]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]
