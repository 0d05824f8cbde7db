"""Compares one warp's operands, results and accesses with the trace's."""

from functools import cache

import numpy as np

from simt.engine.host.following.differences import Mismatch
from simt.engine.host.following.steps import Decoded
from simt.engine.host.observer import Parts
from simt.engine.host.places import set_bits
from simt.engine.native.layout import as_numpy
from simt.engine.state.machine import Core, Warp
from simt.engine.state.memory import PAGE_BYTES
from simt.results.rtl.trace import BYTE_MASKS, WORD, Executed, Lanes, known_bytes, word_text
from simt.target.addresses import SHARED_BASE

lanes_in = cache(set_bits)


class WarpValues:
    """Where simt cannot know a value, it takes the trace's, and so all that follows from it is compared."""

    def __init__(self, parts: Parts, core: Core, warp: Warp, unknown_words: set[int]) -> None:
        self._machine = machine = parts.machine
        self._memory, self._core, self._warp = parts.memory, core.index, warp
        self._names = parts.decoder.isa.registers
        self._stride, self._lanes = machine.stride, machine.lanes
        self.words = (
            as_numpy(warp.registers, np.uint32, len(self._names) * self._stride).data.cast("B").cast("I")
        )
        # For each register, the lanes that were never written; and those whose value is yet to be learnt.
        self.junk = [0] + [machine.all_lanes] * (len(self._names) - 1)
        self.unknown = [0] * len(self._names)
        self.pinned: dict[int, tuple[Lanes, int]] = {}  # results and masks that the pipeline writes again
        self._unknown_words = unknown_words  # of memory, where such a value was stored

    def read(self, register: int) -> Lanes:
        start = register * self._stride
        return self.words[start : start + self._lanes].tolist()

    def addresses(self, step: Decoded, mask: int) -> dict[int, int]:
        bases = self.read(step.base)
        return {lane: bases[lane] + step.offset & WORD for lane in lanes_in(mask)}

    def check_operands(self, step: Decoded, executed: Executed) -> int:
        """Returns the lanes in which the instruction works on a value that neither side knows."""
        mask, unknown = executed.mask, 0
        for place, register in step.sources:
            if pin := self.pinned.pop(register, None):
                self.reconcile(register, *pin, pin[1], "result")
            free = (self.junk[register] | self.unknown[register]) & mask
            if free and self._machine.is_muon and not self._warp.has_register[register]:
                free = 0  # until it takes a physical register, it reads as zero
            if (theirs := executed.operands[place]) is not None:
                free = self.reconcile(register, theirs, mask, free, "operand")
            unknown |= free
        return unknown

    def reconcile(self, register: int, theirs: Lanes, mask: int, free: int, what: str) -> int:
        """`free` lanes take the trace's value, and the others must have it. Returns those still unknown."""
        unknown, ours = 0, self.read(register)
        if ours != theirs:
            for lane in lanes_in(mask):
                if ours[lane] == theirs[lane]:
                    continue
                if not free >> lane & 1:
                    subject = f"the {what} {'in ' * (what == 'result')}{self._names[register]}"
                    raise Mismatch(what, subject, word_text(ours[lane]), word_text(theirs[lane]), lane)
                if theirs[lane] < 0:
                    unknown |= 1 << lane
                else:
                    self.words[register * self._stride + lane] = theirs[lane]
        if free:
            self.unknown[register] &= ~mask | unknown
        return unknown

    def note_write(self, register: int, mask: int, unknown: int) -> None:
        self.pinned.pop(register, None)
        self.junk[register] &= ~mask
        self.unknown[register] = self.unknown[register] & ~mask | unknown

    def junk_loaded(self, addresses: dict[int, int], theirs: Lanes) -> int:
        """Shared memory starts as junk. Global memory that only the RTL was given is a real difference."""
        return sum(
            1 << lane
            for lane, address in addresses.items()
            if address & ~3 in self._unknown_words
            or ((address >= SHARED_BASE or theirs[lane] < 0) and not self.is_written(address))
        )

    def is_written(self, address: int) -> bool:
        page = self._memory.page_seen_by(self._core, address)
        return bool(page.written[address % PAGE_BYTES >> 2] >> (address & 3) & 1)

    def check_accesses(
        self, step: Decoded, executed: Executed, addresses: dict[int, int], unknown: int
    ) -> int:
        """Before a load or store. Returns the lanes that the trace does not show."""
        values = self.read(step.sources[1][1]) if step.is_store else None
        what, missing = "store" if step.is_store else "load", executed.mask
        for lane, address, enables, word in executed.accesses:
            if lane not in addresses:
                raise Mismatch(what, f"the {what}", "none", _access_text(address, enables, word), lane)
            missing &= ~(1 << lane)
            byte = addresses[lane] & 3
            ours = addresses[lane] - byte, (1 << step.size) - 1 << byte & 15
            our_word = values[lane] << 8 * byte & WORD if values else word
            is_same = known_bytes(enables, word)[0] == enables and not (
                (our_word ^ known_bytes(enables, word)[1]) & BYTE_MASKS[enables]
            )
            if ours != (address, enables) or not (is_same or unknown >> lane & 1):
                texts = _access_text(*ours, our_word), _access_text(address, enables, word)
                raise Mismatch(what, f"the {what}", *texts, lane)
        if step.is_store and (unknown or self._unknown_words):
            for lane, address in addresses.items():
                if unknown >> lane & 1:
                    self._unknown_words.add(address & ~3)
                elif step.size == 4:
                    self._unknown_words.discard(address)
        is_one_request = not self._machine.is_muon and 0 in addresses and len(set(addresses.values())) == 1
        return missing & 1 if is_one_request else missing

    def missing_store(self, step: Decoded, addresses: dict[int, int], lane: int) -> Mismatch:
        address, word = addresses[lane], self.read(step.sources[1][1])[lane]
        byte = address & 3
        ours = _access_text(address - byte, (1 << step.size) - 1 << byte & 15, word << 8 * byte & WORD)
        return Mismatch("store", "the store", ours, "none", lane)


def _access_text(address: int, enables: int, word: int) -> str:
    """Such as `0x3fc0.... at 0xe2000000`, with dots for the bytes that are left alone."""
    digits = word_text(word)[2:]
    shown = "".join(digits[6 - 2 * byte :][:2] if enables >> byte & 1 else ".." for byte in (3, 2, 1, 0))
    return f"0x{shown} at {address:#010x}"
