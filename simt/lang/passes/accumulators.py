"""Keeps a sum of products in registers across a loop, where each thread uses only its own elements of it."""

import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace

from simt.lang.ir.buffers import F32, Buffer, BufferRole, source_of
from simt.lang.ir.elements import Instance, element_atoms, reads_of, whole_element, whole_window
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import Fragments, ThreadMapping
from simt.lang.ir.statements import (
    Body,
    Declare,
    Formula,
    If,
    MatrixProduct,
    Statement,
    TileAssign,
    WarpGroup,
    While,
    rewritten,
    walk,
)
from simt.lang.ir.values import Operator, Scalar, Spread, atoms_of, variable
from simt.lang.passes.products import is_on_tensor_cores

_FLOAT_REGISTERS = 32
_WORKING_REGISTERS = 16  # HMMA's operands, or what an operation on floats may need


def _arrays_in(part: object) -> Iterator[Buffer]:
    if isinstance(part, Buffer):
        yield part
    elif isinstance(part, Formula):
        yield from (buffer for buffer, _ in reads_of(part))
    elif isinstance(part, Scalar):
        atoms = (*atoms_of([part]), *element_atoms([part]))
        yield from (source_of(atom).buffer for atom in atoms if atom.operator is Operator.LOAD)
    elif isinstance(part, tuple):
        for each in part:
            yield from _arrays_in(each)
    elif is_dataclass(part):
        yield from _arrays_in(tuple(getattr(part, each.name) for each in fields(part)))


def _users(body: Body, tile: Buffer) -> list[Statement]:
    return [each for each in walk(body) if tile in _arrays_in(each.with_bodies(lambda _: ()))]


def _keeps_to_own_elements(user: Statement, update: TileAssign) -> bool:
    """Whether `user` would use no other thread's elements of the sum, if it were cut as `update` is."""
    tile = update.target.buffer
    if not isinstance(user, TileAssign) or (user.group, user.target.shape) != (update.group, tile.shape):
        return False
    if user.fold and (user.mapping != update.mapping or tile in _arrays_in(user.fold)):
        return False
    if _is_scattered(user) or any(each.role is BufferRole.REGISTERS for each in _arrays_in(user)):
        return False
    return tile not in _arrays_in(_renamed(user, tile, replace(tile)))


def _is_scattered(operation: TileAssign) -> bool:
    return any(atom.operator is Operator.LOAD for atom in element_atoms(operation.target.spot.index))


def _renamed(operation: TileAssign, tile: Buffer, held: Buffer) -> TileAssign:
    """With `held` wherever it uses its own element of `tile`."""
    change = Instance({whole_element(tile): whole_element(held)})
    element = Formula(change.body(operation.element.statements), change.value(operation.element.value))
    target = whole_window(held) if operation.target == whole_window(tile) else operation.target
    return replace(operation, target=target, element=element)


def _loops_over(body: Body, update: TileAssign) -> bool:
    return any(isinstance(each, While) and update in walk(each.body) for each in body)


def _floats_needed(operation: TileAssign) -> int:
    assert operation.mapping
    if is_on_tensor_cores(operation):
        is_held = operation.target.buffer.role is BufferRole.REGISTERS
        return _WORKING_REGISTERS + (0 if is_held else operation.mapping.count)
    atoms = element_atoms(each.value for each in operation.formulas())
    return _WORKING_REGISTERS if any(atom.kind == "f32" for atom in atoms) else 0


class _Holder:
    def __init__(self, kernel: KernelIr) -> None:
        self._kernel = kernel
        self.registers: dict[Buffer, tuple[Scalar, ...]] = {}
        self.unused: set[Buffer] = set()

    def body(self, body: Body, group: WarpGroup) -> Body:
        loops = [each for each in body if isinstance(each, While) and not each.is_over_blocks]
        for loop in loops:
            for update in walk((loop,)):
                if not isinstance(update, TileAssign) or not self._can_hold((loop,), update, group):
                    continue
                if not any(
                    self._whole_life(inner, update)
                    for each in walk((loop,))
                    for inner in each.bodies()
                    if _loops_over(inner, update)
                ):
                    return self.body(self._held(body, loop, update), group)

        def inside(statement: Statement) -> Statement:
            own = statement.group if isinstance(statement, If) else None
            return statement.with_bodies(lambda inner: self.body(inner, own or group))

        return tuple(map(inside, body))

    def _can_hold(self, span: Body, update: TileAssign, group: WarpGroup) -> bool:
        tile, mapping = update.target.buffer, update.mapping
        if not (
            isinstance(update.fold, MatrixProduct) and tile.role is BufferRole.TILE and tile.dtype == F32
        ):
            return False
        assert mapping
        warps = mapping.warps if isinstance(mapping, Fragments) and mapping.warps else group.warps
        if update.group != group or mapping.shares > warps * self._kernel.block.lanes:
            return False
        if update.target != whole_window(tile) or tile not in _arrays_in(update.element):
            return False
        users = _users(span, tile)
        others = (each for each in walk(span) if isinstance(each, TileAssign) and each not in users)
        taken = sum(len(self.registers.get(each, ())) for each in {*_arrays_in(span)})
        needed = max([_WORKING_REGISTERS * bool(taken), *map(_floats_needed, others)])
        fits = taken + mapping.count + needed <= _FLOAT_REGISTERS
        return fits and all(_keeps_to_own_elements(user, update) for user in users)

    def _whole_life(self, body: Body, update: TileAssign) -> tuple[int, int] | None:
        """The statements from the tile's filling to its last use, if it need never be in memory."""
        tile = update.target.buffer
        using = [at for at, each in enumerate(body) if tile in _arrays_in(each)]
        span = body[using[0] : using[-1] + 1]
        is_filled = isinstance(span[0], TileAssign) and tile not in _arrays_in(span[0].formulas())
        is_all = len(_users(span, tile)) == len(_users(self._kernel.body, tile))
        holds = is_filled and is_all and self._can_hold(span, update, update.group)
        return (using[0], using[-1] + 1) if holds else None

    def _held(self, body: Body, loop: While, update: TileAssign) -> Body:
        tile, mapping, place = update.target.buffer, update.mapping, update.place
        assert mapping
        held = replace(tile, name=f"{tile.name} in registers", role=BufferRole.REGISTERS)
        self.registers[held] = tuple(variable(tile.name, "f32", Spread.LANE) for _ in range(mapping.count))
        at = next(at for at, each in enumerate(body) if each is loop)
        life = self._whole_life(body, update)
        start, stop = life or (at, at + 1)
        users = _users(body[start:stop], tile)
        if life:
            self.unused.add(tile)
            mapping = _for_stores(mapping, users)
        moving = replace(mapping, multiplies=False) if isinstance(mapping, Fragments) else mapping

        def changed(statement: Statement) -> Statement:
            if not isinstance(statement, TileAssign) or statement not in users:
                return statement
            cut = mapping if is_on_tensor_cores(statement) else moving
            return replace(_renamed(statement, tile, held), mapping=cut)

        def copy(source: Buffer, target: Buffer) -> Body:
            element = Formula((), whole_element(source))
            move = TileAssign(whole_window(target), element, None, update.group, moving, place=place)
            return () if life else (move,)

        declared = (Declare(each, 0.0, place=place) for each in self.registers[held])
        span = (*declared, *copy(tile, held), *rewritten(body[start:stop], changed), *copy(held, tile))
        return (*body[:start], *span, *body[stop:])


def _for_stores(mapping: ThreadMapping, users: list[Statement]) -> ThreadMapping:
    """Turned, each of a warp's stores touches two rows and not four."""
    targets = [each.target.buffer for each in users if isinstance(each, TileAssign)]
    leaves_as_words = any(not each.is_shared and each.dtype.size == 4 for each in targets)
    if isinstance(mapping, Fragments) and leaves_as_words:
        is_whole = math.gcd(*mapping.shape) % (mapping.size * mapping.width) == 0
        return replace(mapping, is_turned=mapping.is_turned or is_whole)
    return mapping


def hold_accumulators(kernel: KernelIr) -> KernelIr:
    holder = _Holder(kernel)
    body = holder.body(kernel.body, kernel.block.group)
    buffers = tuple(each for each in kernel.buffers if each not in holder.unused)
    return replace(kernel, body=body, buffers=buffers, registers=holder.registers)
