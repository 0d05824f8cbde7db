"""Fetching a micro-op, and carrying it out."""

from simt.engine.execution.csr import execute_csr
from simt.engine.execution.hooks import after_instruction, before_instruction
from simt.engine.gemmini.interface import access_registers, any_is_busy
from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import count_bits, seldom
from simt.engine.observers.defects.accesses import watch_load, watch_store, watch_wgmma
from simt.engine.observers.defects.muon.floats import SUSPECT_KINDS, watch_float
from simt.engine.observers.defects.muon.flushes import watch_control, watch_fence
from simt.engine.observers.defects.muon.registers import watch_registers
from simt.engine.semantics.basics import NO_LANE, ask_host, next_pc, read_scalar, stop
from simt.engine.semantics.bf16 import execute_bf16
from simt.engine.semantics.branches import execute_branch, execute_jump
from simt.engine.semantics.divergence import has_reached_meet
from simt.engine.semantics.floating import execute_arithmetic, execute_convert, execute_unrounded
from simt.engine.semantics.integer import execute_divide, execute_integer
from simt.engine.semantics.memory import execute_load, execute_store, locate, micro_op_at
from simt.engine.semantics.renaming import claim_register
from simt.engine.semantics.simt_control import STATUS_REGISTER, execute_simt_control
from simt.engine.semantics.tensor import execute_hmma
from simt.engine.semantics.wgmma import execute_wgmma
from simt.engine.state.codes import HostCall, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import BRANCHES, LOADS, STORES, Op, OpGroup

_INTEGER, _DIVIDE, _JUMPS = OpGroup.INTEGER.ops, OpGroup.DIVIDE.ops, OpGroup.JUMP.ops
_ROUNDED, _UNROUNDED, _CONVERT = OpGroup.ROUNDED.ops, OpGroup.UNROUNDED.ops, OpGroup.CONVERT.ops
_WARP_CONTROL, _CSR = OpGroup.WARP_CONTROL.ops, OpGroup.CSR.ops


@inlined
def fetch(machine: Machine, warp: Warp, pc: int) -> MicroOp:
    if seldom(has_reached_meet(warp, pc)):
        return machine.implied_join
    if seldom(micro_op_at(machine, pc).op == Op.UNDECODED):
        ask_host(machine, HostCall.DECODE, pc, 0)
    return micro_op_at(machine, pc)


@outlined
def _execute_rare(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    op = micro_op.op
    if op in _CSR:
        execute_csr(machine, core, warp, micro_op)
    elif op == Op.HMMA:
        execute_hmma(machine, core, warp, micro_op)
    elif op == Op.WGMMA:
        watch_wgmma(machine, core, warp, micro_op)
        execute_wgmma(machine, core, warp, micro_op)
    elif op == Op.ECALL and any_is_busy(machine):
        warp.pc -= machine.instruction_bytes  # it runs again, until Gemmini has drained
    elif op == Op.ECALL:
        stop(machine, core, warp, Stop.ECALL, read_scalar(machine, warp, STATUS_REGISTER), NO_LANE)
    elif op == Op.EBREAK:
        stop(machine, core, warp, Stop.EBREAK, 0, NO_LANE)
    elif op == Op.FENCE and machine.is_muon:
        watch_fence(machine, core, warp, micro_op)
    elif op != Op.NOP and op != Op.FENCE and op != Op.WGMMA_WAIT:
        stop(machine, core, warp, Stop.ILLEGAL_INSTRUCTION, 0, NO_LANE)


@inlined
def _carry_out(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> bool:
    op = micro_op.op
    if op in _INTEGER:
        execute_integer(machine, warp, micro_op)
    elif micro_op.variant == Variant.BF16:
        execute_bf16(machine, core, warp, micro_op)
    elif op in _ROUNDED:
        execute_arithmetic(machine, core, warp, micro_op)
    elif op in LOADS:
        if locate(machine, core, warp, micro_op, footprint):
            watch_load(machine, core, warp, micro_op, footprint)
            execute_load(machine, core, warp, micro_op, footprint)
        else:
            access_registers(machine, core, warp, micro_op, footprint)
    elif op in STORES:
        if locate(machine, core, warp, micro_op, footprint):
            watch_store(machine, core, warp, micro_op, footprint)
            execute_store(machine, core, warp, micro_op, footprint)
        else:
            footprint.changed = 0
            access_registers(machine, core, warp, micro_op, footprint)
    elif op in BRANCHES:
        return execute_branch(machine, core, warp, micro_op)
    elif op in _UNROUNDED:
        execute_unrounded(machine, warp, micro_op)
    elif op in _CONVERT:
        execute_convert(machine, core, warp, micro_op)
    elif op in _DIVIDE:
        execute_divide(machine, warp, micro_op)
    elif op in _JUMPS:
        return execute_jump(machine, core, warp, micro_op)
    elif op in _WARP_CONTROL:
        pc = warp.pc
        execute_simt_control(machine, core, warp, micro_op)
        if machine.is_muon:
            watch_control(machine, core, warp, micro_op, pc)
        return True
    else:
        _execute_rare(machine, core, warp, micro_op)
    warp.pc = next_pc(machine, warp)
    return True


@rare
def _carry_out_observed(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint
) -> bool:
    pc = warp.pc
    before_instruction(machine, core, warp, micro_op)
    is_done = _carry_out(machine, core, warp, micro_op, footprint)
    after_instruction(machine, core, warp, micro_op, pc, footprint)
    return is_done


@inlined
def execute(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> bool:
    """Run the warp's next instruction. False if it must run again: a branch whose lanes disagreed."""
    core.instructions += 1
    core.lane_instructions += count_bits(warp.mask)
    if machine.is_muon:
        claim_register(machine, core, warp, micro_op.rd)
        watch_registers(machine, core, warp, micro_op)
        if micro_op.kind in SUSPECT_KINDS:
            watch_float(machine, core, warp, micro_op)
    if machine.is_observed:
        return _carry_out_observed(machine, core, warp, micro_op, footprint)
    return _carry_out(machine, core, warp, micro_op, footprint)
