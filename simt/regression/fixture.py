"""What a test calls as `simt_golden`, and where that keeps its goldens."""

import hashlib
import re
import reprlib
from collections.abc import Callable
from pathlib import Path

from simt.regression.change import Allowance, GoldenChange
from simt.regression.goldens import hold
from simt.results.run import Run
from simt.support.arguments import path_of
from simt.support.arrays import FilePath
from simt.support.errors import SimtError

_LONGEST = 60


class GoldenFixture:
    def __init__(self, file: Path, test: str, *, update: bool, on_stored: Callable[[str], None]) -> None:
        self._file = file
        self._test = test
        self._update = update
        self._on_stored = on_stored
        self._unnamed = 0
        self._used: set[Path] = set()

    def __call__(
        self,
        run: Run,
        name: str | None = None,
        *,
        tolerance: float = 0.0,
        atol: float = 0.0,
        cycles: float = 0.0,
        folder: FilePath | None = None,
    ) -> GoldenChange:
        """Raise AssertionError unless `run` ended well and matches its golden. `cycles` is in percent.

        `name` tells a test's runs apart, which are otherwise numbered. `folder`, from the test's file, is
        where the golden is, in place of the usual folder.
        """
        __tracebackhide__ = True
        if not isinstance(run, Run):
            raise SimtError(f"{reprlib.repr(run)} is not a run", cure="give what simt.run returns")
        run.pass_on_ctrl_c()
        allowance = Allowance(tolerance=tolerance, atol=atol, cycles=cycles)
        place = self._usual_folder(name) if folder is None else self._file.parent / path_of("folder", folder)
        if place in self._used:
            raise SimtError(
                "two runs of this test would share a golden", str(place), "give each its own name"
            )
        self._used.add(place)
        change = hold(run, place, allowance, update=self._update)
        if not change:
            cure = (
                "" if change.status == "failed" else "\nIf this run is right, store it: pytest --simt-update"
            )
            raise AssertionError(f"{change}\nThe golden's folder is {place}{cure}")
        if change.status in ("new", "updated"):
            self._on_stored(f"{place.parent.name}/{change}")
        return change

    def _usual_folder(self, name: str | None) -> Path:
        if name is None:
            self._unnamed += 1
            name = str(self._unnamed) if self._unnamed > 1 else None
        parts = [self._test] if name is None else [self._test, str(name)]
        return self._file.parent / "goldens" / self._file.stem / ".".join(map(folder_name, parts))


def folder_name(text: str) -> str:
    """A name without dots that no other text gets, even on a file system that ignores case."""
    if re.fullmatch(rf"[a-z0-9_]{{1,{_LONGEST}}}", text):
        return text
    readable = "-".join(re.findall(r"\w+", text, re.ASCII))[:_LONGEST].rstrip("-") or "_"
    return f"{readable}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:8]}"
