"""Public test programs that live outside the project, and how each suite of them is run and judged."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simt.program import load_program
from simt.program.recognition import is_for
from simt.results.run import Run
from simt.runner.running import run
from simt.support.arrays import FilePath
from simt.support.errors import SimtError
from simt.target.isa.rules import load_rules

_SUITES = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True, kw_only=True)
class Suite:
    """A table of conformance.toml."""

    name: str
    patterns: list[str]  # of its programs' file names
    options: Mapping[str, Any]  # for `run`
    variant: str = ""  # tells apart several runs of one program
    isa: str | None = None  # where a name is not enough to know its programs
    excluded: Mapping[str, str] = field(default_factory=dict)  # stem: why the hardware does not pass it
    remarks: Mapping[str, str] = field(default_factory=dict)  # stem: what to add if it fails
    ending: tuple[str, str] | None = None  # the status that it must have, and words of the message
    needs_verdict: bool = False
    allows_findings: bool = False  # its programs meet defects of the hardware, and test something else
    warp_instructions: Mapping[str, int] = field(default_factory=dict)  # by stem
    tolerance: float | None = None  # of the tile c, as the product of a and b
    corner: float | None = None  # c[0][0], exactly


def _judge(suite: Suite, result: Run) -> str:
    """Why the run fails, or nothing."""
    if suite.ending:
        status, words = suite.ending
        is_right = result.status == status and words in result.message
        return "" if is_right else f"it must end in a {status}, not '{result.message or result.status}'"
    if not (result.ok or (suite.allows_findings and result.status == "ok")):
        return result.message or result.findings[0]["message"]
    if suite.needs_verdict and not result.counters.get("passing_verdicts"):
        return "it gave no verdict"
    count = suite.warp_instructions.get(result.kernel, result.warp_instructions)
    if count != result.warp_instructions:
        return f"it took {result.warp_instructions:,} warp instructions, not {count:,}"
    return "" if suite.tolerance is None else _judge_product(suite, result)


def _judge_product(suite: Suite, result: Run) -> str:
    # Both operands are stored as [k / 2][m or n][k % 2].
    a, b = (result.tiles[name].transpose(1, 0, 2).astype(np.float64) for name in "ab")
    try:
        result.assert_tile("c", a.reshape(len(a), -1) @ b.reshape(len(b), -1).T, tolerance=suite.tolerance)
    except AssertionError as error:
        return str(error)
    corner = result.tiles["c"][0, 0]
    is_right = suite.corner is None or corner == np.float32(suite.corner)
    return "" if is_right else f"C[0][0] is {corner!s}, not {suite.corner}"


def _is_binary_for(isa: str, file: Path) -> bool:
    """Listings lie beside these programs, and riscv-tests gives its own ELFs the same names."""
    try:
        return file.suffix in ("", ".elf") and is_for(load_program(file), load_rules(isa))
    except SimtError:
        return False


class Verdict(NamedTuple):
    suite: str
    test: str
    status: str  # "pass", "fail" or "skip"
    reason: str


def conformance(folder: FilePath, *, functional: bool = False) -> list[Verdict]:
    """Run every known test program in or below `folder`. Finding none is an error."""
    return list(verdicts(Path(folder), functional))


def verdicts(folder: Path, functional: bool) -> Iterator[Verdict]:
    suites = [Suite(**table) for table in tomllib.loads(_SUITES.read_text(encoding="utf-8"))["suite"]]
    files = sorted(folder.rglob("*")) if folder.is_dir() else []
    tests = [
        (suite, file)
        for suite in suites
        for pattern in suite.patterns
        for file in files
        if fnmatchcase(file.name, pattern) and (suite.isa is None or _is_binary_for(suite.isa, file))
    ]
    if all(file.stem in suite.excluded for suite, file in tests):
        cause = "found no conformance tests" if folder.is_dir() else "there is no such folder"
        patterns = " or ".join({suite.name: suite.patterns[0] for suite in reversed(suites)}.values())
        raise SimtError(cause, str(folder), f"give a folder that holds {patterns}")
    for suite, file in tests:
        if file.stem in suite.excluded:
            yield Verdict(suite.name, file.stem, "skip", suite.excluded[file.stem])
        else:
            reason = _failure(suite, file, functional)
            yield Verdict(suite.name, file.stem + suite.variant, "fail" if reason else "pass", reason)


def _failure(suite: Suite, file: Path, functional: bool) -> str:
    try:
        result = run(file, functional=functional, **suite.options)
    except SimtError as error:
        return str(error)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    reason, remark = _judge(suite, result), suite.remarks.get(file.stem)
    return f"{reason}\n  {remark}" if reason and remark else reason
