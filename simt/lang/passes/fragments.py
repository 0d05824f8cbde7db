"""What a warp does to add a product to its sums on the tensor cores."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from simt.lang.ir.arithmetic import apply, held_as, select
from simt.lang.ir.buffers import packed, source_of
from simt.lang.ir.elements import Instance
from simt.lang.ir.integers import assumed, bit_and, floor_divide, modulo
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import FRAGMENT_REGISTERS, WGMMA_DEPTH, WGMMA_SIZE, Fragments
from simt.lang.ir.statements import (
    Assign,
    Declare,
    Let,
    MatrixProduct,
    Pointer,
    Routine,
    Spot,
    Statement,
    Store,
    TensorBlocks,
    TensorStep,
    TileAssign,
    While,
    axis_indices,
    step_index,
)
from simt.lang.ir.values import Operator, Scalar, Spread, Value, atoms_of, bounds, variable
from simt.lang.passes.products import half_bits, read_in_place, wgmma_offset

_QUEUED_WGMMAS = 4  # before a wait; each takes two registers for its addresses
_UNROLLED_FP16_STEPS = 8

Pairs = list[tuple[Scalar, Value]]


class TensorProduct:
    def __init__(self, kernel: KernelIr, operation: TileAssign, share: Value, body: list[Statement]) -> None:
        assert isinstance(operation.fold, MatrixProduct)
        assert isinstance(operation.mapping, Fragments)
        self._kernel, self._operation, self._place = kernel, operation, operation.place
        self._product, self._mapping, self._share, self._body = operation.fold, operation.mapping, share, body
        self._takes_halves = kernel.block.config["tensor.input"] == "fp16"

    def add_to(self, totals: Sequence[Scalar]) -> None:
        """A last step that is not whole is filled with zeros."""
        length, unroll = self._product.length, 1
        if self._mapping.is_wgmma:
            whole, in_place = length // WGMMA_DEPTH, all(map(self._lies_ready, (0, 1)))
            count = max(n for n in range(1, _QUEUED_WGMMAS + 1) if whole % n == 0) if in_place else 1
            depth, step = count * WGMMA_DEPTH, partial(self._wgmma, totals, count)
        else:
            self._body += (Let(each, place=self._place) for each in self._mapping.operand_lines(self._share))
            depth, step = FRAGMENT_REGISTERS * (2 if self._takes_halves else 1), partial(self._hmma, totals)
            unroll = _UNROLLED_FP16_STEPS if self._takes_halves else 1
        self._repeat(length // depth, depth, step, unroll)
        if length % depth:
            self._body.append(Assign(tuple(step(length - length % depth)), place=self._place))

    def _repeat(self, trips: int, stride: int, step: Callable[[Value], Pairs], unroll: int = 1) -> None:
        if not trips:
            return
        counter, place = variable("k", "i32", Spread.BLOCK), self._place
        self._body.append(Declare(counter, 0, place=place))
        start = len(self._body)
        pairs = step(assumed(counter, 0, (trips - 1) * stride, -(stride & -stride)))
        body = (*self._body[start:], Assign(((counter, counter + stride), *pairs), place=place))
        is_left = apply(Operator.LT, counter, trips * stride)
        self._body[start:] = [While((), is_left, body, Spread.BLOCK, unroll, place=place)]

    def _element(self, axis: int, line: Value, k: Value) -> Value:
        """Of the operand along this axis of the result: a float, or an fp16 number's bits."""
        length, shape = self._product.length, self._operation.target.shape
        if (is_inside := apply(Operator.LT, k, length)) is False:
            return 0 if self._takes_halves else 0.0
        side = (self._product.left, self._product.right)[axis]
        line = within(line, shape[axis]) if axis in self._mapping.ragged_axes else line
        indices = {axis_indices(shape)[axis]: line, step_index(length): within(k, length)}
        element = Instance(indices, opens_sums=self._takes_halves)
        self._body += element.body(side.statements)
        bits = half_bits(side.value) if self._takes_halves else None
        value = element.value(side.value if bits is None else bits)
        return value if is_inside is True else select(is_inside, value, 0)

    def _register(self, axis: int, line: Value, k: Value) -> Value:
        """It holds step k, and in fp16 the next too."""
        value = self._element(axis, line, k)
        if self._takes_halves:
            value = packed(value, self._element(axis, line, k + 1), self._kernel.placed)
        else:
            value = held_as(value, "f32")
        self._body.append(Let(value, place=self._place))
        return value

    def _hmma(self, totals: Sequence[Scalar], first: Value) -> Pairs:
        mapping, stride = self._mapping, 2 if self._takes_halves else 1
        (row, column), axes = mapping.operand_lines(self._share), mapping.operand_axes

        def fragment(axis: int, line: Value) -> tuple[Value, ...]:
            return tuple(self._register(axis, line, first + stride * e) for e in range(FRAGMENT_REGISTERS))

        left, pairs = fragment(axes[0], row), Pairs()
        for part in range(mapping.width):
            right = fragment(axes[1], column + part * mapping.size)
            sums = tuple(totals[part * FRAGMENT_REGISTERS :][:FRAGMENT_REGISTERS])
            results = tuple(variable("sum", "f32", Spread.LANE) for _ in sums)
            self._body.append(TensorStep(results, sums, left, right, part, place=self._place))
            pairs += zip(sums, results, strict=True)
        return pairs

    def _lies_ready(self, axis: int) -> bool:
        return read_in_place(self._kernel, self._operation, axis) is not None

    def _wgmma(self, totals: Sequence[Scalar], count: int, first: Value) -> Pairs:
        mapping = self._mapping
        sides = zip(mapping.operand_axes, mapping.corner(self._share), strict=True)
        left, right = (
            [*self._in_place(axis, line, first, count)]
            if self._lies_ready(axis)
            else [self._arranged(axis, line, first)]
            for axis, line in sides
        )
        if mapping.scratch:
            self._body.append(Routine("simt_fence", place=self._place))
        results = tuple(variable("sum", "f32", Spread.LANE) for _ in totals)
        self._body.append(TensorBlocks(results, tuple(totals), tuple(left), tuple(right), place=self._place))
        return list(zip(totals, results, strict=True))

    def _in_place(self, axis: int, line: Value, first: Value, count: int) -> Iterator[Pointer]:
        for step in range(count):
            atom = next(atoms_of([self._element(axis, line, first + step * WGMMA_DEPTH)]))
            yield Pointer(source_of(atom).buffer, atom.operands[:-1])

    def _arranged(self, axis: int, line: Value, first: Value) -> Pointer:
        """The warp copies a block of the operand to a place of its own, two lines at a time."""
        scratch, lanes = self._mapping.scratch, self._mapping.lanes
        assert scratch
        warp, lane = self._kernel.block.warp(self._operation.group), modulo(self._share, lanes)
        k = bit_and(lane, 3) * 2

        def two_lines(at: Value) -> Pairs:
            at += floor_divide(lane, 4)
            words = tuple(
                (
                    Spot((warp, axis, floor_divide(wgmma_offset(at, k, run), 2)), True),
                    self._register(axis, line + at, first + 8 * run + k),
                )
                for run in range(WGMMA_DEPTH // 8)
            )
            self._body.append(Store(scratch, words, place=self._place))
            return []

        self._repeat(WGMMA_SIZE // 2, 2, two_lines, 2)
        return Pointer(scratch, (warp, axis, 0))


def within(index: Value, size: int) -> Value:
    """The index, or the last one in place of any that is past it."""
    return index if bounds(index)[1] < size else apply(Operator.MIN, index, size - 1)
