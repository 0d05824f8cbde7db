"""Finds where the lanes that part at a branch come together again. It needs no symbols."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from simt.target.addresses import ADDRESS_MASK
from simt.target.isa import Op
from simt.target.isa.ops import BRANCHES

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
    graph = _Graph(fetch, instruction_bytes)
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

    def __init__(self, fetch: Fetch, instruction_bytes: int) -> None:
        self.edges: dict[int, tuple[int, ...]] = {_EXIT: (), _UNKNOWN: (_EXIT,)}
        self._fetch = fetch
        self._step = instruction_bytes
        self._returns: dict[int, bool] = {}
        self._call_depth = 0

    def successors(self, pc: int) -> tuple[int, ...]:
        if pc not in self.edges:
            if len(self.edges) > _MAX_INSTRUCTIONS:
                raise _TooMuchCodeError
            self.edges[pc] = self._find_successors(pc)
        return self.edges[pc]

    def _find_successors(self, pc: int) -> tuple[int, ...]:
        op, rd, rs1, imm = self._read(pc)
        following = (pc + self._step) & ADDRESS_MASK
        target: int | None = (pc + imm) & ADDRESS_MASK
        if op in (Op.UNDECODED, Op.ILLEGAL, Op.EBREAK) or self._stops_warp(pc):
            return ()
        if op in BRANCHES:
            return following, (pc + imm) & ADDRESS_MASK
        if op == Op.JAL and rd == 0:
            # This may be a tail call too. Following it finds the callee's returns, which are ours.
            return ((pc + imm) & ADDRESS_MASK,)
        if op == Op.JALR:
            target = self._far_target(pc, rs1, imm)
            if target is None and rd == 0:
                return (_EXIT if rs1 in _LINK_REGISTERS else _UNKNOWN,)
        if op in (Op.JAL, Op.JALR):
            if target is not None and not self._can_return(target):
                return ()
            return (following if rd else _EXIT,)
        return (following,)

    def _stops_warp(self, pc: int) -> bool:
        """Whether `pc` holds `tmc x0`, or clears the register that a `tmc` right after it reads."""
        op, rd, rs1, imm = self._read(pc)
        if op == Op.ADD and rs1 == imm == 0 and self._fetch(pc)["rs2"] == 0:
            next_op, _, next_rs1, _ = self._read(pc + self._step)
            return next_op == Op.TMC and next_rs1 == rd
        return op == Op.TMC and rs1 == 0

    def _far_target(self, pc: int, base_register: int, offset: int) -> int | None:
        """The target of a `jalr` that is the second half of a `call` or `tail`."""
        op, rd, _, upper = self._read(pc - self._step)
        if op == Op.AUIPC and rd == base_register != 0:
            return (pc - self._step + upper + offset) & ADDRESS_MASK
        return None

    def _can_return(self, entry: int) -> bool:
        if entry not in self._returns:
            self._returns[entry] = True  # the safe guess, for recursion and for very deep calls
            if self._call_depth < _MAX_CALL_DEPTH:
                self._call_depth += 1
                self._returns[entry] = _shortest_path(entry, _EXIT, self.successors) is not None
                self._call_depth -= 1
        return self._returns[entry]

    def _read(self, pc: int) -> tuple[int, int, int, int]:
        """The op, rd, rs1 and imm at `pc`."""
        is_valid = 0 <= pc <= ADDRESS_MASK and pc % self._step == 0
        record = self._fetch(pc) if is_valid else None
        if record is None:
            return Op.ILLEGAL, 0, 0, 0
        return int(record["op"]), int(record["rd"]), int(record["rs1"]), int(record["imm"])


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
