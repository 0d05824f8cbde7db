"""Checks a basic command and makes it an operation. No row or address is used that was not checked here.

Each controller takes its commands in order, so configuration can be applied here, ahead of its time.
"""

from simt.engine.gemmini.basics import (
    ADDS,
    IN_ACCUMULATOR,
    IS_RAW,
    blocks_in,
    complain,
    complain_of_operand,
    field,
    flag,
    is_running,
)
from simt.engine.gemmini.mx_decode import decode_mx
from simt.engine.gemmini.mx_operands import sends_groups
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import LOAD_STATES, Command, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Action, Controller, Funct, Misuse, Role, Space
from simt.engine.state.machine import Machine
from simt.target.addresses import SHARED_BASE

_ROW_BITS = 26
_CONFIG_EXECUTE = 0
_CONFIG_LOAD = 1
_CONFIG_STORE = 2
_ARRAY_FUNCTS = frozenset({Funct.PRELOAD, Funct.COMPUTE_PRELOADED, Funct.COMPUTE_ACCUMULATED})


@inlined
def controller_of(command: Command) -> int:
    funct = command.funct
    kind = command.rs1 & 3 if funct == Funct.CONFIG else -1
    if funct == Funct.MVIN or funct == Funct.MVIN2 or funct == Funct.MVIN3 or kind == _CONFIG_LOAD:
        return Controller.LOAD
    if funct == Funct.MVOUT or funct == Funct.MVOUT_SPAD or kind == _CONFIG_STORE:
        return Controller.STORE
    return Controller.EXECUTE


@outlined
def check_rows(
    machine: Machine, unit: Gemmini, command: Command, role: int, space: int, row: int, end: int
) -> None:
    if space == Space.SCRATCHPAD and (row < 0 or end > unit.scratchpad_rows):
        complain_of_operand(machine, unit, command, Misuse.OUTSIDE_SCRATCHPAD, role, row, end - 1)
    if space == Space.ACCUMULATOR and end > unit.accumulator_rows:
        complain_of_operand(machine, unit, command, Misuse.OUTSIDE_ACCUMULATOR, role, row, end - 1)


@inlined
def _describe(
    unit: Gemmini, operand: GemminiOperand, descriptor: int, step: int, is_transposed: bool
) -> None:
    """A descriptor gives the shape that an operand has after its transpose."""
    if descriptor & unit.nowhere_bits == unit.nowhere_bits:
        operand.space = Space.NOWHERE
    else:
        operand.space = Space.ACCUMULATOR if descriptor & IN_ACCUMULATOR != 0 else Space.SCRATCHPAD
    operand.row = field(descriptor, 0, _ROW_BITS)
    operand.rows = field(descriptor, 32 if is_transposed else 48, 16)
    operand.columns = field(descriptor, 48 if is_transposed else 32, 16)
    operand.step = step
    operand.block_step = unit.dim
    operand.adds = descriptor & ADDS != 0
    operand.is_raw = descriptor & IS_RAW != 0
    operand.is_transposed = is_transposed


@outlined
def _check(
    machine: Machine, unit: Gemmini, command: Command, operand: GemminiOperand, role: int, blocks: int
) -> None:
    widest = blocks * unit.dim
    if not (0 < operand.rows <= unit.dim and 0 < operand.columns <= widest):
        complain_of_operand(machine, unit, command, Misuse.BAD_SHAPE, role, unit.dim, widest)
    last_block = (blocks_in(unit, operand.columns) - 1) * operand.block_step
    operand.end = operand.row + last_block + (operand.rows - 1) * operand.step + 1
    check_rows(machine, unit, command, role, operand.space, operand.row, operand.end)


@outlined
def _check_for_array(
    machine: Machine, unit: Gemmini, command: Command, operand: GemminiOperand, role: int
) -> None:
    if operand.space == Space.NOWHERE:
        operand.rows = 0
    elif (operand.space == Space.ACCUMULATOR) != (role == Role.C):
        complain_of_operand(machine, unit, command, Misuse.WRONG_SPACE, role, 0, 0)
    else:
        _check(machine, unit, command, operand, role, 1)


@outlined
def _check_memory(machine: Machine, unit: Gemmini, operation: GemminiOp, local: GemminiOperand) -> None:
    command = operation.command
    first = operation.address
    last = first + (local.rows - 1) * operation.stride + local.columns * operation.size - 1
    if (first | operation.stride) & (operation.size - 1) != 0:
        complain_of_operand(machine, unit, command, Misuse.MISALIGNED_MEMORY, 0, first, operation.stride)
    if last > WORD_MASK or (last >= SHARED_BASE and first < SHARED_BASE + machine.window_bytes):
        complain_of_operand(machine, unit, command, Misuse.OUTSIDE_MEMORY, 0, first, last)


@inlined
def _configure(machine: Machine, unit: Gemmini, command: Command) -> None:
    settings = unit.settings
    rs1 = command.rs1
    rs2 = command.rs2
    kind = rs1 & 3
    if kind == _CONFIG_EXECUTE:
        settings.execute_is_set = True
        settings.a_step = field(rs1, 16, 16)
        settings.c_step = field(rs2, 48, 16)
        if not flag(rs1, 7):
            settings.transposes_a = flag(rs1, 8)
            settings.transposes_b = flag(rs1, 9)
        if settings.transposes_a and settings.transposes_b:
            complain(machine, unit, command, Misuse.BOTH_TRANSPOSED)
    elif kind == _CONFIG_LOAD and field(rs1, 3, 2) < LOAD_STATES and field(rs1, 8, 8) <= 1:
        state = settings.loads[field(rs1, 3, 2)]
        state.is_set = True
        state.is_shrunk = flag(rs1, 2)
        state.block_step = field(rs1, 16, 16)
        state.scale = field(rs1, 32, 32)
        state.stride = rs2 & WORD_MASK
    elif kind == _CONFIG_STORE and rs1 >> 3 == 0:
        settings.has_relu = flag(rs1, 2)
        settings.store_stride = rs2 & WORD_MASK
        if field(rs2, 32, 32) != WORD_MASK:
            settings.store_scale = field(rs2, 32, 32)
    else:
        complain(machine, unit, command, Misuse.UNSUPPORTED_OPTION)


@inlined
def _decode_load(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    command = operation.command
    number = 0 if command.funct == Funct.MVIN else 1 if command.funct == Funct.MVIN2 else 2
    state = unit.settings.loads[number]
    target = operation.target
    _describe(unit, target, command.rs2, 1, False)
    target.block_step = state.block_step
    if not state.is_set:
        complain_of_operand(machine, unit, command, Misuse.LOAD_NOT_CONFIGURED, 0, number, 0)
    if target.space == Space.NOWHERE:
        complain_of_operand(machine, unit, command, Misuse.WRONG_SPACE, Role.DESTINATION, 0, 0)
    _check(machine, unit, command, target, Role.DESTINATION, unit.request_blocks)
    is_wide = target.space == Space.ACCUMULATOR and not state.is_shrunk
    operation.address = command.rs1 & WORD_MASK
    operation.stride = state.stride
    operation.size = unit.accumulator_bytes if is_wide else unit.element_bytes
    operation.scale = state.scale
    operation.is_scaled = operation.address != 0 and (unit.element_bytes == 4 or not is_wide)
    if operation.address != 0:
        _check_memory(machine, unit, operation, target)


@inlined
def _decode_store(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    command = operation.command
    settings = unit.settings
    source = operation.source
    _describe(unit, source, command.rs2, 1, False)
    _check(
        machine,
        unit,
        command,
        source,
        Role.SOURCE,
        unit.request_blocks if command.funct == Funct.MVOUT else 1,
    )
    operation.size = unit.element_bytes
    operation.scale = settings.store_scale
    operation.is_scaled = unit.element_bytes == 4
    operation.has_relu = settings.has_relu
    if source.space == Space.ACCUMULATOR:
        if source.is_raw and unit.element_bytes != 4:
            complain(machine, unit, command, Misuse.UNSUPPORTED_OPTION)
        if not source.is_raw and operation.is_scaled and operation.scale == 0:
            complain(machine, unit, command, Misuse.ZERO_STORE_SCALE)
    if command.funct == Funct.MVOUT:
        operation.address = command.rs1 & WORD_MASK
        operation.stride = settings.store_stride
        _check_memory(machine, unit, operation, source)
    else:
        target = operation.target
        _describe(unit, target, command.rs2, field(command.rs1, 32, 32), False)
        target.space = Space.SCRATCHPAD
        target.row = command.rs1 & WORD_MASK
        _check(machine, unit, command, target, Role.DESTINATION, 1)


@inlined
def _decode_execute(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    command = operation.command
    settings = unit.settings
    if not settings.execute_is_set:
        complain(machine, unit, command, Misuse.EXECUTE_NOT_CONFIGURED)
    if command.funct == Funct.PRELOAD:
        _describe(unit, operation.source, command.rs1, 1, settings.transposes_b)
        _check_for_array(machine, unit, command, operation.source, Role.B)
        _describe(unit, settings.result, command.rs2, settings.c_step, False)
        _check_for_array(machine, unit, command, settings.result, Role.C)
    else:
        if not settings.has_preload:
            complain(machine, unit, command, Misuse.NO_PRELOAD)
        _describe(unit, operation.source, command.rs1, settings.a_step, settings.transposes_a)
        _check_for_array(machine, unit, command, operation.source, Role.A)
        _describe(unit, operation.bias, command.rs2, 1, False)
        _check_for_array(machine, unit, command, operation.bias, Role.D)
        operation.target = settings.result
    settings.has_preload = command.funct == Funct.PRELOAD


@outlined
def decode(machine: Machine, unit: Gemmini, operation: GemminiOp) -> bool:
    """Fill in an operation from its command. False, with the run stopped, if it cannot be carried out."""
    command = operation.command
    funct = command.funct
    operation.controller = controller_of(command)
    operation.source.space = operation.bias.space = operation.target.space = Space.NOWHERE
    if funct == Funct.CONFIG:
        operation.action = Action.CONFIGURE
        _configure(machine, unit, command)
    elif operation.controller == Controller.LOAD:
        operation.action = Action.LOAD
        _decode_load(machine, unit, operation)
    elif operation.controller == Controller.STORE:
        operation.action = Action.STORE
        if not sends_groups(unit, operation):
            _decode_store(machine, unit, operation)
    elif funct in _ARRAY_FUNCTS:
        operation.action = Action.PRELOAD if funct == Funct.PRELOAD else Action.COMPUTE
        _decode_execute(machine, unit, operation)
    elif funct == Funct.MX_SCALES and unit.is_mx:
        operation.action = Action.CONFIGURE
    elif funct == Funct.FLUSH or funct == Funct.CLOCK_GATE or funct == Funct.LOOP_SPAD_C:
        operation.action = Action.NOTHING
    else:
        complain(machine, unit, command, Misuse.UNSUPPORTED_FUNCT)
    if unit.is_mx:
        decode_mx(machine, unit, operation)
    return is_running(machine)
