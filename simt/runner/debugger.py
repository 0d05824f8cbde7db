"""Watches one run for the user: its probes, its stop, and the last writer of each element of its tiles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simt.engine.host.observer import Outcome
from simt.engine.host.probes.points import Pass
from simt.engine.host.probes.snapshots import Snapshot
from simt.engine.host.probes.writers import ElementRange, Writers
from simt.engine.session import Session
from simt.launch.job import Job
from simt.launch.tile_spec import TileSpec
from simt.program.points import Point
from simt.results.run import Run
from simt.results.tiles import SLOTS, TileRecord, collect_tiles
from simt.runner.probes import Probe
from simt.support.arrays import Array
from simt.support.errors import explain
from simt.support.packing import at_both_ends, bits_of, unpacked, wholly
from simt.target.addresses import SLOT_BYTES

MAX_SNAPSHOTS = 2048
MAX_SNAPSHOT_BYTES = 512 << 20
_DEBUG_WINDOW = ElementRange(min(SLOTS.values()), len(SLOTS) * SLOT_BYTES, 4)


def _region(spec: TileSpec) -> ElementRange:
    return ElementRange(spec.address, spec.size, spec.dtype.itemsize)


def _probed(probe: Probe) -> ElementRange:
    return ElementRange(probe.region.address, probe.size, probe.region.dtype.itemsize)


def _with_writers(tile: TileRecord, writers: Array | None) -> TileRecord:
    """Where elements share bytes, `writers` has one for each byte."""
    if writers is not None and (bits := bits_of(tile.values.dtype)) < 8:
        first, last = at_both_ends(writers, bits, tile.values.shape, tile.by_rows)
        writers = np.where(first["cycle"] > last["cycle"], first, last).ravel()
    return replace(tile, writers=writers)


class Debugger:
    def __init__(self, session: Session, job: Job, probes: Sequence[Probe], stop: int | Point | None) -> None:
        self._session = session
        self._job = job
        self._probes = probes
        self._stop = stop
        probed = [_probed(probe) for probe in probes]
        self._writers = session.attach(Writers, probed, [_region(tile) for tile in job.tiles], _DEBUG_WINDOW)
        self._snapshots: dict[tuple[int, int], Snapshot] = {}  # by probe and iteration, as they were begun
        self._bytes_left = MAX_SNAPSHOT_BYTES
        self._is_full = False
        # The engine finishes its cycle after a stop, so what the user is to see is copied at the stop itself.
        self._tiles_at_stop: dict[str, TileRecord] | None = None
        self._warps_at_stop: list[dict[str, Any]] = []
        for number, probe in enumerate(probes):
            session.points.add(probe.point, probe.count, partial(self._take_snapshot, number))
        if isinstance(stop, Point):
            session.points.add(stop, 1, self._halt)
        elif stop is not None:
            session.stop_at_cycle = stop

    def _take_snapshot(self, number: int, passing: Pass) -> None:
        memory, region = self._session.memory, _probed(self._probes[number])
        if self._tiles_at_stop is not None or not memory.is_as_read(region.address, passing.core):
            return
        if snapshot := self._snapshots.get((number, passing.iteration)):
            snapshot.add_stores_of(passing.core, passing.warp)
            return
        self._bytes_left -= Snapshot.bytes_needed(self._writers, region)
        if self._bytes_left < 0 or len(self._snapshots) == MAX_SNAPSHOTS:
            self._is_full = True
            self._session.points.end_at(number, passing.iteration)
        else:
            self._snapshots[number, passing.iteration] = Snapshot(memory, self._writers, region)

    def _halt(self, passing: Pass) -> None:
        if self._session.stop_here(passing.core, passing.warp):
            self._warps_at_stop = self._session.warps()
            self._tiles_at_stop = self.tiles()

    def tiles(self) -> dict[str, TileRecord]:
        """The snapshots, then the tiles that memory holds."""
        if self._tiles_at_stop is not None:
            return self._tiles_at_stop
        tiles = [self._as_tile(*key, snapshot) for key, snapshot in self._snapshots.items()]
        for tile in collect_tiles(self._session.memory, self._job.tiles).values():
            region = ElementRange(tile.address or 0, tile.size, tile.values.itemsize)
            tiles.append(tile if tile.alias_of else _with_writers(tile, self._writers.by_element(region)))
        return {tile.name: tile for tile in tiles}

    def _as_tile(self, number: int, iteration: int, snapshot: Snapshot) -> TileRecord:
        probe = self._probes[number]
        spec, order = probe.region, list(probe.order) or slice(None)
        data = snapshot.data.reshape(-1, spec.dtype.itemsize)[order].ravel()
        written = snapshot.written.reshape(-1, spec.dtype.itemsize)[order].ravel()
        tile = TileRecord(
            f"{probe.stem}{iteration}",
            unpacked(data, spec.dtype, spec.shape, spec.by_rows),
            wholly(written, spec.dtype, spec.shape, spec.by_rows),
            spec.address,
            stage=probe.point.name + ":start" * (probe.point.edge == "start"),
            iteration=iteration,
            by_rows=spec.by_rows,
        )
        return _with_writers(tile, snapshot.writers()[order])

    def completed(self, run: Run, outcome: Outcome) -> Run:
        """`run` with the warps that were left running, and with notes on what could not be done."""
        message = run.message
        if outcome.stopped and isinstance(self._stop, Point):
            cause = f"at {self._stop}, iteration {self._stop.first}, as asked"
            message = explain(cause, message, "")
        notes = [{"kind": "probe", "message": text} for text in self._probe_notes()]
        if self._stop is not None and not outcome.stopped:
            notes.append({"kind": "stop", "message": self._missed_stop()})
        return replace(
            run,
            message=message,
            stopped=outcome.stopped,
            checks={} if outcome.stopped else run.checks,
            warps=self._warps_at_stop or ([] if outcome.status == "ok" else self._session.warps()),
            notes=[*run.notes, *notes],
        )

    def _missed_stop(self) -> str:
        if not isinstance(self._stop, Point):
            return f"the run ended before cycle {self._stop:,}, where it was to stop"
        passes = self._session.points.iterations(len(self._probes))
        return f"the run did not stop: {_passed(self._stop, passes)}"

    def _probe_notes(self) -> list[str]:
        notes = []
        for number, probe in enumerate(self._probes):
            point, passes = probe.point, self._session.points.iterations(number)
            end = point.first + probe.count
            if passes <= point.first:
                notes.append(f"probe '{probe.region.name}' took no snapshot: {_passed(point, passes)}")
            elif point.end is None and passes > end:
                cause = (
                    f"probe '{probe.region.name}' kept {probe.count} snapshots, but {_passed(point, passes)}"
                )
                notes.append(explain(cause, "", f"choose others, as in '@{point.name}[{end}:{passes}]'"))
        if self._is_full:
            limits = f"{MAX_SNAPSHOTS:,} snapshots or {MAX_SNAPSHOT_BYTES >> 20} MiB"
            cause = f"the probes reached their limit of {limits}, and took no more"
            notes.append(explain(cause, "", "probe smaller regions, fewer points or fewer iterations"))
        return notes


def _passed(point: Point, passes: int) -> str:
    if passes == 0:
        return f"no warp passed {point}"
    return f"{point} had {passes:,} iteration{'s' * (passes > 1)}"
