"""The warp scheduler, and decode, at which an instruction takes effect unless it is for the SFU.

A warp fetches straight ahead. What it has fetched past a control instruction is dropped on arrival, and
replies come in the order of the fetches, across all warps.
"""

from simt.engine.execution.execute import execute, fetch
from simt.engine.execution.jitter import sit_out
from simt.engine.native.compiler import inlined, rare
from simt.engine.native.scalars import choose, count_bits, next_in_turn, set_bits
from simt.engine.observers.defects.muon.flushes import watch_fetch_in_walk
from simt.engine.observers.profile import note_issue, note_resumed
from simt.engine.state.codes import NEVER, WORD_MASK, Cause, PipeStage
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.pipeline import Frontend, InFlight, MuonWarp, Pipe
from simt.engine.timing.muon.books import book_join, log_time
from simt.engine.timing.muon.cache import (
    HIT_CYCLES,
    accept,
    can_accept,
    step_short_hits,
    take_reply,
    take_short_hit,
)
from simt.engine.timing.muon.in_flight import allocate, release
from simt.engine.timing.muon.operand_timing import multiplier_cycles, trivial_pieces
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, SFU_KINDS, Kind, Op

_STALLING = HOLDING_KINDS | {Kind.FENCE}
_FLOAT_PIPES = frozenset({Pipe.FPU, Pipe.DIVIDER, Pipe.EXPONENTIAL})
_WITHOUT_SOURCES = frozenset({Op.LUI, Op.AUIPC, Op.JAL})


@inlined
def count_on_way(machine: Machine, front: Frontend, own: MuonWarp, index: int, change: int) -> None:
    """By one, up or down."""
    front.full ^= (own.on_way + (change > 0) == machine.muon.on_way_limit) << index
    own.on_way += change


@inlined
def resume(machine: Machine, core: Core, warp: Warp) -> None:
    """From the next cycle on."""
    core.muon.front.running |= 1 << warp.index
    warp.muon.fetch_pc = warp.pc


@rare
def _napping(machine: Machine, core: Core, now: int) -> int:
    """Under jitter, the warps that are passed over."""
    napping = 0
    for index in set_bits(core.muon.front.running):
        own = core.warps[index].muon
        own.naps_until = max(own.naps_until, now) + sit_out(machine, core, core.warps[index], NEVER)
        if own.naps_until > now:
            napping |= 1 << index
            core.muon.due_at = min(core.muon.due_at, own.naps_until)
    return napping


@inlined
def schedule(machine: Machine, core: Core, now: int) -> None:
    """The pointer moves on even if the cache refuses the fetch, and so also while the core sleeps."""
    pipeline = core.muon
    front = pipeline.front
    wanting = front.running & ~front.full
    slept, front.ticked_at = now - front.ticked_at - 1, now
    if machine.withholds_warps:
        wanting &= ~_napping(machine, core, now) if machine.jitter.is_on else 0
    if wanting == 0:
        return
    if slept > 0:
        for _ in range(slept % count_bits(wanting)):
            front.pointer = next_in_turn(wanting, front.pointer) + 1
    index = next_in_turn(wanting, front.pointer)
    warp, front.pointer = core.warps[index], index + 1
    if can_accept(pipeline.code, now):
        own, place = warp.muon, front.fetched & machine.muon.fetch_mask
        request, line = front.fetches[place], own.fetch_pc >> pipeline.code.line_shift
        if take_short_hit(pipeline.code, line):
            request.replied_at = now + HIT_CYCLES
        else:
            request.replied_at = NEVER
            accept(pipeline.code, line, False, place)
        request.cycle = now
        request.warp = index
        front.fetched += 1
        own.fetch_pc = (own.fetch_pc + machine.instruction_bytes) & WORD_MASK
        own.fetching += 1
        count_on_way(machine, front, own, index, 1)
    elif pipeline.code.flush.is_open:
        watch_fetch_in_walk(machine, core, warp)


@inlined
def _describe(machine: Machine, warp: Warp, instruction: InFlight) -> None:
    """Before it takes effect."""
    micro_op = instruction.micro_op
    instruction.warp = warp.index
    instruction.mask = warp.mask
    instruction.pc = warp.pc
    instruction.site = warp.books.site
    instruction.pipe = pipe = machine.muon.pipes[micro_op.kind]
    instruction.has_sources = micro_op.op not in _WITHOUT_SOURCES
    instruction.holds_warp = micro_op.kind in _STALLING
    if pipe == Pipe.MULTIPLIER:
        instruction.detail = multiplier_cycles(machine, warp, micro_op)
    elif pipe == Pipe.DIVIDER:
        instruction.detail = trivial_pieces(machine, warp, micro_op)
    loading = choose(micro_op.variant == Variant.SHARED_SPACE, Cause.SHARED_LOAD, Cause.GLOBAL_LOAD)
    computing = choose(pipe in _FLOAT_PIPES, Cause.FPU_RESULT, Cause.ALU_RESULT)
    waits = instruction.waits
    waits.result_cause = choose(pipe == Pipe.LSU, loading, computing)
    waits.admission_cause = Cause.OTHER_WARPS
    waits.hazard_ended_at = waits.ready_at = -NEVER


@inlined
def _decode(machine: Machine, core: Core, warp: Warp, fetched_at: int, now: int) -> None:
    pipeline, own = core.muon, warp.muon
    front = pipeline.front
    number = allocate(pipeline)
    instruction = pipeline.instructions[number]
    instruction.micro_op = fetch(machine, warp, warp.pc)
    micro_op = instruction.micro_op
    _describe(machine, warp, instruction)
    instruction.serial = own.decoded
    own.decoded += 1
    instruction.waits.miss_ended_at = front.miss_ended_at
    instruction.waits.decoded_at = now
    instruction.waits.fetch_cause = choose(now > fetched_at + HIT_CYCLES, Cause.FETCH_BACKLOG, Cause.FETCH)
    log_time(machine, core, instruction, PipeStage.SCHEDULE, fetched_at)
    log_time(machine, core, instruction, PipeStage.DECODE, now)
    if micro_op.kind not in SFU_KINDS:
        execute(machine, core, warp, micro_op, instruction.footprint)
    note_issue(machine, core, warp, micro_op, instruction.mask, True)
    if instruction.holds_warp:
        own.dropping = own.fetching
        front.running &= ~(1 << warp.index)
    if micro_op.kind != Kind.JOIN:
        own.buffer[own.renamed & machine.muon.buffer_mask] = number
        own.renamed += 1
        front.renaming = warp.index
        return
    execute(machine, core, warp, micro_op, machine.footprint)
    book_join(machine, core, warp, instruction, now)
    release(pipeline, number)
    resume(machine, core, warp)
    note_resumed(machine, core, warp)


@inlined
def receive(machine: Machine, core: Core, now: int) -> None:
    """The oldest fetch is decoded, or dropped, if its reply has come."""
    pipeline = core.muon
    front = pipeline.front
    front.renaming = NONE
    pipeline.due_at = choose(pipeline.code.short_hits != 0, now + 1, pipeline.due_at)
    step_short_hits(pipeline.code)
    if pipeline.code.replied != pipeline.code.replies_taken:
        front.fetches[take_reply(pipeline.code, now).tag].replied_at = now
        pipeline.due_at = now + 1
    request = front.fetches[front.answered & machine.muon.fetch_mask]
    if (front.answered == front.fetched) | (request.replied_at > now):
        return
    front.answered += 1
    if now > max(request.cycle + HIT_CYCLES, front.decoded_at + 1):
        front.miss_ended_at = now
    front.decoded_at = now
    pipeline.due_at = now + 1
    warp = core.warps[request.warp]
    count_on_way(machine, front, warp.muon, request.warp, -1)
    warp.muon.fetching -= 1
    if warp.muon.dropping != 0:
        warp.muon.dropping -= 1
    else:
        _decode(machine, core, warp, request.cycle, now)
