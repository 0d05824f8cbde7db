"""Turns commands for MX-Gemmini into calls of the SDK, now that the tiles have their addresses."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from simt.lang.ir.arithmetic import both
from simt.lang.ir.elements import spot_in
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.places import Place
from simt.lang.ir.statements import (
    Body,
    Braces,
    If,
    MxLoad,
    MxProduct,
    MxScales,
    MxStart,
    MxStore,
    Routine,
    Statement,
    UnitCommand,
    Window,
    rewritten,
    walk,
)
from simt.lang.passes.unit import pointer_to
from simt.support.errors import SimtError
from simt.target.addresses import SHARED_BASE

_LOAD_STATES = 2  # each keeps a stride


def _whole_product(kernel: KernelIr, product: MxProduct) -> Routine:
    a, b, result, place = product.left, product.right, product.result, product.place
    codes = kernel.placed(a.codes.buffer)
    if a.tables and codes.address + codes.size > SHARED_BASE + 512 * kernel.block.config["smem.size_kib"]:
        cause = "in fp6, A must lie in the lower half of shared memory, which earlier tiles have filled"
        raise SimtError(cause, str(place), "declare other tiles after this product, or make them smaller")
    windows = (a.source, b.source, a.codes, b.codes, a.scales, b.scales, a.tables, b.tables, result)
    arguments = (*(window and pointer_to(window) for window in windows), product.accumulate)
    form = (product.format, *product.sizes, a.stride, b.stride, int(result is not None))
    return Routine("simt::mx::matmul", arguments, form, place=place)


def _spare_row(kernel: KernelIr) -> int | None:
    """The first of a block that no tile uses, where prefetched bytes can go."""
    _, rows, row_bytes, _ = kernel.block.geometry
    spare: int = kernel.block.config["smem.size_kib"] * 1024 - rows * row_bytes
    is_free = all(each.address + each.size <= SHARED_BASE + spare for each in kernel.placements.values())
    return spare // row_bytes if is_free else None


def _prefetch(kernel: KernelIr, wanted: Window, place: Place) -> Body:
    if (spare := _spare_row(kernel)) is None:
        return ()
    (rows, columns), size = wanted.shape, wanted.buffer.dtype.size
    first, below, last = (spot_in(wanted, *at) for at in ((0, 0), (1, 0), (rows - 1, columns - 1)))
    offset = kernel.placed(wanted.buffer).offset
    stride = (offset(below.index) - offset(first.index)) * size
    form = (kernel.block.config["l2.line_bytes"], spare, rows, columns * size)
    call = Routine("simt::mx::prefetch", (pointer_to(wanted), stride), form, place=place)
    return (If(both(first.inside, last.inside), (call,), place=place),)


def _lowered(kernel: KernelIr, strides: list[int], command: Statement) -> Statement:
    call = partial(Routine, place=command.place)
    match command:
        case MxProduct():
            return _whole_product(kernel, command)
        case MxLoad(far, near, stride):
            state = min(strides.index(stride), _LOAD_STATES - 1)
            shares_state = state > 0 and len(strides) > _LOAD_STATES
            form: tuple[int, ...] = (state, int(shares_state), stride, *near.shape)
            return call("simt::mx::load", (pointer_to(far), pointer_to(near)), form)
        case MxScales(scales, side, buffer):
            return call(
                "simt::mx::send_scales", (pointer_to(scales),), (side, buffer, math.prod(scales.shape))
            )
        case MxStart((a, b), _, buffers, accumulate, wanted):
            form = (a.shape[0], *b.shape[::-1], *buffers)
            start = call("simt::mx::start", (pointer_to(a), pointer_to(b), accumulate), form)
            prefetch = _prefetch(kernel, wanted, command.place) if wanted else ()
            return Braces((call("simt::mx::wait"), *prefetch, start), place=command.place)
        case MxStore(result):
            return call("simt::mx::store", (pointer_to(result),), result.shape)
        case UnitCommand():
            return call("simt::mx::wait")
    return command


def _check(kernel: KernelIr, commands: list[UnitCommand]) -> None:
    whole = [each for each in commands if isinstance(each, MxProduct)]
    if whole and any(isinstance(each, MxScales | MxStart | MxStore) for each in commands):
        cause = "mx_matmul would overwrite the scales and settings that this kernel's mx_operands keep"
        raise SimtError(cause, str(whole[0].place), "use async_mx_matmul for this product too")
    shapes = {
        (each.codes[0].shape[0], each.codes[1].shape[1]) for each in commands if isinstance(each, MxStart)
    }
    for each in commands:
        if isinstance(each, MxProduct | MxStore) and each.result:
            name = each.result.buffer.name
            if not kernel.placed(each.result.buffer).is_plain:
                cause = f"the MX unit stores plain rows, which '{name}' does not have"
                raise SimtError(cause, str(each.place), "declare it with no layout and no pad")
            if isinstance(each, MxStore) and each.result.shape not in shapes:
                cause = f"no async_mx_matmul makes a product of the shape of '{name}'"
                raise SimtError(cause, str(each.place), "store to a tile of m x n")


def _set_up(kernel: KernelIr, strides: list[int]) -> Iterator[Routine]:
    yield Routine("simt::mx::set_up", (), (*strides, 0, 0)[:_LOAD_STATES], place=kernel.place)
    if (spare := _spare_row(kernel)) is not None:
        form = (kernel.block.config["l2.line_bytes"], spare)
        yield Routine("simt::mx::prefetch_code", (), form, place=kernel.place)


def command_mx_unit(kernel: KernelIr) -> KernelIr:
    commands = [each for each in walk(kernel.body) if isinstance(each, UnitCommand)]
    if not commands:
        return kernel
    _check(kernel, commands)
    strides = list(dict.fromkeys(each.stride for each in commands if isinstance(each, MxLoad)))
    if any(isinstance(each, MxScales | MxStart) for each in commands):
        kernel = replace(kernel, set_up=tuple(_set_up(kernel, strides)))
    return replace(kernel, body=rewritten(kernel.body, partial(_lowered, kernel, strides)))
