"""Lanes of a register that hold what the file held before. They are followed until they matter."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit
from simt.engine.observers.defects.reports import report, sight_warp
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import REGISTER_NAMES, MicroOp
from simt.engine.state.sanitizer import Topic
from simt.target.isa.ops import HOLDING_KINDS, Kind, Op

_STACK_POINTER = 2
_OF_EVERY_LANE = frozenset({Op.SPLIT, Op.PRED})


@inlined
def _is_constant(micro_op: MicroOp) -> bool:
    op, is_zero = micro_op.op, micro_op.imm == 0 if micro_op.use_imm else micro_op.rs2 == 0
    if op == Op.AND or op == Op.MUL:
        return is_zero or micro_op.rs1 == 0
    return (op == Op.XOR or op == Op.SUB) and micro_op.rs1 == micro_op.rs2


@outlined
def _follow(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """A function may save a register on the stack whatever it holds."""
    unwritten, kind, leader = warp.unwritten, micro_op.kind, warp.mask & -warp.mask
    first = unwritten[micro_op.rs1] & warp.mask
    second = unwritten[micro_op.rs2] & warp.mask
    if kind in HOLDING_KINDS and kind != Kind.BRANCH:
        first &= warp.mask if micro_op.op in _OF_EVERY_LANE else leader
        second &= leader
    lanes = first | second | unwritten[micro_op.rs3] & warp.mask
    is_saved = kind == Kind.STORE and micro_op.rs1 == _STACK_POINTER and first == 0
    if is_saved or kind == Kind.JOIN or _is_constant(micro_op):
        lanes = 0
    if lanes != 0:
        seen = machine.defects
        reads = machine.muon_defects.cores[core.index].first_reads + warp.index * REGISTER_NAMES
        source = micro_op.rs1 if first != 0 else micro_op.rs2 if second != 0 else micro_op.rs3
        sight_warp(seen.later, machine, core, warp, lowest_bit(lanes), False)
        seen.earlier = reads[source] if reads[source].pc != 0 else seen.later
        if kind in HOLDING_KINDS or kind == Kind.LOAD or kind == Kind.STORE:
            report(machine, Topic.UNWRITTEN_REGISTER, 0)
            lanes = 0
        elif micro_op.rd != 0:
            reads[micro_op.rd] = seen.earlier
    if micro_op.rd != 0:
        unwritten[micro_op.rd] = unwritten[micro_op.rd] & ~warp.mask | lanes


@inlined
def involves_unwritten(warp: Warp, micro_op: MicroOp) -> bool:
    unwritten = warp.unwritten
    sources = unwritten[micro_op.rs1] | unwritten[micro_op.rs2] | unwritten[micro_op.rs3]
    return (sources | unwritten[micro_op.rd]) & warp.mask != 0


@inlined
def watch_registers(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """After the instruction has taken its register, and before it writes it."""
    if involves_unwritten(warp, micro_op):
        _follow(machine, core, warp, micro_op)
