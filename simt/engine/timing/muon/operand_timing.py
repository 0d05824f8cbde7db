"""The two units whose time depends on their operands."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.semantics.basics import read_lane
from simt.engine.state.machine import Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Op, OpGroup

_DIVISIONS = OpGroup.DIVIDE.ops
_INFINITY = 0x7F80_0000


@outlined
def multiplier_cycles(machine: Machine, warp: Warp, micro_op: MicroOp) -> int:
    """A signed divide takes a cycle to negate operands, and one for its result. The slowest lane decides."""
    extra = 0
    if micro_op.op == Op.DIV or micro_op.op == Op.REM:
        for lane in set_bits(warp.mask):
            divisor = read_lane(machine, warp, micro_op.rs2, lane)
            first, second = read_lane(machine, warp, micro_op.rs1, lane) >> 31, divisor >> 31
            negates = first if micro_op.op == Op.REM else (first ^ second) * (divisor != 0)
            extra = max(extra, (first | second) + negates)
    return machine.muon.multiply_cycles + (micro_op.op in _DIVISIONS) + extra


@inlined
def _is_special(word: int, is_bf16: bool) -> bool:
    magnitude = word << 16 * is_bf16 & 0x7FFF_FFFF
    return magnitude == 0 or magnitude >= _INFINITY


@outlined
def trivial_pieces(machine: Machine, warp: Warp, micro_op: MicroOp) -> int:
    """Those in which every lane, active or not, has a zero, an infinity or a NaN for an operand."""
    is_bf16 = micro_op.variant == Variant.BF16
    width = machine.muon.divide_lanes << is_bf16
    pieces = -1
    for lane in range(machine.lanes):
        is_special = _is_special(read_lane(machine, warp, micro_op.rs1, lane), is_bf16)
        if micro_op.op == Op.FDIV:
            is_special |= _is_special(read_lane(machine, warp, micro_op.rs2, lane), is_bf16)
        pieces &= ~((not is_special) << lane // width)
    return pieces
