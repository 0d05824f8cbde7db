"""Gives a copy whose slices may pass an edge a second form, without the checks, for when they do not."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from simt.lang.ir.arithmetic import both
from simt.lang.ir.elements import Instance, element_atoms, outer_values
from simt.lang.ir.integers import assumed
from simt.lang.ir.statements import Body, Formula, Let, TileAssign, axis_indices
from simt.lang.ir.values import Atom, Operator, Scalar, Value, atoms_of, bits_of, bounds, node, scalar_of

_ORDERINGS = (Operator.LT, Operator.GE)


def _given(operation: TileAssign, values: Mapping[Scalar, Value]) -> TileAssign:
    known = Instance(values)
    target = operation.target._replace(spot=known.spot(operation.target.spot))
    return replace(operation, target=target, element=Formula((), known.value(operation.element.value)))


def without_edges(operation: TileAssign) -> tuple[Value, TileAssign] | None:
    """When no element passes an edge, and the operation for that case. None if there is no check to drop."""
    spot, shape, element = operation.target.spot, operation.target.shape, operation.element
    if operation.fold or element.statements:
        return None
    axes = axis_indices(shape)
    own = set(atoms_of(axes))

    def is_linear(check: Atom) -> bool:
        """Then it holds everywhere if it holds at the corners."""
        return all(atom in own or not atom.is_of_element for atom in atoms_of(check.operands))

    loads = (atom for atom in element_atoms([element.value]) if atom.operator is Operator.LOAD)
    guards = element_atoms([spot.inside, *(atom.operands[-1] for atom in loads)])
    checks = [scalar_of(atom) for atom in guards if atom.operator in _ORDERINGS and is_linear(atom)]
    if not checks:
        return None
    corners = [Instance(dict(zip(axes, at, strict=True))) for at in product(*((0, n - 1) for n in shape))]
    holds = both(*dict.fromkeys(corner.value(check) for corner in corners for check in checks))
    return holds, _given(operation, dict.fromkeys(checks, True))


def with_fresh_starts(operation: TileAssign) -> tuple[Body, TileAssign]:
    """For the form with checks. clang would work out part of each before the loop, and spill those."""
    spot = operation.target.spot
    outer = outer_values(operation.element, *(Formula((), each) for each in (*spot.index, spot.inside)))
    integers = (each for each in outer if isinstance(each, Scalar) and each.kind == "i32")
    starts = {each: node(Operator.FRESH, "i32", each) for each in integers}
    known = {start: assumed(fresh, *bounds(start), bits_of(start)) for start, fresh in starts.items()}
    return tuple(Let(each, place=operation.place) for each in starts.values()), _given(operation, known)
