"""The functional run: every instruction completes at once, and warps take short turns."""

from simt.engine.execution.execute import execute, fetch
from simt.engine.execution.jitter import turn_length
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.target.isa.ops import SFU_KINDS, Op


@inlined
def _take_turn(machine: Machine, core: Core, warp: Warp) -> None:
    """Turns are so short that cores stay nearly in step, which start-up code without a barrier relies on."""
    usual = machine.rules.turn_instructions
    for position in range(turn_length(machine, core, warp, usual) if machine.jitter.is_on else usual):
        micro_op = fetch(machine, warp, warp.pc)
        if micro_op.op == Op.WSPAWN and position > 0:
            return  # the warps to be spawned may be about to end
        execute(machine, core, warp, micro_op, machine.footprint)
        if micro_op.kind in SFU_KINDS or machine.stop.reason != Stop.RUNNING:
            return


@inlined
def _is_idle(machine: Machine) -> bool:
    ready = 0
    for index in range(machine.core_count):
        ready |= machine.cores[index].active & ~machine.cores[index].parked
    return ready == 0


@outlined
def run_functional(machine: Machine) -> None:
    while machine.cycle < machine.pause_at:
        for index in range(machine.core_count):
            core = machine.cores[index]
            for warp_index in set_bits(core.active & ~core.parked):
                _take_turn(machine, core, core.warps[warp_index])
                if machine.stop.reason != Stop.RUNNING:
                    return
            machine.cycle = max(machine.cycle, core.instructions)
        if _is_idle(machine):
            machine.stop.reason = Stop.IDLE
            return
