"""The account of a run that `simt run` and `simt inspect` print."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.text import Text

from simt import Run
from simt.cli.terminal import complain, plain, say, say_table, verdict
from simt.results.run import cycles_text, mark_of, sampling_text
from simt.results.tiles import TileRecord

_CAUSES_SHOWN = 5
_MUON_CACHES = {"l1i": "L0 code", "l1d": "L0 data", "cluster_cache": "L1"}
_MESSAGES_SHOWN = 10


def say_counts(run: Run) -> None:
    if run.imported:
        say(plain(run.kernel, "bold"), ", imported from the RTL")
        say_table(_imported_rows(run, run.imported))
        return
    params = "".join(f" {name}={value}" for name, value in run.params.items())
    say(plain(run.kernel, "bold"), f"{params} on {run.config.get('name', '?')} ({machine_shape(run.config)})")
    say_table(_count_rows(run))


def machine_shape(config: Mapping[str, Any]) -> str:
    keys = ("clusters",) * (config.get("clusters", 1) > 1) + ("cores", "warps", "lanes")
    return " x ".join(f"{config[k]} {k[:-1] if config[k] == 1 else k}" for k in keys if k in config)


def _count_rows(run: Run) -> Iterator[tuple[str, str | Text]]:
    counted = "not counted in a functional run" if run.cycles is None else plain(cycles_text(run), "bold")
    yield "cycles", counted
    if run.sampling:
        yield "estimated" if run.is_estimate else "not sampled", sampling_text(run)
    about = mark_of(run)
    if run.marked_cycles is not None:
        yield "marked cycles", f"{about}{run.marked_cycles:,}"
    if dumping := _dump_cycles(run):
        yield "spent dumping", f"{about}{dumping:,} cycles; -p dumps=false compiles the dumps out"
    rate = f", {about}{run.warp_instructions / run.cycles:.2f} a cycle" if run.cycles else ""
    yield "warp instructions", f"{run.warp_instructions:,}{rate}"
    if run.useful_macs and run.status == "ok" and (cycles := run.marked_cycles or run.cycles):
        unit = "marked cycle" if run.marked_cycles else "cycle"
        yield "useful MACs", f"{run.useful_macs:,}, {about}{run.useful_macs / cycles:.2f} a {unit}"
    yield from _gemmini_rows(run)
    yield from _muon_cache_rows(run)
    causes = run.counters.get("warp_cycles", {})
    if total := sum(causes.values()):
        yield "warp cycles", largest_shares(causes, total, most=_CAUSES_SHOWN, mark=about)
    if busy := run.counters.get("utilisation"):
        yield "utilisation", largest_shares(busy, 1, mark=about) or f"{about}0%"
    if run.bottleneck:
        yield "bottleneck", run.bottleneck
    yield "engine time", f"{run.engine_seconds:.2f} s"
    if run.against_trace:
        yield from _following_rows(run.against_trace)


def _imported_rows(run: Run, facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    counts = {
        "cycles": run.cycles,
        "marked cycles": run.marked_cycles,
        "warp instructions": run.warp_instructions,
        "stores": facts["stores"],
        "other lines skipped": facts["skipped_lines"],
    }
    return ((name, f"{count:,}") for name, count in counts.items() if count or name == "stores")


def _following_rows(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    counts = f"{facts['agreed']:,} of {facts['instructions']:,} warp instructions agree with {facts['file']}"
    taken = f"; {facts['taken']:,} results that depend on time were taken from it" * bool(facts["taken"])
    yield "RTL trace", counts + taken if facts["agrees"] else f"differs from {facts['file']}"
    if drift := facts["drift"]:
        ours, theirs = drift["cycles"], drift["trace_cycles"]
        spans = f"{ours:,} cycles from first issue to last, and {theirs:,} in the trace"
        yield "drift", f"{ours - theirs:+,} ({ours / theirs - 1:+.1%}): {spans}"
        for kind in ("stage", "line"):
            for index, entry in enumerate(drift[f"{kind}s"][:_CAUSES_SHOWN]):
                yield f"drift by {kind}" * (index == 0), f"{entry['cycles']:+,.1f} a warp at {entry['name']}"


def largest_shares(
    amounts: Mapping[str, float],
    whole: float,
    *,
    most: int | None = None,
    least: float = 0.005,
    mark: str = "",
) -> str:
    shares = [
        (name, amounts[name] / (whole or 1)) for name in sorted(amounts, key=lambda name: -amounts[name])
    ]
    return ", ".join(f"{name} {mark}{share:.0%}" for name, share in shares[:most] if share >= least)


def _dump_cycles(run: Run) -> int:
    if run.measurements is None or not any("debug_dump" in nest for nest in run.measurements.scopes):
        return 0
    return sum(
        stage.elapsed or 0 for stage in run.profile.stages if stage.name.split("/")[-1] == "debug_dump"
    )


def _muon_cache_rows(run: Run) -> Iterator[tuple[str, str]]:
    for key, name in _MUON_CACHES.items():
        if "refusals" in (counts := run.counters.get(key, {})):
            keys = "reads", "read_misses", "writes", "refusals"
            figures = (f"{mark_of(run)}{counts[each]:,}" for each in keys)
            yield name, "{} reads, {} missed; {} writes; {} refusals".format(*figures)


def _gemmini_rows(run: Run) -> Iterator[tuple[str, str]]:
    def traffic(counts: Mapping[str, int], prefix: str = "") -> str:
        return ", ".join(
            f"{counts[f'{prefix}bytes_{way}'] / 1024:,.0f} KiB {way}" for way in ("read", "written")
        )

    if not (counts := run.counters.get("gemmini")):
        return
    macs = f"{counts['macs']:,}"
    if cycles := run.marked_cycles or run.cycles:
        share = counts["macs"] / (counts["peak_macs_per_cycle"] * cycles)
        macs += f", {mark_of(run)}{share:.1%} of the array's peak" + " in the marked cycles" * bool(
            run.marked_cycles
        )
    yield "Gemmini MACs", macs
    yield "Gemmini DMA", traffic(counts, "dma_")
    yield "Gemmini smem", traffic(counts, "smem_")


def distinct_tiles(run: Run) -> Iterator[tuple[str, TileRecord]]:
    """Each tile once, labelled with its debug slot if it has one."""
    slots = {tile.alias_of: f" ({tile.name})" for tile in run.tile_records.values() if tile.alias_of}
    return ((name + slots.get(name, ""), tile) for name, tile in run.own_tiles.items())


def say_tiles(run: Run) -> None:
    rows: list[tuple[str | Text, ...]] = []
    for label, tile in distinct_tiles(run):
        if (check := run.checks.get(tile.name)) is not None:
            rows.append((verdict(bool(check)), label, tile.form, check.message))
        else:
            missing = int((~tile.written).sum())
            gaps = f"; {missing:,} of {tile.written.size:,} never written" if missing else ""
            reason = "no reference" if tile.expected is None else "not checked"
            rows.append(("-", label, tile.form, reason + gaps))
    if rows:
        say()
        say_table(rows)


def say_ending(run: Run) -> None:
    say()
    _complain_of("note", run.notes, "yellow")
    _complain_of("finding", run.findings, "bold red")
    if run.stopped:
        complain("stopped", run.message, "bold")
    elif run.status == "interrupted":
        complain(run.status, run.message.replace("interrupted", "stopped by Ctrl-C or a signal", 1))
    elif run.status != "ok":
        complain(run.status, run.message)


def _complain_of(label: str, items: Sequence[Mapping[str, Any]], style: str) -> None:
    for item in items[:_MESSAGES_SHOWN]:
        complain(f"{label} ({item['kind']})", item["message"], style)
    if len(items) > _MESSAGES_SHOWN:
        complain(label, f"{len(items) - _MESSAGES_SHOWN} more are in run.json", style)
