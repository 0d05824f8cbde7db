"""The way out: groups of bf16, from the accumulator or the window, become codes that share a scale."""

from simt.engine.gemmini.access import write_elements
from simt.engine.gemmini.basics import complain, complain_of_operand
from simt.engine.gemmini.mx_operands import accumulator_place, block_edge, table_value
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array
from simt.engine.native.scalars import double_bits, double_value, single_value
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.machine import Machine
from simt.engine.state.mx import DIM, GROUP, Format, Mx, MxSettings, Side
from simt.target.addresses import SHARED_BASE

_BIAS = 1023  # of a double


@inlined
def _power_of_two(power: int) -> float:
    return double_value(_BIAS + power << 52)


@inlined
def _round(magnitude: float, mantissa: int, least_power: int) -> float:
    large = _power_of_two(max((double_bits(magnitude) >> 52) - _BIAS, least_power) + 52 - mantissa)
    return magnitude + large - large


@inlined
def _normal_code(magnitude: float, mantissa: int, bias: int) -> int:
    return (double_bits(magnitude) >> 52 - mantissa) - (_BIAS - bias << mantissa)


@inlined
def _fp8_code(magnitude: float, sign: int) -> int:
    if magnitude < 1 / 64:
        return 0
    return sign << 7 | _normal_code(_round(min(magnitude, 448.0), 3, -6), 3, 7)


@inlined
def _fp4_code(magnitude: float, sign: int) -> int:
    """It rounds twice."""
    rounded = _round(min(magnitude, 6.0), 1, -2)
    if rounded <= 0.25:
        return 0
    return sign << 3 | (1 if rounded <= 0.5 else _normal_code(max(rounded, 1.0), 1, 1))


@inlined
def _sixteenths(magnitude: float, sign: int) -> int:
    """As in the RTL, only 8 bits of them are kept."""
    return (int(magnitude * 16) & 0xFF) * (1 - 2 * sign)


@inlined
def _fp6_index(mx: Mx, table: int, magnitude: float, sign: int) -> int:
    rounded = _round(min(magnitude, 28.0), 2, -8)
    if rounded < 0.25:
        rounded = 0.0 if rounded < 1 / 16 else min(_round(rounded, 2, -2), 3 / 16)
    nearest = 1 << 16  # its distance, and below that its index
    for index in range(16):
        entry = table_value(mx, Side.OUTPUT, table, index)
        distance = _sixteenths(single_value(entry & 0x7FFFFFFF), entry >> 31) - _sixteenths(rounded, sign)
        nearest = min(nearest, abs(distance) << 4 | index)
    return nearest & 15


@inlined
def _put_scale(machine: Machine, unit: Gemmini, command: Command, settings: MxSettings, scale: int) -> None:
    mx, host_address = unit.mx, settings.scales_address
    mx.output_scales[mx.output_count] = scale
    mx.output_count = (mx.output_count + 1) % GROUP
    if mx.output_count != 0:
        return
    if settings.restarts > mx.output_restarts:
        mx.output_restarts, mx.output_offset = settings.restarts, 0
    address = (host_address & WORD_MASK) + mx.output_offset
    mx.output_offset += GROUP
    if host_address >> 32 != 1 or address + GROUP > SHARED_BASE:
        complain_of_operand(machine, unit, command, Misuse.MX_HOST_ADDRESS, 0, host_address, 0)
        return
    for x in range(GROUP):
        unit.row[x] = mx.output_scales[x]
    unit.traffic.dma_bytes_written += GROUP
    mx.unsent_scales = address
    write_elements(machine, unit, command, address, GROUP, 1)


@outlined
def requantize(machine: Machine, unit: Gemmini, command: Command, settings: MxSettings, row: int) -> None:
    """Turn `mx.group`, which is from this row of C, into codes."""
    mx, format = unit.mx, settings.output_format
    largest = 0
    for x in range(GROUP):
        power = mx.group[x] >> 7 & 0xFF
        if power == 0xFF:
            complain(machine, unit, command, Misuse.MX_OVERFLOW)
        else:
            largest = max(largest, power)
    top = 8 if format == Format.FP8 else 4 if format == Format.FP6 else 2  # the format's largest power
    for x in range(GROUP):
        sign = mx.group[x] >> 15
        magnitude = single_value(min(mx.group[x] & 0x7FFF, 0x7F80) << 16) * _power_of_two(127 + top - largest)
        if largest == 0:
            mx.group[x] = 0
        elif format == Format.FP8:
            mx.group[x] = _fp8_code(magnitude, sign)
        elif format == Format.FP6:
            mx.group[x] = _fp6_index(mx, row >> settings.granularity, magnitude, sign)
        else:
            mx.group[x] = _fp4_code(magnitude, sign)
    _put_scale(machine, unit, command, settings, max(largest - top, 0) if largest else 127)


@outlined
def write_group(machine: Machine, unit: Gemmini, command: Command, offset: int, size: int) -> None:
    """`mx.group` goes to shared memory."""
    for x in range(GROUP):
        unit.row[x] = unit.mx.group[x]
    unit.traffic.smem_bytes_written += GROUP * size
    write_elements(machine, unit, command, SHARED_BASE + offset, GROUP, size)


@inlined
def pair_rows(mx: Mx, even_row: Array[U32]) -> None:
    """`mx.group` becomes the high nibbles above the previous group's codes, and is kept for the next."""
    for x in range(GROUP):
        even_row[x], mx.group[x] = mx.group[x], mx.group[x] << 4 | even_row[x]


@outlined
def store_group(machine: Machine, unit: Gemmini, operation: GemminiOp, number: int) -> int:
    """C leaves in strips of columns, each row by row. Returns where it has written, or -1."""
    mx, step = unit.mx, operation.mx
    edge, format = block_edge(step.a_format), step.output_format
    columns, strip_groups = step.size_j * edge, 2 * DIM // edge
    rest, part = divmod(operation.first_group + number, strip_groups)
    strip, row = divmod(rest, step.size_i * edge)
    column = (strip * strip_groups + part) * GROUP
    first = accumulator_place(step.a_format, row // edge * step.size_j + column // edge, row % edge)
    for x in range(GROUP):
        mx.group[x] = unit.accumulator[first + x] >> 16
    if format != Format.BF16:
        requantize(machine, unit, operation.command, step, row)
    if format == Format.FP6 or format == Format.FP4:
        pair_rows(mx, mx.even_row)
        if row & 1 == 0:
            return -1
        row >>= 1
    size = 2 if format == Format.BF16 else 1
    offset = operation.target.row * DIM + (row * columns + column) * size
    write_group(machine, unit, operation.command, offset, size)
    return offset
