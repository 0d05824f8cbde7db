"""A run's trace files. They grow in a draft folder, and join the run folder when the run is saved."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from simt.launch.job import Job
from simt.launch.options import RunOptions
from simt.program.stages import stage_names
from simt.results.folder import INSTRUCTION_TRACE, TIMELINE_TRACE
from simt.results.records.trace_filter import TraceFilter, parse_filter
from simt.results.saving import writing
from simt.support.errors import SimtError

if TYPE_CHECKING:
    from simt.engine.session import Session


def trace_filter(job: Job, options: RunOptions) -> TraceFilter | None:
    assert job.config is not None
    trace = options.trace
    if not isinstance(trace, Mapping) and not trace:
        return None
    if options.functional:
        raise SimtError("a functional run has no cycles to trace", cure="leave out --functional")
    if options.out is None:
        cause = "a trace is streamed to the run folder, and this run has none"
        raise SimtError(cause, cure="give out=FOLDER")
    return parse_filter(trace if isinstance(trace, Mapping) else {}, job.config, stage_names(job.program))


@contextmanager
def tracing(session: "Session", wanted: TraceFilter | None, out: Path) -> Iterator[dict[str, Path]]:
    """Have the session trace its run. The drafts, by their final names, last until the block ends."""
    if wanted is None:
        yield {}
        return
    from simt.engine.host.trace.tracing import Tracing

    with writing(out):
        temporary = tempfile.TemporaryDirectory(dir=out, prefix=".simt-")
    with temporary as folder:
        drafts = {name: Path(folder, name) for name in (TIMELINE_TRACE, INSTRUCTION_TRACE)}
        session.attach(Tracing, wanted, *drafts.values())
        yield drafts
