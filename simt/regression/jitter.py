"""Running a kernel under many jitter seeds, to see whether its results depend on timing."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simt.launch.job import Kernel
from simt.launch.options import read_options
from simt.results.run import Run
from simt.results.tile_checks import Check
from simt.runner.executing import execute
from simt.runner.preparing import prepare
from simt.support.arrays import FilePath
from simt.support.errors import SimtError

_MAX_RUNS = 100_000
_OWN_OPTIONS = ("jitter", "out", "stop_at")
# A seed that makes the kernel spin for ever should not take the usual limit to say so.
_LIMIT_FACTOR, _LEAST_LIMIT = 200, 10_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Stability:
    """What jitter did to a kernel. It is true if every run was `ok`, and no seed changed a tile."""

    baseline: Run  # without jitter
    seeds: tuple[int, ...]
    changes: Mapping[str, Mapping[int, Check]]  # by tile, in stage order, then by the seeds that changed it
    endings: Mapping[int, str]  # for the seeds that changed how the program ended, or brought a finding

    def __bool__(self) -> bool:
        return self.baseline.ok and not self.failing_seeds

    @property
    def failing_seeds(self) -> list[int]:
        return sorted(set(self.endings).union(*self.changes.values()))

    def __str__(self) -> str:
        problems = [f"without jitter, {problem}" for problem in self.baseline.problems()]
        return "\n".join([*problems, self._summary()])

    def _summary(self) -> str:
        count = len(self.seeds)
        if not self.failing_seeds:
            return f"nothing changed under {count} seed{'s' * (count != 1)}"
        summary = f"{len(self.failing_seeds)} of {count} seeds changed the result"
        if not self.changes:
            seed, ending = next(iter(self.endings.items()))
            return f"{summary}; seed {seed} ended with {ending}"
        tile, checks = next(iter(self.changes.items()))
        seed, check = next(iter(checks.items()))
        return f"{summary}; the first tile is '{tile}'{check.moment}, with seed {seed}: {check.message}"

    __repr__ = __str__  # so that a failed `assert simt.jitter(...)` explains itself


def jitter(
    kernel: Kernel | FilePath,
    *,
    runs: int = 16,
    on_run: Callable[[Run], None] | None = None,
    **options: Any,
) -> Stability:
    """Run a kernel without jitter, then with the seeds 1 to `runs`, and compare each tile bit for bit.

    `options` are those of `simt.run`. `on_run` gets each run as it ends. Ctrl-C raises KeyboardInterrupt.
    """
    if not isinstance(runs, numbers.Integral) or not 1 <= runs <= _MAX_RUNS:
        raise SimtError(f"cannot make {runs!r} runs", cure=f"give a whole number from 1 to {_MAX_RUNS:,}")
    for name in _OWN_OPTIONS:
        if options.pop(name, None) is not None:
            raise SimtError(f"'{name}' is for a single run", cure="leave it out, or use simt.run")
    callbacks = options.pop("on_progress", None), options.pop("on_output", None)
    wanted, usual = read_options(**options)
    if usual.sample:
        raise SimtError(
            "jitter needs every cycle timed, so its runs cannot be sampled", cure="leave out sample"
        )
    job = prepare(kernel, wanted)

    def attempt(seed: int | None) -> Run:
        result = execute(job, replace(usual, jitter=seed), *callbacks)
        if on_run:
            on_run(result)
        return result

    baseline = attempt(None)
    if usual.max_cycles is None and baseline.status != "timeout":
        length = baseline.cycles or baseline.warp_instructions
        usual = replace(usual, max_cycles=max(_LEAST_LIMIT, _LIMIT_FACTOR * length))
    seeds = tuple(range(1, runs + 1))
    changes: dict[str, dict[int, Check]] = {name: {} for name in baseline.tile_records}
    endings, known = {}, {finding["kind"] for finding in baseline.findings}
    for seed in seeds:
        result = attempt(seed)
        if _ending(result) != _ending(baseline):
            endings[seed] = f"status '{result.status}'" + (f": {result.message}" if result.message else "")
        elif new := [each for each in result.findings if each["kind"] not in known]:
            endings[seed] = f"a finding ({new[0]['kind']}): {new[0]['message']}"
        for check in _differences(result, baseline):
            changes.setdefault(check.tile, {})[seed] = check
    changed = {name: checks for name, checks in changes.items() if checks}
    return Stability(baseline=baseline, seeds=seeds, changes=changed, endings=endings)


def _ending(result: Run) -> str:
    """A mismatch is a matter of tiles, which are compared anyway."""
    return "ok" if result.status == "mismatch" else result.status


def _differences(result: Run, baseline: Run) -> list[Check]:
    checks = [result.check_tile(tile, 0.0, 0.0) for tile in baseline.own_tiles.values()]
    checks += [
        Check(tile=name, status="wrong", message="it is not written without jitter")
        for name, tile in result.own_tiles.items()
        if name not in baseline.tile_records
    ]
    return [check for check in checks if not check]
