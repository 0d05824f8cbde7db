"""Measures what a plain timed run pays for observers, against an engine compiled without any of them.

Every run keeps the last writer of each tile's elements, and tests the flags of the observers that are off.
"""

import importlib
import inspect
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import click

import simt
from benchmarks.speed import SGEMM, SGEMM_OPTIONS
from simt.engine import session
from simt.engine.execution import execute
from simt.engine.native import compiler, loader

RUNS: dict[str, tuple[Any, dict[str, Any]]] = {
    "speed_sgemm, 4 cores": (SGEMM, {"settings": {"cores": 4}, **SGEMM_OPTIONS}),
    "`flash_attention`, 256": ("flash_attention", {"params": {"seqlen": 256}}),
}
NOTHING = {None: None, bool: False, int: 0}


def doing_nothing(hook: Any) -> Any:
    """An engine function with a hook's signature and no body."""
    signature = inspect.signature(hook.function)
    if signature.return_annotation not in NOTHING:
        return hook  # it only looks something up
    result = NOTHING[signature.return_annotation]
    scope = {"__name__": "unobserved"}
    exec(f"def {hook.function.__name__}({', '.join(signature.parameters)}): return {result}", scope)
    empty: Any = scope[hook.function.__name__]
    empty.__annotations__ = hook.function.__annotations__
    return compiler.inlined(empty)


def engine_without_observers() -> Callable[[int], None]:
    """This spoils the engine's modules for any later compile in this process."""
    importlib.import_module("simt.engine.entry")
    stand_ins: dict[Any, Any] = {}
    for name, module in list(sys.modules.items()):
        if name.startswith("simt.engine.") and ".observers" not in name:
            for key, value in list(vars(module).items()):
                if isinstance(value, compiler._Callable) and ".observers." in value.__name__:
                    setattr(module, key, stand_ins.setdefault(value, doing_nothing(value)))
    execute._carry_out_observed = execute._carry_out
    return loader.link(loader.compile_engine())


def engine_time(engine: Callable[[int], None], kernel: Any, options: dict[str, Any]) -> tuple[float, int]:
    """The processor time spent in the engine, and the run's cycles."""
    spent = []

    def advance(state: int) -> None:
        started = time.thread_time()
        engine(state)
        spent.append(time.thread_time() - started)

    with patch.object(session, "load_engine", lambda: advance):
        run = simt.run(kernel, **options)
    run.assert_ok()
    return sum(spent), run.cycles


@click.command(help=__doc__)
@click.option("--repeats", default=25, show_default=True, help="The fastest of these runs counts.")
def main(repeats: int) -> None:
    shipped, bare = loader.load_engine(), engine_without_observers()
    ways = (bare, False), (shipped, False), (shipped, True)
    print(
        "| Run | Compiled without observers | Lost with `--no-profile` | Lost by default |\n|---|---|---|---|"
    )
    for title, (kernel, options) in RUNS.items():
        rounds = [
            [engine_time(engine, kernel, options | {"profile": profile}) for engine, profile in ways]
            for _ in range(repeats)
        ]
        if len({cycles for times in rounds for _, cycles in times}) > 1:
            raise click.ClickException(f"{title}: observers changed the cycle count")
        base, *others = (min(times)[0] for times in zip(*rounds, strict=True))
        print(f"| {title} | {base:.3f} s |", *(f"{100 * (1 - base / seconds):.1f} % |" for seconds in others))


if __name__ == "__main__":
    main()
