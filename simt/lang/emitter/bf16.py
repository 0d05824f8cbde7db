"""What a core's bf16 units can do of a formula, which is in fp32.

A sum, difference or product of two bf16 numbers rounds to the same bf16 whether or not it was an fp32 first.
"""

from typing import NamedTuple

import numpy as np

from simt.lang.ir.arithmetic import apply
from simt.lang.ir.core import CoreTraits
from simt.lang.ir.values import Atom, Operator, Scalar, Value, bits_of

_FUNCTIONS = {
    Operator.ADD: "simt::bf16_add",
    Operator.SUB: "simt::bf16_subtract",
    Operator.MUL: "simt::bf16_multiply",
    Operator.MAX: "simt::bf16_maximum",
    Operator.MIN: "simt::bf16_minimum",
    Operator.EXP: "simt::bf16_exp",
}


class Call(NamedTuple):
    function: str
    operands: tuple[Value, ...]


def _unnamed(value: Value) -> Atom | None:
    atom = value.atom if isinstance(value, Scalar) else None
    return _unnamed(atom.operands[0]) if atom and atom.operator is Operator.NAMED else atom


def bf16_bits(value: Value) -> Value | None:
    """If it is sure to be a bf16."""
    if not isinstance(value, Scalar):
        high, low = divmod(int(np.float32(value).view(np.uint32)), 1 << 16)
        return None if low else high
    atom = _unnamed(value)
    if atom and atom.operator is Operator.FROM_BITS and not bits_of(atom.operands[0]) & 0xFFFF:
        return apply(Operator.RSHIFT, atom.operands[0], 16)
    return atom.operands[0] if atom and (atom.operator, atom.detail) == (Operator.DECODE, "bf16") else None


def bf16_call(atom: Atom, core: CoreTraits) -> Call | None:
    if (atom.operator, atom.detail) != (Operator.ENCODE, "bf16"):
        return None
    if (bits := bf16_bits(atom.operands[0])) is not None:
        return Call("uint16_t", (bits,))
    if (inner := _unnamed(atom.operands[0])) and inner.operator in _FUNCTIONS:
        operands = tuple(bits for bits in map(bf16_bits, inner.operands) if bits is not None)
        if len(operands) == len(inner.operands):
            return Call(_FUNCTIONS[inner.operator], operands)
    return Call("simt::bf16_of", atom.operands) if core.narrows_to_bf16 else None
