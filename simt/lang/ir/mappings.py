"""Which thread computes which elements of a tile operation.

The work is cut into `shares` of `count` elements, and thread t takes shares t, t + threads and so on.
"""

import math
from dataclasses import dataclass, field

from simt.lang.ir.arithmetic import named
from simt.lang.ir.integers import bit_and, floor_divide, modulo
from simt.lang.ir.values import Index, Value

FRAGMENT_SIZES = {8: 8, 32: 16}  # by lanes
FRAGMENT_REGISTERS = 8


@dataclass(frozen=True)
class Strips:
    """Neighbouring threads take neighbouring `run`s along one axis, each for `depth` steps of the other."""

    shape: tuple[int, ...]
    lane_axis: int
    run: int
    depth: int

    @property
    def shares(self) -> int:
        return math.prod(self.shape) // (self.run * self.depth)

    def indices(self, share: Value) -> list[Index]:
        runs = self.shape[self.lane_axis] // self.run
        if len(self.shape) == 1:
            return [(share * self.run + step,) for step in range(self.run)]
        along = named(modulo(share, runs), "along") * self.run
        across = named(floor_divide(share, runs), "across") * self.depth
        order = 1 if self.lane_axis == 0 else -1
        return [
            (along + step, across + line)[::order] for line in range(self.depth) for step in range(self.run)
        ]


@dataclass(frozen=True)
class Fragments:
    """Each warp takes `width` squares side by side, and each lane the elements that its tensor core holds."""

    shape: tuple[int, ...]
    lanes: int
    width: int
    multiplies: bool = field(compare=False)

    @property
    def size(self) -> int:
        return FRAGMENT_SIZES[self.lanes]

    @property
    def shares(self) -> int:
        return math.prod(self.shape) // (FRAGMENT_REGISTERS * self.width)

    def operand_origin(self, share: Value) -> tuple[Value, Value]:
        """The row of the left operand, and the first column of the right one, that a lane loads."""
        patch, lane = floor_divide(share, self.lanes), modulo(share, self.lanes)
        patches_down = self.shape[0] // self.size
        row = column = lane
        if self.lanes == 32:
            common = bit_and(lane, 3) + bit_and(floor_divide(lane, 4), 4)
            row, column = common + bit_and(lane, 4) * 2, common + bit_and(lane, 8)
        down, across = modulo(patch, patches_down), floor_divide(patch, patches_down)
        if patches_down.bit_count() > 1:  # or the division would be repeated for each operand that is loaded
            down, across = named(down, "down"), named(across, "across")
        return down * self.size + row, across * (self.size * self.width) + column

    def indices(self, share: Value) -> list[Index]:
        row, column = self.operand_origin(share)
        row, column = named(bit_and(row, ~2), "row"), named(bit_and(column, ~5), "column")
        count = FRAGMENT_REGISTERS * self.width
        return [(row + (e & 2), column + (e & 5) + (e & 8) * (self.size // 8)) for e in range(count)]


ThreadMapping = Strips | Fragments
