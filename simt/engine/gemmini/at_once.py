"""The functional run: a command is complete when the instruction that sent it is."""

from simt.engine.gemmini.arithmetic import accumulate, begin_compute, begin_preload, feed_row, multiply_row
from simt.engine.gemmini.basics import blocks_in, is_running
from simt.engine.gemmini.decode import decode
from simt.engine.gemmini.loops import (
    generate,
    is_done,
    is_for_loop_unit,
    loop_number,
    retire_loop,
    take_loop_command,
)
from simt.engine.gemmini.moves import load_part, store_part
from simt.engine.gemmini.mx_array import multiply_mx_row
from simt.engine.gemmini.mx_operands import sends_groups
from simt.engine.gemmini.mx_requantizer import store_group
from simt.engine.gemmini.sanitizing import check_accumulator
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import LOOP_STAGE_COUNT, Action
from simt.engine.state.machine import Machine
from simt.engine.state.mx import STORE_GROUPS


@inlined
def _compute(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    target = operation.target
    begin_compute(unit, operation)
    for y in range(operation.source.rows):
        feed_row(machine, unit, operation.command, operation.source, y, unit.inputs)
    for y in range(operation.bias.rows):
        feed_row(machine, unit, operation.command, operation.bias, y, unit.biases)
    for y in range(target.rows):
        if unit.is_mx:
            multiply_mx_row(machine, unit, operation, y)
        else:
            multiply_row(unit, operation, y, unit.row)
            accumulate(unit, target.row + y * target.step, unit.row, target.columns, target.adds)


@outlined
def _run_basic(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    if not decode(machine, unit, operation):
        return
    if machine.is_sanitized:
        check_accumulator(machine, unit, operation)
    if operation.action == Action.LOAD:
        for y in range(operation.target.rows):
            for block in range(blocks_in(unit, operation.target.columns)):
                load_part(machine, unit, operation, y, block)
    elif sends_groups(unit, operation):
        for group in range(STORE_GROUPS):
            store_group(machine, unit, operation, group)
    elif operation.action == Action.STORE:
        for y in range(operation.source.rows):
            for block in range(blocks_in(unit, operation.source.columns)):
                store_part(machine, unit, operation, y, block)
    elif operation.action == Action.PRELOAD:
        begin_preload(unit)
        for y in range(operation.source.rows):
            feed_row(machine, unit, operation.command, operation.source, y, unit.idle_weights)
    elif operation.action == Action.COMPUTE:
        _compute(machine, unit, operation)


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
        retire_loop(machine, unit)
