"""The part of decoding that needs the formats and the counters. A loop's commands carry its bounds."""

from simt.engine.gemmini.basics import complain, complain_of_operand, field, flag
from simt.engine.gemmini.mx_operands import block_edge, sends_groups
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Action, Funct, Misuse, Role, Space
from simt.engine.state.machine import Machine
from simt.engine.state.mx import (
    ACCUMULATOR_VALUES,
    DIM,
    GROUP,
    SCALE_BUFFER_BYTES,
    STORE_GROUPS,
    TABLES,
    Format,
    MxSettings,
    Side,
)


@inlined
def configure_mx(settings: MxSettings, command: Command) -> None:
    rs1 = command.rs1
    if command.funct == Funct.MX_SCALES:
        settings.scales_address = field(rs1, 0, 33)
        settings.size_i = field(rs1, 33, 9)
        settings.size_j = field(rs1, 42, 9)
        settings.size_k = field(rs1, 51, 9)
        settings.a_buffer = field(rs1, 60, 1)
        settings.b_buffer = field(rs1, 61, 1)
        settings.restarts += field(rs1, 62, 1)
        settings.granularity = min(field(command.rs2, 0, 16), 16)
    elif rs1 & 3 == 0 and not flag(rs1, 7):
        settings.a_format = field(rs1, 10, 2)
        settings.b_format = field(rs1, 12, 2)
        settings.output_format = field(rs1, 14, 2)


@inlined
def _check_tile(machine: Machine, unit: Gemmini, command: Command, bounds: int, tables: int) -> None:
    """`tables` has a bit for each side whose tables fp6 would read."""
    settings = unit.mx.settings
    format = settings.a_format
    if format == Format.BF16 or format != settings.b_format:
        complain(machine, unit, command, Misuse.MX_FORMATS)
    rows, columns = field(bounds, 0, 16) * block_edge(format), field(bounds, 16, 16) * block_edge(format)
    if rows * columns > ACCUMULATOR_VALUES:
        complain_of_operand(machine, unit, command, Misuse.MX_LARGE_TILE, 0, rows, columns)
    if format == Format.FP6 and tables != 0:
        if max(rows, columns) - 1 >> settings.granularity >= TABLES:
            complain_of_operand(machine, unit, command, Misuse.MX_FEW_TABLES, 0, rows, columns)
        if tables & ~unit.mx.loaded_tables != 0:
            complain(machine, unit, command, Misuse.MX_UNWRITTEN_TABLES)


@inlined
def _counted_bounds(settings: MxSettings) -> int:
    return settings.size_k << 32 | settings.size_j << 16 | settings.size_i


@inlined
def _report_bounds(machine: Machine, unit: Gemmini, command: Command) -> None:
    counted = _counted_bounds(unit.mx.settings)
    complain_of_operand(machine, unit, command, Misuse.MX_OUT_OF_STEP, 0, command.matrix, counted)


@inlined
def _count_product(settings: MxSettings) -> None:
    settings.i += 1
    if settings.i >= settings.size_i:
        settings.i = 0
        settings.j += 1
        if settings.j >= settings.size_j:
            settings.j = 0
            settings.k = settings.k + 1 if settings.k + 1 < settings.size_k else 0


@inlined
def _decode_product(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    settings, command = unit.mx.settings, operation.command
    bounds = field(command.matrix, 0, 48)
    _check_tile(machine, unit, command, bounds, 1 << Side.A | 1 << Side.B)
    widest = max(field(bounds, 0, 16), field(bounds, 16, 16)) * block_edge(settings.a_format)
    scales = widest * ((bounds >> 32) + 1 >> 1)
    if scales > SCALE_BUFFER_BYTES:
        complain_of_operand(machine, unit, command, Misuse.MX_MANY_SCALES, 0, scales, 0)
    if bounds != _counted_bounds(settings):
        _report_bounds(machine, unit, command)
    is_misplaced = settings.b_is_misplaced or operation.source.end > unit.scratchpad_rows // 2
    settings.reads_zeros = settings.a_format == Format.FP6 and is_misplaced
    if settings.reads_zeros:
        complain(machine, unit, command, Misuse.MX_WRONG_BANKS)
    sums = (operation.target.row // DIM + 1) * block_edge(settings.a_format) * block_edge(settings.a_format)
    if operation.target.adds and sums > unit.mx.written_sums:
        complain(machine, unit, command, Misuse.MX_UNWRITTEN_SUMS)
    unit.mx.written_sums = max(unit.mx.written_sums, sums)
    unit.mx.has_multiplied_nibbles |= settings.a_format != Format.FP8
    operation.mx = settings
    _count_product(settings)


@inlined
def _decode_store(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    """To the station, each part of the store reads the rest of C's blocks, and writes all of C."""
    settings, command = unit.mx.settings, operation.command
    size_i, size_j = field(command.rs2, 0, 16), field(command.rs2, 16, 16)
    is_fp8, output = settings.a_format == Format.FP8, settings.output_format
    _check_tile(machine, unit, command, command.rs2, (output == Format.FP6) << Side.OUTPUT)
    if output != settings.a_format and output != Format.BF16:
        complain(machine, unit, command, Misuse.MX_FORMATS)
    if is_fp8 and (size_i * size_j <= 4 or size_j & 3 != 0):
        complain_of_operand(machine, unit, command, Misuse.MX_STORE_SHAPE, 0, size_i, size_j)
    if size_j != settings.size_j:
        _report_bounds(machine, unit, command)
    operation.mx = settings
    operation.mx.size_i, operation.mx.size_j = size_i, size_j
    edge, bits = block_edge(settings.a_format), 16 if output == Format.BF16 else 8 if is_fp8 else 4
    operation.first_group = (command.rs2 >> 32) * STORE_GROUPS
    source, target = operation.source, operation.target
    source.space, source.end = Space.ACCUMULATOR, size_i * size_j * DIM
    source.row = operation.first_group * GROUP // (edge * edge) * DIM
    source.rows, source.columns, source.step = DIM, DIM, 1
    target.space, target.row = Space.SCRATCHPAD, command.rs1
    target.end = target.row + size_i * size_j * edge * edge * bits // 8 // DIM
    if target.end > unit.scratchpad_rows:
        last = target.end - 1
        complain_of_operand(machine, unit, command, Misuse.OUTSIDE_SCRATCHPAD, Role.C, target.row, last)


@outlined
def decode_mx(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    """After what it shares with Gemmini."""
    if operation.action == Action.CONFIGURE:
        configure_mx(unit.mx.settings, operation.command)
    elif operation.action == Action.LOAD:
        operation.is_scaled = False
    elif operation.action == Action.PRELOAD and operation.source.rows != 0:
        unit.mx.settings.b_is_misplaced = operation.source.row < unit.scratchpad_rows // 2
    elif operation.action == Action.COMPUTE:
        _decode_product(machine, unit, operation)
    elif sends_groups(unit, operation):
        _decode_store(machine, unit, operation)
