"""Turns commands for Gemmini into calls of the SDK, now that the tiles have their layouts."""

from dataclasses import replace
from functools import partial

from simt.lang.ir.arithmetic import apply
from simt.lang.ir.elements import spot_in
from simt.lang.ir.kernel import BlockShape, KernelIr
from simt.lang.ir.statements import (
    If,
    Pointer,
    Routine,
    Statement,
    UnitCommand,
    UnitCopy,
    UnitProduct,
    Window,
    rewritten,
    walk,
)
from simt.lang.ir.values import Operator, Scalar, Spread, atoms_of, bits_of
from simt.support.errors import SimtError
from simt.target.gemmini import GemminiSpec

_KEPT_STRIDES = 2  # the load states that a loop can use


def pointer_to(window: Window) -> Pointer:
    return Pointer(window.buffer, spot_in(window, 0, 0).index)


class _Commander:
    def __init__(self, kernel: KernelIr, unit: GemminiSpec) -> None:
        self._kernel, self._unit = kernel, unit
        self.strides: list[int] = []  # that the load states keep, in bytes

    def lowered(self, statement: Statement) -> Statement:
        try:
            if isinstance(statement, UnitCopy):
                return self._copy(statement)
            if isinstance(statement, UnitProduct):
                return self._product(statement)
        except SimtError as error:
            raise SimtError(error.cause, str(statement.place), error.cure) from None
        return (
            Routine("simt::async::wait", place=statement.place)
            if isinstance(statement, UnitCommand)
            else statement
        )

    def _product(self, product: UnitProduct) -> Routine:
        dim = self._unit.dim
        for window, _ in product.windows():
            if self._kernel.placed(window.buffer).layout != "blocked":
                cause = f"the array needs '{window.buffer.name}' in blocks of {dim} x {dim}"
                raise SimtError(cause, cure="declare it with no pad, and with layout='blocked' or no layout")
            self._check_shared_side(window, "async_matmul")
        turns_left, turns_right = product.transposes
        rows, depth = product.left.shape[:: -1 if turns_left else 1]
        columns = product.right.shape[0 if turns_right else 1]
        tiles = (
            pointer_to(product.left),
            pointer_to(product.right),
            product.result and pointer_to(product.result),
        )
        form = (rows, columns, depth, turns_left + 2 * turns_right, int(product.result is not None))
        return Routine(
            "simt::async::matmul", (*tiles, product.accumulate, product.scale), form, place=product.place
        )

    def _copy(self, copy: UnitCopy) -> Routine:
        """One loop if a loop can do it, and single commands if not."""
        unit, near, rows, place = self._unit, copy.near, copy.rows, copy.place
        self._check_shared_side(near, "async_copy")
        stride, is_blocked = self._row_stride(copy.far), self._kernel.placed(near.buffer).layout == "blocked"
        size = near.buffer.dtype.size
        pieces, pitch = ((near.shape[1] + pad) * size // unit.row_bytes for pad in (0, near.buffer.pad))
        there, here = pointer_to(copy.far), pointer_to(near)
        if copy.loads and is_blocked and (state := self._load_state(stride)) is not None:
            arguments = (there, stride // unit.element.size, here, rows, pieces)
            return Routine("simt::async::load_blocks", arguments, (state,), place=place)
        # A plain row of DIM pieces lies as a block does, so such a tile is a matrix one block wide.
        is_block_a_row = pieces == pitch == unit.dim and stride % unit.row_bytes == 0 and not is_blocked
        if copy.loads and is_block_a_row and (state := self._load_state(unit.row_bytes)) is not None:
            arguments = (there, stride // unit.row_bytes, here, rows * unit.dim, 1)
            return Routine("simt::async::load_blocks", arguments, (state,), place=place)
        arguments = (there, stride, here, rows, pieces)
        if is_blocked:
            return Routine("simt::async::move_blocks", arguments, (int(copy.loads),), place=place)
        return Routine("simt::async::move_rows", (*arguments, pitch), (int(copy.loads),), place=place)

    def _load_state(self, stride: int) -> int | None:
        if stride not in self.strides and len(self.strides) < _KEPT_STRIDES:
            self.strides.append(stride)
        return self.strides.index(stride) if stride in self.strides else None

    def _check_shared_side(self, window: Window, what: str) -> None:
        unit, buffer, (rows, columns) = self._unit, window.buffer, window.shape
        name, layout, size = buffer.name, self._kernel.placed(buffer).layout, buffer.dtype.size
        if layout not in ("row", "blocked"):
            cause = f"the DMA moves whole rows, so it cannot keep '{buffer.name}' in the {layout} layout"
            raise SimtError(cause, cure="declare it with layout='row' or layout='blocked'")
        if any(count * size % unit.row_bytes for count in (columns, buffer.pad)):
            cause = f"the unit moves {unit.row_bytes} bytes at a time, which do not make up a row of '{name}'"
            raise SimtError(cause, cure=f"make its width and pad multiples of {unit.row_bytes // size}")
        first, last = spot_in(window, 0, 0), spot_in(window, rows - 1, columns - 1)
        spans = [end - start for start, end in zip(first.index, last.index, strict=True)]
        is_run = spans == [*[0] * (len(spans) - 2), rows - 1, buffer.shape[-1] - 1]
        step = unit.dim if layout == "blocked" else 1
        if (
            not is_run
            or first.inside is not True
            or last.inside is not True
            or bits_of(first.index[-2]) % step
        ):
            start = f", from a multiple of {step}" if step > 1 else ""
            cause = f"{what} needs whole rows of '{name}' that follow each other{start}, and surely lie in it"
            raise SimtError(cause, cure="give each buffer a place on a first axis, as in tiles[stage]")

    def _row_stride(self, far: Window) -> int:
        """In bytes."""
        name, size, placed = far.buffer.name, far.buffer.dtype.size, self._kernel.placed(far.buffer)
        start, right, below = (placed.offset(spot_in(far, *at).index) for at in ((0, 0), (0, 1), (1, 0)))
        if right - start != 1:
            cause = f"the DMA cannot transpose or gather: a row must be neighbours in '{name}'"
            raise SimtError(cause, cure="copy it as it lies, and use .T on the shared tile")
        stride = int(below - start)
        if (bits_of(start) | stride) * size % self._unit.element.size:
            cause = f"the DMA moves whole words, but a row of '{name}' may start inside one"
            raise SimtError(cause, cure="give the array an even last size, and start at an even column")
        return stride * size


def _in_senders_warp(block: BlockShape, statement: Statement) -> Statement:
    """The other warps then pass by the sending thread's branch without a split."""
    if not isinstance(statement, If) or not any(isinstance(each, UnitCommand) for each in statement.then):
        return statement
    is_sender = statement.condition.atom if isinstance(statement.condition, Scalar) else None
    if not is_sender or is_sender.operator is not Operator.EQ or is_sender.spread != Spread.LANE:
        return statement
    thread = next(atoms_of(is_sender.operands))  # of its group, whose first is the least that it can be
    is_its_warp = apply(Operator.EQ, block.warp(block.group), thread.low // block.lanes)
    return If(is_its_warp, (statement,), place=statement.place)


def command_unit(kernel: KernelIr) -> KernelIr:
    if not kernel.block.unit or not any(isinstance(each, UnitCommand) for each in walk(kernel.body)):
        return kernel
    commander = _Commander(kernel, kernel.block.unit)
    body = rewritten(rewritten(kernel.body, partial(_in_senders_warp, kernel.block)), commander.lowered)
    strides = (*commander.strides, 0, 0)[:_KEPT_STRIDES]
    return replace(kernel, body=body, set_up=(Routine("simt::async::set_up", strides, place=kernel.place),))
