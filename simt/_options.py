"""Refusing an option of the Python API that is not of the right kind."""

import numbers
import os
import reprlib
from collections.abc import Mapping
from pathlib import Path

from simt._errors import SimtError

_EXAMPLES = {
    "settings": "{'cores': 1}",
    "params": "{'seqlen': 256}",
    "inputs": "{'x': x}",
    "arrays": "{'x': x}",
    "loads": "{0xA0000000: x}",
    "dumps": "{'c': '0xc0000000:f32:64x64'}",
    "defines": "{'N': 64}",
    "probes": "{'p': 'tile:f32:64x64@exp'}",
}


def not_a_mapping(option: str, value: object) -> SimtError:
    return SimtError(
        f"{option} cannot be {reprlib.repr(value)}", cure=f"give a dict, such as {_EXAMPLES[option]}"
    )


def require_mappings(**options: object) -> None:
    for option, value in options.items():
        if value is not None and not isinstance(value, Mapping):
            raise not_a_mapping(option, value)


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
