"""The hardware's defects that change values. Each has a key in the config's `[defects]` table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from simt.target.gemmini import gemmini_of

Values = Mapping[str, Any]


class Defect(NamedTuple):
    doc: str
    needs: str  # what a machine needs to have it
    is_possible: Callable[[Values], bool]

    def is_impossible(self, values: Values) -> bool:
        return not self.is_possible(values)


def _of_vortex(doc: str, part: str, has_part: Callable[[Values], bool]) -> Defect:
    return Defect(
        doc, f"isa = vortex, and {part}", lambda values: values["isa"] == "vortex" and has_part(values)
    )


def _of_muon(doc: str) -> Defect:
    return Defect(doc, "isa = muon", lambda values: values["isa"] == "muon")


def _has_cluster_path(values: Values) -> bool:
    return bool(values["coalescer.merged_loads"] and values["l2.size_kib"])


DEFECTS = {
    "stale_line": Defect(
        "A core's data cache keeps its copy of a line that another core or the DMA writes",
        "a data cache",
        lambda _: True,
    ),
    "lost_bytes": Defect(
        "Of lanes that store different bytes of one global word, only the lowest gets through",
        "a coalescer",
        lambda values: values["isa"] == "muon" or values["coalescer.merged_loads"] > 0,
    ),
    "fence_then_bar": _of_vortex(
        "A warp passes a barrier while its fence, and the accesses before it, are still in the LSU",
        "a barrier that spans the cluster",
        lambda values: values["barrier.scope"] == "cluster",
    ),
    "store_in_flight": _of_vortex(
        "A fence ends while global stores are still queued in the L1",
        "a coalescer and an L2",
        _has_cluster_path,
    ),
    "store_behind_miss": _of_vortex(
        "A store to a line that is being fetched can be corrupted in the L1",
        "a coalescer and an L2",
        _has_cluster_path,
    ),
    "product_before_loads": _of_vortex(
        "Gemmini's product does not wait for another loop's loads",
        "a Gemmini unit",
        lambda values: gemmini_of(values).units > 0,
    ),
    "false_sharing": _of_muon(
        "An L0 writes back whole lines, and so wipes out another core's stores to them"
    ),
    "barrier_overtakes": _of_muon(
        "A barrier or a spawn does not wait for its warp's earlier loads and stores"
    ),
    "lane_order": _of_muon(
        "Behind a bank conflict, a lane's shared access overtakes an earlier one of another lane"
    ),
    "unwritten_register": _of_muon("The lanes of a register hold junk until they are written"),
    "fence_skips_lines": _of_muon(
        "A flush of the L0 skips a dirty line that has to wait for the write-back before it"
    ),
    "access_during_fence": _of_muon("A global access during another warp's fence hangs the core"),
    "fetch_during_fence_i": _of_muon("A fetch during another warp's fence.i hangs the core"),
    "store_at_exit": _of_muon("Stores are lost if a global access is on its way when the core goes idle"),
    "two_fences": _of_muon("Of two warps of a core that have a fence under way, one never resumes"),
    "widening": _of_muon("A conversion from bf16 reads the wrong lanes"),
    "divider_rounding": _of_muon("The divider ignores frm, and mistakes rup, rdn and rmm"),
    "exp_overflow": _of_muon("The exponential of a finite number below -256 wraps round"),
    "convert_overlap": _of_muon(
        "A conversion to bf16 and an fp32 operation corrupt each other if they overlap"
    ),
    "mixed_halves": _of_muon("The halves of two fp32 results can leave the FPU interleaved"),
}


def has_defect(values: Values, name: str) -> bool:
    return bool(values[f"defects.{name}"]) and not DEFECTS[name].is_impossible(values)
