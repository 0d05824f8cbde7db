"""Drops the loads of spilt values that are still in a register. Each lane's stack is another cache line."""

from simt.toolchain.backend.code import BasicBlock, MachineOp, StackOffset

SPILL = "spill."  # how the names of their slots begin
_MAY_WAKE_LANES = ("tmc", "join", "asm", "call")  # and those lanes have loaded nothing


def reuse_reloads(block: BasicBlock) -> None:
    """The registers are the machine's by now."""
    held: dict[int, StackOffset] = {}
    rewritten = []
    for instruction in block.instructions:
        slot, op = instruction.immediate, instruction.op
        is_spill = isinstance(slot, StackOffset) and slot.name.startswith(SPILL)
        holder = next((register for register in held if held[register] == slot), None) if is_spill else None
        if holder is None or not instruction.outputs:
            rewritten.append(instruction)
        elif instruction.outputs != [holder]:
            rewritten.append(MachineOp("mv", instruction.outputs, [holder], None, instruction.place))
        is_stored = is_spill and not instruction.outputs
        held = {
            register: its_slot
            for register, its_slot in held.items()
            if op not in _MAY_WAKE_LANES
            and register not in instruction.outputs
            and not (is_stored and its_slot == slot)
        }
        if is_spill and isinstance(slot, StackOffset):
            held[(instruction.outputs or instruction.inputs)[0]] = slot
    block.instructions = rewritten
