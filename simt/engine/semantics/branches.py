"""Branches and jumps. Each returns False if its lanes disagreed, and it is to run again for one side."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Words
from simt.engine.native.scalars import seldom
from simt.engine.native.vectors import equal, less, less_unsigned, splat
from simt.engine.semantics.basics import (
    NO_LANE,
    VECTOR_MASK,
    deciding_lane,
    next_pc,
    read_scalar,
    read_vector,
    stop,
    write_vector,
)
from simt.engine.semantics.divergence import diverge
from simt.engine.semantics.verdict import jump_to_self
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.choices import BranchRule
from simt.target.isa.ops import Op

_RA, _T0 = 1, 5  # the registers that mark calls and returns
_EQUALITIES = frozenset({Op.BEQ, Op.BNE})
_SIGNED = frozenset({Op.BLT, Op.BGE})


@inlined
def _go_to(machine: Machine, core: Core, warp: Warp, target: int) -> None:
    if target & (machine.instruction_bytes - 1) != 0:
        stop(machine, core, warp, Stop.MISALIGNED_JUMP, target & WORD_MASK, NO_LANE)
    else:
        warp.pc = target & WORD_MASK


@inlined
def note_loop(warp: Warp, micro_op: MicroOp, pc: int) -> None:
    """The branch or jump at `pc` is taken."""
    if micro_op.imm <= 0 and micro_op.rd == 0:
        warp.loop_start = (pc + micro_op.imm) & WORD_MASK
        warp.loop_end = pc


@inlined
def _go_by(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    note_loop(warp, micro_op, warp.pc)
    _go_to(machine, core, warp, warp.pc + micro_op.imm)


@inlined
def branching_lanes(op: int, a: Words, b: Words) -> int:
    holds = equal(a, b) if op in _EQUALITIES else less(a, b) if op in _SIGNED else less_unsigned(a, b)
    return holds ^ VECTOR_MASK if op == Op.BNE or op == Op.BGE or op == Op.BGEU else holds


@inlined
def _taking_lanes(machine: Machine, warp: Warp, micro_op: MicroOp) -> int:
    taking = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        a = read_vector(machine, warp, micro_op.rs1, first)
        b = read_vector(machine, warp, micro_op.rs2, first)
        taking |= branching_lanes(micro_op.op, a, b) << first
    return warp.mask & taking


@inlined
def execute_branch(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> bool:
    taking = _taking_lanes(machine, warp, micro_op)
    if seldom(taking != 0 and taking != warp.mask):
        if diverge(machine, core, warp, taking):
            return False
        if machine.rules.branch == BranchRule.LEADER:
            taking &= 1 << deciding_lane(machine, warp)
    if taking != 0:
        _go_by(machine, core, warp, micro_op)
    else:
        warp.pc = next_pc(machine, warp)
    return True


@outlined
def execute_jump(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> bool:
    link = next_pc(machine, warp)
    if micro_op.op == Op.JAL:
        if micro_op.imm == 0:
            jump_to_self(machine, core, warp)
        _go_by(machine, core, warp, micro_op)
    else:
        base = read_scalar(machine, warp, micro_op.rs1)
        agreeing = 0
        for first in range(0, machine.lanes, VECTOR_LANES):
            agreeing |= equal(read_vector(machine, warp, micro_op.rs1, first), splat(base)) << first
        if warp.mask & ~agreeing != 0 and diverge(machine, core, warp, warp.mask & agreeing):
            return False
        _go_to(machine, core, warp, (base + micro_op.imm) & ~1)
    if micro_op.rd == _RA or micro_op.rd == _T0:
        warp.call_depth += 1
    elif micro_op.rd == 0 and (micro_op.rs1 == _RA or micro_op.rs1 == _T0):
        warp.call_depth -= 1
    for first in range(0, machine.lanes, VECTOR_LANES):
        write_vector(machine, warp, micro_op.rd, first, splat(link))
    return True
