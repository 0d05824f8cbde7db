"""How many elements a thread can work on at once, before its registers spill to the stack in DRAM.

clang interleaves all the elements that it may, and keeps each constant from its first use to its last.
"""

from typing import NamedTuple

from simt.lang.ir.core import CoreTraits
from simt.lang.ir.elements import formula_atoms
from simt.lang.ir.statements import Formula, TileAssign
from simt.lang.ir.values import Operator

_LEFT_BY_PRODUCT = 14  # registers, beside its sums
_STEPS_FOR_A_REGISTER = 6  # of plain arithmetic


class _Registers(NamedTuple):
    constants: int  # which the elements share
    each: int


# Of the SDK's routines. Integer registers count too, as there are no more of those.
_NEEDS = {
    Operator.EXP: _Registers(12, 4),
    Operator.EXP2: _Registers(9, 4),
    Operator.FAST_EXP2: _Registers(7, 2),
    Operator.LOG: _Registers(9, 4),
    Operator.TANH: _Registers(15, 6),
    Operator.ERF: _Registers(26, 6),
    Operator.LOG2: _Registers(9, 4),
    Operator.SIN: _Registers(14, 4),
    Operator.COS: _Registers(14, 4),
    Operator.POW: _Registers(20, 6),
    Operator.ENCODE: _Registers(3, 3),
    Operator.DECODE: _Registers(3, 1),
    Operator.LOAD: _Registers(0, 1),
    Operator.SELECT: _Registers(0, 2),
}


def _registers(formula: Formula) -> _Registers:
    atoms = [each for each in formula_atoms(formula) if each.detail != "bf16"]  # a mere shift
    literals = {each for atom in atoms for each in atom.operands if isinstance(each, float)}
    routines = {_NEEDS[atom.operator] for atom in atoms if atom.operator in _NEEDS}
    steps = sum(atom.kind == "f32" and atom.operator is not Operator.NAMED for atom in atoms)
    each = sum(_NEEDS[atom.operator].each for atom in atoms if atom.operator in _NEEDS)
    constants = len(literals) + sum(routine.constants for routine in routines)
    return _Registers(constants, max(each + steps // _STEPS_FOR_A_REGISTER, 1))


def needs_all_registers(operation: TileAssign, core: CoreTraits) -> bool:
    """Whether one element's constants cannot be kept for the next."""
    return sum(_registers(operation.element)) > core.float_registers


def crowds_out_sums(operation: TileAssign) -> bool:
    """Whether the element's formula has no room beside the sums of a product."""
    return sum(_registers(operation.element)) > _LEFT_BY_PRODUCT


def strip_length(operation: TileAssign, formula: Formula, count: int, core: CoreTraits) -> int:
    """Of a thread's `count` elements, how many are stored before the next are begun. Words stay whole."""
    constants, each = _registers(formula)
    most = max((core.float_registers - constants - (count if operation.fold else 0)) // each, 1)
    in_word = 4 // operation.target.buffer.dtype.size
    return count if most >= count else max(1 << (most.bit_length() - 1), in_word)
