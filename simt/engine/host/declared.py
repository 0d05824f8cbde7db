"""The arrays that a program and its launch declare, and the margins round them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from simt.engine.state.sanitizer import Zone
from simt.launch.job import Load
from simt.launch.tile_spec import TileSpec
from simt.program import Program
from simt.program.names import plain_name
from simt.target.addresses import ADDRESS_SPACE, SHARED_BASE

_MARGIN_BYTES = 4096


@dataclass(frozen=True)
class DeclaredArray:
    name: str
    start: int
    end: int
    margin: Zone = Zone.MARGIN
    is_variable: bool = False


def launched_arrays(loads: Iterable[Load], tiles: Iterable[TileSpec]) -> list[DeclaredArray]:
    return [
        *(DeclaredArray(f"tile '{tile.name}'", tile.address, tile.address + tile.size) for tile in tiles),
        *(
            DeclaredArray(
                f"the input at {load.address:#x}",
                load.address,
                load.address + len(load.data),
                Zone.INPUT_MARGIN,
            )
            for load in loads
        ),
    ]


def _variables(program: Program) -> Iterator[DeclaredArray]:
    named = [*program.labels, *((plain_name(name), symbol) for name, symbol in program.symbols.items())]
    for name, symbol in named:
        if symbol.size and not symbol.is_function:
            end = min(symbol.address + symbol.size, ADDRESS_SPACE)
            yield DeclaredArray(name, symbol.address, end, is_variable=True)


def _merged(arrays: Iterable[DeclaredArray]) -> list[DeclaredArray]:
    """In address order. Arrays that overlap are views of one piece of memory."""
    merged: list[DeclaredArray] = []
    for array in sorted(arrays, key=lambda array: (array.start, -array.end)):
        if not merged or merged[-1].end <= array.start:
            merged.append(array)
        elif merged[-1].end < array.end:
            merged[-1] = replace(merged[-1], end=array.end)
        elif array.end - array.start == merged[-1].end - merged[-1].start:
            merged[-1] = replace(merged[-1], margin=min(merged[-1].margin, array.margin))
    return merged


class ArrayMap:
    def __init__(self, program: Program, launched: Iterable[DeclaredArray]) -> None:
        self._program = program
        self._arrays = _merged([*_variables(program), *(each for each in launched if each.start < each.end)])
        self._starts = [array.start for array in self._arrays]
        edges = {segment.address for segment in program.segments}
        self._landmarks = sorted(edges | {symbol.address for _, symbol in program.labels} | {ADDRESS_SPACE})
        self.margin_owners: dict[int, DeclaredArray] = {}  # by the margin's start

    def at(self, address: int) -> DeclaredArray | None:
        index = bisect_right(self._starts, address) - 1
        return self._arrays[index] if index >= 0 and address < self._arrays[index].end else None

    def _margin_end(self, array: DeclaredArray, limit: int) -> int:
        """Labels and initialised bytes may be data that has no size, so a margin stops at them."""
        if any(0 <= array.end - segment.address < len(segment.data) for segment in self._program.segments):
            return array.end
        landmark = self._landmarks[bisect_left(self._landmarks, array.end)]
        return min(array.end + _MARGIN_BYTES, limit, landmark)

    def zones(self) -> list[tuple[int, int, Zone]]:
        """The start, end and zone of regions that cover the address space."""
        regions, reached = [], 0
        for array, limit in zip(self._arrays, [*self._starts[1:], ADDRESS_SPACE], strict=False):
            below = array.start
            if not any(below in segment or below - 1 in segment for segment in self._program.segments):
                below = self._margin_start(array, reached)
            above = self._margin_end(array, limit)
            for start, end in (below, array.start), (array.end, above):
                if start < end:
                    self.margin_owners[start] = array
            regions += [
                (reached, below, Zone.FREE),
                (below, array.start, array.margin),
                (array.start, array.end, Zone.VARIABLE if array.is_variable else Zone.FREE),
                (array.end, above, array.margin),
            ]
            reached = above
        regions.append((reached, ADDRESS_SPACE, Zone.FREE))
        return [region for region in regions if region[0] < region[1]]

    def _margin_start(self, array: DeclaredArray, reached: int) -> int:
        """Only global memory has a margin below, since the stacks lie just below shared memory."""
        if array.start >= SHARED_BASE:
            return array.start
        ends = (segment.address + segment.size for segment in self._program.segments)
        return max(array.start - _MARGIN_BYTES, reached, *(end for end in ends if end <= array.start))
