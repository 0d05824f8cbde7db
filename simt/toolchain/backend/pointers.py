"""Calls through a pointer that may differ between lanes: the lanes that agree on it call together."""

from collections.abc import Collection

from simt.toolchain.backend.code import Assembly, MachineFunction, MachineOp
from simt.toolchain.backend.core import CoreModel
from simt.toolchain.backend.printing import control_text, mask_text


def copy_pointers(function: MachineFunction) -> dict[MachineOp, MachineOp]:
    """Gives each such call a copy of its pointer. One that was uniform in a loop may not be so after it."""
    copies = {}
    for block in function.blocks:
        rewritten: list[MachineOp] = []
        for each in block.instructions:
            if each.op == "call" and each.immediate is None:
                each.inputs[0] = function.compute(rewritten, "mv", each.inputs[:1], None, each.place)
                copies[each] = rewritten[-1]
            rewritten.append(each)
        block.instructions = rewritten
    return copies


def call_in_groups(function: MachineFunction, core: CoreModel, calls: Collection[MachineOp]) -> None:
    """To a lane this is one call, so the allocator need not see the loop round it."""
    for block in function.blocks:
        rewritten: list[MachineOp] = []
        for instruction in block.instructions:
            if instruction not in calls:
                rewritten.append(instruction)
                continue
            place = instruction.place
            everyone = function.compute(rewritten, "mask", [], None, place)
            outputs = [function.new_register() for _ in range(4)]
            narrow, resume = _texts(core, f".Lgroup_{function.serial}_{everyone}")
            rewritten += [
                MachineOp("asm", outputs, instruction.inputs[:1], None, place, assembly=narrow),
                instruction,
                MachineOp("asm", [], outputs[:1], None, place, assembly=resume),
                MachineOp("tmc", [], [everyone], None, place),
            ]
        block.instructions = rewritten


def _texts(core: CoreModel, label: str) -> tuple[Assembly, Assembly]:
    """No instruction reads another lane. So for each bit in turn, keep the lanes that have it, if any has."""
    waiting, bit, mask, has_bit = (f"{{o[{index}]}}" for index in range(4))
    narrow = [
        f"{label}:",
        mask_text(core, waiting),
        f"li {bit}, 4",
        f"{label}_bit:",
        mask_text(core, mask),
        f"and {has_bit}, {{i[0]}}, {bit}",
        f"sltu {has_bit}, zero, {has_bit}",
        control_text(core, "vx_pred", has_bit, mask),
        f"slli {bit}, {bit}, 1",
        f"bnez {bit}, {label}_bit",
        mask_text(core, mask),
        f"xor {waiting}, {waiting}, {mask}",
    ]
    resume = [
        f"beqz {{i[0]}}, {label}_done",
        control_text(core, "vx_tmc", "{i[0]}"),
        f"j {label}",
        f"{label}_done:",
    ]
    return Assembly("\n".join(narrow), early=(0, 1, 2, 3)), Assembly("\n".join(resume))
