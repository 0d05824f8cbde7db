"""The host's half of the sanitizer: it builds the state, provides shadow memory and takes the reports."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt.engine.host.declared import ArrayMap, DeclaredArray
from simt.engine.host.findings import FETCHES, SeenAccess, has_racing_runtime
from simt.engine.host.muon_wording import MUON_STEPS
from simt.engine.host.observer import Observer, Parts, Server
from simt.engine.host.sanitizer.actors import Actors
from simt.engine.host.sanitizer.block_marks import NOT_TOLD_APART, BlockLabel, block_marks
from simt.engine.native.layout import U32, as_numpy
from simt.engine.state.codes import WORD_MASK, HostCall
from simt.engine.state.memory import PAGE_COUNT
from simt.engine.state.sanitizer import (
    BLOCK_BITS,
    RUNTIME_MARK,
    WRITE_MARK,
    BlockMark,
    CoreWatch,
    LineCopy,
    Poll,
    Record,
    Sanitizer,
    Topic,
    ZoneRange,
)
from simt.program import Program
from simt.program.polling import PollFinder
from simt.support.errors import SimtError
from simt.target.addresses import STACK_STRIDE
from simt.target.config import Config

MOST_WARPS = 1024
SHADOW_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 21
_REFILLS = 8  # of its whole set, which a line outlives about once in 10,000 times
_LONGEST_RING = 64
_STEPS = {
    Topic.BARRIER_TWICE: ("first arrival", "second arrival"),
    Topic.BARRIER_IN_BRANCH: ("arrival",),
    Topic.HALF_WARP_SPLIT: ("split",),
    Topic.REPEATED_COMMAND: ("command",),
    Topic.WGMMA_ACCUMULATORS: ("wgmma",),
    **MUON_STEPS,
}


class SanitizerHost(Observer):
    def __init__(
        self, parts: Parts, arrays: Iterable[DeclaredArray] = (), marked: Program | None = None
    ) -> None:
        """`arrays` are those that no symbol declares. `marked` is the program with its blocks labelled."""
        self._arena, self._machine = parts.arena, parts.machine
        machine, program, decoder, rules = parts.machine, parts.program, parts.decoder, parts.rules
        self._warps = machine.core_count * machine.warp_count
        if self._warps > MOST_WARPS:
            cause = (
                f"the sanitizer follows at most {MOST_WARPS:,} warps, and this machine has {self._warps:,}"
            )
            raise SimtError(cause, cure="use fewer clusters, cores or warps")
        self._arrays = ArrayMap(program, arrays)
        self._polls = PollFinder(decoder.micro_op_at, decoder.isa.instruction_bytes, program)
        self.reports = parts.reports
        self.reports.arrays = self._arrays
        self._chunks: list[NDArray[Any]] = []
        self._chunks_in_use = 0
        self._tables: list[NDArray[Any]] = []
        self._inside: set[tuple[int, int]] = set()  # each PC and array, when the first has reached the second
        self._outside: dict[tuple[int, int], tuple[SeenAccess, int]] = {}
        machine.sanitizer = self._state = self._arena.new(Sanitizer)
        machine.is_sanitized = machine.is_observed = True
        self._state.stack_top = rules.stack_top
        self._state.stack_bottom = rules.stack_top - STACK_STRIDE * self._warps * machine.lanes
        self._build_regions()
        self._build_cores(parts.config)
        self._actors = Actors(parts)
        self._find_runtime(program)
        self._provide_memory()
        if marked:
            self._follow_blocks(block_marks(program, marked, decoder.isa))

    def servers(self) -> dict[HostCall, Server]:
        return {HostCall.SANITIZER: self._serve}

    def _follow_blocks(self, marks: list[BlockLabel] | None) -> None:
        if marks is None:
            self.reports.add_note("limit", NOT_TOLD_APART)
            return
        self._state.block_mark_count = len(marks)
        self._state.block_marks = self._arena.array(BlockMark, len(marks) + 1)
        for index, mark in enumerate(marks):
            entry = self._state.block_marks[index]
            entry.address, entry.edge, entry.blocks, entry.places = mark
            entry.cores = self._machine.core_count // mark.places

    def _build_regions(self) -> None:
        zones = self._arrays.zones()
        self._state.regions = self._arena.array(ZoneRange, len(zones))
        self._state.region_count = len(zones)
        as_numpy(self._state.regions, np.int64, 3 * len(zones))[:] = np.ravel(zones)

    def _build_cores(self, config: Config) -> None:
        state, machine = self._state, self._machine
        line_bytes, ways, banks = config["l1d.line_bytes"], config["l1d.ways"], config["l1d.banks"]
        sets = max(1, config["l1d.size_kib"] * 1024 // (line_bytes * ways))
        if config["l1d.sets_overlap_banks"] and not machine.is_muon:
            sets = max(sets // banks, banks)
        state.line_shift = min(line_bytes.bit_length() - 1, BLOCK_BITS)
        state.set_mask = sets - 1
        state.ring_size = min(_REFILLS << (ways - 1).bit_length(), _LONGEST_RING)
        state.ways = min(ways, state.ring_size)
        has = machine.defects.has
        # The L1 of plain Vortex is not meant to be coherent, so it cannot be mended.
        state.checks_staleness = has.stale_line or config["smem.scope"] == "core"
        state.is_out_of_order = machine.is_muon
        state.awaits_loads = not (has.product_before_loads or machine.is_muon)
        l2_sets = max(1, config["l2.size_kib"] * 1024 // (config["l2.line_bytes"] * config["l2.ways"]))
        state.l2_set_mask = l2_sets - 1
        state.global_tables = self._new_table(PAGE_COUNT)
        state.cores = self._arena.array(CoreWatch, machine.core_count)
        for index in range(machine.core_count):
            if config["smem.scope"] == "core" or machine.cores[index].index_in_cluster == 0:
                shared_blocks = self._new_table((machine.shared_bytes >> BLOCK_BITS) + 1)
            watch = state.cores[index]
            watch.shared_blocks = shared_blocks
            watch.lines = self._arena.array(U32, sets * state.ring_size)
            watch.copies = self._arena.array(LineCopy, sets * state.ring_size)
            watch.last_fetches = self._arena.array(int, banks)
            watch.l2_lines = self._arena.array(int, l2_sets)
            watch.fills = self._arena.array(int, sets)

    def _new_table(self, count: int) -> Any:
        table = self._arena.array(int, count)
        self._tables.append(as_numpy(table, np.int64, count))
        return table

    def _find_runtime(self, program: Program) -> None:
        state, symbols = self._state, program.symbols
        state.main_pc = state.exit_pc = -1
        if has_racing_runtime(program):
            state.main_pc, state.exit_pc = symbols["main"].address, symbols["exit"].address
            for index in range(self._machine.core_count):
                state.cores[index].runtime_mark = RUNTIME_MARK

    def _provide_memory(self) -> None:
        """At the limit, or when this computer has no more, forget all accesses and use the same again."""
        if self._chunks_in_use == len(self._chunks) and not self._grow():
            for array in self._tables + self._chunks:
                array[:] = 0
            self._chunks_in_use = 0
            message = (
                "the sanitizer's memory filled up and was emptied: a race across such a moment is missed"
            )
            self.reports.add_note("limit", message)
        self._state.free = -(-self._chunks[self._chunks_in_use].ctypes.data // 64) * 64
        self._state.free_end = self._state.free + _CHUNK_BYTES - 64
        self._chunks_in_use += 1

    def _grow(self) -> bool:
        if len(self._chunks) * _CHUNK_BYTES >= SHADOW_BYTES:
            return False
        try:
            self._chunks.append(np.zeros(_CHUNK_BYTES, np.uint8))
        except MemoryError:
            return False
        return True

    def _serve(self, topic: int, detail: int) -> int:
        visit = self._state.visit
        match topic:
            case Topic.MORE_MEMORY:
                self._provide_memory()
            case Topic.IS_POLL:
                spin = self._polls.classify(detail)
                return Poll.NONE if spin is None else Poll.WITH_LOADS if spin.has_other_loads else Poll.BARE
            case Topic.INSIDE_ARRAY | Topic.OUTSIDE_ARRAY:
                self._follow_site(topic, (visit.record.pc, detail))
            case _:
                self._report(Topic(topic), detail)
        return 0

    def _follow_site(self, topic: int, site: tuple[int, int]) -> None:
        visit = self._state.visit
        if topic == Topic.INSIDE_ARRAY:
            self._inside.add(site)
        elif not visit.record.stamp & RUNTIME_MARK:
            self._outside.setdefault(site, (self._access(visit.record), visit.address))
        if site in self._inside and site in self._outside:
            access, address = self._outside[site]
            self.reports.add(Topic.OUTSIDE_ARRAY, [access], address, self._arrays.at(site[1]))

    def _report(self, topic: Topic, detail: int) -> None:
        state = self._state
        records = [record for record in (state.other, state.visit.record) if record.stamp]
        if topic == Topic.BESIDE_ARRAY and state.visit.record.stamp & RUNTIME_MARK:
            return
        if topic in _STEPS:
            steps = [self._access(record, step) for record, step in zip(records, _STEPS[topic], strict=True)]
            self.reports.add(topic, steps, None, None)
            return
        accesses = [self._access(record) for record in records]
        if topic in FETCHES:
            accesses.insert(0, self._access(state.caching_load, FETCHES[topic]))
        array = self._arrays.margin_owners[detail] if topic == Topic.BESIDE_ARRAY else None
        self.reports.add(topic, accesses, state.visit.address, array)

    def _access(self, record: Record, name: str = "") -> SeenAccess:
        machine = self._machine
        unit, core, warp, lane = self._actors.identify(record.stamp)
        age = machine.cycle - record.cycle & WORD_MASK
        return SeenAccess(
            access=(name or "{}").format("write" if record.stamp & WRITE_MARK else "read"),
            unit=unit,
            cycle=None if machine.is_functional else machine.cycle - age,
            core=core,
            warp=warp,
            lane=lane,
            pc=record.pc,
        )
