"""The FPU, the divider and the exponential, each of which takes an instruction a few lanes at a time.

The FPU has a pipeline for arithmetic, one for conversions, and one in each format for the other operations.
So one piece can overtake another.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, next_in_turn, set_bits
from simt.engine.observers.defects.muon.floats import watch_fp32_entry, watch_fp32_piece
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Core, Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.pipeline import (
    FORMATS,
    GROUPS,
    PIECE_RING,
    InFlight,
    LaneUnit,
    MuonCore,
    Piece,
    Pipe,
    Slice,
)
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind

_BF16, _FP32 = 0, 1
_ARITHMETIC, _SIMPLE, _CONVERSIONS = range(GROUPS)
_BOTH = (1 << FORMATS) - 1
_DIVIDER_PLACES = 3  # a register before it, and one after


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
    return choose((micro_op.variant == Variant.BF16) & (micro_op.kind != Kind.FLOAT_CONVERT), _BF16, _FP32)


@inlined
def enter_unit(machine: Machine, core: Core, number: int) -> bool:
    """False if the entry register of its format still has pieces."""
    pipeline = core.muon
    instruction = pipeline.instructions[number]
    unit, format = unit_of(pipeline, instruction.pipe), _format_of(instruction)
    if unit.pieces_left[format] != 0:
        return False
    if instruction.pipe == Pipe.FPU and format == _FP32:
        watch_fp32_entry(machine, core, instruction)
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
    format = unit.last_format ^ (unit.pieces_left[1 - unit.last_format] != 0)
    instruction = pipeline.instructions[unit.entering[format]]
    cycles = machine.muon.stages[instruction.micro_op.kind]
    group = machine.muon.groups[instruction.micro_op.kind]
    number = group * FORMATS + format * (group == _SIMPLE)
    part = unit.slices[number]
    if part.pushed - part.popped >= (_DIVIDER_PLACES if pipe == Pipe.DIVIDER else cycles):
        return
    piece = part.ring[part.pushed & (PIECE_RING - 1)]
    piece.leaves_at = now + cycles
    if pipe == Pipe.DIVIDER:
        is_trivial = instruction.detail >> (unit.pieces[format] - unit.pieces_left[format]) & 1 != 0
        unit.accepts_at = max(now + 1, unit.free_at)
        unit.free_at = unit.accepts_at + (
            1 if is_trivial else cycles if format == _FP32 else (cycles + 1) >> 1
        )
        piece.leaves_at = unit.free_at + 1
    part.pushed += 1
    unit.filled |= 1 << number
    unit.last_format = format
    unit.pieces_left[format] -= 1
    piece.instruction = unit.entering[format]
    piece.format = format
    piece.is_last = unit.pieces_left[format] == 0


@inlined
def _oldest(part: Slice) -> Piece:
    return part.ring[part.popped & (PIECE_RING - 1)]


@inlined
def _formats_of(slices: int, group: int) -> int:
    return slices >> group * FORMATS & _BOTH


@inlined
def _groups_of(slices: int) -> int:
    groups = 0
    for group in range(GROUPS):
        groups |= (_formats_of(slices, group) != 0) << group
    return groups


@inlined
def _choose_group(groups: int, favoured: int) -> int:
    """FPnew's tree of arbiters: arithmetic against the other two, then one of those against the other."""
    if groups == 1 << _ARITHMETIC or (groups >> _ARITHMETIC & 1 != 0 and favoured == _ARITHMETIC):
        return _ARITHMETIC
    if groups >> _SIMPLE & 1 == 0 or (groups >> _CONVERSIONS & 1 != 0 and favoured == _CONVERSIONS):
        return _CONVERSIONS
    return _SIMPLE


@inlined
def _end_piece(machine: Machine, core: Core, unit: LaneUnit, pipe: int, finished: int) -> None:
    """The chosen piece stops all the others while its result register is full.

    An arbiter's favour moves on to the next input that asks, so a lone one keeps it. If the pieces of two
    instructions interleave, the hardware mixes them up; here each is complete with its own last piece.
    """
    number = lowest_bit(finished)
    group, format = number // FORMATS, number % FORMATS
    next_group, next_format = group, format
    if finished & (finished - 1) != 0:
        group = _choose_group(_groups_of(finished), unit.favoured_group)
        formats = _formats_of(finished, group)
        format = next_in_turn(formats, unit.favoured_formats[group])
        number = group * FORMATS + format
        next_group = next_in_turn(_groups_of(finished), unit.favoured_group + 1)
        next_format = next_in_turn(formats, format + 1)
    part = unit.slices[number]
    piece = _oldest(part)
    if unit.results[piece.format] != NONE:
        return
    unit.favoured_group, unit.favoured_formats[group] = next_group, next_format
    part.popped += 1
    unit.filled ^= (part.popped == part.pushed) << number
    if pipe == Pipe.FPU and piece.format == _FP32:
        watch_fp32_piece(machine, core, piece)
    unit.results[piece.format] = choose(piece.is_last, piece.instruction, NONE)
    core.muon.offering |= piece.is_last << pipe


@inlined
def tick_unit(machine: Machine, core: Core, pipe: int, now: int) -> None:
    """After commit and issue."""
    pipeline = core.muon
    unit = unit_of(pipeline, pipe)
    due_at, finished = NEVER, 0
    for number in set_bits(unit.filled):
        leaves_at = _oldest(unit.slices[number]).leaves_at
        due_at = min(due_at, leaves_at)
        finished |= (leaves_at <= now) << number
    if finished != 0:
        _end_piece(machine, core, unit, pipe, finished)
    if unit.pieces_left[_BF16] | unit.pieces_left[_FP32] != 0:
        due_at = min(due_at, unit.accepts_at)
        if unit.accepts_at <= now:
            _start_piece(machine, pipeline, unit, pipe, now)
    elif unit.filled == 0:
        pipeline.working ^= 1 << pipe
    pipeline.due_at = min(pipeline.due_at, max(due_at, now + 1))
