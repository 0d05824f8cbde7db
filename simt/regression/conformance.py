"""Public test programs that live outside the project, and how each suite of them is run and judged."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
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


def _own_verdict(result: Run) -> str:
    return "" if result.ok else result.message or result.findings[0]["message"]


@dataclass(frozen=True)
class Suite:
    name: str
    pattern: str  # of its programs' file names
    excluded: Mapping[str, str] = field(default_factory=dict)  # stem: why the hardware does not pass it
    options: Mapping[str, Any] = field(default_factory=dict)  # for `run`
    judge: Callable[[Run], str] = _own_verdict  # why the run fails, or ""
    variant: str = ""  # tells apart several runs of one program
    accepts: Callable[[Path], bool] = lambda file: True  # where a name is not enough


_GEMM = "kernel.radiance.tcore.fp16.m{0}n{0}k{0}.bm128bn64bk128.{1}.elf"
# C[0][0] at size 256, worked out from the RTL's order of rounding.
_GEMM_CORNERS = {"fp16": np.float32(1.8299942), "fp32": np.float32(1.8299809)}
_GEMM_TOLERANCES = {"fp16": 1e-3, "fp32": 1e-5}


def _judge_product(rounding: str, result: Run) -> str:
    if not result.ok:
        return _own_verdict(result)
    # Both operands are stored as [k / 2][m or n][k % 2].
    a, b = (result.tiles[name].transpose(1, 0, 2).astype(np.float64) for name in "ab")
    product = a.reshape(len(a), -1) @ b.reshape(len(b), -1).T
    try:
        result.assert_tile("c", product, tolerance=_GEMM_TOLERANCES[rounding])
    except AssertionError as error:
        return str(error)
    corner, expected = result.tiles["c"][0, 0], _GEMM_CORNERS[rounding]
    return f"C[0][0] is {corner!s}, not {expected!s}" if len(a) == 256 and corner != expected else ""


def _gemm_suites(size: int) -> Iterator[Suite]:
    packed = f"f16:{size // 2}x{size}x2"
    dumps = {"a": f"0xa0000000:{packed}", "b": f"0xa1000000:{packed}", "c": f"0xc0000000:f32:{size}x{size}"}
    options = {"config": "virgo-fp16", "max_cycles": 20_000_000}
    for rounding in _GEMM_CORNERS:
        yield Suite(
            "sgemm_tcore",
            _GEMM.format(size, "nodma"),
            options={**options, "settings": {"tensor.fp16_rounding": rounding}, "dumps": dumps},
            judge=partial(_judge_product, rounding),
            variant=f" ({rounding} rounding)",
        )
    # These read B from where the DMA does not put it, so they need only run to their end.
    settings = {"gemmini.cisc_generation": 2}
    yield Suite("sgemm_tcore", _GEMM.format(size, "dma"), options={**options, "settings": settings})


# Programs with no verdict, and the warp instructions that they take on one cluster.
_MUON_COUNTS = {
    "gemm_simt": 15_174,
    "gemv": 6_479,
    "softmax": 41_468,
    "swiglu": 22_289,
    "flops_int": 4_212,
    "flops_fp32": 4_212,
    "flops_fp16": 4_212,
    "flops_exp_fp16": 8_318,
}
_MUON_EXCLUDED = {
    "mu32-p-flush": "it expects a stale read from a core's own cache, and simt's caches hold no data",
    "vx32-p-wspawn": "it is for an older wspawn, which also redirected the warp that issued it",
}


def _is_muon_binary(file: Path) -> bool:
    """Listings lie beside these programs, and riscv-tests gives its own ELFs the same names."""
    try:
        return file.suffix in ("", ".elf") and is_for(load_program(file), load_rules("muon"))
    except SimtError:
        return False


def _judge_tohost(result: Run) -> str:
    return _own_verdict(result) or ("" if result.counters.get("passing_verdicts") else "it gave no verdict")


def _judge_faulty_test(result: Run) -> str:
    reason = _judge_tohost(result)
    return reason and f"{reason}\n  this test is faulty: its case 2 expects -inf to equal 3.0"


def _judge_count(count: int, result: Run) -> str:
    if result.ok and result.warp_instructions != count:
        return f"it took {result.warp_instructions:,} warp instructions, not {count:,}"
    return _own_verdict(result)


def _judge_ending(status: str, words: str, result: Run) -> str:
    is_as_it_must_be = result.status == status and words in result.message
    return "" if is_as_it_must_be else f"it must end in a {status}, not '{result.message or result.status}'"


def _muon_suites() -> Iterator[Suite]:
    suite = partial(Suite, options={"config": "muon", "max_cycles": 2_000_000}, accepts=_is_muon_binary)
    judges = {"rv32uzfh-p-recoding": _judge_faulty_test}
    for pattern in ("rv32u*-p-*", "mu32-p-*_shared", "mu32-p-flush", "vx32-p-*", "neutrino-p-*"):
        yield suite(
            "muon-tests",
            pattern,
            _MUON_EXCLUDED,
            judge=lambda result: judges.get(result.kernel, _judge_tohost)(result),
        )
    yield suite("muon-programs", "mu32-p-spin", judge=partial(_judge_ending, "timeout", "loop"))
    for name, count in _MUON_COUNTS.items():
        yield suite("muon-programs", name, judge=partial(_judge_count, count))
    yield suite("muon-programs", "bandwidth_?mem_*")
    for pattern in ("mxgemm.*.soc.elf", "requant.soc.elf"):
        yield suite("muon-mx-refused", pattern, judge=partial(_judge_ending, "fault", "MX matrix unit"))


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
    *_gemm_suites(256),
    *_gemm_suites(512),
    *_muon_suites(),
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
    tests = [
        (suite, file)
        for suite in SUITES
        for file in files
        if fnmatchcase(file.name, suite.pattern) and suite.accepts(file)
    ]
    if all(file.stem in suite.excluded for suite, file in tests):
        cause = "found no conformance tests" if folder.is_dir() else "there is no such folder"
        patterns = " or ".join({suite.name: suite.pattern for suite in reversed(SUITES)}.values())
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
    return suite.judge(result)
