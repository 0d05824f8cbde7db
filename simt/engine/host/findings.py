"""Puts reports of the sanitizer and the watch for defects into words, once for each pair of places."""

import re
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from simt.engine.host.declared import ArrayMap, DeclaredArray
from simt.engine.host.muon_wording import MUON_FINDINGS
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import Topic
from simt.program import Program
from simt.program.program import is_in_sdk
from simt.support.errors import explain
from simt.target.addresses import SHARED_BASE, STACK_STRIDE
from simt.target.isa.rules import Rules

MOST_REPORTS = 200
_NEAR_INSTRUCTIONS = 16
_LISTED_PAIRS = 8


class Wording(NamedTuple):
    kind: str
    cause: str
    cure: str


_BLOCKS_APART = "give each block its own elements, add with grid_sum(), or use grid_barrier()"
_OUT_OF_BOUNDS = Wording("out-of-bounds", "{access} of {where}", "check the index and the array's size")
_FINDINGS = {
    Topic.RACE: Wording("race", "nothing orders a {earlier} and a {access} of {where}", "{ordering}"),
    Topic.BLOCK_RACE: Wording(
        "race",
        "nothing orders a {earlier} and a {access} of {where}, which blocks that ran in turn have shared",
        f"a larger machine runs them at once: {_BLOCKS_APART}",
    ),
    Topic.ACCUMULATOR_RACE: Wording(
        "race",
        "nothing orders a {earlier} and a {access} of row {row} of Gemmini's accumulator",
        "{ordering}",
    ),
    Topic.REGISTER_RACE: Wording(
        "race",
        "nothing orders two warps' stores to a Gemmini unit's registers, so their commands can mix",
        "send a unit's commands from one thread, or put a barrier between the senders",
    ),
    Topic.UNINITIALIZED: Wording(
        "uninitialized",
        "read of {where}, which nothing has written",
        "shared memory starts with garbage on hardware: write it first",
    ),
    Topic.STALE_READ: Wording(
        "stale",
        "this core's L1 may hold a copy of {where} from before the write",
        "L1s are not coherent: pass the data through shared memory, or read nothing in its line beforehand",
    ),
    Topic.STALE_POLL: Wording(
        "stale",
        "this loop polls {where} in its core's L1, which a write from outside the core never reaches",
        "keep the flag in shared memory, or evict its line on each trip",
    ),
    Topic.LOST_BYTES: Wording(
        "lost-bytes",
        "lanes store different bytes of the word at {where}; the coalescer keeps only the lowest lane's",
        "pack the word in one lane, or store to shared memory",
    ),
    Topic.FENCE_THEN_BAR: Wording(
        "fence-then-bar",
        "a barrier does not wait for its warp's LSU, so this {access} of {where} can overtake the {earlier}",
        "before the barrier, put a fence and then a read of any CSR, as simt_barrier() does",
    ),
    Topic.STORE_IN_FLIGHT: Wording(
        "store-in-flight",
        "a store can still be queued in its L1 after a fence, so this {access} of {where} can overtake it",
        "after the fence, wait for a load that misses in each L1 bank that was written, or use shared memory",
    ),
    Topic.STORE_BEHIND_MISS: Wording(
        "store-behind-miss",
        "{where} is stored while its line is being fetched, so the L1 can hold other bytes for this read",
        "put a fence between the first load and the store, or use that load's value before the store",
    ),
    Topic.PRODUCT_BEFORE_LOADS: Wording(
        "product-before-loads",
        "a product does not wait for another loop's loads, and reads {where} before it is loaded",
        "wait until Gemmini is idle between the two loops",
    ),
    Topic.BESIDE_ARRAY: _OUT_OF_BOUNDS,
    Topic.OUTSIDE_ARRAY: _OUT_OF_BOUNDS,
    Topic.STACK_OVERFLOW: Wording(
        "stack-overflow",
        f"a thread has outgrown its {STACK_STRIDE:,} bytes of stack: {{access}} of {{where}}",
        "move large arrays off the stack, or recurse less deeply",
    ),
    Topic.BARRIER_TWICE: Wording(
        "divergent-barrier",
        "a warp arrives at a barrier on both sides of a split, and is counted twice",
        "move the barrier to after the join",
    ),
    Topic.BARRIER_IN_BRANCH: Wording(
        "divergent-barrier",
        "a warp arrives at a barrier with only the lanes of one side of a branch",
        "move the barrier out of the branch",
    ),
}
_NOTES = {
    Topic.RUNTIME_RACE: Wording(
        "start-up-race",
        "every core runs this runtime's start-up and exit code, with no barrier: they race on {where}",
        "it works while the cores stay nearly in step; simt's own runtime has no such race",
    ),
    Topic.LANE_CONFLICT: Wording(
        "lane-conflict",
        "lanes of one store write different values to {where}; which stays depends on the memory's path",
        "store from one lane",
    ),
    Topic.LANE_ORDER: Wording(
        "lane-order",
        "on the RTL, this read of {where} can overtake the write, if a global access holds up that lane",
        "put simt_fence() after the write",
    ),
    Topic.HALF_WARP_SPLIT: Wording(
        "half-warp-split",
        "this split parts the low lanes from the rest, which the RTL does not tell them, so their join fails",
        "use SIMT_IF or vx_split from simt's SDK, which make their own token",
    ),
    Topic.LOAD_TO_ZERO: Wording(
        "load-to-x0", "the RTL takes a load to x0 for a store of zero to {where}", "load to another register"
    ),
    Topic.REPEATED_COMMAND: Wording(
        "repeated-command",
        "this CSR write sends its command once for each part of the warp that has an active lane",
        "write it from one lane",
    ),
    Topic.WGMMA_ACCUMULATORS: Wording(
        "wgmma-accumulators",
        "the RTL reads this wgmma's accumulators from warp 0, and simt from the warp that issues it",
        "expect other values from the RTL, or issue it from warp 0",
    ),
}

_VORTEX_DEFECTS = _NOTES.keys() - {Topic.LANE_CONFLICT}

_MUON_FINDINGS = {**_FINDINGS, **{topic: Wording(*words) for topic, words in MUON_FINDINGS.items()}}

# The reports that begin with what brought a line into a cache or left it there, and what they call it.
FETCHES = {
    Topic.STALE_READ: "{} that caches the line",
    Topic.SKIPPED_LINE: "flush",
    Topic.STORE_BEHIND_MISS: "read that fetches the line",
}
_DEFECTS_OF_ORDER = {
    Topic.STALE_READ,
    Topic.STALE_POLL,
    Topic.FENCE_THEN_BAR,
    Topic.STORE_IN_FLIGHT,
    Topic.PRODUCT_BEFORE_LOADS,
    Topic.FALSE_SHARING,
    Topic.BARRIER_OVERTAKES,
}
_KINDS_OF_ORDER = {_MUON_FINDINGS[topic].kind for topic in _DEFECTS_OF_ORDER}
_MUON_ORDERING = (
    "a barrier waits for no access: put fence.s before it for shared memory, or a fence for global"
)
_EXIT_HOOKS = {"__register_exitproc", "__call_exitprocs"}  # the C library's functions that keep their list

# The accesses whose places make a report new, where those are not the last two.
_BLAMED = {Topic.RUNTIME_RACE: slice(0), Topic.LANE_ORDER: slice(1)}


def has_racing_runtime(program: Program) -> bool:
    """Vortex's own runtime has every core clear .bss and edit the list of exit hooks."""
    return {"main", "exit", "init_regs", "__libc_init_array"} <= program.symbols.keys()


@dataclass(frozen=True)
class SeenAccess:
    """One side of a report. A unit's access has the core, warp and PC of the command that caused it."""

    access: str
    unit: str | None
    cycle: int | None
    core: int
    warp: int
    lane: int | None
    pc: int


class Findings:
    def __init__(self, machine: Machine, program: Program, rules: Rules) -> None:
        self._program, self._rules = program, rules
        self.shared_range = range(SHARED_BASE, SHARED_BASE + machine.shared_bytes)
        self._threads = machine.core_count * machine.warp_count * machine.lanes
        self._cluster_cores = machine.cores_per_cluster
        self._has_cluster_barrier = machine.barrier_spans_cluster
        self._is_muon = machine.is_muon
        self._wordings = _MUON_FINDINGS if machine.is_muon else _FINDINGS
        self._seen: set[object] = set()
        self._lines = cache(self._find_lines)
        self._function = cache(self._find_function)
        self._findings: list[dict[str, Any]] = []
        self.notes: list[dict[str, Any]] = []

    @cached_property
    def arrays(self) -> ArrayMap:
        """Those by which addresses are named. The sanitizer knows of more."""
        return ArrayMap(self._program, ())

    @property
    def findings(self) -> list[dict[str, Any]]:
        """A read that races with its word's first write finds it unwritten only by luck: that is one bug.

        So is a race at which a defect shows.
        """
        races = {self._pair(finding) for finding in self._findings if finding["kind"] == "race"}
        racing = {
            self._place(access["pc"])
            for finding in self._findings
            for access in finding["accesses"]
            if finding["kind"] == "race" and access["access"] == "read"
        }
        return [
            finding
            for finding in self._findings
            if finding["kind"] != "uninitialized" or self._place(finding["accesses"][0]["pc"]) not in racing
            if finding["kind"] not in _KINDS_OF_ORDER or self._pair(finding) not in races
        ]

    def _pair(self, finding: dict[str, Any]) -> frozenset[object]:
        return frozenset(self._place(access["pc"]) for access in finding["accesses"][-2:])

    def _place(self, pc: int) -> object:
        """With no lines, a function is one place: unrolling makes many PCs of one mistake."""
        return self._lines(pc) or self._function(pc) or pc

    def _find_function(self, pc: int) -> str:
        return re.sub(r"\+0x[0-9a-f]+$", "", self._program.symbol_at(pc) or "")

    def add(
        self, topic: Topic, accesses: list[SeenAccess], address: int | None, array: DeclaredArray | None
    ) -> None:
        """`accesses` ends with the one that was being checked. `array` is the one it has left, if any."""
        in_hooks = all(self._function(each.pc) in _EXIT_HOOKS for each in accesses[-2:])
        if topic in _DEFECTS_OF_ORDER and in_hooks and has_racing_runtime(self._program):
            topic = Topic.RUNTIME_RACE
        if topic in _VORTEX_DEFECTS and not self._rules.has_vortex_defects:
            return
        wording = self._wordings.get(topic) or _NOTES[topic]
        reports = self._findings if topic in self._wordings else self.notes
        if len(reports) >= MOST_REPORTS:
            self.add_note("limit", f"a run lists only its first {MOST_REPORTS} findings and notes")
            return
        blamed = accesses[_BLAMED.get(topic, slice(-2, None))]
        if not self._is_new((wording.kind, frozenset(self._place(each.pc) for each in blamed))):
            return
        in_python = any(file.endswith(".py") for file, _ in self._lines(accesses[-1].pc))
        values = {
            "earlier": accesses[0].access,
            "access": accesses[-1].access,
            "where": "" if address is None else self._describe_address(address, array),
            "row": address,
            "ordering": self._missing_order(accesses, in_python),
            "shared_fence": "barrier()" if in_python else "fence.s",
            "barrier": "barrier()" if in_python else "mu_barrier",
        }
        cause = wording.cause.format(**values) + "".join(f"\n    {self._describe(a)}" for a in accesses)
        reports.append(
            {
                "kind": wording.kind,
                "message": explain(cause, "", wording.cure.format(**values)),
                "address": None if topic == Topic.ACCUMULATOR_RACE else address,
                "accesses": [self._as_data(each) for each in accesses],
            }
        )

    def tally(self, kind: str, cause: str, pairs: list[tuple[int, SeenAccess, SeenAccess]]) -> dict[str, Any]:
        """One note for all the pairs of instructions that have met, each with how often."""
        pairs = sorted(pairs, key=lambda pair: -pair[0])
        count = sum(pair[0] for pair in pairs)
        lines = [
            f"{times:,} x {self._describe(earlier)}\n      {self._describe(later)}"
            for times, earlier, later in pairs[:_LISTED_PAIRS]
        ]
        if len(pairs) > _LISTED_PAIRS:
            lines.append(f"and {len(pairs) - _LISTED_PAIRS:,} more pairs")
        return {
            "kind": kind,
            "message": "\n    ".join([f"{cause} ({count:,} time{'s' * (count > 1)})", *lines]),
            "count": count,
            "address": None,
            "accesses": [self._as_data(each) for pair in pairs for each in pair[1:]],
        }

    def add_note(self, kind: str, message: str) -> None:
        if self._is_new(message):
            self.notes.append({"kind": kind, "message": message})

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _find_lines(self, pc: int) -> tuple[tuple[str, int], ...]:
        """The line at a PC, then those of the calls inlined there. The SDK's are of no use to the reader."""
        lines = [(frame.file, frame.line) for frame in self._program.inline_stack(pc)]
        source = self._program.source_at(pc)
        if source and not source[1]:  # the compiler merged code from several lines: take the nearest before
            sources = (self._program.source_at(pc - 4 * back) for back in range(1, _NEAR_INSTRUCTIONS))
            source = next((each for each in sources if each and each[1]), None)
        if source and not lines:
            lines = [source]
        return tuple([line for line in lines if not is_in_sdk(line[0])] or lines)

    def _as_data(self, access: SeenAccess) -> dict[str, Any]:
        file, line = next(iter(self._lines(access.pc)), (None, None))
        return {**asdict(access), "file": file, "line": line, "symbol": self._program.symbol_at(access.pc)}

    def _describe(self, access: SeenAccess) -> str:
        lines = [f"{PurePath(file).name}:{line}" for file, line in self._lines(access.pc)]
        place = " from ".join(lines) or self._program.symbol_at(access.pc)
        parts = [
            place,
            access.cycle is not None and f"cycle {access.cycle:,}",
            f"core {access.core}, warp {access.warp}",
            access.lane is not None and f"lane {access.lane}",
            f"PC {access.pc:#010x}",
        ]
        by = f" by {access.unit}" if access.unit else ""
        return f"{access.access}{by}: " + ", ".join(part for part in parts if part)

    def _describe_address(self, address: int, left: DeclaredArray | None) -> str:
        if left:
            size = left.end - left.start
            side = "past the end" if address >= left.end else "before the start"
            place = f"{side} of {left.name} (byte {address - left.start:,} of {size:,})"
            if entered := self.arrays.at(address):
                place += f" and in {entered.name}: one instruction reaches both"
            return f"{address:#010x}, {place}"
        if array := self.arrays.at(address):
            return f"{address:#010x} ({array.name}+{address - array.start:#x})"
        if address in self.shared_range:
            return f"{address:#010x} (shared memory)"
        thread = (self._rules.stack_top - 1 - address) // STACK_STRIDE
        return f"{address:#010x}" + (
            f" (the stack of thread {thread})" if 0 <= thread < self._threads else ""
        )

    def _missing_order(self, accesses: list[SeenAccess], in_python: bool) -> str:
        first, last = accesses[0], accesses[-1]
        together = self._cluster_cores if self._has_cluster_barrier else 1
        if first.core // together != last.core // together:
            if in_python:
                return f"blocks have no order: {_BLOCKS_APART}"
            return "simt_barrier does not span these cores: give each its own data, or use a later launch"
        if in_python and (first.unit or last.unit):
            return "call async_wait() before the event's signal that hands the tile to another warp group"
        if in_python:
            return "put barrier() between them, or an event if they are in two warp groups"
        if first.unit and last.unit:
            return "wait for the first command to end before sending the second"
        if first.unit:
            return f"wait for {first.unit} first, then pass a barrier if another warp makes the second access"
        if self._is_muon:
            return _MUON_ORDERING
        if last.unit:
            return "put a fence after the first access, then a barrier if another warp sends the command"
        return "put a fence and a barrier between them (simt_barrier), or a fence and a flag that is polled"
