"""The functional run: a command is complete when the instruction that sent it is."""

from simt.engine.gemmini.arithmetic import (
    feed_block,
    multiply_block,
    take_weights,
)
from simt.engine.gemmini.basics import blocks_in, is_running
from simt.engine.gemmini.decode import decode
from simt.engine.gemmini.loops import (
    a_block_step,
    c_block_step,
    generate,
    is_done,
    is_for_loop_unit,
    loop_number,
    retire_loop,
    row_blocks,
    take_loop_command,
)
from simt.engine.gemmini.moves import load_all, store_part
from simt.engine.gemmini.mx_array import multiply_mx_rows
from simt.engine.gemmini.mx_operands import sends_groups
from simt.engine.gemmini.mx_requantizer import store_group
from simt.engine.gemmini.sanitizing import check_accumulator
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp, LoopSlot
from simt.engine.state.gemmini_codes import LOOP_STAGE_COUNT, Action, Funct, LoopStage, Space
from simt.engine.state.machine import Machine
from simt.engine.state.mx import STORE_GROUPS


@outlined
def _compute(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    take_weights(unit, operation)
    feed_block(machine, unit, operation.command, operation.source, unit.inputs)
    if not unit.is_mx:
        multiply_block(machine, unit, operation)
        return
    if operation.bias.rows != 0:  # it is read, though the array has no use for it
        feed_block(machine, unit, operation.command, operation.bias, unit.biases)
    if operation.target.rows != 0:
        multiply_mx_rows(machine, unit, operation, 0, operation.target.rows)


@outlined
def _run_basic(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    if not decode(machine, unit, operation):
        return
    if machine.is_sanitized:
        check_accumulator(machine, unit, operation)
    if operation.action == Action.LOAD:
        load_all(machine, unit, operation)
    elif sends_groups(unit, operation):
        for group in range(STORE_GROUPS):
            store_group(machine, unit, operation, group)
    elif operation.action == Action.STORE:
        for y in range(operation.source.rows):
            for block in range(blocks_in(unit, operation.source.columns)):
                store_part(machine, unit, operation, y, block)
    elif operation.action == Action.PRELOAD:
        feed_block(machine, unit, operation.command, operation.source, unit.idle_weights)
    elif operation.action == Action.COMPUTE:
        _compute(machine, unit, operation)


@inlined
def _compute_inner_blocks(machine: Machine, unit: Gemmini, loop: LoopSlot, operation: GemminiOp) -> None:
    """After a loop's first product with some weights, all but the last differ from it only in their rows."""
    source, target = operation.source, operation.target
    if (
        unit.is_mx
        or machine.is_sanitized
        or source.space != Space.SCRATCHPAD
        or target.space != Space.ACCUMULATOR
    ):
        return
    count, a_step, c_step = max(row_blocks(loop) - 2, 0), a_block_step(unit, loop), c_block_step(unit, loop)
    if (
        source.end + count * a_step > unit.scratchpad_rows
        or target.end + count * c_step > unit.accumulator_rows
    ):
        return  # decoding finds the one to blame
    operation.command.funct = Funct.COMPUTE_ACCUMULATED
    for _ in range(count):
        source.row += a_step
        target.row += c_step
        _compute(machine, unit, operation)
    loop.walks[LoopStage.COMPUTE].generated += 2 * count


@outlined
def run_command(machine: Machine, unit: Gemmini, command: Command) -> None:
    operation = unit.operation
    if not is_for_loop_unit(command):
        operation.command = command
        _run_basic(machine, unit, operation)
        return
    take_loop_command(machine, unit, command)
    if unit.loops_started != unit.loops_retired:
        loop = loop_number(unit, unit.loops_retired)
        for stage in range(LOOP_STAGE_COUNT):
            while not is_done(loop.walks[stage]) and is_running(machine):
                generate(unit, loop, stage, operation.command)
                _run_basic(machine, unit, operation)
                if operation.command.funct == Funct.COMPUTE_PRELOADED and is_running(machine):
                    _compute_inner_blocks(machine, unit, loop, operation)
        retire_loop(machine, unit)
