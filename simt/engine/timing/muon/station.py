"""The reservation station, from the heads of the warps' buffers to the issue register, and the scoreboard.

Renaming only packs the warps' registers into one file, so hazards are those of the program's own registers.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, next_in_turn, set_bits
from simt.engine.state.codes import Cause, PipeStage
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import MicroOp
from simt.engine.state.muon.pipeline import InFlight, MuonCore, MuonWarp, Pipe, Scoreboard
from simt.engine.timing.muon.access_queues import has_queue_room, take_place
from simt.engine.timing.muon.books import hand_on_waits, log_time
from simt.engine.timing.muon.fetch import count_on_way


@inlined
def _has_hazard(own: MuonWarp) -> bool:
    """An earlier instruction has yet to write the head's destination, or to read it."""
    return own.scoreboard.is_written[own.head_target] | (own.scoreboard.readers[own.head_target] != 0)


@inlined
def _show_head(machine: Machine, pipeline: MuonCore, own: MuonWarp, index: int) -> InFlight:
    own.head = own.buffer[own.admitted & machine.muon.buffer_mask]
    station, head = pipeline.station, pipeline.instructions[own.head]
    own.head_target = head.micro_op.rd
    station.blocked |= _has_hazard(own) << index
    station.heads |= 1 << index
    station.unplaced |= (head.pipe == Pipe.LSU) << index
    return head


@inlined
def enter_buffer(machine: Machine, core: Core, index: int) -> None:
    """At the end of the cycle after decode, which renaming takes."""
    own = core.warps[index].muon
    count_on_way(machine, core.muon.front, own, index, 1)
    own.buffered += 1
    if own.buffered == own.admitted + 1:
        _show_head(machine, core.muon, own, index)


@inlined
def place_head(machine: Machine, core: Core, now: int) -> None:
    """The lowest warp with room in its queue tries for its place in the LSU."""
    pipeline = core.muon
    for index in set_bits(pipeline.station.unplaced):
        number = core.warps[index].muon.head
        if has_queue_room(machine, pipeline, pipeline.instructions[number], now):
            pipeline.station.unplaced ^= take_place(machine, pipeline, number, now) << index
            return
        pipeline.instructions[number].waits.admission_cause = Cause.LSU_BUSY


@inlined
def _count_readers(board: Scoreboard, micro_op: MicroOp, change: int) -> None:
    first, second, third = micro_op.rs1, micro_op.rs2, micro_op.rs3
    board.readers[first] += change
    board.readers[second] += change
    board.readers[third] += change
    board.readers[0] = 0


@inlined
def _await(board: Scoreboard, register: int, row: int) -> int:
    """1 if the row now waits for one more register."""
    is_new = board.is_written[register] & ~board.waiting_rows[register] >> row & 1
    board.waiting_rows[register] |= is_new << row
    return is_new


@inlined
def _enter_row(machine: Machine, core: Core, own: MuonWarp, index: int, now: int) -> None:
    pipeline, number = core.muon, own.head
    station, board, instruction = pipeline.station, own.scoreboard, pipeline.instructions[number]
    micro_op = instruction.micro_op
    row = lowest_bit(station.free)
    station.free ^= 1 << row
    station.rows[row] = number
    station.full_since = now + 1
    awaited = _await(board, micro_op.rs1, row) + _await(board, micro_op.rs2, row)
    instruction.awaited = awaited = awaited + _await(board, micro_op.rs3, row)
    board.is_written[micro_op.rd] = micro_op.rd != 0
    station.ready |= (instruction.has_sources & (awaited == 0)) << row
    station.collected |= (not instruction.has_sources) << row
    instruction.waits.admitted_at = now
    if station.full_at == now - 1:
        instruction.waits.admission_cause = Cause.STATION_FULL
    log_time(machine, core, instruction, PipeStage.ADMIT, now)
    station.admit_pointer = index + 1
    station.heads ^= 1 << index
    count_on_way(machine, pipeline.front, own, index, -1)
    own.admitted += 1
    if own.admitted != own.buffered:
        hand_on_waits(instruction.waits, _show_head(machine, pipeline, own, index).waits)
    pipeline.due_at = now + 1


@inlined
def admit(machine: Machine, core: Core, now: int) -> None:
    """One head with no hazard on its destination. If a register then has too many readers, none."""
    pipeline = core.muon
    station = pipeline.station
    candidates = station.heads & ~(station.unplaced | station.blocked)
    if candidates == 0:
        return
    index = next_in_turn(candidates, station.admit_pointer)
    own = core.warps[index].muon
    micro_op, board = pipeline.instructions[own.head].micro_op, own.scoreboard
    _count_readers(board, micro_op, 1)
    most = max(max(board.readers[micro_op.rs1], board.readers[micro_op.rs2]), board.readers[micro_op.rs3])
    if most > machine.muon.most_readers:
        _count_readers(board, micro_op, -1)
    else:
        _enter_row(machine, core, own, index, now)


@inlined
def _unblock(pipeline: MuonCore, own: MuonWarp, index: int, cause: int, cycle: int) -> None:
    """The warp's head, if it had a hazard and has none left, can be admitted from `cycle` on."""
    station = pipeline.station
    if station.blocked >> index & (not _has_hazard(own)) != 0:
        station.blocked ^= 1 << index
        waits = pipeline.instructions[own.head].waits
        waits.hazard_ended_at = cycle
        waits.hazard_cause = cause


@inlined
def collect(machine: Machine, core: Core, row: int, now: int) -> None:
    """The row reads all its operands into a slot."""
    pipeline = core.muon
    station = pipeline.station
    instruction = pipeline.instructions[station.rows[row]]
    index, own = instruction.warp, core.warps[instruction.warp].muon
    station.operand_slots -= 1
    station.ready ^= 1 << row
    station.collected |= 1 << row
    _count_readers(own.scoreboard, instruction.micro_op, -1)
    waits = instruction.waits
    _unblock(
        pipeline, own, index, choose(waits.ready_at == now, waits.operand_cause, Cause.OTHER_WARPS), now + 1
    )
    log_time(machine, core, instruction, PipeStage.COLLECT, now)
    pipeline.due_at = now + 1


@inlined
def pick(machine: Machine, core: Core, now: int) -> int:
    """By row number, whatever its age or its unit's state. Returns the row, as a mask."""
    pipeline = core.muon
    station = pipeline.station
    row = next_in_turn(station.collected, station.pick_pointer)
    station.pick_pointer = row + 1
    station.collected ^= 1 << row
    station.issuing = station.rows[row]
    log_time(machine, core, pipeline.instructions[station.issuing], PipeStage.PICK, now)
    pipeline.due_at = now + 1
    return 1 << row


@inlined
def write_register(core: Core, instruction: InFlight, now: int) -> None:
    """There is no forwarding: a row that waits for the register can read it from the next cycle."""
    pipeline, index, own = core.muon, instruction.warp, core.warps[instruction.warp].muon
    board, register = own.scoreboard, instruction.micro_op.rd
    board.is_written[register] = False
    board.written_at[register] = now
    for row in set_bits(board.waiting_rows[register]):
        reader = pipeline.instructions[pipeline.station.rows[row]]
        reader.awaited -= 1
        reader.waits.ready_at = now + 1
        reader.waits.operand_cause = instruction.waits.result_cause
        pipeline.station.ready |= (reader.awaited == 0) << row
    board.waiting_rows[register] = 0
    _unblock(pipeline, own, index, instruction.waits.result_cause, now)
