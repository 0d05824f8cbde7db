"""What the compiler needs to know of a core, beyond its sizes."""

from typing import NamedTuple

from simt.target.config import Config
from simt.target.defects import has_defect


class CoreTraits(NamedTuple):
    splits_by_hand: bool = True  # or the toolchain inserts split and join
    has_shared_space: bool = False  # shared memory has addresses of its own, from 0
    schedules_clusters: bool = False  # its launcher gives each cluster a block
    writes_back: bool = False  # a store stays in the core's cache until a flush, which drops clean lines too
    fences_whole_core: bool = False  # a fence waits until no warp of the core has a shared access under way
    has_bf16: bool = False
    narrows_to_bf16: bool = False  # in one instruction, which is safe beside fp32 operations
    relies_on_fmas: bool = False  # it has no tensor core, so layouts serve products in FMAs
    has_mx_unit: bool = False
    float_registers: int = 30  # that a formula may count on


def core_of(config: Config) -> CoreTraits:
    if config["isa"] != "muon":
        return CoreTraits()
    return CoreTraits(
        splits_by_hand=False,
        has_shared_space=True,
        schedules_clusters=True,
        writes_back=True,
        fences_whole_core=True,
        has_bf16=True,
        narrows_to_bf16=not has_defect(config, "convert_overlap"),
        relies_on_fmas=True,
        has_mx_unit=True,
        float_registers=10,  # addresses and counters share the file, and spills are very slow
    )
