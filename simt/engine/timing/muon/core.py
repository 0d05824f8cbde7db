"""One cycle of a Muon core, with issue and commit. Each stage sees the others as the cycle found them."""

from simt.engine.execution.execute import execute
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, lowest_bit, next_in_turn, set_bits
from simt.engine.observers.defects.muon.flushes import end_walk
from simt.engine.observers.profile import note_ended, note_resumed
from simt.engine.state.codes import NEVER, Cause, PipeStage
from simt.engine.state.machine import Core, Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.lsu import RESULT_STAGES
from simt.engine.state.muon.pipeline import InFlight, Pipe
from simt.engine.timing.books import blame
from simt.engine.timing.muon.access_queues import give_operands
from simt.engine.timing.muon.books import book_hold, book_issue, book_resumption, log_time
from simt.engine.timing.muon.cache import tick_cache
from simt.engine.timing.muon.counters import count_cycle, count_sleep
from simt.engine.timing.muon.fetch import receive, resume, schedule
from simt.engine.timing.muon.float_units import enter_unit, take_result, tick_unit
from simt.engine.timing.muon.flush import start_flush
from simt.engine.timing.muon.in_flight import release
from simt.engine.timing.muon.lsu import is_lsu_due, tick_lsu
from simt.engine.timing.muon.sfu import enter_sfu, leave_sfu, tick_waits
from simt.engine.timing.muon.station import admit, collect, enter_buffer, pick, place_head, write_register
from simt.target.isa.ops import Kind


@outlined
def start_warps(machine: Machine, core: Core, warps: int, cycle: int) -> None:
    for index in set_bits(warps):
        warp = core.warps[index]
        blame(machine, warp, Cause.FETCH, cycle)
        resume(machine, core, warp)
        note_resumed(machine, core, warp)


@inlined
def _end_hold(machine: Machine, core: Core, holder: InFlight, now: int) -> None:
    """At the end of the cycle of its commit. A core that goes idle flushes its data cache by itself."""
    pipeline, warp = core.muon, core.warps[holder.warp]
    if holder.micro_op.kind == Kind.WARP_CONTROL:
        execute(machine, core, warp, holder.micro_op, machine.footprint)
    pipeline.last_busy_at = now
    if core.active >> warp.index & 1 == 0:
        book_resumption(machine, core, warp, holder, Cause.INACTIVE, now)
        note_ended(machine, core, warp)
        if core.active == 0:
            start_flush(pipeline.data)
        return
    book_resumption(machine, core, warp, holder, Cause.FETCH, now)
    resume(machine, core, warp)
    if holder.micro_op.kind != Kind.FENCE:  # the profile has already moved on from a fence
        note_resumed(machine, core, warp)
    if core.woken != 0:
        start_warps(machine, core, core.woken, now + 1)
        core.woken = 0


@inlined
def _commit(machine: Machine, core: Core, now: int) -> int:
    """Returns the instruction, if it has held its warp. Its record stays as it is until the next decode."""
    pipeline = core.muon
    pipe = next_in_turn(pipeline.offering, pipeline.commit_pointer)
    pipeline.commit_pointer = pipe + 1
    pipeline.offering ^= 1 << pipe
    if pipe == Pipe.ALU:
        number = pipeline.alu
    elif pipe == Pipe.LSU:
        number, pipeline.lsu.results[RESULT_STAGES - 1] = pipeline.lsu.results[RESULT_STAGES - 1], NONE
    elif pipe == Pipe.MULTIPLIER:
        number, pipeline.multiplying = pipeline.multiplying, NONE
    elif pipe == Pipe.SFU:
        number = leave_sfu(core)
    else:
        number = take_result(pipeline, pipe)
    instruction = pipeline.instructions[number]
    write_register(core, instruction, now)
    log_time(machine, core, instruction, PipeStage.COMMIT, now)
    release(pipeline, number)
    pipeline.due_at = now + 1
    return choose(instruction.holds_warp, number, NONE)


@inlined
def _enter_pipe(machine: Machine, core: Core, number: int, now: int) -> int:
    """0, or the cause to give if the unit is busy. The LSU takes its operands at the end of the cycle."""
    pipeline = core.muon
    instruction = pipeline.instructions[number]
    pipe = instruction.pipe
    if pipe == Pipe.ALU:
        if pipeline.offering >> Pipe.ALU & 1 != 0:
            return Cause.ALU_BUSY
        pipeline.alu = number
        pipeline.offering |= 1 << Pipe.ALU
    elif pipe == Pipe.MULTIPLIER:
        if pipeline.multiplying != NONE:
            return Cause.MULTIPLIER_BUSY
        pipeline.multiplying = number
        pipeline.multiplied_at = now + instruction.detail
        pipeline.working |= 1 << Pipe.MULTIPLIER
    elif pipe == Pipe.SFU:
        if pipeline.sfu.current != NONE:
            return Cause.SFU_BUSY
        enter_sfu(machine, core, number)
    elif pipe != Pipe.LSU and not enter_unit(machine, core, number):
        return Cause.FPU_BUSY
    return 0


@inlined
def _issue(machine: Machine, core: Core, now: int) -> int:
    """While its unit is busy the instruction stays, and nothing else issues. Returns its access, if any."""
    pipeline = core.muon
    station = pipeline.station
    instruction = pipeline.instructions[station.issuing]
    cause = _enter_pipe(machine, core, station.issuing, now)
    if cause != 0:
        book_hold(station, cause, now)
        return NONE
    book_issue(machine, core, instruction, now)
    log_time(machine, core, instruction, PipeStage.ISSUE, now)
    station.issuing = NONE
    station.operand_slots += instruction.has_sources
    pipeline.last_busy_at = now
    pipeline.due_at = now + 1
    return choose(instruction.pipe == Pipe.LSU, instruction.detail, NONE)


@inlined
def _tick_units(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.muon
    for pipe in set_bits(pipeline.working):
        if pipe != Pipe.MULTIPLIER:
            tick_unit(machine, core, pipe, now)
        elif pipeline.multiplied_at <= now + 1:
            pipeline.working ^= 1 << pipe
            pipeline.offering |= 1 << pipe
        else:
            pipeline.due_at = min(pipeline.due_at, pipeline.multiplied_at - 1)


@inlined
def _tick_backend(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.muon
    station = pipeline.station
    ready, offered, unplaced = station.ready, station.issuing, station.unplaced
    holder = _commit(machine, core, now) if pipeline.offering != 0 else NONE
    if pipeline.sfu.waiting != 0:
        tick_waits(machine, core, now)
    access = _issue(machine, core, now) if station.issuing != NONE else NONE
    picked = pick(machine, core, now) if station.issuing == NONE and station.collected != 0 else 0
    if station.unplaced != 0:
        place_head(machine, core, now)
    if machine.muon.counts_events:
        count_cycle(machine, core, offered, unplaced ^ station.unplaced)
    if station.free != 0:
        admit(machine, core, now)
    else:
        station.full_at = now
    station.free |= picked
    if ready != 0 and station.operand_slots != 0:
        collect(machine, core, lowest_bit(ready), now)
    if pipeline.working != 0:
        _tick_units(machine, core, now)
    if is_lsu_due(pipeline, now):
        tick_lsu(machine, core, now)
    if access != NONE:
        give_operands(pipeline.lsu, access, now)
    if holder != NONE:
        _end_hold(machine, core, pipeline.instructions[holder], now)


@inlined
def _tick_stages(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.muon
    renamed = pipeline.front.renaming
    pipeline.due_at = NEVER
    if machine.muon.counts_events and now != 0:
        count_sleep(machine, core, now)
    schedule(machine, core, now)
    receive(machine, core, now)
    _tick_backend(machine, core, now)
    if renamed != NONE:
        enter_buffer(machine, core, renamed)
    pipeline.due_at = choose((pipeline.offering != 0) | (renamed != NONE), now + 1, pipeline.due_at)


@inlined
def tick_core(machine: Machine, core: Core, now: int) -> int:
    """Returns its next cycle. The stages sleep on while only the LSU and the data cache are busy."""
    pipeline = core.muon
    code, data = pipeline.code, pipeline.data
    is_due = (pipeline.due_at <= now) | code.is_awake | data.flush.is_active
    if code.is_awake:
        tick_cache(code, now)
    if data.is_awake:
        was_flushing = data.flush.is_active
        tick_cache(data, now)
        if was_flushing and not data.flush.is_active:
            end_walk(machine, core)
    if code.offer & data.offer != NONE:
        asking = (code.offer != NONE) | (data.offer != NONE) << 1
        machine.clusters[core.cluster].muon.asking |= asking << 2 * core.index_in_cluster
    if is_due or (machine.jitter.is_on and is_lsu_due(pipeline, now)):  # naps need the scheduler
        _tick_stages(machine, core, now)
    elif is_lsu_due(pipeline, now):
        tick_lsu(machine, core, now)
    return choose(code.is_awake | data.is_awake, now + 1, min(pipeline.due_at, pipeline.lsu.due_at))
