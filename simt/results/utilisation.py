"""How busy each part of the machine was, as a fraction of the most that it can do."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simt.results.records.measurements import Measurements
from simt.support.arrays import Array


def unit_utilisation(
    measured: Measurements, sites: Array, cycles: int, config: Mapping[str, Any]
) -> dict[str, float]:
    """The share of the cores' slots in `cycles` that these sites' instructions took."""
    slots = max(cycles, 1) * config["clusters"] * config["cores"]
    totals = np.bincount(measured.unit[sites], measured.unit_cycles[sites], len(measured.units)).tolist()
    work = {
        "fetch": float(measured.executions[sites].sum()),
        **dict(zip(measured.units, totals, strict=True)),
    }
    work["alu"] /= config["alu.blocks"]
    return {unit: min(1.0, amount / slots) for unit, amount in work.items()}


def machine_utilisation(
    measured: Measurements, counters: Mapping[str, Any], cycles: int, config: Mapping[str, Any]
) -> dict[str, float]:
    busy = unit_utilisation(measured, np.arange(len(measured.pc)), cycles, config)
    transfers = counters["dram"]["reads"] + counters["dram"]["writes"]
    busy["dram"] = min(1.0, transfers * config["dram.line_cycles"] / (config["dram.channels"] * cycles))
    if gemmini := counters.get("gemmini"):
        busy["gemmini"] = gemmini["macs"] / (gemmini["peak_macs_per_cycle"] * cycles)
    for worker, units, work in zip(
        measured.workers,
        measured.worker_units.tolist(),
        measured.timeline_work.sum(axis=0).tolist(),
        strict=True,
    ):
        if units and worker != "wgmma":  # which `tensor` counts
            busy[worker] = work / (units * cycles)
    return {part: round(share, 4) for part, share in busy.items()}
