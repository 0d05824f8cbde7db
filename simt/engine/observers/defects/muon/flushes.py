"""The walks that flush an L0: the lines that they skip, and the requests that jam them."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.native.vectors import byte_at
from simt.engine.observers.defects.muon.lines import drop_line, has_unflushed_bytes
from simt.engine.observers.defects.muon.overtaking import mark_late, sight_in_flight
from simt.engine.observers.defects.reports import report, sight_warp
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.muon.caches import NONE, WriteBackCache
from simt.engine.state.muon.lsu import MERGED_QUEUE
from simt.engine.state.muon.pipeline import FENCES
from simt.engine.state.sanitizer import Topic
from simt.target.addresses import SHARED_BASE
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind, Op

_SLOW_WRITE_BACK = 7  # cycles; as on the RTL, two walks then let out 33 and 44 of 64 dirty lines


@inlined
def _place_count(machine: Machine) -> int:
    watch = machine.muon_defects
    return (watch.set_mask + 1) * watch.ways * watch.holds_lines


@inlined
def _is_cached(cache: WriteBackCache, tag: int) -> bool:
    first = ((tag - 1) & cache.set_mask) * cache.ways
    found = False
    for place in range(first, first + cache.ways):
        found |= cache.tags[place] == tag
    return found


@rare
def _skip_behind_slow_writes(machine: Machine, core: Core) -> None:
    """For the sanitizer, the walk if every write-back is slow. The line read ahead ousts one that waits."""
    lines, count = machine.muon_defects.cores[core.index].lines, _place_count(machine)
    held = read = NONE
    following = free_at = cycle = 0
    while following < count or held != NONE or read != NONE:
        writes_tag = False
        if held != NONE and (not lines[held].is_dirty or cycle >= free_at):
            writes_tag = lines[held].tag != 0
            free_at = cycle + _SLOW_WRITE_BACK if lines[held].is_dirty else free_at
            held = NONE
        has_room = held == NONE
        if read != NONE:
            if not has_room:
                lines[held].was_skipped = True
            held, read = read, NONE
        if following < count and has_room and not writes_tag:
            read = following
            following += 1
        cycle += 1


@outlined
def end_walk(machine: Machine, core: Core) -> None:
    """The core's data cache has been flushed, but for the lines that the timed one still has."""
    lines, can_skip = machine.muon_defects.cores[core.index].lines, machine.defects.has.fence_skips_lines
    for place in range(_place_count(machine)):
        held = lines[place]
        held.was_skipped = can_skip and held.tag != 0 and _is_cached(core.muon.data, held.tag)
    if can_skip and machine.is_sanitized:
        _skip_behind_slow_writes(machine, core)
    for place in range(_place_count(machine)):
        if not lines[place].was_skipped:
            drop_line(machine, core.index, lines[place])


@outlined
def _walk_at_once(machine: Machine, core: Core) -> None:
    """A sampled run keeps the timed cache warm while it skips."""
    cache = core.muon.data
    for place in range((cache.set_mask + 1) * cache.ways * machine.sampler.is_skipping):
        cache.tags[place] = 0
        cache.dirty[place] = False
    end_walk(machine, core)


@rare
def watch_flush_registers(machine: Machine, core: Core, footprint: Footprint) -> None:
    """A store has gone past shared memory."""
    for lane in set_bits(footprint.lanes):
        index = flushed_core(machine, footprint.addresses[lane] - SHARED_BASE)
        if index != NONE:
            flushed = machine.clusters[core.cluster].cores[index].index
            for place in range(_place_count(machine)):
                drop_line(machine, flushed, machine.muon_defects.cores[flushed].lines[place])


@inlined
def flushed_core(machine: Machine, offset: int) -> int:
    """After the print buffer, each core has a block of the same size, whose upper half flushes its data."""
    if not machine.printing_end <= offset < machine.mapped_bytes:
        return NONE
    half = (offset - machine.printing_end) // ((machine.printing_end - machine.shared_bytes) >> 1)
    return half >> 1 if half & 1 != 0 else NONE


@outlined
def watch_fence(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    own = machine.muon_defects.cores[core.index]
    machine.muon_defects.era += 1
    if micro_op.variant == Variant.PLAIN:
        sight_warp(own.code_flusher, machine, core, warp, lowest_bit(warp.mask) & 31, False)
    elif micro_op.variant == Variant.FLUSHING:
        sight_warp(own.flusher, machine, core, warp, lowest_bit(warp.mask) & 31, False)
        if machine.is_functional:
            _walk_at_once(machine, core)


@inlined
def _release(machine: Machine, core: Core) -> None:
    """A core that meets a poller at a barrier before it has let the flag out waits there for ever."""
    watch, cores = machine.muon_defects, machine.clusters[core.cluster].cores
    for index in range(machine.cores_per_cluster):
        own = watch.cores[cores[index].index]
        if own.awaited_line != 0 and cores[index].active & ~(own.waiting & ~cores[index].parked) == 0:
            poll = own.awaiting_poll
            if (watch.cores[poll.core].waiting & ~machine.cores[poll.core].parked) >> poll.warp & 1 != 0:
                machine.defects.earlier = own.awaited_store
                machine.defects.later = poll
                report(machine, Topic.UNFLUSHED_FLAG, (own.awaited_line - 1) << watch.line_shift)
    for index in range(machine.cores_per_cluster):
        own = watch.cores[cores[index].index]
        mark_late(machine, cores[index], own.waiting & ~cores[index].parked)
        own.waiting &= cores[index].parked


@outlined
def watch_control(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, pc: int) -> None:
    """After the instruction at `pc`."""
    own = machine.muon_defects.cores[core.index]
    if micro_op.op == Op.BAR:
        machine.muon_defects.era += 1
        own.waiting |= 1 << warp.index
        if core.parked >> warp.index & 1 == 0:
            _release(machine, core)
    elif micro_op.op == Op.WSPAWN:
        mark_late(machine, core, 1 << warp.index)
    elif core.active == 0:
        sight_warp(own.flusher, machine, core, warp, 0, False)
        own.flusher.pc = pc
        if machine.is_functional:
            _walk_at_once(machine, core)


@outlined
def watch_second_fence(machine: Machine, core: Core, number: int) -> None:
    """A `fence` is about to enter the SFU."""
    pipeline = core.muon
    sfu = pipeline.sfu
    others = sfu.fencing_data | sfu.flushing_data | sfu.finished >> FENCES & (1 << FENCES) - 1
    for index in set_bits(others * machine.defects.has.two_fences):
        other = pipeline.instructions[core.warps[index].muon.held_by]
        if other.micro_op.variant == Variant.FLUSHING:
            sight_in_flight(machine.defects.earlier, core, other, lowest_bit(other.mask))
            second = pipeline.instructions[number]
            sight_in_flight(machine.defects.later, core, second, lowest_bit(second.mask))
            report(machine, Topic.TWO_FENCES, 0)


@rare
def watch_fetch_in_walk(machine: Machine, core: Core, warp: Warp) -> None:
    if machine.defects.has.fetch_during_fence_i:
        machine.defects.earlier = machine.muon_defects.cores[core.index].code_flusher
        sight_warp(machine.defects.later, machine, core, warp, lowest_bit(warp.mask) & 31, False)
        report(machine, Topic.FETCH_DURING_FENCE, 0)


@rare
def watch_request_in_walk(machine: Machine, core: Core, lone: int) -> None:
    """The coalescer has a request for a cache that is being flushed. At the core's end, only data is lost."""
    seen, own, pipeline = machine.defects, machine.muon_defects.cores[core.index], core.muon
    unit = pipeline.lsu.coalescer
    merged = unit.merged[unit.popped & (MERGED_QUEUE - 1)]
    lane = lowest_bit(lone if lone != 0 else merged.lanes)
    number = byte_at(unit.heads.first, lane) if lone != 0 else byte_at(merged.accesses, lane)
    instruction = pipeline.instructions[pipeline.lsu.accesses[number].instruction]
    address = instruction.footprint.addresses[lane]
    seen.earlier = own.flusher
    sight_in_flight(seen.later, core, instruction, lane)
    if core.active != 0:
        if seen.has.access_during_fence:
            report(machine, Topic.ACCESS_DURING_FENCE, address)
    elif seen.has.store_at_exit:
        loses = instruction.micro_op.kind == Kind.STORE and instruction.footprint.changed != 0
        for place in range(_place_count(machine)):
            loses = loses or has_unflushed_bytes(machine, own.lines[place])
        if loses:
            seen.earlier = seen.later
            seen.later = own.flusher
            report(machine, Topic.ACCESS_AT_EXIT, address)
