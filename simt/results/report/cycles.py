"""The cycle counts, the profile and the coarse timeline, as the page shows them."""

from dataclasses import asdict
from typing import Any

from simt.results.bottleneck import WAITS
from simt.results.records.measurements import Measurements
from simt.results.run import Run

_HOT_ENTRIES = 40


def describe_cycles(run: Run) -> dict[str, Any]:
    is_jittered = run.options.get("jitter") is not None
    measured = None if is_jittered else run.measurements
    if run.cycles is None:
        why = "Run without --functional" + " and --jitter" * is_jittered + " to get them."
    elif is_jittered:
        why = "Jitter's random delays make cycles meaningless. Run without --jitter to get them."
    else:
        why = "Run the kernel again, without --no-profile, to get them."
    return {
        "cycles": None if is_jittered else run.cycles,
        "markedCycles": None if is_jittered else run.marked_cycles,
        "profile": None if measured is None else _profile(run, measured),
        "whyNoProfile": why if measured is None else None,
    }


def _profile(run: Run, measured: Measurements) -> dict[str, Any]:
    profile = run.profile
    used = measured.timeline_cycles.sum(axis=(0, 1)) > 0
    return {
        "bottleneck": run.bottleneck,
        "utilisation": run.counters.get("utilisation", {}),
        "dataCache": measured.data_cache,
        "meanings": {"issue": "issuing an instruction", **WAITS},
        "total": asdict(profile.total),
        "stages": [asdict(entry) for entry in profile.stages],
        "lines": [asdict(entry) for entry in profile.lines[:_HOT_ENTRIES]],
        "instructions": [asdict(entry) for entry in profile.instructions[:_HOT_ENTRIES]],
        "timeline": {
            "isTraced": bool(run.options.get("trace")),
            "interval": measured.sample_cycles,
            "causes": [cause for cause, is_used in zip(measured.causes, used, strict=True) if is_used],
            "scopes": measured.scopes,
            "cycles": measured.timeline_cycles[:, :, used].tolist(),
            "workers": [
                [worker, (work / (units * measured.sample_cycles)).round(3).tolist()]
                for worker, units, work in zip(
                    measured.workers, measured.worker_units, measured.timeline_work.T, strict=True
                )
                if units
            ],
            "warpScopes": measured.timeline_scopes.tolist(),
        },
    }
