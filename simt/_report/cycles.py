"""The profile and the coarse timeline, as the page shows them."""

from dataclasses import asdict
from typing import Any

from simt._results.bottleneck import WAITS
from simt._results.run import Run

_HOT_ENTRIES = 40


def describe_cycles(run: Run) -> dict[str, Any] | None:
    measured = run._measurements
    if measured is None:
        return None
    profile = run.profile
    used = measured.timeline_cycles.sum(axis=(0, 1)) > 0
    return {
        "bottleneck": run.bottleneck,
        "utilisation": run.counters.get("utilisation", {}),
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
