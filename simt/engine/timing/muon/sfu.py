"""The SFU: CSR accesses, which take effect here, warp control, and barriers and fences, which wait."""

from simt.engine.execution.execute import execute
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import next_in_turn, set_bits
from simt.engine.observers.barrier_waits import note_release
from simt.engine.observers.defects.muon.flushes import watch_second_fence
from simt.engine.state.machine import Cluster, Core, Machine
from simt.engine.state.muon.caches import NONE, WriteBackCache
from simt.engine.state.muon.pipeline import FENCES, MuonCore, Pipe
from simt.engine.timing.muon.books import book_release
from simt.engine.timing.muon.flush import start_flush
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind


@outlined
def enter_sfu(machine: Machine, core: Core, number: int) -> None:
    pipeline = core.muon
    sfu, micro_op = pipeline.sfu, pipeline.instructions[number].micro_op
    warp = core.warps[pipeline.instructions[number].warp]
    bit = 1 << warp.index
    warp.muon.held_by = number
    if micro_op.kind == Kind.BARRIER:
        cluster = machine.clusters[core.cluster].muon
        sfu.reporting |= bit
        cluster.reporting |= 1 << core.index_in_cluster
    elif micro_op.kind == Kind.FENCE:
        if micro_op.variant == Variant.FLUSHING:
            watch_second_fence(machine, core, number)
        sfu.waiting |= bit
        sfu.fencing_shared |= bit * (micro_op.variant == Variant.SHARED_SPACE)
        sfu.fencing_data |= bit * (micro_op.variant == Variant.FLUSHING)
        sfu.fencing_code |= bit * (micro_op.variant == Variant.PLAIN)
    else:
        if micro_op.kind == Kind.CSR:
            execute(machine, core, warp, micro_op, machine.footprint)
        sfu.current = number
        pipeline.offering |= 1 << Pipe.SFU


@inlined
def leave_sfu(core: Core) -> int:
    """The instruction that commits. A barrier or fence that is over waits for a cycle with nothing else."""
    pipeline = core.muon
    sfu = pipeline.sfu
    number, sfu.current = sfu.current, NONE
    if number == NONE:
        turn = next_in_turn(sfu.finished, sfu.pointer)
        sfu.pointer = turn + 1
        sfu.finished ^= 1 << turn
        number = core.warps[turn & (FENCES - 1)].muon.held_by
    pipeline.offering |= (sfu.finished != 0) << Pipe.SFU
    return number


@outlined
def take_report(machine: Machine, cluster: Cluster, now: int) -> None:
    """The cluster counts one arrival in a cycle. Before the cores' turns."""
    own = cluster.muon
    core = cluster.cores[next_in_turn(own.reporting, own.report_pointer)]
    sfu = core.muon.sfu
    warp = core.warps[next_in_turn(sfu.reporting, sfu.report_pointer)]
    own.report_pointer, sfu.report_pointer = core.index_in_cluster + 1, warp.index + 1
    sfu.reporting ^= 1 << warp.index
    own.reporting ^= (sfu.reporting == 0) << core.index_in_cluster
    execute(machine, core, warp, core.muon.instructions[warp.muon.held_by].micro_op, machine.footprint)
    machine.next_cycle = now + 1
    if core.woken == 0:
        return
    if machine.is_profiled:
        note_release(machine, core, warp, now)
    for index in range(machine.cores_per_cluster):
        other = cluster.cores[index]
        for released in set_bits(other.woken):
            other.warps[released].muon.released_at = now + machine.muon.barrier_cycles - 1
            book_release(machine, other, other.warps[released], now)
            machine.wake_at[other.index] = other.muon.due_at = now
        other.muon.sfu.releasing |= other.woken
        other.muon.sfu.waiting |= other.woken
        other.woken = 0


@inlined
def _flush(pipeline: MuonCore, cache: WriteBackCache, wanting: int, now: int) -> int:
    """Start the walk once all of the core's queues are empty. Returns the warps for which it has started."""
    lsu = pipeline.lsu
    if wanting == 0 or lsu.open != 0 or cache.flush.is_open:
        return 0
    pipeline.due_at = now + 1
    if now < lsu.empty_at:
        return 0
    start_flush(cache)
    return wanting


@outlined
def tick_waits(machine: Machine, core: Core, now: int) -> None:
    """After commit and before issue."""
    pipeline = core.muon
    sfu, lsu = pipeline.sfu, pipeline.lsu
    released = fenced = 0
    for index in set_bits(sfu.releasing):
        released |= (core.warps[index].muon.released_at <= now + 1) << index
        pipeline.due_at = now + 1
    if sfu.fencing_shared != 0 and lsu.open_shared == 0:
        pipeline.due_at = now + 1
        fenced = sfu.fencing_shared * (now >= lsu.shared_empty_at)
    fenced |= sfu.flushing_data * (not pipeline.data.flush.is_open)
    fenced |= sfu.flushing_code * (not pipeline.code.flush.is_open)
    data = _flush(pipeline, pipeline.data, sfu.fencing_data, now)
    code = _flush(pipeline, pipeline.code, sfu.fencing_code, now)
    sfu.releasing ^= released
    sfu.fencing_shared &= ~fenced
    sfu.fencing_data ^= data
    sfu.fencing_code ^= code
    sfu.flushing_data = sfu.flushing_data & ~fenced | data
    sfu.flushing_code = sfu.flushing_code & ~fenced | code
    sfu.waiting ^= released | fenced
    sfu.finished |= released | fenced << FENCES
    pipeline.offering |= (sfu.finished != 0) << Pipe.SFU
