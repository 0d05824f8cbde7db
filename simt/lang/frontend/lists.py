"""A store into a list makes a new one, which only one name gets, so a list with others must not change."""

from collections.abc import Iterable

from simt.lang.frontend.builder import builder
from simt.support.errors import SimtError

_DEEPEST = 6  # a host's containers may hold themselves


def references(wanted: list[object], holders: Iterable[object], depth: int = _DEEPEST) -> int:
    count = 0
    for each in holders:
        if each is wanted:
            count += 1
        elif depth and isinstance(each, list | tuple | dict):
            count += references(wanted, each.values() if isinstance(each, dict) else each, depth - 1)
    return count


def is_shared(value: object, holders: Iterable[object] = ()) -> bool:
    return isinstance(value, list) and (id(value) in builder().shared_lists or references(value, holders) > 1)


def mark_shared(*values: object) -> None:
    """For lists whose other names cannot be seen, as when a run-time `if` or loop gave them."""
    builder().shared_lists |= {id(value): value for value in values if isinstance(value, list)}


def refuse_shared(name: str, value: object, holders: Iterable[object]) -> None:
    if is_shared(value, holders):
        cause = f"a kernel cannot change the list `{name}`, which may have another name too"
        raise SimtError(cause, cure="give it one name, or copy it: `b = list(a)`")
