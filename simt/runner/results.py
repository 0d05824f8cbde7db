"""From the engine's outcome to a Run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from simt.launch.job import Job
from simt.launch.options import RunOptions
from simt.launch.tile_spec import TileSpec
from simt.results.bottleneck import describe_bottleneck
from simt.results.profile import machine_utilisation, spill_sites
from simt.results.run import Run
from simt.results.tile_checks import check_own_references
from simt.results.tiles import SLOTS, TileRecord
from simt.runner.sampling import with_estimates_marked
from simt.support.errors import explain
from simt.target.addresses import SLOT_BYTES

if TYPE_CHECKING:
    from simt.engine.host.observer import Outcome

_RECORDED = ("functional", "strict", "max_cycles", "jitter", "profile", "sanitize")


def run_of(job: Job, options: RunOptions, outcome: "Outcome", tiles: Mapping[str, TileRecord]) -> Run:
    assert job.config is not None
    comparison = check_own_references(tiles)
    status = comparison.status_after(outcome.status)
    program = job.program
    recorded = {name: getattr(options, name) for name in _RECORDED} | {"sample": bool(outcome.sampling)}
    result = Run(
        kernel=job.kernel,
        status=status,
        message=str(comparison) if status == "mismatch" else outcome.message,
        cycles=outcome.cycles,
        marked_cycles=outcome.marked_cycles,
        sampling=outcome.sampling,
        warp_instructions=outcome.warp_instructions,
        engine_seconds=outcome.engine_seconds,
        useful_macs=job.useful_macs,
        findings=list(outcome.findings),
        notes=[*job.notes, *outcome.notes],
        counters=outcome.counters,
        config=job.config.to_dict(),
        options={**recorded, "trace": bool(options.trace), "seed": job.seed, **job.build_options},
        params=dict(job.params),
        program={
            "name": program.name,
            "kind": program.kind,
            "sha256": program.sha256,
            "compiler": job.compiler,
        },
        checks=comparison.checks,
        console=outcome.console,
        inputs=job.inputs,
        tile_records=tiles,
        image=program.image,
        sources=job.sources,
    )
    result = _profiled(_with_unwritten_outputs(result, job), outcome, job)
    return with_estimates_marked(result, outcome.counters_estimated_from)


def declared_tiles(job: Job) -> list[TileSpec]:
    return [tile for tile in job.tiles if tile.name not in job.dumps]


def _with_unwritten_outputs(result: Run, job: Job) -> Run:
    """Report the outputs that no check would miss. A run that ended early has a better explanation."""
    if result.status not in ("ok", "mismatch"):
        return result
    findings, notes = list(result.findings), list(result.notes)
    for spec in declared_tiles(job):
        if spec.expected is None and not result.tile_records[spec.name].written.any():
            cause = f"the output '{spec.name}' was never written"
            cure = "store to it, or check the conditions and the address of the store"
            # A `debug_dump` is no promise: it may stand in a branch that these inputs do not take.
            is_debug_dump = job.generated is not None and spec.address & -SLOT_BYTES in SLOTS.values()
            report = {"kind": "unwritten-output", "message": explain(cause, "", cure)}
            (notes if is_debug_dump else findings).append(report)
    return replace(result, findings=findings, notes=notes)


def _profiled(result: Run, outcome: "Outcome", job: Job) -> Run:
    if outcome.measurements is None or outcome.cycles is None:
        return result
    busy = machine_utilisation(outcome.measurements, result.counters, outcome.cycles, result.config)
    spills = spill_sites(outcome.measurements, result.config)
    core_cycles = outcome.cycles * result.config["clusters"] * result.config["cores"]
    return replace(
        result,
        counters={**result.counters, "utilisation": busy},
        bottleneck=describe_bottleneck(outcome.measurements, busy, job.program, core_cycles, spills),
        measurements=outcome.measurements,
    )
