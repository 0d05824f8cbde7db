"""Puts a barrier between any two uses of an array that different threads may make, if either is a write.

Single elements that threads load and store are ordered against tile operations, but not against each other.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from simt.lang.ir.accesses import own_accesses
from simt.lang.ir.buffers import Buffer, BufferRole
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import (
    Await,
    Barrier,
    Body,
    If,
    Signal,
    Statement,
    TileAssign,
    UnitCommand,
    WarpGroup,
    While,
    axis_indices,
    walk,
)
from simt.lang.ir.values import Index, Operator, Spread, atoms_of, spread_of
from simt.support.errors import SimtError


class Owner(Enum):
    THREAD = auto()
    UNIT = auto()


class Use(NamedTuple):
    """Two with one `owner` need no barrier between them; None is nobody's equal."""

    array: (
        Buffer | None
    )  # None stands for Gemmini's registers, so that barriers keep one sender from the next
    writes: bool
    owner: Hashable

    def races_with(self, other: "Use") -> bool:
        same_threads = self.owner is not None and self.owner == other.owner
        return self.array is other.array and (self.writes or other.writes) and not same_threads

    @property
    def is_shared(self) -> bool:
        return self.array is not None and self.array.is_shared


class Unordered(NamedTuple):
    pending: frozenset[Use] = frozenset()  # since the last barrier
    in_groups: frozenset[Use] = frozenset()  # by warp groups, since the whole block's last barrier

    def __or__(self, other: "Unordered") -> "Unordered":
        return Unordered(self.pending | other.pending, self.in_groups | other.in_groups)

    def seen_by(self, group: WarpGroup) -> frozenset[Use]:
        """What the group's barrier would order."""
        return self.pending if group.barrier else self.pending | self.in_groups


def _tile_use(operation: TileAssign, buffer: Buffer, index: Index, writes: bool) -> Use:
    """An index made of the element's own alone is the same thread's in any operation that is cut alike."""
    own = set(atoms_of(axis_indices(operation.target.shape)))
    waiting = list(atoms_of(index))
    while waiting and (
        waiting[-1] in own or (waiting[-1].operands and waiting[-1].operator is not Operator.LOAD)
    ):
        waiting += atoms_of(waiting.pop().operands)
    return Use(buffer.storage, writes, None if waiting else (operation.mapping, buffer.shape, index))


def _own_uses(statement: Statement) -> Iterator[Use]:
    if isinstance(statement, Signal | Await):
        yield Use(statement.counts, False, None)  # so that a new start waits for this use
    elif isinstance(statement, UnitCommand):
        yield Use(None, True, Owner.UNIT)
    for access in own_accesses(statement):
        buffer, index, writes = access.buffer, access.index, access.writes
        if isinstance(statement, TileAssign):
            yield _tile_use(statement, buffer, index, writes)
        else:
            yield Use(
                buffer.storage, writes, Owner.UNIT if isinstance(statement, UnitCommand) else Owner.THREAD
            )


class _Inserter:
    def __init__(self, group: WarpGroup, *, writes_back: bool) -> None:
        self._group, self._writes_back = group, writes_back
        self.state = Unordered()
        self._uses: dict[int, frozenset[Use]] = {}  # by the statement's id, as loops are gone over repeatedly

    def uses(self, statement: Statement) -> frozenset[Use]:
        if id(statement) not in self._uses:
            uses = (use for inner in walk((statement,)) for use in _own_uses(inner))
            free = (BufferRole.INPUT, BufferRole.EXCHANGE)
            self._uses[id(statement)] = frozenset(
                use for use in uses if not use.array or use.array.role not in free
            )
        return self._uses[id(statement)]

    def body(self, body: Body) -> Body:
        return tuple(each for statement in body for each in self._statement(statement))

    def _needs_publishing(self, use: Use) -> bool:
        if use.array is None:
            return False
        if self._writes_back:  # a read leaves a copy to drop, and a plain barrier would not wait for it
            return use.array.role in (BufferRole.OUTPUT, BufferRole.DUMP)
        return use.writes and use.array.role is BufferRole.OUTPUT and use.owner is not Owner.UNIT

    def _barrier(self, before: Statement) -> Barrier:
        publishes = any(map(self._needs_publishing, self.state.seen_by(self._group)))
        self.state = Unordered(in_groups=self.state.in_groups) if self._group.barrier else Unordered()
        return Barrier(self._group, publishes, place=before.place)

    def _statement(self, statement: Statement) -> Iterator[Statement]:
        if isinstance(statement, Barrier):
            yield self._barrier(statement)
        elif isinstance(statement, If) and statement.group:
            yield from self._in_group(statement, statement.group)
        elif isinstance(statement, If) and spread_of(statement.condition) == Spread.BLOCK:
            entry, then = self.state, self.body(statement.then)
            after, self.state = self.state, entry
            yield replace(statement, then=then, otherwise=self.body(statement.otherwise))
            self.state |= after
        elif isinstance(statement, While) and statement.spread == Spread.BLOCK:
            yield self._loop(statement)
        else:  # where threads part, the barrier goes before the statement that parts them
            uses, earlier = self.uses(statement), self.state.seen_by(self._group)
            self._refuse_second_sender(statement, uses)
            if any(use.races_with(other) for use in uses for other in earlier):
                yield self._barrier(statement)
            self.state |= Unordered(uses)
            yield statement

    def _refuse_second_sender(self, statement: Statement, uses: frozenset[Use]) -> None:
        others = (use for use in self.state.in_groups if use.array is None and use.owner != self._group)
        if self._group.barrier and any(use.array is None for use in uses) and any(others):
            cause = "two warp groups would command the Gemmini unit at once, and it has one set of registers"
            cure = "leave the unit to one group, or put a barrier() between the two"
            raise SimtError(cause, str(statement.place), cure)

    def _loop(self, loop: While) -> While:
        """Goes over it again and again, until what one trip leaves is what the next one assumes."""
        entry = self.state
        while True:
            test = self.body(loop.test)
            at_exit, body = self.state, self.body(loop.body)
            if loop.is_over_blocks:
                at_exit |= Unordered(frozenset(use for use in self.state.pending if not use.is_shared))
                body += tuple(self._end_block(loop))
            if entry | self.state == entry:
                self.state = at_exit
                return replace(loop, test=test, body=body)
            self.state = entry = entry | self.state

    def _end_block(self, loop: While) -> Iterator[Barrier]:
        """The next block takes over this one's shared memory, but owes nothing to its global stores."""
        self.state = self.state._replace(
            pending=frozenset(use for use in self.state.pending if use.is_shared)
        )
        left = (use for use in self.state.seen_by(self._group) if use.is_shared)
        if any(use.owner is Owner.THREAD or use in self.state.in_groups for use in left):
            yield self._barrier(loop)

    def _in_group(self, statement: If, group: WarpGroup) -> Iterator[Statement]:
        """A group starts after all that the whole block did before it, but does not wait for other groups."""
        if self.state.pending:
            yield self._barrier(statement)
        block, in_groups = self._group, self.state.in_groups
        own = frozenset(use._replace(owner=None) for use in in_groups if use.owner == group)
        self._group, self.state = group, Unordered(own, in_groups)
        yield replace(statement, then=self.body(statement.then))
        touched = frozenset(use._replace(owner=group) for use in self.uses(statement))
        self._group, self.state = block, Unordered(in_groups=in_groups | touched)


def insert_barriers(kernel: KernelIr) -> KernelIr:
    inserter = _Inserter(kernel.block.group, writes_back=kernel.block.core.writes_back)
    return replace(kernel, body=inserter.body(kernel.body))
