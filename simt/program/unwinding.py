"""Works out from a function's instructions where its caller's frame is, and writes that as DWARF.

A debugger needs it for code that has no call frame information, and whose prologues it cannot read.
"""

import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from simt.program.program import Program
from simt.target.isa import Isa, Op
from simt.target.isa.ops import BRANCHES

_RA, _SP, _FP = 1, 2, 8
_KEPT = frozenset({_RA, 8, 9, *range(18, 28)})  # for the caller
_ADVANCE, _OFFSET, _RESTORE, _UNDEFINED, _DEFINE = (
    0x04,
    0x11,
    0xC0,
    0x07,
    0x12,
)  # DW_CFA_*, with signed offsets


@dataclass
class _Frame:
    """What is known before an instruction. Offsets are from the stack pointer at entry."""

    offsets: dict[int, int] = field(default_factory=lambda: {_SP: 0})  # of registers that point at the stack
    constants: dict[int, int] = field(default_factory=lambda: {0: 0})
    slots: dict[int, int] = field(default_factory=dict)  # where the caller's registers are saved
    untouched: frozenset[int] = _KEPT

    @property
    def base(self) -> int | None:
        return next((register for register in (_SP, _FP) if register in self.offsets), None)

    @property
    def knows_caller(self) -> bool:
        return self.base is not None and (_RA in self.untouched or _RA in self.slots)

    def after(self, micro_op: Any) -> "_Frame":
        op, rd, rs1, rs2, immediate = (int(micro_op[name]) for name in ("op", "rd", "rs1", "rs2", "imm"))
        offsets, constants, slots = dict(self.offsets), dict(self.constants), dict(self.slots)
        if op == Op.SW and rs2 in self.untouched and rs1 in offsets:
            slots.setdefault(rs2, offsets[rs1] + immediate)
        if rd == 0:
            return _Frame(offsets, constants, slots, self.untouched)
        untouched = self.untouched - {rd}
        if op == Op.LW and rs1 in offsets and slots.get(rd) == offsets[rs1] + immediate:
            untouched |= {rd}
        step = immediate if micro_op["use_imm"] else constants.get(rs2)
        for known, before in ((offsets, self.offsets), (constants, self.constants)):
            known.pop(rd, None)
            if op in (Op.ADD, Op.SUB) and rs1 in before and step is not None:
                known[rd] = before[rs1] + (step if op == Op.ADD else -step)
        if op == Op.LUI:
            constants[rd] = immediate
        return _Frame(offsets, constants, slots, untouched)

    def common(self, other: "_Frame") -> "_Frame":
        pairs = (self.offsets, other.offsets), (self.constants, other.constants), (self.slots, other.slots)
        offsets, constants, slots = (dict(a.items() & b.items()) for a, b in pairs)
        return _Frame(offsets, constants, slots, self.untouched & other.untouched)


def _frames(micro_ops: Any, step: int) -> dict[int, _Frame]:
    """By the index of each instruction that the entry leads to."""
    frames, waiting = {0: _Frame()}, [0]
    while waiting:
        index = waiting.pop()
        micro_op = micro_ops[index]
        op, after = int(micro_op["op"]), frames[index].after(micro_op)
        leaves = op in (Op.JAL, Op.JALR) and micro_op["rd"] == 0
        following = [] if leaves else [index + 1]
        if op in BRANCHES or (leaves and op == Op.JAL):
            following.append(index + int(micro_op["imm"]) // step)
        for each in following:
            merged = after.common(frames.get(each, after))
            if 0 <= each < len(micro_ops) and merged != frames.get(each):
                frames[each] = merged
                waiting.append(each)
    return frames


def _leb(value: int) -> bytes:
    """Signed LEB128, at a length that holds any 32-bit number."""
    return bytes(value >> shift & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7))


def _rules(frame: _Frame | None) -> bytes:
    if frame is None or frame.base is None:
        return bytes([_UNDEFINED, _RA])
    rules = bytes([_DEFINE, frame.base]) + _leb(-frame.offsets[frame.base])
    for register in sorted(_KEPT):
        if register in frame.slots:  # first, since a call's own rules hold while the callee runs
            rules += bytes([_OFFSET, register]) + _leb(frame.slots[register])
        elif register in frame.untouched:
            rules += bytes([_RESTORE | register])
        else:
            rules += bytes([_UNDEFINED, register])
    return rules


def _table(micro_ops: Any, step: int) -> Iterator[bytes]:
    frames = _frames(micro_ops, step)
    # A frame must be the same one to a debugger all through its function, so it has a caller always or never.
    if not all(frame.knows_caller for frame in frames.values()):
        frames = {}
    last, since = b"", 0
    for index in range(len(micro_ops)):
        if (rules := _rules(frames.get(index))) != last:
            yield struct.pack("<BI", _ADVANCE, (index - since) * step) + rules
            last, since = rules, index


def _entry(content: bytes) -> bytes:
    content += bytes(-len(content) % 4)
    return struct.pack("<I", len(content)) + content


def call_frames(program: Program, isa: Isa, described: Container[int], offset: int) -> bytes:
    """Entries to put at `offset` in .debug_frame, for each function whose address is not in `described`."""
    # Version 1, no augmentation, offsets in bytes, and at first the frame is at sp and all else is as it was.
    same = b"".join(bytes([0x08, register]) for register in sorted(_KEPT))
    entries = [_entry(struct.pack("<i5B", -1, 1, 0, 1, 1, _RA) + bytes([_DEFINE, _SP, 0]) + same)]
    functions = {symbol.address: symbol.size for _, symbol in program.labels if symbol.is_function}
    for address, size in functions.items():
        segment = next((each for each in program.segments if address in each), None)
        if segment and address not in described:
            start = address - segment.address
            if len(micro_ops := isa.decode(segment.data[start : start + size])):
                table = b"".join(_table(micro_ops, isa.instruction_bytes))
                entries.append(_entry(struct.pack("<3I", offset, address, size) + table))
    return b"".join(entries)
