"""Builds what lies behind the L1 caches and the DMA from the config: buses, L2 and DRAM."""

from simt.engine.host.building.memory_parts import count_sets, log2
from simt.engine.native.layout import U16, U32, Arena, Ref
from simt.engine.state.buses import BusTile, ClusterBus, Link
from simt.engine.state.caches import Port, Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.dram import Channel, Dram, DramModel
from simt.engine.state.l2 import L2, NONE, Entry, Replies, Reply, Waiting
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.target.config import Config

_LINK_BEATS = 2
_SIDE_BEATS = 32
_MOST_BEATS = 32  # of one request
_L2_PIPELINE_CYCLES = 4  # from accepting a read that hits to answering it
_SPARE_ENTRIES = 2  # which the L2 keeps for other channels, but counts in sizing its queues


def build_buses(arena: Arena, machine: Machine, config: Config) -> None:
    """The cores' caches and the Gemmini units must be there already."""
    bus = machine.system_bus
    build_outer_memory(arena, machine, config)
    if not machine.has_l2:
        memory = machine.memory_port
        memory.turn_mask = (1 << log2(4 * machine.core_count + 4 * machine.cluster_count)) - 1
        memory.turns = arena.array(Ref[Port], memory.turn_mask + 1)
        return
    bus.tile_shift = log2(machine.cores_per_cluster + machine.gemmini_count)
    bus.clusters = arena.array(ClusterBus, machine.cluster_count)
    for number in range(machine.cluster_count):
        _build_cluster(arena, machine, number, config)


def build_outer_memory(arena: Arena, machine: Machine, config: Config) -> None:
    """The L2 and DRAM, which both pipelines share."""
    machine.has_l2 = config["l2.size_kib"] != 0
    bus = machine.system_bus
    bus.wake_at = machine.l2.wake_at = NEVER
    bus.beat_shift = log2(config["bus.width_bytes"])
    bus.answer_cycles = 1 + max(config["l2.hit_cycles"] - _L2_PIPELINE_CYCLES, 0)
    _build_dram(arena, machine.dram, config)
    if machine.has_l2:
        _build_l2(arena, machine.l2, config)


def _build_dram(arena: Arena, dram: Dram, config: Config) -> None:
    dram.latency = config["dram.latency_cycles"]
    dram.model = DramModel[config["dram.model"].upper().replace("-", "_")]
    dram.line_cycles = config["dram.line_cycles"] * (dram.model != DramModel.UNLIMITED)
    dram.line_shift = log2(config["l2.line_bytes"])
    dram.channel_count = 1 if dram.model == DramModel.UNLIMITED else config["dram.channels"]
    dram.channels = arena.array(Channel, dram.channel_count)
    part = dram.part
    part.core_mhz, part.mhz = config["clock_mhz"], config["dram.clock_mhz"]
    part.bank_mask = config["dram.banks"] - 1
    part.row_shift = log2(config["dram.banks"] * config["dram.row_kib"] * 1024)
    part.row_accesses = config["dram.row_accesses"]
    for name in ("t_rcd", "t_rp", "t_ras", "t_refi", "t_rfc"):
        setattr(part, name, config[f"dram.{name}_clocks"])


def _build_l2(arena: Arena, l2: L2, config: Config) -> None:
    sets = count_sets(config, "l2", 1)
    l2.ways, l2.set_mask = config["l2.ways"], sets - 1
    l2.line_shift = log2(config["l2.line_bytes"])
    l2.beat_shift = min(l2.line_shift, log2(config["bus.width_bytes"]))
    l2.outer_shift = min(l2.line_shift, log2(config["dram.width_bytes"]))
    l2.outer_beats = 1 << (l2.line_shift - l2.outer_shift)
    l2.array_mask = config["l2.data_arrays"] - 1
    l2.tags, l2.dirty = arena.array(U32, sets * l2.ways + VECTOR_LANES), arena.array(bool, sets * l2.ways)
    l2.owners = arena.array(U16, sets)
    l2.victims, l2.reader, l2.acknowledged_at = 1, NONE, -NEVER
    l2.dropped = NONE
    l2.entry_count = count = config["l2.miss_entries"]
    l2.entries = arena.array(Entry, count)
    l2.possible, l2.is_used = arena.array(U32, count + VECTOR_LANES), arena.array(U32, count + VECTOR_LANES)
    for number in range(count):
        l2.entries[number].first = NONE
    places = count + _SPARE_ENTRIES
    l2.waiting = arena.array(Waiting, places)
    for place in range(places):
        l2.waiting[place].next = place + 1 if place + 1 < places else NONE
    l2.put_limit = max(count, 2) << (l2.line_shift - l2.beat_shift)
    l2.channels = arena.array(Replies, config["dram.channels"])
    for replies in (l2.from_cork, l2.sink, *(l2.channels[index] for index in range(config["dram.channels"]))):
        replies.mask = (2 << log2(count)) - 1
        replies.ring = arena.array(Reply, replies.mask + 1)


def build_link(arena: Arena, link: Link, depth: int, spare: int = 0) -> None:
    link.depth = depth
    link.mask = (1 << log2(depth + spare)) - 1
    link.ring = arena.array(Transfer, link.mask + 1)


def _build_cluster(arena: Arena, machine: Machine, number: int, config: Config) -> None:
    bus, own = machine.system_bus, machine.clusters[number]
    cluster = bus.clusters[number]
    build_link(arena, cluster.requests, _LINK_BEATS)
    build_link(arena, cluster.answers, bus.answer_cycles + 1)
    build_link(arena, cluster.side_answers, _SIDE_BEATS, _MOST_BEATS)
    cluster.tiles = arena.array(BusTile, 1 << bus.tile_shift)
    for index in range(machine.cores_per_cluster + machine.gemmini_count):
        tile = cluster.tiles[index]
        tile.has_caches = index < machine.cores_per_cluster
        if tile.has_caches:
            tile.fetch, tile.data = own.cores[index].instruction_cache, own.cores[index].ports.cache
            ports = [tile.fetch.port, tile.data.port]
        else:
            tile.dma = own.gemminis.units[index - machine.cores_per_cluster].port
            ports = [tile.dma]
        for port in ports:
            port.tile = number << bus.tile_shift | index
            # The way out takes one; the rest is on the way back.
            port.extra_cycles = max(port.extra_cycles - 1, 1)
        build_link(arena, tile.requests, ports[-1].depth)
        build_link(arena, tile.answers, max(port.extra_cycles for port in ports) + 1)
    if config["cluster_cache.size_kib"]:
        cache, sets = cluster.cache, count_sets(config, "cluster_cache", 1)
        cache.ways, cache.set_mask = config["cluster_cache.ways"], sets - 1
        cache.line_shift = log2(config["cluster_cache.line_bytes"])
        cache.hit_cycles = config["cluster_cache.hit_cycles"]
        cache.tags = arena.array(U32, sets * cache.ways)
