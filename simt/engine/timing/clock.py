"""The timed run. Time jumps to the next cycle at which anything can happen."""

from simt.engine.gemmini.timing.clock import tick_gemminis
from simt.engine.gemmini.timing.row_ports import collect_grants
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import choose, lowest_bit, rotate_right, set_bits
from simt.engine.native.vectors import at_most
from simt.engine.state.codes import NEVER, Stop, Unit
from simt.engine.state.machine import Core, Machine
from simt.engine.state.pipeline import WHEEL_MASK, Slot
from simt.engine.timing.arithmetic import tick_alu, tick_fpu, tick_tensor
from simt.engine.timing.bus import grant_bus
from simt.engine.timing.commit import commit
from simt.engine.timing.frontend import schedule, tick_instruction_cache
from simt.engine.timing.issue import issue
from simt.engine.timing.lsu import tick_lsu
from simt.engine.timing.sfu import tick_sfu
from simt.engine.timing.shared_memory import arbitrate
from simt.engine.timing.wgmma import tick_wgmma

_GROUP = 64  # cores that one mask can name


@inlined
def _tick_tensor_and_sfu(machine: Machine, core: Core, slot: Slot, now: int) -> None:
    pipeline = core.pipeline
    tensor = pipeline.tensor
    pipeline.sfu.waiting |= slot.arriving[Unit.SFU]
    tensor.waiting |= slot.arriving[Unit.TENSOR]
    if tensor.waiting | tensor.unfinished != 0:
        if machine.timing.has_wgmma:
            tick_wgmma(machine, core, now)
        else:
            tick_tensor(machine, core, now)
        pipeline.planned |= (tensor.waiting | tensor.unfinished != 0) << ((now + 1) & WHEEL_MASK)
    if pipeline.sfu.waiting != 0 or pipeline.sfu.warp >= 0:
        tick_sfu(machine, core, now)
    pipeline.tensor_or_sfu = tensor.waiting | tensor.unfinished | pipeline.sfu.waiting | pipeline.sfu.warp + 1


@inlined
def _tick_units(machine: Machine, core: Core, slot: Slot, now: int) -> None:
    pipeline = core.pipeline
    pipeline.alu.waiting |= slot.arriving[Unit.ALU]
    if pipeline.alu.waiting | pipeline.alu.multiplying != 0:
        tick_alu(machine, core, now)
    pipeline.fpu.waiting |= slot.arriving[Unit.FPU]
    if pipeline.fpu.waiting != 0:
        tick_fpu(machine, core, now)
    if slot.arriving[Unit.TENSOR] | slot.arriving[Unit.SFU] | pipeline.tensor_or_sfu != 0:
        _tick_tensor_and_sfu(machine, core, slot, now)
    if slot.arriving[Unit.LSU] | (core.lsu.cache.port.wake_at <= now) != 0:
        tick_lsu(machine, core, slot.arriving[Unit.LSU], now)


@inlined
def _next_tick(core: Core, now: int) -> int:
    pipeline = core.pipeline
    busy = pipeline.alu.waiting | pipeline.alu.multiplying | pipeline.fpu.waiting | pipeline.issuable
    busy |= choose(pipeline.overfull_warp < 0, pipeline.schedulable, 0)
    planned = rotate_right(pipeline.planned, now + 1) | (busy != 0)
    caches_at = min(pipeline.cache.port.wake_at, core.lsu.cache.port.wake_at)
    return min(choose(planned != 0, now + 1 + lowest_bit(planned), NEVER), caches_at)


@inlined
def _tick_core(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.pipeline
    slot = pipeline.wheel[now & WHEEL_MASK]
    pipeline.issuable |= slot.issuable & ~(pipeline.blocked | pipeline.backed_up)
    if slot.committing != 0:
        pipeline.issuable |= slot.committing & pipeline.blocked
        pipeline.blocked &= ~slot.committing
        for index in set_bits(slot.committing):
            commit(machine, core, core.warps[index], now)
    _tick_units(machine, core, slot, now)
    issuable = pipeline.issuable
    if issuable != 0 and pipeline.tensor.reading_at != now:
        pipeline.issuable = 0
        for index in set_bits(issuable):
            issue(machine, core, core.warps[index], now)
    schedule(machine, core, slot.schedulable, now)
    if pipeline.cache.port.wake_at <= now:
        tick_instruction_cache(machine, core, now)
    pipeline.wheel[now & WHEEL_MASK] = machine.empty_slot
    pipeline.planned &= ~(1 << (now & WHEEL_MASK))
    machine.wake_at[core.index] = wake_at = _next_tick(core, now)
    machine.next_cycle = min(machine.next_cycle, wake_at)


@inlined
def _tick_cores(machine: Machine, now: int) -> None:
    for first in range(0, machine.core_count, _GROUP):
        awake = 0
        for offset in range(0, min(_GROUP, machine.core_count - first), 8):
            awake |= at_most(machine.wake_at + (first + offset), now) << offset
        for index in set_bits(awake):
            # Not `now`: LLVM would work out, for every cycle, all that any stage derives from it.
            _tick_core(machine, machine.cores[first + index], machine.cycle)
    if machine.next_cycle > now + 1:
        for index in range(machine.core_count):
            machine.next_cycle = min(machine.next_cycle, machine.wake_at[index])


@outlined
def run_timed(machine: Machine) -> None:
    bus = machine.bus
    while machine.next_cycle < machine.pause_at and machine.stop.reason == Stop.RUNNING:
        now = machine.cycle = machine.next_cycle
        machine.next_cycle = NEVER
        for number in range(machine.cluster_count):
            gemminis = machine.clusters[number].gemminis
            if gemminis.wake_at[0] <= now:
                tick_gemminis(machine, gemminis, now)
            machine.next_cycle = min(machine.next_cycle, gemminis.wake_at[0])
        _tick_cores(machine, now)
        for number in range(machine.cluster_count):
            cluster = machine.clusters[number]
            if cluster.banks.requesting | cluster.banks.row_count != 0:
                arbitrate(machine, cluster)
                if cluster.gemminis.requesting != 0:
                    collect_grants(cluster)
        if bus.joined != bus.served and bus.free_at <= now:
            grant_bus(machine, now)
        if bus.joined != bus.served:
            machine.next_cycle = min(machine.next_cycle, bus.free_at)
    if machine.next_cycle == NEVER and machine.stop.reason == Stop.RUNNING:
        machine.stop.reason = Stop.IDLE
