"""The two steps of a point. It is built beside the user's files, and then simulated anywhere.

What passes between them is the program, the memory that it starts from and the tiles expected of it. That is
all that a worker needs and all that a result depends on, whichever files the kernel's host side has read.
"""

import dataclasses
import hashlib
import pickle
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simt.launch.job import Kernel
from simt.launch.options import JobOptions, RunOptions
from simt.program import Program
from simt.results.profile import NO_STAGE
from simt.results.run import Run
from simt.runner.executing import execute
from simt.runner.preparing import prepare
from simt.support.errors import SimtError
from simt.support.paths import data_dir
from simt.sweeps.grid import GridPoint
from simt.sweeps.rows import SAMPLING, Row, failure, stage_column

_ENGINE_LOADING = threading.Lock()


class WorkerLost(Exception):
    """The process that had a task ended before it answered."""


@dataclass(frozen=True)
class SweepPlan:
    """What all the points of a sweep have in common."""

    kernel: Kernel | str
    job_options: JobOptions
    run_options: RunOptions


class Built(NamedTuple):
    fingerprint: str
    simulator: str
    launch: bytes
    notes: list[str]  # on settings that have no effect, and so give equal rows


def build(plan: SweepPlan, point: GridPoint) -> Built:
    wanted = replace(plan.job_options, config=point.config, **point.options)
    # Inputs are among the loads, and no profile is kept.
    job = replace(prepare(plan.kernel, wanted), inputs={}, sources={}, seed=0)
    fingerprint = hashlib.sha256()
    for part in _contents([simulator_digest(), job, plan.run_options]):
        fingerprint.update(b"%d:" % len(part) + part)
    launch = pickle.dumps((job, plan.run_options))
    assert job.config is not None
    notes = [note["message"] for note in job.config.notes]
    return Built(fingerprint.hexdigest()[:20], simulator_digest(), launch, notes)


def simulate(simulator: str, launch: bytes) -> Row:
    if simulator != simulator_digest():
        cause = "the worker has another version of simt, whose cycle counts could differ"
        raise SimtError(cause, cure="install the same one everywhere")
    from simt.engine.native.loader import load_engine

    with _ENGINE_LOADING:  # a Dask worker has threads, and LLVM is not safe among them
        load_engine()
    return _result(execute(*pickle.loads(launch)))


@cache
def simulator_digest() -> str:
    """Changes with the simulator's source, which a version number does not do in a checkout."""
    package = Path(__file__).parents[1]
    sources = [p for p in package.rglob("*.py") if p.relative_to(package).parts[0] not in ("cli", "_data")]
    tables = [path for path in data_dir("isa").rglob("*") if path.is_file()]
    texts = sorted(path.read_bytes().replace(b"\r\n", b"\n") for path in sources + tables)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def _contents(value: object) -> Iterator[bytes]:
    """Bytes that are equal for equal values in any process, which a pickle's are not."""
    if isinstance(value, Program):
        # Not the whole file: its debug information changes when the sources move to another folder.
        yield from _contents([value.entry, value.segments, value.symbols, value.sections])
    elif dataclasses.is_dataclass(value):
        yield from _contents({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    elif isinstance(value, Mapping):
        yield from _contents(sorted(value.items(), key=lambda item: repr(item[0])))
    elif isinstance(value, list | tuple):
        yield b"[%d]" % len(value)
        for item in value:
            yield from _contents(item)
    elif isinstance(value, np.ndarray):
        yield from _contents([value.dtype.name, value.dtype.str, value.shape, value.tobytes()])
    else:
        yield value if isinstance(value, bytes) else repr(value).encode()


def _result(outcome: Run) -> Row:
    if outcome.status != "ok" and not outcome.stopped:
        return failure(outcome.status, outcome.message)
    if outcome.findings:
        return failure("finding", outcome.findings[0]["message"])
    return {
        "status": "stopped" if outcome.stopped else "ok",
        "cycles": outcome.cycles,
        "marked_cycles": outcome.marked_cycles,
        "warp_instructions": outcome.warp_instructions,
        "useful_macs": outcome.useful_macs,
        **_sampling_cells(outcome),
        **_stage_cells(outcome),
        **dict(_totals("counters", outcome.counters)),
        "engine_seconds": round(outcome.engine_seconds, 4),
    }


def _sampling_cells(outcome: Run) -> Row:
    sampling = outcome.sampling
    return {column: sampling[column.partition(".")[2]] for column in SAMPLING} if sampling else {}


def _stage_cells(outcome: Run) -> Row:
    stages = outcome.profile.stages if outcome.measurements else []
    if all(stage.name == NO_STAGE for stage in stages):
        return {}
    return {
        stage_column(stage.name, count): getattr(stage, count)
        for stage in stages
        for count in ("cycles", "elapsed")
    }


def _totals(name: str, counter: object) -> Iterator[tuple[str, float]]:
    """The counters that are one number, under their paths in run.json."""
    if isinstance(counter, Mapping):
        for key, value in counter.items():
            yield from _totals(f"{name}.{key}", value)
    elif isinstance(counter, int | np.integer):
        yield name, int(counter)
    elif isinstance(counter, float):
        yield name, round(float(counter), 4)  # few enough digits for a spreadsheet to save them all
