"""Builds the state of Muon's pipeline, caches and shared memory from the config."""

import ctypes

import numpy as np

from simt.engine.host.building.buses import build_link, build_outer_memory
from simt.engine.host.building.memory_parts import count_sets, log2
from simt.engine.native.layout import U16, U32, Arena, as_numpy
from simt.engine.state.machine import Cluster, Core, Machine
from simt.engine.state.muon.caches import NONE, CacheRequest, LinePiece, MissEntry, Uplink, WriteBackCache
from simt.engine.state.muon.lsu import (
    MAX_ACCESSES,
    QUEUE_KINDS,
    RESULT_STAGES,
    AccessQueue,
    MergedRequest,
    MuonLsu,
)
from simt.engine.state.muon.pipeline import (
    FORMATS,
    GROUPS,
    PIECE_RING,
    Fetch,
    InFlight,
    LaneUnit,
    MuonCluster,
    MuonCore,
    MuonTiming,
    MuonWarp,
    Pipe,
)
from simt.support.errors import SimtError
from simt.target.config import Config
from simt.target.defects import has_defect
from simt.target.isa.ops import SFU_KINDS, Kind

_PIPES = {
    Kind.MULTIPLY: Pipe.MULTIPLIER,
    Kind.FLOAT_SIMPLE: Pipe.FPU,
    Kind.FLOAT_ARITHMETIC: Pipe.FPU,
    Kind.FLOAT_CONVERT: Pipe.FPU,
    Kind.FLOAT_EXP: Pipe.EXPONENTIAL,
    Kind.FLOAT_DIVIDE: Pipe.DIVIDER,
    Kind.FLOAT_ROOT: Pipe.DIVIDER,
    Kind.LOAD: Pipe.LSU,
    Kind.STORE: Pipe.LSU,
    **dict.fromkeys(SFU_KINDS | {Kind.FENCE}, Pipe.SFU),
}
_STAGE_KEYS = {
    Kind.FLOAT_SIMPLE: "fpu.simple_stages",
    Kind.FLOAT_ARITHMETIC: "fpu.arithmetic_stages",
    Kind.FLOAT_CONVERT: "fpu.convert_stages",
    Kind.FLOAT_EXP: "fpu.exp_stages",
    Kind.FLOAT_DIVIDE: "fpu.divide_stages",
    Kind.FLOAT_ROOT: "fpu.sqrt_stages",
}
_GROUPS = (Kind.FLOAT_ARITHMETIC, Kind.FLOAT_SIMPLE, Kind.FLOAT_CONVERT)
_FETCHES_INSIDE = 3  # what it takes for a fetch to hit in every cycle
_WALK_WRITE_BACKS = 4
_LINK_BEATS = 2


def build_muon(arena: Arena, machine: Machine, config: Config) -> None:
    machine.is_muon = machine.has_coalescer = True
    machine.sfu_lanes = machine.lanes
    _set_values(machine.muon, config)
    build_outer_memory(arena, machine, config)
    machine.l2.includes_l1 = True
    for index in range(machine.core_count):
        _build_core(arena, machine, machine.cores[index], config)
    for index in range(machine.cluster_count):
        _build_cluster(arena, machine, machine.clusters[index], config)


def check_muon_can_be_timed(config: Config) -> None:
    for key in ("cluster_cache.size_kib", "l2.size_kib"):
        if not config[key]:
            cure = "give the cache a size, or run with --functional"
            raise SimtError("Muon cannot be timed without its L1 and its L2", key, cure)
    if config["cluster_cache.line_bytes"] > config["l2.line_bytes"]:
        cause = "Muon's L2 includes its L1, so its lines cannot be shorter"
        cure = "make it at least cluster_cache.line_bytes, or run with --functional"
        raise SimtError(cause, "l2.line_bytes", cure)


def _all(count: int) -> int:
    return ctypes.c_int64((1 << count) - 1).value


def _set_values(timing: MuonTiming, config: Config) -> None:
    timing.on_way_limit = max(config["fetch.buffer"] - 1, 1)
    timing.buffer_mask = (1 << log2(timing.on_way_limit + 2)) - 1
    timing.fetch_mask = (1 << log2(config["warps"] * (timing.on_way_limit + 2))) - 1
    timing.all_rows = _all(config["station.rows"])
    timing.most_readers = config["station.readers"]
    timing.multiply_cycles = config["alu.multiply_stages"]
    timing.divide_lanes = config["fpu.divide_lanes"]
    timing.barrier_cycles = config["barrier.release_cycles"]
    timing.queue_depth = config["lsu.queue"]
    timing.queue_mask = (1 << log2(timing.queue_depth)) - 1
    timing.sub_bank_mask = config["smem.row_words"] - 1
    timing.shared_cycles = config["smem.latency_cycles"]
    timing.l2_starts_at = count_sets(config, "l2", 1) + 1  # it clears one set a cycle after reset
    for kind, pipe in _PIPES.items():
        timing.pipes[kind] = pipe
    for kind, key in _STAGE_KEYS.items():
        timing.stages[kind] = config[key]
    for group, kind in enumerate(_GROUPS):
        timing.groups[kind] = group


def _build_cache(arena: Arena, cache: WriteBackCache, name: str, config: Config) -> int:
    """Returns how many requests it can hold."""
    sets, entries = max(count_sets(config, name, 1), 1), config[f"{name}.miss_entries"]
    inside = max(entries + 1, _FETCHES_INSIDE if name == "l1i" else 0)
    cache.is_awake, cache.starts_at = True, sets  # it clears one set a cycle after reset
    cache.line_shift = log2(config[f"{name}.line_bytes"])
    cache.set_mask, cache.ways = sets - 1, config[f"{name}.ways"]
    cache.tags, cache.dirty = arena.array(U32, sets * cache.ways), arena.array(bool, sets * cache.ways)
    cache.victims = 1
    cache.requests = arena.array(CacheRequest, inside)
    cache.free = cache.all = _all(inside)
    cache.reply_cycles = name != "l1i"  # the others have a queue for their replies
    cache.entries.table, cache.entries.all = arena.array(MissEntry, entries), _all(entries)
    cache.offer = cache.write_back.entry = cache.flush.read = cache.flush.held = NONE
    cache.freed_at = cache.fill_blocked_at = NONE
    cache.flush.skips_lines = has_defect(config, "fence_skips_lines")
    return int(inside)


def _build_unit(unit: LaneUnit, lanes: int, bf16_lanes: int, fp32_lanes: int) -> None:
    for format, width in enumerate((bf16_lanes, fp32_lanes)):
        unit.pieces[format] = -(-lanes // width)
        unit.results[format] = NONE


def _build_lsu(arena: Arena, lsu: MuonLsu, config: Config) -> None:
    lsu.queues = arena.array(AccessQueue, config["warps"] * QUEUE_KINDS)
    lsu.address_slots, lsu.store_slots = config["lsu.address_slots"], config["lsu.store_slots"]
    lsu.result_slots = config["lsu.loads"]
    lsu.sending = lsu.completed = NONE
    lsu.results[:] = [NONE] * RESULT_STAGES  # type: ignore[index, assignment]
    lsu.free[:] = range(MAX_ACCESSES)[::-1]  # type: ignore[index, assignment]
    lsu.free_count = MAX_ACCESSES


def _build_core(arena: Arena, machine: Machine, core: Core, config: Config) -> None:
    core.muon = pipeline = arena.new(MuonCore)
    timing, lanes = machine.muon, machine.lanes
    in_units = (GROUPS * FORMATS + len(Pipe)) * (PIECE_RING + 2 * FORMATS)
    count = machine.warp_count * (timing.buffer_mask + 2) + config["station.rows"] + MAX_ACCESSES + in_units
    pipeline.instructions, pipeline.free = arena.array(InFlight, count), arena.array(U16, count)
    as_numpy(pipeline.free, np.uint16, count)[:] = np.arange(count)[::-1]
    pipeline.free_count = count
    front, station, sfu = pipeline.front, pipeline.station, pipeline.sfu
    front.fetches = arena.array(Fetch, timing.fetch_mask + 1)
    front.renaming = station.issuing = sfu.current = pipeline.multiplying = NONE
    # An arbiter starts as if its first input had just won.
    front.pointer = station.admit_pointer = station.pick_pointer = pipeline.commit_pointer = 1
    sfu.pointer = sfu.report_pointer = 1
    station.free, station.operand_slots = _all(config["station.rows"]), config["station.operand_slots"]
    _build_cache(arena, pipeline.code, "l1i", config)
    pipeline.lsu.coalescer.inside = arena.array(
        MergedRequest, _build_cache(arena, pipeline.data, "l1d", config)
    )
    _build_unit(pipeline.fpu, lanes, 2 * config["fpu.lanes"], config["fpu.lanes"])
    _build_unit(pipeline.divider, lanes, 2 * timing.divide_lanes, timing.divide_lanes)
    _build_unit(pipeline.exponential, lanes, config["fpu.exp_lanes"], lanes)
    _build_lsu(arena, pipeline.lsu, config)
    for index in range(machine.warp_count):
        core.warps[index].muon = own = arena.new(MuonWarp)
        own.buffer = arena.array(U16, timing.buffer_mask + 1)


def _build_uplink(
    arena: Arena, link: Uplink, cache: WriteBackCache, below: WriteBackCache, lines: int
) -> None:
    link.cache = cache
    link.pieces = 1 << max(cache.line_shift - below.line_shift, 0)
    link.depth = lines * link.pieces
    link.mask = (2 << log2((cache.entries.all.bit_count() + _WALK_WRITE_BACKS) * link.pieces)) - 1
    link.ring = arena.array(LinePiece, link.mask + 1)


def _build_cluster(arena: Arena, machine: Machine, cluster: Cluster, config: Config) -> None:
    cluster.muon = own = arena.new(MuonCluster)
    own.report_pointer = 1
    _build_cache(arena, own.cache, "cluster_cache", config)
    build_link(arena, own.requests, _LINK_BEATS)
    build_link(arena, own.answers, machine.system_bus.answer_cycles + 1)
    build_link(arena, own.receipts, config["cluster_cache.miss_entries"] + _LINK_BEATS)
    own.uplinks = arena.array(Uplink, 2 * machine.cores_per_cluster)
    for index in range(machine.cores_per_cluster):
        pipeline = cluster.cores[index].muon
        _build_uplink(arena, own.uplinks[2 * index], pipeline.code, own.cache, config["l1i.port_queue"])
        _build_uplink(arena, own.uplinks[2 * index + 1], pipeline.data, own.cache, 0)
