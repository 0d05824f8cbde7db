"""Between the timed and the skipped stretches of a sampled run, the pipelines are emptied and set going."""

from simt.engine.clock import run_events
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, set_bits
from simt.engine.observers.profile import note_ended, note_labels
from simt.engine.observers.sampling import tally_of
from simt.engine.state.codes import NEVER, Cause, Stop
from simt.engine.state.machine import Core, Machine
from simt.engine.timing.books import blame
from simt.engine.timing.muon.core import start_warps
from simt.engine.timing.vortex.wheel import plan
from simt.engine.timing.waking import wake_core


@inlined
def _retire_barriers(machine: Machine, core: Core) -> None:
    """On Muon, a parked warp's `bar` is still in the SFU. It commits, and the warp stays parked."""
    pipeline, cycle = core.muon, machine.cycle + 1
    for index in set_bits(core.parked):
        core.warps[index].muon.released_at = cycle
    pipeline.sfu.releasing |= core.parked
    pipeline.sfu.waiting |= core.parked
    pipeline.due_at = cycle
    wake_core(machine, core, cycle)


@outlined
def drain(machine: Machine) -> None:
    """Fetch nothing more, and finish all that has begun."""
    machine.pause_at = NEVER
    machine.withholds_warps = True
    run_events(machine)
    if machine.is_muon and machine.stop.reason == Stop.RUNNING:
        for index in range(machine.core_count):
            _retire_barriers(machine, machine.cores[index])
        run_events(machine)
    machine.withholds_warps = False


@inlined
def _undo_arrivals(machine: Machine, core: Core) -> None:
    """So that each parked warp brings its `bar` to Muon's SFU."""
    for index in set_bits(core.parked):
        warp = core.warps[index]
        warp.pc -= machine.instruction_bytes
        core.barriers[warp.barrier] = 0
        tally_of(machine.sampler, warp.pc).executions -= 1
        core.instructions -= 1
        core.lane_instructions -= count_bits(warp.mask)
    core.parked = machine.muon_defects.cores[core.index].waiting = 0


@inlined
def _restart_core(machine: Machine, core: Core, now: int) -> None:
    if machine.is_muon:
        _undo_arrivals(machine, core)
    for index in range(machine.warp_count):
        warp = core.warps[index]
        if core.active >> index & 1 == 0:
            blame(machine, warp, Cause.INACTIVE, now)
            note_ended(machine, core, warp)
        elif core.parked >> index & 1 != 0:
            blame(machine, warp, Cause.BARRIER, now)
            note_labels(machine, core, warp, warp.pc - machine.instruction_bytes)
    core.woken = 0
    if machine.is_muon:
        core.muon.front.running = 0
        core.muon.due_at = now
        start_warps(machine, core, core.active, now)
    else:
        for index in range(machine.warp_count):
            core.vortex.warps[index].is_held = True
        plan(core, now).schedulable = core.active & ~core.parked
    wake_core(machine, core, now)


@outlined
def restart(machine: Machine) -> None:
    """Have the drained pipelines take up the warps where they now are, in the machine's cycle."""
    for index in range(machine.cluster_count):
        machine.clusters[index].has_woken = False
    for index in range(machine.core_count):
        _restart_core(machine, machine.cores[index], machine.cycle)
