"""A whole kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from simt.lang.ir.buffers import Buffer, Geometry, Placement
from simt.lang.ir.core import CoreTraits, core_of
from simt.lang.ir.places import Place
from simt.lang.ir.statements import Body, WarpGroup
from simt.lang.ir.values import Scalar, Spread, Value, given
from simt.support.errors import SimtError
from simt.target.config import Config
from simt.target.gemmini import GemminiSpec
from simt.target.target import target_for


@dataclass(frozen=True)
class BlockShape:
    """The threads that share one memory, on some machine."""

    config: Config
    is_alone: bool = False  # one cluster runs all the blocks

    def __post_init__(self) -> None:
        if self.config["barrier.scope"] == "core" and self.cores > 1:
            cause = "a block needs a barrier that spans all the cores that share its memory"
            raise SimtError(cause, cure="give smem.scope and barrier.scope one value, or set cores=1")
        if self.core.schedules_clusters and self.cores < self.config["cores"]:
            raise SimtError("on this core, a block is a whole cluster", cure="set smem.scope=cluster")

    @property
    def core(self) -> CoreTraits:
        return core_of(self.config)

    @property
    def lanes(self) -> int:
        return int(self.config["lanes"])

    @property
    def cores(self) -> int:
        return 1 if self.config["smem.scope"] == "core" else int(self.config["cores"])

    @property
    def group(self) -> WarpGroup:
        return WarpGroup(0, self.cores * self.config["warps"], 0)

    @property
    def slots(self) -> int:
        """How many blocks the machine holds."""
        return 1 if self.is_alone else int(self.config["clusters"] * self.config["cores"] // self.cores)

    @property
    def counts_arrivals(self) -> bool:
        """The hardware's barrier would also wait for other cores, which have other blocks or none."""
        return bool(self.cores < self.config["cores"] and self.config["barrier.scope"] == "cluster")

    @property
    def unit(self) -> GemminiSpec | None:
        gemmini = target_for(self.config).gemmini
        return gemmini if gemmini.units else None

    @property
    def geometry(self) -> Geometry:
        rows, row_bytes = (self.unit.dim, self.unit.row_bytes) if self.unit else (0, 0)
        if self.core.has_mx_unit:
            rows = row_bytes = 16
        return Geometry(
            self.lanes, rows, row_bytes, self.config["tensor.style"] == "wgmma" and self.lanes == 8
        )

    @property
    def slot(self) -> Value:
        return given("place", Spread.BLOCK, 0, self.slots)

    def thread(self, group: WarpGroup) -> Value:
        first = group.first * self.lanes
        return given("thread", Spread.LANE, first, group.warps * self.lanes) - first

    def warp(self, group: WarpGroup) -> Value:
        return given("warp", Spread.WARP, group.first, group.warps) - group.first


class Dump(NamedTuple):
    """A named tile, with one slot for each chosen iteration, or a single one outside any loop."""

    buffer: Buffer  # slots x elements
    shape: tuple[int, ...]
    iterations: tuple[str | None, ...]


@dataclass(frozen=True)
class KernelIr:
    place: Place
    block: BlockShape
    body: Body
    buffers: tuple[Buffer, ...]
    dumps: Mapping[str, Dump]
    dump_names: frozenset[str]  # with those that are compiled out
    block_count: int  # of its largest grid; 0 if it has none
    arrivals: Buffer | None  # the counts of barriers that are kept in shared memory
    idle_word: Buffer | None = None  # of shared memory, which warps load instead of fencing
    set_up: Body = ()  # which each core runs before its warps start
    placements: Mapping[Buffer, Placement] = field(default_factory=dict)
    registers: Mapping[Buffer, tuple[Scalar, ...]] = field(default_factory=dict)  # a thread's, of a held tile
    tolerance: float | None = None  # that its author asks for

    def placed(self, buffer: Buffer) -> Placement:
        return self.placements.get(buffer) or Placement(buffer, buffer.address, "row", self.block.geometry)
