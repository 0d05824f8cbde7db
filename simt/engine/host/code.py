"""Turns the bytes in memory into micro-ops, a block at a time, as the program reaches them."""

from typing import Any

import numpy as np

from simt.engine.host.memory import HostMemory, page_bytes
from simt.engine.native.layout import as_numpy
from simt.engine.state.codes import Meet
from simt.engine.state.memory import PAGE_BYTES, PAGE_WORDS
from simt.target.isa import MICRO_OP, Isa, Op
from simt.target.isa.ops import Kind

_BLOCK_BYTES = 4096
# A marker is `slti x0, x1, IMMEDIATE`.
_MARKERS = {-1047: Kind.BEGIN_MARKER, -499: Kind.END_MARKER}


class Decoder:
    def __init__(self, isa: Isa, memory: HostMemory) -> None:
        self.isa = isa
        self._memory = memory

    def _words(self, pc: int) -> slice:
        start = pc % PAGE_BYTES & -_BLOCK_BYTES
        return slice(start // 4, (start + _BLOCK_BYTES) // 4, self.isa.instruction_bytes // 4)

    def decode_block(self, pc: int) -> None:
        page = self._memory.code_page(pc)
        words = self._words(pc)
        micro_ops = self.isa.decode(page_bytes(page)[4 * words.start : 4 * words.stop])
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
