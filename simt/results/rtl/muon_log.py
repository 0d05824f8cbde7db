"""The `[ISSUE]` and `[WRITEBACK]` lines that Radiance's RTL prints with +verbose."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, lru_cache

from simt.results.rtl.text import TextLog
from simt.results.rtl.trace import Decode, Executed, Lanes, TracedStore, parse_word
from simt.support.errors import SimtError

_LIST = rb"\[((?:[0-9a-fA-FxXzZ]{8} ){1,32})\]"
_ISSUE = re.compile(
    rb" +clid= *\d+ cid= *\d+ wid= *(\d{1,2}) pc=([0-9a-f]{8}) inst=\w+ tmask=([01]{1,32}) rd= *(\d{1,3}) "
    rb"rs1= *\d+ rs1.data=%b rs2= *\d+ rs2.data=%b rs3=%b" % ((_LIST,) * 3)
)
_WRITEBACK = re.compile(rb".{0,400}? reg wb=([01]) rd= *(\d{1,3}) data=%b mask=([01]{1,32})\b" % _LIST)
_MOST_IN_FLIGHT = 4096


@lru_cache(maxsize=1 << 12)
def _lanes(text: bytes) -> Lanes:
    return [parse_word(entry) for entry in text.split()]


class MuonLog(TextLog):
    format = "muon-log"
    is_muon = True
    line = re.compile(
        rb"\[Muon c(\d{1,3})\.(\d{1,3}) @ *(\d{1,18})\] \[(ISSUE|WRITEBACK)\]((?:[^\n\[]++|\[(?!Muon))*+)"
    )

    def stores(self) -> Iterator[TracedStore]:
        cure = "run the RTL with +trace-db=FILE, and import that file"
        raise SimtError("Muon's text log has no stores in it", str(self.path), cure)

    def instructions(self, decode: Decode) -> Iterator[Executed]:
        writes = cache(lambda pc: decode(pc)["rd"] != 0)
        warps: defaultdict[tuple[int, int, int], deque[tuple[Executed, int]]] = defaultdict(deque)
        # By core and physical register: its writer, and the lanes that have come.
        awaited: dict[tuple[int, int, int], tuple[Executed, dict[int, int]]] = {}
        for match in self._matches():
            cluster, core, cycle = int(match[1]), int(match[2]), int(match[3])
            is_issue = match[4] == b"ISSUE"
            fields = (_ISSUE if is_issue else _WRITEBACK).match(match[5])
            if not fields or not self._has_all_lanes(fields, *((3, 5, 6, 7) if is_issue else (4, 3))):
                self._reject(match)
            elif is_issue:
                self.instruction_count += 1
                warp, pc, register = int(fields[1]), int(fields[2], 16), int(fields[4])
                executed = Executed(
                    cluster, core, warp, cycle, self._line_at(match.start()), pc, int(fields[3], 2)
                )
                executed.operands = _lanes(fields[5]), _lanes(fields[6]), _lanes(fields[7])
                if writes(pc):
                    awaited[cluster, core, register] = executed, {}
                (queue := warps[cluster, core, warp]).append((executed, register))
                while queue and (
                    len(queue) > _MOST_IN_FLIGHT or queue[0][0].result or not writes(queue[0][0].pc)
                ):
                    yield queue.popleft()[0]
            elif fields[1] == b"1" and (key := (cluster, core, int(fields[2]))) in awaited:
                (writer, words), mask = awaited[key], int(fields[4], 2)
                words.update((lane, word) for lane, word in enumerate(_lanes(fields[3])) if mask >> lane & 1)
                if (come := sum(1 << lane for lane in words)) & writer.mask == writer.mask:
                    writer.result = [words.get(lane, 0) for lane in range(self.lanes)]
                    writer.restated = (writer.pc, come) if come != writer.mask else None
                    del awaited[key]
        for queue in warps.values():
            yield from (executed for executed, _ in queue)

    def _has_all_lanes(self, fields: re.Match[bytes], mask: int, *lists: int) -> bool:
        self.lanes = self.lanes or len(fields[mask])
        return len(fields[mask]) == self.lanes and all(len(fields[n]) == 9 * self.lanes for n in lists)
