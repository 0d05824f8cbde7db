"""The text that Virgo's RTL prints: a line for each decode, issue, commit and memory request."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from simt.results.records.writers import UNKNOWN_PC, UNKNOWN_WARP
from simt.results.rtl.text import TextLog
from simt.results.rtl.trace import (
    WORD,
    Decode,
    Executed,
    LaneAccess,
    Lanes,
    TracedStore,
    parse_word,
    word_text,
)
from simt.target.addresses import SHARED_BASE

REPEATS_COUNTED = 1 << 12  # an instruction's number has 12 bits for the passes of its PC

_NUMBER = rb"0x([0-9a-fA-F]{1,8})"
_LIST = rb"\{([0-9a-fA-FxXzZ, ]{3,400})\}"
_HEAD = rb"wid= *(\d{1,2}), PC=" + _NUMBER
_UNIT = rb", ex=([^,]{0,20}), "
_MASK = rb"tmask=([01]{1,32}), wb=([01]), rd= *\d+, "
_DECODE = re.compile(_HEAD + rb", instr=" + _NUMBER + _UNIT + rb".{0,60}?" + _MASK)
_ISSUE = re.compile(
    _HEAD + _UNIT + rb"mod= *\w+, " + _MASK + b"rs1_data=%b, rs2_data=%b, rs3_data=%b" % ((_LIST,) * 3)
)
_COMMIT = re.compile(_HEAD + _UNIT + _MASK + rb"sop=([01]), eop=([01]), data=" + _LIST)
_STORE = re.compile(rb"valid=([01]{1,32}), addr=%b, byteen=%b, data=%b" % ((_LIST,) * 3))
_ENTERS, _LEAVES = b"lsu-memsched-core-req-wr", b"lsu-memsched-mem-req-wr"
_STORE_FIELDS = {b"decode": _DECODE, _ENTERS: _STORE, _LEAVES: _STORE}
_ALL_FIELDS = {**_STORE_FIELDS, b"issue": _ISSUE, b"commit": _COMMIT}
_WORDS = re.compile(rb"0x[0-9a-fA-FxXzZ]{1,8}(?:, 0x[0-9a-fA-FxXzZ]{1,8}){0,31}")
_UNITS = frozenset({b"ALU", b"LSU", b"FPU", b"SFU"})  # the tensor core's steps are not instructions

_IDLE = re.compile(rb"- core +(\d{1,4}) has no more active warps")
_CYCLES = re.compile(rb", Cycles: +(\d{1,18}),")
# What the RTL writes by other ways, and so in the middle of a line if both go to one file.
_INTRUDER = re.compile(rb"(?:TRACEWR |PERF: |-{16} core |={20}CORE )[^\n]*\n")
_BEGIN_MARKER, _END_MARKER = 0xBE90A013, 0xE0D0A013
_OPERATION, _TMC, _ECALL = 0x707F, 0x0B, 0x73
_WARPS = 8
_SETTLED, _MOST_IN_FLIGHT = 32, 4096  # a warp's instructions after which one has had all its lines
_QUEUED_STORES = 256
_MOST_PLACES = 1 << 19


@lru_cache(maxsize=1 << 12)
def _lanes(text: bytes, count: int) -> Lanes:
    entries = text.split(b", ")
    if len(entries) != count or not _WORDS.fullmatch(text):
        raise ValueError(text)
    entries.reverse()
    try:
        return [int(entry, 16) for entry in entries]
    except ValueError:
        return [parse_word(entry[2:]) for entry in entries]


def _stored_lanes(fields: re.Match[bytes]) -> list[LaneAccess]:
    valid, count = int(fields[1], 2), len(fields[1])
    lists = zip(_lanes(fields[2], count), _lanes(fields[3], count), _lanes(fields[4], count), strict=True)
    lanes = [
        (lane, address << 2, enables, word)
        for lane, (address, enables, word) in enumerate(lists)
        if valid >> lane & 1
    ]
    if not all(0 <= address <= WORD and 0 <= enables < 16 for _, address, enables, _ in lanes):
        raise ValueError(fields[0])
    return lanes


def _in_effect_order(lanes: list[LaneAccess]) -> list[LaneAccess]:
    """Of lanes with one word, the lowest wins in global memory. A bank serves its own lane first."""
    if lanes[0][1] < SHARED_BASE:
        return lanes[::-1]
    return sorted(lanes, key=lambda each: (each[1] >> 2 ^ each[0]) % 8 != 0)


@dataclass(slots=True)
class _InFlight:
    executed: Executed
    number: int
    is_issued: bool = False
    is_done: bool = False
    committed: int | None = None  # the lanes so far, once the first part was seen
    result: Lanes | None = None


def _insert(queue: deque[_InFlight], flying: _InFlight, *, is_late: bool = False) -> None:
    """For want of its decode. Those decoded since then follow it in memory, as a branch holds its warp."""
    place, pc = len(queue), flying.executed.pc
    while place and 0 < queue[place - 1].executed.pc - pc < 4 * _SETTLED:
        if queue[place - 1].is_issued and not is_late:
            break
        place -= 1
    queue.insert(place, flying)


class VirgoLog(TextLog):
    format = "virgo-log"
    is_muon = False
    line = re.compile(
        rb": core(\d{1,4})-(decode|issue|commit|lsu-[a-z-]{1,30}): ([^\n#:]*+)(?:#(\d{1,20})\))?"
    )

    def _lines(
        self, wanted: Mapping[bytes, re.Pattern[bytes]]
    ) -> Iterator[tuple[re.Match[bytes], re.Match[bytes]]]:
        """Each sound line of the wanted kinds, and its fields."""
        self._running: dict[tuple[int, int], int] = {}  # the warps, and where in this piece each last decoded
        self._decoded_at: dict[int, int] = {}  # the same for cores, until they say that they are idle
        begun, has_exited = set(), False
        self._counted_cycles = 0
        for match in self._matches():
            self._last = match
            if pattern := wanted.get(match[2]):
                sound = match if match[4] else self._mended(match)
                if sound and sound[4] and (fields := pattern.match(sound[3])):
                    if pattern is _DECODE:
                        warp, word = (int(match[1]), int(fields[1])), int(fields[3], 16)
                        self._running[warp] = self._decoded_at[warp[0]] = match.start()
                        if int(sound[4]) == _WARPS * warp[0] << 16:  # the first of warp 0
                            begun.add(warp[0])
                        if word & _OPERATION == _TMC:  # perhaps its last
                            del self._running[warp]
                        has_exited |= word == _ECALL
                    yield sound, fields
                else:
                    self._reject(match)
            elif not match[4] and not self._mended(match):
                self._reject(match)
        if self._running and not (self.cut or has_exited):
            self.cut = f"core {min(self._running)[0]} is still running at its end"
        self.whole_cores = set() if self.damaged or has_exited else begun - self._decoded_at.keys()
        self.cycles = self._counted_cycles if self._counted_cycles and not self.cut else self.cycles

    def _mended(self, match: re.Match[bytes]) -> re.Match[bytes] | None:
        mended = self.line.match(_INTRUDER.sub(b"", self._text[match.start() : match.end() + 4096]))
        return mended if mended and mended[4] else None

    def _time(self) -> int:
        """Of the current line, in nanoseconds."""
        end = self._last.start()
        before = self._last.string[max(end - 15, 0) : end]
        return int(before[len(before.rstrip(b"0123456789")) :] or 0)

    def _cycle(self) -> int:
        return (4 * self._time() + 2) // 10  # 2.5 ns, and times are printed without their fractions

    def _read_other_lines(self, text: bytes) -> None:
        idle_at = {int(idle[1]): idle.end() for idle in _IDLE.finditer(text)}
        self._running = {warp: -1 for warp, at in self._running.items() if idle_at.get(warp[0], -1) <= at}
        self._decoded_at = {core: -1 for core, at in self._decoded_at.items() if idle_at.get(core, -1) <= at}
        if self._last.string is text:
            self.cycles, self._counted_cycles = max(self.cycles, self._cycle()), 0
        after = self._last.end() if self._last.string is text else 0
        self._counted_cycles = max([self._counted_cycles, *map(int, _CYCLES.findall(text, after))])

    def stores(self) -> Iterator[TracedStore]:
        places: dict[tuple[int, int], tuple[int, int]] = {}
        queued: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=_QUEUED_STORES))
        begun = None
        for match, fields in self._lines(_STORE_FIELDS):
            core, number = int(match[1]), int(match[4])
            if fields.re is _DECODE:
                self.instruction_count += 1
                if len(places) < _MOST_PLACES:
                    places[core, number & WORD] = int(fields[1]), int(fields[2], 16)
                if (word := int(fields[3], 16)) == _BEGIN_MARKER and begun is None:
                    begun = self._time()
                elif word == _END_MARKER and begun is not None:
                    self.marked_cycles = 2 * (self._time() - begun) // 5
                continue
            if match[2] == _LEAVES:
                if number in queued[core]:
                    continue
                queued[core].clear()  # its first line is lost, so those behind it must take effect again
            try:
                lanes = _stored_lanes(fields)
            except ValueError:
                self.damaged += 1
                continue
            if match[2] == _ENTERS:
                queued[core].appendleft(number)
            if lanes and lanes[0][1] != 0:  # a fence shows as a store to word 0
                self.store_count += 1
                warp = (number >> 16 & 0xFFFF) - _WARPS * core
                guess = warp if 0 <= warp < _WARPS else UNKNOWN_WARP, UNKNOWN_PC
                place = places.get((core, number & WORD), guess)
                yield TracedStore(self._cycle(), 0, core, _in_effect_order(lanes), *place)

    def instructions(self, decode: Decode) -> Iterator[Executed]:
        warps: defaultdict[tuple[int, int], deque[_InFlight]] = defaultdict(deque)
        by_number: dict[tuple[int, int], _InFlight] = {}
        for match, fields in self._lines(_ALL_FIELDS):
            key = core, number = int(match[1]), int(match[4])
            flying = by_number.get(key)
            try:
                if fields.re is _DECODE:
                    by_number[key] = flying = self._begin(core, number, fields, fields[5])
                    flying.executed.word = int(fields[3], 16)
                    flying.is_issued = flying.is_done = fields[4] not in _UNITS
                    warps[core, flying.executed.warp].append(flying)
                elif fields.re is _STORE:
                    self.store_count += 1
                    if flying:
                        flying.executed.accesses += _stored_lanes(fields)
                    elif match[2] == _ENTERS and (lanes := _stored_lanes(fields)) and lanes[0][1] != 0:
                        self.stray_store = self.stray_store or (
                            f"lane {lanes[0][0]} of core {core} stores {word_text(lanes[0][3])} to "
                            f"{lanes[0][1]:#x} in cycle {self._cycle():,}"
                        )
                    continue
                elif fields[3] not in _UNITS:
                    continue
                elif fields.re is _COMMIT:
                    if flying is None and self.damaged and (queue := warps[core, int(fields[1])]):
                        by_number[key] = flying = self._begin(core, number, fields, fields[4])
                        _insert(queue, flying, is_late=True)
                    if flying:
                        self._commit(flying, fields)
                    continue
                else:
                    if flying is None:  # the log lacks its decode
                        by_number[key] = flying = self._begin(core, number, fields, fields[4])
                        _insert(warps[core, flying.executed.warp], flying)
                    self._issue(flying, fields)
            except ValueError:
                self.damaged += 1
                continue
            queue = warps[core, flying.executed.warp]
            while len(queue) > (_SETTLED if queue[0].is_done else _MOST_IN_FLIGHT):
                oldest = queue.popleft()
                if by_number.get((core, oldest.number)) is oldest:
                    del by_number[core, oldest.number]
                yield oldest.executed
        for queue in warps.values():
            yield from (flying.executed for flying in queue)

    def _begin(self, core: int, number: int, fields: re.Match[bytes], mask: bytes) -> _InFlight:
        self.instruction_count += 1
        self.lanes = self.lanes or len(mask)
        line = self._line_at(self._last.start())
        executed = Executed(0, core, int(fields[1]), self._cycle(), line, int(fields[2], 16), int(mask, 2))
        if number & 0xFFFF or number >> 32:
            executed.passes = number >> 32
        return _InFlight(executed, number)

    def _issue(self, flying: _InFlight, fields: re.Match[bytes]) -> None:
        executed, count = flying.executed, self.lanes
        flying.is_issued, executed.cycle = True, self._cycle()
        if (stated := (int(fields[2], 16), int(fields[4], 2))) != (executed.pc, executed.mask):
            executed.restated = stated
        executed.operands = _lanes(fields[6], count), _lanes(fields[7], count), _lanes(fields[8], count)

    def _commit(self, flying: _InFlight, fields: re.Match[bytes]) -> None:
        executed, mask, words = flying.executed, int(fields[4], 2), _lanes(fields[8], self.lanes)
        if (pc := int(fields[2], 16)) != executed.pc:
            executed.restated = pc, executed.mask
        if fields[6] == b"1":
            flying.committed, flying.result = mask, words
        elif flying.committed is not None and flying.result is not None:
            flying.committed |= mask
            flying.result = [words[n] if mask >> n & 1 else word for n, word in enumerate(flying.result)]
        if fields[7] == b"1":
            flying.is_issued = flying.is_done = True
            if flying.committed == executed.mask:
                executed.result = flying.result if fields[5] == b"1" else None
            elif flying.committed is not None and not self.damaged:
                executed.restated = pc, flying.committed
