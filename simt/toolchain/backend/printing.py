"""Puts a function's blocks in order, and spells its instructions for the core's assembler."""

from collections.abc import Iterator
from itertools import zip_longest

from simt.target.isa.choices import CsrRole
from simt.toolchain.backend.code import LOADS, OPPOSITE_BRANCH, STORES, BasicBlock, MachineFunction, MachineOp
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.debug_info import DebugWriter
from simt.toolchain.backend.flow import bypass_empty_blocks, innermost_loops, reachable

_ROUNDING = {0: "rne", 1: "rtz", 2: "rdn", 3: "rup", 4: "rmm", 7: "dyn"}
# By whether the target and the source are float registers.
_COPIES = {(False, False): "mv", (True, True): "fmv.s", (True, False): "fmv.w.x", (False, True): "fmv.x.w"}


def control_text(core: CoreModel, mnemonic: str, first: str, second: str | None = None) -> str:
    """An instruction of warp control and its sources. Vortex's code goes to clang, which knows none."""
    if core.is_muon:
        return f"{mnemonic} {first}, {second}" if second else f"{mnemonic} {first}"
    (word,) = (row.match for row in core.table.rows if row.mnemonic == mnemonic)
    fixed = ", ".join(hex(core.table.fields[name].extract(word)) for name in ("opcode", "funct3", "funct7"))
    return f".insn r {fixed}, x0, {first}, {second or 'x0'}"


def mask_text(core: CoreModel, register: str) -> str:
    """Reads the mask of active lanes."""
    (number,) = (number for number, role in core.csr_roles.items() if role is CsrRole.LANE_MASK)
    return f"csrr {register}, {number:#x}"


def print_function(function: MachineFunction, core: CoreModel, debug: DebugWriter) -> list[str]:
    order = _layout(function)
    position = {block: index for index, block in enumerate(order)}
    lines = debug.begin(function.place)
    for block, following in zip_longest(order, order[1:]):
        lines.append(f"{_label(function, block)}:")
        for instruction in block.instructions:
            lines += debug.move_to(instruction.place)
            lines += (f"\t{line}" for line in _spell(instruction, core))
        rest = block.successors[-1] if block.successors else None
        if (branch := block.branch) and rest:
            lines += debug.move_to(branch.place)
            guard, op, operands = _test(branch, core)
            taken = block.successors[0]
            # Fall through if either side allows it; otherwise let the branch take the way back.
            if taken is following or (rest is not following and position[rest] <= position[block]):
                op, taken, rest = OPPOSITE_BRANCH[op], rest, taken
            lines += (f"\t{line}" for line in [*guard, f"{op} {operands}, {_label(function, taken)}"])
        if rest is None and not (block.instructions and block.instructions[-1].op == "ret"):
            lines.append("\tunimp")
        elif rest is not None and rest is not following:
            lines.append(f"\tj {_label(function, rest)}")
    lines += debug.end()
    for label, directive in function.constants.items():
        lines += [
            '\t.pushsection .rodata.constants, "a"',
            "\t.p2align 3",
            f"{label}: {directive}",
            "\t.popsection",
        ]
    return lines


def _layout(function: MachineFunction) -> list[BasicBlock]:
    """Each block comes after all that lead to it, and a loop's blocks come together."""
    bypass_empty_blocks(function)
    order = reachable(function)
    rank, loops = {block: index for index, block in enumerate(order)}, innermost_loops(order)
    waiting = {block: sum(rank[each] < rank[block] for each in block.predecessors) for block in order}
    placed, ready = [], [order[0]]
    while ready:
        placed.append(block := ready.pop())
        for each in sorted(block.successors, key=lambda b: (loops[b].depth if b in loops else 0, -b.number)):
            if rank[each] > rank[block]:
                waiting[each] -= 1
                ready += [] if waiting[each] else [each]
    return placed


def _label(function: MachineFunction, block: BasicBlock) -> str:
    return f".Lblock_{function.serial}_{block.number}"


def _test(branch: MachineOp, core: CoreModel) -> tuple[list[str], str, str]:
    """What comes just before a branch, and the branch's mnemonic and registers."""
    names = [core.names[each] for each in branch.inputs]
    if branch.op in OPPOSITE_BRANCH:
        return [], branch.op, ", ".join(names)
    return [control_text(core, f"vx_{branch.op}", *names)], "bne", f"{names[0]}, zero"


def _spell(instruction: MachineOp, core: CoreModel) -> Iterator[str]:
    op, immediate = instruction.op, instruction.immediate
    outputs, inputs = ([core.names[r] for r in each] for each in (instruction.outputs, instruction.inputs))
    if instruction.assembly:
        yield from instruction.assembly.text.format(o=outputs, i=inputs).splitlines()
    elif op in LOADS or op in STORES:
        space = (".shared" if instruction.is_shared else ".global") if core.is_muon else ""
        yield f"{op}{space} {(outputs + inputs)[0]}, {immediate}({inputs[-1]})"
    elif op == "li" and isinstance(immediate, str) and not core.is_muon:
        yield f"lui {outputs[0]}, %hi({immediate})"
        yield f"addi {outputs[0]}, {outputs[0]}, %lo({immediate})"
    elif op == "mv":
        kinds = core.is_float(instruction.outputs[0]), core.is_float(instruction.inputs[0])
        yield f"{_COPIES[kinds]} {outputs[0]}, {inputs[0]}"
    elif op == "call" and immediate is None:
        yield f"jalr {inputs[0]}"
    elif op == "call":  # the assembler's `call` takes no name in quotes
        yield f"jal ra, {immediate}" if '"' in str(immediate) else f"call {immediate}"
    elif op == "mask":
        yield mask_text(core, outputs[0])
    elif op == "tmc":
        yield control_text(core, "vx_tmc", inputs[0])
    elif op in ("ret", "join"):
        yield "ret" if op == "ret" else "vx_join"
    else:
        if op.startswith("f") and isinstance(immediate, int):
            immediate = _ROUNDING[immediate]
        yield f"{op} " + ", ".join([*outputs, *inputs, *([] if immediate is None else [str(immediate)])])
