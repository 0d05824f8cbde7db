"""The hardware's defects that change values. Each has a key in the config's `[defects]` table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from simt.target.gemmini import gemmini_of

Values = Mapping[str, Any]


class Defect(NamedTuple):
    doc: str
    isa: str  # of the core that has it
    part: str  # what a machine needs to have it
    has_part: Callable[[Values], bool]

    def is_impossible(self, values: Values) -> bool:
        return values["isa"] != self.isa or not self.has_part(values)


def _has_cluster_path(values: Values) -> bool:
    return bool(values["coalescer.merged_loads"] and values["l2.size_kib"])


DEFECTS = {
    "stale_line": Defect(
        "An L1 keeps its copy of a line that another core or the DMA writes",
        "vortex",
        "an L1",
        lambda _: True,
    ),
    "lost_bytes": Defect(
        "Of lanes that store different bytes of one global word, only the lowest gets through",
        "vortex",
        "a coalescer",
        lambda values: values["coalescer.merged_loads"] > 0,
    ),
    "fence_then_bar": Defect(
        "A warp passes a barrier while its fence, and the accesses before it, are still in the LSU",
        "vortex",
        "a barrier that spans the cluster",
        lambda values: values["barrier.scope"] == "cluster",
    ),
    "store_in_flight": Defect(
        "A fence ends while global stores are still queued in the L1",
        "vortex",
        "a coalescer and an L2",
        _has_cluster_path,
    ),
    "store_behind_miss": Defect(
        "A store to a line that is being fetched can be corrupted in the L1",
        "vortex",
        "a coalescer and an L2",
        _has_cluster_path,
    ),
    "product_before_loads": Defect(
        "Gemmini's product does not wait for another loop's loads",
        "vortex",
        "a Gemmini unit",
        lambda values: gemmini_of(values).units > 0,
    ),
}


def has_defect(values: Values, name: str) -> bool:
    return bool(values[f"defects.{name}"]) and not DEFECTS[name].is_impossible(values)
