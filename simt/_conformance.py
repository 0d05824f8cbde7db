"""Public test programs that live outside the project, and how each suite of them is run and judged."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from simt._arrays import FilePath
from simt._errors import SimtError
from simt._results.run import Run
from simt._runner import run


def _own_verdict(result: Run) -> str:
    return "" if result.ok else result.message or result.findings[0]["message"]


@dataclass(frozen=True)
class Suite:
    name: str
    pattern: str  # of its programs' file names
    excluded: Mapping[str, str] = field(default_factory=dict)  # stem: why the hardware does not pass it
    options: Mapping[str, Any] = field(default_factory=dict)  # for `run`
    judge: Callable[[Run], str] = _own_verdict  # why the run fails, or ""


SUITES = [
    Suite(
        "riscv-tests",
        "rv32u[imf]-p-*.hex",
        excluded={
            "rv32ui-p-ma_data": "the core has no misaligned accesses",
            "rv32ui-p-fence_i": "fence.i leaves the core's instruction cache as it is",
        },
        options={"config": "vortex", "settings": {"clusters": 1, "cores": 1}, "max_cycles": 1_000_000},
    ),
]


class Verdict(NamedTuple):
    suite: str
    test: str
    status: str  # "pass", "fail" or "skip"
    reason: str


def conformance(folder: FilePath, *, functional: bool = False) -> list[Verdict]:
    """Run every known test program in or below `folder`. Finding none is an error."""
    return list(verdicts(Path(folder), functional))


def verdicts(folder: Path, functional: bool) -> Iterator[Verdict]:
    files = sorted(folder.rglob("*")) if folder.is_dir() else []
    tests = [(suite, file) for suite in SUITES for file in files if fnmatchcase(file.name, suite.pattern)]
    if all(file.stem in suite.excluded for suite, file in tests):
        cause = "found no conformance tests" if folder.is_dir() else "there is no such folder"
        patterns = " or ".join(suite.pattern for suite in SUITES)
        raise SimtError(cause, str(folder), f"give a folder that holds {patterns}")
    for suite, file in tests:
        if file.stem in suite.excluded:
            yield Verdict(suite.name, file.stem, "skip", suite.excluded[file.stem])
        else:
            reason = _failure(suite, file, functional)
            yield Verdict(suite.name, file.stem, "fail" if reason else "pass", reason)


def _failure(suite: Suite, file: Path, functional: bool) -> str:
    try:
        result = run(file, functional=functional, **suite.options)
    except SimtError as error:
        return str(error)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return suite.judge(result)
