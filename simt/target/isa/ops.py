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


class Group(Enum):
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

    group: Group
    unit: ExecUnit
    kind: Kind

    def __new__(cls, group: Group, unit: ExecUnit, kind: Kind) -> Self:
        op = int.__new__(cls, len(cls.__members__))
        op._value_, op.group, op.unit, op.kind = int(op), Group(group), ExecUnit(unit), Kind(kind)
        return op

    UNDECODED = Group.OTHER, ExecUnit.ALU, Kind.BRANCH  # first, so that zeroed memory is not decoded yet
    ILLEGAL = Group.OTHER, ExecUnit.ALU, Kind.BRANCH
    NOP = Group.OTHER, ExecUnit.ALU, Kind.BRANCH

    LUI = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    AUIPC = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    ADD = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SUB = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLL = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLT = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SLTU = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    XOR = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SRL = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    SRA = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    OR = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    AND = Group.INTEGER, ExecUnit.ALU, Kind.INTEGER
    MUL = Group.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULH = Group.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULHSU = Group.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    MULHU = Group.INTEGER, ExecUnit.ALU, Kind.MULTIPLY
    DIV = Group.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    DIVU = Group.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    REM = Group.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY
    REMU = Group.DIVIDE, ExecUnit.ALU, Kind.MULTIPLY

    JAL = Group.JUMP, ExecUnit.ALU, Kind.BRANCH
    JALR = Group.JUMP, ExecUnit.ALU, Kind.BRANCH
    BEQ = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BNE = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BLT = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BGE = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BLTU = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    BGEU = Group.BRANCH, ExecUnit.ALU, Kind.BRANCH
    ECALL = Group.OTHER, ExecUnit.ALU, Kind.BRANCH
    EBREAK = Group.OTHER, ExecUnit.ALU, Kind.BRANCH

    LB = Group.LOAD, ExecUnit.LSU, Kind.LOAD
    LH = Group.LOAD, ExecUnit.LSU, Kind.LOAD
    LW = Group.LOAD, ExecUnit.LSU, Kind.LOAD
    LBU = Group.LOAD, ExecUnit.LSU, Kind.LOAD
    LHU = Group.LOAD, ExecUnit.LSU, Kind.LOAD
    SB = Group.STORE, ExecUnit.LSU, Kind.STORE
    SH = Group.STORE, ExecUnit.LSU, Kind.STORE
    SW = Group.STORE, ExecUnit.LSU, Kind.STORE
    FENCE = Group.OTHER, ExecUnit.LSU, Kind.FENCE

    FADD = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FSUB = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMUL = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMADD = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FMSUB = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FNMSUB = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FNMADD = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC
    FDIV = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_DIVIDE
    FSQRT = Group.ROUNDED, ExecUnit.FPU, Kind.FLOAT_ROOT
    FSGNJ = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FSGNJN = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FSGNJX = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMIN = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMAX = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FEQ = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FLT = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FLE = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FCLASS = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FMV = Group.UNROUNDED, ExecUnit.FPU, Kind.FLOAT_SIMPLE
    FCVT_W = Group.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_WU = Group.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_FROM_W = Group.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FCVT_FROM_WU = Group.CONVERT, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FNARROW = Group.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FWIDEN = Group.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_CONVERT
    FEXP = Group.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_EXP
    FNEXP = Group.BF16_ONLY, ExecUnit.FPU, Kind.FLOAT_EXP

    CSRRW = Group.CSR, ExecUnit.SFU, Kind.CSR
    CSRRS = Group.CSR, ExecUnit.SFU, Kind.CSR
    CSRRC = Group.CSR, ExecUnit.SFU, Kind.CSR

    TMC = Group.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    WSPAWN = Group.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    SPLIT = Group.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    JOIN = Group.WARP_CONTROL, ExecUnit.SFU, Kind.JOIN
    BAR = Group.WARP_CONTROL, ExecUnit.SFU, Kind.BARRIER
    TOHOST = Group.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL
    PRED = Group.WARP_CONTROL, ExecUnit.SFU, Kind.WARP_CONTROL

    HMMA = Group.OTHER, ExecUnit.TENSOR, Kind.HMMA
    WGMMA = Group.OTHER, ExecUnit.TENSOR, Kind.WGMMA
    WGMMA_WAIT = Group.OTHER, ExecUnit.TENSOR, Kind.WGMMA_WAIT


LOADS, STORES, BRANCHES = Group.LOAD.ops, Group.STORE.ops, Group.BRANCH.ops
