"""The FPU, the divider and the exponential, each of which takes an instruction a few lanes at a time."""

from simt.engine.native.compiler import inlined
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.pipeline import PIECE_RING, InFlight, LaneUnit, MuonCore, Pipe
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind

_BF16, _FP32 = 0, 1


@inlined
def unit_of(pipeline: MuonCore, pipe: int) -> LaneUnit:
    return (
        pipeline.fpu
        if pipe == Pipe.FPU
        else pipeline.divider
        if pipe == Pipe.DIVIDER
        else pipeline.exponential
    )


@inlined
def _format_of(instruction: InFlight) -> int:
    micro_op = instruction.micro_op
    return _BF16 if micro_op.variant == Variant.BF16 and micro_op.kind != Kind.FLOAT_CONVERT else _FP32


@inlined
def enter_unit(pipeline: MuonCore, number: int) -> bool:
    """False if the entry register of its format still has pieces."""
    instruction = pipeline.instructions[number]
    unit, format = unit_of(pipeline, instruction.pipe), _format_of(instruction)
    if unit.pieces_left[format] != 0:
        return False
    unit.entering[format] = number
    unit.pieces_left[format] = unit.pieces[format]
    pipeline.working |= 1 << instruction.pipe
    return True


@inlined
def take_result(pipeline: MuonCore, pipe: int) -> int:
    """fp32 goes first."""
    results = unit_of(pipeline, pipe).results
    format = _FP32 if results[_FP32] != NONE else _BF16
    number, results[format] = results[format], NONE
    pipeline.offering |= (results[_BF16] != NONE) << pipe
    return number


@inlined
def _start_piece(machine: Machine, pipeline: MuonCore, unit: LaneUnit, pipe: int, now: int) -> None:
    """The formats take turns. The divider works on one piece, while the next waits in its register."""
    format = 1 - unit.last_format if unit.pieces_left[1 - unit.last_format] != 0 else unit.last_format
    unit.last_format = format
    instruction = pipeline.instructions[unit.entering[format]]
    cycles = machine.muon.stages[instruction.micro_op.kind]
    piece = unit.ring[unit.pushed & (PIECE_RING - 1)]
    piece.leaves_at = now + cycles
    if pipe == Pipe.DIVIDER:
        is_trivial = instruction.detail >> (unit.pieces[format] - unit.pieces_left[format]) & 1 != 0
        unit.accepts_at = max(now + 1, unit.free_at)
        unit.free_at = unit.accepts_at + (
            1 if is_trivial else cycles if format == _FP32 else (cycles + 1) >> 1
        )
        piece.leaves_at = unit.free_at + 1
    unit.pushed += 1
    unit.pieces_left[format] -= 1
    piece.instruction = unit.entering[format]
    piece.format = format
    piece.is_last = unit.pieces_left[format] == 0


@inlined
def tick_unit(machine: Machine, pipeline: MuonCore, pipe: int, now: int) -> None:
    """After commit and issue. A result that cannot leave stops the pieces behind it."""
    unit = unit_of(pipeline, pipe)
    piece = unit.ring[unit.popped & (PIECE_RING - 1)]
    due_at = NEVER
    if unit.pushed != unit.popped:
        due_at = piece.leaves_at
        if due_at <= now and unit.results[piece.format] == NONE:
            unit.popped += 1
            if piece.is_last:
                unit.results[piece.format] = piece.instruction
                pipeline.offering |= 1 << pipe
    if unit.pieces_left[_BF16] | unit.pieces_left[_FP32] != 0:
        due_at = min(due_at, unit.accepts_at)
        if unit.accepts_at <= now and unit.pushed - unit.popped < unit.capacity:
            _start_piece(machine, pipeline, unit, pipe, now)
    elif unit.pushed == unit.popped:
        pipeline.working ^= 1 << pipe
    pipeline.due_at = min(pipeline.due_at, max(due_at, now + 1))
