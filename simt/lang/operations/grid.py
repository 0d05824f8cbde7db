"""A sum across blocks. With no atomics, each block stores its own term, and they are added afterwards."""

import math
from collections.abc import Callable, Sequence

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.control import LOOPING, Scope
from simt.lang.frontend.folds import neutral, reduce_rows
from simt.lang.frontend.interpreter import frozen
from simt.lang.frontend.loops import over_blocks
from simt.lang.frontend.numbers import Number, at_run_time
from simt.lang.frontend.selections import describe, fixed_shape
from simt.lang.frontend.threadwise import reshaped
from simt.lang.frontend.tiles import View, assign
from simt.lang.ir.buffers import DTYPE_OF_KIND, Buffer, BufferRole, DType
from simt.lang.ir.values import Operator, Value, kind_of
from simt.lang.operations.threads import blocks, grid_barrier
from simt.support.errors import SimtError
from simt.target.addresses import DEBUG_BASE

_PAGE = 4096


def _scratch(shape: tuple[int, ...], dtype: DType) -> View:
    """Global memory that no L1 has read. It grows down from where the kernel's arrays must end."""
    out = builder()
    end = min((each.address for each in out.progress.scratch), default=DEBUG_BASE)
    address = (end - math.prod(shape) * dtype.size - _PAGE) // _PAGE * _PAGE
    out.progress.scratch.append(
        buffer := Buffer("grid terms", dtype, shape, BufferRole.OUTPUT, out.place, address)
    )
    return View(buffer)


@primitive
def grid_sum(function: Callable[..., object], grid: int | Sequence[int], *, to: object) -> None:
    """Run `function(i, ...)` as each block of the grid, and set `to` to the sum of what they return."""
    out, sizes = builder(), blocks(*(grid if isinstance(grid, Sequence) else (grid,)))
    if not isinstance(to, View):
        raise SimtError(
            f"grid_sum cannot store to {describe(to)}", cure="give a shared tile, or a slice such as y[:]"
        )
    if out.block_number is not None or out.trips or out.group != out.block.group:
        cure = "call it outside them: it is a loop over blocks itself"
        raise SimtError("grid_sum cannot be inside a loop or a warp group", cure=cure)
    shape, count, term_of = fixed_shape(to), math.prod(sizes.sizes), frozen(function)
    terms = _scratch((count, *shape), DTYPE_OF_KIND[kind_of(neutral(Operator.ADD, to))])

    def store_term(number: Value, ids: list[Number]) -> None:
        terms[at_run_time(number)] = term_of(*ids)

    def add_terms(*_: object) -> None:
        assign(to, reshaped(reduce_rows(terms.reshape(count, -1).T, "grid_sum", Operator.ADD), shape))

    over_blocks(Scope({LOOPING: True}), sizes, store_term)
    grid_barrier()
    if to.buffer.is_shared:
        add_terms()
    else:
        over_blocks(Scope({LOOPING: True}), blocks(1), add_terms)
