"""Refusing an argument of the Python API that is not of the right kind."""

import numbers
import os
import reprlib
from pathlib import Path

from simt.support.errors import SimtError


def path_of(what: str, value: object, cure: str = "give a path") -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SimtError(f"{what} cannot be {reprlib.repr(value)}", cure=cure)
    return Path(value)


def whole_number(what: str, value: object, low: int, high: int) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise SimtError(f"{what} cannot be {value!r}", cure=f"give a whole number from {low} to {high:,}")
    return int(value)
