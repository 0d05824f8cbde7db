"""The result of a run."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simt.program import Program, program_from_elf
from simt.results.export import export_tile
from simt.results.profile import Profile
from simt.results.records.measurements import Measurements
from simt.results.records.sampling import ABOUT, bounded_text, error_of
from simt.results.tile_checks import Check, Comparison, compare_tile, number_text
from simt.results.tiles import TileRecord
from simt.results.writes import Write, flat_index, last_write
from simt.support.arrays import Array, FilePath, Mask, by_value, dtype_name
from simt.support.errors import SimtError, suggest
from simt.support.float_mode import ieee_arithmetic
from simt.support.interrupts import pass_on_ctrl_c

_EXIT_STATUS = {"failed": 1, "mismatch": 1, "fault": 3, "deadlock": 3, "timeout": 3, "interrupted": 130}
_FINDINGS_SHOWN = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run:
    """What `simt.run` and `simt.open_run` return. Most fields are the keys of run.json."""

    kernel: str
    status: str
    message: str = ""
    cycles: int | None = None
    marked_cycles: int | None = None
    sampling: Mapping[str, Any] | None = None
    warp_instructions: int = 0
    engine_seconds: float = 0.0
    useful_macs: int | None = None
    findings: Sequence[Mapping[str, Any]] = ()
    notes: Sequence[Mapping[str, Any]] = ()
    counters: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    program: Mapping[str, Any] = field(default_factory=dict)
    checks: Mapping[str, Check] = field(default_factory=dict)
    console: str = ""
    stopped: bool = False
    warps: Sequence[Mapping[str, Any]] = ()
    bottleneck: str = ""
    imported: Mapping[str, Any] | None = None  # of a run that was made from an RTL trace
    against_trace: Mapping[str, Any] | None = None  # of one that followed such a trace
    inputs: Mapping[str, Array] = field(default_factory=dict)  # not stored in the folder
    tile_records: Mapping[str, TileRecord] = field(default_factory=dict)
    image: bytes | None = None  # the program's file
    sources: Mapping[str, str] = field(default_factory=dict)  # the text of the kernel's files, by name
    measurements: Measurements | None = None
    origin: tuple[int, ...] | None = None  # of a run that is stored: see `origin_of`

    @property
    def tiles(self) -> Mapping[str, Array]:
        """Each tile's values, in stage order. Elements that were never written are zero."""
        return {name: tile.values for name, tile in self.tile_records.items()}

    @property
    def own_tiles(self) -> dict[str, TileRecord]:
        """Without the debug slots that only repeat a named tile."""
        return {name: tile for name, tile in self.tile_records.items() if not tile.alias_of}

    @property
    def ok(self) -> bool:
        """Whether the program finished and passed, with every check, and nothing was found."""
        return self.status == "ok" and not self.findings

    @property
    def has_true_cycles(self) -> bool:
        """Whether its cycles say anything about the hardware."""
        return self.cycles is not None and self.options.get("jitter") is None

    @property
    def cycles_error(self) -> float | None:
        """If the cycles are an estimate, the relative half-width of its 95 % interval."""
        return error_of(self.sampling["timed_share"], self.sampling["error"]) if self.sampling else None

    @property
    def is_estimate(self) -> bool:
        """Whether only part of the run was timed."""
        return self.cycles_error is not None

    @property
    def exit_status(self) -> int:
        """What `simt run` exits with."""
        if self.stopped:
            return int(bool(self.findings))
        return 0 if self.ok else _EXIT_STATUS.get(self.status, 1)

    @cached_property
    def profile(self) -> Profile:
        """Where the cycles went, by stage, source line and instruction."""
        if self.measurements is None:
            cure = (
                "leave out --functional"
                if self.cycles is None
                else "run the kernel again, without --no-profile"
            )
            raise SimtError("this run has no profile", self.kernel, cure)
        return Profile(
            self.measurements,
            self.config,
            self.load_program,
            self.sources,
            self.counters,
            self.cycles or 0,
            self.cycles_error,
        )

    def load_program(self) -> Program | None:
        is_elf = self.image is not None and self.program.get("kind") == "elf"
        return program_from_elf(self.image or b"", self.program["name"]) if is_elf else None

    def written(self, tile: str) -> Mask:
        """For each element of a tile, whether the host or the program wrote it."""
        return self.tile_record(tile).written

    def last_write(self, tile: str, index: int | Sequence[int]) -> Write:
        """The cycle, warp, lane and source line that last wrote an element of a tile."""
        found = self.tile_record(tile)
        return self._last_write(found, flat_index(found, index))

    def _last_write(self, tile: TileRecord, element: int) -> Write:
        recorded = replace(tile, writers=self.tile_record(tile.alias_of).writers) if tile.alias_of else tile
        write = last_write(recorded, element, self.load_program, is_timed=self.cycles is not None)
        return replace(write, is_estimate=self.is_estimate and write.cycle is not None)

    def export(self, tile: str, file: FilePath) -> None:
        """Write a tile to a .npy, raw .bin or .csv file."""
        export_tile(self.tile_record(tile), Path(file))

    def assert_ok(self) -> None:
        """Raise AssertionError, with the reason, unless the run is `ok`."""
        __tracebackhide__ = True
        self.pass_on_ctrl_c()
        if not self.ok:
            culprit = self.culprit(self.own_failure)
            raise AssertionError(f"{self.kernel}: " + "\n".join(filter(None, [*self.problems(), culprit])))

    @ieee_arithmetic()
    def assert_tile(
        self, tile: str, expected: ArrayLike, *, tolerance: float | None = None, atol: float | None = None
    ) -> None:
        """Raise AssertionError unless the run is `ok` and left `expected` in the tile."""
        __tracebackhide__ = True
        self.pass_on_ctrl_c()
        want = TileRecord.of(tile, by_value(expected, f"tile '{tile}'"))
        if not (comparison := self.comparison([self.check_tile(want, tolerance, atol)], self.problems())):
            raise AssertionError(str(comparison))

    def pass_on_ctrl_c(self) -> None:
        if self.status == "interrupted" and not self.stopped:
            pass_on_ctrl_c()

    def problems(self, *, may_stop: bool = False) -> list[str]:
        """Why the run fails any check, whatever its tiles hold."""
        problems = []
        if self.stopped:
            problems += [] if may_stop else [f"the run was stopped before its end: {self.message}"]
        elif self.status == "mismatch":
            problems.append(f"the run failed its own reference (status 'mismatch'): {self.message}")
        elif self.status != "ok":
            problems.append(f"the run ended with status '{self.status}': {self.message}")
        shown = self.findings[:_FINDINGS_SHOWN]
        problems += [f"the run has a finding ({each['kind']}): {each['message']}" for each in shown]
        if more := len(self.findings) - len(shown):
            problems.append(f"and {more} more finding{'s' * (more > 1)}")
        return problems

    def comparison(self, checks: Iterable[Check], problems: Sequence[str]) -> Comparison:
        comparison = Comparison({check.tile: check for check in checks}, tuple(problems))
        first = comparison.first_failure
        return replace(comparison, culprit=self.culprit(self.own_failure if first is None else first))

    @property
    def own_failure(self) -> Check | None:
        return Comparison(self.checks).first_failure if self.status == "mismatch" else None

    def culprit(self, check: Check | None) -> str:
        """Who wrote the first wrong element, if there is one and the run knows."""
        if check is not None and check.status == "wrong" and check.flat_first is not None:
            with suppress(SimtError, ValueError):
                tile = self.tile_record(check.tile)
                index = np.unravel_index(check.flat_first, tile.values.shape)
                return self.describe_element(tile, [int(each) for each in index])
        return ""

    def describe_element(self, tile: TileRecord, index: Sequence[int]) -> str:
        element = flat_index(tile, index)
        value = f" = {number_text(tile.values.flat[element])}" if tile.written.flat[element] else ""
        return f"{tile.name}{list(index)}{value}: {self._last_write(tile, element)}"

    def tile_record(self, name: str) -> TileRecord:
        if name not in self.tile_records:
            raise SimtError(f"the run has no tile '{name}'", cure=suggest(name, self.tile_records))
        return self.tile_records[name]

    def check_tile(self, want: TileRecord, tolerance: float | None, atol: float | None) -> Check:
        got = self.tile_records.get(want.name)
        chosen = want.tolerance.overridden(tolerance, atol)
        if got is None:
            message = "never written: the run has no such tile"
            if self.imported and want.typed and want.address is not None:
                form = f"{dtype_name(want.values.dtype)}:{'x'.join(map(str, want.values.shape))}"
                message += f"; import the trace with --dump {want.name}={want.address:#x}:{form}"
            check = Check(tile=want.name, status="unwritten", message=message, unwritten=want.values.size)
            return replace(check, stage=want.stage, iteration=want.iteration)
        return replace(compare_tile(got, want, chosen), stage=got.stage, iteration=got.iteration)

    def __repr__(self) -> str:
        time = "functional" if self.cycles is None else f"{cycles_text(self)} cycles"
        return f"<Run {self.kernel}: {self.status}, {time}, tiles {list(self.tile_records)}>"

    def _repr_html_(self) -> str:
        from simt.results.report.notebook import run_html

        return run_html(self)


def cycles_text(run: Run) -> str:
    """A timed run's cycles, as they are shown everywhere."""
    assert run.cycles is not None
    return bounded_text(run.cycles, run.cycles_error)


def mark_of(run: Run) -> str:
    """What goes before any other figure that depends on the run's timing."""
    return ABOUT * run.is_estimate


def sampling_text(run: Run) -> str:
    """How a run with --sample was timed. Empty for any other."""
    if not run.sampling:
        return ""
    if not run.is_estimate:
        return f"timed whole, as {run.sampling['reason']}"
    return (
        f"timed {run.sampling['timed_share']:.1%} of the run, in {run.sampling['windows']:,} windows, and "
        "watched only those for defects that depend on timing. The 95% bound is for the total: "
        "the other estimates are rougher"
    )
