"""Two runs' cycles side by side: in total, and by stage, cause and source line."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

from simt.results.diff.sources import paired_files, paired_lines
from simt.results.manifest import COUNTS
from simt.results.profile import Profile
from simt.results.run import Run


@dataclass(frozen=True, kw_only=True)
class CountDiff:
    """One count in both runs. It is None in a run that has no such count, stage, cause or line."""

    name: str
    a: int | None
    b: int | None
    text: str = ""  # of a source line
    elapsed: "CountDiff | None" = None  # of a stage: the cycles for which any warp was in it
    is_estimate: bool = False  # in either run

    @property
    def change(self) -> int:
        return (self.b or 0) - (self.a or 0)


def as_estimates(counts: Iterable[CountDiff]) -> list[CountDiff]:
    """Instructions are counted in a sampled run too."""
    return [
        replace(
            count,
            is_estimate=count.name != "warp_instructions",
            elapsed=count.elapsed and replace(count.elapsed, is_estimate=True),
        )
        for count in counts
    ]


def total_diffs(a: Run, b: Run) -> list[CountDiff]:
    """Only those that both runs have can be said to change."""

    def counts(run: Run) -> dict[str, int]:
        names = COUNTS if run.has_true_cycles else ("warp_instructions",)
        return {name: count for name in names if (count := getattr(run, name))}

    first, second = counts(a), counts(b)
    return [CountDiff(name=name, a=first[name], b=second[name]) for name in first if name in second]


def cause_diffs(a: Mapping[str, int], b: Mapping[str, int]) -> list[CountDiff]:
    causes = (cause for cause in {**a, **b} if cause != "inactive" and (a.get(cause) or b.get(cause)))
    return _largest_first(CountDiff(name=cause, a=a.get(cause), b=b.get(cause)) for cause in causes)


def stage_diffs(a: Profile, b: Profile) -> list[CountDiff]:
    first, second = ({stage.name: stage for stage in profile.stages} for profile in (a, b))

    def both(name: str, count: str, elapsed: CountDiff | None = None) -> CountDiff:
        old, new = (getattr(stages.get(name), count, None) for stages in (first, second))
        return CountDiff(name=name, a=old, b=new, elapsed=elapsed)

    return _largest_first(both(name, "cycles", both(name, "elapsed")) for name in first | second)


def line_diffs(a: Run, b: Run) -> list[CountDiff]:
    return _largest_first(_line_diffs(a, b))


def _line_diffs(a: Run, b: Run) -> Iterator[CountDiff]:
    first, second = _cycles_by_line(a.profile), _cycles_by_line(b.profile)
    old_texts, new_texts = ({line.name: line.text for line in run.profile.lines} for run in (a, b))
    for name, partner in _partners(a, b).items():
        cycles = second.pop(partner, None) if partner else None
        label = f"{name} -> {partner}" if partner and partner != name else name
        yield CountDiff(
            name=label, a=first[name], b=cycles, text=new_texts.get(partner or "", old_texts[name])
        )
    yield from (CountDiff(name=name, a=None, b=second[name], text=new_texts[name]) for name in second)


def _cycles_by_line(profile: Profile) -> Counter[str]:
    cycles: Counter[str] = Counter()
    for line in profile.lines:  # files of one name in two folders count as one
        cycles[line.name] += line.cycles
    return cycles


def _partners(a: Run, b: Run) -> dict[str, str | None]:
    """B's name for each of A's lines. Where either lacks the file's text, that is the same name."""
    files, lines = paired_files(a.sources, b.sources), paired_lines(a.sources, b.sources)
    paths = {entry.file for entry in b.profile.lines}
    has_same_sdk = a.config["isa"] == b.config["isa"]  # the two SDKs have files of the same names
    partners: dict[str, str | None] = {}
    for entry in a.profile.lines:
        file = PureWindowsPath(entry.file or "").name
        if file in files and entry.line:
            partner = lines.get((file, entry.line))
            partners[entry.name] = "{}:{}".format(*partner) if partner else None
        else:
            partners[entry.name] = entry.name if has_same_sdk or entry.file in paths else None
    return partners


def _largest_first(diffs: Iterable[CountDiff]) -> list[CountDiff]:
    return sorted(diffs, key=lambda diff: (-abs(diff.change), -(diff.b or 0)))
