"""Turns each tile operation into what one thread does for each of its shares."""

from collections.abc import Sequence
from dataclasses import replace

from simt.lang.ir.arithmetic import apply, both, convert
from simt.lang.ir.elements import Instance, element_atoms, whole_element
from simt.lang.ir.integers import assumed
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import Fragments, WordMapping
from simt.lang.ir.statements import (
    Assign,
    Body,
    Braces,
    Declare,
    Formula,
    If,
    Let,
    MatrixProduct,
    Reduction,
    Routine,
    Spot,
    Statement,
    Store,
    TileAssign,
    While,
    axis_indices,
    rewritten,
    step_index,
    total_of,
    walk,
)
from simt.lang.ir.values import Index, Operator, Scalar, Spread, Value, kind_of, node, variable
from simt.lang.passes.edges import with_fresh_starts, without_edges
from simt.lang.passes.fragments import TensorProduct, within
from simt.lang.passes.pressure import strip_length
from simt.lang.passes.products import is_on_tensor_cores

_UNROLLED_STEPS = 16  # of a fold, over all of a thread's elements
_CHECKED_STRIP = 4  # elements that are each checked against an edge, which takes registers
_SHORT_PRODUCT = 32  # steps; a longer one is unrolled, and has many addresses


def _addend(element: Formula) -> Value | None:
    """The x of an element that is x + the product."""
    total, atom = total_of("f32"), element.value.atom if isinstance(element.value, Scalar) else None
    if not atom or atom.operator not in (Operator.ADD, Operator.FMA) or total not in atom.operands:
        return None
    if atom.operator is Operator.FMA:
        addend = apply(Operator.MUL, *atom.operands[:2]) if atom.operands[2] == total else total
    else:
        addend = atom.operands[atom.operands[0] == total]
    lets = [each.value for each in element.statements if isinstance(each, Let)]
    is_apart = len(lets) == len(element.statements) and total.atom not in {*element_atoms([addend, *lets])}
    return addend if is_apart else None


class _Share:
    """The statements of one share of an operation."""

    def __init__(self, kernel: KernelIr, operation: TileAssign, number: Value) -> None:
        assert operation.mapping
        self._kernel, self._operation, self._place, self._number = kernel, operation, operation.place, number
        self._axes, shape = axis_indices(operation.target.shape), operation.target.shape
        indices = operation.mapping.indices(number)
        ragged = operation.mapping.ragged_axes if isinstance(operation.mapping, Fragments) else ()
        # An element past the edge is computed as the last one is, and is not stored.
        self._indices = [
            tuple(within(at, shape[axis]) if axis in ragged else at for axis, at in enumerate(index))
            for index in indices
        ]
        self._exists = [
            both(*(apply(Operator.LT, index[axis], shape[axis]) for axis in ragged)) for index in indices
        ]
        self._body: list[Statement] = []

    def statements(self, *, is_checked: bool) -> Body:
        operation, formula = self._operation, self._operation.element
        totals: Sequence[Value] = [0] * len(self._indices)
        if is_on_tensor_cores(operation):
            totals, formula = self._on_tensor_cores()
        elif operation.fold:
            totals = self._folded(operation.fold)
        if registers := self._kernel.registers.get(operation.target.buffer):
            values = [self._compute(self._element(*each), formula) for each in enumerate(totals)]
            return (*self._body, Assign(tuple(zip(registers, values, strict=True)), place=self._place))
        numbered, length = (
            list(enumerate(totals)),
            strip_length(operation, formula, len(totals), self._kernel.block.core),
        )
        length = min(length, _CHECKED_STRIP) if is_checked else length
        self._store(formula, numbered[:length])
        for first in range(length, len(totals), length):
            self._body.append(Routine("simt::next_strip", place=self._place))
            self._store(formula, [(n, _held_back(total)) for n, total in numbered[first : first + length]])
        return tuple(self._body)

    def _store(self, formula: Formula, strip: Sequence[tuple[int, Value]]) -> None:
        """All loads come before all stores, so that they overlap, and those that repeat are made once."""
        operation = self._operation
        # The loads of a copy of 16-bit elements are left to the store, which pairs them up.
        is_copy = (
            operation.target.buffer.dtype.size == 2
            and not formula.statements
            and _is(formula.value, Operator.LOAD)
        )
        stored = []
        for number, total in strip:
            element, exists = self._element(number, total), self._exists[number]
            spot = element.spot(operation.target.spot)
            if exists is not False:
                value = element.value(formula.value) if is_copy else self._compute(element, formula)
                stored.append((Spot(spot.index, both(spot.inside, exists)), value))
        self._body.append(Store(operation.target.buffer, tuple(stored), place=self._place))

    def _element(self, number: int, total: Value) -> Instance:
        held = {
            whole_element(tile): own[number]
            for tile, own in self._kernel.registers.items()
            if number < len(own)
        }
        indices = dict(zip(self._axes, self._indices[number], strict=True))
        return Instance({**indices, **held, total_of(kind_of(total)): total})

    def _on_tensor_cores(self) -> tuple[list[Scalar], Formula]:
        """The totals, and what is left to do. The cores add to their registers, so `x +` is free."""
        element, addend = self._operation.element, _addend(self._operation.element)
        if _is(element.value, Operator.FMA) and self._operation.target.buffer not in self._kernel.registers:
            addend = None  # every warp would load and scale at once, while the cores stand idle
        totals = [variable("total", "f32", Spread.LANE) for _ in self._indices]
        for number, total in enumerate(totals):
            start = (
                0.0
                if addend is None
                else self._compute(self._element(number, 0), element._replace(value=addend))
            )
            # clang would keep one constant for all an outer loop's trips, and spill it around each product.
            start = start if isinstance(start, Scalar) else node(Operator.FRESH, "f32", start)
            self._body.append(Declare(total, start, place=self._place))
        TensorProduct(self._kernel, self._operation, self._number, self._body).add_to(totals)
        return totals, element if addend is None else Formula((), total_of("f32"))

    def _compute(self, element: Instance, formula: Formula) -> Value:
        self._body += element.body(formula.statements)
        self._body.append(Let(value := element.value(formula.value), place=self._place))
        return value

    def _term(self, formula: Formula, index: Index, length: int, step: Value) -> Value:
        return self._compute(
            Instance({**dict(zip(self._axes, index, strict=True)), step_index(length): step}), formula
        )

    def _folded(self, fold: Reduction | MatrixProduct) -> list[Scalar]:
        counter, place = variable("k", "i32", Spread.BLOCK), self._place
        totals = [
            replace(variable("total", kind_of(fold.start), Spread.LANE), is_typed=True) for _ in self._indices
        ]
        self._body += (
            *(Declare(total, fold.start, place=place) for total in totals),
            Declare(counter, 0, place=place),
        )
        start, step = len(self._body), assumed(counter, 0, fold.length - 1)
        pairs = [(counter, counter + 1)]
        for index, total in zip(self._indices, totals, strict=True):
            if isinstance(fold, Reduction):
                value = apply(fold.operator, total, self._term(fold.term, index, fold.length, step))
            else:
                factors = (self._term(side, index, fold.length, step) for side in (fold.left, fold.right))
                value = apply(
                    Operator.ADD, total, apply(Operator.MUL, *(convert(each, total.kind) for each in factors))
                )
            pairs.append((total, value))
        body, unroll = (
            (*self._body[start:], Assign(tuple(pairs), place=place)),
            max(1, _UNROLLED_STEPS // len(totals)),
        )
        is_left = apply(Operator.LT, counter, fold.length)
        self._body[start:] = [While((), is_left, body, Spread.BLOCK, unroll, place=place)]
        return totals


def _held_back(total: Value) -> Value:
    """Or clang would start on it before the last strip is stored."""
    return node(Operator.FRESH, "f32", total) if kind_of(total) == "f32" else total


def _is(value: Value, operator: Operator) -> bool:
    return isinstance(value, Scalar) and value.atom is not None and value.atom.operator is operator


def _distributed(
    kernel: KernelIr, operation: TileAssign, *, keeps_addresses: bool = False, is_checked: bool = False
) -> Statement:
    block, mapping, group = kernel.block, operation.mapping, operation.group
    assert mapping
    warps = mapping.warps if isinstance(mapping, Fragments) and mapping.warps else group.warps
    shares, threads, place = mapping.shares, warps * block.lanes, operation.place
    # Where shares come in whole warps, a warp's lanes agree on whether there is another.
    counter = variable("share", "i32", Spread.LANE if shares % block.lanes else Spread.WARP)
    thread = block.thread(group)
    if isinstance(mapping, WordMapping):
        thread = mapping.first_share(thread, threads)
    first = Declare(counter, thread if keeps_addresses else node(Operator.FRESH, "i32", thread), place=place)
    number, body = counter, Body()
    if is_checked:
        body, operation = with_fresh_starts(operation)
        body += (Let(number := node(Operator.FRESH, "i32", counter), place=place),)
    share = _Share(kernel, operation, assumed(number, 0, shares - 1, spread=Spread.LANE))
    body += share.statements(is_checked=is_checked)
    is_left = apply(Operator.LT, counter, shares)
    if shares > threads:
        body = (*body, Assign(((counter, counter + threads),), place=place))
        body = (While((), is_left, body, counter.spread, place=place),)
        if warps < group.warps:
            body = (If(apply(Operator.LT, block.warp(group), warps), body, place=place),)
    elif shares < group.warps * block.lanes:
        body = (If(is_left, body, place=place),)
    return Braces((first, *body), place=place)


def _in_tight_loops(kernel: KernelIr) -> set[int]:
    """By id, the operations in loops of two copies and a short product. Their addresses fit in registers."""
    loops = [each.body for each in walk(kernel.body) if isinstance(each, While)]
    inside = ([each for each in walk(body) if isinstance(each, TileAssign)] for body in loops)

    def is_tight(operations: list[TileAssign]) -> bool:
        is_short = all(not each.fold or each.fold.length <= _SHORT_PRODUCT for each in operations)
        copies = sum(isinstance(each.mapping, WordMapping) for each in operations)
        return is_short and copies == 2 and len(operations) == 3

    return {id(each) for operations in filter(is_tight, inside) for each in operations}


def distribute(kernel: KernelIr) -> KernelIr:
    tight = _in_tight_loops(kernel)

    def lowered(statement: Statement) -> Statement:
        if not isinstance(statement, TileAssign):
            return statement
        is_tight, mapping = id(statement) in tight, statement.mapping
        if not isinstance(mapping, WordMapping | Fragments) or not (forms := without_edges(statement)):
            return _distributed(kernel, statement, keeps_addresses=is_tight)
        is_inside, unchecked = forms
        whole = _distributed(kernel, unchecked)
        return If(
            is_inside, (whole,), (_distributed(kernel, statement, is_checked=True),), place=statement.place
        )

    return replace(kernel, body=rewritten(kernel.body, lowered))
