"""Control and status registers."""

from enum import IntEnum

from simt._isa.ops import Op
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.vectors import lane_numbers, splat
from simt.engine.semantics.basics import NO_LANE, first_hart, read_lane, stop, write_vector
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp


class Csr(IntEnum):
    FFLAGS = 0x001
    FRM = 0x002
    FCSR = 0x003
    SATP = 0x180
    MSTATUS = 0x300
    MISA = 0x301
    MEDELEG = 0x302
    MTVEC = 0x305
    MEPC = 0x341
    PMPCFG0 = 0x3A0
    PMPADDR0 = 0x3B0
    MNSTATUS = 0x744
    MCYCLE = 0xB00
    MINSTRET = 0xB02
    LAST_COUNTER = 0xB22
    LANE = 0xCC0
    WARP = 0xCC1
    CORE = 0xCC2
    WARP_MASK = 0xCC3
    LANE_MASK = 0xCC4
    MVENDORID = 0xF11
    MIMPID = 0xF13
    MHARTID = 0xF14
    LANES = 0xFC0
    WARPS = 0xFC1
    CORES = 0xFC2


_UNKNOWN = -1
_UPPER_HALF = 0x80  # added to a counter's number
_ISA = 0x40901120
_FLAG_BITS = 5


@inlined
def _is_inert(number: int) -> bool:
    """Machine-mode set-up that start-up code performs: these read 0 and ignore writes."""
    if number == Csr.SATP or number == Csr.MSTATUS or Csr.MEDELEG <= number <= Csr.MTVEC:
        return True
    return number == Csr.MEPC or number == Csr.PMPCFG0 or number == Csr.PMPADDR0 or number == Csr.MNSTATUS


@inlined
def _counter(machine: Machine, core: Core, number: int) -> int:
    if number == Csr.MCYCLE:
        return core.instructions if machine.is_functional else machine.cycle
    return core.lane_instructions if number == Csr.MINSTRET else 0


@inlined
def _read(machine: Machine, core: Core, warp: Warp, number: int) -> int:
    """Lane 0's value."""
    if number == Csr.FFLAGS:
        return warp.fflags
    if number == Csr.FRM:
        return warp.frm
    if number == Csr.FCSR:
        return warp.frm << _FLAG_BITS | warp.fflags
    if number == Csr.WARP:
        return warp.index
    if number == Csr.CORE:
        return core.index
    if number == Csr.WARP_MASK:
        return core.active
    if number == Csr.LANE_MASK:
        return warp.mask
    if number == Csr.MHARTID:
        return first_hart(machine, core, warp)
    if number == Csr.LANES:
        return machine.lanes
    if number == Csr.WARPS:
        return machine.warp_count
    if number == Csr.CORES:
        return machine.core_count
    if number == Csr.MISA:
        return _ISA
    if Csr.MCYCLE <= number & ~_UPPER_HALF <= Csr.LAST_COUNTER:
        return (
            _counter(machine, core, number & ~_UPPER_HALF) >> (32 if number & _UPPER_HALF else 0) & WORD_MASK
        )
    return 0 if number == Csr.LANE or Csr.MVENDORID <= number <= Csr.MIMPID or _is_inert(number) else _UNKNOWN


@inlined
def _write(machine: Machine, core: Core, warp: Warp, number: int, value: int) -> None:
    if number == Csr.FFLAGS or number == Csr.FCSR:
        warp.fflags = value & ((1 << _FLAG_BITS) - 1)
    if number == Csr.FRM or number == Csr.FCSR:
        warp.frm = (value if number == Csr.FRM else value >> _FLAG_BITS) & 7
    if number > Csr.FCSR and not _is_inert(number):
        stop(machine, core, warp, Stop.READ_ONLY_CSR, number, NO_LANE)


@outlined
def execute_csr(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    number = micro_op.csr
    old = _read(machine, core, warp, number)
    if old == _UNKNOWN:
        stop(machine, core, warp, Stop.UNKNOWN_CSR, number, NO_LANE)
        return
    # The unit is narrower than a warp. Each part with an active lane writes its first lane's operand.
    for first in range(0, machine.lanes, machine.sfu_lanes):
        if warp.mask >> first & ((1 << machine.sfu_lanes) - 1) != 0:
            operand = micro_op.imm if micro_op.use_imm else read_lane(machine, warp, micro_op.rs1, first)
            if micro_op.op == Op.CSRRW:
                _write(machine, core, warp, number, operand)
            elif operand != 0:
                current = _read(machine, core, warp, number)
                changed = current | operand if micro_op.op == Op.CSRRS else current & ~operand
                _write(machine, core, warp, number, changed)
    counts_lanes = number == Csr.LANE or number == Csr.MHARTID
    for first in range(0, machine.lanes, VECTOR_LANES):
        write_vector(
            machine, warp, micro_op.rd, first, lane_numbers() + (old + first) if counts_lanes else splat(old)
        )
