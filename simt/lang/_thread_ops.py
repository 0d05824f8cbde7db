"""The public operations on threads: ids, loops over the grid, barriers, warp groups and warp exchanges."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from simt.lang._memory import allocate_shared, f32, i32
from simt.lang._scalar import INT_MAX, Spread, apply, code, integer, is_number, kind_of, scalar, spread_of
from simt.lang._tiles import describe
from simt.lang._writer import Group, writer
from simt.support.errors import SimtError

MAX_UNROLLED = 4096


@dataclass(frozen=True)
class Grid:
    sizes: tuple[int, ...]


def blocks(*sizes: int) -> Any:
    """`for i, j in blocks(m, n)` runs its body once for each block of a grid, on whichever cluster is due."""
    grid = tuple(map(operator.index, sizes))
    if not grid or min(grid) < 1 or reduce(operator.mul, grid) > INT_MAX // 2:
        raise SimtError(f"{grid} cannot be a grid", cure="give sizes of 1 or more, with a product up to 2^30")
    return Grid(grid)


def unrolled(*bounds: int) -> Any:
    """As `range`, but the loop is unrolled, so that its variable is a constant."""
    values = range(*bounds)
    if len(values) > MAX_UNROLLED:
        raise SimtError(f"{len(values)} trips are too many to unroll", cure="use range()")
    return tuple(values)


def cdiv(a: Any, b: Any) -> Any:
    """a / b, rounded up, for a positive b. It works on the host too."""
    return apply("floordiv", a + (b - 1), b)


def thread_id() -> Any:
    """This thread's number in its block, or in its warp group."""
    return writer().thread()


def lane_id() -> Any:
    """This thread's number in its warp."""
    return writer().thread() % writer().lanes


def warp_id() -> Any:
    """This warp's number in its block, or in its warp group. Consecutive warps are on different cores."""
    first, warps, _ = writer().group
    return integer("warp", Spread.WARP, first, first + warps - 1) - first


def num_threads() -> int:
    """The threads in the block, or in the warp group."""
    return writer().threads


def num_lanes() -> int:
    """The threads in a warp."""
    return writer().lanes


def num_warps() -> int:
    """The warps in the block, or in the warp group."""
    return writer().group.warps


def barrier() -> None:
    """Wait for the block, or the warp group. Each thread then sees what the others have written."""
    writer().require_together("a barrier")
    writer().barrier()


def grid_barrier() -> None:
    """Wait for every cluster. The blocks after it see what those before it wrote to global memory."""
    out = writer()
    out.require_together("grid_barrier")
    if out.block_number is not None or out.group is not out.block or not out.block_count:
        cure = "put it between two loops over blocks(), outside any warp group"
        raise SimtError("grid_barrier must come after a loop over blocks, and not inside one", cure=cure)
    out.mark_for_sanitizer("grid_barrier")
    out.barrier()
    if out.block_slots > 1:
        machine = (out.block_slots, 1024 * out.config["l1d.size_kib"], out.config["l1d.ways"])
        with out.only_if(apply("eq", out.thread(), 0)):
            out.emit(f"simt::GridBarrier<{', '.join(map(str, machine))}>::meet(place);")
        out.barrier()


def warp_group(first: int, count: int) -> Any:
    """`with warp_group(first, count)` gives its body to those warps alone; the others go straight on."""
    out, first, count = writer(), operator.index(first), operator.index(count)
    if out.group is not out.block:
        raise SimtError("warp groups do not nest", cure="write them one after the other")
    if first < 0 or count < 1 or first + count > out.block.warps or first % out.cores or count % out.cores:
        raise SimtError(
            f"{count} warps from warp {first} cannot be a group",
            cure=f"each core must meet its barrier: use multiples of {out.cores}, within {out.block.warps}",
        )
    if (first, count) not in out.groups:
        if len(out.groups) >= out.config["barrier.ids"]:
            cause = f"the machine has barriers for only {len(out.groups) - 1} different warp groups"
            raise SimtError(cause, cure="use the same groups again")
        out.groups[first, count] = Group(first, count, len(out.groups))
    return out.groups[first, count]


def _exchange(value: Any, lanes: list[Any], what: str) -> list[Any]:
    """What `value` is in each of `lanes`. The hardware has no shuffles, so it goes through shared memory."""
    out = writer()
    if not all(map(is_number, (value, *lanes))):
        raise SimtError(
            f"{what} takes numbers, not {describe(value)}", cure="for tiles, see row_sum and row_max"
        )
    if out.spread == Spread.LANE or out.operation is not None:
        cure = "move it out of that `if` or loop, and give idle lanes a neutral value with where()"
        raise SimtError(f"{what} needs every lane of the warp, but here they have parted", cure=cure)
    dtype = f32 if kind_of(value) == "f32" else i32
    name = f"warp exchange {dtype}"
    words = next((buffer for buffer in out.state.shared if buffer.name == name), None)
    words = words or allocate_shared(name, (out.block.warps * out.lanes,), dtype, "row")
    first = (warp_id() + out.group.first) * out.lanes
    words.store((out.thread() + out.group.first * out.lanes,), True, value)
    out.emit("simt_fence();")
    values = [words.load((first + lane % out.lanes,), True) for lane in lanes]
    out.emit("simt_fence();")
    return [scalar(code(each), kind_of(value), max(spread_of(each), Spread.WARP)) for each in values]


def warp_broadcast(value: Any, lane: Any) -> Any:
    """What `value` is in one lane of this warp. Each lane may name another."""
    return _exchange(value, [lane], "warp_broadcast")[0]


def warp_sum(value: Any) -> Any:
    """The sum over the warp's lanes, in every lane."""
    return reduce(operator.add, _exchange(value, list(range(num_lanes())), "warp_sum"))


def warp_max(value: Any) -> Any:
    """The maximum over the warp's lanes, in every lane."""
    return reduce(lambda a, b: apply("max", a, b), _exchange(value, list(range(num_lanes())), "warp_max"))
