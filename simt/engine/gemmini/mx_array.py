"""The array, whose sums gain precision on their way down, and the scaling on the way to the accumulator."""

from simt.engine.gemmini.basics import complain
from simt.engine.gemmini.mx_operands import accumulator_place, block_edge, operand_value
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.vectors import float_add, float_multiply, less_unsigned, load, select, splat, store
from simt.engine.state.gemmini import Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.mx import DIM, GROUP, SCALE_BUFFER_BYTES, SCALE_ROW_BYTES, Side

# As binary32.
_SIGN = 1 << 31
_MAGNITUDE = _SIGN - 1
_INFINITY = 0xFF << 23
_FOUR_BITS = 0xFFF00000
_LEAST_PRODUCT = 127 - 16 << 23
_LEAST_NORMAL = 127 - 6 << 23
_OVERFLOW = 127 + 8 << 23
_LARGEST_PRODUCT = 0x43E00000  # 448
_BF16_NAN = 0x7FC00000


@inlined
def _overflows(value: Words) -> int:
    return less_unsigned(splat(_OVERFLOW - 1), value & _MAGNITUDE)


@inlined
def _is_nan(value: Words) -> int:
    return less_unsigned(splat(_INFINITY), value & _MAGNITUDE)


@inlined
def _is_not_finite(value: Words) -> int:
    return less_unsigned(splat(_INFINITY - 1), value & _MAGNITUDE)


@inlined
def _product(left: int, right: Words) -> Words:
    product = float_multiply(splat(left), right) & _FOUR_BITS
    product = select(less_unsigned(product & _MAGNITUDE, splat(_LEAST_PRODUCT)), splat(0), product)
    return select(_overflows(product) & ~_is_nan(product), product & _SIGN | _LARGEST_PRODUCT, product)


@inlined
def _round_narrow(value: Words, mantissa: int) -> Words:
    """To 4 bits of exponent. Adding a number whose last place is the result's makes the host round."""
    power = value & _INFINITY
    power = select(less_unsigned(power, splat(_LEAST_NORMAL)), splat(_LEAST_NORMAL), power)
    large = select(_overflows(power), splat(_OVERFLOW), power) + ((23 - mantissa << 23) + (1 << 22))
    value = float_add(float_add(value, large), large ^ _SIGN)
    return select(_overflows(value) & ~_is_nan(value), value & _SIGN | _INFINITY, value)


@inlined
def _round_bf16(value: Words) -> Words:
    return select(_is_nan(value), splat(_BF16_NAN), value + 0x7FFF + (value >> 16 & 1) & 0xFFFF0000)


@inlined
def _column_sums(unit: Gemmini, first: int) -> Words:
    """The row of A is in `unit.row`."""
    total = splat(0)
    for t in range(DIM):
        product = _product(unit.row[t], load(unit.mx.weights + (t * GROUP + first)))
        if t == DIM - 1:
            total = _round_bf16(float_add(total, product))
        else:
            mantissa = 4 + (t >= 8) + (t >= 10)
            total = _round_narrow(float_add(total, _round_narrow(product, mantissa)), mantissa)
    return total


@inlined
def _expand_weights(unit: Gemmini, operation: GemminiOp) -> None:
    step = operation.mx
    edge = block_edge(step.a_format)
    for t in range(DIM):
        for x in range(edge):
            byte = unit.weights[t * DIM + x * DIM // edge]
            table = step.j * edge + x >> step.granularity
            unit.mx.weights[t * GROUP + x] = operand_value(unit.mx, step.a_format, Side.B, table, byte, x & 1)


@inlined
def _scale(machine: Machine, unit: Gemmini, operation: GemminiOp, side: int, position: int) -> int:
    step = operation.mx
    edge = block_edge(step.a_format)
    depth = step.k >> 1
    block = depth * step.size_i + step.i if side == Side.A else depth * step.size_j + step.j
    buffer = 2 * side + (step.a_buffer if side == Side.A else step.b_buffer)
    place = buffer * SCALE_BUFFER_BYTES + (block * edge + position & (SCALE_BUFFER_BYTES - 1))
    if unit.mx.scale_rows[place // SCALE_ROW_BYTES] != edge:
        complain(machine, unit, operation.command, Misuse.MX_UNWRITTEN_SCALES)
    return unit.mx.scales[place]


@outlined
def multiply_mx_row(machine: Machine, unit: Gemmini, operation: GemminiOp, stored_row: int) -> None:
    """A stored row of A holds one row in fp8, and otherwise two. The results go to the accumulator."""
    step, sums = operation.mx, unit.mx.sums
    format = step.a_format
    edge = block_edge(format)
    if stored_row == 0:
        _expand_weights(unit, operation)
    overflows = 0
    for y in range(stored_row * edge // DIM, (stored_row + 1) * edge // DIM):
        table = step.i * edge + y >> step.granularity
        for t in range(DIM):
            value = operand_value(unit.mx, format, Side.A, table, unit.inputs[stored_row * DIM + t], y & 1)
            unit.row[t] = 0 if step.reads_zeros else value
        row_scale = _scale(machine, unit, operation, Side.A, y)
        place = unit.accumulator + accumulator_place(format, operation.target.row // DIM, y)
        for first in range(0, edge, VECTOR_LANES):
            store(sums + 0, _column_sums(unit, first))
            # Only the last sum, which is bf16, takes a product of 256 or more without becoming infinite.
            last = float_multiply(
                splat(unit.row[DIM - 1]), load(unit.mx.weights + ((DIM - 1) * GROUP + first))
            )
            overflows |= _is_not_finite(load(sums + 0)) | _overflows(last)
            for lane in range(VECTOR_LANES):
                shift = row_scale + _scale(machine, unit, operation, Side.B, first + lane) - 254
                if sums[lane] & _MAGNITUDE != 0:
                    power = (sums[lane] >> 23 & 0xFF) + shift
                    sums[lane] = sums[lane] & ~_INFINITY | min(max(power, 0), 0xFF) << 23
            result = load(sums + 0)
            if operation.target.adds:
                result = _round_bf16(float_add(load(place + first), result))
            overflows |= _is_not_finite(result)
            store(place + first, result)
        unit.traffic.macs += DIM * edge
    if overflows != 0:
        complain(machine, unit, operation.command, Misuse.MX_OVERFLOW)
