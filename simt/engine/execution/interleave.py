"""The functional run: every instruction completes at once, and warps take short turns."""

from simt.engine.execution.execute import execute, fetch
from simt.engine.execution.jitter import turn_length
from simt.engine.execution.whole_warps import run_whole_warp
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sampling import has_released, tally_skipped
from simt.engine.observers.warming import warm_caches
from simt.engine.semantics.basics import warp_number
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.sampling import SkipHalt
from simt.target.isa.ops import SFU_KINDS, Kind, Op

_ACCESSES = frozenset({Kind.LOAD, Kind.STORE})


@inlined
def _take_turn(machine: Machine, core: Core, warp: Warp, length: int, is_skipping: bool) -> None:
    footprint = machine.footprint
    left = length
    while left != 0:
        left -= run_whole_warp(machine, core, warp, left)
        if left == 0 or machine.stop.reason != Stop.RUNNING:
            return
        micro_op = fetch(machine, warp, warp.pc)
        if micro_op.op == Op.WSPAWN and left < length:
            return  # the warps to be spawned may be about to end
        if is_skipping and not tally_skipped(machine, core, warp):
            return
        execute(machine, core, warp, micro_op, footprint)
        left -= 1
        if machine.stop.reason != Stop.RUNNING:
            return
        if micro_op.kind in SFU_KINDS:
            if is_skipping and machine.sampler.awaits_release and has_released(core, warp, micro_op):
                machine.sampler.halt = SkipHalt.RELEASE
                return
            if not is_skipping or (core.parked | ~core.active) >> warp.index & 1 != 0:
                return
        elif is_skipping and micro_op.kind in _ACCESSES and footprint.lanes != footprint.shared_lanes:
            warm_caches(machine, core, footprint, micro_op.kind == Kind.STORE)


@inlined
def _is_idle(machine: Machine) -> bool:
    ready = 0
    for index in range(machine.core_count):
        ready |= machine.cores[index].active & ~machine.cores[index].parked
    return ready == 0


@outlined
def run_functional(machine: Machine) -> None:
    """Turns are so short that cores stay nearly in step, which start-up code without a barrier relies on."""
    usual = machine.rules.turn_instructions
    while machine.cycle < machine.pause_at:
        for index in range(machine.core_count):
            core = machine.cores[index]
            for warp_index in set_bits(core.active & ~core.parked):
                warp = core.warps[warp_index]
                length = turn_length(machine, core, warp, usual) if machine.jitter.is_on else usual
                _take_turn(machine, core, warp, length, False)
                if machine.stop.reason != Stop.RUNNING:
                    return
            machine.cycle = max(machine.cycle, core.instructions)
        if _is_idle(machine):
            machine.stop.reason = Stop.IDLE
            return


@outlined
def skip_rounds(machine: Machine) -> None:
    """A sampled run's way past a stretch. The host sets each warp's pace, and the clock."""
    sampler = machine.sampler
    for _ in range(sampler.rounds):
        for index in range(machine.core_count):
            core = machine.cores[index]
            for warp_index in set_bits(core.active & ~core.parked):
                warp, before = core.warps[warp_index], core.instructions
                number = warp_number(machine, core, warp)
                _take_turn(machine, core, warp, sampler.turns[number], True)
                sampler.instructions[number] += core.instructions - before
                if sampler.halt != SkipHalt.NONE or machine.stop.reason != Stop.RUNNING:
                    return
        if _is_idle(machine):
            machine.stop.reason = Stop.IDLE
            return
