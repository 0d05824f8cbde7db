"""The most that a machine's units and memories can do in a cycle.

Each function raises KeyError for a stored run's config that lacks a key.
"""

import math
from collections.abc import Mapping
from typing import Any

from simt.target.gemmini import gemmini_of

MX_NARROW_SPEEDUP = 4  # in fp6 and fp4

_MX_CELLS = 16 * 16
_HMMA_MACS = {"fp32": 2, "fp16": 4}  # for each lane
_WGMMA_MACS = 64
_DDR3_BURST_CLOCKS = 4
_WORD_BYTES = 4


def fpu_macs(config: Mapping[str, Any], *, is_bf16: bool) -> float:
    passes = math.ceil(config["lanes"] / (config["fpu.lanes"] * (2 if is_bf16 else 1)))
    return float(_cores(config) * config["lanes"] / passes)


def tensor_macs(config: Mapping[str, Any]) -> int:
    hmma: int = config["lanes"] * _HMMA_MACS[config["tensor.input"]]
    return _cores(config) * {"none": 0, "hmma": hmma, "wgmma": _WGMMA_MACS}[config["tensor.style"]]


def array_macs(config: Mapping[str, Any]) -> int:
    """Of all Gemmini units, or on Muon of the MX units in fp8."""
    clusters: int = config["clusters"]
    if config["isa"] == "muon":
        return clusters * _MX_CELLS
    spec = gemmini_of(config)
    return clusters * (spec.dim**2 + (spec.units - 1) * spec.second_dim**2) if spec.units else 0


def dram_bytes(config: Mapping[str, Any], line_bytes: int, read_share: float) -> float:
    """Reads and writes have a path each to the L2, and share the channels. With no L2 they share a port."""
    model = config["dram.model"]
    if config["l2.size_kib"]:
        path = max(line_bytes / config["dram.width_bytes"], 1) * max(read_share, 1 - read_share)
    else:
        path = 1
    channel = {"unlimited": 0, "free-writes": read_share}.get(model, 1) * config["dram.line_cycles"]
    if model == "ddr3":
        channel = max(channel, _DDR3_BURST_CLOCKS * config["clock_mhz"] / config["dram.clock_mhz"])
    return float(line_bytes / max(path, channel / config["dram.channels"]))


def shared_bytes(config: Mapping[str, Any], read_share: float, *, lanes_only: bool) -> float:
    """A cluster's bank reads a row and writes one at once. Only a matrix unit bypasses the lanes."""
    if config["smem.scope"] == "core":
        return float(_WORD_BYTES * _cores(config) * min(config["lanes"], config["smem.row_words"]))
    words = config["smem.banks"] * config["smem.row_words"] / max(read_share, 1 - read_share)
    if lanes_only:
        is_muon = config["isa"] == "muon"  # whose cores take turns at one row of lanes
        words = config["lanes"] if is_muon else min(words, config["cores"] * config["lanes"])
    return float(_WORD_BYTES * config["clusters"] * words)


def _cores(config: Mapping[str, Any]) -> int:
    return int(config["clusters"] * config["cores"])
