"""Turns each tile operation into what one thread does for each of its shares."""

from collections.abc import Sequence
from dataclasses import replace

from simt.lang.ir.arithmetic import apply, convert, held_as
from simt.lang.ir.elements import Instance
from simt.lang.ir.integers import assumed
from simt.lang.ir.kernel import BlockShape, KernelIr
from simt.lang.ir.mappings import FRAGMENT_REGISTERS, Fragments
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
    Statement,
    Store,
    TensorStep,
    TileAssign,
    While,
    axis_indices,
    rewritten,
    step_index,
    total_of,
)
from simt.lang.ir.values import Index, Operator, Scalar, Spread, Value, kind_of, node, variable

_UNROLLED_STEPS = 16  # of a fold, over all of a thread's elements


class _Share:
    """The statements of one share of an operation."""

    def __init__(self, operation: TileAssign, number: Value) -> None:
        assert operation.mapping
        self._operation, self._place, self._number = operation, operation.place, number
        self._axes = axis_indices(operation.target.shape)
        self._indices = operation.mapping.indices(number)
        self._body: list[Statement] = []

    def statements(self) -> Body:
        """All loads come before all stores, so that they overlap, and those that repeat are made once."""
        operation, fold = self._operation, self._operation.fold
        totals: Sequence[Value] = [0] * len(self._indices)
        if isinstance(fold, MatrixProduct) and isinstance(operation.mapping, Fragments):
            totals = self._on_tensor_cores(fold, operation.mapping)
        elif fold:
            totals = self._folded(fold)
        values = []
        for index, total in zip(self._indices, totals, strict=True):
            element = Instance({**dict(zip(self._axes, index, strict=True)), total_of(kind_of(total)): total})
            values.append((element.spot(operation.target.spot), self._compute(element, operation.element)))
        return (*self._body, Store(operation.target.buffer, tuple(values), place=self._place))

    def _compute(self, element: Instance, formula: Formula) -> Value:
        self._body += element.body(formula.statements)
        self._body.append(Let(value := element.value(formula.value), place=self._place))
        return value

    def _term(self, formula: Formula, index: Index, length: int, step: Value) -> Value:
        return self._compute(
            Instance({**dict(zip(self._axes, index, strict=True)), step_index(length): step}), formula
        )

    def _begin_loop(self, fold: Reduction | MatrixProduct) -> tuple[Scalar, list[Scalar], int]:
        step = variable("k", "i32", Spread.BLOCK)
        totals = [
            replace(variable("total", kind_of(fold.start), Spread.LANE), is_typed=True) for _ in self._indices
        ]
        # clang would keep one constant for all the trips of an outer loop, and spill it around each product.
        start = (
            node(Operator.FRESH, "f32", fold.start)
            if isinstance(self._operation.mapping, Fragments)
            else fold.start
        )
        self._body += (Declare(total, start, place=self._place) for total in totals)
        self._body.append(Declare(step, 0, place=self._place))
        return step, totals, len(self._body)

    def _end_loop(self, start: int, condition: Value, pairs: list[tuple[Scalar, Value]], unroll: int) -> None:
        body = (*self._body[start:], Assign(tuple(pairs), place=self._place))
        self._body[start:] = [While((), condition, body, Spread.BLOCK, unroll, place=self._place)]

    def _folded(self, fold: Reduction | MatrixProduct) -> list[Scalar]:
        counter, totals, start = self._begin_loop(fold)
        step, pairs = assumed(counter, 0, fold.length - 1), [(counter, counter + 1)]
        for index, total in zip(self._indices, totals, strict=True):
            if isinstance(fold, Reduction):
                value = apply(fold.operator, total, self._term(fold.term, index, fold.length, step))
            else:
                factors = (self._term(side, index, fold.length, step) for side in (fold.left, fold.right))
                value = apply(
                    Operator.ADD, total, apply(Operator.MUL, *(convert(each, total.kind) for each in factors))
                )
            pairs.append((total, value))
        unroll = max(1, _UNROLLED_STEPS // len(totals))
        self._end_loop(start, apply(Operator.LT, counter, fold.length), pairs, unroll)
        return totals

    def _on_tensor_cores(self, product: MatrixProduct, mapping: Fragments) -> list[Scalar]:
        row, column = mapping.operand_origin(self._number)
        self._body += (Let(value, place=self._place) for value in (row, column))
        counter, totals, start = self._begin_loop(product)
        first = assumed(counter, 0, product.length - FRAGMENT_REGISTERS, -FRAGMENT_REGISTERS)

        def fragment(side: Formula, index: Index) -> tuple[Value, ...]:
            terms = (self._term(side, index, product.length, first + e) for e in range(FRAGMENT_REGISTERS))
            return tuple(held_as(term, "f32") for term in terms)

        left, pairs = fragment(product.left, (row, column)), [(counter, counter + FRAGMENT_REGISTERS)]
        for part in range(mapping.width):
            right = fragment(product.right, (row, column + part * mapping.size))
            sums = tuple(totals[part * FRAGMENT_REGISTERS :][:FRAGMENT_REGISTERS])
            results = tuple(variable("sum", "f32", Spread.LANE) for _ in sums)
            self._body.append(TensorStep(results, sums, left, right, part, place=self._place))
            pairs += zip(sums, results, strict=True)
        self._end_loop(start, apply(Operator.LT, counter, product.length), pairs, 1)
        return totals


def _distributed(block: BlockShape, operation: TileAssign) -> Statement:
    assert operation.mapping
    shares, threads, place = operation.mapping.shares, operation.group.warps * block.lanes, operation.place
    # Where shares come in whole warps, a warp's lanes agree on whether there is another.
    counter = variable("share", "i32", Spread.LANE if shares % block.lanes else Spread.WARP)
    first = Declare(counter, node(Operator.FRESH, "i32", block.thread(operation.group)), place=place)
    body = _Share(operation, assumed(counter, 0, shares - 1, spread=Spread.LANE)).statements()
    is_left = apply(Operator.LT, counter, shares)
    if shares > threads:
        body = (*body, Assign(((counter, counter + threads),), place=place))
        body = (While((), is_left, body, counter.spread, place=place),)
    elif shares < threads:
        body = (If(is_left, body, place=place),)
    return Braces((first, *body), place=place)


def distribute(kernel: KernelIr) -> KernelIr:
    def lowered(statement: Statement) -> Statement:
        return _distributed(kernel.block, statement) if isinstance(statement, TileAssign) else statement

    return replace(kernel, body=rewritten(kernel.body, lowered))
