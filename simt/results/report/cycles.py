"""The profile, the roofline and the coarse timeline, as the page shows them."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from simt.results.bottleneck import WAITS
from simt.results.profile import NO_STAGE, Profile, ProfileEntry
from simt.results.records.measurements import Measurements
from simt.results.report.listings import file_name
from simt.results.roofline import Ceiling, Roofline
from simt.results.run import Run

_HOT_ENTRIES = 40
_MAX_LINES = 3000
_LINES_OF_A_STAGE = 8
_INSTRUCTIONS_OF_A_LINE = 6


def describe_cycles(run: Run) -> dict[str, Any]:
    measured = run.measurements if run.has_true_cycles else None
    return {
        "cycles": run.cycles if run.has_true_cycles else None,
        "profile": measured and _profile(run, measured),
        "whyNoProfile": None if measured else _why_no_profile(run),
    }


def _why_no_profile(run: Run) -> str:
    is_jittered = run.options.get("jitter") is not None
    if run.imported:
        return "An RTL trace has no profile. Run the program with --against-trace to get one."
    if run.image is None:
        return "This run has no program to profile."
    if run.cycles is None:
        return "Run without --functional" + " and --jitter" * is_jittered + " to get them."
    if is_jittered:
        return "Jitter's random delays make cycles meaningless. Run without --jitter to get them."
    return "Run the kernel again, without --no-profile, to get them."


def _profile(run: Run, measured: Measurements) -> dict[str, Any]:
    profile = run.profile
    return {
        "bottleneck": run.bottleneck,
        "utilisation": run.counters.get("utilisation", {}),
        "dataCache": measured.data_cache,
        "meanings": {"issue": "issuing an instruction", **WAITS},
        "noStage": NO_STAGE,
        "total": _entry(profile.total),
        "stages": [
            _entry(stage)
            | {"lines": [_entry(line) for line in profile.lines_in(stage.name)[:_LINES_OF_A_STAGE]]}
            for stage in profile.stages
        ],
        "lines": _lines(profile),
        "instructions": [_entry(entry) for entry in profile.instructions[:_HOT_ENTRIES]],
        "hotEntries": _HOT_ENTRIES,
        "roofline": _roofline(profile.roofline),
        "timeline": _timeline(run, measured)
        if len(measured.timeline_cycles) and not run.is_estimate
        else None,
    }


def _entry(entry: ProfileEntry) -> dict[str, Any]:
    return asdict(entry) | {"file": entry.file and file_name(entry.file)}


def _lines(profile: Profile) -> list[dict[str, Any]]:
    code = defaultdict(list)
    for each in profile.instructions:
        if each.file:
            code[each.file, each.line].append((each.name, each.text, each.cycles))
    return [
        _entry(line) | {"code": code[line.file or "", line.line][:_INSTRUCTIONS_OF_A_LINE]}
        for line in profile.lines[:_MAX_LINES]
    ]


def _roofline(roofline: Roofline) -> dict[str, Any]:
    def ceiling(each: Ceiling) -> dict[str, Any]:
        return {name: getattr(each, name) for name in ("title", "amount", "rate", "peak", "share")}

    return {
        "text": str(roofline),
        "notes": roofline.notes,
        "rate": roofline.rate,
        "peak": roofline.peak,
        "compute": [ceiling(each) for each in roofline.compute],
        "memory": [ceiling(each) | {"intensity": roofline.intensity(each)} for each in roofline.memory],
    }


def _timeline(run: Run, measured: Measurements) -> dict[str, Any]:
    used = measured.timeline_cycles.sum(axis=(0, 1)) > 0
    return {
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
    }
