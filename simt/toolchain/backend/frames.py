"""A function's frame on the stack. From sp upwards: calls' arguments, saved registers, objects, varargs."""

from collections.abc import Iterator, Sequence

from simt.target.addresses import STACK_STRIDE
from simt.target.sdk import MUON_STACK_BYTES
from simt.toolchain.backend.code import (
    FRAME_POINTER,
    RA,
    SP,
    BasicBlock,
    MachineFunction,
    MachineOp,
    StackObject,
    StackOffset,
)
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import reachable
from simt.toolchain.backend.places import refusal
from simt.toolchain.backend.ssa import instructions

_ALIGNMENT = 16
_NEVER_ARGUMENTS = (5, 6)  # t0 and t1


def scratch_register(function: MachineFunction, core: CoreModel, order: Sequence[BasicBlock]) -> int | None:
    """A register to keep free, if an offset into the frame may not fit in an instruction."""
    most = function.outgoing_bytes + 4 * (len(core.saved) + 1) + 2 * _ALIGNMENT
    most += sum(each.size + each.alignment + abs(each.from_caller or 0) for each in function.objects.values())
    if core.fits(most):
        return None
    # A clobber holds no value, but an operand does.
    read = {register for each in instructions(order) for register in each.inputs}
    for register in _NEVER_ARGUMENTS:
        if register not in read:
            return register
    raise refusal("a large frame in a function that gives t0 and t1 to assembly", function.place)


def build_frame(function: MachineFunction, core: CoreModel, scratch: int | None) -> None:
    """Adds the code that enters and leaves the function, and makes each slot a number."""
    order = reachable(function)
    saved = _to_save(function, core, order)
    offsets, size = _lay_out(function, saved)
    if size > (limit := MUON_STACK_BYTES if core.is_muon else STACK_STRIDE):
        cure = f"a thread has {limit} bytes of stack: make large arrays static, or shared"
        raise refusal(f"a function whose stack frame size is {size} bytes", function.place, cure)

    def access(op: str, register: int) -> MachineOp:
        operands = ([register], [SP]) if op == "lw" else ([], [register, SP])
        return MachineOp("f" * core.is_float(register) + op, *operands, offsets[f"saved.{register}"])

    def move_sp(step: int) -> list[MachineOp]:
        return [MachineOp("addi", [SP], [SP], step)] if step else []

    def copy(target: int, source: int) -> list[MachineOp]:
        return [MachineOp("mv", [target], [source])] if function.moves_sp else []

    order[0].instructions[:0] = [
        *move_sp(-size),
        *(access("sw", each) for each in saved),
        *copy(FRAME_POINTER, SP),
    ]
    for block in order:
        for instruction in block.instructions:
            if isinstance(slot := instruction.immediate, StackOffset):
                instruction.immediate = offsets[slot.name] + slot.offset
                instruction.inputs[-1] = FRAME_POINTER if function.moves_sp else SP
        if block.instructions and block.instructions[-1].op == "ret":
            block.instructions[-1:-1] = [
                *copy(SP, FRAME_POINTER),
                *(access("lw", r) for r in saved),
                *move_sp(size),
            ]
        if scratch:
            block.instructions = [
                each for far in block.instructions for each in _within_reach(far, core, scratch)
            ]


def _to_save(function: MachineFunction, core: CoreModel, order: Sequence[BasicBlock]) -> list[int]:
    ops = {each.op for each in instructions(order)}
    if "ret" not in ops:
        return []
    written = {register for each in instructions(order) for register in each.outputs}
    written.update([RA] * ("call" in ops), [FRAME_POINTER] * function.moves_sp)
    return sorted(written & (core.saved | {RA}))


def _lay_out(function: MachineFunction, saved: Sequence[int]) -> tuple[dict[str, int], int]:
    objects = {f"saved.{register}": StackObject(4, 4) for register in saved} | function.objects
    offsets, end = {}, function.outgoing_bytes
    # Small ones first, which keeps spills within an instruction's reach.
    for name, each in sorted(objects.items(), key=lambda entry: entry[1].size):
        if each.from_caller is None:
            offsets[name] = end + -end % each.alignment
            end = offsets[name] + each.size
    fixed = {name: each.from_caller for name, each in objects.items() if each.from_caller is not None}
    end -= min((0, *fixed.values()))
    size = end + -end % _ALIGNMENT
    return offsets | {name: size + offset for name, offset in fixed.items()}, size


def _within_reach(instruction: MachineOp, core: CoreModel, scratch: int) -> Iterator[MachineOp]:
    offset, place = instruction.immediate, instruction.place
    if instruction.op == "li" or not isinstance(offset, int) or core.fits(offset):
        yield instruction
        return
    yield MachineOp("li", [scratch], [], offset, place)
    if instruction.op == "addi":
        yield MachineOp("add", instruction.outputs, [instruction.inputs[0], scratch], None, place)
    else:
        yield MachineOp("add", [scratch], [instruction.inputs[-1], scratch], None, place)
        instruction.inputs[-1], instruction.immediate = scratch, 0
        yield instruction
