"""Split and pred read bit 0 of a register, so a divergent branch must test a value that is 0 or 1."""

from simt.toolchain.backend.code import ZERO, BasicBlock, MachineFunction, MachineOp
from simt.toolchain.backend.flow import reachable
from simt.toolchain.backend.ssa import Values


def branch_on_flags(function: MachineFunction) -> None:
    """Makes each divergent branch a `bne flag, zero`. The function is in SSA form."""
    order = reachable(function)
    values = Values(order)
    for block in order:
        if not (branch := block.branch) or not block.diverges:
            continue
        into, (left, right) = block.instructions, branch.inputs
        if branch.op in ("beq", "bne"):
            if ZERO in branch.inputs:
                flag = left or right
            else:
                flag = function.compute(into, "xor", [left, right], None, branch.place)
            if not values.is_flag(flag):
                flag = function.compute(into, "sltu", [ZERO, flag], None, branch.place)
        else:
            comparison = "sltu" if branch.op.endswith("u") else "slt"
            flag = function.compute(into, comparison, [left, right], None, branch.place)
        if branch.op in ("beq", "bge", "bgeu"):
            block.successors.reverse()
        branch.op, branch.inputs = "bne", [flag, ZERO]


def flag_for(function: MachineFunction, block: BasicBlock, side: int) -> int:
    """A register that, at the end of `block`, is 1 in the lanes that go to its successor `side`."""
    assert block.branch
    flag, place = block.branch.inputs[0], block.branch.place
    if side == 0:
        return flag
    # Where the flag is `x != 0`, `x == 0` costs no more, and the first may then be unused.
    for index in reversed(range(len(block.instructions))):
        writer = block.instructions[index]
        if flag in writer.outputs:
            if writer.op != "sltu" or writer.inputs[0] != ZERO:
                break
            opposite = MachineOp("sltiu", [function.new_register()], writer.inputs[1:], 1, place)
            block.instructions.insert(index, opposite)
            return opposite.outputs[0]
    return function.compute(block.instructions, "xori", [flag], 1, place)
