"""Computes a matrix product once where several operations, or all the trips of a loop, would compute it.

The product is kept in a shared tile, if there is room for one. So is one whose sums would spill from the
registers while a long formula is applied to them.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from simt.lang.ir.buffers import DTYPE_OF_KIND, Buffer, BufferRole, Source, load
from simt.lang.ir.elements import Instance, reads_of
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import (
    Assign,
    Barrier,
    Body,
    Braces,
    Declare,
    Formula,
    If,
    Label,
    Let,
    MatrixProduct,
    Spot,
    Statement,
    Store,
    TileAssign,
    While,
    Window,
    axis_indices,
    total_of,
    walk,
)
from simt.lang.ir.values import Atom, Operator, Scalar, Value, atoms_of, kind_of
from simt.lang.passes.layouts import has_room
from simt.lang.passes.pressure import crowds_out_sums

_CHANGE_NO_ARRAY = (Let, Declare, Assign, Label, Barrier, If, While, Braces)


@dataclass(eq=False)
class _Product:
    """One that is due `before` a statement, and the operations that need it."""

    first: TileAssign
    before: Statement
    uses: list[TileAssign] = field(default_factory=list)
    is_overwritten: bool = False  # the first's target, by now
    needs_tile: bool = False

    @property
    def total(self) -> Scalar:
        assert self.first.fold
        return total_of(kind_of(self.first.fold.start))

    @property
    def is_in_target(self) -> bool:
        """Whether the first operation stores the product itself, whole, and nothing has changed it."""
        target = self.first.target
        is_whole = target.buffer.is_shared and target.spot.inside is True
        is_plain = self.first.element == Formula((), self.total)
        return self.before is self.first and is_whole and is_plain and not self.is_overwritten


def _key(statement: Statement) -> Hashable:
    """Equal for operations with the same product, and None for any other statement."""
    if not (isinstance(statement, TileAssign) and isinstance(fold := statement.fold, MatrixProduct)):
        return None
    return statement.group, statement.target.shape, fold.length, fold.start, fold.left.value, fold.right.value


def _may_change(body: Body, buffers: set[Buffer]) -> bool:
    """After a wait or a call of the SDK, others may have written anything."""

    def changes(statement: Statement) -> bool:
        if isinstance(statement, TileAssign | Store):
            written = statement.buffer if isinstance(statement, Store) else statement.target.buffer
            return written.storage in buffers
        return not isinstance(statement, _CHANGE_NO_ARRAY)

    return any(map(changes, walk(body)))


def _operands(operation: TileAssign) -> set[Buffer]:
    return {buffer.storage for buffer, _ in reads_of(*operation.formulas()[1:])}


def _ingredients(*values: Value) -> Iterator[Atom]:
    seen: set[Atom] = set()
    waiting = list(atoms_of(values))
    while waiting:
        if (atom := waiting.pop()) not in seen:
            seen.add(atom)
            waiting += atoms_of(atom.operands)
            yield atom


def _is_same_in_each_trip(operation: TileAssign, loop: While) -> bool:
    inside, sides = (*loop.test, *loop.body), operation.formulas()[1:]
    if loop.is_over_blocks or any(side.statements for side in sides):
        return False
    assigned = (pair[0] for each in walk(inside) if isinstance(each, Assign) for pair in each.pairs)
    declared = (each.variable for each in walk(inside) if isinstance(each, Declare))
    read = (each.value for each in walk(inside) if isinstance(each, Let))
    varying = {*atoms_of([*assigned, *declared])}
    varying |= {atom for atom in atoms_of(read) if atom.operator is Operator.LOAD}
    is_fixed = varying.isdisjoint(_ingredients(*(side.value for side in sides)))
    return is_fixed and not _may_change(inside, _operands(operation))


def _find(body: Body, known: dict[Hashable, _Product], found: list[_Product]) -> None:
    """`known` has the products that are computed on every way to this point, and still hold."""

    def pass_over(statement: Statement) -> None:
        for key, product in list(known.items()):
            product.is_overwritten |= _may_change((statement,), {product.first.target.buffer})
            if _may_change((statement,), _operands(product.first)):
                del known[key]

    def note(operation: TileAssign, before: Statement) -> _Product:
        if (key := _key(operation)) not in known:
            known[key] = _Product(operation, before)
            found.append(known[key])
        return known[key]

    for statement in body:
        if isinstance(statement, TileAssign) and _key(statement):
            is_new, product = _key(statement) not in known, note(statement, statement)
            pass_over(statement)
            product.is_overwritten &= not is_new
            product.needs_tile |= crowds_out_sums(statement) if is_new else not product.is_in_target
            product.uses.append(statement)
            continue
        if isinstance(statement, While):
            pass_over(statement)  # an earlier trip may have run
            for inner in statement.body:
                if isinstance(inner, TileAssign) and _key(inner) and _is_same_in_each_trip(inner, statement):
                    note(inner, statement)
        for inner_body in statement.bodies():
            _find(inner_body, dict(known), found)
        pass_over(statement)


def _reading(operation: TileAssign, total: Scalar, kept: Window) -> TileAssign:
    """The operation, with `kept` in place of its product."""
    element = Instance({total: load(Source(kept.buffer, None), kept.spot.index, True)})
    formula = Formula(element.body(operation.element.statements), element.value(operation.element.value))
    return replace(operation, element=formula, fold=None)


def reuse_products(kernel: KernelIr) -> KernelIr:
    found: list[_Product] = []
    _find(kernel.body, {}, found)
    added: dict[int, Body] = {}  # by the id of the statement that they precede
    changed: dict[int, Statement] = {}
    for product in found:
        first, total, uses = product.first, product.total, product.uses[1:]
        kept, shape = first.target, first.target.shape
        if product.needs_tile:
            tile = Buffer(
                "product", DTYPE_OF_KIND[total.kind], shape, BufferRole.TILE, first.place, layout=None
            )
            if not has_room(larger := replace(kernel, buffers=(*kernel.buffers, tile))):
                continue
            kernel, kept, uses = larger, Window(tile, shape, Spot(axis_indices(shape), True)), product.uses
            keeping = replace(first, target=kept, element=Formula((), total))
            added[id(product.before)] = (*added.get(id(product.before), ()), keeping)
        changed |= {id(use): _reading(use, total, kept) for use in uses}

    def rebuilt(body: Body) -> Body:
        return tuple(
            new
            for old in body
            for new in (*added.get(id(old), ()), changed.get(id(old), old).with_bodies(rebuilt))
        )

    return replace(kernel, body=rebuilt(kernel.body))
