"""Events: counts in shared memory, by which one warp group waits for others without holding them up."""

from simt.lang.frontend.builder import builder, primitive
from simt.lang.frontend.numbers import is_number, value_of
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import View
from simt.lang.ir.arithmetic import apply, held_as
from simt.lang.ir.buffers import I32
from simt.lang.ir.statements import Await, Signal, WarpGroup
from simt.lang.ir.values import Operator, Spread, Value, kind_of, spread_of
from simt.support.errors import SimtError


class Event:
    """Each group that signals has a count of its own, as the hardware has no atomics."""

    def __init__(self, groups: tuple[WarpGroup, ...]) -> None:
        out = builder()
        self._groups = groups
        # Each count starts a row, so that polls stay off the path that unaligned lanes share.
        self._counts = out.allocate(out.target or "event", (len(groups), out.block.lanes), I32)
        View(self._counts)[...] = 0

    @primitive
    def signal(self, count: object) -> None:
        """Raise this group's count to `count`, once all that the group did before is complete."""
        out = builder()
        value = _count("signal", count)
        if out.group not in self._groups:
            cause = f"{_named(out.group)} cannot signal '{self._counts.name}'"
            raise SimtError(cause, cure=f"it is the event of {' and '.join(map(_named, self._groups))}")
        out.barrier()
        with out.only_if(apply(Operator.EQ, out.warp, 0)):
            out.add(Signal(self._counts, (self._groups.index(out.group), 0), value, place=out.place))

    @primitive
    def wait(self, count: object) -> None:
        """Hold this group until each group of the event has signalled `count` or more."""
        out = builder()
        value = _count("wait", count)
        # One warp polls, one word at a time. The others sleep at the barrier.
        with out.only_if(apply(Operator.EQ, out.warp, 0)):
            for row in range(len(self._groups)):
                out.add(Await(self._counts, (row, 0), value, place=out.place))
        out.barrier()


def _count(what: str, count: object) -> Value:
    builder().require_together(f"an event's {what}")
    if not is_number(count) or kind_of(value := value_of(count)) == "f32" or spread_of(value) != Spread.BLOCK:
        cause = f"an event cannot {what} with {describe(count)}"
        raise SimtError(cause, cure="give an integer that is the same in all threads of the group")
    return held_as(value, "i32")


def _named(group: WarpGroup) -> str:
    return f"warp_group({group.first}, {group.warps})"


@primitive
def event(*groups: WarpGroup) -> Event:
    """An event that these warp groups signal, and that any group may wait for. Its counts start at 0."""
    out = builder()
    if (
        not groups
        or not all(isinstance(each, WarpGroup) for each in groups)
        or len(set(groups)) < len(groups)
    ):
        cure = "name each once, as in `full = event(producer)` after `producer = warp_group(0, 4)`"
        raise SimtError("an event needs the warp groups that will signal it", cure=cure)
    if out.group != out.block.group:
        raise SimtError("an event cannot be made inside a warp group", cure="make it before the `with`")
    return Event(groups)
