"""The keys that have no effect on some machines. Setting one there gets a note."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from simt.target.defects import DEFECTS
from simt.target.gemmini import gemmini_of

Values = Mapping[str, Any]


class Unused(NamedTuple):
    """`keys` do nothing on a machine for which `when` holds. A `*` takes in a part's keys but `_KEPT`."""

    keys: tuple[str, ...]
    when: Callable[[Values], bool]
    reason: str


_KEPT = ("tensor.style", "gemmini.units", "cluster_cache.size_kib", "l2.size_kib", "l2.line_bytes")
_QUEUES = "the queues on the way to the L2 and back take 2 cycles at least"
_MUON_ONLY = ("station.*", "lsu.address_slots", "lsu.store_slots", "cluster_cache.miss_entries")
_VORTEX_ONLY = (
    *("alu.blocks", "fpu.slots", "fpu.divide_interval_cycles", "sfu.lanes", "coalescer.*"),
    *("lsu.lane_buffer", "lsu.fence_waits_for_stores", "lsu.phantom_fences"),
    *("smem.banks", "smem.unaligned", "smem.response_queue", "smem.device_cycles"),
    *("l1i.port_cycles", "l1d.banks", "l1d.sets_overlap_banks", "l1d.response_*", "l1d.port_*"),
    *("bus.arbiter_cycles", "cluster_cache.hit_cycles"),
)


def _is_below_the_queues(values: Values, cache: str) -> bool:
    return bool(values["l2.size_kib"] and values[f"{cache}.port_cycles"] + values["bus.arbiter_cycles"] < 2)


# The first row that applies gives the reason.
UNUSED = [
    Unused(("fpu.exp_*",), lambda v: v["isa"] != "muon", "only Muon has an exponential instruction"),
    Unused(_MUON_ONLY, lambda v: v["isa"] != "muon", "only Muon's pipeline and caches have it"),
    Unused(_VORTEX_ONLY, lambda v: v["isa"] == "muon", "only Vortex's pipeline and caches have it"),
    Unused(
        ("smem.latency_cycles",),
        lambda v: v["isa"] == "muon" and v["smem.latency_cycles"] < 3,
        "Muon's shared memory takes 3 cycles at least",
    ),
    Unused(("tensor.*",), lambda v: v["tensor.style"] == "none", "tensor.style is none"),
    Unused(("tensor.fp16_rounding",), lambda v: v["tensor.input"] == "fp32", "tensor.input is fp32"),
    Unused(
        ("smem.banks", "smem.unaligned", "smem.arbiter"),
        lambda v: v["smem.scope"] == "core",
        "with smem.scope = core, the memory is one row of banks behind a crossbar",
    ),
    Unused(("gemmini.*",), lambda v: v["gemmini.units"] == 0, "gemmini.units is 0"),
    Unused(
        ("gemmini.*", "gemmini.units"),
        lambda v: v["gemmini.units"] > gemmini_of(v).units,
        "a unit needs smem.scope = cluster, and room for its registers in smem.window_kib",
    ),
    Unused(("gemmini.second_dim",), lambda v: v["gemmini.units"] == 1, "gemmini.units is 1"),
    Unused(("coalescer.merge_cycles",), lambda v: not v["coalescer.merged_loads"], "there is no coalescer"),
    Unused(("l1d.sets_overlap_banks",), lambda v: v["l1d.banks"] == 1, "l1d.banks is 1"),
    Unused(("bus.arbiter_cycles",), lambda v: v["clusters"] * v["cores"] == 1, "there is only one core"),
    Unused(("cluster_cache.*",), lambda v: not v["cluster_cache.size_kib"], "cluster_cache.size_kib is 0"),
    Unused(
        ("cluster_cache.*", "cluster_cache.size_kib"),
        lambda v: not v["l2.size_kib"],
        "it needs an L2 behind it",
    ),
    Unused(
        ("l1i.port_queue",),
        lambda v: v["isa"] != "muon" and v["l2.size_kib"] > 0,
        "with an L2, a core's caches share l1d.port_queue",
    ),
    Unused(
        ("clock_mhz", "dram.clock_mhz", "dram.banks", "dram.row_*", "dram.t_*"),
        lambda v: v["dram.model"] != "ddr3",
        "dram.model is not ddr3",
    ),
    Unused(("l2.*",), lambda v: not v["l2.size_kib"], "l2.size_kib is 0"),
    Unused(("l2.hit_cycles",), lambda v: v["l2.hit_cycles"] < 4, "the L2's pipeline takes 4 cycles at least"),
    Unused(("l1i.port_cycles",), lambda v: _is_below_the_queues(v, "l1i"), _QUEUES),
    Unused(("l1d.port_cycles",), lambda v: _is_below_the_queues(v, "l1d"), _QUEUES),
    Unused(
        ("l2.line_bytes",),
        lambda v: not v["l2.size_kib"] and v["dram.model"] == "unlimited",
        "there is no L2, and no channel to interleave",
    ),
    Unused(
        ("dram.channels", "dram.line_cycles"),
        lambda v: v["dram.model"] == "unlimited",
        "dram.model is unlimited",
    ),
    *(
        Unused((f"defects.{name}",), defect.is_impossible, f"it needs {defect.needs}")
        for name, defect in DEFECTS.items()
    ),
]


def unused_keys(chosen: Iterable[str], values: Values) -> Iterator[tuple[str, str]]:
    """Each of the `chosen` keys that has no effect on this machine, and why."""
    for key in chosen:
        for keys, when, reason in UNUSED:
            is_meant = key in keys or (key not in _KEPT and any(fnmatchcase(key, each) for each in keys))
            if is_meant and when(values):
                yield key, reason
                break
