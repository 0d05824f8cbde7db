"""A store into a list, or its `+=`, makes a new one, which only one name gets. So it must have no others."""

from collections.abc import Iterable

import numpy as np

from simt.lang.frontend.builder import builder
from simt.support.errors import SimtError

_CHANGING = (list, dict, set, np.ndarray)
_DEEPEST = 6  # a host's containers may hold themselves


def references(wanted: object, holders: Iterable[object], depth: int = _DEEPEST) -> int:
    count = 0
    for each in holders:
        if each is wanted:
            count += 1
        elif depth and isinstance(each, list | tuple | dict):
            count += references(wanted, each.values() if isinstance(each, dict) else each, depth - 1)
    return count


def is_shared(value: object, holders: Iterable[object] = ()) -> bool:
    if isinstance(value, np.ndarray) and value.base is not None:
        return True
    is_known = id(value) in builder().shared_lists
    return isinstance(value, _CHANGING) and (is_known or references(value, holders) > 1)


def mark_shared(*values: object) -> None:
    """For lists whose other names cannot be seen, as when a run-time `if` or loop gave them."""
    builder().shared_lists |= {id(value): value for value in values if isinstance(value, _CHANGING)}


def refuse_shared(name: str, value: object, holders: Iterable[object]) -> None:
    if is_shared(value, holders):
        cause = f"a kernel cannot change the {type(value).__name__} `{name}`, which may have another name too"
        raise SimtError(cause, cure="give it one name, or copy it: `b = list(a)`")
