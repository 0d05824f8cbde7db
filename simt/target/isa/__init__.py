"""Instruction sets: decoding, disassembly and encoding, all driven by the tables in `isa/`."""

from simt.target.isa.isa import Isa, isa_for, load_isa
from simt.target.isa.micro_op import MICRO_OP
from simt.target.isa.ops import Op

__all__ = ["MICRO_OP", "Isa", "Op", "isa_for", "load_isa"]
