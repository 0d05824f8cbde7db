"""Micro-ops: what an instruction does, with no trace of how it was encoded."""

from ctypes import c_int32, c_uint8, c_uint16
from enum import IntEnum, auto
from typing import Annotated, get_args

import numpy as np


class Variant(IntEnum):
    """What sets an instruction apart from others with its operation."""

    PLAIN = 0
    BF16 = auto()
    SHARED_SPACE = auto()  # of a load or store
    FLUSHING = auto()  # a fence that also empties the core's data cache
    NEGATED = auto()  # a predicate
    OTHER_ACCUMULATORS = auto()  # of HMMA
    IMPLIED = auto()  # the join that fetch supplies where the sides of a branch with no split meet


class MicroOpFields:
    """The layout, from which both `MICRO_OP` and the engine's struct are made."""

    op: Annotated[int, c_uint8]
    rd: Annotated[int, c_uint8]  # an index into the layout's registers; 0 where there is no such operand
    rs1: Annotated[int, c_uint8]
    rs2: Annotated[int, c_uint8]
    rs3: Annotated[int, c_uint8]
    rm: Annotated[int, c_uint8]  # rounding mode; 7 reads frm
    use_imm: Annotated[int, c_uint8]  # imm stands in for a register: rs2 in arithmetic, rs1 in a CSR access
    variant: Annotated[int, c_uint8]
    imm: Annotated[int, c_int32]  # ready to use: sign-extended and shifted, offsets in bytes
    csr: Annotated[int, c_uint16]
    unit: Annotated[int, c_uint8]  # these two are from the operation's row
    kind: Annotated[int, c_uint8]


MICRO_OP = np.dtype(
    [(name, get_args(hint)[1]) for name, hint in MicroOpFields.__annotations__.items()], align=True
)
