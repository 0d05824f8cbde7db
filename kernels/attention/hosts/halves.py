"""Whether a kernel's products go to fp16 tensor cores, which round every product and sum to fp16."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simt import SimtError

KEYS, VALUES = ("k", "k_cache", "k_new"), ("v", "v_cache", "v_new")
_LARGEST_PRODUCT = 65504 / 8  # up to 8 are summed in fp16
_SMALLEST_VALUES = 2.0**-4  # below which weighted values are subnormal, and lose their digits


def uses_halves(config: Mapping[str, Any], scale: float, given: Mapping[str, Any]) -> bool:
    """Unless `half_products` says, they do when the machine can, and the inputs are safe in fp16's range."""
    can = given["dtype"] == "f16" and config["tensor.input"] == "fp16" and config["tensor.style"] != "none"
    if given["half_products"] and not can:
        cure = "run with -p dtype=f16 on virgo-fp16 or virgo-hopper, or leave it out"
        raise SimtError("half_products needs f16 arrays and fp16 tensor cores", cure=cure)
    if given["half_products"] is not None or not can:
        return bool(given["half_products"])

    def largest(*names: str) -> float:
        arrays = [np.abs(given[name]) for name in names if given.get(name) is not None]
        return max(float(each.max(initial=0, where=np.isfinite(each))) for each in arrays)

    scores_fit = abs(scale) * largest("q") * max(largest(*KEYS), 1) <= _LARGEST_PRODUCT
    return scores_fit and _SMALLEST_VALUES <= largest(*VALUES) <= _LARGEST_PRODUCT


def tolerance(half_products: bool) -> float | None:
    return None if half_products else 1e-4
