"""The execute controller. A compute and the preload after it share one pass of rows through the array."""

from simt.engine.gemmini.arithmetic import accumulate, begin_compute, begin_preload, feed_row, multiply_row
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array
from simt.engine.state.gemmini import RESULT_RING, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Action, Controller
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.row_ports import User, ask_for_row, take_row
from simt.engine.timing.gemmini.station import can_issue, finish, issue, next_operation

_SHORTEST_PASS = 4
_PORT_CYCLES = 2  # added to a bank's own latency
_ACCUMULATOR_CYCLES = 3


@inlined
def _deliver(machine: Machine, unit: Gemmini, now: int) -> None:
    """A row of results reaches the accumulator."""
    passes = unit.passes
    result = passes.results[passes.delivered & (RESULT_RING - 1)]
    if not is_due(unit, result.due_at, now):
        return
    target = result.operation.target
    accumulate(unit, target.row + result.y * target.step, result.values, target.columns, target.adds)
    passes.delivered += 1
    passes.delivered_at = now
    if target.adds:
        passes.added_at = now
    stay_awake(unit, now)
    if result.y == target.rows - 1:
        finish(machine, unit, result.operation, now)


@inlined
def _receive(
    machine: Machine,
    unit: Gemmini,
    user: int,
    operation: GemminiOp,
    operand: GemminiOperand,
    block: Array[U32],
) -> bool:
    """Take the row granted in the last cycle. True if the operand is then complete."""
    port = unit.row_ports[user]
    if take_row(unit, user):
        feed_row(machine, unit, operation.command, operand, port.rows_done, block)
        port.rows_done += 1
    return port.rows_done == operand.rows


@inlined
def _ask(machine: Machine, unit: Gemmini, user: int, operand: GemminiOperand, now: int) -> None:
    y = unit.row_ports[user].rows_done
    if y < operand.rows:
        ask_for_row(machine, unit, user, operand.row + y * operand.step, now)


@inlined
def _end_compute(machine: Machine, unit: Gemmini, operation: GemminiOp, now: int) -> None:
    """All of A is in, and its first result is still some way from the bottom of the array."""
    passes = unit.passes
    latency = machine.smem.cycles + _PORT_CYCLES + 2 * unit.dim + 1 + _ACCUMULATOR_CYCLES
    latency += unit.dim * operation.source.is_transposed
    operation.guards_sources = False
    for y in range(operation.target.rows):
        result = passes.results[passes.produced & (RESULT_RING - 1)]
        passes.produced += 1
        result.due_at = now - passes.length + y + latency
        result.operation = operation
        result.y = y
        multiply_row(unit, operation, y, result.values)
    if operation.target.rows == 0:
        finish(machine, unit, operation, now)


@inlined
def _continue_pass(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    compute = passes.compute
    preload = passes.preload
    is_fed = True
    if passes.computes:
        is_fed &= _receive(machine, unit, User.INPUTS, compute, compute.source, unit.inputs)
        is_fed &= _receive(machine, unit, User.BIASES, compute, compute.bias, unit.biases)
    if passes.preloads:
        is_fed &= _receive(machine, unit, User.WEIGHTS, preload, preload.source, unit.idle_weights)
    if not is_fed or not is_due(unit, passes.started_at + passes.length, now):
        return
    unit.traffic.mesh_cycles += passes.length
    unit.traffic.mesh_stall_cycles += now - passes.started_at - passes.length
    if passes.computes:
        _end_compute(machine, unit, compute, now)
    if passes.preloads:
        finish(machine, unit, preload, now)
    passes.computes = passes.preloads = False
    stay_awake(unit, now)


@inlined
def _is_next(unit: Gemmini, action: int, now: int) -> bool:
    return (
        can_issue(unit, Controller.EXECUTE, now) and next_operation(unit, Controller.EXECUTE).action == action
    )


@inlined
def _begin_pass(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    if _is_next(unit, Action.CONFIGURE, now):
        if passes.produced == passes.delivered:
            finish(machine, unit, issue(unit, Controller.EXECUTE, now), now)
        return
    passes.started_at = now
    passes.length = _SHORTEST_PASS
    if _is_next(unit, Action.COMPUTE, now):
        compute = issue(unit, Controller.EXECUTE, now)
        passes.compute = compute
        passes.computes = True
        rows = max(compute.source.rows, max(compute.bias.rows, compute.target.rows))
        passes.length = unit.dim if compute.source.is_transposed else max(rows, _SHORTEST_PASS)
        unit.row_ports[User.INPUTS].rows_done = unit.row_ports[User.BIASES].rows_done = 0
        begin_compute(unit, compute)
    if _is_next(unit, Action.PRELOAD, now):
        passes.preload = issue(unit, Controller.EXECUTE, now)
        passes.preloads = True
        if passes.preload.source.rows != 0:
            passes.length = unit.dim
        unit.row_ports[User.WEIGHTS].rows_done = 0
        begin_preload(unit)


@outlined
def tick_array(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    if passes.produced != passes.delivered:
        _deliver(machine, unit, now)
    if passes.computes or passes.preloads:
        _continue_pass(machine, unit, now)
    if not (passes.computes or passes.preloads):
        _begin_pass(machine, unit, now)
    if passes.computes:
        _ask(machine, unit, User.INPUTS, passes.compute.source, now)
        _ask(machine, unit, User.BIASES, passes.compute.bias, now)
    if passes.preloads:
        _ask(machine, unit, User.WEIGHTS, passes.preload.source, now)
