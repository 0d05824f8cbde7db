"""What was run and how, and its main figures."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from simt.results.run import Run, cycles_text, mark_of, sampling_text


def describe_heading(run: Run, verdict: Mapping[str, Any]) -> dict[str, Any]:
    params = [f"{name}={value}" for name, value in run.params.items()]
    return {
        "kernel": run.kernel,
        "setting": " ".join([*params, *_machine(run.config)]),
        "options": _options(run.options),
        "about": mark_of(run),
        "sampling": _sampling(run),
        "figures": list(_figures(run, has_passed=verdict["tone"] == "good")),
    }


def _sampling(run: Run) -> str:
    if run.is_estimate:
        return f"Cycles and the profile are estimates: simt {sampling_text(run)}."
    return f"The run was {sampling_text(run)}." if run.sampling else ""


def _machine(config: Mapping[str, Any]) -> Iterator[str]:
    """A run that came from a trace may not know its machine."""
    if "name" in config:
        yield f"on {config['name']}"
    counts = {part: config.get(f"{part}s") for part in ("cluster", "core", "warp", "lane")}
    if all(counts.values()):
        parts = [f"{n} {part}{'s' * (n != 1)}" for part, n in counts.items() if (part, n) != ("cluster", 1)]
        yield "(" + " \u00d7 ".join(parts) + ")"


def _figures(run: Run, *, has_passed: bool) -> Iterator[tuple[str, str]]:
    cycles, marked = (run.cycles, run.marked_cycles) if run.has_true_cycles else (None, None)
    about = mark_of(run)
    if cycles is not None:
        yield cycles_text(run), "cycles"
    if marked is not None:
        yield f"{about}{marked:,}", "marked cycles"
    if run.warp_instructions:
        yield f"{run.warp_instructions:,}", "warp instructions"
    if cycles and run.warp_instructions:
        yield f"{about}{run.warp_instructions / cycles:.2f}", "instructions a cycle"
    if cycles and run.measurements:
        yield f"{about}{run.profile.total.active_lanes:.1f}", "active lanes"
    if cycles and run.useful_macs and has_passed:
        rate = run.useful_macs / (marked or cycles)
        yield f"{about}{rate:.2f}", f"useful MACs a {'marked ' * bool(marked)}cycle"


def _options(options: Mapping[str, Any]) -> list[str]:
    """The options that made the run, as they are typed."""
    words = [f"--{name}" for name in ("functional", "sample", "sanitize", "trace") if options.get(name)]
    if options.get("strict") is False:
        words.append("--no-strict")
    for name, default in (("jitter", None), ("max_cycles", None), ("seed", 0)):
        if options.get(name, default) != default:
            words += [f"--{name.replace('_', '-')}", str(options[name])]
    for name, value in options.get("defines", {}).items():
        words += ["-D", shlex.quote(f"{name}={value}")]
    for flag, name in (("--source", "sources"), ("--cflag", "cflags")):
        words += [word for value in options.get(name, ()) for word in (flag, shlex.quote(value))]
    if options.get("link_script"):
        words += ["--link-script", shlex.quote(options["link_script"])]
    if options.get("reconverge"):
        words += ["--reconverge", options["reconverge"]]
    return words
