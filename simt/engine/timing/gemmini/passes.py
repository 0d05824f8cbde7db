"""The execute controller. A compute and the preload after it share one pass of rows through the array.

The operands go in step: none asks for its next row until all have been granted this one.
"""

from simt.engine.gemmini.arithmetic import accumulate, begin_compute, begin_preload, feed_row, multiply_row
from simt.engine.gemmini.inbox import entry, next_operation
from simt.engine.gemmini.mx_array import multiply_mx_rows
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array
from simt.engine.state.gemmini import RESULT_RING, Gemmini, GemminiOp, GemminiOperand
from simt.engine.state.gemmini_codes import Action, Controller, Funct
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.gemmini.row_ports import User, ask_for_row, read_cycles, take_row
from simt.engine.timing.gemmini.station import can_start, end_work, finish, free_entry, start

_SHORTEST_PASS = 4


@inlined
def _deliver(machine: Machine, unit: Gemmini, now: int) -> None:
    """A row of results leaves the array for the accumulator."""
    passes = unit.passes
    result = passes.results[passes.delivered & (RESULT_RING - 1)]
    if not is_due(unit, result.due_at, now):
        return
    target = result.operation.target
    if not unit.is_mx:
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
    """Take the row granted in the last cycle. True if the operand has no more to give in this step."""
    port = unit.row_ports[user]
    if take_row(unit, user):
        feed_row(machine, unit, operation.command, operand, port.rows_done, block)
        port.rows_done += 1
    return port.rows_done >= min(operand.rows, unit.passes.step + 1)


@inlined
def _ask(machine: Machine, unit: Gemmini, user: int, operand: GemminiOperand, now: int) -> None:
    y = unit.row_ports[user].rows_done
    if y < min(operand.rows, unit.passes.step + 1):
        ask_for_row(machine, unit, user, operand.row + y * operand.step, now)


@inlined
def _produce(machine: Machine, unit: Gemmini, now: int) -> None:
    """The rows of this step were asked for in the last cycle. A transposed A has its rows only at the end."""
    passes = unit.passes
    compute = passes.compute
    first = passes.step
    if compute.source.is_transposed:
        if passes.step != passes.length - 1:
            return
        first = 0
    for y in range(first, min(passes.step + 1, compute.target.rows)):
        result = passes.results[passes.produced & (RESULT_RING - 1)]
        passes.produced += 1
        result.due_at = now - 1 - (passes.step - y) + read_cycles(machine) + 2 * unit.dim + 1
        result.operation = compute
        result.y = y
        if unit.is_mx:
            multiply_mx_rows(machine, unit, compute, y, y + 1)
        else:
            multiply_row(unit, compute, y, result.values)


@inlined
def _begin_steps(unit: Gemmini, now: int) -> None:
    unit.passes.started_at = now
    unit.passes.step = 0
    unit.row_ports[User.INPUTS].rows_done = unit.row_ports[User.BIASES].rows_done = 0
    unit.row_ports[User.WEIGHTS].rows_done = 0


@inlined
def _join_preload(unit: Gemmini, now: int) -> None:
    passes = unit.passes
    if can_start(unit, Controller.EXECUTE, now) and _next_action(unit) == Action.PRELOAD:
        passes.preload = start(unit, Controller.EXECUTE, now)
        passes.preloads = True
        if passes.preload.source.rows != 0:
            passes.length = unit.dim
        begin_preload(unit)


@inlined
def _end_preload(machine: Machine, unit: Gemmini, now: int) -> None:
    """In the RTL a preload keeps its entry until its results are out, and a compute gives its own up early.

    Here the compute has the results, so the two swap entries.
    """
    passes = unit.passes
    station = unit.stations[Controller.EXECUTE]
    preload = passes.preload
    passes.is_transposing = preload.source.is_transposed and preload.source.rows != 0
    end_work(machine, unit, preload, now)
    if station.started != station.entered and _next_action(unit) == Action.COMPUTE:
        passes.has_second_entry = True
        passes.is_second_from_loop = preload.command.is_from_loop
    else:
        free_entry(station, preload.command.is_from_loop)


@inlined
def _end_pass(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    unit.traffic.mesh_cycles += passes.length
    unit.traffic.mesh_stall_cycles += now - passes.started_at - passes.length
    if passes.is_transposing and passes.computes:
        passes.is_transposing = False
        _begin_steps(unit, now)
        _join_preload(unit, now)
        return
    if passes.computes and passes.has_second_entry:
        passes.has_second_entry = False
        free_entry(unit.stations[Controller.EXECUTE], passes.is_second_from_loop)
    if passes.computes and passes.compute.target.rows == 0:
        finish(machine, unit, passes.compute, now)
    if passes.preloads:
        _end_preload(machine, unit, now)
    passes.computes = passes.preloads = False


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
    stay_awake(unit, now)
    if not is_fed:
        return
    if passes.computes and not passes.is_transposing:
        _produce(machine, unit, now)
    passes.step += 1
    if passes.step == passes.length:
        if passes.computes and not passes.is_transposing:
            compute.guards_sources = False
        _end_pass(machine, unit, now)


@inlined
def _next_action(unit: Gemmini) -> int:
    return next_operation(unit, Controller.EXECUTE).action


@inlined
def _preload_can_begin(unit: Gemmini, now: int) -> bool:
    """It waits for the command after it, unless another controller needs its rows."""
    station = unit.stations[Controller.EXECUTE]
    if station.issued == station.started + 1:
        return next_operation(unit, Controller.EXECUTE).is_awaited
    unroller_cycles = next_operation(unit, Controller.EXECUTE).source.is_transposed
    return is_due(unit, entry(station, station.started + 1).command.ready_at + unroller_cycles, now)


@inlined
def _begin_pass(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    action = _next_action(unit)
    if action == Action.CONFIGURE:
        waits_for_array = next_operation(unit, Controller.EXECUTE).command.funct != Funct.MX_SCALES
        if passes.produced == passes.delivered or not waits_for_array:
            finish(machine, unit, start(unit, Controller.EXECUTE, now), now)
        return
    if action == Action.PRELOAD and not _preload_can_begin(unit, now):
        return
    _begin_steps(unit, now)
    passes.length = _SHORTEST_PASS
    if action == Action.COMPUTE:
        compute = start(unit, Controller.EXECUTE, now)
        passes.compute = compute
        passes.computes = True
        # Transposed weights go from the transposer to the array in a pass that has no product.
        passes.is_transposing &= compute.command.funct == Funct.COMPUTE_PRELOADED
        rows = max(compute.source.rows, max(compute.bias.rows, compute.target.rows))
        uses_transposer = compute.source.is_transposed or passes.is_transposing
        passes.length = unit.dim if uses_transposer else max(rows, _SHORTEST_PASS)
        begin_compute(unit, compute)
    if not (passes.computes and passes.is_transposing):
        _join_preload(unit, now)


@outlined
def tick_array(machine: Machine, unit: Gemmini, now: int) -> None:
    passes = unit.passes
    if passes.produced != passes.delivered:
        _deliver(machine, unit, now)
    if passes.computes or passes.preloads:
        _continue_pass(machine, unit, now)
    if not (passes.computes or passes.preloads) and can_start(unit, Controller.EXECUTE, now):
        _begin_pass(machine, unit, now)
    if passes.computes:
        _ask(machine, unit, User.INPUTS, passes.compute.source, now)
        _ask(machine, unit, User.BIASES, passes.compute.bias, now)
    if passes.preloads:
        _ask(machine, unit, User.WEIGHTS, passes.preload.source, now)
