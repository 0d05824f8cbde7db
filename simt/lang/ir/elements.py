"""Reading a tile operation's formulas, and copying them for particular elements, which folds them afresh."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from simt.lang.ir.arithmetic import apply, convert, named, select
from simt.lang.ir.buffers import DTYPES, Buffer, Source, load, source_of
from simt.lang.ir.integers import assumed
from simt.lang.ir.statements import (
    Assign,
    Body,
    Declare,
    Formula,
    If,
    Let,
    Spot,
    Statement,
    While,
    Window,
    axis_indices,
    walk,
)
from simt.lang.ir.values import (
    RELABELLED,
    Atom,
    Index,
    Operator,
    Scalar,
    Value,
    atoms_of,
    linear,
    plain,
    scalar_of,
    typed,
    variable,
)


def element_atoms(values: Iterable[Value]) -> Iterator[Atom]:
    """All that the values are made of within the element, each once, from left to right."""
    seen: set[Atom] = set()
    waiting = list(atoms_of(values))[::-1]
    while waiting:
        atom = waiting.pop()
        if atom.is_of_element and atom not in seen:
            seen.add(atom)
            yield atom
            waiting += list(atoms_of(atom.operands))[::-1]


def _values_in(statement: Statement) -> Iterable[Value]:
    if isinstance(statement, Assign):
        return (value for _, value in statement.pairs)
    if isinstance(statement, Let | Declare):
        return (statement.value,)
    return (statement.condition,) if isinstance(statement, If | While) else ()


def _values_of(formulas: Sequence[Formula]) -> list[Value]:
    values = [value for each in formulas for inner in walk(each.statements) for value in _values_in(inner)]
    return [*values, *(each.value for each in formulas)]


def formula_atoms(*formulas: Formula) -> Iterator[Atom]:
    return element_atoms(_values_of(formulas))


def reads_of(*formulas: Formula) -> Iterator[tuple[Buffer, Index]]:
    for atom in formula_atoms(*formulas):
        if atom.operator is Operator.LOAD:
            yield source_of(atom).buffer, atom.operands[:-1]


def outer_values(*formulas: Formula) -> Iterator[Value]:
    """What the formulas take from outside the operation."""
    values = _values_of(formulas)
    values += [operand for atom in element_atoms(values) for operand in atom.operands]
    return (scalar_of(atom) for atom in atoms_of(values) if not atom.is_of_element)


def axis_along(index: Index, moving: Scalar) -> int | None:
    """The array's axis that `moving` steps along."""
    found = (axis for axis, each in enumerate(index) if moving.atom in {*atoms_of([each])})
    return max(found, default=None)


class Instance:
    """One element of an operation, with values in place of its indices."""

    def __init__(self, given: Mapping[Scalar, Value], *, opens_sums: bool = False) -> None:
        self._opens_sums = opens_sums  # that have names, so that the parts of an address show
        self._values = {key.terms[0][0]: value for key, value in given.items()}

    def value(self, value: Value) -> Value:
        if not isinstance(value, Scalar) or not any(
            atom.is_of_element or atom in self._values for atom, _ in value.terms
        ):
            return value
        if value.kind in RELABELLED:
            return typed(self.value(plain(value)), value.kind)
        if value.kind != "i32":
            return self._atom(value.terms[0][0])
        return linear(*((self._atom(atom), scale) for atom, scale in value.terms), (value.constant, 1))

    def spot(self, spot: Spot) -> Spot:
        return Spot(tuple(map(self.value, spot.index)), self.value(spot.inside))

    def _atom(self, atom: Atom) -> Value:
        if not atom.is_of_element:
            return self._values.get(atom, scalar_of(atom))
        if atom not in self._values:
            operands = tuple(map(self.value, atom.operands))
            is_opened = self._opens_sums and (atom.operator, atom.kind) == (Operator.NAMED, "i32")
            self._values[atom] = operands[0] if is_opened else rebuilt(atom, *operands)
        return self._values[atom]

    def _variable(self, original: Scalar) -> Scalar:
        copy = self.value(original)
        assert isinstance(copy, Scalar)
        return copy

    def body(self, body: Body) -> Body:
        return tuple(map(self._statement, body))

    def _statement(self, statement: Statement) -> Statement:
        if isinstance(statement, Let):
            return replace(statement, value=self.value(statement.value))
        if isinstance(statement, Declare):
            return replace(
                statement, variable=self._variable(statement.variable), value=self.value(statement.value)
            )
        if isinstance(statement, Assign):
            pairs = tuple((self._variable(target), self.value(value)) for target, value in statement.pairs)
            return replace(statement, pairs=pairs)
        assert isinstance(statement, If | While)
        statement = statement.with_bodies(self.body)
        return replace(statement, condition=self.value(statement.condition))


def rebuilt(atom: Atom, *operands: Value) -> Value:
    match atom.operator:
        case Operator.VARIABLE:
            return variable(str(atom.detail), atom.kind, atom.spread)
        case Operator.GIVEN:
            return scalar_of(atom)
        case Operator.LOAD:
            return load(source_of(atom), operands[:-1], operands[-1])
        case Operator.NAMED:
            return named(operands[0], str(atom.detail))
        case Operator.ASSUMED:
            return assumed(operands[0], atom.low, atom.high, atom.bits)
        case Operator.CONVERT:
            return convert(operands[0], atom.kind)
        case Operator.SELECT:
            return select(*operands)
        case Operator.ENCODE:
            return DTYPES[str(atom.detail)].encode(operands[0])
        case Operator.DECODE:
            return DTYPES[str(atom.detail)].decode(operands[0])
    return apply(atom.operator, *operands)


def whole_window(buffer: Buffer) -> Window:
    return Window(buffer, buffer.shape, Spot(axis_indices(buffer.shape), True))


def whole_element(buffer: Buffer) -> Scalar:
    """What an operation of the array's own shape reads of it, element for element."""
    value = load(Source(buffer, None), axis_indices(buffer.shape), True)
    assert isinstance(value, Scalar)
    return value


def spot_in(window: Window, *index: Value) -> Spot:
    return Instance(dict(zip(axis_indices(window.shape), index, strict=True))).spot(window.spot)
