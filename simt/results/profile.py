"""Where a run's cycles went, by stage, source line and instruction, and how busy that kept each part."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from simt.program import Program
from simt.results.records.measurements import Measurements
from simt.results.records.sampling import ABOUT, bounded_text
from simt.results.roofline import Roofline, roofline_of
from simt.support.arrays import Array, Mask

NO_STAGE = "(no stage)"
_NO_SOURCE = "(no source line)"
_STACK_POINTER = 2


@dataclass(frozen=True, kw_only=True)
class ProfileEntry:
    """One stage, source line or instruction. `cycles` are summed over warps."""

    name: str
    text: str = ""
    cycles: int
    causes: Mapping[str, int]
    instructions: int
    active_lanes: float
    bank_conflicts: int
    cache_reads: int
    cache_misses: int
    spills: int
    elapsed: int | None = None
    utilisation: Mapping[str, float] = field(default_factory=dict)
    pc: int | None = None
    file: str | None = None
    line: int | None = None
    is_estimate: bool = False  # all of its numbers are, in a sampled run


class Profile:
    """What `Run.profile` gives. Each table is worked out when it is first used."""

    def __init__(
        self,
        measurements: Measurements,
        config: Mapping[str, Any],
        program: Callable[[], Program | None],
        sources: Mapping[str, str],
        counters: Mapping[str, Any],
        cycles: int,
        error: float | None,
    ) -> None:
        self._measured = measurements
        self._config = config
        self._find_program = program
        self._texts = sources
        self._counters = counters
        self._cycles = cycles
        self._error = error
        self.data_cache = measurements.data_cache

    @cached_property
    def roofline(self) -> Roofline:
        """The run's operations and bytes, against the machine's ceilings."""
        roofline = roofline_of(self._measured, self._counters, self._cycles, self._config)
        return replace(roofline, is_estimate=self._error is not None)

    @cached_property
    def total(self) -> ProfileEntry:
        """All cycles of running warps."""
        return self._entry(np.arange(len(self._measured.pc)), name="total")

    @cached_property
    def stages(self) -> Sequence[ProfileEntry]:
        """In the order in which they were reached. `outer/inner` follows `outer`, which includes it."""
        measured = self._measured
        nests = [tuple(stages) for stages in measured.scopes]
        order = {nest: number for number, nest in enumerate(nests)}
        entries = []
        for nest in sorted(
            nests, key=lambda nest: [order[nest[: n + 1]] for n in range(len(nest))] or [len(nests)]
        ):
            inside = [order[other] for other in nests if other[: len(nest) or None] == nest]
            sites = np.flatnonzero(np.isin(measured.scope, inside))
            if sites.size:
                elapsed = int(measured.scope_spans[order[nest]])
                busy = _unit_utilisation(measured, sites, elapsed, self._config)
                entries.append(
                    self._entry(sites, name="/".join(nest) or NO_STAGE, elapsed=elapsed, utilisation=busy)
                )
        return entries

    @cached_property
    def lines(self) -> Sequence[ProfileEntry]:
        """Most cycles first. Code inlined from the SDK counts towards the line that called it."""
        return self._lines(self._sites_by_pc)

    def lines_in(self, stage: str) -> Sequence[ProfileEntry]:
        """As `lines`, but only their cycles in one of `stages`."""
        paths = ["/".join(nest) or NO_STAGE for nest in self._measured.scopes]
        is_inside = np.array([f"{path}/".startswith(f"{stage}/") for path in paths])[self._measured.scope]
        return self._lines(
            {pc: own for pc, sites in self._sites_by_pc.items() if (own := sites[is_inside[sites]]).size}
        )

    def _lines(self, sites_by_pc: Mapping[int, Array]) -> Sequence[ProfileEntry]:
        groups: dict[tuple[str | None, int | None, str], list[Array]] = {}
        for pc, sites in sites_by_pc.items():
            file, line = self._sources[pc]
            name = f"{PureWindowsPath(file).name}:{line}" if file else self._function(pc) or _NO_SOURCE
            groups.setdefault((file, line, name), []).append(sites)
        return _hottest_first(
            self._entry(np.concatenate(sites), name=name, text=self._text(file, line), file=file, line=line)
            for (file, line, name), sites in groups.items()
        )

    @cached_property
    def instructions(self) -> Sequence[ProfileEntry]:
        """Most cycles first."""
        from simt.target.isa import isa_for

        measured, isa = self._measured, isa_for(self._config)

        def entries() -> Iterator[ProfileEntry]:
            for pc, sites in self._sites_by_pc.items():
                file, line = self._sources[pc]
                for is_join in set(measured.is_implied_join[sites].tolist()):
                    text = "(implied join)" if is_join else isa.disassemble(int(measured.word[sites[0]]), pc)
                    own = sites[measured.is_implied_join[sites] == is_join]
                    yield self._entry(own, name=f"{pc:08x}", text=text, pc=pc, file=file, line=line)

        return _hottest_first(entries())

    def __repr__(self) -> str:
        cycles = f"{self.total.cycles:,} warp cycles"
        if self._error is not None:
            cycles = f"{ABOUT}{cycles} in {bounded_text(self._cycles, self._error)} cycles"
        return f"<Profile of {cycles}, stages {[s.name for s in self.stages]}>"

    @cached_property
    def _program(self) -> Program | None:
        return self._find_program()

    @cached_property
    def _sites_by_pc(self) -> dict[int, Array]:
        order = np.argsort(self._measured.pc, kind="stable")
        pcs, starts = np.unique(self._measured.pc[order], return_index=True)
        return dict(zip(pcs.tolist(), np.split(order, starts[1:]), strict=False))

    @cached_property
    def _sources(self) -> dict[int, tuple[str | None, int | None]]:
        program = self._program
        sources: dict[int, tuple[str | None, int | None]] = {
            pc: (program and program.own_source_at(pc)) or (None, None) for pc in self._sites_by_pc
        }
        # A compiler gives many a spill no line, so it takes that of the next instruction of its function.
        following = None
        for pc, sites in reversed(self._sites_by_pc.items()):
            if sources[pc][0]:
                following = pc
            elif following and self._is_spill[sites[0]] and self._function(pc) == self._function(following):
                sources[pc] = sources[following]
        return sources

    @cached_property
    def _is_spill(self) -> Mask:
        return spill_sites(self._measured, self._config)

    def _function(self, pc: int) -> str | None:
        symbol = self._program.symbol_at(pc) if self._program else None
        return symbol and symbol.rsplit("+0x", 1)[0]

    @cached_property
    def _source_lines(self) -> dict[str, list[str]]:
        return {name: text.split("\n") for name, text in self._texts.items()}

    def _text(self, file: str | None, line: int | None) -> str:
        """From the sources stored with the run. A name from the ELF is never opened."""
        lines = self._source_lines.get(PureWindowsPath(file or "").name, [])
        return lines[line - 1].strip() if line and line <= len(lines) else ""

    def _entry(self, sites: Array, **identity: Any) -> ProfileEntry:
        measured = self._measured
        cycles = dict(zip(measured.causes, measured.cycles[sites].sum(axis=0).tolist(), strict=True))
        instructions = int(measured.executions[sites].sum())
        return ProfileEntry(
            cycles=sum(cycles.values()),
            causes={cause: count for cause, count in sorted(cycles.items(), key=lambda c: -c[1]) if count},
            instructions=instructions,
            active_lanes=int(measured.lanes[sites].sum()) / max(instructions, 1),
            bank_conflicts=int(measured.bank_conflicts[sites].sum()),
            cache_reads=int(measured.cache_reads[sites].sum()),
            cache_misses=int(measured.cache_misses[sites].sum()),
            spills=int(measured.executions[sites][self._is_spill[sites]].sum()),
            is_estimate=self._error is not None,
            **identity,
        )


def spill_sites(measured: Measurements, config: Mapping[str, Any]) -> Mask:
    """The loads and stores that go through the stack pointer."""
    from simt.target.isa import isa_for
    from simt.target.isa.ops import ACCESS_KINDS

    isa = isa_for(config)
    micro_ops = isa.decode(measured.word.astype(f"<u{isa.instruction_bytes}").tobytes())
    is_access = np.isin(micro_ops["kind"], list(ACCESS_KINDS)) & ~measured.is_implied_join
    found: Mask = is_access & (micro_ops["rs1"] == _STACK_POINTER)
    return found


def _hottest_first(entries: Iterator[ProfileEntry]) -> list[ProfileEntry]:
    return sorted(entries, key=lambda entry: -entry.cycles)


def _unit_utilisation(
    measured: Measurements, sites: Array, cycles: int, config: Mapping[str, Any]
) -> dict[str, float]:
    """The share of the cores' slots in `cycles` that these sites' instructions took."""
    slots = max(cycles, 1) * config["clusters"] * config["cores"]
    totals = np.bincount(measured.unit[sites], measured.unit_cycles[sites], len(measured.units)).tolist()
    work = {
        "fetch": float(measured.executions[sites].sum()),
        **dict(zip(measured.units, totals, strict=True)),
    }
    work["alu"] /= 1 if measured.is_muon else config["alu.blocks"]
    return {unit: min(1.0, amount / slots) for unit, amount in work.items()}


def machine_utilisation(
    measured: Measurements, counters: Mapping[str, Any], cycles: int, config: Mapping[str, Any]
) -> dict[str, float]:
    """How busy each part was, as a fraction of the most that it can do."""
    busy = _unit_utilisation(measured, np.arange(len(measured.pc)), cycles, config)
    if (dram := roofline_of(measured, counters, cycles, config).memory[0].share) is not None:
        busy["dram"] = min(1.0, dram)
    if gemmini := counters.get("gemmini"):
        busy["gemmini"] = gemmini["macs"] / (gemmini["peak_macs_per_cycle"] * cycles)
    for worker, units, work in zip(
        measured.workers,
        measured.worker_units.tolist(),
        measured.timeline_work.sum(axis=0).tolist(),
        strict=True,
    ):
        if units and worker != "wgmma":  # which `tensor` counts
            busy[worker] = work / (units * cycles)
    return {part: round(share, 4) for part, share in busy.items()}
