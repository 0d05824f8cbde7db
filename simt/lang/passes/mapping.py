"""Chooses which thread computes which elements of each tile operation. The cut follows the layout."""

import math
from dataclasses import replace

from simt.lang.ir.buffers import I32, Buffer, BufferRole, Placement
from simt.lang.ir.elements import axis_along, reads_of
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import (
    HMMA_SIZES,
    WGMMA_DEPTH,
    WGMMA_SIZE,
    Fragments,
    Strips,
    ThreadMapping,
    WordMapping,
)
from simt.lang.ir.statements import Statement, TileAssign, WarpGroup, axis_indices, rewritten, walk
from simt.lang.passes.pressure import needs_all_registers
from simt.lang.passes.products import fits_tensor_cores, read_in_place
from simt.target.addresses import SHARED_BASE

_MOST_ELEMENTS = 8  # of a thread at a time: a cache line, and few enough to stay in registers
_SMALL_COPY_WARPS = 16
_BLOCK_WORDS = WGMMA_SIZE * WGMMA_DEPTH // 2


def _fragments(kernel: KernelIr, operation: TileAssign, *, multiplies: bool) -> Fragments:
    shape, lanes = operation.target.shape, kernel.block.lanes
    if kernel.block.geometry.has_wgmma:
        return Fragments(shape, lanes, 1, multiplies, is_wgmma=True, is_turned=True)
    threads, squares_across = operation.group.warps * lanes, -(-shape[1] // HMMA_SIZES[lanes])
    is_wide = squares_across % 2 == 0 and shape[0] * shape[1] >= 16 * threads
    return Fragments(shape, lanes, 2 if is_wide else 1, multiplies)


def _words(kernel: KernelIr, operation: TileAssign, step_axis: int) -> WordMapping | None:
    """A warp takes as much of a row as it can, or several cores would each fetch its cache lines."""
    shape, lanes = operation.target.shape, kernel.block.lanes
    single = WordMapping(shape, lanes, step_axis, kernel.block.geometry.operand_block[1])
    (height, width), threads = single.patch, operation.group.warps * lanes
    if shape[0] % height or shape[1] % width:
        return None
    most = _MOST_ELEMENTS if step_axis else _MOST_ELEMENTS // 2  # a word down a column takes two loads
    repeats = max(n for n in range(1, most + 1) if shape[1] % (n * width) == 0)
    # Small copies of a left and a right operand go to different warps, and so run side by side.
    words, first = replace(single, repeats=repeats), _SMALL_COPY_WARPS * step_axis
    return replace(words, first_warp=first) if first * lanes + words.shares <= threads else words


def _needs_scratch(kernel: KernelIr, operation: TileAssign) -> bool:
    if not (kernel.block.geometry.has_wgmma and fits_tensor_cores(kernel, operation)):
        return False
    return not all(read_in_place(kernel, operation, axis) for axis in (0, 1))


def _scratches(kernel: KernelIr) -> dict[WarpGroup, Placement]:
    """The groups that arrange operands for wgmma share the memory that the tiles have left."""
    wanted: dict[WarpGroup, int] = {}
    for each in walk(kernel.body):
        if isinstance(each, TileAssign) and _needs_scratch(kernel, each):
            warps = _fragments(kernel, each, multiplies=True).shares // kernel.block.lanes
            wanted[each.group] = max(wanted.get(each.group, 0), min(warps, each.group.warps))
    address = max((each.address + each.size for each in kernel.placements.values()), default=SHARED_BASE)
    address += -address % 32
    room = (SHARED_BASE + kernel.block.config["smem.size_kib"] * 1024 - address) // (2 * 4 * _BLOCK_WORDS)
    placements = {}
    for group, most in wanted.items():
        if warps := min(most, room // len(wanted)):
            buffer = Buffer(
                "wgmma operands", I32, (warps, 2, _BLOCK_WORDS), BufferRole.EXCHANGE, kernel.place
            )
            placements[group] = Placement(buffer, address, "row", kernel.block.geometry)
            address += placements[group].size
    return placements


def _choose(kernel: KernelIr, operation: TileAssign, scratch: Placement | None) -> ThreadMapping:
    target, lanes = operation.target, kernel.block.lanes
    shape = target.shape
    if _needs_scratch(kernel, operation):
        if scratch:
            return replace(_fragments(kernel, operation, multiplies=True), scratch=scratch.buffer)
    elif fits_tensor_cores(kernel, operation):
        return _fragments(kernel, operation, multiplies=True)

    # The first shared tile that is not broadcast leads. A target that must fill words or lines does.
    uses = [
        (buffer, [axis_along(index, moving) for moving in axis_indices(shape)])
        for buffer, index in ((target.buffer, target.spot.index), *reads_of(operation.element))
    ]
    whole = [use for use in uses if use[0].is_shared and None not in use[1]]
    if kernel.block.core.writes_back:  # lanes must fill a line, and a miss costs more than a bank conflict
        far = [use for use in uses if not use[0].is_shared and None not in use[1]]
        whole = (whole if operation.fold else far + whole) if target.buffer.is_shared else []
    leader, axes = whole[0] if whole and target.buffer.dtype.size == 4 else uses[0]
    placed = kernel.placed(leader)
    is_long = needs_all_registers(operation, kernel.block.core)
    is_squares = len(shape) == 2 and not (shape[0] % 8 or shape[1] % 8) and axes[1] == placed.minor_axis
    if placed.layout == "accumulator" and lanes == 8 and is_squares and not (operation.fold or is_long):
        return _fragments(kernel, operation, multiplies=False)
    is_operand = placed.step_axis is not None and len(shape) == 2 and placed.minor_axis in axes
    if (
        is_operand
        and not operation.fold
        and (words := _words(kernel, operation, axes.index(placed.minor_axis)))
    ):
        return words
    axis = max((axis for axis, own in enumerate(axes) if own == placed.minor_axis), default=len(shape) - 1)
    run = math.gcd(4 // target.buffer.dtype.size, shape[axis])
    runs, steps = shape[axis] // run, shape[1 - axis] if len(shape) == 2 else 1
    depths, threads = range(1, 2 if is_long else _MOST_ELEMENTS // run + 1), operation.group.warps * lanes
    depth = max(d for d in depths if steps % d == 0 and (d == 1 or runs * steps // d >= threads))
    return Strips(shape, axis, run, depth)


def map_operations(kernel: KernelIr) -> KernelIr:
    scratches = _scratches(kernel)

    def mapped(statement: Statement) -> Statement:
        return (
            replace(statement, mapping=_choose(kernel, statement, scratches.get(statement.group)))
            if isinstance(statement, TileAssign)
            else statement
        )

    added = {each.buffer: each for each in scratches.values()}
    body, buffers = rewritten(kernel.body, mapped), (*kernel.buffers, *added)
    return replace(kernel, body=body, buffers=buffers, placements={**kernel.placements, **added})
