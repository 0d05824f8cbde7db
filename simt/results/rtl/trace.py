"""What an RTL trace holds, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from simt.results.records.writers import UNKNOWN_PC, UNKNOWN_WARP
from simt.support.errors import SimtError
from simt.target.isa.ops import Op

ACCESS_BYTES = {Op.LB: 1, Op.LBU: 1, Op.SB: 1, Op.LH: 2, Op.LHU: 2, Op.SH: 2, Op.LW: 4, Op.SW: 4}
WORD = 0xFFFFFFFF
BYTE_MASKS = [sum(0xFF << 8 * byte for byte in range(4) if enables >> byte & 1) for enables in range(16)]

# A word for each lane, from lane 0. One with unknown digits is negative: see `parse_word`.
Lanes: TypeAlias = list[int]
# A lane, the address of a word, a bit for each byte of it that is accessed, and the word.
LaneAccess: TypeAlias = tuple[int, int, int, int]
# From a PC to a `MICRO_OP` record.
Decode: TypeAlias = Callable[[int], Any]

_UNKNOWN_AS_ZERO = bytes.maketrans(b"xXzZ", b"0000")
_UNKNOWN_AS_ONES = bytes.maketrans(b"xXzZ0123456789abcdefABCDEF", b"ffff" + b"0" * 22)


def parse_word(digits: bytes) -> int:
    """Hexadecimal. With an `x` or `z`, it is the complement of the word and, above it, its unknown bits."""
    known = digits.translate(_UNKNOWN_AS_ZERO)
    if known == digits:
        return int(digits, 16)
    whole = digits.rjust(8, b"x" if digits[:1] in b"xz" else b"0")  # a leading x stands for all above it
    return ~(int(whole.translate(_UNKNOWN_AS_ONES), 16) << 32 | int(known, 16))


def known_bytes(enables: int, word: int) -> tuple[int, int]:
    """Those of the enabled bytes that have no unknown digit, and the word with zeros for such digits."""
    if word >= 0:
        return enables, word
    unknown = sum(1 << byte for byte in range(4) if ~word >> 32 + 8 * byte & 0xFF)
    return enables & ~unknown, ~word & WORD


def word_text(word: int) -> str:
    if word >= 0:
        return f"{word:#010x}"
    digits = zip(f"{~word & WORD:08x}", f"{~word >> 32:08x}", strict=True)
    return "0x" + "".join(digit if unknown == "0" else "x" for digit, unknown in digits)


class TracedStore(NamedTuple):
    cycle: int
    cluster: int
    core: int
    lanes: list[LaneAccess]  # in the order in which they take effect
    warp: int = UNKNOWN_WARP
    pc: int = UNKNOWN_PC


@dataclass(slots=True)
class Executed:
    """One instruction of one warp. What the trace does not have is None."""

    cluster: int
    core: int
    warp: int
    cycle: int  # of its issue
    position: int  # its first line, or its row
    pc: int
    mask: int
    word: int | None = None
    operands: tuple[Lanes | None, ...] = (None, None, None)
    result: Lanes | None = None
    accesses: list[LaneAccess] = field(default_factory=list)
    restated: tuple[int, int] | None = None  # the PC and mask, if a later line gives others
    passes: int | None = None  # how often the warp ran this PC before, unless it is the warp's very first


class RtlTrace(ABC):
    """One pass reads either its stores or its instructions, and fills in the counts."""

    format: str
    is_muon: bool  # then a core's number is that in its cluster, and instructions are in the order of issue
    position_name = "line"
    has_results = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lanes = 0
        self.store_count = 0
        self.instruction_count = 0
        self.skipped = 0
        self.damaged = 0
        self.cut = ""  # how it is known to have been cut short
        self.stray_store: str | None = None  # the first that no instruction accounts for
        self.whole_cores: set[int] = (
            set()
        )  # those known to be there from their first instruction to their last
        self.cycles = 0
        self.marked_cycles: int | None = None

    @abstractmethod
    def stores(self) -> Iterator[TracedStore]:
        """In the order in which they were sent."""

    @abstractmethod
    def instructions(self, decode: Decode) -> Iterator[Executed]:
        """In order within each warp."""

    def notes(self) -> list[dict[str, Any]]:
        name, unit, texts = self.path.name, self.position_name, []
        if self.cut:
            texts.append(f"{name} is cut short, and was read as far as it goes: {self.cut}")
        if self.damaged:
            texts.append(f"skipped {counted(self.damaged, f'damaged trace {unit}')} of {name}")
        return [{"kind": "trace", "message": text} for text in texts]

    def facts(self) -> dict[str, Any]:
        """For run.json."""
        return {
            "file": self.path.name,
            "format": self.format,
            "skipped_lines": self.skipped,
            "damaged": self.damaged,
            "cut_short": bool(self.cut),
        }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def no_trace(path: Path, why: str = "") -> SimtError:
    cure = "give the standard output of Virgo's RTL, or the file that Radiance's wrote for +trace-db=FILE"
    return SimtError("this file has no RTL trace in it" + (why and f": {why}"), str(path), cure)


def loaded_value(op: Op, data: int) -> int:
    """What a load leaves in its register, given the bytes from its address on."""
    bits = 8 * ACCESS_BYTES[op]
    sign = (op in (Op.LB, Op.LH)) << bits - 1
    return (data % (1 << bits) ^ sign) - sign & WORD
