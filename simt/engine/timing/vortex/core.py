"""One cycle of a Vortex core. The stages run last to first."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, rotate_right, seldom, set_bits
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Core, Machine
from simt.engine.state.vortex import WHEEL_MASK, Slot
from simt.engine.timing.vortex.arithmetic import tick_alu, tick_divider, tick_fpu, tick_tensor
from simt.engine.timing.vortex.commit import commit
from simt.engine.timing.vortex.frontend import schedule, tick_instruction_cache
from simt.engine.timing.vortex.issue import issue
from simt.engine.timing.vortex.lsu import tick_lsu
from simt.engine.timing.vortex.sfu import tick_sfu
from simt.engine.timing.vortex.wgmma import tick_wgmma
from simt.target.isa.ops import ExecUnit

_IDLE_CYCLES = 4  # for its busy signal to show the last commit


@inlined
def _tick_tensor_and_sfu(machine: Machine, core: Core, slot: Slot, now: int) -> None:
    pipeline = core.vortex
    tensor = pipeline.tensor
    pipeline.sfu.waiting |= slot.arriving[ExecUnit.SFU]
    tensor.waiting |= slot.arriving[ExecUnit.TENSOR]
    if tensor.waiting | tensor.unfinished != 0:
        if machine.vortex.has_wgmma:
            tick_wgmma(machine, core, now)
        else:
            tick_tensor(machine, core, now)
        pipeline.planned |= (tensor.waiting | tensor.unfinished != 0) << ((now + 1) & WHEEL_MASK)
    if seldom(pipeline.sfu.waiting | pipeline.sfu.warp + 1 != 0):
        tick_sfu(machine, core, now)
    pipeline.tensor_or_sfu = tensor.waiting | tensor.unfinished | pipeline.sfu.waiting | pipeline.sfu.warp + 1


@inlined
def _tick_units(machine: Machine, core: Core, slot: Slot, now: int) -> None:
    pipeline = core.vortex
    pipeline.alu.waiting |= slot.arriving[ExecUnit.ALU]
    if pipeline.alu.waiting | pipeline.alu.multiplying != 0:
        tick_alu(machine, core, now)
    pipeline.fpu.waiting |= slot.arriving[ExecUnit.FPU]
    if seldom(pipeline.fpu.divisions_in != pipeline.fpu.divisions_out):
        tick_divider(machine, core, now)
    if pipeline.fpu.waiting != 0:
        tick_fpu(machine, core, now)
    if slot.arriving[ExecUnit.TENSOR] | slot.arriving[ExecUnit.SFU] | pipeline.tensor_or_sfu != 0:
        _tick_tensor_and_sfu(machine, core, slot, now)
    if slot.arriving[ExecUnit.LSU] | (core.ports.cache.port.wake_at <= now) != 0:
        tick_lsu(machine, core, slot.arriving[ExecUnit.LSU], now)


@inlined
def _next_tick(core: Core, now: int) -> int:
    pipeline = core.vortex
    busy = pipeline.alu.waiting | pipeline.alu.multiplying | pipeline.fpu.waiting | pipeline.issuable
    busy |= pipeline.fpu.divisions_in - pipeline.fpu.divisions_out
    busy |= choose(pipeline.overfull_warp < 0, pipeline.schedulable, 0)
    planned = rotate_right(pipeline.planned, now + 1) | (busy != 0)
    caches_at = min(core.instruction_cache.port.wake_at, core.ports.cache.port.wake_at)
    return min(choose(planned != 0, now + 1 + lowest_bit(planned), NEVER), caches_at)


@inlined
def tick_core(machine: Machine, core: Core, now: int) -> None:
    pipeline = core.vortex
    slot = pipeline.wheel[now & WHEEL_MASK]
    pipeline.issuable |= slot.issuable & ~(pipeline.blocked | pipeline.backed_up)
    for index in set_bits(slot.committing):
        commit(machine, core, pipeline.warps[index], now)
    _tick_units(machine, core, slot, now)
    issuable = pipeline.issuable
    if issuable != 0 and not (machine.vortex.has_wgmma and pipeline.tensor.reading_at == now):
        pipeline.issuable = 0
        for index in set_bits(issuable):
            issue(machine, core, core.warps[index], pipeline.warps[index], now)
    schedule(machine, core, slot.schedulable, now)
    if seldom(core.instruction_cache.port.wake_at <= now):
        tick_instruction_cache(machine, core, now)
    pipeline.wheel[now & WHEEL_MASK] = machine.vortex.empty_slot
    pipeline.planned &= ~(1 << (now & WHEEL_MASK))
    machine.wake_at[core.index] = wake_at = _next_tick(core, now)
    machine.next_cycle = min(machine.next_cycle, wake_at)


@inlined
def last_busy_cycle(machine: Machine, core: Core) -> int:
    """Of a core that has finished."""
    committed_at = 0
    for index in range(machine.warp_count):
        committed_at = max(committed_at, core.vortex.warps[index].committed_at)
    return committed_at + _IDLE_CYCLES
