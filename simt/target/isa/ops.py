"""The operations that instructions stand for, with one row of properties for each."""

from enum import Enum, IntEnum, auto
from typing import Self


class ExecUnit(IntEnum):
    """Execution units, in the order in which the commit stage takes turns among them."""

    LSU = 0
    ALU = auto()
    TENSOR = auto()
    FPU = auto()
    SFU = auto()


UNIT_COUNT = len(ExecUnit)


class Kind(IntEnum):
    """How the pipeline treats a micro-op."""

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
ACCESS_KINDS = frozenset({Kind.LOAD, Kind.STORE})
CONTROL_KINDS = frozenset({Kind.WARP_CONTROL, Kind.JOIN, Kind.BARRIER})
SFU_KINDS = CONTROL_KINDS | {Kind.CSR}  # they take effect in their unit, not at issue
HOLDING_KINDS = SFU_KINDS | {Kind.BRANCH, Kind.IMPLIED_SPLIT}  # their warp fetches nothing until they do


class OpGroup(Enum):
    """Which part of the semantics carries an operation out."""

    INTEGER = auto()
    DIVIDE = auto()
    JUMP = auto()
    BRANCH = auto()
    LOAD = auto()
    STORE = auto()
    ROUNDED = auto()
    UNROUNDED = auto()
    CONVERT = auto()
    BF16_ONLY = auto()
    CSR = auto()
    WARP_CONTROL = auto()
    OTHER = auto()  # each is a case of its own

    @property
    def ops(self) -> frozenset["Op"]:
        return frozenset(op for op in Op if op.group is self)


class Op(IntEnum):
    """The operations, numbered as they come. One whose row is incomplete fails this module's import."""

    group: OpGroup
    unit: ExecUnit
    kind: Kind

    def __new__(cls, group: OpGroup, unit: ExecUnit, kind: Kind) -> Self:
        op = int.__new__(cls, len(cls.__members__))
        op._value_, op.group, op.unit, op.kind = int(op), OpGroup(group), ExecUnit(unit), Kind(kind)
        return op

    UNDECODED = OpGroup.OTHER, ExecUnit.ALU, Kind.BRANCH  # first, so that zeroed memory is not decoded yet
    ILLEGAL = OpGroup.OTHER, ExecUnit.ALU, Kind.BRANCH
    NOP = OpGroup.OTHER, ExecUnit.ALU, Kind.BRANCH

    LUI = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    AUIPC = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    ADD = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SUB = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLL = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLT = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLTU = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    XOR = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SRL = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SRA = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    OR = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    AND = OpGroup.INTEGER, ExecUnit.ALU, Kind.INTEGER
    MUL = OpGroup.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULH = OpGroup.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULHSU = OpGroup.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULHU = OpGroup.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    DIV = OpGroup.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    DIVU = OpGroup.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    REM = OpGroup.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    REMU = OpGroup.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY

    JAL = OpGroup.JUMP, ExecUnit.ALU, Kind.BRANCH
    JALR = OpGroup.JUMP, ExecUnit.ALU, Kind.BRANCH
    BEQ = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BNE = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BLT = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BGE = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BLTU = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BGEU = OpGroup.BRANCH, ExecUnit.ALU, Kind.BRANCH
    ECALL = OpGroup.OTHER, ExecUnit.ALU, Kind.BRANCH
    EBREAK = OpGroup.OTHER, ExecUnit.ALU, Kind.BRANCH

    LB = OpGroup.LOAD, ExecUnit.LSU, Kind.LOAD
    LH = OpGroup.LOAD, ExecUnit.LSU, Kind.LOAD
    LW = OpGroup.LOAD, ExecUnit.LSU, Kind.LOAD
    LBU = OpGroup.LOAD, ExecUnit.LSU, Kind.LOAD
    LHU = OpGroup.LOAD, ExecUnit.LSU, Kind.LOAD
    SB = OpGroup.STORE, ExecUnit.LSU, Kind.STORE
    SH = OpGroup.STORE, ExecUnit.LSU, Kind.STORE
    SW = OpGroup.STORE, ExecUnit.LSU, Kind.STORE
    FENCE = OpGroup.OTHER, ExecUnit.LSU, Kind.FENCE

    FADD = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FSUB = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMUL = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMADD = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMSUB = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FNMSUB = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FNMADD = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FDIV = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_DIVIDE
    FSQRT = OpGroup.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ROOT
    FSGNJ = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FSGNJN = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FSGNJX = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMIN = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMAX = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FEQ = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FLT = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FLE = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FCLASS = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMV = OpGroup.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FCVT_W = OpGroup.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_WU = OpGroup.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_FROM_W = OpGroup.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_FROM_WU = OpGroup.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FNARROW = OpGroup.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FWIDEN = OpGroup.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FEXP = OpGroup.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_EXP
    FNEXP = OpGroup.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_EXP

    CSRRW = OpGroup.CSR, ExecUnit.SFU, Kind.CSR
    CSRRS = OpGroup.CSR, ExecUnit.SFU, Kind.CSR
    CSRRC = OpGroup.CSR, ExecUnit.SFU, Kind.CSR

    TMC = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    WSPAWN = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    SPLIT = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    JOIN = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.JOIN
    BAR = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.BARRIER
    TOHOST = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    PRED = OpGroup.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL

    HMMA = OpGroup.OTHER, ExecUnit.TENSOR, Kind.HMMA
    WGMMA = OpGroup.OTHER, ExecUnit.TENSOR, Kind.WGMMA
    WGMMA_WAIT = OpGroup.OTHER, ExecUnit.TENSOR, Kind.WGMMA_WAIT


LOADS, STORES, BRANCHES = OpGroup.LOAD.ops, OpGroup.STORE.ops, OpGroup.BRANCH.ops
