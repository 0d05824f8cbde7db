"""Tells from the code whether a load polls a flag, so that it does not matter whether it had to wait."""

from collections import deque
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from simt.program.flow import DecodedCode, Fetch
from simt.program.program import Program
from simt.target.isa import Op
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import BRANCHES, STORES

_LONGEST_LOOP = 96
_MOST_STEPS = 2000
_FRAME_REGISTERS = (2, 8)
_SAVED_REGISTERS = frozenset({8, 9, *range(18, 28)})
_RETURN_ADDRESS, _RESULT = 1, 10


class Spin(NamedTuple):
    """A loop that polls."""

    has_other_loads: bool  # or a fence that flushes the cache: either can drop the flag's line


class _Path(NamedTuple):
    """A way on from a load."""

    pc: int
    derived: frozenset[int]  # the registers that depend on the loaded value
    moved: frozenset[int] = frozenset()  # those that may differ on each trip
    way_out: int | None = None  # the side not taken of a branch on the value
    has_other_branch: bool = False
    has_other_load: bool = False
    passed: frozenset[int] = frozenset()  # the saved registers from which a call's arguments may be made


class PollFinder:
    """A poll is a load in a loop that reads the same address again until the value lets it leave.

    A call of an accessor, a function that only loads a value and returns it, counts as that load.
    """

    def __init__(self, fetch: Fetch, instruction_bytes: int, program: Program) -> None:
        self._program = program
        self._step = instruction_bytes
        code = DecodedCode(fetch, instruction_bytes)
        self._at, self._target = code.at, code.target
        self.classify = cache(self._classify)

    def _classify(self, pc: int) -> Spin | None:
        if not self._at(pc).is_load:
            return None
        if spin := self._spin(pc):
            return spin
        # The answer holds for every call, so one that reads plain data must keep its races.
        spins = {self._spin(call) for call in self._accessor_calls(pc)}
        return Spin(Spin(False) not in spins) if spins and all(spins) else None

    def _accessor_calls(self, pc: int) -> list[int]:
        """The calls of the function around a load, if that is an accessor."""
        loaded = frozenset({self._at(pc).rd})
        if not any(
            self._at(path.pc)[:3] == (Op.JALR, 0, _RETURN_ADDRESS) and _RESULT in path.derived
            for path in self._walk(_Path(pc + self._step, loaded), pc)
        ):
            return []
        for _, function in self._program.labels:
            if function.is_function and 0 <= pc - function.address < function.size:
                way_in = self._walk(_Path(function.address, frozenset()), pc)
                if any(path.pc == pc for path in way_in):
                    return self._calls.get(function.address, [])
        return []

    @cached_property
    def _calls(self) -> dict[int, list[int]]:
        """The direct calls and jumps in all functions, by their target."""
        calls: dict[int, list[int]] = {}
        for function in {symbol for _, symbol in self._program.labels if symbol.is_function}:
            for segment in self._program.segments:
                if function.address in segment and function.address % self._step == 0:
                    end = min(function.address + function.size, segment.address + len(segment.data))
                    for pc in range(function.address, end, self._step):
                        if (target := self._target(pc)) is not None:
                            calls.setdefault(target, []).append(pc)
        return calls

    def _spin(self, pc: int) -> Spin | None:
        if not self._at(pc).rd and not self._at(pc).is_load:
            return None  # a tail call
        # Compilers copy a loop's first test to before the loop, so the load may only lead to the loop.
        for start in dict.fromkeys(path.pc for path in self._repeats(pc)):
            for loop in self._repeats(start):
                if loop.pc == start and not (loop.has_other_branch and self._returns(loop)):
                    return Spin(loop.has_other_load)
        return None

    def _returns(self, loop: _Path) -> bool:
        """Whether the branch on the value only chooses between two ways round the loop."""
        assert loop.way_out is not None
        return any(path.pc == loop.pc for path in self._walk(_Path(loop.way_out, frozenset()), loop.pc))

    def _repeats(self, pc: int) -> Iterator[_Path]:
        """The ways from a load, past a branch on its value, to a load of the same address."""
        load = self._at(pc)
        written = frozenset({load.rd if load.is_load else _RESULT})
        for path in self._walk(_Path(pc + self._step, written, written), pc):
            address = {load.rs1} if load.is_load else path.passed
            if path.way_out is not None and self._is_like(path.pc, pc) and path.moved.isdisjoint(address):
                yield path

    def _is_like(self, pc: int, load_pc: int) -> bool:
        one, load = self._at(pc), self._at(load_pc)
        if not load.is_load:
            return self._target(pc) == self._target(load_pc)
        return (one.op, one.rs1, one.imm) == (load.op, load.rs1, load.imm)

    def _walk(self, start: _Path, load_pc: int) -> Iterator[_Path]:
        waiting, seen = deque([(start, 0)]), {start}
        while waiting and len(seen) < _MOST_STEPS:
            path, length = waiting.popleft()
            yield path
            if length < _LONGEST_LOOP and path.pc != load_pc:
                for onward in self._onward(path):
                    if onward not in seen:
                        seen.add(onward)
                        waiting.append((onward, length + 1))

    def _onward(self, path: _Path) -> list[_Path]:
        one, following = self._at(path.pc), path.pc + self._step
        is_derived = not path.derived.isdisjoint((one.rs1, one.rs2))
        if one.op in BRANCHES:
            sides = path.pc + one.imm, following
            if is_derived:
                return [path._replace(pc=side, way_out=other) for side, other in (sides, sides[::-1])]
            return [path._replace(pc=side, has_other_branch=True) for side in sides]
        if one.op in (Op.JAL, Op.JALR):
            if one.rd:
                return [path._replace(pc=following, has_other_load=True)]
            return [path._replace(pc=path.pc + one.imm)] if one.op == Op.JAL else []
        is_store = one.op in STORES
        if one.op in (Op.ILLEGAL, Op.BAR, Op.TMC) or (is_store and one.rs1 not in _FRAME_REGISTERS):
            return []  # a loop that does work is not waiting
        is_reload = one.is_load and one.rs1 in _FRAME_REGISTERS
        follows_lui = self._at(path.pc - self._step)[:2] == (Op.LUI, one.rs1)
        is_constant = is_reload or one.op == Op.LUI or (one.op == Op.ADD and follows_lui and not one.rs2)
        written = {one.rd} - {0}
        passed = frozenset() if one.rd in _SAVED_REGISTERS else _SAVED_REGISTERS & {one.rs1, one.rs2}
        return [
            path._replace(
                pc=following,
                derived=path.derived | written if is_derived else path.derived - written,
                moved=path.moved - written if is_constant else path.moved | written,
                has_other_load=path.has_other_load
                or (one.is_load and not is_reload)
                or one.variant == Variant.FLUSHING,
                passed=path.passed | passed,
            )
        ]
