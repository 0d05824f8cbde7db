"""The array and the accumulator: their order of operations, and their rounding."""

from simt.engine.gemmini.access import read_scratchpad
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
from simt.engine.semantics.floating import nan_lanes
from simt.engine.semantics.rounding import CANONICAL_NAN
from simt.engine.state.gemmini import Command, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Funct, Space
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES

SIGN = 1 << 31


@inlined
def canonical(value: Words) -> Words:
    return select(nan_lanes(value), splat(CANONICAL_NAN), value)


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
def begin_compute(unit: Gemmini, operation: GemminiOp) -> None:
    if operation.command.funct == Funct.COMPUTE_PRELOADED:
        unit.weights, unit.idle_weights = unit.idle_weights, unit.weights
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
    a = operation.source
    if a.space != Space.NOWHERE and y < (a.columns if a.is_transposed else a.rows):
        unit.traffic.macs += (a.rows if a.is_transposed else a.columns) * operation.target.columns


@outlined
def accumulate(unit: Gemmini, row: int, values: Array[U32], count: int, adds: bool) -> None:
    """Write the first `count` elements of an accumulator row, or add to them."""
    for first in range(0, count, VECTOR_LANES):
        place = unit.accumulator + (row * unit.stride + first)
        value = load(values + first)
        if adds:
            value = float_add(load(place), value)
            value = canonical(round_to_half(value) if unit.accumulator_bytes == 2 else value)
        store(place, select((1 << count - first) - 1, value, load(place)))
