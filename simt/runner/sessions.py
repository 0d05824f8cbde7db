"""The engine's sessions for a job: its own, and the second one that some races take to find."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from simt.engine.host.declared import launched_arrays
from simt.engine.host.observer import Outcome
from simt.engine.host.sanitizer.block_marks import NOT_TOLD_APART
from simt.engine.host.sanitizer.serving import SanitizerHost
from simt.engine.session import Session
from simt.launch.job import Job
from simt.launch.options import RunOptions
from simt.program import Program
from simt.runner.results import declared_tiles


@contextmanager
def loaded_session(
    job: Job, program: Program, options: RunOptions, marked: Program | None
) -> Iterator[Session]:
    assert job.config is not None
    with closing(Session(job.config, program, options)) as session:
        for load in job.loads:
            session.memory.write(load.address, load.data)
        session.defects.outputs = [range(tile.address, tile.address + tile.size) for tile in job.tiles]
        if options.sanitize:
            session.attach(SanitizerHost, launched_arrays(job.loads, declared_tiles(job)), marked)
        yield session


def add_block_races(outcome: Outcome, job: Job, marked: Program, options: RunOptions) -> None:
    """If the compiler has merged blocks that run in turn, run the build that labels them, for its races."""
    note = {"kind": "limit", "message": NOT_TOLD_APART}
    if note not in outcome.notes or outcome.status != "ok":
        return
    with loaded_session(job, marked, replace(options, profile=False), marked) as session:
        again = session.finish()
    if again.status == "ok":
        outcome.notes.remove(note)
    if not any(finding["kind"] == "race" for finding in outcome.findings):
        outcome.findings.extend(finding for finding in again.findings if finding["kind"] == "race")
