"""Waits for the Gemmini unit before a use of rows that it is still moving, and before its senders end.

Which buffer of a ring is meant is seldom known when compiling. So where a use may meet unfinished work, the
threads keep a mask of the array's parts that the unit has, and wait only if the use touches one.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from simt.lang.ir.accesses import BufferAccess, accesses
from simt.lang.ir.arithmetic import apply
from simt.lang.ir.buffers import Buffer, BufferRole
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import (
    Assign,
    Barrier,
    Body,
    Declare,
    If,
    Label,
    MxProduct,
    Statement,
    UnitCommand,
    WarpGroup,
    While,
    walk,
)
from simt.lang.ir.values import (
    ALL_BITS,
    Operator,
    Scalar,
    Spread,
    Value,
    bounds,
    linear,
    spread_of,
    variable,
)

_PARTS = 32  # the bits of a mask


class Work(NamedTuple):
    """What the unit does to an array."""

    array: Buffer
    writes: bool
    parts: int  # those that it may touch


class Unfinished(NamedTuple):
    running: frozenset[Work] = frozenset()
    awaited: frozenset[Work] = frozenset()  # by the sender alone, until the next barrier

    def __or__(self, other: "Unfinished") -> "Unfinished":
        return Unfinished(self.running | other.running, self.awaited | other.awaited)


def _command_in(statement: Statement) -> UnitCommand | None:
    """Each lies alone in a branch that only its sender takes."""
    first = statement.then[0] if isinstance(statement, If) and statement.then else None
    return first if isinstance(first, UnitCommand) else None


class _Parts:
    """Cuts each array into runs of whole rows, at the edges of the unit's windows if that is possible."""

    def __init__(self, body: Body) -> None:
        self._heights: dict[Buffer, int] = {}
        for command in (each for each in walk(body) if isinstance(each, UnitCommand)):
            for window, _ in command.windows():
                self._heights[window.buffer] = math.gcd(self._heights.get(window.buffer, 0), window.shape[0])

    def touched(self, access: BufferAccess, *, at_run_time: bool = False) -> Value:
        """As a mask. Otherwise than `at_run_time`, it has every part that may be touched."""
        shape = access.buffer.shape
        if access.buffer.original or len(shape) < 2:
            return ALL_BITS
        rows, height = math.prod(shape[:-1]), self._heights.get(access.buffer, 1)
        height *= -(-rows // (height * _PARTS))
        ends: list[Value] = [0, 0]
        for at, size in zip(access.index[:-1], shape, strict=False):
            known = _same_for_all(at) if at_run_time else 0
            low, high = bounds(at - known)
            if max(-low, high) > 2 * rows:  # so that no sum below wraps
                known, low, high = 0, 0, size - 1
            ends = [
                end * size + apply(Operator.MIN, apply(Operator.MAX, known + offset, 0), size - 1)
                for end, offset in zip(ends, (low, high), strict=True)
            ]
        first, last = (apply(Operator.FLOORDIV, end, height) for end in ends)
        return apply(Operator.SUB, apply(Operator.LSHIFT, 2, last), apply(Operator.LSHIFT, 1, first))

    def work(self, access: BufferAccess) -> Work:
        return Work(access.buffer.storage, access.writes, bounds(self.touched(access))[0] & ALL_BITS)


def _same_for_all(at: Value) -> Value:
    """The part of an index that all threads and elements share."""
    if not isinstance(at, Scalar):
        return at
    shared = (
        part
        for part in at.parts
        if not isinstance(part, Scalar)
        or (part.spread == Spread.BLOCK and not part.terms[0][0].is_of_element)
    )
    return linear(*((part, 1) for part in shared))


class _Waiter:
    """For the statements of one group, or of the whole block."""

    def __init__(self, kernel: KernelIr, parts: _Parts, group: WarpGroup) -> None:
        self._kernel, self._parts, self._group = kernel, parts, group
        self._masks: dict[tuple[Buffer, bool], Scalar] = {}
        self._state = Unfinished()

    def whole(self, body: Body) -> Body:
        """The first time over it finds the masks that are needed, and the second keeps them."""
        self._body(body)
        self._state = Unfinished()
        changed = self._body(body)
        if self._state.running:
            changed += self._wait(body[-1])[:1]
        return (*(Declare(mask, 0, place=body[0].place) for mask in self._masks.values()), *changed)

    def _body(self, body: Body) -> Body:
        return tuple(each for statement in body for each in self._statement(statement))

    def _statement(self, statement: Statement) -> Iterator[Statement]:
        if command := _command_in(statement):
            yield from self._send(statement, command)
        elif isinstance(statement, If) and statement.group:
            # Groups may wait for each other, so nothing that holds up the block can come between two.
            groups = (each for each in walk(self._kernel.body) if isinstance(each, If) and each.group)
            yield from self._before(statement, (access for each in groups for access in accesses(each)))
            yield replace(
                statement, then=_Waiter(self._kernel, self._parts, statement.group).whole(statement.then)
            )
        elif isinstance(statement, If) and spread_of(statement.condition) == Spread.BLOCK:
            entry, then = self._state, self._body(statement.then)
            after, self._state = self._state, entry
            yield replace(statement, then=then, otherwise=self._body(statement.otherwise))
            self._state |= after
        elif isinstance(statement, While) and statement.spread == Spread.BLOCK:
            yield self._loop(statement)
        else:
            if isinstance(statement, Barrier):
                self._state = Unfinished(self._state.running)
            elif isinstance(statement, Label) and statement.edge == "grid_barrier" and self._state.running:
                yield from self._wait(statement)
            elif any(self._state):
                yield from self._before(statement, accesses(statement))
            yield statement

    def _loop(self, loop: While) -> While:
        entry = self._state
        while True:
            test = self._body(loop.test)
            at_exit, body = self._state, self._body(loop.body)
            if entry | self._state == entry:
                self._state = at_exit
                return replace(loop, test=test, body=body)
            self._state = entry = entry | self._state

    def _send(self, statement: Statement, command: UnitCommand) -> Iterator[Statement]:
        used = [each for each in accesses(command) if each.buffer.role is not BufferRole.INPUT]
        if not command.waits:
            yield from self._before(command, used)
        else:
            self._state = Unfinished(awaited=self._state.running | self._state.awaited)
            yield from self._forget(command)
        yield statement
        for access in used:
            self._state |= Unfinished(frozenset({self._parts.work(access)}))
            if (mask := self._masks.get((access.buffer.storage, access.writes))) is not None:
                copy = _copy_of(mask, command)
                parts = apply(Operator.OR_, copy.variable, self._parts.touched(access, at_run_time=True))
                yield from (copy, Assign(((mask, parts),), place=command.place))

    def _meets(self, access: BufferAccess, works: Iterable[Work]) -> list[tuple[Buffer, bool]]:
        works = [each for each in works if each.array is access.buffer.storage]
        parts = self._parts.work(access).parts if works else 0
        kinds = {each.writes for each in works if (each.writes or access.writes) and each.parts & parts}
        return [(access.buffer.storage, writes) for writes in sorted(kinds)]

    def _before(self, statement: Statement, uses: Iterable[BufferAccess]) -> Iterator[Statement]:
        uses, overlap = list(uses), linear()
        copies: dict[tuple[Buffer, bool], Declare] = {}
        for access in uses:
            for key in self._meets(access, self._state.running):
                mask = self._masks.setdefault(key, variable(f"{key[0].name} in use", "i32", Spread.BLOCK))
                copy = copies.setdefault(key, _copy_of(mask, statement))
                # What a nested statement's index is made of has no value yet.
                parts = self._parts.touched(access, at_run_time=access.statement is statement)
                overlap = apply(Operator.OR_, overlap, apply(Operator.AND_, copy.variable, parts))
        if copies:
            state = self._state
            yield from copies.values()
            yield If(apply(Operator.NE, overlap, 0), self._wait(statement), place=statement.place)
            self._state = state
        if not isinstance(statement, UnitCommand) and any(
            self._meets(each, self._state.awaited) for each in uses
        ):
            self._state = Unfinished(self._state.running)
            yield Barrier(self._group, place=statement.place)

    def _wait(self, at: Statement) -> Body:
        """As `async_wait` does."""
        self._state, is_sender = Unfinished(), apply(Operator.EQ, self._kernel.block.thread(self._group), 0)
        wait = If(is_sender, (UnitCommand(place=at.place),), place=at.place)
        return wait, Barrier(self._group, place=at.place), *self._forget(at)

    def _forget(self, at: Statement) -> Iterator[Statement]:
        return (Assign(((mask, 0),), place=at.place) for mask in self._masks.values())


def _copy_of(mask: Scalar, at: Statement) -> Declare:
    """A mask changes in the middle of a body, so values are made of copies of it."""
    return Declare(variable("in use", "i32", Spread.BLOCK), mask, place=at.place)


def insert_waits(kernel: KernelIr) -> KernelIr:
    commands = [each for each in walk(kernel.body) if isinstance(each, UnitCommand)]
    if not commands or any(isinstance(each, MxProduct) for each in commands):  # which leaves nothing running
        return kernel
    return replace(kernel, body=_Waiter(kernel, _Parts(kernel.body), kernel.block.group).whole(kernel.body))
