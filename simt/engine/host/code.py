"""Turns the bytes in memory into micro-ops, a block at a time, as the program reaches them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.memory import HostMemory, page_bytes
from simt.engine.native.layout import as_numpy
from simt.engine.state.codes import Meet
from simt.engine.state.memory import PAGE_BYTES, PAGE_WORDS
from simt.target.isa import MICRO_OP, Isa, Op
from simt.target.isa.ops import ExecUnit, Kind

_BLOCK_BYTES = 4096
# A marker is `slti x0, x1, IMMEDIATE`.
_MARKERS = {-1047: Kind.BEGIN_MARKER, -499: Kind.END_MARKER}

_ROUTES = [  # the first and last operation of a group, and where it goes
    (Op.UNDECODED, Op.NOP, ExecUnit.ALU, Kind.BRANCH),
    (Op.LUI, Op.AND, ExecUnit.ALU, Kind.INTEGER),
    (Op.MUL, Op.REMU, ExecUnit.ALU, Kind.MULTIPLY),
    (Op.JAL, Op.EBREAK, ExecUnit.ALU, Kind.BRANCH),
    (Op.LB, Op.LHU, ExecUnit.LSU, Kind.LOAD),
    (Op.SB, Op.SW, ExecUnit.LSU, Kind.STORE),
    (Op.FENCE, Op.FENCE, ExecUnit.LSU, Kind.FENCE),
    (Op.FADD, Op.FNMADD, ExecUnit.FPU, Kind.FLOAT_ARITHMETIC),
    (Op.FDIV, Op.FDIV, ExecUnit.FPU, Kind.FLOAT_DIVIDE),
    (Op.FSQRT, Op.FSQRT, ExecUnit.FPU, Kind.FLOAT_ROOT),
    (Op.FSGNJ, Op.FMV, ExecUnit.FPU, Kind.FLOAT_SIMPLE),
    (Op.FCVT_W, Op.FWIDEN, ExecUnit.FPU, Kind.FLOAT_CONVERT),
    (Op.FEXP, Op.FNEXP, ExecUnit.FPU, Kind.FLOAT_EXP),
    (Op.CSRRW, Op.CSRRC, ExecUnit.SFU, Kind.CSR),
    (Op.TMC, Op.PRED, ExecUnit.SFU, Kind.WARP_CONTROL),
    (Op.JOIN, Op.JOIN, ExecUnit.SFU, Kind.JOIN),
    (Op.BAR, Op.BAR, ExecUnit.SFU, Kind.BARRIER),
    (Op.HMMA, Op.HMMA, ExecUnit.TENSOR, Kind.HMMA),
    (Op.WGMMA, Op.WGMMA, ExecUnit.TENSOR, Kind.WGMMA),
    (Op.WGMMA_WAIT, Op.WGMMA_WAIT, ExecUnit.TENSOR, Kind.WGMMA_WAIT),
]


def _route_table() -> NDArray[np.uint8]:
    table = np.full((len(Op), 2), (ExecUnit.ALU, Kind.BRANCH), np.uint8)
    for first, last, unit, kind in _ROUTES:
        table[first : last + 1] = unit, kind
    return table


class Decoder:
    def __init__(self, isa: Isa, memory: HostMemory) -> None:
        self.isa = isa
        self._memory = memory
        self._routes = _route_table()

    def _words(self, pc: int) -> slice:
        start = pc % PAGE_BYTES & -_BLOCK_BYTES
        return slice(start // 4, (start + _BLOCK_BYTES) // 4, self.isa.instruction_bytes // 4)

    def decode_block(self, pc: int) -> None:
        page = self._memory.code_page(pc)
        words = self._words(pc)
        micro_ops = self.isa.decode(page_bytes(page)[4 * words.start : 4 * words.stop])
        micro_ops["unit"], micro_ops["kind"] = self._routes[micro_ops["op"]].T
        is_no_op = (micro_ops["op"] == Op.SLT) & (micro_ops["rd"] == 0) & (micro_ops["rs1"] == 1)
        for immediate, kind in _MARKERS.items():
            micro_ops["kind"][is_no_op & (micro_ops["imm"] == immediate)] = kind
        as_numpy(page.code.micro_ops, MICRO_OP, PAGE_WORDS)[words] = micro_ops
        as_numpy(page.code.meets, np.uint32, PAGE_WORDS)[words] = Meet.UNKNOWN

    def micro_op_at(self, pc: int) -> Any:
        """A `MICRO_OP` record."""
        micro_ops = as_numpy(self._memory.code_page(pc).code.micro_ops, MICRO_OP, PAGE_WORDS)
        if micro_ops[pc % PAGE_BYTES // 4]["op"] == Op.UNDECODED:
            self.decode_block(pc)
        return micro_ops[pc % PAGE_BYTES // 4]

    def remember_meet(self, pc: int, meet: int) -> None:
        self._memory.code_page(pc).code.meets[pc % PAGE_BYTES // 4] = meet

    def word_at(self, pc: int) -> int:
        return int.from_bytes(self._memory.read(pc, self.isa.instruction_bytes).tobytes(), "little")
