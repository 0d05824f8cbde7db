"""Chooses which thread computes which elements of each tile operation. The cut follows the layout."""

import math
from dataclasses import replace

from simt.lang.ir.elements import axis_along, reads_of
from simt.lang.ir.kernel import BlockShape, KernelIr
from simt.lang.ir.mappings import FRAGMENT_REGISTERS, FRAGMENT_SIZES, Fragments, Strips, ThreadMapping
from simt.lang.ir.statements import MatrixProduct, Statement, TileAssign, axis_indices, rewritten

_MOST_ELEMENTS = 8  # of a thread at a time: a cache line, and few enough to stay in registers


def fits_tensor_cores(block: BlockShape, operation: TileAssign) -> bool:
    config, fold, size = block.config, operation.fold, FRAGMENT_SIZES.get(block.lanes)
    if not (size and config["tensor.style"] == "hmma" and config["tensor.input"] == "fp32"):
        return False
    if not isinstance(fold, MatrixProduct) or not isinstance(fold.start, float):
        return False
    return not (any(each % size for each in operation.target.shape) or fold.length % FRAGMENT_REGISTERS)


def _fragments(lanes: int, operation: TileAssign, *, multiplies: bool) -> Fragments:
    shape, threads = operation.target.shape, operation.group.warps * lanes
    is_wide = shape[1] % (2 * FRAGMENT_SIZES[lanes]) == 0 and shape[0] * shape[1] >= 16 * threads
    return Fragments(shape, lanes, 2 if is_wide else 1, multiplies)


def _choose(kernel: KernelIr, operation: TileAssign) -> ThreadMapping:
    target, lanes = operation.target, kernel.block.lanes
    shape = target.shape
    if fits_tensor_cores(kernel.block, operation):
        return _fragments(lanes, operation, multiplies=True)

    # The first shared tile that is not broadcast leads. A narrow target does, so as to fill words.
    uses = [
        (buffer, [axis_along(index, moving) for moving in axis_indices(shape)])
        for buffer, index in ((target.buffer, target.spot.index), *reads_of(operation.element))
    ]
    whole = [use for use in uses if use[0].is_shared and None not in use[1]]
    leader, axes = whole[0] if whole and target.buffer.dtype.size == 4 else uses[0]
    placed = kernel.placed(leader)
    is_squares = len(shape) == 2 and not (shape[0] % 8 or shape[1] % 8) and axes[1] == placed.minor_axis
    if placed.layout == "accumulator" and lanes == 8 and is_squares and not operation.fold:
        return _fragments(lanes, operation, multiplies=False)
    axis = max((axis for axis, own in enumerate(axes) if own == placed.minor_axis), default=len(shape) - 1)
    run = math.gcd(4 // target.buffer.dtype.size, shape[axis])
    runs, steps = shape[axis] // run, shape[1 - axis] if len(shape) == 2 else 1
    depths, threads = range(1, _MOST_ELEMENTS // run + 1), operation.group.warps * lanes
    depth = max(d for d in depths if steps % d == 0 and (d == 1 or runs * steps // d >= threads))
    return Strips(shape, axis, run, depth)


def map_operations(kernel: KernelIr) -> KernelIr:
    def mapped(statement: Statement) -> Statement:
        return (
            replace(statement, mapping=_choose(kernel, statement))
            if isinstance(statement, TileAssign)
            else statement
        )

    return replace(kernel, body=rewritten(kernel.body, mapped))
