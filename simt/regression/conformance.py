"""Public test programs that live outside the project, and how each suite of them is run and judged."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from simt.program import load_program
from simt.program.recognition import is_for
from simt.regression import mx_tensors
from simt.regression.expected_arrays import Words, mismatch, read_expected
from simt.regression.mx_attention import AttentionCase
from simt.results.run import Run
from simt.runner.running import run
from simt.support.arrays import FilePath
from simt.support.errors import SimtError
from simt.target.isa.rules import load_rules

_SUITES = Path(__file__).with_suffix(".toml")
_FIRST_HEADER = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Suite:
    """A table of conformance.toml."""

    name: str
    patterns: list[str]  # of the ends of its programs' paths
    options: Mapping[str, Any]  # for `run`
    variant: str = ""  # tells apart several runs of one program
    isa: str | None = None  # where a name is not enough to know its programs
    excluded: Mapping[str, str] = field(default_factory=dict)  # pattern of stems: why it cannot pass
    absent: Mapping[str, str] = field(default_factory=dict)  # name: why a golden tensor has no program
    remarks: Mapping[str, str] = field(default_factory=dict)  # stem, or missing file: what to say of it
    ending: tuple[str, str] | None = None  # the status that it must have, and words of the message
    needs_verdict: bool = False
    allows_findings: bool = False  # its programs meet defects of the hardware, and test something else
    known_findings: list[str] = field(default_factory=list)  # or only these kinds, which their sources cause
    warp_instructions: Mapping[str, int] = field(default_factory=dict)  # by stem
    tolerance: float | None = None  # of the tile c, as the product of a and b
    corner: float | None = None  # c[0][0], exactly
    has_golden_tensor: bool = False  # that it must leave in memory, bit for bit
    # The rest are for sources. A file's name is in the source's folder, and may hold its `{stem}`,
    # or be the first `{header}` that it includes in quotes.
    include_dirs: list[str] = field(default_factory=list)
    spare_include_dirs: list[str] = field(default_factory=list)  # searched after our SDK
    macros: list[str] = field(default_factory=list)  # each is defined as 1
    generated: str | None = None  # a file that it includes, and that its authors' script must have made
    expected: str | None = None  # the file of expected arrays
    outputs: Mapping[str, str] = field(default_factory=dict)  # array: variable, where not expected_VARIABLE
    output_tolerance: float = 0  # as `mismatch` takes it
    is_silent: bool = False  # it prints only what is wrong
    attention: Mapping[str, Any] | None = None  # the fields of an `AttentionCase`

    def exclusion(self, file: Path) -> str:
        return next((why for stems, why in self.excluded.items() if fnmatchcase(file.stem, stems)), "")


def _judge(suite: Suite, result: Run) -> str:
    """Why the run fails, or nothing."""
    if suite.ending:
        status, words = suite.ending
        is_right = result.status == status and words in result.message
        return "" if is_right else f"it must end in a {status}, not '{result.message or result.status}'"
    if result.status != "ok":
        return result.message or result.status
    for finding in result.findings:
        if not (suite.allows_findings or finding["kind"] in suite.known_findings):
            return str(finding["message"])
    if suite.needs_verdict and not result.counters.get("passing_verdicts"):
        return "it gave no verdict"
    if suite.is_silent and result.console:
        return f"it printed '{result.console.splitlines()[0]}'"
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
    reason: str  # of a pass, what else is worth knowing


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
        if file.absolute().match(pattern) and (suite.isa is None or _is_binary_for(suite.isa, file))
    ]
    if all(suite.exclusion(file) for suite, file in tests):
        cause = "found no conformance tests" if folder.is_dir() else "there is no such folder"
        patterns = " or ".join({suite.name: suite.patterns[0] for suite in reversed(suites)}.values())
        raise SimtError(cause, str(folder), f"give a folder that holds {patterns}")
    for suite, file in tests:
        name = f"{file.absolute().parent.name}/{file.stem}" if "/" in suite.patterns[0] else file.stem
        needed = [_beside(file, each) for each in (suite.generated, suite.expected) if each]
        if why := suite.exclusion(file):
            yield Verdict(suite.name, name, "skip", why)
        elif suite.has_golden_tensor and not (
            (tensor := mx_tensors.golden_tensor(file)) and tensor.is_file()
        ):
            yield Verdict(suite.name, name, "skip", "it has no tensor in ../golden-tensors to be checked by")
        elif missing := [each.name for each in needed if not each.is_file()]:
            why = suite.remarks.get(missing[0], f"run the folder's Python script, to make '{missing[0]}'")
            yield Verdict(suite.name, name, "skip", why)
        else:
            passes, reason = _try(suite, file, functional)
            yield Verdict(suite.name, name + suite.variant, "pass" if passes else "fail", reason)
    yield from _absent_programs(tests)


def _absent_programs(tests: list[tuple[Suite, Path]]) -> Iterator[Verdict]:
    """Those that a golden tensor is waiting for."""
    missing = {name: (file.with_name(name), suite) for suite, file in tests for name in suite.absent}
    found = {file.name for _, file in tests}
    for name, (file, suite) in missing.items():
        if name not in found and (tensor := mx_tensors.golden_tensor(file)) and tensor.is_file():
            yield Verdict(suite.name, file.stem, "skip", suite.absent[name])


def _beside(file: Path, name: str) -> Path:
    header = _FIRST_HEADER.search(file.read_text("latin-1")) if "{header}" in name else None
    return file.parent / name.format(stem=file.stem, header=header[1] if header else "its header")


def _expected_outputs(suite: Suite, file: Path) -> dict[str, Words]:
    """By variable or address."""
    if suite.has_golden_tensor and (tensor := mx_tensors.golden_tensor(file)):
        return {hex(mx_tensors.ADDRESS): np.fromfile(tensor, np.uint8)}
    if suite.expected is None:
        return {}
    arrays = read_expected(place := _beside(file, suite.expected), suite.outputs)
    names = suite.outputs or {name: name.removeprefix("expected_") for name in arrays}
    if not names or not names.keys() <= arrays.keys():
        raise SimtError("an expected array is missing", str(place), "generate the file again")
    return {variable: arrays[name] for name, variable in names.items()}


def _judge_outputs(suite: Suite, result: Run, outputs: Mapping[str, Words]) -> str:
    for number, (variable, words) in enumerate(outputs.items()):
        if reason := mismatch(result.tiles[f"out{number}"].ravel(), words, suite.output_tolerance):
            return f"{variable}: {reason}"
    return ""


def _run(suite: Suite, file: Path, functional: bool, options: Mapping[str, Any]) -> Run:
    include_dirs = [file.parent / each for each in suite.include_dirs]
    cflags = [f"-idirafter{file.parent / each}" for each in suite.spare_include_dirs]
    defines = dict.fromkeys(suite.macros, 1)
    options = {"include_dirs": include_dirs, "cflags": cflags, "defines": defines, **options, **suite.options}
    result = run(file, functional=functional, **options)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result


def _try_attention(suite: Suite, case: AttentionCase, file: Path, functional: bool) -> tuple[bool, str]:
    with TemporaryDirectory() as folder:
        result = _run(suite, file, functional, case.prepare(Path(folder)))
    reason = _judge(suite, result)
    return (False, reason) if reason else case.judge(result, not functional)


def _try(suite: Suite, file: Path, functional: bool) -> tuple[bool, str]:
    """Whether it passes, and what there is to say."""
    try:
        if suite.attention:
            return _try_attention(suite, AttentionCase(**suite.attention), file, functional)
        outputs = _expected_outputs(suite, file)
        dumps = {
            f"out{number}": f"{variable}:u{8 * words.itemsize}:{words.size}"
            for number, (variable, words) in enumerate(outputs.items())
        }
        result = _run(suite, file, functional, {"dumps": dumps})
    except SimtError as error:
        return False, str(error)
    if reason := _judge(suite, result) or _judge_outputs(suite, result, outputs):
        remark = suite.remarks.get(file.stem)
        return False, f"{reason}\n  {remark}" if remark else reason
    if not suite.has_golden_tensor:
        return True, ""
    kinds = ", ".join(dict.fromkeys(finding["kind"] for finding in result.findings))
    return True, "bit-exact" + (f", with findings: {kinds}" if kinds else "")
