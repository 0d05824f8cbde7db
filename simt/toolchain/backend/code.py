"""Functions as blocks of RISC-V instructions, on as many registers as they like."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from simt.toolchain.backend.places import Origin

ZERO, RA, SP, FRAME_POINTER, A0 = 0, 1, 2, 8, 10
FIRST_FLOAT = 32  # where a core has float registers
VIRTUAL = 256  # registers from here on are not the machine's

REGISTER_OPS = frozenset(
    {"add", "sub", "sll", "slt", "sltu", "xor", "srl", "sra", "or", "and", "czero.eqz", "czero.nez"}
    | {"mul", "mulh", "mulhu", "mulhsu", "div", "divu", "rem", "remu"}
)
IMMEDIATE_OPS = frozenset({"addi", "slti", "sltiu", "xori", "ori", "andi", "slli", "srli", "srai"})
LOADS = frozenset({"lb", "lh", "lw", "lbu", "lhu", "flw"})
STORES = frozenset({"sb", "sh", "sw", "fsw"})
OPPOSITE_BRANCH = {"beq": "bne", "bne": "beq", "blt": "bge", "bge": "blt", "bltu": "bgeu", "bgeu": "bltu"}


@dataclass(frozen=True)
class StackOffset:
    """An offset into an object on the stack. It becomes a number when the frame is laid out."""

    name: str
    offset: int = 0


Immediate = int | str | StackOffset  # a string is an expression for the assembler


@dataclass(frozen=True)
class StackObject:
    size: int
    alignment: int
    from_caller: int | None = None  # the offset from the caller's sp, where the ABI sets it


@dataclass(frozen=True)
class Assembly:
    """Text in which `{o[N]}` stands for an output and `{i[N]}` for an input."""

    text: str
    early: tuple[int, ...] = ()  # outputs that are written before every input is read
    tied: tuple[tuple[int, int], ...] = ()  # an output and an input that share a register


@dataclass(eq=False, slots=True)
class MachineOp:
    """`op` is a mnemonic, or one of: phi, asm, call, ret, mask (reads the thread mask), tmc and join.

    A block's branch may also be split, pred or pred_n: that instruction, and then `bnez` on its predicate.
    They are one here, so that nothing can come between the two.
    """

    op: str
    outputs: list[int]
    inputs: list[int]
    immediate: Immediate | None = None
    place: Origin | None = None
    is_shared: bool = False  # of a load or store
    assembly: Assembly | None = None
    sources: list[BasicBlock] | None = None  # of a phi, one for each input


@dataclass(eq=False, slots=True)
class BasicBlock:
    number: int
    instructions: list[MachineOp]
    successors: list[BasicBlock]  # with a branch: where it goes if taken, then where if not
    branch: MachineOp | None = None
    diverges: bool = False  # the active lanes may disagree at the branch
    predecessors: list[BasicBlock] = field(default_factory=list)

    @property
    def with_branch(self) -> list[MachineOp]:
        return [*self.instructions, self.branch] if self.branch else self.instructions


@dataclass(eq=False)
class MachineFunction:
    name: str
    serial: int  # in its module
    place: Origin | None
    blocks: list[BasicBlock] = field(default_factory=list)  # the entry first
    floats: set[int] = field(default_factory=set)  # the virtual registers that need a float register
    unspillable: set[int] = field(default_factory=set)
    objects: dict[str, StackObject] = field(default_factory=dict)
    outgoing_bytes: int = 0  # of arguments that calls take on the stack
    moves_sp: bool = False  # it has an array of variable length
    constants: dict[str, str] = field(default_factory=dict)  # a data directive for each label
    last_register: int = VIRTUAL

    def new_register(self, like: int = ZERO) -> int:
        self.last_register += 1
        if like in self.floats:
            self.floats.add(self.last_register)
        return self.last_register

    def new_block(
        self, instructions: Iterable[MachineOp] = (), successors: Iterable[BasicBlock] = ()
    ) -> BasicBlock:
        self.blocks.append(BasicBlock(len(self.blocks), list(instructions), list(successors)))
        return self.blocks[-1]

    def compute(
        self,
        into: list[MachineOp],
        op: str,
        inputs: list[int],
        immediate: Immediate | None = None,
        place: Origin | None = None,
    ) -> int:
        """Appends an instruction to `into`, and returns the new register that holds its result."""
        into.append(MachineOp(op, [self.new_register()], inputs, immediate, place))
        return into[-1].outputs[0]


def wrap(number: int) -> int:
    """As a signed 32-bit number."""
    return (number + 2**31) % 2**32 - 2**31
