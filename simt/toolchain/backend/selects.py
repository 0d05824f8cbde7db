"""LLVM is told that the core has Zicond, so that it makes no branch of a `?:`. Here those become masks."""

from simt.toolchain.backend.code import ZERO, MachineFunction, MachineOp
from simt.toolchain.backend.flow import reachable
from simt.toolchain.backend.ssa import Values


def expand_selects(function: MachineFunction) -> None:
    order = reachable(function)
    values = Values(order)
    for block in order:
        expansion = _Expansion(function, values)
        for instruction in block.instructions:
            expansion.take(instruction)
        block.instructions = expansion.instructions


class _Expansion:
    """Of one block, in which selects on one condition share its mask."""

    def __init__(self, function: MachineFunction, values: Values) -> None:
        self.instructions: list[MachineOp] = []
        self._function, self._values = function, values
        self._made: dict[tuple[str, tuple[int, ...], int | None], int] = {}

    def take(self, instruction: MachineOp) -> None:
        self._place = instruction.place
        if instruction.op.startswith("czero"):
            value, condition = instruction.inputs
            op, inputs = "and", [value, self._mask(condition, instruction.op == "czero.eqz")]
        elif choice := self._choice(instruction):
            condition, if_set, if_clear = choice
            change = self._once("and", self._once("xor", if_set, if_clear), self._mask(condition, True))
            op, inputs = "xor", [change, if_clear]
        else:
            self.instructions.append(instruction)
            return
        self.instructions.append(MachineOp(op, instruction.outputs, inputs, None, self._place))

    def _choice(self, instruction: MachineOp) -> tuple[int, int, int] | None:
        """The condition and both values, if this joins the two halves of a select."""
        values = self._values
        if instruction.op != "or":
            return None
        only_here = [each for each in instruction.inputs if each in values.writer and values.reads[each] == 1]
        halves = {values.writer[each].op: values.writer[each].inputs for each in only_here}
        match halves:
            case {"czero.eqz": [if_set, condition], "czero.nez": [if_clear, same]} if same == condition:
                return condition, if_set, if_clear
        return None

    def _mask(self, condition: int, when_set: bool) -> int:
        """All ones where the condition is set, or where it is clear."""
        flag = condition if self._values.is_flag(condition) else self._once("sltu", ZERO, condition)
        return self._once("sub", ZERO, flag) if when_set else self._once("addi", flag, immediate=-1)

    def _once(self, op: str, *inputs: int, immediate: int | None = None) -> int:
        if (key := (op, inputs, immediate)) not in self._made:
            self._made[key] = self._function.compute(
                self.instructions, op, list(inputs), immediate, self._place
            )
        return self._made[key]
