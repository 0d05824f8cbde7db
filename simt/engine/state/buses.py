"""Timing state of the two ways to main memory: Vortex's one port, and the cluster's TileLink buses."""

from simt.engine.native.layout import U32, Array, Ref, Struct
from simt.engine.state.caches import Cache, Port, Transfer


class MemoryPort(Struct):
    free_at: int
    joined: int
    served: int
    head_was_served: bool
    turn_mask: int
    turns: Array[Ref[Port]]  # a ring of the ports with requests, each once


class Link(Struct):
    """A queue on a bus. It takes a beat a cycle, and what leaves in a cycle makes room for the next."""

    pushed: int
    popped: int
    beats: int
    depth: int  # in beats
    free_at: int
    mask: int
    ring: Array[Transfer]


class BusTile(Struct):
    """A core, or a Gemmini unit, as the bus sees it."""

    has_caches: bool
    fetch: Ref[Cache]
    data: Ref[Cache]
    dma: Ref[Port]
    last_bank: int
    has_offered: bool  # the first of `answers` is in its receiver's port
    requests: Link
    answers: Link


class ClusterCache(Struct):
    ways: int  # 0 if there is none
    line_shift: int
    set_mask: int
    hit_cycles: int
    tags: Array[U32]  # line + 1, or 0; the oldest first
    reads: int
    misses: int


class ClusterBus(Struct):
    tiles: Array[BusTile]
    # One bit for each tile.
    requesting: int
    sending: int
    answering: int
    last_tile: int
    control_went_last: bool
    requests: Link
    answers: Link
    side_answers: Link  # from the control bus and the cluster's cache
    cache: ClusterCache


class SystemBus(Struct):
    wake_at: int
    beat_shift: int
    tile_shift: int  # from a tile's number in the machine to its cluster's
    answer_cycles: int  # from the L2 to a cluster's queue
    clusters: Array[ClusterBus]
    last_cluster: int
    free_at: int  # the L2's input
    is_holding: bool  # a request that the L2 did not take at once
    held: Transfer
    sent_bytes: int  # of a request that is larger than the L2's line
    control_free_at: int
    piece: Transfer
