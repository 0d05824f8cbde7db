"""What the profiler counted in a timed run, as the engine hands it over and as profile.npz stores it."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from simt.support.arrays import Array

_MAX_UNPACKED_BYTES = 256 << 20
_HEADER = "header.json"  # the fields that are not arrays


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurements:
    """A site is an instruction as reached in one scope, and a scope is a nest of open stages."""

    COUNTED: ClassVar = (
        "scope",
        "cycles",
        "executions",
        "lanes",
        "bank_conflicts",
        "cache_reads",
        "cache_misses",
    )

    causes: list[str]
    units: list[str]
    workers: list[str]  # the kinds of part that work in the background
    worker_units: Array  # how many of each kind did any work
    scopes: list[list[str]]
    sample_cycles: int
    sources: dict[str, str] = field(default_factory=dict)  # where release 0.1.0 stored `Run.sources`
    scope_spans: Array
    # One entry for each site.
    pc: Array
    word: Array
    unit: Array
    unit_cycles: Array  # for which its executions kept their unit from others
    is_implied_join: Array
    scope: Array
    cycles: Array  # by cause
    executions: Array
    lanes: Array
    bank_conflicts: Array
    cache_reads: Array
    cache_misses: Array
    timeline_cycles: Array  # by interval, track and cause. The tracks are the machine, then its first warps
    timeline_scopes: Array  # by interval and warp
    timeline_work: Array  # busy cycles by interval and worker, counted when an operation ends

    @property
    def is_muon(self) -> bool:
        return "station_full" in self.causes

    @property
    def data_cache(self) -> str:
        """The name of a core's own, whose reads and misses the sites count."""
        return "L0" if self.is_muon else "L1"

    def to_bytes(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays: dict[str, Any] = {
            name: value for name, value in values.items() if isinstance(value, np.ndarray)
        }
        header = {name: value for name, value in values.items() if name not in arrays}
        arrays[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez_compressed(packed := io.BytesIO(), **arrays)
        return packed.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Measurements":
        """Raises ValueError, TypeError or KeyError if the file is damaged."""
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(packed)) as archive:
                assert archive.zip
                if sum(member.file_size for member in archive.zip.infolist()) > _MAX_UNPACKED_BYTES:
                    raise ValueError("the profile is larger than any that simt writes")
                values: dict[str, Any] = {**json.loads(bytes(archive[_HEADER])), **archive}
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise ValueError(f"the profile cannot be unpacked: {error}") from error
        measurements = cls(**{each.name: values[each.name] for each in fields(cls)})
        if not measurements._is_consistent():
            raise ValueError("the profile's tables do not fit together")
        return measurements

    def _is_consistent(self) -> bool:
        sites = len(self.pc)
        columns = (*self.COUNTED, "pc", "word", "unit", "unit_cycles", "is_implied_join")
        intervals, tracks, causes = self.timeline_cycles.shape
        return bool(
            all(getattr(self, name).shape == (sites,) for name in columns if name != "cycles")
            and self.cycles.shape == (sites, causes)
            and causes == len(self.causes)
            and self.scope_spans.shape == (len(self.scopes),)
            and self.timeline_scopes.shape == (intervals, tracks - 1)
            and self.timeline_work.shape == (intervals, len(self.workers))
            and self.worker_units.shape == (len(self.workers),)
            and np.isin(self.scope, range(len(self.scopes))).all()
            and np.isin(self.timeline_scopes, range(-1, len(self.scopes))).all()
            and np.isin(self.unit, range(len(self.units))).all()
        )
