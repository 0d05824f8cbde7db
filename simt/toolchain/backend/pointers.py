"""Calls through a pointer that may differ between lanes: the lanes that agree on it call together."""

from collections.abc import Collection

from simt.toolchain.backend.code import Assembly, Function, Instruction
from simt.toolchain.backend.core import Core
from simt.toolchain.backend.printing import MASK_CSR, pred_text, tmc_text


def copy_pointers(function: Function) -> dict[Instruction, Instruction]:
    """Gives each such call a copy of its pointer. One that was uniform in a loop may not be so after it."""
    copies = {}
    for block in function.blocks:
        rewritten: list[Instruction] = []
        for each in block.instructions:
            if each.op == "call" and each.immediate is None:
                each.inputs[0] = function.compute(rewritten, "mv", each.inputs[:1], None, each.place)
                copies[each] = rewritten[-1]
            rewritten.append(each)
        block.instructions = rewritten
    return copies


def call_in_groups(function: Function, core: Core, calls: Collection[Instruction]) -> None:
    """To a lane this is one call, so the allocator need not see the loop round it."""
    for block in function.blocks:
        rewritten: list[Instruction] = []
        for instruction in block.instructions:
            if instruction not in calls:
                rewritten.append(instruction)
                continue
            place = instruction.place
            everyone = function.compute(rewritten, "mask", [], None, place)
            outputs = [function.new_register() for _ in range(4)]
            narrow, resume = _texts(core, f".Lgroup_{function.serial}_{everyone}")
            rewritten += [
                Instruction("asm", outputs, instruction.inputs[:1], None, place, assembly=narrow),
                instruction,
                Instruction("asm", [], outputs[:1], None, place, assembly=resume),
                Instruction("tmc", [], [everyone], None, place),
            ]
        block.instructions = rewritten


def _texts(core: Core, label: str) -> tuple[Assembly, Assembly]:
    """No instruction reads another lane. So for each bit in turn, keep the lanes that have it, if any has."""
    waiting, bit, mask, has_bit = (f"{{o[{index}]}}" for index in range(4))
    narrow = [
        f"{label}:",
        f"csrr {waiting}, {MASK_CSR}",
        f"li {bit}, 4",
        f"{label}_bit:",
        f"csrr {mask}, {MASK_CSR}",
        f"and {has_bit}, {{i[0]}}, {bit}",
        f"sltu {has_bit}, zero, {has_bit}",
        pred_text(core, has_bit, mask),
        f"slli {bit}, {bit}, 1",
        f"bnez {bit}, {label}_bit",
        f"csrr {mask}, {MASK_CSR}",
        f"xor {waiting}, {waiting}, {mask}",
    ]
    resume = [f"beqz {{i[0]}}, {label}_done", tmc_text(core, "{i[0]}"), f"j {label}", f"{label}_done:"]
    return Assembly("\n".join(narrow), early=(0, 1, 2, 3)), Assembly("\n".join(resume))
