"""The public operations on threads: ids, loops over the grid, barriers, warp groups and warp exchanges."""

import operator
from functools import partial, reduce
from typing import Any

from simt.lang.frontend.builder import ACTIVE, builder, primitive
from simt.lang.frontend.iterators import MAX_UNROLLED
from simt.lang.frontend.loops import Grid
from simt.lang.frontend.numbers import Number, at_run_time, computed, is_number, value_of
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import View, elementwise
from simt.lang.ir.arithmetic import apply, convert
from simt.lang.ir.buffers import F32, I32, BufferRole
from simt.lang.ir.statements import Label, Routine, WarpGroup
from simt.lang.ir.values import INT_MAX, Operator, Spread, Value, bounds, kind_of, node, spread_of
from simt.support.errors import SimtError


@primitive
def blocks(*sizes: int) -> Grid:
    """`for i, j in blocks(m, n)` runs its body once for each block of a grid, on whichever cluster is due."""
    grid = tuple(map(operator.index, sizes))
    if not grid or min(grid) < 1 or reduce(operator.mul, grid) > INT_MAX // 2:
        raise SimtError(f"{grid} cannot be a grid", cure="give sizes of 1 or more, with a product up to 2^30")
    return Grid(grid)


@primitive
def is_last_block() -> Number:
    """Whether this cluster runs no more blocks of the loop. A pipeline that spans blocks must then drain."""
    return at_run_time(builder().is_last_block)


@primitive
def unrolled(*bounds: int) -> tuple[int, ...]:
    """As `range`, but the loop is unrolled, so that its variable is a constant."""
    values = range(*bounds)
    if len(values) > MAX_UNROLLED:
        raise SimtError(f"{len(values)} trips are too many to unroll", cure="use range()")
    return tuple(values)


def _divide_up(a: Value, b: Value) -> Value:
    if {kind_of(a), kind_of(b)} == {"i32"} and bounds(b)[0] > 0 and bounds(a)[1] + bounds(b)[1] <= INT_MAX:
        return apply(Operator.FLOORDIV, apply(Operator.ADD, a, b - 1), b)
    return apply(
        Operator.ADD, apply(Operator.FLOORDIV, a, b), apply(Operator.NE, apply(Operator.MOD, a, b), 0)
    )


@primitive
def cdiv(a: Any, b: Any) -> Any:
    """a / b, rounded up. It works on the host too."""
    return elementwise(_divide_up, a, b) if ACTIVE.get(None) else -(-a // b)


@primitive
def thread_id() -> Number:
    """This thread's number in its block, or in its warp group."""
    return at_run_time(builder().thread)


@primitive
def lane_id() -> Number:
    """This thread's number in its warp."""
    return at_run_time(apply(Operator.MOD, builder().thread, builder().block.lanes))


@primitive
def warp_id() -> Number:
    """This warp's number in its block, or in its warp group. Consecutive warps are on different cores."""
    return at_run_time(builder().warp)


@primitive
def num_threads() -> int:
    """The threads in the block, or in the warp group."""
    return builder().threads


@primitive
def num_lanes() -> int:
    """The threads in a warp."""
    return builder().block.lanes


@primitive
def num_warps() -> int:
    """The warps in the block, or in the warp group."""
    return builder().group.warps


@primitive
def barrier() -> None:
    """Wait for the block, or the warp group. Each thread then sees what the others have written."""
    builder().require_together("a barrier")
    builder().barrier()


@primitive
def grid_barrier() -> None:
    """Wait for every cluster. The blocks after it see what those before it wrote to global memory."""
    out = builder()
    out.require_together("grid_barrier")
    if out.block_number is not None or out.group != out.block.group or not out.block_count:
        cure = "put it between two loops over blocks(), outside any warp group"
        raise SimtError("grid_barrier must come after a loop over blocks, and not inside one", cure=cure)
    out.add(Label("grid_barrier", place=out.place))
    out.barrier()
    block = out.block
    if block.slots > 1:
        machine = (block.slots, 1024 * block.config["l1d.size_kib"], block.config["l1d.ways"])
        with out.only_if(apply(Operator.EQ, out.thread, 0)):
            out.add(Routine("simt::meet_other_places", (block.slot,), machine, place=out.place))
        out.barrier()


@primitive
def warp_group(first: int, count: int) -> WarpGroup:
    """`with warp_group(first, count)` gives its body to those warps alone; the others go straight on."""
    out, first, count = builder(), operator.index(first), operator.index(count)
    cores, warps = out.block.cores, out.block.group.warps
    if out.group != out.block.group:
        raise SimtError("warp groups do not nest", cure="write them one after the other")
    if first < 0 or count < 1 or first + count > warps or first % cores or count % cores:
        raise SimtError(
            f"{count} warps from warp {first} cannot be a group",
            cure=f"each core must meet its barrier: use multiples of {cores}, within {warps}",
        )
    if (first, count) not in out.groups:
        if len(out.groups) >= out.block.config["barrier.ids"]:
            cause = f"the machine has barriers for only {len(out.groups) - 1} different warp groups"
            raise SimtError(cause, cure="use the same groups again")
        out.groups[first, count] = WarpGroup(first, count, len(out.groups))
    return out.groups[first, count]


def _exchange(value: Number, lanes: list[Number], what: str) -> list[Number]:
    """What `value` is in each of `lanes`. The hardware has no shuffles, so it goes through shared memory."""
    out = builder()
    if not all(map(is_number, (value, *lanes))):
        raise SimtError(
            f"{what} takes numbers, not {describe(value)}", cure="for tiles, see row_sum and row_max"
        )
    if out.spread == Spread.LANE or out.elements is not None:
        cure = "move it out of that `if` or loop, and give idle lanes a neutral value with where()"
        raise SimtError(f"{what} needs every lane of the warp, but here they have parted", cure=cure)
    kind, width = kind_of(value_of(value)), out.block.lanes
    dtype = F32 if kind == "f32" else I32
    name, size = f"warp exchange {dtype}", out.block.group.warps * width
    found = next((buffer for buffer in out.progress.shared if buffer.name == name), None)
    words = View(found or out.allocate(name, (size,), dtype, role=BufferRole.EXCHANGE))
    words[at_run_time(out.thread + out.group.first * width)] = value
    out.add(Routine("simt_fence", place=out.place))
    first = (out.warp + out.group.first) * width
    values = [words.at((first + apply(Operator.MOD, value_of(lane), width),)) for lane in lanes]
    out.add(Routine("simt_fence", place=out.place))
    by_warp = (
        node(Operator.ASSUMED, dtype.kind, each, spread=max(spread_of(each), Spread.WARP)) for each in values
    )
    return [computed(lambda x, _: convert(x, kind), each, value) for each in by_warp]


@primitive
def warp_broadcast(value: Number, lane: Number) -> Number:
    """What `value` is in one lane of this warp. Each lane may name another."""
    return _exchange(value, [lane], "warp_broadcast")[0]


@primitive
def warp_sum(value: Number) -> Number:
    """The sum over the warp's lanes, in every lane."""
    if is_number(value) and kind_of(value_of(value)) in ("i8", "u8"):
        value = computed(lambda x: convert(x, "i32"), value)
    return reduce(
        partial(computed, partial(apply, Operator.ADD)),
        _exchange(value, list(range(num_lanes())), "warp_sum"),
    )


@primitive
def warp_max(value: Number) -> Number:
    """The maximum over the warp's lanes, in every lane."""
    return reduce(
        partial(computed, partial(apply, Operator.MAX)),
        _exchange(value, list(range(num_lanes())), "warp_max"),
    )
