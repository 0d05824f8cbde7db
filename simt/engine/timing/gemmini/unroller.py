"""The loop unit's generators: which command goes to the reservation station in a cycle."""

from simt.engine.gemmini.basics import complain
from simt.engine.gemmini.inbox import append, head, length
from simt.engine.gemmini.loading_ahead import load_ahead
from simt.engine.gemmini.loops import (
    follows_its_inputs,
    generate,
    is_done,
    is_for_loop_unit,
    is_overwriting,
    loop_number,
    next_k,
    retire_loop,
    take_loop_command,
)
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import LOOP_SLOTS, Gemmini, LoopSlot
from simt.engine.state.gemmini_codes import LOAD_STAGES, LOOP_STAGE_COUNT, Controller, LoopStage, Misuse
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.station import capacity

_UNROLLED_QUEUE = 2
_START_CYCLES = 2  # for a generator to take up a loop
_RETIRE_CYCLES = 2  # after its last command was generated
_NO_STAGE = -1


@inlined
def _controller(stage: int) -> int:
    if stage in LOAD_STAGES:
        return Controller.LOAD
    return Controller.EXECUTE if stage == LoopStage.COMPUTE else Controller.STORE


@inlined
def _served_loop(unit: Gemmini, stage: int) -> LoopSlot:
    """A stage has one generator, which serves the older loop first."""
    older = loop_number(unit, unit.loops_retired)
    if is_done(older.walks[stage]) and unit.loops_started - unit.loops_retired == LOOP_SLOTS:
        return loop_number(unit, unit.loops_retired + 1)
    return older


@inlined
def _can_store_mx(unit: Gemmini) -> bool:
    """C may overlap any operand, so its store follows an older loop's loads and all of its own products."""
    oldest = loop_number(unit, unit.loops_retired)
    return not is_done(oldest.walks[LoopStage.STORE_TO_SCRATCHPAD]) and is_done(
        oldest.walks[LoopStage.COMPUTE]
    )


@inlined
def _check_early_store(machine: Machine, unit: Gemmini) -> None:
    """In the hardware only adding products keep the newer loop's store from the accumulator."""
    newer = loop_number(unit, unit.loops_retired + 1)
    only_stores = is_done(newer.walks[LoopStage.COMPUTE]) and not is_done(
        newer.walks[LoopStage.STORE_TO_SCRATCHPAD]
    )
    if only_stores and is_overwriting(loop_number(unit, unit.loops_retired)):
        complain(machine, unit, newer.command, Misuse.MX_EARLY_STORE)


@inlined
def _is_ready(unit: Gemmini, stage: int, now: int) -> bool:
    loop = _served_loop(unit, stage)
    controller = _controller(stage)
    if is_done(loop.walks[stage]) or unit.stations[controller].loop_commands == capacity(controller):
        return False
    if unit.is_mx and controller == Controller.STORE and not _can_store_mx(unit):
        return False
    return is_due(unit, loop.command.ready_at, now) and follows_its_inputs(loop, stage)


@inlined
def _choose_stage(unit: Gemmini, now: int) -> int:
    if _is_ready(unit, LoopStage.STORE_TO_MEMORY, now):
        return LoopStage.STORE_TO_MEMORY
    if _is_ready(unit, LoopStage.COMPUTE, now):
        return LoopStage.COMPUTE
    if _is_ready(unit, LoopStage.LOAD_D, now):
        return LoopStage.LOAD_D
    has_a = _is_ready(unit, LoopStage.LOAD_A, now)
    if _is_ready(unit, LoopStage.LOAD_B, now):
        a = _served_loop(unit, LoopStage.LOAD_A).walks[LoopStage.LOAD_A]
        b = _served_loop(unit, LoopStage.LOAD_B).walks[LoopStage.LOAD_B]
        if not has_a or b.generated == 0 or next_k(a) > next_k(b):
            return LoopStage.LOAD_B
    if has_a:
        return LoopStage.LOAD_A
    if _is_ready(unit, LoopStage.STORE_TO_SCRATCHPAD, now):
        return LoopStage.STORE_TO_SCRATCHPAD
    return _NO_STAGE


@inlined
def _run_loops(machine: Machine, unit: Gemmini, now: int) -> None:
    unrolled = unit.unrolled
    stage = _choose_stage(unit, now) if length(unrolled) < _UNROLLED_QUEUE else _NO_STAGE
    if stage != _NO_STAGE:
        loop = _served_loop(unit, stage)
        loop.generated_at = now
        generate(unit, loop, stage, unrolled.commands[unrolled.entered & unrolled.mask])
        if stage == LoopStage.COMPUTE:
            load_ahead(machine, unit, unrolled.commands[unrolled.entered & unrolled.mask])
        unrolled.entered += 1
        unit.stations[_controller(stage)].loop_commands += 1
        stay_awake(unit, now)
    oldest = loop_number(unit, unit.loops_retired)
    for each in range(LOOP_STAGE_COUNT):
        if not is_done(oldest.walks[each]):
            return
    if is_due(unit, oldest.generated_at + _RETIRE_CYCLES, now):
        retire_loop(machine, unit)  # though its last commands have yet to run
        stay_awake(unit, now)


@outlined
def tick_loop_unit(machine: Machine, unit: Gemmini, now: int) -> None:
    loops = unit.loops_started - unit.loops_retired
    if loops != 0:
        _run_loops(machine, unit, now)
    command = head(unit.queue)
    if length(unit.queue) == 0 or not is_due(unit, command.ready_at, now):
        return
    if is_for_loop_unit(command):
        if loops == LOOP_SLOTS:
            return
        command.ready_at = now + _START_CYCLES
        take_loop_command(machine, unit, command)
        if unit.is_mx and unit.loops_started - unit.loops_retired == LOOP_SLOTS:
            _check_early_store(machine, unit)
    elif loops == 0 and length(unit.unrolled) < _UNROLLED_QUEUE:
        append(unit.unrolled, command, now)
    else:
        return
    unit.queue.left += 1
    stay_awake(unit, now)
