"""The pipeline events that Muon's counter CSRs count, in the runs of programs that name one of them.

Each condition is the RTL's, also where that is not what the counter's name says.
"""

from simt.engine.native.compiler import inlined, rare
from simt.engine.native.scalars import next_in_turn, set_bits
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import MicroOp
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.pipeline import (
    CORE_EVENT_COUNT,
    COUNTED_WARPS,
    CoreEvent,
    Pipe,
    Scoreboard,
    WarpEvent,
)

_OF_A_WARP = len(WarpEvent)


@inlined
def _count(core: Core, warp: int, event: int, cycles: int) -> None:
    if warp < COUNTED_WARPS:
        core.muon.events[CORE_EVENT_COUNT + warp * _OF_A_WARP + event] += cycles


@inlined
def _has_decoded(machine: Machine, heads: int) -> int:
    """Meant as "some buffer is not empty". The RTL folds `!a || !b` over the warps, which is another test."""
    folded = ~heads & 1
    for index in range(1, machine.warp_count):
        folded = folded ^ 1 | heads >> index & 1
    return folded


@inlined
def _readers_with(board: Scoreboard, micro_op: MicroOp, register: int) -> int:
    own = (micro_op.rs1 == register) + (micro_op.rs2 == register) + (micro_op.rs3 == register)
    return (board.readers[register] + own) * (register != 0)


@inlined
def _count_heads(machine: Machine, core: Core, placed: int, cycles: int) -> None:
    pipeline = core.muon
    station = pipeline.station
    candidates = 0
    for index in set_bits(station.heads):
        board = core.warps[index].muon.scoreboard
        head = pipeline.instructions[core.warps[index].muon.head]
        if head.pipe == Pipe.LSU and placed >> index & 1 == 0:
            _count(core, index, WarpEvent.BUSY_LSU, cycles)
            _count(core, index, WarpEvent.BUSY, cycles)
        if station.unplaced >> index & 1 == 0:
            is_written, is_read = board.is_written[head.micro_op.rd], board.readers[head.micro_op.rd] != 0
            _count(core, index, WarpEvent.WRITE_AFTER_WRITE, cycles * is_written)
            _count(core, index, WarpEvent.WRITE_AFTER_READ, cycles * is_read)
            candidates |= (not (is_written or is_read)) << index
    if candidates == 0:
        return
    warp = core.warps[next_in_turn(candidates, station.admit_pointer)]
    board, micro_op = warp.muon.scoreboard, pipeline.instructions[warp.muon.head].micro_op
    most = max(_readers_with(board, micro_op, micro_op.rs1), _readers_with(board, micro_op, micro_op.rs2))
    most = max(most, _readers_with(board, micro_op, micro_op.rs3))
    if station.free == 0 or most > machine.muon.most_readers:
        _count(core, warp.index, WarpEvent.SCOREBOARD, cycles)


@inlined
def _count_cycles(machine: Machine, core: Core, waiting: int, placed: int, cycles: int) -> None:
    pipeline = core.muon
    events, station = pipeline.events, pipeline.station
    events[CoreEvent.DECODED] += cycles * _has_decoded(machine, station.heads)
    events[CoreEvent.DISPATCHED] += cycles * (station.free != machine.muon.all_rows)
    if waiting != NONE:
        events[CoreEvent.ELIGIBLE] += cycles
        _count(core, pipeline.instructions[waiting].warp, WarpEvent.BUSY, cycles)
    _count_heads(machine, core, placed, cycles)


@rare
def count_sleep(machine: Machine, core: Core, now: int) -> None:
    """Before anything moves: the cycles since the core's last were all like this."""
    pipeline = core.muon
    _count_cycles(machine, core, pipeline.station.issuing, 0, now - pipeline.front.ticked_at - 1)


@rare
def count_cycle(machine: Machine, core: Core, offered: int, placed: int) -> None:
    """Just before admission. `offered` was in the issue register; `placed` warps got a place in the LSU."""
    pipeline = core.muon
    has_issued = offered != NONE and offered != pipeline.station.issuing
    pipeline.events[CoreEvent.ELIGIBLE] += has_issued
    pipeline.events[CoreEvent.ISSUED] += has_issued
    _count_cycles(machine, core, NONE if has_issued else offered, placed, 1)
