"""Finds the values on which a warp's active lanes may disagree. The function is in SSA form."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from simt.target.isa.choices import CsrRole
from simt.toolchain.backend.code import VIRTUAL, ZERO, Assembly, BasicBlock, MachineFunction, MachineOp
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.flow import NaturalLoop, innermost_loops, post_dominators, reachable, reached
from simt.toolchain.backend.ssa import Values, instructions
from simt.toolchain.muon.spellings import CSR_NAMES

_UNIFORM_CSRS = {
    *(CsrRole.WARP, CsrRole.CORE, CsrRole.CORE_IN_CLUSTER, CsrRole.CLUSTER),
    *(CsrRole.WARP_MASK, CsrRole.LANE_MASK),
    *(CsrRole.LANES, CsrRole.WARPS, CsrRole.CORES, CsrRole.CORES_IN_CLUSTER),
    *(CsrRole.CYCLES, CsrRole.INSTRUCTIONS, CsrRole.LANE_INSTRUCTIONS),
}
_CSR_READ = re.compile(r"csrr\s+\{o\[\d+\]\},\s*(\w+)")
_PLAIN_OPERANDS = r"(\s|[-,()]|\{[io]\[\d+\]\}|\d\w*|zero|x0\b|r(ne|tz|dn|up|mm))*"
_SAME_FOR_SAME_INPUTS = re.compile(
    r"(f(add|sub|mul|div|sqrt|min|max|n?exp|n?m(add|sub)|cvt)(\.\w+)+|(add|and|x?or|s[lr][la]|slt)i?u?"
    r"|sub|mul|not|neg|mv|li|nop|l[bhw]u?(\.shared|\.global)?)\b" + _PLAIN_OPERANDS
)
_ORDERINGS = ("slt", "sltu", "blt", "bltu", "bge", "bgeu")

_Use = tuple[BasicBlock, MachineOp]


@dataclass(frozen=True)
class Arguments:
    """What is known of the registers in which a function gets its arguments."""

    uniform: tuple[int, ...] = ()
    thread_index: int | None = None  # holds the lane, plus the same multiple of the lanes in each


def find_divergence(function: MachineFunction, core: CoreModel, arguments: Arguments) -> set[MachineOp]:
    """The instructions and branches whose operands may differ between lanes."""
    order = reachable(function)
    loops, meeting = innermost_loops(order), post_dominators(order)
    readers: dict[int, list[_Use]] = defaultdict(list)
    for block in order:
        for instruction in block.with_branch:
            for register in instruction.inputs:
                readers[register].append((block, instruction))
    copies = _argument_copies(order[0])
    thread_indices = {each.outputs[0] for each, source in copies.items() if source == arguments.thread_index}
    exempt = _without_lane(order, thread_indices, core.lanes)
    work = [
        (block, instruction)
        for block in order
        for instruction in block.with_branch
        if _starts_divergence(instruction, core) and copies.get(instruction) not in arguments.uniform
    ]
    varying: set[MachineOp] = set()
    left: set[NaturalLoop] = set()
    while work:
        block, instruction = work.pop()
        if instruction in varying or instruction in exempt:
            continue
        varying.add(instruction)
        work += [use for output in instruction.outputs if output >= VIRTUAL for use in readers[output]]
        if instruction is not block.branch:
            continue
        one, other = (reached(each, lambda b: b.successors, meeting.get(block)) for each in block.successors)
        work += [(joint, each) for joint in one & other for each in joint.instructions if each.op == "phi"]
        loop = loops.get(block)
        while loop and not one | other <= loop.body:
            if loop not in left:
                left.add(loop)
                work += _reads_after(loop, readers)
            loop = loop.parent
    return varying


def _argument_copies(entry: BasicBlock) -> dict[MachineOp, int]:
    copies = {}
    for instruction in entry.instructions:
        if instruction.op in ("call", "asm") or any(output < VIRTUAL for output in instruction.outputs):
            break
        if instruction.op == "mv":
            copies[instruction] = instruction.inputs[0]
    return copies


def _starts_divergence(instruction: MachineOp, core: CoreModel) -> bool:
    """A register of the machine holds an argument, a result, or an address on the lane's own stack."""
    if any(ZERO < register < VIRTUAL for register in instruction.inputs):
        return True
    assembly = instruction.assembly
    return assembly is not None and not _keeps_uniform(assembly, instruction.outputs, core)


def _keeps_uniform(assembly: Assembly, outputs: Sequence[int], core: CoreModel) -> bool:
    tied = dict(assembly.tied)
    if not all(index in tied or f"{{o[{index}]}}" in assembly.text for index in range(len(outputs))):
        return False
    for statement in map(str.strip, re.split(r"[\n;]", re.sub(r"#.*", "", assembly.text))):
        if csr := _CSR_READ.fullmatch(statement):
            if _csr_role(csr[1], core) not in _UNIFORM_CSRS:
                return False
        elif statement and not _SAME_FOR_SAME_INPUTS.fullmatch(statement):
            return False
    return True


def _csr_role(text: str, core: CoreModel) -> CsrRole | None:
    if re.fullmatch(r"0x[\da-fA-F]+|[1-9]\d*", text):
        return core.csr_roles.get(int(text, 0))
    numbers = {name: number for number, name in core.table.csr_names.items()}
    return core.csr_roles.get(numbers.get(CSR_NAMES.get(text, text), -1))


def _without_lane(order: Sequence[BasicBlock], indices: set[int], lanes: int) -> set[MachineOp]:
    """The instructions that read a thread's index, or a value just like it, and ignore its lane."""
    values, found = Values(order), set()
    for instruction in instructions(order) if lanes & (lanes - 1) == 0 else ():
        op, inputs, number = instruction.op, instruction.inputs, instruction.immediate
        if not indices.intersection(inputs):
            continue
        if op in _ORDERINGS:  # `limit < index` is the opposite of `index < limit + 1`
            number = values.constant(inputs[inputs[0] in indices])
            number = number + (inputs[0] not in indices) if isinstance(number, int) else None
        if not isinstance(number, int):
            continue
        low_bits = (1 << number if op in ("srli", "srai") else number) % lanes
        if low_bits == 0 and op in ("srli", "srai", "andi", "slti", "sltiu", *_ORDERINGS):
            found.add(instruction)
        elif (low_bits == 0 and op in ("addi", "ori", "xori")) or (low_bits == lanes - 1 and op == "andi"):
            indices.update(instruction.outputs)
    return found


def _reads_after(loop: NaturalLoop, readers: dict[int, list[_Use]]) -> Iterator[_Use]:
    """Lanes that leave a loop on different trips take different values with them."""
    for block in loop.body:
        for instruction in block.instructions:
            for output in instruction.outputs:
                if output >= VIRTUAL and instruction.op not in ("li", "lui"):
                    yield from (use for use in readers[output] if use[0] not in loop.body)
