"""Races between blocks that run in turn, where the compiler has merged the blocks' code."""

from contextlib import closing
from dataclasses import replace

from simt.engine.host.observer import Outcome
from simt.engine.host.sanitizer.block_marks import NOT_TOLD_APART
from simt.engine.host.sanitizer.declared import launched_arrays
from simt.engine.host.sanitizer.serving import SanitizerHost
from simt.engine.session import Session
from simt.launch.job import Job
from simt.launch.options import RunOptions
from simt.program import Program
from simt.runner.results import declared_tiles


def add_block_races(outcome: Outcome, job: Job, marked: Program, options: RunOptions) -> None:
    """If the labels could not be carried over, run the build that has them, for its races alone."""
    assert job.config is not None
    note = {"kind": "limit", "message": NOT_TOLD_APART}
    if note not in outcome.notes or outcome.status != "ok":
        return
    with closing(Session(job.config, marked, replace(options, profile=False))) as session:
        for load in job.loads:
            session.memory.write(load.address, load.data)
        session.attach(SanitizerHost, launched_arrays(job.loads, declared_tiles(job)), marked)
        again = session.finish()
    if again.status == "ok":
        outcome.notes.remove(note)
    if not any(finding["kind"] == "race" for finding in outcome.findings):
        outcome.findings.extend(finding for finding in again.findings if finding["kind"] == "race")
