"""Micro-ops: what an instruction does, with no trace of how it was encoded."""

from enum import IntEnum, auto

import numpy as np


class ExecUnit(IntEnum):
    """Execution units, in the order in which the commit stage takes turns among them."""

    LSU = 0
    ALU = auto()
    TENSOR = auto()
    FPU = auto()
    SFU = auto()


UNIT_COUNT = len(ExecUnit)


class Kind(IntEnum):
    """How the pipeline treats a micro-op. From BRANCH on, it holds its warp's fetch until it has executed."""

    INTEGER = 0
    BEGIN_MARKER = auto()
    END_MARKER = auto()
    MULTIPLY = auto()
    FLOAT_SIMPLE = auto()
    FLOAT_ARITHMETIC = auto()
    FLOAT_CONVERT = auto()
    FLOAT_EXP = auto()
    FLOAT_DIVIDE = auto()
    FLOAT_ROOT = auto()
    LOAD = auto()
    STORE = auto()
    FENCE = auto()
    HMMA = auto()
    WGMMA = auto()
    WGMMA_WAIT = auto()
    BRANCH = auto()
    IMPLIED_SPLIT = auto()  # a branch at which lanes disagreed
    CSR = auto()
    WARP_CONTROL = auto()
    JOIN = auto()
    BARRIER = auto()


KIND_COUNT = len(Kind)


class Op(IntEnum):
    """The operations. Each group is contiguous, so the engine tests for a group with a range."""

    UNDECODED = 0  # never the decoder's output, so zeroed memory means "not decoded yet"
    ILLEGAL = auto()
    NOP = auto()

    # Integer arithmetic
    LUI = auto()
    AUIPC = auto()
    ADD = auto()
    SUB = auto()
    SLL = auto()
    SLT = auto()
    SLTU = auto()
    XOR = auto()
    SRL = auto()
    SRA = auto()
    OR = auto()
    AND = auto()

    # Multiply and divide
    MUL = auto()
    MULH = auto()
    MULHSU = auto()
    MULHU = auto()
    DIV = auto()
    DIVU = auto()
    REM = auto()
    REMU = auto()

    # Control flow
    JAL = auto()
    JALR = auto()
    BEQ = auto()
    BNE = auto()
    BLT = auto()
    BGE = auto()
    BLTU = auto()
    BGEU = auto()
    ECALL = auto()
    EBREAK = auto()

    # Memory
    LB = auto()
    LH = auto()
    LW = auto()
    LBU = auto()
    LHU = auto()
    SB = auto()
    SH = auto()
    SW = auto()
    FENCE = auto()

    # Floating point
    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FMADD = auto()
    FMSUB = auto()
    FNMSUB = auto()
    FNMADD = auto()
    FDIV = auto()
    FSQRT = auto()
    FSGNJ = auto()
    FSGNJN = auto()
    FSGNJX = auto()
    FMIN = auto()
    FMAX = auto()
    FEQ = auto()
    FLT = auto()
    FLE = auto()
    FCLASS = auto()
    FMV = auto()
    FCVT_W = auto()
    FCVT_WU = auto()
    FCVT_FROM_W = auto()
    FCVT_FROM_WU = auto()
    FNARROW = auto()  # these four exist only for bf16
    FWIDEN = auto()
    FEXP = auto()
    FNEXP = auto()

    # Control and status registers
    CSRRW = auto()
    CSRRS = auto()
    CSRRC = auto()

    # Warp control
    TMC = auto()
    WSPAWN = auto()
    SPLIT = auto()
    JOIN = auto()
    BAR = auto()
    TOHOST = auto()
    PRED = auto()

    # Tensor cores
    HMMA = auto()
    WGMMA = auto()
    WGMMA_WAIT = auto()


MICRO_OP = np.dtype(
    [
        ("op", "u1"),
        ("rd", "u1"),  # an index into the layout's registers; 0 where there is no such operand
        ("rs1", "u1"),
        ("rs2", "u1"),
        ("rs3", "u1"),
        ("rm", "u1"),  # rounding mode; 7 reads frm
        ("use_imm", "u1"),  # imm stands in for a register: rs2 in arithmetic, rs1 in a CSR access
        # If not 0: bf16; the shared space; a fence that also empties the core's data cache; a negated
        # predicate; HMMA's other accumulators.
        ("variant", "u1"),
        ("imm", "i4"),  # ready to use: sign-extended and shifted, offsets in bytes
        ("csr", "u2"),
        ("unit", "u1"),  # the engine fills in these two
        ("kind", "u1"),
    ]
)
