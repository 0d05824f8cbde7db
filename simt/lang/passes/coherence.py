"""Empties the L1s before a read of global memory that one of them could answer with old or spoiled bytes.

That takes a line that a core has read, a write to it by another thread or the DMA, and then a second read.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from simt.lang.ir.accesses import BufferAccess, accesses
from simt.lang.ir.buffers import Buffer, BufferRole
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import Fragments, Strips
from simt.lang.ir.statements import (
    Assign,
    Await,
    Barrier,
    Body,
    Declare,
    If,
    Label,
    Routine,
    Statement,
    TileAssign,
    UnitCommand,
    While,
    axis_indices,
    walk,
)
from simt.lang.ir.values import (
    Atom,
    Operator,
    Scalar,
    Spread,
    Value,
    atoms_of,
    bounds,
    linear,
    scalar_of,
    spread_of,
)
from simt.target.defects import has_defect

# Victims are picked blindly. If at random, a line outlasts this many fills for each way once in 1e10.
_FILLS_PER_WAY, _FEWEST_FILLS = 24, 40


class Touch(NamedTuple):
    """A thread's or the DMA's use of an array. Two with one `owner` give each element to the same thread."""

    array: Buffer
    box: tuple[tuple[int, int], ...]  # the bounds of each index; none under another shape
    owner: Hashable
    is_single: bool  # an element, which only the kernel's own barriers order against others
    has_whole_lines: bool

    def may_overlap(self, other: "Touch") -> bool:
        sides = zip(self.box, other.box, strict=False)
        return self.array is other.array and not any(a[1] < b[0] or b[1] < a[0] for a, b in sides)


class Lines(NamedTuple):
    read: frozenset[Buffer] = frozenset()  # some L1 may have lines of these
    read_by_others: frozenset[Buffer] = (
        frozenset()
    )  # for other blocks of this loop, and so for other elements
    under_way: frozenset[Touch] = frozenset()  # writes since the last barrier
    missed: frozenset[Touch] = frozenset()  # writes that a cached line may lack
    missed_earlier: frozenset[Touch] = frozenset()  # the same, from before the last barrier

    def __or__(self, other: "Lines") -> "Lines":
        return Lines(
            self.read | other.read,
            self.read_by_others | other.read_by_others,
            self.under_way | other.under_way,
            self.missed | other.missed,
            self.missed_earlier | other.missed_earlier,
        )

    def with_misses(self) -> "Lines":
        missed = (
            write
            for write in self.under_way
            if write.array in self.read or (write.array in self.read_by_others and not write.has_whole_lines)
        )
        return self | Lines(missed=frozenset(missed))

    def after_barrier(self) -> "Lines":
        return Lines(self.read, self.read_by_others, missed_earlier=self.missed_earlier | self.missed)


class Touches:
    """Works out who touches which elements."""

    def __init__(self, kernel: KernelIr) -> None:
        self._block, self._line_bytes = kernel.block, kernel.block.config["l1d.line_bytes"]
        self._known: dict[int, list[tuple[Touch, bool]]] = {}  # by the statement's id
        self._settings: dict[Atom, list[Value]] = {}  # each variable's first value, then its later ones
        for statement in walk(kernel.body):
            if isinstance(statement, Declare):
                self._settings[statement.variable.terms[0][0]] = [statement.value]
            for target, value in statement.pairs if isinstance(statement, Assign) else ():
                self._settings.setdefault(target.terms[0][0], [target]).append(value)

    def of(self, statement: Statement) -> list[tuple[Touch, bool]]:
        """With whether each writes. The DMA's reads pass no L1."""
        if id(statement) not in self._known:
            self._known[id(statement)] = [
                (self._touch(each), each.writes)
                for each in accesses(statement)
                if each.buffer.role is BufferRole.OUTPUT
                if each.writes or not isinstance(each.statement, UnitCommand)
            ]
        return self._known[id(statement)]

    def remainder(self, value: Value, size: int, seen: frozenset[Atom] = frozenset()) -> Value:
        """`value`, without what is sure to be a multiple of `size`."""
        if not isinstance(value, Scalar):
            return int(value) % size
        parts: list[tuple[Value, int]] = [(value.constant, 1)]
        for atom, scale in value.terms:
            part: Value = scalar_of(atom)
            if atom.operator in (Operator.NAMED, Operator.ASSUMED):
                part = self.remainder(atom.operands[0], size, seen)
            elif atom in self._settings and atom not in seen:  # a counter may step by multiples
                modulus, inner = size // math.gcd(size, scale), seen | {atom}
                first, *later = (self.remainder(each, modulus, inner) for each in self._settings[atom])
                if all(each in (part, first) for each in later):
                    part = first
            if (atom.bits & -atom.bits) * scale % size:
                parts.append((part, scale))
        total = linear(*parts)
        if not isinstance(total, Scalar):
            return int(total) % size
        return linear(
            *((scalar_of(atom), scale % size) for atom, scale in total.terms), (total.constant % size, 1)
        )

    def _touch(self, access: BufferAccess) -> Touch:
        statement, buffer = access.statement, access.buffer
        own: dict[Atom, int] = {}  # what tells the elements apart, and how many values it takes
        if isinstance(statement, TileAssign):
            own = dict(
                zip(atoms_of(axis_indices(statement.target.shape)), statement.target.shape, strict=True)
            )
        elif not isinstance(statement, UnitCommand):
            thread = self._block.thread(self._block.group)
            own = dict.fromkeys(atoms_of([thread]), bounds(thread)[1] + 1)
        axes = [self._axis(at, own) for at in access.index]
        per_line = self._line_bytes // buffer.dtype.size
        moving, step, _ = axes[-1] or (None, 0, 0)
        has_whole_lines = buffer.shape[-1] % per_line == 0 and self._covers_lines(access, per_line)
        owner: Hashable = None
        if own and None not in axes and {each[0] for each in axes if each} >= {a for a in own if own[a] > 1}:
            cut = (statement.mapping, statement.group) if isinstance(statement, TileAssign) else None
            owner = (cut, buffer.shape, tuple(axes))
        if owner and self._shares_lines_in_core(access, moving if step == 1 else None, has_whole_lines):
            owner = None
        if self._block.cores == 1 and not isinstance(statement, UnitCommand) and not self._spoils_lines:
            owner = "the block's one L1"
        box = () if buffer.original else tuple(map(bounds, access.index))
        is_single = not isinstance(statement, TileAssign | UnitCommand)
        return Touch(buffer.storage, box, owner, is_single, has_whole_lines)

    @property
    def _spoils_lines(self) -> bool:
        return has_defect(self._block.config, "store_behind_miss")

    def _axis(self, at: Value, own: dict[Atom, int]) -> tuple[Atom | None, int, int] | None:
        """What moves along an axis, its step, and where it starts, which matters only modulo its reach."""
        if not isinstance(at := expanded(at), Scalar):
            return None, 0, 0
        terms, constant = at.terms, at.constant
        moving = [(atom, step) for atom, step in terms if atom in own]
        rest = linear(*((scalar_of(atom), step) for atom, step in terms if atom not in own))
        if (
            len(moving) > 1
            or spread_of(rest) != Spread.BLOCK
            or any(a.is_of_element for a in atoms_of([rest]))
        ):
            return None
        if not moving:
            return None, 0, 0
        atom, step = moving[0]
        start = self.remainder(rest + constant, abs(step) * own[atom])
        return (atom, step, start) if isinstance(start, int) else None

    def _covers_lines(self, access: BufferAccess, per_line: int) -> bool:
        """Whether its last index runs from the start of a line to the end of one."""
        statement, at = access.statement, access.index[-1]
        if isinstance(statement, TileAssign | UnitCommand):
            moving = [
                atom for atom in atoms_of([at]) if atom.operator is Operator.GIVEN and atom.is_of_element
            ]
        else:
            moving = list(atoms_of([self._block.thread(self._block.group)]))
        if len(moving) != 1 or (moving[0].high + 1) % per_line or moving[0] in atoms_of(access.index[:-1]):
            return False
        return self.remainder(at - scalar_of(moving[0]), per_line) == 0

    def _shares_lines_in_core(
        self, access: BufferAccess, along_row: Atom | None, has_whole_lines: bool
    ) -> bool:
        """Then one warp's store can be spoiled behind another's miss."""
        statement, block = access.statement, self._block
        mapping = statement.mapping if isinstance(statement, TileAssign) else None
        if not self._spoils_lines:
            return False
        if along_row is None:
            return True
        width = block.lanes
        if isinstance(mapping, Strips):
            width *= mapping.run * (along_row is axis_indices(mapping.shape)[mapping.lane_axis].atom)
        elif mapping:
            width = mapping.size if isinstance(mapping, Fragments) else 0
        if not width or width * access.buffer.dtype.size % self._line_bytes:
            return True
        is_one_run = not isinstance(statement, TileAssign) or len(statement.target.shape) == 1
        return not (has_whole_lines or (is_one_run and block.cores > 1))  # the next warp is on another core


def expanded(value: Value) -> Value:
    """With the names taken off sums that differ between threads."""
    if not isinstance(value, Scalar):
        return value
    parts: list[tuple[Value, int]] = [(value.constant, 1)]
    for atom, scale in value.terms:
        inner = atom.operands[0] if atom.operator is Operator.NAMED and atom.spread != Spread.BLOCK else None
        parts.append((expanded(inner) if isinstance(inner, Scalar) else scalar_of(atom), scale))
    return linear(*parts)


class _Evictor:
    def __init__(self, kernel: KernelIr) -> None:
        self._kernel, self._touches, self._group = kernel, Touches(kernel), kernel.block.group
        self._state = Lines()

    def body(self, body: Body) -> Body:
        return tuple(each for statement in body for each in self._statement(statement))

    def _statement(self, statement: Statement) -> Iterator[Statement]:
        is_branch = isinstance(statement, If) and spread_of(statement.condition) == Spread.BLOCK
        is_group = isinstance(statement, If) and statement.group is not None
        touches = () if is_branch or is_group else self._touches.of(statement)
        reads, state = [touch for touch, writes in touches if not writes], self._state
        if any(_needs(read, state.missed, state.missed_earlier) for read in reads):
            yield from self._evict(statement)  # before a loop, and so not in each of its trips
        elif isinstance(statement, TileAssign) and any(_needs(read, state.under_way) for read in reads):
            # A thread reads its own elements, but fetches its neighbours' too.
            self._state = state.after_barrier()
            yield Barrier(self._group, publishes=True, place=statement.place)
        if isinstance(statement, If) and is_group:
            yield self._in_group(statement)
        elif isinstance(statement, If) and is_branch:
            entry, then = self._state, self.body(statement.then)
            after, self._state = self._state, entry
            yield replace(statement, then=then, otherwise=self.body(statement.otherwise))
            self._state |= after
        elif isinstance(statement, While) and statement.spread == Spread.BLOCK:
            yield self._loop(statement)
        else:
            self._follow(statement)
            yield statement

    def _follow(self, statement: Statement) -> None:
        state = self._state
        if isinstance(statement, Barrier):
            state = state.after_barrier()
        elif (
            isinstance(statement, Label) and statement.edge == "grid_barrier" and self._kernel.block.slots > 1
        ):
            state = Lines(state.read, missed_earlier=_disowned(state.missed | state.missed_earlier))
        elif any(isinstance(each, Await) for each in walk((statement,))):
            state |= Lines(missed_earlier=self._writes_of_other_groups())
        touches = self._touches.of(statement)
        state |= Lines(
            read=frozenset(touch.array for touch, writes in touches if not writes),
            under_way=frozenset(touch for touch, writes in touches if writes),
        )
        self._state = state.with_misses()

    def _writes_of_other_groups(self) -> frozenset[Touch]:
        """Groups run side by side, so any of their writes may come after any read."""
        groups = (each for each in walk(self._kernel.body) if isinstance(each, If) and each.group)
        others = (self._touches.of(each) for each in groups if each.group != self._group)
        return _disowned(
            touch
            for touches in others
            for touch, writes in touches
            if writes and touch.array in self._state.read
        )

    def _in_group(self, statement: If) -> If:
        assert statement.group
        block, entry, self._group = self._group, self._state, statement.group
        then = self.body(statement.then)
        writes = frozenset(touch for touch, writes in self._touches.of(statement) if writes)
        self._group, self._state = block, (entry | self._state | Lines(under_way=writes)).with_misses()
        return replace(statement, then=then)

    def _loop(self, loop: While) -> While:
        entry = self._state
        while True:
            test = self.body(loop.test)
            at_exit, body = self._state, self.body(loop.body)
            if (
                loop.is_over_blocks
            ):  # the next block uses none of this one's elements, but may share its lines
                touches = self._touches.of(loop)
                read = frozenset(touch.array for touch, writes in touches if not writes)
                shared = (t for t, writes in touches if writes and t.array in read and not t.has_whole_lines)
                at_exit |= self._state | Lines(read=read)
                at_exit |= Lines(missed=frozenset(shared))
                blocks = max(each.blocks for each in walk(loop.body) if isinstance(each, Label))
                self._state = (
                    entry | Lines(read_by_others=read) if blocks > self._kernel.block.slots else entry
                )
            if entry | self._state == entry:
                self._state = at_exit
                return replace(loop, test=test, body=body)
            self._state = entry = entry | self._state

    def _evict(self, before: Statement) -> Iterator[Statement]:
        block, group, place = self._kernel.block, self._group, before.place
        config = block.config
        banks, ways = config["l1d.banks"], config["l1d.ways"]
        sets = config["l1d.size_kib"] * 1024 // (config["l1d.line_bytes"] * ways)
        if config["l1d.sets_overlap_banks"]:
            sets = max(sets // banks, banks)
        lines = sets * max(_FILLS_PER_WAY * ways, _FEWEST_FILLS)
        yield Barrier(group, publishes=True, place=place)
        sizes = ((lines - 1).bit_length(), block.cores, group.warps)
        yield Routine("simt::evict_all", (block.thread(group),), sizes, place=place)
        yield Barrier(group, place=place)
        self._state = Lines()


def _needs(read: Touch, recent: Iterable[Touch], earlier: Iterable[Touch] = ()) -> bool:
    """Whether it may depend on another thread's write, of those since the last barrier or before it."""
    ordered = (each for each in recent if not (each.is_single and read.is_single))
    return any(
        write.may_overlap(read) and (write.owner is None or write.owner != read.owner)
        for write in (*ordered, *earlier)
    )


def _disowned(writes: Iterable[Touch]) -> frozenset[Touch]:
    return frozenset(write._replace(owner=None) for write in writes)


def evict_stale_lines(kernel: KernelIr) -> KernelIr:
    config = kernel.block.config
    if kernel.block.core.writes_back:  # its barriers have emptied the caches
        return kernel
    # Plain Vortex's L1s are not meant to be coherent, so no key mends them.
    if not (has_defect(config, "stale_line") or config["smem.scope"] == "core"):
        return kernel
    return replace(kernel, body=_Evictor(kernel).body(kernel.body))
