"""The coarse timeline: the warps' books, copied at even intervals that double whenever the room runs out."""

from simt.engine.clock import run_timed
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import CAUSE_COUNT, Cause, Stop
from simt.engine.state.machine import Machine, Warp
from simt.engine.state.profile import MAX_SAMPLES, WORKER_COUNT, Profiler, Sample


@inlined
def _add(sample: Sample, warp: Warp, cycle: int, is_shared: bool) -> None:
    books = warp.books
    for cause in range(CAUSE_COUNT):
        sample.cycles[cause] = books.cycles[cause] + (sample.cycles[cause] if is_shared else 0)
    sample.cycles[books.cause if cycle >= books.cause_since else Cause.ISSUE] += cycle - books.cause_since
    sample.scope = books.site[0].scope


@inlined
def _drop_every_other(profiler: Profiler) -> None:
    tracks = profiler.tracks
    profiler.sample_count >>= 1
    profiler.sample_cycles <<= 1
    for index in range(profiler.sample_count):
        for track in range(tracks):
            profiler.samples[index * tracks + track] = profiler.samples[(2 * index + 1) * tracks + track]


@outlined
def _take_sample(machine: Machine, cycle: int) -> None:
    profiler = machine.profiler
    samples = profiler.samples + profiler.sample_count * profiler.tracks
    for cause in range(CAUSE_COUNT):
        samples[0].cycles[cause] = 0
    for worker in range(WORKER_COUNT):
        samples[0].busy_cycles[worker] = profiler.busy_cycles[worker]
    track = 1
    for core in range(machine.core_count):
        for index in range(machine.warp_count):
            warp = machine.cores[core].warps[index]
            if track < profiler.tracks:
                _add(samples[track], warp, cycle, False)
            else:
                _add(samples[0], warp, cycle, True)
            track += 1
    profiler.sample_count += 1
    if profiler.sample_count == MAX_SAMPLES:
        _drop_every_other(profiler)


@inlined
def run_with_timeline(machine: Machine) -> None:
    """A timed run that pauses for each sample, so that the pipeline need not know of them."""
    profiler = machine.profiler
    pause_at = machine.pause_at
    while True:
        sample_at = (profiler.sample_count + 1) * profiler.sample_cycles
        machine.pause_at = min(pause_at, sample_at)
        run_timed(machine)
        # A core is busy for some cycles after its last event, and a sample may fall among those.
        if sample_at > (pause_at if machine.stop.reason == Stop.RUNNING else machine.cycle):
            break
        _take_sample(machine, sample_at)
    machine.pause_at = pause_at
