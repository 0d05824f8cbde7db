"""The coalescer, between the lanes' buffers and the L0 data cache.

In a cycle it merges one group of heads that share a line, and offers any other head to the cache alone.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import equal, load, select, splat, store
from simt.engine.observers.defects.muon.flushes import watch_request_in_walk
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.muon.lsu import MERGED_QUEUE, STORING, MuonCoalescer
from simt.engine.state.muon.pipeline import MuonCore
from simt.engine.timing.memory.links import next_downwards
from simt.engine.timing.muon.cache import accept, can_accept
from simt.engine.timing.muon.lanes import like_lowest, lowest_head, pop_lanes, push_lanes


@inlined
def _find_keys(machine: Machine, pipeline: MuonCore) -> None:
    lsu = pipeline.lsu
    unit = lsu.coalescer
    left = unit.heads.one
    while left != 0:
        lanes = like_lowest(unit.heads, left)
        left ^= lanes
        access = lsu.accesses[lowest_head(unit.heads, lanes)]
        addresses = pipeline.instructions[access.instruction].footprint.addresses
        for first in range(0, machine.lanes, VECTOR_LANES):
            keys = load(addresses + first) >> pipeline.data.line_shift << 1 | access.kind & STORING
            store(unit.keys + first, select(lanes >> first, keys, load(unit.keys + first)))


@inlined
def _find_group(machine: Machine, unit: MuonCoalescer) -> int:
    """That of the lowest lane which has company."""
    left = unit.heads.one
    while left & (left - 1) != 0:
        key = splat(unit.keys[lowest_bit(left)])
        lanes = 0
        for first in range(0, machine.lanes, VECTOR_LANES):
            lanes |= equal(load(unit.keys + first), key) << first
        lanes &= left
        if lanes & (lanes - 1) != 0:
            return lanes
        left ^= lanes
    return 0


@inlined
def _offer(pipeline: MuonCore, lone: int) -> int:
    """Merged and lone requests take turns at the cache. Returns the lane that went alone, as a mask."""
    unit = pipeline.lsu.coalescer
    goes_alone = lone != 0 and (unit.pushed == unit.popped or not unit.last_was_lone)
    unit.last_was_lone = goes_alone
    if not goes_alone:
        merged = unit.merged[unit.popped & (MERGED_QUEUE - 1)]
        unit.inside[accept(pipeline.data, merged.key >> 1, merged.key & 1 != 0, 0)] = merged
        unit.popped += 1
        return 0
    unit.last_lane = lane = next_downwards(lone, unit.last_lane)
    request = unit.inside[accept(pipeline.data, unit.keys[lane] >> 1, unit.keys[lane] & 1 != 0, 0)]
    request.lanes = 1 << lane
    request.accesses = unit.heads.first
    return 1 << lane


@inlined
def has_requests(unit: MuonCoalescer) -> bool:
    return unit.port.one | unit.heads.one | unit.pushed - unit.popped != 0


@inlined
def coalesce(machine: Machine, core: Core, now: int) -> None:
    """After the cache's own turn in this cycle."""
    pipeline = core.muon
    unit = pipeline.lsu.coalescer
    if not unit.has_keys:
        _find_keys(machine, pipeline)
        unit.merging = _find_group(machine, unit)
        unit.has_keys = True
    merging = unit.merging if unit.pushed - unit.popped < MERGED_QUEUE else 0
    lone = unit.heads.one & ~merging
    leaving = merging
    if lone != 0 or unit.pushed != unit.popped:
        if can_accept(pipeline.data, now):
            leaving |= _offer(pipeline, lone)
        elif pipeline.data.flush.is_open:
            watch_request_in_walk(machine, core, lone)
    if merging != 0:
        merged = unit.merged[unit.pushed & (MERGED_QUEUE - 1)]
        unit.pushed += 1
        merged.key = unit.keys[lowest_bit(merging)]
        merged.lanes = merging
        merged.accesses = unit.heads.first
    arriving = unit.port.one & (leaving | ~unit.heads.two)
    if leaving | arriving != 0:
        pop_lanes(unit.heads, leaving)
        push_lanes(unit.heads, arriving, unit.port.first)
        pop_lanes(unit.port, arriving)
        unit.has_keys = False
        pipeline.lsu.due_at = now + 1
