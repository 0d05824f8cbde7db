"""Facts about a function in SSA form, and the way out of that form."""

from collections import Counter
from collections.abc import Iterator, Sequence

from simt.toolchain.backend.code import (
    IMMEDIATE_OPS,
    REGISTER_OPS,
    VIRTUAL,
    ZERO,
    BasicBlock,
    MachineFunction,
    MachineOp,
)
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import reachable

_WITHOUT_EFFECT = REGISTER_OPS | IMMEDIATE_OPS | {"mv", "li", "lui", "phi"}
_COMPARISONS = ("slt", "flt", "fle", "feq")
_FLAG_SEARCH_DEPTH = 8


class Values:
    """Where each virtual register is written, and how often it is read."""

    def __init__(self, order: Sequence[BasicBlock]) -> None:
        self.writer = {out: each for each in instructions(order) for out in each.outputs if out >= VIRTUAL}
        self.reads = Counter(register for each in instructions(order) for register in each.inputs)

    def constant(self, register: int) -> int | str | None:
        if register == ZERO:
            return 0
        writer = self.writer.get(register)
        if writer and writer.op == "li" and isinstance(writer.immediate, int | str):
            return writer.immediate
        return None

    def is_flag(self, register: int, assumed: tuple[int, ...] = ()) -> bool:
        """Whether the value is always 0 or 1."""
        if register == ZERO or register in assumed:
            return True
        writer = self.writer.get(register)
        if writer is None or len(assumed) > _FLAG_SEARCH_DEPTH:
            return False
        op, immediate = writer.op, writer.immediate
        inputs = (self.is_flag(each, (*assumed, register)) for each in writer.inputs)
        if op in ("or", "xor", "phi", "mv") or (op in ("ori", "xori") and immediate == 1):
            return all(inputs)
        if op == "and":
            return any(inputs)
        return op.startswith(_COMPARISONS) or (op, immediate) in (
            ("srli", 31),
            ("andi", 1),
            ("li", 0),
            ("li", 1),
        )


def instructions(order: Sequence[BasicBlock]) -> Iterator[MachineOp]:
    return (each for block in order for each in block.with_branch)


def remove_unused(order: Sequence[BasicBlock]) -> None:
    def is_optional(instruction: MachineOp) -> bool:
        return instruction.op in _WITHOUT_EFFECT and instruction.outputs[0] >= VIRTUAL

    sources: dict[int, list[int]] = {}
    work = []
    for instruction in instructions(order):
        if is_optional(instruction):
            sources.setdefault(instruction.outputs[0], []).extend(instruction.inputs)
        else:
            work += instruction.inputs
    needed = set()
    while work:
        if (register := work.pop()) not in needed:
            needed.add(register)
            work += sources.get(register, ())
    for block in order:
        block.instructions = [i for i in block.instructions if not is_optional(i) or i.outputs[0] in needed]


def forget_unreachable_sources(function: MachineFunction) -> None:
    for block in reachable(function):
        for phi in block.instructions:
            if phi.sources:
                kept = {s: i for s, i in zip(phi.sources, phi.inputs, strict=True) if s in block.predecessors}
                phi.sources, phi.inputs = list(kept), list(kept.values())


def leave_ssa(function: MachineFunction, core: CoreModel) -> None:
    """Phis and tied operands become copies, most of which the allocator removes again."""
    order = reachable(function)
    values = Values(order)

    def copy(target: int, source: int) -> MachineOp:
        if target not in function.floats and core.fits(constant := values.constant(source)):
            return MachineOp("li", [target], [], constant)
        return MachineOp("mv", [target], [source])

    endings: list[tuple[BasicBlock, MachineOp]] = []
    for block in order:
        rewritten = []
        for instruction in block.instructions:
            if instruction.sources:
                carrier = function.new_register(like=instruction.outputs[0])
                pairs = zip(instruction.sources, instruction.inputs, strict=True)
                endings += [(source, copy(carrier, value)) for source, value in pairs]
                instruction.op, instruction.inputs, instruction.sources = "mv", [carrier], None
            for output, tied in instruction.assembly.tied if instruction.assembly else ():
                shared = instruction.outputs[output]
                rewritten.append(
                    MachineOp("mv", [shared], [instruction.inputs[tied]], None, instruction.place)
                )
                instruction.inputs[tied] = shared
            rewritten.append(instruction)
        block.instructions = rewritten
    for block, ending in endings:
        block.instructions.append(ending)
    remove_unused(order)
