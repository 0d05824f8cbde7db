"""Turns products on MX-Gemmini into calls of the SDK, now that the tiles have their addresses."""

from dataclasses import replace
from functools import partial

from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import MxProduct, Routine, Statement, rewritten, walk
from simt.lang.passes.unit import pointer_to
from simt.support.errors import SimtError
from simt.target.addresses import SHARED_BASE


def _lowered(kernel: KernelIr, product: Statement) -> Statement:
    if not isinstance(product, MxProduct):
        return product
    a, b, result, place = product.left, product.right, product.result, product.place
    if result and not kernel.placed(result.buffer).is_plain:
        cause = f"the MX unit stores plain rows, which '{result.buffer.name}' does not have"
        raise SimtError(cause, str(place), "declare it with no layout and no pad")
    codes = kernel.placed(a.codes.buffer)
    if a.tables and codes.address + codes.size > SHARED_BASE + 512 * kernel.block.config["smem.size_kib"]:
        cause = "in fp6, A must lie in the lower half of shared memory, which earlier tiles have filled"
        raise SimtError(cause, str(place), "declare other tiles after this product, or make them smaller")
    windows = (a.source, b.source, a.codes, b.codes, a.scales, b.scales, a.tables, b.tables, result)
    arguments = (*(window and pointer_to(window) for window in windows), product.accumulate)
    form = (product.format, *product.sizes, a.stride, b.stride, int(result is not None))
    return Routine("simt::mx::matmul", arguments, form, place=place)


def command_mx_unit(kernel: KernelIr) -> KernelIr:
    if not any(isinstance(each, MxProduct) for each in walk(kernel.body)):
        return kernel
    return replace(kernel, body=rewritten(kernel.body, partial(_lowered, kernel)))
