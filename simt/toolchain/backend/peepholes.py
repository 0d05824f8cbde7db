"""Small improvements in SSA form: copies go, and constants move into the instructions that use them."""

import operator
from collections.abc import Callable

from simt.toolchain.backend.code import (
    LOADS,
    STORES,
    VIRTUAL,
    ZERO,
    Immediate,
    MachineFunction,
    MachineOp,
    StackOffset,
    wrap,
)
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import reachable
from simt.toolchain.backend.ssa import Values, instructions, remove_unused

_COMMUTING = {"add": "addi", "and": "andi", "or": "ori", "xor": "xori"}
_WITH_IMMEDIATE = {**_COMMUTING, "slt": "slti", "sltu": "sltiu"}
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "slli": operator.lshift,
    "srli": lambda value, shift: value % 2**32 >> shift,
}
_RV32_REACH = 2047  # LLVM has already decided about the offsets that an RV32 instruction can hold


def simplify(function: MachineFunction, core: CoreModel) -> None:
    order = reachable(function)
    for _ in range(2):  # a phi comes before some of its inputs
        values = Values(order)
        for instruction in instructions(order):
            instruction.inputs = [_original(function, values, each) for each in instruction.inputs]
            _take_constant(instruction, values, core)
            if core.is_muon and instruction.inputs:
                _use_long_immediate(instruction, values)
        remove_unused(order)


def widen_by_shifts(function: MachineFunction) -> None:
    """Muon's own widening reads other lanes' registers. A bf16 is the upper half of a float."""
    for block in function.blocks:
        rewritten: list[MachineOp] = []
        for instruction in block.instructions:
            if instruction.op == "fcvt.s.h":
                instruction.op, instruction.immediate = "slli", 16
            elif instruction.op in ("fcvt.w.h", "fcvt.wu.h"):
                wide = function.compute(rewritten, "slli", instruction.inputs, 16, instruction.place)
                instruction.op, instruction.inputs = instruction.op[:-1] + "s", [wide]
            rewritten.append(instruction)
        block.instructions = rewritten


def _original(function: MachineFunction, values: Values, register: int) -> int:
    """The register that `register` is a copy of."""
    is_float = register in function.floats
    while (writer := values.writer.get(register)) and writer.op == "mv":
        source = writer.inputs[0]
        if ZERO < source < VIRTUAL or (source in function.floats) != is_float:
            break
        register = source
    return ZERO if not is_float and values.constant(register) == 0 else register


def _take_constant(instruction: MachineOp, values: Values, core: CoreModel) -> None:
    op, inputs = instruction.op, instruction.inputs
    if op in _COMMUTING and values.constant(inputs[0]) is not None:
        inputs.reverse()
    constant = values.constant(inputs[-1]) if inputs else None
    if op == "addi" and inputs == [ZERO] and isinstance(instruction.immediate, int):
        _become(instruction, "li", [], instruction.immediate)
    elif op == "mv" and constant is not None and instruction.outputs[0] in core.integers:
        _become(instruction, "li", [], constant)
    elif op == "sub" and isinstance(constant, int) and core.fits(wrap(-constant)):
        _become(instruction, "addi", inputs[:1], wrap(-constant))
    elif op in _WITH_IMMEDIATE and core.fits(constant):
        _become(instruction, _WITH_IMMEDIATE[op], inputs[:1], constant)
    if instruction.op in ("addi", "ori", "xori") and instruction.immediate == 0:
        _become(instruction, "mv", instruction.inputs, None)


def _use_long_immediate(instruction: MachineOp, values: Values) -> None:
    """Muon's immediates have 32 bits, so a constant or an address needs no register."""
    op, immediate, base = instruction.op, instruction.immediate, instruction.inputs[-1]
    constant, writer = values.constant(base), values.writer.get(base)
    if op in _FOLDS and isinstance(constant, int) and isinstance(immediate, int):
        _become(instruction, "li", [], wrap(_FOLDS[op](constant, immediate)))
    elif op == "srli" and isinstance(immediate, int):
        if writer and (writer.op, writer.immediate) == ("slli", immediate) and writer.inputs[0] >= VIRTUAL:
            _become(instruction, "andi", list(writer.inputs), wrap(2 ** (32 - immediate) - 1))
    elif op == "addi" or op in LOADS or op in STORES:
        if (address := _sum(constant, immediate)) is not None:
            instruction.inputs[-1], instruction.immediate = ZERO, address
            if op == "addi":
                _become(instruction, "li", [], address)
        elif writer and _is_worth_folding(writer, values):
            offset = _sum(writer.immediate, immediate)
            if offset is not None:
                instruction.inputs[-1], instruction.immediate = writer.inputs[0], offset


def _is_worth_folding(addition: MachineOp, values: Values) -> bool:
    step = addition.immediate
    if addition.op != "addi" or not (addition.inputs[0] >= VIRTUAL or isinstance(step, StackOffset)):
        return False
    return not isinstance(step, int) or abs(step) >= _RV32_REACH or values.reads[addition.outputs[0]] == 1


def _sum(one: Immediate | None, other: Immediate | None) -> Immediate | None:
    match one, other:
        case int(left), int(right):
            return wrap(left + right)
        case (StackOffset(name, offset), int(step)) | (int(step), StackOffset(name, offset)):
            return StackOffset(name, offset + step)
        case (str(symbol), int(step)) | (int(step), str(symbol)):
            return f"{symbol}{step:+}" if step else symbol
    return None


def _become(instruction: MachineOp, op: str, inputs: list[int], immediate: Immediate | None) -> None:
    instruction.op, instruction.inputs, instruction.immediate = op, inputs, immediate
