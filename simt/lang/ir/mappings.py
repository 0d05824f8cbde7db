"""Which thread computes which elements of a tile operation.

The work is cut into `shares` of `count` elements, and thread t takes shares t, t + threads and so on.
"""

import math
from dataclasses import dataclass, field

from simt.lang.ir.arithmetic import named
from simt.lang.ir.buffers import Buffer
from simt.lang.ir.integers import bit_and, floor_divide, modulo
from simt.lang.ir.values import Index, Value

HMMA_SIZES = {8: 8, 32: 16}  # by lanes
WGMMA_SIZE, WGMMA_DEPTH = 16, 32
FRAGMENT_REGISTERS = 8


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
        return math.prod(self.shape) // self.count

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
class WordMapping:
    """For an operand layout: each lane takes the word of its own sub-bank in `repeats` patches in a row."""

    shape: tuple[int, ...]
    lanes: int
    step_axis: int  # along which a word's two elements lie
    run: int  # neighbours along it in memory
    repeats: int = 1
    first_warp: int = 0  # which takes share 0

    @property
    def patch(self) -> tuple[int, ...]:
        """What a warp stores at once."""
        return (2 * self.lanes // self.run, self.run)[:: 1 if self.step_axis else -1]

    @property
    def count(self) -> int:
        return 2 * self.repeats

    @property
    def shares(self) -> int:
        return math.prod(self.shape) // self.count

    def first_share(self, thread: Value, threads: int) -> Value:
        return (
            modulo(thread + (threads - self.first_warp * self.lanes), threads) if self.first_warp else thread
        )

    def indices(self, share: Value) -> list[Index]:
        (height, width), order = self.patch, 1 if self.step_axis else -1
        warp, lane = floor_divide(share, self.lanes), modulo(share, self.lanes)
        warps_across = self.shape[1] // (width * self.repeats)
        top = named(floor_divide(warp, warps_across), "down") * height
        left = named(modulo(warp, warps_across), "across") * (width * self.repeats)
        line, k = floor_divide(lane, self.run // 2), modulo(lane, self.run // 2) * 2
        halves = [(line, k + half)[::order] for half in (0, 1)]
        return [(top + i, left + at * width + j) for at in range(self.repeats) for i, j in halves]


@dataclass(frozen=True)
class Fragments:
    """Each warp takes `width` squares side by side, and each lane the elements that its tensor core holds.

    The last squares may pass the edges. If it `is_turned`, the cores work on the transposed product.
    """

    shape: tuple[int, ...]
    lanes: int
    width: int
    multiplies: bool = field(compare=False)
    is_wgmma: bool = False
    is_turned: bool = False
    # Where warps arrange operands that wgmma cannot read as they lie. Only those that it has room for work.
    scratch: Buffer | None = None

    @property
    def size(self) -> int:
        return WGMMA_SIZE if self.is_wgmma else HMMA_SIZES[self.lanes]

    @property
    def warps(self) -> int | None:
        return self.scratch.shape[0] if self.scratch else None

    @property
    def count(self) -> int:
        return self.size**2 * self.width // self.lanes

    @property
    def ragged_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, size in enumerate(self.shape) if size % self.size)

    @property
    def operand_axes(self) -> tuple[int, int]:
        """The result's axes along the core's A and along its B."""
        return (1, 0) if self.is_turned else (0, 1)

    @property
    def _patches(self) -> tuple[int, int]:
        rows, columns = (self.shape[axis] for axis in self.operand_axes)
        return -(-rows // self.size), -(-columns // (self.size * self.width))

    @property
    def shares(self) -> int:
        return math.prod(self._patches) * self.lanes

    def corner(self, share: Value) -> tuple[Value, Value]:
        """The warp's first row of the core's A, and its first column of B."""
        patch, patches_down = floor_divide(share, self.lanes), self._patches[0]
        down, across = modulo(patch, patches_down), floor_divide(patch, patches_down)
        if patches_down.bit_count() > 1:  # or the division would be repeated for each operand that is loaded
            down, across = named(down, "down"), named(across, "across")
        return down * self.size, across * (self.size * self.width)

    def operand_lines(self, share: Value) -> tuple[Value, Value]:
        """The row of HMMA's A, and the first column of its B, that a lane loads."""
        row = column = lane = modulo(share, self.lanes)
        if self.lanes == 32:
            common = bit_and(lane, 3) + bit_and(floor_divide(lane, 4), 4)
            row, column = common + bit_and(lane, 4) * 2, common + bit_and(lane, 8)
        top, left = self.corner(share)
        return top + row, left + column

    def indices(self, share: Value) -> list[Index]:
        if self.is_wgmma:
            (top, left), lane = self.corner(share), modulo(share, self.lanes)
            row, column = top + bit_and(lane, 3), left + floor_divide(lane, 4)
            offsets = [(2 * (e & 6), 4 * (e >> 3) + 2 * (e & 1)) for e in range(self.count)]
        else:
            row, column = self.operand_lines(share)
            row, column = named(bit_and(row, ~2), "row"), named(bit_and(column, ~5), "column")
            offsets = [(e & 2, (e & 5) + (e & 8) * (self.size // 8)) for e in range(self.count)]
        return [(row + i, column + j)[:: -1 if self.is_turned else 1] for i, j in offsets]


ThreadMapping = Strips | WordMapping | Fragments
