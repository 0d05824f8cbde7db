"""Golden runs of the built-in kernels: stored tiles and counts that the regression tests hold them to."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from simt._errors import SimtError
from simt._reading import decode_text, read_input
from simt._results.run import Run
from simt._results.saving import save_run
from simt._runner import run

_CASES = "cases.toml"
_CASE_KEYS = {"kernel", "config", "settings", "params", "seed"}


def golden_cases(folder: Path) -> dict[str, dict[str, Any]]:
    """The arguments of `run` for each golden run in `folder`."""
    file = folder / _CASES
    if not file.is_file():
        raise SimtError(f"there is no {_CASES}", str(folder), "run this in a checkout of simt, or give --dir")
    try:
        cases = tomllib.loads(decode_text(read_input(file, "list of cases", limit_mib=1)))
    except ValueError as error:
        raise SimtError(f"not valid TOML: {error}", str(file), "correct that line") from None
    for name, case in cases.items():
        if not name.isidentifier() or not isinstance(case, dict) or case.keys() - _CASE_KEYS:
            cure = f"write NAME = {{ ... }} with any of {', '.join(sorted(_CASE_KEYS))}"
            raise SimtError(f"cannot use the case '{name}'", str(file), cure)
    return {name: {"kernel": name, "strict": True, **case} for name, case in cases.items()}


def update_golden(case: dict[str, Any], folder: Path) -> Run:
    """Run a case, and store it only if it passes the kernel's own checks."""
    result = run(**case)
    if result.ok:
        # Leave out what is bulky, repeated or different on each host.
        tiles = {
            name: replace(t, expected=None, writers=None)
            for name, t in result._tiles.items()
            if not t.alias_of
        }
        program = {**result.program, "sha256": None}
        bare = replace(result, engine_seconds=0.0, counters={}, checks={}, program=program)
        save_run(replace(bare, _tiles=tiles, _image=None, _measurements=None, bottleneck=""), folder)
    return result
