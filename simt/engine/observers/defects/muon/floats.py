"""Floating-point operations that the hardware gets wrong, alone or when two meet in the FPU."""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.observers.defects.muon.overtaking import sight_in_flight
from simt.engine.observers.defects.reports import report, sight_warp
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.divider import mode_taken
from simt.engine.semantics.exponential import wraps_round
from simt.engine.semantics.floating import exact_result, rounding_mode
from simt.engine.semantics.rounding import BF16_FRACTION, SIGN, SINGLE_FRACTION, STATIC_MODES, Mode
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.defects import Sighting
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.muon.defects import OVERLAP_PLACES
from simt.engine.state.muon.pipeline import InFlight, Piece
from simt.engine.state.sanitizer import Topic
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind, Op

_HALF = 16
_FROM_BF16 = frozenset({Op.FWIDEN, Op.FCVT_W, Op.FCVT_WU})
SUSPECT_KINDS = frozenset({Kind.FLOAT_CONVERT, Kind.FLOAT_EXP, Kind.FLOAT_DIVIDE, Kind.FLOAT_ROOT})


@rare
def _report_lane(machine: Machine, core: Core, warp: Warp, lane: int, topic: int) -> None:
    sight_warp(machine.defects.later, machine, core, warp, lane, False)
    machine.defects.earlier = machine.defects.later
    report(machine, topic, 0)


@inlined
def _operand(machine: Machine, warp: Warp, micro_op: MicroOp, register: int, lane: int) -> int:
    return read_lane(machine, warp, register, lane) << _HALF * (micro_op.variant == Variant.BF16) & WORD_MASK


@inlined
def _check_widening(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """The unit takes its lanes' registers for one row of packed halves."""
    op, mode = micro_op.op, rounding_mode(warp, micro_op)
    for lane in set_bits(warp.mask):
        place = lane % machine.muon_defects.widening_lanes
        source = read_lane(machine, warp, micro_op.rs1, lane - place + (place >> 1))
        taken = source >> _HALF * (place & 1) << _HALF & WORD_MASK
        meant = _operand(machine, warp, micro_op, micro_op.rs1, lane)
        if taken != meant and op != Op.FWIDEN and mode in STATIC_MODES:
            taken = exact_result(machine, op, taken, 0, 0, mode, BF16_FRACTION) & WORD_MASK
            meant = exact_result(machine, op, meant, 0, 0, mode, BF16_FRACTION) & WORD_MASK
        if taken != meant:
            _report_lane(machine, core, warp, lane, Topic.WIDENING)
            return


@inlined
def _check_rounding(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    meant = rounding_mode(warp, micro_op)
    taken = Mode.NEAREST_EVEN.value if micro_op.rm == Mode.DYNAMIC else mode_taken(meant)
    fraction = BF16_FRACTION if micro_op.variant == Variant.BF16 else SINGLE_FRACTION
    for lane in set_bits(warp.mask if taken != meant and meant in STATIC_MODES else 0):
        a = _operand(machine, warp, micro_op, micro_op.rs1, lane)
        b = _operand(machine, warp, micro_op, micro_op.rs2, lane)
        intended = exact_result(machine, micro_op.op, a, b, 0, meant, fraction)
        if (exact_result(machine, micro_op.op, a, b, 0, taken, fraction) ^ intended) & WORD_MASK != 0:
            _report_lane(machine, core, warp, lane, Topic.DIVIDER_ROUNDING)
            return


@outlined
def watch_float(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """Before an instruction of `SUSPECT_KINDS`."""
    has = machine.defects.has
    if micro_op.kind == Kind.FLOAT_EXP:
        for lane in set_bits(warp.mask * has.exp_overflow):
            if wraps_round(
                _operand(machine, warp, micro_op, micro_op.rs1, lane) ^ SIGN * (micro_op.op == Op.FNEXP)
            ):
                _report_lane(machine, core, warp, lane, Topic.EXP_OVERFLOW)
                return
    elif micro_op.kind != Kind.FLOAT_CONVERT:
        if has.divider_rounding:
            _check_rounding(machine, core, warp, micro_op)
    elif has.widening and micro_op.variant == Variant.BF16 and micro_op.op in _FROM_BF16:
        _check_widening(machine, core, warp, micro_op)


@inlined
def _narrows(micro_op: MicroOp) -> bool:
    is_conversion = micro_op.kind == Kind.FLOAT_CONVERT and micro_op.variant == Variant.BF16
    return is_conversion and micro_op.op not in _FROM_BF16


@rare
def _count_overlap(machine: Machine, topic: int, earlier: Sighting, later: Sighting) -> None:
    """Once the table is full, a new pair counts as another of its kind."""
    overlaps, start = machine.muon_defects.overlaps, (earlier.pc * 31 + later.pc >> 3) + topic
    kindred = start
    for place in range(start, start + OVERLAP_PLACES):
        overlap = overlaps[place & (OVERLAP_PLACES - 1)]
        if overlap.count == 0:
            overlap.topic = topic
            overlap.earlier = earlier
            overlap.later = later
        if overlap.topic == topic:
            kindred = place
            if overlap.earlier.pc == earlier.pc and overlap.later.pc == later.pc:
                break
    overlaps[kindred & (OVERLAP_PLACES - 1)].count += 1


@inlined
def watch_fp32_entry(machine: Machine, core: Core, instruction: InFlight) -> None:
    own = machine.muon_defects.cores[core.index]
    sight_in_flight(own.latest_float, core, instruction, lowest_bit(instruction.mask))
    own.latest_narrows = _narrows(instruction.micro_op)


@inlined
def watch_fp32_piece(machine: Machine, core: Core, piece: Piece) -> None:
    """A piece that leaves is unpacked as the latest instruction's would be, and joined to the one before."""
    own, seen = machine.muon_defects.cores[core.index], machine.defects
    instruction = core.muon.instructions[piece.instruction]
    if own.gathering != piece.instruction + 1:
        if own.gathering != 0 and seen.has.mixed_halves:
            sight_in_flight(seen.later, core, instruction, lowest_bit(instruction.mask))
            _count_overlap(machine, Topic.MIXED_HALVES, own.last_piece, seen.later)
        sight_in_flight(own.last_piece, core, instruction, lowest_bit(instruction.mask))
        own.is_spoiled = False
    own.gathering = 0 if piece.is_last else piece.instruction + 1
    if (
        _narrows(instruction.micro_op) != own.latest_narrows
        and seen.has.convert_overlap
        and not own.is_spoiled
    ):
        own.is_spoiled = True
        _count_overlap(machine, Topic.CONVERT_OVERLAP, own.last_piece, own.latest_float)
