"""The array, whose sums gain precision on their way down, and the scaling on the way to the accumulator."""

from simt.engine.gemmini.basics import complain
from simt.engine.gemmini.mx_operands import accumulator_place, block_edge, operand_value
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array, Words
from simt.engine.native.vectors import (
    float_add,
    float_fused,
    float_multiply,
    gather,
    less,
    load,
    load_low_bytes,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
from simt.engine.state.gemmini import Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.state.mx import CODES, DIM, GROUP, SCALE_BUFFER_BYTES, SCALE_ROW_BYTES, Format, Mx, Side

# As binary32.
_SIGN = 1 << 31
_MAGNITUDE = _SIGN - 1
_INFINITY = 0xFF << 23
_FOUR_BITS = 0xFFF00000
_LEAST_PRODUCT = 127 - 16 << 23
_LEAST_NORMAL = 127 - 6 << 23
_MODERATE = 127 + 7 << 23  # no product between two smaller sums can have overflowed
_OVERFLOW = 127 + 8 << 23
_LARGEST_PRODUCT = 0x43E00000  # 448
_BF16_NAN = 0x7FC00000
_LAST = DIM - 1


@inlined
def _reaches(value: Words, limit: int) -> int:
    return less(splat(limit - 1), value & _MAGNITUDE)


@inlined
def _limited(value: Words, on_overflow: int) -> Words:
    magnitude = value & _MAGNITUDE
    unless_nan = where_less(splat(_INFINITY), magnitude, value, value & _SIGN | on_overflow)
    return where_less(magnitude, splat(_OVERFLOW), value, unless_nan)


@inlined
def _truncated_product(left: int, right: Words) -> Words:
    return float_multiply(splat(left), right) & _FOUR_BITS


@inlined
def _product(left: int, right: Words) -> Words:
    product = _truncated_product(left, right)
    return where_less(
        product & _MAGNITUDE, splat(_LEAST_PRODUCT), splat(0), _limited(product, _LARGEST_PRODUCT)
    )


@inlined
def _mantissa_bits(t: int) -> int:
    return 4 + (t >= 8) + (t >= 10)


@inlined
def _round_at(value: Words, power: Words, mantissa: int) -> Words:
    """Adding a number whose last place is the result's makes the host round."""
    large = power + ((23 - mantissa << 23) + (1 << 22))
    return float_add(float_add(value, large), large ^ _SIGN)


@inlined
def _round_narrow(value: Words, mantissa: int) -> Words:
    """To 4 bits of exponent."""
    power = minimum(maximum(value & _INFINITY, splat(_LEAST_NORMAL)), splat(_OVERFLOW))
    return _limited(_round_at(value, power, mantissa), _INFINITY)


@inlined
def _round_bf16(value: Words) -> Words:
    rounded = value + 0x7FFF + (value >> 16 & 1) & 0xFFFF0000
    return where_less(splat(_INFINITY), value & _MAGNITUDE, splat(_BF16_NAN), rounded)


@outlined
def _sum_narrow(mx: Mx, first_row: int, end_row: int, edge: int) -> None:
    """Fill in the sums that reach the array's last row."""
    for t in range(_LAST):
        mantissa = _mantissa_bits(t)
        for y in range(first_row, end_row):
            for first in range(0, edge, VECTOR_LANES):
                place = mx.sums + (y * GROUP + first)
                product = _product(mx.inputs[y * DIM + t], load(mx.weights + (t * GROUP + first)))
                total = float_add(load(place) if t != 0 else splat(0), _round_narrow(product, mantissa))
                store(place, _round_narrow(total, mantissa))


@inlined
def _add_moderate(place: Array[U32], left: int, right: Words, t: int) -> Words:
    """One cell, if nothing overflows. Returns the size of its sum.

    A product has too few bits to be rounded unless it is subnormal, and a subnormal sum is exact.
    """
    mantissa = _mantissa_bits(t)
    product = _round_at(_truncated_product(left, right), splat(_LEAST_NORMAL), mantissa)
    total = float_add(load(place), product)
    factor = splat(127 + 23 - mantissa << 23)
    store(place, float_fused(total, factor ^ _SIGN, float_fused(total, factor, total)))
    return total & _MAGNITUDE


@inlined
def _sum_moderate(mx: Mx, first_row: int, end_row: int, edge: int) -> bool:
    """`_sum_narrow` in a third of the operations. False if the sums were too large for that."""
    peak = splat(0)
    for first in range(0, edge, DIM):
        for y in range(first_row, end_row):
            store(mx.sums + (y * GROUP + first), splat(0))
            store(mx.sums + (y * GROUP + first + VECTOR_LANES), splat(0))
        for t in range(_LAST):
            weights = mx.weights + (t * GROUP + first)
            low, high = load(weights), load(weights + VECTOR_LANES)
            for y in range(first_row, end_row):
                place, left = mx.sums + (y * GROUP + first), mx.inputs[y * DIM + t]
                peak = maximum(peak, _add_moderate(place, left, low, t))
                peak = maximum(peak, _add_moderate(place + VECTOR_LANES, left, high, t))
    return _reaches(peak, _MODERATE) == 0


@inlined
def _expand_bytes(mx: Mx, codes: Array[U32], values: Array[U32]) -> None:
    for first in range(0, DIM, VECTOR_LANES):
        store(values + first, gather(mx.values + Format.FP8 * CODES, load(codes + first)))


@outlined
def _expand_weights(unit: Gemmini, operation: GemminiOp) -> None:
    mx, step = unit.mx, operation.mx
    for t in range(DIM):
        if step.a_format == Format.FP8:
            _expand_bytes(mx, unit.weights + t * DIM, mx.weights + t * GROUP)
            continue
        for x in range(GROUP):
            byte, table = unit.weights[t * DIM + (x >> 1)], step.j * GROUP + x >> step.granularity
            mx.weights[t * GROUP + x] = operand_value(mx, step.a_format, Side.B, table, byte, x & 1)
    unit.expanded_format = 0 if step.a_format == Format.FP6 else 1 + step.a_format  # tables may change


@inlined
def _expand_inputs(unit: Gemmini, operation: GemminiOp, y: int) -> None:
    mx, step = unit.mx, operation.mx
    values = mx.inputs + y * DIM
    if step.reads_zeros:
        store(values, splat(0))
        store(values + VECTOR_LANES, splat(0))
    elif step.a_format == Format.FP8:
        _expand_bytes(mx, unit.inputs + y * DIM, values)
    else:
        table = step.i * GROUP + y >> step.granularity
        for t in range(DIM):
            values[t] = operand_value(
                mx, step.a_format, Side.A, table, unit.inputs[(y >> 1) * DIM + t], y & 1
            )


@inlined
def _scales_start(operation: GemminiOp, side: int) -> int:
    """Where the scales of the block's rows or columns are."""
    step = operation.mx
    depth = step.k >> 1
    block = depth * step.size_i + step.i if side == Side.A else depth * step.size_j + step.j
    buffer = 2 * side + (step.a_buffer if side == Side.A else step.b_buffer)
    return buffer * SCALE_BUFFER_BYTES + (block * block_edge(step.a_format) & (SCALE_BUFFER_BYTES - 1))


@inlined
def _check_scales(machine: Machine, unit: Gemmini, operation: GemminiOp, place: int, count: int) -> None:
    if unit.mx.scale_rows[place // SCALE_ROW_BYTES] != block_edge(operation.mx.a_format):
        for _ in range(count):
            complain(machine, unit, operation.command, Misuse.MX_UNWRITTEN_SCALES)


@inlined
def _scaled(sums: Words, shifts: Words) -> Words:
    power = minimum(maximum((sums >> 23 & 0xFF) + shifts, splat(0)), splat(0xFF))
    return where_less(splat(0), sums & _MAGNITUDE, sums & ~_INFINITY | power << 23, sums)


@outlined
def multiply_mx_rows(
    machine: Machine, unit: Gemmini, operation: GemminiOp, first_stored: int, end_stored: int
) -> None:
    """A stored row of A holds one row in fp8, and otherwise two. The results go to the accumulator."""
    mx, format, adds = unit.mx, operation.mx.a_format, operation.target.adds
    edge = block_edge(format)
    first_row, end_row = first_stored * edge // DIM, end_stored * edge // DIM
    if first_stored == 0 and unit.expanded_format != 1 + format:
        _expand_weights(unit, operation)
    for y in range(first_row, end_row):
        _expand_inputs(unit, operation, y)
    if not _sum_moderate(mx, first_row, end_row, edge):
        _sum_narrow(mx, first_row, end_row, edge)
    row_scales, column_scales = _scales_start(operation, Side.A), _scales_start(operation, Side.B)
    overflows = 0
    for y in range(first_row, end_row):
        _check_scales(machine, unit, operation, row_scales + y, 1)
        left, row_shift = mx.inputs[y * DIM + _LAST], mx.scales[row_scales + y] - 254
        place = unit.accumulator + accumulator_place(format, operation.target.row // DIM, y)
        for first in range(0, edge, VECTOR_LANES):
            _check_scales(machine, unit, operation, column_scales + first, VECTOR_LANES)
            right = load(mx.weights + (_LAST * GROUP + first))
            sums = _round_bf16(float_add(load(mx.sums + (y * GROUP + first)), _product(left, right)))
            result = _scaled(sums, load_low_bytes(mx.scales + (column_scales + first)) + row_shift)
            if adds:
                result = _round_bf16(float_add(load(place + first), result))
            store(place + first, result)
            # Only the last sum, which is bf16, takes a product of 256 or more without becoming infinite.
            overflows |= _reaches(float_multiply(splat(left), right), _OVERFLOW)
            overflows |= _reaches(maximum(sums & _MAGNITUDE, result & _MAGNITUDE), _INFINITY)
        if overflows != 0 and (edge == DIM or y & 1 != 0):  # once for a stored row
            complain(machine, unit, operation.command, Misuse.MX_OVERFLOW)
            overflows = 0
    unit.traffic.macs += (end_row - first_row) * DIM * edge
