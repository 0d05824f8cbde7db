"""Events: counts in shared memory, by which one warp group waits for others without holding them up."""

from typing import Any

from simt.lang._memory import allocate_shared, i32
from simt.lang._scalar import Spread, apply, bare, is_number, kind_of, spread_of
from simt.lang._thread_ops import warp_id
from simt.lang._tiles import View, describe
from simt.lang._writer import Access, Group, writer
from simt.support.errors import SimtError


class Event:
    """Each group that signals has a count of its own, as the hardware has no atomics."""

    def __init__(self, groups: tuple[Group, ...]) -> None:
        out = writer()
        self._groups = groups
        # Each count starts a row, so that polls stay off the path that unaligned lanes share.
        self._counts = allocate_shared(out.target or "event", (len(groups), out.lanes), i32, "row")
        View(self._counts)[...] = 0

    def signal(self, count: Any) -> None:
        """Raise this group's count to `count`, once all that the group did before is complete."""
        out = writer()
        self._begin("signal", count)
        if out.group not in self._groups:
            cause = f"{_named(out.group)} cannot signal '{self._counts.name}'"
            raise SimtError(cause, cure=f"it is the event of {' and '.join(map(_named, self._groups))}")
        out.barrier()
        with out.only_if(apply("eq", warp_id(), 0)):
            out.emit(f"{self._count_of(out.group)} = {bare(count, 'i32')};")

    def wait(self, count: Any) -> None:
        """Hold this group until each group of the event has signalled `count` or more."""
        out = writer()
        self._begin("wait", count)
        # One warp polls, one word at a time. The others sleep at the barrier.
        with out.only_if(apply("eq", warp_id(), 0)):
            for group in self._groups:
                out.emit(f"while ({self._count_of(group)} < ({bare(count, 'i32')})) {{}}")
        out.barrier()

    def _begin(self, what: str, count: Any) -> None:
        out = writer()
        out.require_together(f"an event's {what}")
        if not is_number(count) or kind_of(count) == "f32" or spread_of(count) != Spread.BLOCK:
            cause = f"an event cannot {what} with {describe(count)}"
            raise SimtError(cause, cure="give an integer that is the same in all threads of the group")
        out.order([Access(self._counts.variable, False, None)])  # so that a new start waits for this use

    def _count_of(self, group: Group) -> str:
        return f"((volatile int *){self._counts.variable})[{self._groups.index(group) * writer().lanes}]"


def _named(group: Group) -> str:
    return f"warp_group({group.first}, {group.warps})"


def event(*groups: Any) -> Any:
    """An event that these warp groups signal, and that any group may wait for. Its counts start at 0."""
    out = writer()
    if not groups or not all(isinstance(each, Group) for each in groups) or len(set(groups)) < len(groups):
        cure = "name each once, as in `full = event(producer)` after `producer = warp_group(0, 4)`"
        raise SimtError("an event needs the warp groups that will signal it", cure=cure)
    if out.group is not out.block:
        raise SimtError("an event cannot be made inside a warp group", cure="make it before the `with`")
    return Event(groups)
