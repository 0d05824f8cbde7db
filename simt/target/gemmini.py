"""A machine's Gemmini units, as a program finds them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simt.target.addresses import GEMMINI_BYTES, GEMMINI_OFFSET
from simt.target.formats import FORMATS, NumberFormat


@dataclass(frozen=True)
class GemminiSpec:
    units: int  # in each cluster
    dim: int  # of the first unit
    second_dim: int  # of the others
    element: NumberFormat
    partial_sum: NumberFormat
    accumulator: NumberFormat
    sums: int  # that an accumulator holds

    @property
    def row_bytes(self) -> int:
        return self.dim * self.element.size


def gemmini_of(config: Mapping[str, Any]) -> GemminiSpec:
    """Units count only if a program can reach them: in a cluster's memory, with room in the window."""
    units, room = config["gemmini.units"], (config["smem.window_kib"] - config["smem.size_kib"]) * 1024
    is_reachable = config["smem.scope"] == "cluster" and GEMMINI_OFFSET + units * GEMMINI_BYTES <= room
    accumulator = FORMATS[config["gemmini.accumulator"]]
    return GemminiSpec(
        units=units if is_reachable else 0,
        dim=config["gemmini.dim"],
        second_dim=config["gemmini.second_dim"] or config["gemmini.dim"],
        element=FORMATS[config["gemmini.element"]],
        partial_sum=FORMATS[config["gemmini.partial_sum"]],
        accumulator=accumulator,
        sums=config["gemmini.accumulator_kib"] * 1024 // accumulator.size,
    )
