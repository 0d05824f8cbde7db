"""From a job to a stored run."""

import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from simt.launch.job import Job
from simt.launch.options import RunOptions
from simt.results.records.sampling import timed_whole
from simt.results.run import Run
from simt.results.saving import prepare_folder, save_run
from simt.runner.probes import parse_probes, parse_stop
from simt.runner.results import run_of
from simt.runner.sampling import CannotSampleError, Replay, check_can_sample, check_estimate
from simt.runner.tracing import trace_filter, tracing
from simt.support.float_mode import ieee_arithmetic
from simt.support.interrupts import catching_interrupts

if TYPE_CHECKING:
    from simt.engine.session import Session
    from simt.runner.gdb.stub import Stub


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run, which has been stored with its tiles so far."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


@ieee_arithmetic()
def execute(
    job: Job,
    options: RunOptions,
    on_progress: Callable[[int, int], None] | None = None,
    on_output: Callable[[str], None] | None = None,
    gdb: int | None = None,
) -> Run:
    """Simulate a job that `prepare` made, and leave it unchanged.

    A signal to stop takes effect once the tiles so far are stored. Ctrl-C then raises `Interrupted`.
    """
    if not options.sample:
        return _simulate(job, options, on_progress, on_output, gdb=gdb)
    lines = Replay(on_output)
    try:
        check_can_sample(options)
        if gdb is not None:
            raise CannotSampleError("--gdb watches every cycle")
        return _simulate(job, options, on_progress, lines.from_start())
    except CannotSampleError as error:
        refusal = error.with_traceback(None)  # which would keep the attempt's machine alive
    return _simulate(job, replace(options, sample=False), on_progress, lines.from_start(), refusal, gdb)


def _simulate(
    job: Job,
    options: RunOptions,
    on_progress: Callable[[int, int], None] | None,
    on_output: Callable[[str], None] | None,
    refusal: CannotSampleError | None = None,
    gdb: int | None = None,
) -> Run:
    out = options.out
    probed, stop = parse_probes(job, options.probes), parse_stop(job.program, options.stop_at)
    traced = trace_filter(job, options)
    if out is not None:
        prepare_folder(out)

    from simt.engine.native.loader import load_engine
    from simt.runner.debugger import Debugger
    from simt.runner.sessions import add_block_races, loaded_session

    options = replace(options, profile=options.profile or bool(options.trace))
    marked = job.build_marked() if options.sanitize and job.build_marked else None
    with loaded_session(job, job.program, options, marked) as session:
        held: list[str] = []  # lines that may hold an estimate, until it is known to stand
        if show := on_output:
            session.console.on_line = lambda line: (held.append if session.has_estimated_counter else show)(
                line
            )
        debugger = Debugger(session, job, probed, stop)
        following = None
        if options.against_trace:
            from simt.engine.host.following.following import Following

            following = session.attach(Following, options.against_trace)
        load_engine()  # it may have to be compiled, which Ctrl-C must be able to end
        with (
            catching_interrupts() as signals,
            tracing(session, traced, out or Path()) as drafts,
            _serving(session, job, gdb, signals) as stub,
        ):
            outcome = stub.run(on_progress) if stub else session.finish(on_progress)
            if marked:
                add_block_races(outcome, job, marked, options)
            tiles = debugger.tiles()
            if refusal:
                seconds = outcome.engine_seconds + refusal.engine_seconds
                outcome = replace(outcome, sampling=timed_whole(str(refusal)), engine_seconds=seconds)
            elif options.sample and not signals:
                check_estimate(outcome, tiles, options.max_cycles)
            if on_output:
                for line in held:
                    on_output(line)
            result = debugger.completed(run_of(job, options, outcome, tiles), outcome)
            if following:
                result = replace(result, against_trace=following.summary)
            if out is not None:
                result = save_run(result, out, drafts)
            if stub:
                stub.report_end(outcome)
    if signals:
        with suppress(KeyboardInterrupt):
            for number in dict.fromkeys(signals):
                signal.raise_signal(number)
        raise Interrupted(result)
    return result


def _serving(
    session: "Session", job: Job, port: int | None, signals: list[int]
) -> AbstractContextManager["Stub | None"]:
    if port is None:
        return nullcontext()
    from simt.runner.gdb.stub import Stub

    return closing(Stub(session, job, port, signals))
