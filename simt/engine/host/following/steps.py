"""What following needs to know of the instruction at each PC."""

from dataclasses import dataclass
from enum import Enum, auto

from simt.engine.host.observer import Parts
from simt.program.polling import PollFinder
from simt.results.rtl.trace import ACCESS_BYTES
from simt.target.addresses import SHARED_BASE
from simt.target.isa.choices import CSR_COUNT, CsrRole
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, Kind, Op, OpGroup

_COUNTER_NUMBERS = (range(0xB00, 0xBA0), range(0xC00, 0xCA0))
_FRAME_REGISTERS = (2, 8)
_LONGEST_TEST = 32
_TWO_SOURCES = (OpGroup.INTEGER, OpGroup.DIVIDE, OpGroup.BRANCH, OpGroup.STORE)
_LASTING = (Op.BAR, Op.TMC, Op.WSPAWN, Op.TOHOST, Op.HMMA, Op.WGMMA, Op.ECALL, Op.EBREAK, Op.ILLEGAL)


class Timed(Enum):
    """How a result depends on time."""

    COUNTER = auto()
    WORK_LEFT = auto()  # a matrix unit's status, which falls to zero
    WARPS_LEFT = auto()
    FLAG = auto()  # a word of memory that is polled


_TIMED_ROLES: dict[int, Timed] = {CsrRole.GEMMINI: Timed.WORK_LEFT, CsrRole.WARP_MASK: Timed.WARPS_LEFT}


@dataclass(frozen=True, slots=True)
class Decoded:
    pc: int
    word: int
    op: Op
    rd: int
    sources: tuple[tuple[int, int], ...]  # each operand's place, and its register
    base: int  # the register and
    offset: int  # the offset that give an access its address
    size: int  # of an access, or else 0
    is_store: bool
    holds_warp: bool
    timed: Timed | None

    def reads(self, register: int) -> bool:
        return register != 0 and any(register == source for _, source in self.sources)


class Steps(dict[int, Decoded]):
    def __init__(self, parts: Parts) -> None:
        self._decoder = decoder = parts.decoder
        self._roles = parts.machine.rules.csr_roles
        self._bytes = decoder.isa.instruction_bytes
        self._polls = PollFinder(decoder.micro_op_at, self._bytes, parts.program)

    def __missing__(self, pc: int) -> Decoded:
        one = self._decoder.micro_op_at(pc)
        op, registers = list(Op)[one["op"]], [int(one[name]) for name in ("rs1", "rs2", "rs3")]
        # A micro-op does not tell x0 from no operand.
        has_first = op.group in (*_TWO_SOURCES, OpGroup.LOAD) and op not in (Op.LUI, Op.AUIPC)
        has_second = has_first and op.group in _TWO_SOURCES and (op.kind == Kind.STORE or not one["use_imm"])
        has_first |= op in (Op.TMC, Op.BAR) or (op.kind == Kind.CSR and not one["use_imm"])
        has = (has_first, has_second, False)
        self[pc] = step = Decoded(
            pc,
            self._decoder.word_at(pc),
            op,
            int(one["rd"]),
            tuple((n, each) for n, each in enumerate(registers) if (each or has[n]) and op != Op.HMMA),
            registers[0],
            int(one["imm"]) + SHARED_BASE * int(one["variant"] == Variant.SHARED_SPACE),
            ACCESS_BYTES.get(op, 0),
            op.kind == Kind.STORE,
            op.kind in HOLDING_KINDS,
            self._timed(op, int(one["csr"]) % CSR_COUNT, pc),
        )
        return step

    def _timed(self, op: Op, csr: int, pc: int) -> Timed | None:
        if op.kind == Kind.LOAD:
            return Timed.FLAG if self._polls.classify(pc) else None
        if op.kind != Kind.CSR:
            return None
        if any(csr in numbers for numbers in _COUNTER_NUMBERS):
            return Timed.COUNTER
        return _TIMED_ROLES.get(self._roles[csr])

    def can_repeat(self, pc: int) -> bool:
        """Whether all from here to the next branch or jump can be undone by restoring the warp."""
        for at in range(pc, min(pc + _LONGEST_TEST * self._bytes, 1 << 32), self._bytes):
            step = self[at]
            if step.op in _LASTING or (step.is_store and step.base not in _FRAME_REGISTERS):
                return False
            if step.op.kind == Kind.CSR and (step.op == Op.CSRRW or step.sources or step.offset):
                return False
            if step.op.kind == Kind.BRANCH:
                return True
        return False
