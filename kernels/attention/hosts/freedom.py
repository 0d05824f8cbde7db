"""What an attention problem leaves open in fp32, so that a reference does not blame a right kernel."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np

from hosts.halves import KEYS, VALUES
from hosts.reference import Matrix
from simt import Expected

Reference = Callable[..., dict[str, Any]]

_HARMLESS = 2e-5  # a score's rounding error that the kernels' tolerance of 1e-4 covers
_TRIALS, _MARGIN = 4, 2.5


def within_fp32(reference: Reference) -> Reference:
    """Widen a reference, only where its inputs call for it.

    Huge scores are rounded coarsely, which moves the weights. The reference is tried with keys that are off
    by as much, and each tile is allowed a few times what it then moves by.
    A hidden key's weight is 0, and 0 times a NaN or an infinity in V is NaN. Whether a kernel skips that key
    depends on its tiles, so both results are right.
    """

    @wraps(reference)
    def widened(**given: Any) -> dict[str, Any]:
        def tiles_with(names: tuple[str, ...], change: Callable[[Matrix], Matrix], **others: Any) -> Any:
            changed = {name: change(given[name]) for name in names if given.get(name) is not None}
            return reference(**given | changed | others)

        results, random = reference(**given), np.random.default_rng(0)
        rounding = 2.0**-24 * given["q"].shape[-1] ** 0.5  # of a sum of that many products
        rounding += 2.0**-11 if given.get("half_products") else 0
        has_holes = not np.isfinite(results["o"]).all()
        finite = tiles_with(VALUES, lambda v: np.where(np.isfinite(v), v, 0)) if has_holes else results
        seen = tiles_with(VALUES, lambda v: 1.0 * ~np.isfinite(v), scale=0.0) if has_holes else results
        trials = _TRIALS if rounding * _typical_bound(given) > _HARMLESS else 0
        moved = [tiles_with(KEYS, lambda k: k * random.normal(1, rounding, k.shape)) for _ in range(trials)]

        def expected(name: str, plain: Matrix, finite: Matrix, seen: Matrix, *moved: Matrix) -> Expected:
            shifts = np.abs(np.array([each - plain for each in moved]))
            atol = _MARGIN * float(shifts.max(initial=0.0, where=np.isfinite(shifts)))
            if has_holes and name.startswith("o"):
                return Expected(np.where(seen == 0, finite, plain), atol, ~np.isfinite(plain))
            return Expected(plain, atol)

        for name in results.keys() - given.keys():
            versions = [each[name] for each in (results, finite, seen, *moved)]
            if isinstance(results[name], list):
                results[name] = [expected(name, *trip) for trip in zip(*versions, strict=True)]
            else:
                results[name] = expected(name, *versions)
        return results

    return widened


def _typical_bound(given: Mapping[str, Any]) -> float:
    """The size of a score made of each column's largest query and key."""

    def largest(array: Matrix) -> Matrix:
        rows = np.abs(array).reshape(-1, array.shape[-1])
        return np.asarray(rows.max(axis=0, initial=0.0, where=np.isfinite(rows)))

    keys = np.max([largest(given[name]) for name in KEYS if given.get(name) is not None], axis=0)
    return float(abs(given["scale"]) * np.linalg.norm(largest(given["q"]) * keys))
