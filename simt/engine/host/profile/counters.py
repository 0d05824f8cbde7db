"""Reads the engine's counters into plain dictionaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simt.engine.state.caches import Cache
from simt.engine.state.codes import VORTEX_CAUSE_COUNT, Cause
from simt.engine.state.gemmini import Gemmini, Traffic
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.muon.caches import WriteBackCache
from simt.engine.state.muon.lsu import SubBanks
from simt.engine.state.shared_banks import SharedBanks
from simt.program import Program
from simt.target.isa.choices import CSR_COUNT, CsrRole
from simt.target.isa.ops import Kind
from simt.target.target import Target


def reads_event_counters(target: Target, program: Program) -> bool:
    """They count from reset, so the engine must know beforehand."""
    roles, width = target.rules.csr_roles(), target.isa.instruction_bytes
    counters = [number for number, role in roles.items() if role in (CsrRole.EVENTS, CsrRole.INSTRUCTIONS)]
    for segment in program.segments:
        if segment.executable:
            code = np.frombuffer(segment.data, np.uint8)[-segment.address % width :]
            micro_ops = target.isa.decode(code[: len(code) - len(code) % width])
            if np.isin(micro_ops["csr"][micro_ops["kind"] == Kind.CSR] % CSR_COUNT, counters).any():
                return True
    return False


def causes_of(machine: Machine) -> list[Cause]:
    return list(Cause)[: None if machine.is_muon else VORTEX_CAUSE_COUNT]


def warp_cycles(warp: Warp, total: int) -> list[int]:
    books = warp.books
    cycles: list[int] = list(books.cycles)  # type: ignore[call-overload]
    cycles[books.cause if total >= books.cause_since else Cause.ISSUE] += total - books.cause_since
    return cycles


def _cache_counts(caches: Sequence[Cache | WriteBackCache]) -> dict[str, int]:
    return {
        name: sum(getattr(cache, name) for cache in caches) for name in ("reads", "read_misses", "writes")
    }


def _peak_macs(unit: Gemmini) -> int:
    """The MX unit does four times as many in fp6 and fp4."""
    return unit.dim**2 * (4 if unit.is_mx and unit.mx.has_multiplied_nibbles else 1)


def _gemmini_counters(machine: Machine, is_timed: bool) -> dict[str, Any]:
    """Totals over the units that were sent anything; nothing if none was."""
    units: list[Gemmini] = [
        machine.clusters[cluster].gemminis.units[index]
        for cluster in range(machine.cluster_count)
        for index in range(machine.gemmini_count)
    ]
    if not (used := [unit for unit in units if unit.traffic.commands]):
        return {}
    names = [name for name in Traffic.layout if is_timed or not name.endswith("cycles")]
    totals = {name: sum(getattr(unit.traffic, name) for unit in used) for name in names}
    return {"gemmini": totals | {"peak_macs_per_cycle": sum(map(_peak_macs, used))}}


def _shared_counts(banks: Sequence[SharedBanks | SubBanks]) -> dict[str, int]:
    return {
        "bytes_read": 4 * sum(bank.words_read for bank in banks),
        "bytes_written": 4 * sum(bank.words_written for bank in banks),
        "lane_conflict_cycles": sum(bank.conflicts for bank in banks),
    }


def _vortex_memory(machine: Machine, cores: list[Core]) -> dict[str, Any]:
    clusters = range(machine.cluster_count)
    counters = {
        "smem": _shared_counts([machine.clusters[index].banks for index in clusters]),
        "l1i": _cache_counts([core.instruction_cache for core in cores]),
        "l1d": _cache_counts([core.ports.cache for core in cores]),
    }
    if machine.has_l2 and machine.system_bus.clusters[0].cache.ways:
        caches = [machine.system_bus.clusters[index].cache for index in clusters]
        counters["cluster_cache"] = {
            "reads": sum(cache.reads for cache in caches),
            "read_misses": sum(cache.misses for cache in caches),
        }
    return counters


def _muon_cache_counts(caches: Sequence[WriteBackCache]) -> dict[str, int]:
    return _cache_counts(caches) | {"refusals": sum(cache.refused for cache in caches)}


def _muon_memory(machine: Machine, cores: list[Core]) -> dict[str, Any]:
    clusters = [machine.clusters[index].muon for index in range(machine.cluster_count)]
    return {
        "smem": _shared_counts([cluster.banks for cluster in clusters]),
        "l1i": _muon_cache_counts([core.muon.code for core in cores]),
        "l1d": _muon_cache_counts([core.muon.data for core in cores]),
        "cluster_cache": _muon_cache_counts([cluster.cache for cluster in clusters]),
    }


def read_counters(machine: Machine, cycles: int | None) -> dict[str, Any]:
    cores = [machine.cores[index] for index in range(machine.core_count)]
    counters: dict[str, Any] = {
        "lane_instructions": sum(core.lane_instructions for core in cores),
        "tensor_macs": machine.tensor_macs,
        **_gemmini_counters(machine, cycles is not None),
    }
    if machine.passes:
        counters["passing_verdicts"] = machine.passes
    if cycles is None:
        return counters
    by_warp = np.array(
        [[warp_cycles(core.warps[index], cycles) for index in range(machine.warp_count)] for core in cores]
    )
    by_cause = {cause.name.lower(): by_warp[:, :, cause] for cause in causes_of(machine)}
    return counters | {
        "warp_cycles": {cause: int(spent.sum()) for cause, spent in by_cause.items()},
        "warp_cycles_by_warp": {cause: spent.tolist() for cause, spent in by_cause.items()},
        **(_muon_memory(machine, cores) if machine.is_muon else _vortex_memory(machine, cores)),
        "l2": {"accesses": machine.l2.accesses, "misses": machine.l2.misses},
        "dram": {"reads": machine.dram.reads, "writes": machine.dram.writes},
    }
