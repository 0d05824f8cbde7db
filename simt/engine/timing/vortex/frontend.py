"""The warp scheduler and instruction fetch."""

from simt.engine.execution.execute import fetch
from simt.engine.execution.jitter import sit_out
from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import choose, next_in_turn, seldom
from simt.engine.observers.profile import note_resumed
from simt.engine.semantics.basics import prefetch_registers
from simt.engine.state.codes import NEVER, WORD_MASK, Cause, PipeStage
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.vortex import FETCH_RING, WHEEL_MASK, VortexWarp
from simt.engine.timing.books import blame, log_event
from simt.engine.timing.memory.cache import (
    BANK_CYCLES,
    accept,
    can_accept,
    fill_and_replay,
    holds,
    must_request,
    next_cache_event,
    oldest_response,
    pop_response,
    request_memory,
)
from simt.engine.timing.vortex.wheel import advance_pointer, buffer_entry, plan, step_pointer
from simt.target.isa.ops import HOLDING_KINDS

_CACHE_DISTANCE = 2  # cycles from the scheduler to the instruction cache
_FETCH_BUFFERS = 3  # requests that fit on that way


@inlined
def _decode(machine: Machine, core: Core, own: VortexWarp, cycle: int) -> None:
    """The warp's latest fetch is decoded at `cycle`."""
    buffer_entry(machine, own, own.fetched - 1).decoded_at = cycle
    slot = plan(core, cycle + 1)
    slot.issuable |= 1 << own.index
    slot.schedulable |= (not own.is_held) << own.index
    log_event(machine, core, core.warps[own.index], PipeStage.DECODE, own.fetched - 1, cycle)


@inlined
def _start_fetch(machine: Machine, core: Core, warp: Warp, own: VortexWarp, now: int) -> None:
    pipeline = core.vortex
    if seldom(own.is_held):
        own.fetch_pc = warp.pc
        blame(machine, warp, Cause.FETCH, now)
        note_resumed(machine, core, warp)
    pc = own.fetch_pc
    own.buffer_origin = choose(own.issued == own.fetched, own.fetched, own.buffer_origin)
    entry = buffer_entry(machine, own, own.fetched)
    entry.micro_op = micro_op = fetch(machine, warp, pc)
    if seldom(machine.vortex.prefetches):
        prefetch_registers(machine, warp, micro_op)
    own.is_held = micro_op.kind in HOLDING_KINDS
    own.fetch_pc = (pc + machine.instruction_bytes) & WORD_MASK
    own.fetched += 1
    cache = core.instruction_cache
    line = pc >> cache.line_shift
    # With nothing else going on in the cache, a hit's whole future is known.
    is_busy = seldom(cache.port.wake_at != NEVER) or seldom(cache.waiting_misses != 0)
    if not is_busy and (not seldom(line != own.last_line) or holds(cache, line)):
        own.last_line = line
        cache.reads += 1
        _decode(machine, core, own, now + _CACHE_DISTANCE + BANK_CYCLES)
        return
    entry.decoded_at = NEVER
    request = pipeline.requests[pipeline.requested & (FETCH_RING - 1)]
    pipeline.requested += 1
    request.cycle = max(now + _CACHE_DISTANCE, machine.vortex.fetch_starts_at)
    request.pc = pc
    request.warp = warp.index
    cache.port.wake_at = min(cache.port.wake_at, request.cycle)


@rare
def _is_put_off(machine: Machine, core: Core, warp: Warp, now: int) -> bool:
    """Under jitter, a warp with a nap to take comes back to the scheduler later."""
    if not machine.jitter.is_on:
        return True
    cycles = sit_out(machine, core, warp, WHEEL_MASK)
    if cycles != 0:
        plan(core, now + cycles).schedulable |= 1 << warp.index
    return cycles != 0


@inlined
def schedule(machine: Machine, core: Core, arriving: int, now: int) -> None:
    pipeline = core.vortex
    index = pipeline.overfull_warp
    if seldom(index >= 0):  # the core may have slept, while the pointer kept moving
        slept = choose(pipeline.schedulable != 0, now - pipeline.scheduled_at - 1, 0)
        pipeline.pointer = advance_pointer(pipeline.pointer, slept, machine.warp_count)
    pipeline.schedulable |= arriving
    if index < 0 and pipeline.schedulable != 0 and pipeline.requested - pipeline.accepted < _FETCH_BUFFERS:
        index = next_in_turn(pipeline.schedulable, pipeline.pointer)
        pipeline.schedulable &= ~(1 << index)
        pipeline.pointer = step_pointer(pipeline.pointer, machine.warp_count)
        if seldom(machine.withholds_warps) and _is_put_off(machine, core, core.warps[index], now):
            return
        log_event(machine, core, core.warps[index], PipeStage.SCHEDULE, pipeline.warps[index].fetched, now)
    elif pipeline.schedulable != 0:  # the pointer moves whenever a warp is ready, even if none can go
        pipeline.pointer = step_pointer(pipeline.pointer, machine.warp_count)
    if index >= 0:
        own = pipeline.warps[index]
        if seldom(own.fetched - own.issued >= machine.vortex.buffer_depth):
            pipeline.overfull_warp = index
            pipeline.scheduled_at = now
        else:
            pipeline.overfull_warp = -1
            _start_fetch(machine, core, core.warps[index], own, now)


@outlined
def tick_instruction_cache(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.vortex
    cache = core.instruction_cache
    bank = cache.banks[0]
    request = pipeline.requests[pipeline.accepted & (FETCH_RING - 1)]
    if fill_and_replay(cache, 0, now) != 0:
        for index in range(machine.warp_count):
            pipeline.warps[index].last_line = -1
    elif pipeline.accepted != pipeline.requested and request.cycle <= now and can_accept(cache, bank, now):
        pipeline.accepted += 1
        if accept(machine, cache, request.pc >> cache.line_shift, request.warp, 1, False, False, now):
            warp = core.warps[request.warp]
            pipeline.warps[request.warp].is_missing = True
            if warp.books.cause == Cause.FETCH:
                blame(machine, warp, Cause.INSTRUCTION_MISS, now)
    if cache.responding != 0 and oldest_response(bank).cycle <= now:
        own = pipeline.warps[oldest_response(bank).access]
        pop_response(cache, 0)
        own.is_missing = False
        _decode(machine, core, own, now)
    if must_request(machine, cache):
        request_memory(machine, cache, now)
    cache.port.wake_at = (
        now + 1 if pipeline.accepted != pipeline.requested else next_cache_event(machine, cache, now)
    )
