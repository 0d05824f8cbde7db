"""The array and the accumulator: their order of operations, and their rounding."""

from simt.engine.gemmini.access import is_scratchpad_watched, load_elements, read_scratchpad, scratchpad_words
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.halves import float_to_half, half_to_float, round_to_half
from simt.engine.native.layout import U32, Array, Words
from simt.engine.native.vectors import (
    equal,
    float_add,
    float_fused,
    float_multiply,
    load,
    select,
    splat,
    store,
)
from simt.engine.semantics.floating import canonical, nan_lanes
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Funct, Space
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import VECTOR_LANES

SIGN = 1 << 31


@inlined
def widen(stored: Words, size: int) -> Words:
    return half_to_float(stored) if size == 2 else stored


@inlined
def narrow(value: Words, size: int) -> Words:
    return float_to_half(value) if size == 2 else canonical(value)


@inlined
def _fused_half(left: Words, right: Words, addend: Words) -> Words:
    """The product is exact in binary32. The sum is rounded to odd there, so only the last rounding shows."""
    product = float_multiply(left, right)
    total = float_add(product, addend)
    taken = float_add(total, product ^ SIGN)
    error = float_add(float_add(product, float_add(taken, total ^ SIGN)), float_add(addend, taken ^ SIGN))
    is_exact = equal(error << 1, splat(0)) | nan_lanes(error)
    return round_to_half(select(is_exact, total, (total - ((total ^ error) >> 31)) | 1))


@inlined
def _clear(unit: Gemmini, block: Array[U32]) -> None:
    for first in range(0, unit.dim * unit.stride, VECTOR_LANES):
        store(block + first, splat(0))


@inlined
def begin_preload(unit: Gemmini) -> None:
    _clear(unit, unit.idle_weights)


@inlined
def take_weights(unit: Gemmini, operation: GemminiOp) -> None:
    if operation.command.funct == Funct.COMPUTE_PRELOADED:
        unit.weights, unit.idle_weights = unit.idle_weights, unit.weights
        unit.expanded_format = 0


@inlined
def begin_compute(unit: Gemmini, operation: GemminiOp) -> None:
    take_weights(unit, operation)
    _clear(unit, unit.inputs)
    _clear(unit, unit.biases)


@outlined
def feed_row(
    machine: Machine, unit: Gemmini, command: Command, operand: GemminiOperand, y: int, block: Array[U32]
) -> None:
    """Bring one stored row of an operand from the scratchpad to its place in one of the array's blocks."""
    read_scratchpad(machine, unit, command, operand.row + y * operand.step, operand.columns)
    widened = unit.row + 0 if operand.is_transposed else block + y * unit.stride
    for first in range(0, unit.dim, VECTOR_LANES):
        store(widened + first, widen(load(unit.row + first), unit.element_bytes))
    if operand.is_transposed:
        for x in range(unit.dim):
            block[x * unit.stride + y] = widened[x]


@inlined
def _feed_whole_rows(
    core: Core, unit: Gemmini, operand: GemminiOperand, block: Array[U32], size: int
) -> None:
    dim, start, step = unit.dim, operand.row * unit.row_bytes, operand.step * unit.row_bytes
    for first in range(0, dim, VECTOR_LANES):
        for y in range(dim):
            words = scratchpad_words(core, start + y * step + first * size)
            store(block + (y * dim + first), widen(load_elements(words, size), size))
    unit.traffic.smem_bytes_read += dim * unit.row_bytes


@inlined
def _transpose(block: Array[U32], dim: int) -> None:
    for y in range(dim):
        for x in range(y):
            block[y * dim + x], block[x * dim + y] = block[x * dim + y], block[y * dim + x]


@outlined
def feed_block(
    machine: Machine, unit: Gemmini, command: Command, operand: GemminiOperand, block: Array[U32]
) -> None:
    """All of an operand's rows, and zeros for those that it lacks."""
    if operand.rows != unit.stride or operand.columns != unit.stride or is_scratchpad_watched(machine, unit):
        _clear(unit, block)
        for y in range(operand.rows):
            feed_row(machine, unit, command, operand, y, block)
        return
    core = machine.cores[command.core]
    if unit.element_bytes == 4:
        _feed_whole_rows(core, unit, operand, block, 4)
    elif unit.element_bytes == 2:
        _feed_whole_rows(core, unit, operand, block, 2)
    else:
        _feed_whole_rows(core, unit, operand, block, 1)
    if operand.is_transposed:
        _transpose(block, unit.dim)


@inlined
def _count_macs(unit: Gemmini, operation: GemminiOp, first_row: int, end_row: int) -> None:
    a = operation.source
    rows, depth = (a.columns, a.rows) if a.is_transposed else (a.rows, a.columns)
    if a.space != Space.NOWHERE:
        unit.traffic.macs += max(min(rows, end_row) - first_row, 0) * depth * operation.target.columns


@outlined
def multiply_row(unit: Gemmini, operation: GemminiOp, y: int, result: Array[U32]) -> None:
    """Each column's partial sum passes down the array, and is rounded once in every cell."""
    inputs = unit.inputs + y * unit.stride
    for first in range(0, unit.dim, VECTOR_LANES):
        total = load(unit.biases + (y * unit.stride + first))
        for t in range(unit.dim):
            weights = load(unit.weights + (t * unit.stride + first))
            if unit.has_half_sums:
                total = _fused_half(splat(inputs[t]), weights, total)
            else:
                total = float_fused(splat(inputs[t]), weights, total)
        store(result + first, canonical(total))
    _count_macs(unit, operation, y, y + 1)


@inlined
def _added(place: Array[U32], value: Words, is_half: bool) -> Words:
    total = float_add(load(place), value)
    return canonical(round_to_half(total) if is_half else total)


@outlined
def accumulate(unit: Gemmini, row: int, values: Array[U32], count: int, adds: bool) -> None:
    """Write the first `count` elements of an accumulator row, or add to them."""
    for first in range(0, count, VECTOR_LANES):
        place = unit.accumulator + (row * unit.stride + first)
        value = load(values + first)
        if adds:
            value = _added(place, value, unit.accumulator_bytes == 2)
        store(place, select((1 << count - first) - 1, value, load(place)))


@inlined
def _deliver(place: Array[U32], total: Words, adds: bool) -> None:
    store(place, _added(place, total, False) if adds else canonical(total))


@inlined
def _multiply_square(unit: Gemmini, target: GemminiOperand, dim: int, y: int, first: int) -> None:
    """Eight rows of eight columns. It takes so many sums to keep the host's multipliers busy."""
    inputs = unit.inputs + y * dim
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = splat(0)
    for t in range(dim):
        weights = load(unit.weights + (t * dim + first))
        sum0 = float_fused(splat(inputs[t]), weights, sum0)
        sum1 = float_fused(splat(inputs[t + dim]), weights, sum1)
        sum2 = float_fused(splat(inputs[t + 2 * dim]), weights, sum2)
        sum3 = float_fused(splat(inputs[t + 3 * dim]), weights, sum3)
        sum4 = float_fused(splat(inputs[t + 4 * dim]), weights, sum4)
        sum5 = float_fused(splat(inputs[t + 5 * dim]), weights, sum5)
        sum6 = float_fused(splat(inputs[t + 6 * dim]), weights, sum6)
        sum7 = float_fused(splat(inputs[t + 7 * dim]), weights, sum7)
    step, adds = target.step * dim, target.adds
    place = unit.accumulator + (target.row * dim + y * step + first)
    _deliver(place, sum0, adds)
    _deliver(place + step, sum1, adds)
    _deliver(place + 2 * step, sum2, adds)
    _deliver(place + 3 * step, sum3, adds)
    _deliver(place + 4 * step, sum4, adds)
    _deliver(place + 5 * step, sum5, adds)
    _deliver(place + 6 * step, sum6, adds)
    _deliver(place + 7 * step, sum7, adds)


@outlined
def multiply_block(machine: Machine, unit: Gemmini, operation: GemminiOp) -> None:
    """From the array's inputs and the operation's bias, into the accumulator."""
    target, dim = operation.target, unit.stride
    is_single = not unit.has_half_sums and unit.accumulator_bytes == 4
    if is_single and target.rows == target.columns == dim and operation.bias.rows == 0:
        for y in range(0, dim, VECTOR_LANES):
            for first in range(0, dim, VECTOR_LANES):
                _multiply_square(unit, target, dim, y, first)
        _count_macs(unit, operation, 0, dim)
        return
    feed_block(machine, unit, operation.command, operation.bias, unit.biases)
    for y in range(target.rows):
        multiply_row(unit, operation, y, unit.row)
        accumulate(unit, target.row + y * target.step, unit.row, target.columns, target.adds)
