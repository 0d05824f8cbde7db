"""Which thread computes which elements of a tile operation.

The work is cut into `shares` of `count` elements, and thread t takes shares t, t + threads and so on. Shared
memory is fast only when lane l touches a word whose number is l modulo the lanes, so the cut follows
the layout.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simt.lang._memory import Index
from simt.lang._tiles import Tile, View
from simt.lang._writer import writer

_MOST_ELEMENTS = 8  # of a thread at a time: a cache line, and few enough to stay in registers
_FRAGMENT_SIZES = {8: 8, 32: 16}  # by lanes


@dataclass(frozen=True)
class Strips:
    """Neighbouring threads take neighbouring `run`s along one axis, each for `depth` steps of the other."""

    shape: tuple[int, ...]
    lane_axis: int
    run: int
    depth: int

    @property
    def count(self) -> int:
        return self.run * self.depth

    @property
    def shares(self) -> int:
        return self.shape[0] * (self.shape[1] if len(self.shape) == 2 else 1) // self.count

    def begin(self, share: Any) -> Callable[[Any], Index]:
        runs = self.shape[self.lane_axis] // self.run
        along = writer().define("along", share % runs if len(self.shape) == 2 else share) * self.run
        if len(self.shape) == 1:
            return lambda e: (along + e,)
        across = writer().define("across", share // runs) * self.depth
        order = 1 if self.lane_axis == 0 else -1
        return lambda e: (along + e % self.run, across + e // self.run)[::order]


@dataclass(frozen=True)
class Fragments:
    """Each warp takes `width` squares side by side, and each lane the elements that its tensor core holds."""

    shape: tuple[int, ...]
    lanes: int
    width: int
    multiplies: bool = field(compare=False)

    @property
    def size(self) -> int:
        return _FRAGMENT_SIZES[self.lanes]

    @property
    def count(self) -> int:
        return 8 * self.width

    @property
    def shares(self) -> int:
        return self.shape[0] * self.shape[1] // self.count

    def operand_origin(self, share: Any) -> tuple[Any, Any]:
        """The row of the left operand, and the first column of the right one, that a lane loads."""
        patch, lane, patches_down = share // self.lanes, share % self.lanes, self.shape[0] // self.size
        row = column = lane
        if self.lanes == 32:
            row = (lane & 3) + (lane & 4) * 2 + (lane // 4 & 4)
            column = (lane & 3) + (lane & 8) + (lane // 4 & 4)
        down, across = patch % patches_down, patch // patches_down
        if patches_down.bit_count() > 1:  # or the division would be repeated for each operand that is loaded
            down, across = writer().let(down, "down"), writer().let(across, "across")
        return down * self.size + row, across * self.size * self.width + column

    def begin(self, share: Any) -> Callable[[Any], Index]:
        row, column = self.operand_origin(share)
        row, column = writer().define("row", row & ~2), writer().define("column", column & ~5)
        return lambda e: (row + (e & 2), column + (e & 5) + (e & 8) * (self.size // 8))


Mapping = Strips | Fragments


def has_tensor_cores() -> bool:
    config = writer().config
    is_fp32 = config.get("tensor.input", "fp32") == "fp32"
    return bool(config["tensor.style"] == "hmma" and is_fp32 and config["lanes"] in _FRAGMENT_SIZES)


def choose_mapping(target: View, source: Tile) -> Mapping:
    out, shape = writer(), target.shape
    factors = source.fold.factors if source.fold else None
    if factors and has_tensor_cores() and source.kind == "f32":
        size = _FRAGMENT_SIZES[out.lanes]
        if not (shape[0] % size or shape[1] % size or factors[0].shape[1] % 8):
            for axis, factor in enumerate(factors):
                for view in factor.views:
                    view.wish_lanes_along(axis)
            if out.lanes == 8:
                target.wish("accumulator")
            return _fragments(shape, multiplies=True)

    # The first shared tile that is not broadcast leads. A 16-bit target does, as its elements must pair up.
    whole = [view for view in (target, *source.views) if view.buffer.is_shared and None not in view.axes]
    leader = whole[0] if whole and target.dtype.size == 4 else target
    buffer = leader.buffer
    is_squares = (
        len(shape) == 2 and not (shape[0] % 8 or shape[1] % 8) and leader.axes[1] == buffer.minor_axis
    )
    if buffer.layout == "accumulator" and out.lanes == 8 and is_squares and not source.fold:
        return _fragments(shape, multiplies=False)
    axis = leader.axes.index(buffer.minor_axis) if buffer.minor_axis in leader.axes else len(shape) - 1
    run = 2 if target.dtype.size == 2 and shape[axis] % 2 == 0 else 1
    runs, steps = shape[axis] // run, shape[1 - axis] if len(shape) == 2 else 1
    depths = range(1, _MOST_ELEMENTS // run + 1)
    depth = max(d for d in depths if steps % d == 0 and (d == 1 or runs * steps // d >= out.threads))
    return Strips(shape, axis, run, depth)


def _fragments(shape: tuple[int, ...], *, multiplies: bool) -> Fragments:
    out = writer()
    size = _FRAGMENT_SIZES[out.lanes]
    is_wide = shape[1] % (2 * size) == 0 and shape[0] * shape[1] >= 16 * out.threads
    return Fragments(shape, out.lanes, 2 if is_wide else 1, multiplies)
