"""A store into a list makes a new one, which only one name gets, so a list with others must not change."""

from collections.abc import Iterable
from typing import Any

from simt.lang._writer import writer
from simt.support.errors import SimtError

_DEEPEST = 6  # a host's containers may hold themselves


def references(wanted: list[Any], holders: Iterable[Any], depth: int = _DEEPEST) -> int:
    count = 0
    for each in holders:
        if each is wanted:
            count += 1
        elif depth and isinstance(each, list | tuple | dict):
            count += references(wanted, each.values() if isinstance(each, dict) else each, depth - 1)
    return count


def is_shared(value: Any, holders: Iterable[Any] = ()) -> bool:
    return isinstance(value, list) and (id(value) in writer().shared_lists or references(value, holders) > 1)


def mark_shared(*values: Any) -> None:
    """For lists whose other names cannot be seen, as when a run-time `if` or loop gave them."""
    writer().shared_lists |= {id(value): value for value in values if isinstance(value, list)}


def refuse_shared(name: str, value: Any, holders: Iterable[Any]) -> None:
    if is_shared(value, holders):
        cause = f"a kernel cannot change the list `{name}`, which may have another name too"
        raise SimtError(cause, cure="give it one name, or copy it: `b = list(a)`")
