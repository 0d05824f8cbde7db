"""Python's objects with a state, which changes once when compiling, however often the device runs a line."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from simt.lang.frontend.builder import builder
from simt.lang.frontend.selections import describe
from simt.support.errors import SimtError

MAX_UNROLLED = 4096


class OneShot(Iterator[object]):
    """An iterator that refuses to go on where its position would depend on the run."""

    def __init__(self, items: Iterator[object], *, is_constant: bool, is_generator: bool = False) -> None:
        self._items, self.is_constant, self.is_generator = items, is_constant, is_generator
        self._loops = builder().run_time_loops
        self._last_scope: object = builder().scopes[0]

    def __next__(self) -> object:
        out = builder()
        if out.run_time_loops > self._loops or self._last_scope not in out.scopes:
            cause = "how far this iterator has been used up would depend on a run-time loop or condition"
            raise SimtError(cause, cure="keep its items, as in `pairs = list(zip(a, b))`")
        self._last_scope = out.scopes[-1]
        return next(self._items)

    def abandon(self) -> None:
        """More items were taken than Python may take."""
        self._last_scope = None


def constant_items(iterable: object) -> Iterator[object]:
    if not isinstance(iterable, Iterable):
        cure = "use range() or blocks() directly in a `for` statement, or a list, a tuple or unrolled()"
        raise SimtError(f"{describe(iterable)} cannot be unpacked or iterated over here", cure=cure)
    if isinstance(iterable, Iterator) and not isinstance(iterable, OneShot) and builder().run_time_loops:
        raise SimtError(
            "only the first trip of a loop would get this iterator's items", cure="make it a list"
        )
    for count, item in enumerate(iterable):
        if count == MAX_UNROLLED:
            raise SimtError(
                f"more than {MAX_UNROLLED} items are too many to unroll", cure="loop over range()"
            )
        yield item


def _state_of(objects: Iterable[object]) -> list[bytes | None]:
    def state(value: object) -> bytes | None:
        try:
            return pickle.dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError):
            return None

    return [state(each) for each in objects if not isinstance(each, int | float | str | OneShot)]


@contextmanager
def unchanged(name: str, objects: Iterable[object]) -> Iterator[None]:
    """For a call that Python itself makes. In a run-time loop or branch, it must leave no trace."""
    watched = list(objects) if len(builder().scopes) > 1 else []
    before = _state_of(watched)
    yield
    if _state_of(watched) != before:
        cause = (
            f"{name}() changes an object when compiling, but the run decides how often this line is reached"
        )
        raise SimtError(cause, cure="call it before the loop or `if`; random numbers come in an input array")
