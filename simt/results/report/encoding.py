"""Arrays as text, for the page's script to make typed arrays of."""

import base64
from typing import Any

import numpy as np

from simt.support.arrays import Array, is_float


def encode(values: Array, dtype: Any) -> str:
    with np.errstate(all="ignore"):
        return base64.b64encode(values.astype(dtype).tobytes()).decode()


def encode_values(values: Array, with_bits: bool) -> dict[str, Any]:
    """The values, in a type that holds them exactly and that a browser has arrays of."""
    dtype = values.dtype if values.itemsize == 8 else np.promote_types(values.dtype, np.float32)
    return {
        "type": dtype.name,
        "isInteger": not is_float(values.dtype),
        "bytes": encode(values, dtype),
        "bits": encode(values, values.dtype) if with_bits else None,
    }


def encode_counts(counts: Array) -> dict[str, str]:
    """Whole numbers from 0, in the narrowest type that holds them."""
    dtype = np.min_scalar_type(int(counts.max(initial=0)))
    return {"type": dtype.name, "bytes": encode(counts, dtype)}
